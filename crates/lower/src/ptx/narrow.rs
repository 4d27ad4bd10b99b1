//! The PTX instructions on floats of 16 and 8 bits, alone and in pairs. PTX ISA, "Half Precision
//! Floating-Point Instructions" and "Data Movement and Conversion Instructions: cvt".

use kp_build::floats::{Format, narrow, widen};
use kp_ir::BinaryOp::{Add, And};
use kp_ir::{Rounding, Type, Value, Values};

use super::Machine;
use super::syntax::Statement;

/// The type of an operand: so many floats of one format, the first in the lowest bits.
#[derive(Clone, Copy)]
struct Packing {
    format: Format,
    part: Type,
    count: usize,
}

impl Packing {
    fn named(word: &str) -> Option<Self> {
        let (name, count) = word.strip_suffix("x2").map_or((word, 1), |name| (name, 2));
        let (format, part) = match name {
            "e4m3" => (Format::E4M3, Type::I8),
            "e5m2" => (Format::E5M2, Type::I8),
            "bf16" => (Format::BF16, Type::I16),
            "f16" => (Format::F16, Type::F16),
            "f32" => (Format::F32, Type::F32),
            _ => return None,
        };
        Some(Self { format, part, count })
    }

    fn register(self) -> Type {
        Type::integer(u64::from(self.part.bits()) * self.count as u64)
    }

    fn is_byte(self) -> bool {
        self.part == Type::I8
    }
}

impl Machine<'_, '_> {
    /// `None` if the instruction has no model here.
    pub fn on_narrow_floats(&mut self, statement: &Statement) -> Option<Values> {
        let sources = statement.operands.get(1..)?;
        let (results, to, rounding) = match statement.words[..] {
            ["cvt", "rna", "tf32", "f32"] => return self.round_to_tf32(sources.first()?),
            ["cvt", ref modes @ .., to, from] => {
                let (to, from) = (Packing::named(to)?, Packing::named(from)?);
                let rounding = match (modes, to.is_byte()) {
                    ([] | ["rn"], false) | (["rn", "satfinite"], true) => Rounding::NearestEven,
                    (["rz"], false) => Rounding::TowardZero,
                    _ => return None,
                };
                // Of two sources, the first goes to the upper half.
                let parts: Option<Vec<Values>> =
                    sources.iter().rev().map(|it| self.unpack(it, from)).collect();
                (parts?.into_iter().flatten().collect(), to, rounding)
            }
            [ref words @ .., ty] => {
                let ty = Packing::named(ty).filter(|it| it.format == Format::BF16)?;
                let parts: Vec<Values> =
                    sources.iter().map(|it| self.unpack(it, ty)).collect::<Option<_>>()?;
                let results: Option<Values> = (0..ty.count)
                    .map(|at| {
                        self.on_floats(words, &Values::from_iter(parts.iter().map(|it| it[at])))
                    })
                    .collect();
                (results?, ty, Rounding::NearestEven)
            }
            [] => return None,
        };
        let parts: Values =
            results.iter().map(|&it| narrow(self.b, it, to.format, rounding)).collect();
        (parts.len() == to.count).then(|| self.b.repack(&parts, &[to.register()]))
    }

    fn unpack(&mut self, operand: &str, packing: Packing) -> Option<Values> {
        let whole = self.read(operand, packing.register())?;
        let parts = self.b.repack(&[whole], &vec![packing.part; packing.count]);
        Some(parts.iter().map(|&it| widen(self.b, it, packing.format)).collect())
    }

    /// Keeps 10 bits of the fraction, with ties away from zero.
    fn round_to_tf32(&mut self, operand: &str) -> Option<Values> {
        let bits = self.read(operand, Type::I32)?;
        let number = self.b.reinterpret(bits, Type::F32);
        let is_nan = self.b.compare(kp_ir::Comparison::FNe, number, number);
        let raised = self.b.binary(Add, bits, 0x1000);
        let raised = self.b.select(is_nan, 0x7fff_ffff, raised);
        let rounded: Value = self.b.binary(And, raised, 0xffff_e000);
        Some([rounded].into_iter().collect())
    }
}
