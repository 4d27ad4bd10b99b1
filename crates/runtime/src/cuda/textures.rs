//! Arrays, texture objects and texture references.

use kp_exec::Texture;
use kp_ir::{GlobalId, ImageGeometry};
use kp_launch::ImageLayout;
use rustc_hash::FxHashMap;

use super::errors::Error;
use super::memory::{misuse, volume};
use super::streams::no_such;
use super::{Failure, Runtime, Status, Table};
use crate::context::View;
use crate::copy::{Copy, Region};
use crate::memory::Kind;
use crate::serve::Call;

/// `cudaArrayLayered` and `cudaArrayCubemap`.
const LAYERED: u64 = 1;
const CUBEMAP: u64 = 4;
/// By `cudaTextureAddressMode`. The first and the third need normalised coordinates.
const ADDRESSING: [&str; 4] = ["REPEAT", "CLAMP_TO_EDGE", "MIRRORED_REPEAT", "CLAMP"];

pub const CALLS: Table = &[
    ("MallocArray", |it, call| it.add_array(call, [call.word(2), call.word(3), 0], call.word(4))),
    ("Malloc3DArray", |it, call| {
        it.add_array(call, it.context.process.get(call.word(2))?, call.word(3))
    }),
    ("FreeArray", |it, call| match call.word(0) {
        0 => Ok(()),
        handle => {
            let array = it.textures.arrays.remove(&handle).ok_or_else(|| no_such("array"))?;
            it.context.order.wait_for_device();
            it.release(array.address, &call.origin.at);
            Ok(())
        }
    }),
    ("MemcpyToArray", |it, call| {
        let [array, x, y, from, bytes, direction] = call.words();
        let to = Region::flat(volume(it.array(array)?.pitched(), [x, y, 0], [0; 3]).address, bytes);
        it.copy(call, Copy { to, from: Region::flat(from, bytes) }, direction, None)
    }),
    ("MemcpyFromArray", |it, call| {
        let [to, array, x, y, bytes, direction] = call.words();
        let from =
            Region::flat(volume(it.array(array)?.pitched(), [x, y, 0], [0; 3]).address, bytes);
        it.copy(call, Copy { to: Region::flat(to, bytes), from }, direction, None)
    }),
    ("Memcpy2DToArray", |it, call| it.copy_to_array(call, None)),
    ("Memcpy2DToArrayAsync", |it, call| it.copy_to_array(call, Some(call.word(8)))),
    ("Memcpy2DFromArray", |it, call| {
        let [address, pitch, array, x, y, width, rows, direction] = call.words();
        let from = volume(it.array(array)?.pitched(), [x, y, 0], [width, rows, 1]);
        it.copy(
            call,
            Copy { to: Region { address, pitches: [pitch, 0], ..from }, from },
            direction,
            None,
        )
    }),
    ("CreateTextureObject", create_object),
    ("DestroyTextureObject UnbindTexture", |it, call| {
        it.context.textures.remove(&call.word(0));
        Ok(())
    }),
    ("BindTexture", |it, call| {
        let [offset, reference, address, format, bytes] = call.words();
        let pixels = it.linear(address, it.format_for(reference, format)?, bytes)?;
        it.bind(offset, reference, pixels)
    }),
    ("BindTexture2D", |it, call| {
        let [offset, reference, address, format, width, rows, pitch] = call.words();
        let pixels =
            Pixels::pitched_at(address, it.format_for(reference, format)?, [width, rows, pitch]);
        it.bind(offset, reference, pixels)
    }),
    ("BindTextureToArray", |it, call| it.bind(0, call.word(0), it.array(call.word(1))?)),
];

/// A `cudaChannelFormatDesc`: the bits of four channels, and their kind.
type Format = [i32; 5];

/// An array, or linear memory that a texture shows.
#[derive(Clone, Copy)]
pub struct Pixels {
    address: u64,
    format: Format,
    extent: [u64; 3],
    pitch: u64,
    geometry: ImageGeometry,
    is_cubemap: bool,
    /// `tex1Dfetch` reads it, and finds zeros outside.
    is_linear: bool,
}

impl Pixels {
    fn pitched_at(address: u64, format: Format, [width, rows, pitch]: [u64; 3]) -> Self {
        let (extent, geometry) = ([width, rows, 1], ImageGeometry::Plane);
        Self { address, format, extent, pitch, geometry, is_cubemap: false, is_linear: false }
    }

    pub fn element_bytes(&self) -> u64 {
        self.format[..4].iter().map(|&bits| u64::from(bits.unsigned_abs()) / 8).sum()
    }

    /// As a `cudaPitchedPtr`.
    pub fn pitched(&self) -> [u64; 4] {
        let rows = if self.geometry == ImageGeometry::LineArray { 1 } else { self.extent[1] };
        [self.address, self.pitch, self.extent[0], rows]
    }

    fn layout(&self, is_normalised: bool) -> Option<ImageLayout> {
        let [bits, .., kind] = self.format;
        let channels = self.format[..4].iter().filter(|&&it| it == bits).count();
        let ty = match (kind, is_normalised && bits < 32) {
            (0, false) => format!("SIGNED_INT{bits}"),
            (0, true) => format!("SNORM_INT{bits}"),
            (1, false) => format!("UNSIGNED_INT{bits}"),
            (1, true) => format!("UNORM_INT{bits}"),
            (2, _) => if bits == 16 { "HALF_FLOAT" } else { "FLOAT" }.to_owned(),
            _ => return None,
        };
        let [x, y, z] = self.extent.map(|it| u32::try_from(it).ok().filter(|&it| it > 0));
        ImageLayout::named([x?, y?, z?], &"RGBA"[..channels], &ty)
    }
}

/// How a texture is read.
struct Sampling {
    addressing: [i32; 3],
    is_filtered: bool,
    has_normalised_coordinates: bool,
    has_normalised_values: bool,
}

#[derive(Default)]
pub struct Textures {
    /// Both by the host's handles. A reference has its file and variable, if a kernel names it, and
    /// says whether it reads normalised values.
    arrays: FxHashMap<u64, Pixels>,
    references: FxHashMap<u64, (Option<(usize, GlobalId)>, bool)>,
}

impl Textures {
    pub fn add_reference(
        &mut self,
        handle: u64,
        variable: Option<(usize, GlobalId)>,
        is_normalised: bool,
    ) {
        self.references.insert(handle, (variable, is_normalised));
    }
}

fn create_object(runtime: &mut Runtime, call: &Call) -> Status {
    let ([slot, resource, description, view], process) = (call.words(), runtime.context.process);
    // A `cudaResourceDesc` has its kind, a pointer, a format, and up to three sizes.
    let [kind, address, _, _, _, sizes @ ..] = process.get::<[u64; 8]>(resource)?;
    let pixels = match (kind as i32, view) {
        (0, 0) => runtime.array(address)?,
        (2, 0) => runtime.linear(address, process.get(resource + 16)?, sizes[0])?,
        (3, 0) => Pixels::pitched_at(address, process.get(resource + 16)?, sizes),
        _ => return Err(Failure::Unmodelled),
    };
    let [x, y, z, filter, read, is_srgb, border @ .., coordinates] =
        process.get::<[i32; 11]>(description)?;
    if is_srgb != 0 || border != [0; 4] {
        return Err(Failure::Unmodelled);
    }
    let sampling = Sampling {
        addressing: [x, y, z],
        is_filtered: filter != 0,
        has_normalised_coordinates: coordinates != 0,
        has_normalised_values: read != 0,
    };
    let handle = runtime.new_handle(slot)?;
    let view = runtime.view(handle, None, &pixels, &sampling)?;
    runtime.context.textures.insert(handle, view);
    Ok(())
}

impl Runtime<'_> {
    pub(super) fn array(&self, handle: u64) -> Result<Pixels, Failure> {
        self.textures.arrays.get(&handle).copied().ok_or_else(|| no_such("array"))
    }

    /// Zeros in `size` are dimensions that it lacks.
    fn add_array(&mut self, call: &Call, size: [u64; 3], flags: u64) -> Status {
        let [width, height, depth] = size.map(|it| it.max(1));
        let (geometry, extent) = match (size, flags & (LAYERED | CUBEMAP) != 0) {
            ([_, 0, _], false) => (ImageGeometry::Line, [width, 1, 1]),
            ([_, 0, _], true) => (ImageGeometry::LineArray, [width, depth, 1]),
            ([_, _, 0], false) => (ImageGeometry::Plane, [width, height, 1]),
            (_, true) => (ImageGeometry::PlaneArray, [width, height, depth]),
            (_, false) => (ImageGeometry::Volume, [width, height, depth]),
        };
        let plain = Pixels::pitched_at(0, self.context.process.get(call.word(1))?, [0; 3]);
        let pitch = width.saturating_mul(plain.element_bytes());
        let bytes = pitch.saturating_mul(height).saturating_mul(depth);
        let allocation = self.context.memory.allocate(bytes, Kind::Device, &call.origin.at);
        let address = allocation.ok_or(Failure::Plain(Error::MemoryAllocation))?.address;
        let (handle, is_cubemap) = (self.new_handle(call.word(0))?, flags & CUBEMAP != 0);
        self.textures
            .arrays
            .insert(handle, Pixels { address, extent, pitch, geometry, is_cubemap, ..plain });
        Ok(())
    }

    fn copy_to_array(&mut self, call: &Call, stream: Option<u64>) -> Status {
        let [array, x, y, address, pitch, width, rows, direction] = call.words();
        let to = volume(self.array(array)?.pitched(), [x, y, 0], [width, rows, 1]);
        self.copy(
            call,
            Copy { to, from: Region { address, pitches: [pitch, 0], ..to } },
            direction,
            stream,
        )
    }

    /// It ends with its buffer, if `bytes` is the largest `unsigned`, as it is by default.
    fn linear(&self, address: u64, format: Format, mut bytes: u64) -> Result<Pixels, Failure> {
        if let Some(buffer) =
            self.context.memory.find(address).filter(|_| bytes == u64::from(u32::MAX))
        {
            bytes = (buffer.address + buffer.size).saturating_sub(address);
        }
        let plain = Pixels::pitched_at(address, format, [0, 1, bytes]);
        let width = bytes.checked_div(plain.element_bytes()).ok_or(Failure::Unmodelled)?;
        Ok(Pixels {
            extent: [width, 1, 1],
            geometry: ImageGeometry::Line,
            is_linear: true,
            ..plain
        })
    }

    /// The format at `given`, or else that of a `textureReference`.
    fn format_for(&self, reference: u64, given: u64) -> Result<Format, Failure> {
        Ok(self.context.process.get(if given == 0 { reference + 20 } else { given })?)
    }

    fn bind(&mut self, offset_slot: u64, reference: u64, pixels: Pixels) -> Status {
        let [coordinates, filter, addressing @ ..] =
            self.context.process.get::<[i32; 5]>(reference)?;
        let known = self.textures.references.get(&reference).copied();
        let (variable, has_normalised_values) = known.ok_or_else(|| no_such("texture"))?;
        let (is_filtered, has_normalised_coordinates) = (filter != 0, coordinates != 0);
        let sampling =
            Sampling { addressing, is_filtered, has_normalised_coordinates, has_normalised_values };
        if let Some((file, id)) = variable {
            // The lowering gives a reference this number.
            let view = self.view(u64::from(id.as_u32()) + 1, Some(file), &pixels, &sampling)?;
            self.context.textures.insert(reference, view);
        }
        if offset_slot == 0 { Ok(()) } else { self.put(offset_slot, 0u64) }
    }

    fn view(
        &self,
        handle: u64,
        file: Option<usize>,
        pixels: &Pixels,
        how: &Sampling,
    ) -> Result<View, Failure> {
        let &Pixels { address, extent: [width, rows, slices], pitch, geometry, is_cubemap, .. } =
            pixels;
        let extent = [width.saturating_mul(pixels.element_bytes()), rows.saturating_mul(slices), 1];
        self.context
            .check(Region { address, extent, pitches: [pitch, 0] }, "makes a texture of")?;
        let allocation = self.context.memory.find(address).map(|it| it.address);
        let allocation = allocation
            .ok_or_else(|| misuse(Error::InvalidValue, "a texture needs the device's memory"))?;
        let samplers = how.addressing.map(|mode| {
            let name = match (mode, how.has_normalised_coordinates && !is_cubemap) {
                _ if pixels.is_linear => "CLAMP",
                (3, _) | (0..=2, true) => ADDRESSING[mode as usize],
                _ => "CLAMP_TO_EDGE",
            };
            let filter = if how.is_filtered { "LINEAR" } else { "NEAREST" };
            let is_normalised = how.has_normalised_coordinates || is_cubemap;
            kp_launch::image::sampler(is_normalised, name, filter).unwrap_or(0)
        });
        let layout = pixels.layout(how.has_normalised_values).ok_or(Failure::Unmodelled)?;
        let start = address - allocation;
        let texture = Texture { handle, start, pitch, layout, geometry, is_cubemap, samplers };
        Ok(View { texture, allocation, file })
    }
}
