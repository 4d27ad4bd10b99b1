//! Channel orders and channel types.

use kp_ir::{Type, eval};

/// A channel's value. Every `u32` and `f32` is exactly an `f64`.
pub type Number = f64;

/// Each `CL_*` order with the components of (r, g, b, a) that each stored channel gives, as bits.
const ORDERS: &[(u32, &[u8])] = &[
    (0x10B0, &[1]),          // R
    (0x10B1, &[8]),          // A
    (0x10B2, &[1, 2]),       // RG
    (0x10B3, &[1, 8]),       // RA
    (0x10B5, &[1, 2, 4, 8]), // RGBA
    (0x10B6, &[4, 2, 1, 8]), // BGRA
    (0x10B7, &[8, 1, 2, 4]), // ARGB
    (0x10B8, &[15]),         // INTENSITY
    (0x10B9, &[7]),          // LUMINANCE
    (0x10BD, &[1]),          // DEPTH
    (0x10C3, &[8, 4, 2, 1]), // ABGR
];

/// Each `CL_*` channel type with what is stored, whether that is signed, and whether it stands for
/// a fraction of its greatest value.
const TYPES: &[(u32, Type, bool, bool)] = &[
    (0x10D0, Type::I8, true, true),    // SNORM_INT8
    (0x10D1, Type::I16, true, true),   // SNORM_INT16
    (0x10D2, Type::I8, false, true),   // UNORM_INT8
    (0x10D3, Type::I16, false, true),  // UNORM_INT16
    (0x10D7, Type::I8, true, false),   // SIGNED_INT8
    (0x10D8, Type::I16, true, false),  // SIGNED_INT16
    (0x10D9, Type::I32, true, false),  // SIGNED_INT32
    (0x10DA, Type::I8, false, false),  // UNSIGNED_INT8
    (0x10DB, Type::I16, false, false), // UNSIGNED_INT16
    (0x10DC, Type::I32, false, false), // UNSIGNED_INT32
    (0x10DD, Type::F16, true, false),  // HALF_FLOAT
    (0x10DE, Type::F32, true, false),  // FLOAT
];

#[derive(Clone, Copy, Debug)]
pub struct Format {
    channels: &'static [u8],
    ty: Type,
    signed: bool,
    normalised: bool,
}

impl Format {
    /// For an image whose format is not given: it keeps the 32 bits of each component.
    pub const OPEN: Self =
        Self { channels: &[1, 2, 4, 8], ty: Type::I32, signed: false, normalised: false };

    pub fn new(order: u32, channel_type: u32) -> Option<Self> {
        let &(_, channels) = ORDERS.iter().find(|known| known.0 == order)?;
        let &(_, ty, signed, normalised) = TYPES.iter().find(|known| known.0 == channel_type)?;
        Some(Self { channels, ty, signed, normalised })
    }

    pub fn channel_count(self) -> usize {
        self.channels.len()
    }

    pub fn channel_bytes(self) -> usize {
        self.ty.bits() as usize / 8
    }

    pub fn pixel_bytes(self) -> usize {
        self.channel_count() * self.channel_bytes()
    }

    /// The stored channel that gives a component.
    pub fn channel_of(self, component: usize) -> Option<usize> {
        self.channels.iter().position(|components| components >> component & 1 != 0)
    }

    /// The component that is stored in a channel.
    pub fn component_of(self, channel: usize) -> usize {
        self.channels[channel].trailing_zeros() as usize
    }

    fn range(self) -> (Number, Number) {
        let (low, high) = eval::integer_range(self.ty, self.signed);
        (low as Number, high as Number)
    }

    pub fn decode(self, bits: u64) -> Number {
        if self.ty.is_float() {
            return eval::float_value(self.ty, bits);
        }
        let whole = if self.signed { self.ty.signed(bits) as Number } else { bits as Number };
        if self.normalised { (whole / self.range().1).max(-1.0) } else { whole }
    }

    /// Rounds to nearest, and saturates.
    pub fn encode(self, number: Number) -> u64 {
        if self.ty.is_float() {
            return eval::float_bits(self.ty, number);
        }
        let (low, high) = self.range();
        let scaled =
            if self.normalised { Number::from(number as f32 * high as f32) } else { number };
        scaled.round_ties_even().clamp(low, high) as i64 as u64 & self.ty.mask()
    }
}
