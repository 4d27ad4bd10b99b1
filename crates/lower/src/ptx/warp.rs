//! The PTX instructions at which threads meet: barriers, and exchanges within a warp.

use kp_ir::BinaryOp::*;
use kp_ir::{
    Collective, Combiner, Comparison, Element, MatrixProduct, Op, Type, UnaryOp, Value, Values,
};
use smallvec::smallvec;

use super::syntax::{Statement, elements};
use super::{Machine, WARP_SIZE, named_type};
use crate::builtins::{exchange, lane, vote};

const ELEMENTS: [(&str, Element); 9] = [
    ("e4m3", Element::E4M3),
    ("e5m2", Element::E5M2),
    ("s8", Element::S8),
    ("u8", Element::U8),
    ("s32", Element::S32),
    ("f16", Element::F16),
    ("bf16", Element::BF16),
    ("tf32", Element::TF32),
    ("f32", Element::F32),
];

pub fn element(name: &str) -> Option<Element> {
    Some(ELEMENTS.iter().find(|known| known.0 == name)?.1)
}

fn matrix_product(words: &[&str]) -> Option<MatrixProduct> {
    let ["mma", "sync", "aligned", shape, "row", "col", d, a, b, c] = *words else { return None };
    let (a, b, sum) = (element(a)?, element(b)?, element(c).filter(|_| c == d)?);
    let (rows, length) = shape.strip_prefix('m')?.split_once("n8k")?;
    let height = ["8", "16"].iter().position(|&known| known == rows)? as u8 + 1;
    let length: usize = length.parse().ok()?;
    let depth = [4, 8].iter().position(|words| words * a.in_a_word() == length)? as u8 + 1;
    Some(MatrixProduct { height, depth, a, b, sum })
}

impl Machine<'_, '_> {
    fn mask(&mut self, operand: &str) -> Option<Value> {
        let mask = self.read(operand, Type::I32)?;
        Some(self.b.resize(mask, Type::I64, false))
    }

    /// An exchange in which every lane takes part.
    pub fn whole_warp(&mut self, op: Collective, operands: Values, results: &[Type]) -> Values {
        let mask = Some(self.b.constant(Type::I64, u32::MAX.into()));
        self.b.emit(Op::Collective { op, mask, operands }, results)
    }

    /// The manual promises only the same leader for the same mask. A device takes the lowest lane.
    pub fn elect(&mut self, to: &str, mask: &str) -> Option<()> {
        let (mask, here) = (self.mask(mask)?, self.b.constant(Type::I1, 1));
        exchange(self.b, Collective::Ballot, Some(mask), smallvec![here]);
        let leader = self.b.unary(UnaryOp::TrailingZeros, mask);
        let (leader, own) = (self.b.resize(leader, Type::I32, false), lane(self.b, WARP_SIZE));
        let is_leader = self.b.compare(Comparison::Eq, own, leader);
        self.write(to, &[leader, is_leader]);
        Some(())
    }

    pub fn barrier(&mut self, statement: &Statement) -> Option<()> {
        let op = match statement.operands[..] {
            [mask] if statement.has("warp") => {
                Op::WarpBarrier { mask: self.mask(mask)?, flags: self.b.all_memory() }
            }
            [to, name, holds] if statement.has("red") => {
                let join = [("popc", Add), ("and", And), ("or", Or)]
                    .into_iter()
                    .find(|it| statement.has(it.0))?
                    .1;
                let (name, holds) = (self.read(name, Type::I32)?, self.predicate(holds)?);
                let threads = self.b.constant(Type::I32, 0);
                self.b.effect(Op::NamedBarrier { name, threads, waits: true });
                let result = vote(self.b, join, None, holds);
                self.write(to, &[result]);
                return Some(());
            }
            [name, ref threads @ ..] if statement.has("sync") || statement.has("arrive") => {
                Op::NamedBarrier {
                    name: self.read(name, Type::I32)?,
                    threads: self.read(threads.first().unwrap_or(&"0"), Type::I32)?,
                    waits: statement.has("sync"),
                }
            }
            _ => return None,
        };
        self.b.effect(op);
        Some(())
    }

    /// A `.sync` instruction whose results have no model. An `.aligned` one needs the whole warp,
    /// and any other the lanes that its last operand names.
    pub fn meet(&mut self, statement: &Statement) -> Option<Values> {
        if statement.has("aligned") {
            self.whole_warp(Collective::Agree, Values::new(), &[]);
        } else {
            let (mask, here) =
                (self.mask(statement.operands.last()?)?, self.b.constant(Type::I1, 1));
            exchange(self.b, Collective::Ballot, Some(mask), smallvec![here]);
        }
        Some(Values::new())
    }

    /// `None` if the instruction is no exchange that has a model.
    pub fn exchange(&mut self, statement: &Statement) -> Option<Values> {
        let value = match (&statement.words[..], &statement.operands[1..]) {
            (["mma", ..], matrices) => {
                let product = matrix_product(&statement.words)?;
                let counts = matrices.iter().map(|matrix| elements(matrix).count());
                counts.eq(product.words()).then_some(())?;
                let registers = matrices.iter().flat_map(|matrix| elements(matrix));
                let operands =
                    registers.map(|name| self.read(name, Type::I32)).collect::<Option<_>>()?;
                let results = vec![Type::I32; product.words()[2]];
                return Some(self.whole_warp(Collective::Mma(product), operands, &results));
            }
            (["activemask", _], []) => {
                return Some(self.whole_warp(Collective::ActiveMask, Values::new(), &[Type::I64]));
            }
            (["shfl", "sync", mode, _], &[x, operand, bounds, mask]) => {
                let (x, mask) = (self.read_or_arbitrary(x, Type::I32), self.mask(mask)?);
                let (source, is_valid) = self.shuffled_lane(mode, operand, bounds)?;
                let value = exchange(self.b, Collective::Shuffle, Some(mask), smallvec![x, source]);
                return Some(smallvec![value, is_valid]);
            }
            (["vote", "sync", mode, _] | ["vote", mode, "sync", _], &[x, mask]) => {
                let (x, mask) = (self.predicate(x)?, Some(self.mask(mask)?));
                match *mode {
                    "all" => vote(self.b, And, mask, x),
                    "any" => vote(self.b, Or, mask, x),
                    "ballot" => exchange(self.b, Collective::Ballot, mask, smallvec![x]),
                    _ => return None,
                }
            }
            (["match", "any", "sync", kind], &[x, mask]) => {
                let (x, mask) = (self.read(x, named_type(kind)?.0)?, self.mask(mask)?);
                exchange(self.b, Collective::Match, Some(mask), smallvec![x])
            }
            (["redux", "sync", join, kind @ ("s32" | "u32" | "b32")], &[x, mask]) => {
                let (least, greatest) = if *kind == "s32" { (SMin, SMax) } else { (UMin, UMax) };
                let joins = [
                    ("add", Add),
                    ("and", And),
                    ("or", Or),
                    ("xor", Xor),
                    ("min", least),
                    ("max", greatest),
                ];
                let join = Combiner::Binary(joins.iter().find(|known| known.0 == *join)?.1);
                let (x, mask) = (self.read(x, Type::I32)?, self.mask(mask)?);
                exchange(self.b, Collective::Reduce(join), Some(mask), smallvec![x])
            }
            _ => return None,
        };
        Some(smallvec![value])
    }

    /// The lane that `shfl` reads, and whether it lay in range. `bounds` has the last lane of a
    /// segment in its first byte, and the bits that number the segments in its second.
    fn shuffled_lane(&mut self, mode: &str, operand: &str, bounds: &str) -> Option<(Value, Value)> {
        let (operand, bounds) = (self.read(operand, Type::I32)?, self.read(bounds, Type::I32)?);
        let b = &mut *self.b;
        let (own, segments) = (lane(b, WARP_SIZE), b.binary(LShr, bounds, 8));
        let [operand, last, segments] =
            [operand, bounds, segments].map(|field| b.binary(And, field, WARP_SIZE - 1));
        let (start, within) = (b.binary(And, own, segments), b.not(segments));
        let [chosen, limit] = [operand, last].map(|place| {
            let place = b.binary(And, place, within);
            b.binary(Add, start, place)
        });
        let source = match mode {
            "up" => b.binary(Sub, own, operand),
            "down" => b.binary(Add, own, operand),
            "bfly" => b.binary(Xor, own, operand),
            "idx" => chosen,
            _ => return None,
        };
        let (low, high) = if mode == "up" { (limit, source) } else { (source, limit) };
        let is_valid = b.compare(Comparison::SLe, low, high);
        Some((b.select(is_valid, source, own), is_valid))
    }
}
