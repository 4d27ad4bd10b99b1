//! What memory holds before anything is stored, computed for any range on demand.

use kp_ir::{Type, eval};
use kp_launch::{Cell, Fill};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Background {
    Byte(u8),
    /// Numbers of this type and size.
    Elements(Fill, Type, u64),
    /// Bytes that are not zero, and depend on this seed.
    Garbage(u64),
}

/// A background, with `prefix` over it from offset 0 and `cells` over both.
#[derive(Clone, Debug)]
pub struct Pattern<'a> {
    pub background: Background,
    pub prefix: &'a [u8],
    pub cells: Vec<Cell>,
}

/// A number with no zero byte that differs from one seed or index to the next.
pub fn garbage(seed: u64, index: i64) -> u64 {
    let random = Fill::Random { seed: seed.wrapping_mul(1 << 32 | 1), below: u64::MAX };
    random.element(index) as u64 | 0x0101_0101_0101_0101
}

impl Pattern<'_> {
    pub fn of(background: Background) -> Self {
        Self { background, prefix: &[], cells: Vec::new() }
    }

    /// Writes the bytes from `start`, which is a multiple of 8, over the zeros in `out`.
    pub fn paint(&self, start: i64, out: &mut [u8]) {
        let mut elements = |size: u64, bits: &dyn Fn(i64) -> u64| {
            for (chunk, index) in out.chunks_mut(size as usize).zip(start / size as i64..) {
                chunk.copy_from_slice(&bits(index).to_le_bytes()[..chunk.len()]);
            }
        };
        match self.background {
            Background::Byte(0) => {}
            Background::Byte(byte) => out.fill(byte),
            Background::Elements(fill, ty, size) if ty.is_float() => {
                elements(size, &|index| eval::float_bits(ty, fill.element(index) as f64));
            }
            Background::Elements(fill, ty, size) => {
                elements(size, &|index| fill.element(index) as u64 & ty.mask());
            }
            Background::Garbage(seed) => elements(8, &|index| garbage(seed, index)),
        }
        overlay(start, out, 0, self.prefix);
        for cell in &self.cells {
            let bytes = cell.bits.to_le_bytes();
            overlay(start, out, cell.offset, &bytes[..bytes.len().min(cell.size.into())]);
        }
    }
}

/// Copies the part of `bytes`, which lie at `at`, that falls into `out`, which lies at `start`.
fn overlay(start: i64, out: &mut [u8], at: i64, bytes: &[u8]) {
    let first = start.max(at);
    let end = (start + out.len() as i64).min(at.saturating_add(bytes.len() as i64));
    if first < end {
        out[(first - start) as usize..(end - start) as usize]
            .copy_from_slice(&bytes[(first - at) as usize..(end - at) as usize]);
    }
}
