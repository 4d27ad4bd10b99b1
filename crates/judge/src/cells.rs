//! A buffer as a row of scalars, its *cells*: which of them differ between two runs, and their names.

use kp_driver::Results;
use kp_ir::{Kernel, ParamId, ParamKind, Scalar, Shape, Type, eval};
use kp_launch::{BYTE, Binding, Setup, from_bytes, show_scalar};

const WORD: Scalar = Scalar { ty: Type::I32, signed: false };
/// OpenCL's `CL_HALF_FLOAT` and `CL_FLOAT`.
const FLOAT_CHANNELS: [(u32, Type); 2] = [(0x10dd, Type::F16), (0x10de, Type::F32)];

pub struct Cells<'c> {
    pub param: ParamId,
    /// Into `Setup::buffers`.
    pub buffer: usize,
    pub scalar: Scalar,
    /// The members of a struct are not known, so a cell may be an integer or a float.
    pub is_typed: bool,
    name: &'c str,
    offset: usize,
    shape: Option<&'c Shape>,
}

impl<'c> Cells<'c> {
    /// One for each buffer, as the parameter sees it that points nearest to its start.
    pub fn of(kernel: &'c Kernel, setup: &Setup) -> Vec<Self> {
        let each = |(position, (param, &binding)): (usize, (&'c kp_ir::Param, &Binding))| {
            let Binding::Buffer { index, offset } = binding else { return None };
            let shape =
                if let ParamKind::Pointer { shape, .. } = &param.kind { Some(shape) } else { None };
            let channel = setup.buffers[index].image.and_then(|image| {
                FLOAT_CHANNELS.into_iter().find(|&(code, _)| code == image.channel_type)
            });
            let known = shape
                .and_then(|it| it.scalar)
                .or(channel.map(|(_, ty)| Scalar { ty, signed: true }));
            let has_words = shape.is_some_and(|shape| shape.element_size.is_multiple_of(4));
            Some(Self {
                param: ParamId(position),
                buffer: index,
                scalar: known.unwrap_or(if has_words { WORD } else { BYTE }),
                is_typed: known.is_some(),
                name: &param.name,
                offset: offset as usize,
                shape,
            })
        };
        let pairs = kernel.params.iter().zip(&setup.bindings).enumerate();
        let mut all: Vec<Self> = pairs.filter_map(each).collect();
        all.sort_by_key(|cells| (cells.buffer, cells.offset));
        all.dedup_by_key(|cells| cells.buffer);
        all
    }

    fn size(&self) -> usize {
        self.scalar.ty.size(64) as usize
    }

    fn element_size(&self) -> usize {
        self.shape.map_or(self.size(), |shape| shape.element_size as usize).max(self.size())
    }

    fn bytes<'b>(&self, memory: &'b [Option<Vec<u8>>]) -> &'b [u8] {
        let bytes = memory.get(self.buffer).and_then(|bytes| bytes.as_ref()?.get(self.offset..));
        bytes.unwrap_or_default()
    }

    /// The bits of a cell. Padding holds anything, as does the fourth place of a vector of three,
    /// so those read as zero.
    pub fn get(&self, memory: &[Option<Vec<u8>>], cell: usize) -> u64 {
        let (start, bytes) = (cell * self.size(), self.bytes(memory));
        let bits = bytes.get(start..bytes.len().min(start + self.size())).map_or(0, from_bytes);
        let Some(shape) = self.shape.filter(|shape| !shape.padding.is_empty()) else { return bits };
        let is_padding = |byte: &usize| {
            shape
                .padding
                .iter()
                .any(|gap| gap.contains(&((start + byte) as u64 % shape.element_size)))
        };
        (0..self.size()).filter(is_padding).fold(bits, |bits, byte| bits & !(0xff << (8 * byte)))
    }

    /// The cells whose bits differ.
    pub fn differing(&self, runs: [&Results; 2]) -> Vec<usize> {
        let [first, second] = runs.map(|run| self.bytes(&run.memory));
        if first == second {
            return Vec::new();
        }
        let chunks = first.chunks(self.size()).zip(second.chunks(self.size())).enumerate();
        let suspects = chunks.filter(|(_, (first, second))| first != second).map(|(cell, _)| cell);
        suspects
            .filter(|&cell| self.get(&runs[0].memory, cell) != self.get(&runs[1].memory, cell))
            .collect()
    }

    /// Whether the elements that hold `cells` are the same in both runs, but for their order.
    pub fn are_permuted(&self, cells: &[usize], runs: [&Results; 2]) -> bool {
        let count = self.element_size() / self.size();
        let mut elements: Vec<usize> = cells.iter().map(|&cell| self.element(cell)).collect();
        elements.dedup();
        let [first, second] = runs.map(|run| {
            let read = |&element: &usize| {
                (0..count).map(|lane| self.get(&run.memory, element * count + lane)).collect()
            };
            let mut values: Vec<Vec<u64>> = elements.iter().map(read).collect();
            values.sort_unstable();
            values
        });
        first == second
    }

    pub fn element(&self, cell: usize) -> usize {
        cell * self.size() / self.element_size()
    }

    /// Such as `out[3].s1 = 7`.
    pub fn show(&self, cell: usize, bits: u64) -> String {
        let (name, element) = (self.name, self.element(cell));
        let lanes = self.element_size() / self.size();
        let place = match self.shape {
            _ if !self.is_typed => {
                format!("(({} *){name})[{cell}]", kp_launch::number::scalar_name(self.scalar))
            }
            Some(_) if lanes > 1 => format!("{name}[{element}].s{:x}", cell % lanes),
            _ => format!("{name}[{cell}]"),
        };
        let Scalar { ty, signed } = self.scalar;
        let is_pattern = !signed && !ty.is_float() && bits > 0xffff;
        let value = if is_pattern { format!("{bits:#x}") } else { show_scalar(self.scalar, bits) };
        format!("{place} = {value}")
    }
}

/// Whether two floats are both NaN, or within `tolerance`, relatively or absolutely.
pub fn is_close(ty: Type, a: u64, b: u64, tolerance: f64) -> bool {
    let (a, b) = (eval::float_value(ty, a), eval::float_value(ty, b));
    let scale = a.abs().min(b.abs()).max(1.0);
    a.is_nan() && b.is_nan()
        || tolerance > 0.0 && scale.is_finite() && (a - b).abs() <= tolerance * scale
}

/// The first word that one run prints and the other does not. Work-items print in any order.
pub fn first_in_output(runs: [&Results; 2]) -> Option<[String; 2]> {
    let [first, second] = runs.map(|run| {
        let mut words: Vec<&str> = run.output.split_whitespace().collect();
        words.sort_unstable();
        words
    });
    let at = (0..first.len().max(second.len())).find(|&at| first.get(at) != second.get(at))?;
    Some([first, second].map(|words| match words.get(at) {
        Some(word) => format!("it prints `{word}`"),
        None => "it prints no more".to_owned(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tolerance_covers_rounding_but_no_infinity() {
        let close = |a: f32, b: f32, tolerance| {
            is_close(Type::F32, a.to_bits().into(), b.to_bits().into(), tolerance)
        };
        assert!(
            close(1000.0, 1000.01, 1e-4)
                && close(0.0, 1e-6, 1e-4)
                && close(f32::NAN, -f32::NAN, 0.0)
        );
        assert!(!close(1.0, 1.01, 1e-4) && !close(1.0, f32::NAN, 1e-4) && !close(0.0, -0.0, 0.0));
        assert!(
            !close(f32::MAX, f32::INFINITY, 1e-4) && !close(f32::INFINITY, f32::NEG_INFINITY, 1e-4)
        );
    }
}
