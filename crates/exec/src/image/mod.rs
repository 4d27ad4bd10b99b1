//! Images: where a pixel lies, how its channels are stored, and which pixels a sampler picks.
//! The rules are those of the OpenCL specification's chapter on image addressing and filtering.

mod format;
mod sampler;

use kp_launch::ImageLayout;

pub use format::{Format, Number};
pub use sampler::Sampler;

/// The extent that stands in for that of an image whose size is not given.
const OPEN_EXTENT: [u32; 3] = [1 << 14, 1 << 14, 1 << 10];

/// Pixels lie row by row.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub extent: [u32; 3],
    /// `None` for a format that has no model.
    pub format: Option<Format>,
    /// The offset of the first row, and the bytes of a row if there are gaps between them.
    pub start: i64,
    pub pitch: Option<i64>,
}

impl Image {
    pub fn of(layout: Option<ImageLayout>) -> Self {
        let (extent, format) = match layout {
            Some(given) => (given.extent, given.names().and_then(Format::named)),
            None => (OPEN_EXTENT, Some(Format::open())),
        };
        Self { extent, format, start: 0, pitch: None }
    }

    fn pixel_bytes(&self) -> i64 {
        self.format.map_or(1, |format| format.pixel_bytes() as i64)
    }

    /// `None` outside the image.
    pub fn offset_of(&self, pixel: [i64; 3]) -> Option<i64> {
        let [width, height, _] = self.extent.map(i64::from);
        let inside = (0..3).all(|axis| (0..i64::from(self.extent[axis])).contains(&pixel[axis]));
        let (bytes, [x, y, z]) = (self.pixel_bytes(), pixel);
        inside.then(|| {
            self.start + (z * height + y) * self.pitch.unwrap_or(width * bytes) + x * bytes
        })
    }

    pub fn pixel_at(&self, offset: i64) -> [u64; 3] {
        crate::geometry::point((offset / self.pixel_bytes()) as u64, self.extent.map(u64::from))
    }
}

/// The bytes of a pixel whose four components have these bits, as `clEnqueueFillImage` takes them.
pub fn encode_pixel(layout: ImageLayout, colour: [u32; 4]) -> Option<Vec<u8>> {
    let format = Image::of(Some(layout)).format?;
    let unit = |unit| format.encode(unit, |component| format.number(colour[component]));
    let bytes = |bits: u64| bits.to_le_bytes().into_iter().take(format.unit_bytes());
    Some((0..format.units()).map(unit).flat_map(bytes).collect())
}
