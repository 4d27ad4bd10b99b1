//! Channel orders and channel types.
//!
//! A pixel is stored as one to four *units*: a number for each channel, or one that packs them all.

use kp_ir::{Type, eval};

/// The value of a component: red, green, blue or alpha. Every `u32` and `f32` is exactly an `f64`.
pub type Number = f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Coding {
    Float,
    Integer {
        signed: bool,
    },
    /// A fraction of the greatest value.
    Normalised {
        signed: bool,
    },
}

/// Each channel type with its unit, its coding and, if it is packed, the first bit and the width
/// of each component.
type ChannelType = (&'static str, Type, Coding, &'static [(u32, u32)]);

const UNORM: Coding = Coding::Normalised { signed: false };
const TYPES: &[ChannelType] = &[
    ("SNORM_INT8", Type::I8, Coding::Normalised { signed: true }, &[]),
    ("SNORM_INT16", Type::I16, Coding::Normalised { signed: true }, &[]),
    ("UNORM_INT8", Type::I8, UNORM, &[]),
    ("UNORM_INT16", Type::I16, UNORM, &[]),
    ("UNORM_SHORT_565", Type::I16, UNORM, &[(11, 5), (5, 6), (0, 5)]),
    ("UNORM_SHORT_555", Type::I16, UNORM, &[(10, 5), (5, 5), (0, 5)]),
    ("UNORM_INT_101010", Type::I32, UNORM, &[(20, 10), (10, 10), (0, 10)]),
    ("UNORM_INT_101010_2", Type::I32, UNORM, &[(22, 10), (12, 10), (2, 10), (0, 2)]),
    ("SIGNED_INT8", Type::I8, Coding::Integer { signed: true }, &[]),
    ("SIGNED_INT16", Type::I16, Coding::Integer { signed: true }, &[]),
    ("SIGNED_INT32", Type::I32, Coding::Integer { signed: true }, &[]),
    ("UNSIGNED_INT8", Type::I8, Coding::Integer { signed: false }, &[]),
    ("UNSIGNED_INT16", Type::I16, Coding::Integer { signed: false }, &[]),
    ("UNSIGNED_INT32", Type::I32, Coding::Integer { signed: false }, &[]),
    ("HALF_FLOAT", Type::F16, Coding::Float, &[]),
    ("FLOAT", Type::F32, Coding::Float, &[]),
];

/// Where a component is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Field {
    unit: usize,
    first_bit: u32,
    bits: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Format {
    fields: [Option<Field>; 4],
    ty: Type,
    coding: Coding,
    is_srgb: bool,
    /// The border's alpha is 1, not 0.
    pub has_opaque_border: bool,
}

impl Format {
    /// For an image whose format is not given: it keeps the 32 bits of each component.
    pub fn open() -> Self {
        Self::named(("RGBA", "UNSIGNED_INT32")).expect("the table has this format")
    }

    /// The format with this channel order and type.
    pub fn named((order, channel_type): (&str, &str)) -> Option<Self> {
        let &(_, ty, coding, packing) = TYPES.iter().find(|known| known.0 == channel_type)?;
        // An order's name spells its channels, unless one channel gives several components.
        let (letters, copies) = match order {
            "INTENSITY" => ("R", 4),
            "LUMINANCE" => ("R", 3),
            "DEPTH" => ("R", 1),
            _ => (order.trim_matches(['s', 'x']), 1),
        };
        let fields = std::array::from_fn(|component| {
            let letter = char::from(b"RGBA"[if component < copies { 0 } else { component }]);
            let channel = letters.find(letter)?;
            match packing {
                [] => Some(Field { unit: channel, first_bit: 0, bits: ty.bits() }),
                _ => packing.get(channel).map(|&(first_bit, bits)| Field {
                    unit: 0,
                    first_bit,
                    bits,
                }),
            }
        });
        let has_opaque_border = fields[3].is_none() && !order.ends_with('x');
        Some(Self { fields, ty, coding, is_srgb: order.starts_with('s'), has_opaque_border })
    }

    pub fn units(self) -> usize {
        self.fields.iter().flatten().map(|field| field.unit + 1).max().unwrap_or(1)
    }

    pub fn unit_bytes(self) -> usize {
        self.ty.bits() as usize / 8
    }

    pub fn pixel_bytes(self) -> usize {
        self.units() * self.unit_bytes()
    }

    pub fn unit_of(self, component: usize) -> Option<usize> {
        self.fields[component].map(|field| field.unit)
    }

    /// The components that a write stores in a unit.
    pub fn components_in(self, unit: usize) -> impl Iterator<Item = usize> {
        let is_first = move |&at: &usize| !self.fields[..at].contains(&self.fields[at]);
        (0..4).filter(move |&component| self.unit_of(component) == Some(unit)).filter(is_first)
    }

    fn range(self, field: Field) -> (Number, Number) {
        let count = (1u64 << field.bits) as Number;
        match self.coding {
            Coding::Integer { signed: true } | Coding::Normalised { signed: true } => {
                (-count / 2.0, count / 2.0 - 1.0)
            }
            Coding::Integer { .. } | Coding::Normalised { .. } | Coding::Float => {
                (0.0, count - 1.0)
            }
        }
    }

    /// A component, from the `int`, `uint` or `float` that suits this format.
    pub fn number(self, bits: u32) -> Number {
        match self.coding {
            Coding::Integer { signed: true } => bits.cast_signed().into(),
            Coding::Integer { signed: false } => bits.into(),
            Coding::Float | Coding::Normalised { .. } => f32::from_bits(bits).into(),
        }
    }

    /// A component, from the bits of its unit.
    pub fn decode(self, component: usize, unit: u64) -> Number {
        let Some(field) = self.fields[component] else { return 0.0 };
        let (low, high) = self.range(field);
        let stored = (unit >> field.first_bit & ((1 << field.bits) - 1)) as Number;
        let whole = if stored > high { stored + 2.0 * low } else { stored };
        match self.coding {
            Coding::Float => eval::float_value(self.ty, unit),
            Coding::Integer { .. } => whole,
            Coding::Normalised { .. } if self.is_srgb && component < 3 => from_srgb(whole / high),
            Coding::Normalised { .. } => (whole / high).max(-1.0),
        }
    }

    /// The bits of a unit. It rounds to nearest, and saturates.
    pub fn encode(self, unit: usize, number_of: impl Fn(usize) -> Number) -> u64 {
        let parts = self.components_in(unit).filter_map(|component| {
            let (field, number) = (self.fields[component]?, number_of(component));
            let (low, high) = self.range(field);
            let scaled = match self.coding {
                Coding::Float => return Some(eval::float_bits(self.ty, number)),
                Coding::Integer { .. } => number,
                Coding::Normalised { .. } if self.is_srgb && component < 3 => {
                    to_srgb(number) * high
                }
                Coding::Normalised { .. } => Number::from(number as f32 * high as f32),
            };
            let whole = scaled.round_ties_even().clamp(low, high) as i64;
            Some((whole as u64 & ((1 << field.bits) - 1)) << field.first_bit)
        });
        parts.fold(0, |bits, part| bits | part)
    }
}

fn from_srgb(stored: Number) -> Number {
    if stored <= 0.04045 { stored / 12.92 } else { ((stored + 0.055) / 1.055).powf(2.4) }
}

fn to_srgb(linear: Number) -> Number {
    if linear < 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(order: &str, channel_type: &str, colour: [Number; 4]) -> Vec<u64> {
        let format = Format::named((order, channel_type)).unwrap();
        (0..format.units()).map(|unit| format.encode(unit, |component| colour[component])).collect()
    }

    #[test]
    fn channels_are_ordered_rounded_and_saturated() {
        assert_eq!(stored("BGRA", "UNORM_INT8", [1.5, 0.5, -1.0, 0.2]), [0, 128, 255, 51]);
        assert_eq!(stored("RA", "SIGNED_INT8", [-300.0, 0.0, 0.0, -2.0]), [0x80, 0xfe]);
        assert_eq!(stored("RGB", "UNORM_SHORT_565", [1.0, 0.0, 1.0, 0.0]), [0xf81f]);
        assert_eq!(stored("INTENSITY", "HALF_FLOAT", [1.0, 2.0, 3.0, 4.0]), [0x3c00]);
        assert_eq!(stored("sRGBA", "UNORM_INT8", [0.5; 4]), [188, 188, 188, 128]);
    }

    #[test]
    fn what_is_read_is_written_back_unchanged() {
        for &(name, ty, ..) in TYPES {
            let format = Format::named(("RGBA", name)).unwrap();
            for bits in [0, 1, 0x7f, 0xa5, 0x3c01, 0x3f80_0001].map(|bits| bits & ty.mask()) {
                assert_eq!(
                    format.encode(0, |component| format.decode(component, bits)),
                    bits,
                    "{name}"
                );
            }
        }
    }
}
