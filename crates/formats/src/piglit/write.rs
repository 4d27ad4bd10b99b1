//! Writes the comment that makes a source file a test with one launch.

use std::fmt;

use kp_ir::Scalar;
use kp_launch::number::scalar_name;
use kp_launch::show_scalar;

pub struct Block<'b> {
    pub kernel: &'b str,
    pub global: &'b [u64],
    pub local: &'b [u64],
    pub options: &'b str,
    /// Each argument is a buffer: what it holds at first, and what it must hold at the end.
    pub buffers: Vec<(Values, Option<Values>)>,
}

/// The contents of a buffer of scalars or vectors.
pub struct Values {
    pub scalar: Scalar,
    pub lanes: usize,
    /// Each lane of each element.
    pub bits: Vec<u64>,
}

impl fmt::Display for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "/*!\n[config]")?;
        if !self.options.is_empty() {
            writeln!(f, "build_options: {}", self.options)?;
        }
        writeln!(f, "[test]\nkernel_name: {}", self.kernel)?;
        if self.global.iter().any(|&size| size > 1) {
            writeln!(f, "dimensions: {}", self.global.len())?;
            for (key, sizes) in [("global_size", self.global), ("local_size", self.local)] {
                let [x, y, z] = [0, 1, 2].map(|axis| sizes.get(axis).unwrap_or(&0));
                writeln!(f, "{key}: {x} {y} {z}")?;
            }
        }
        for (index, (before, after)) in self.buffers.iter().enumerate() {
            writeln!(f, "arg_in: {index} {before}")?;
            after.iter().try_for_each(|after| writeln!(f, "arg_out: {index} {after}"))?;
        }
        writeln!(f, "!*/")
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lanes = if self.lanes > 1 { self.lanes.to_string() } else { String::new() };
        write!(f, "buffer {}{lanes}[{}]", scalar_name(self.scalar), self.bits.len() / self.lanes)?;
        let repeats = self.bits.len() > 4 && self.bits.iter().all(|&bits| bits == self.bits[0]);
        let (word, shown) =
            if repeats { (" repeat", &self.bits[..1]) } else { ("", &self.bits[..]) };
        f.write_str(word)?;
        shown.iter().try_for_each(|&bits| write!(f, " {}", show_scalar(self.scalar, bits)))
    }
}
