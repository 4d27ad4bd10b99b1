//! OpenCL's names and numbers for image formats and sampler modes.

use crate::ImageLayout;

/// Name, number and channels. `Rx` and its kin store no more channels than `R` and its kin.
const ORDERS: [(&str, u32, u64); 19] = [
    ("R", 0x10B0, 1),
    ("A", 0x10B1, 1),
    ("RG", 0x10B2, 2),
    ("RA", 0x10B3, 2),
    ("RGB", 0x10B4, 3),
    ("RGBA", 0x10B5, 4),
    ("BGRA", 0x10B6, 4),
    ("ARGB", 0x10B7, 4),
    ("INTENSITY", 0x10B8, 1),
    ("LUMINANCE", 0x10B9, 1),
    ("Rx", 0x10BA, 1),
    ("RGx", 0x10BB, 2),
    ("RGBx", 0x10BC, 3),
    ("DEPTH", 0x10BD, 1),
    ("sRGB", 0x10BF, 3),
    ("sRGBx", 0x10C0, 3),
    ("sRGBA", 0x10C1, 4),
    ("sBGRA", 0x10C2, 4),
    ("ABGR", 0x10C3, 4),
];

/// Name, number, bytes, and whether those bytes hold a whole pixel rather than one channel.
const TYPES: [(&str, u32, u64, bool); 16] = [
    ("SNORM_INT8", 0x10D0, 1, false),
    ("SNORM_INT16", 0x10D1, 2, false),
    ("UNORM_INT8", 0x10D2, 1, false),
    ("UNORM_INT16", 0x10D3, 2, false),
    ("UNORM_SHORT_565", 0x10D4, 2, true),
    ("UNORM_SHORT_555", 0x10D5, 2, true),
    ("UNORM_INT_101010", 0x10D6, 4, true),
    ("SIGNED_INT8", 0x10D7, 1, false),
    ("SIGNED_INT16", 0x10D8, 2, false),
    ("SIGNED_INT32", 0x10D9, 4, false),
    ("UNSIGNED_INT8", 0x10DA, 1, false),
    ("UNSIGNED_INT16", 0x10DB, 2, false),
    ("UNSIGNED_INT32", 0x10DC, 4, false),
    ("HALF_FLOAT", 0x10DD, 2, false),
    ("FLOAT", 0x10DE, 4, false),
    ("UNORM_INT_101010_2", 0x10E0, 4, true),
];

/// In the order of the host's `CL_ADDRESS_*` numbers; OpenCL C's flag is twice the index.
const ADDRESSING: [&str; 5] = ["NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"];
const FILTERS: [(&str, u32); 2] = [("NEAREST", 0x10), ("LINEAR", 0x20)];

impl ImageLayout {
    /// The layout for a channel order and type that are named without `CL_`, in any letter case.
    pub fn named(extent: [u32; 3], order: &str, ty: &str) -> Option<Self> {
        let channel_order = ORDERS.iter().find(|row| row.0.eq_ignore_ascii_case(order))?.1;
        let channel_type = TYPES.iter().find(|row| row.0.eq_ignore_ascii_case(ty))?.1;
        Some(Self { extent, channel_order, channel_type })
    }

    /// The names of its channel order and type, without `CL_`, if they are known ones.
    pub fn names(&self) -> Option<(&'static str, &'static str)> {
        let order = ORDERS.iter().find(|row| row.1 == self.channel_order)?;
        Some((order.0, TYPES.iter().find(|row| row.1 == self.channel_type)?.0))
    }

    /// The bytes of all pixels, if the format is a known one.
    pub fn bytes(&self) -> Option<u64> {
        let channels = ORDERS.iter().find(|row| row.1 == self.channel_order)?.2;
        let &(_, _, bytes, packed) = TYPES.iter().find(|row| row.1 == self.channel_type)?;
        let pixel = if packed { bytes } else { bytes * channels };
        self.extent.iter().try_fold(pixel, |bytes, &length| bytes.checked_mul(length.into()))
    }
}

/// OpenCL C's `CLK_*` flags for a sampler.
pub fn sampler(normalized: bool, addressing: &str, filter: &str) -> Option<u32> {
    let addressing = ADDRESSING.iter().position(|name| name.eq_ignore_ascii_case(addressing))?;
    let filter = FILTERS.iter().find(|row| row.0.eq_ignore_ascii_case(filter))?.1;
    Some(u32::from(normalized) | (addressing as u32) << 1 | filter)
}
