//! Images: where a pixel lies, how its channels are stored, and which pixels a sampler picks.
//! The rules are those of the OpenCL specification's chapter on image addressing and filtering.

mod format;
mod sampler;

use kp_launch::ImageLayout;

pub use format::{Format, Number};
pub use sampler::Sampler;

/// The extent that stands in for that of an image whose size is not given.
const OPEN_EXTENT: [u32; 3] = [1 << 14, 1 << 14, 1 << 10];

/// Pixels lie row by row with no gaps.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub extent: [u32; 3],
    /// `None` for a format that has no model.
    pub format: Option<Format>,
}

impl Image {
    pub fn of(layout: Option<ImageLayout>) -> Self {
        match layout {
            Some(given) => {
                Self { extent: given.extent, format: given.names().and_then(Format::named) }
            }
            None => Self { extent: OPEN_EXTENT, format: Some(Format::open()) },
        }
    }

    fn pixel_bytes(&self) -> i64 {
        self.format.map_or(1, |format| format.pixel_bytes() as i64)
    }

    /// `None` outside the image.
    pub fn offset_of(&self, pixel: [i64; 3]) -> Option<i64> {
        let [width, height, _] = self.extent.map(i64::from);
        let inside = (0..3).all(|axis| (0..i64::from(self.extent[axis])).contains(&pixel[axis]));
        inside.then(|| ((pixel[2] * height + pixel[1]) * width + pixel[0]) * self.pixel_bytes())
    }

    pub fn pixel_at(&self, offset: i64) -> [u64; 3] {
        crate::geometry::point((offset / self.pixel_bytes()) as u64, self.extent.map(u64::from))
    }
}
