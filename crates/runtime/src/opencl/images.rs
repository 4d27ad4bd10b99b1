//! Images and samplers.

use kp_ir::ImageGeometry;
use kp_launch::ImageLayout;

use super::buffers::{Buffer, check_flags};
use super::errors::{Error, Failure};
use super::platform::{IMAGE_SIDES, Properties};
use super::{Info, Made, Makers, Runtime, Status, Table};
use crate::copy::Region;
use crate::serve::{Call, unsigned};

/// `cl_mem_object_type`s.
const PLANE: u64 = 0x10F1;
const VOLUME: u64 = 0x10F2;
const PLANE_ARRAY: u64 = 0x10F3;
const LINE: u64 = 0x10F4;
const LINE_ARRAY: u64 = 0x10F5;
const LINE_OF_BUFFER: u64 = 0x10F6;
/// The first `CL_ADDRESS_*`, the first `CL_FILTER_*`, and the first of a sampler's three properties.
const ADDRESSING: u64 = 0x1130;
const FILTER: u64 = 0x1140;
const SAMPLER_PROPERTY: u64 = 0x1152;

pub const CALLS: Table = &[
    ("GetSupportedImageFormats", |it, call| {
        let [context, flags, kind, list @ ..] = call.words::<6>();
        it.objects.get::<Properties>(context)?;
        // Reading and writing in one kernel has a flag of its own here.
        check_flags(flags & !0x1000)?;
        if !(PLANE..=LINE_OF_BUFFER).contains(&unsigned(kind)) {
            return Err(Error::InvalidValue.into());
        }
        let all = (0x10B0..0x10C4).flat_map(|order| (0x10D0..0x10E1).map(move |ty| [order, ty]));
        let known = all.filter(|&it| pixel_bytes(it).is_some());
        it.give_list(
            list,
            &Vec::from_iter(known.map(|[order, ty]| u64::from(ty) << 32 | u64::from(order))),
        )
    }),
    ("GetImageInfo", image_info),
    ("RetainSampler", |it, call| it.retain::<Sampler>(call)),
    ("ReleaseSampler", |it, call| it.release::<Sampler>(call)),
    ("GetSamplerInfo", |it, call| {
        let (sampler, object) = it.objects.entry::<Sampler>(call.word(0))?;
        let info = match unsigned(call.word(1)) {
            0x1150 => Info::uint(object.references),
            0x1151 => Info::word(object.context),
            name @ SAMPLER_PROPERTY..0x1155 => {
                Info::uint(sampler.values[(name - SAMPLER_PROPERTY) as usize])
            }
            0x1158 => Info::words(&sampler.properties),
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 2, info)
    }),
];

pub const MAKERS: Makers = &[
    ("CreateImage", (5, |it, call| it.add_described(call, 1))),
    (
        "CreateImageWithProperties",
        (6, |it, call| {
            it.refuse_properties(call.word(1))?;
            it.add_described(call, 2)
        }),
    ),
    (
        "CreateImage2D",
        (7, |it, call| {
            let [_, flags, format, width, height, row, host] = call.words();
            it.add_image(call, [flags, format, host], [PLANE, width, height, 0, 0, row, 0, 0, 0])
        }),
    ),
    (
        "CreateImage3D",
        (9, |it, call| {
            let [_, flags, format, width, height, depth, row, slice, host] = call.words();
            it.add_image(
                call,
                [flags, format, host],
                [VOLUME, width, height, depth, 0, row, slice, 0, 0],
            )
        }),
    ),
    (
        "CreateSampler",
        (4, |it, call| {
            it.add_sampler(call, [1, 2, 3].map(|at| unsigned(call.word(at))), Vec::new())
        }),
    ),
    (
        "CreateSamplerWithProperties",
        (2, |it, call| {
            let (properties, mut values) =
                (it.properties(call.word(1))?, [1, ADDRESSING + 2, FILTER]);
            for pair in properties.chunks_exact(2) {
                *values
                    .get_mut(pair[0].wrapping_sub(SAMPLER_PROPERTY) as usize)
                    .ok_or(Error::InvalidValue)? = pair[1];
            }
            it.add_sampler(call, values, properties)
        }),
    ),
];

pub struct Sampler {
    /// Whether coordinates are normalised, the addressing and the filter.
    values: [u64; 3],
    properties: Vec<u64>,
}

impl Sampler {
    /// OpenCL C's `CLK_*`.
    pub fn flags(&self) -> u64 {
        let [is_normalised, addressing, filter] = self.values;
        is_normalised | (addressing - ADDRESSING) << 1 | 0x10 << (filter - FILTER)
    }
}

#[derive(Clone, Copy)]
pub struct Image {
    pub kind: u64,
    pub layout: ImageLayout,
    pub pixel_bytes: u64,
}

impl Image {
    pub fn geometry(&self) -> ImageGeometry {
        match self.kind {
            PLANE => ImageGeometry::Plane,
            VOLUME => ImageGeometry::Volume,
            PLANE_ARRAY => ImageGeometry::PlaneArray,
            LINE_ARRAY => ImageGeometry::LineArray,
            _ => ImageGeometry::Line,
        }
    }

    /// The host's memory for `extent` bytes, rows and slices. A pitch of 0 leaves no gap.
    pub fn on_host(
        &self,
        address: u64,
        extent: [u64; 3],
        [row, slice]: [u64; 2],
    ) -> Result<Region, Failure> {
        // The layers of an array of lines are rows here, but slices to the host.
        let pitches = if self.kind == LINE_ARRAY {
            [if slice == 0 { row } else { slice }, 0]
        } else {
            [row, slice]
        };
        super::transfers::rectangle(address, [0; 3], extent, pitches)
    }
}

/// `None` for a pair of a channel order and type that does not exist.
fn pixel_bytes([channel_order, channel_type]: [u32; 2]) -> Option<u64> {
    let layout = ImageLayout { extent: [1; 3], channel_order, channel_type };
    let (order, ty) = layout.names()?;
    let is_packed = ty.starts_with("UNORM_SHORT") || ty == "UNORM_INT_101010";
    let exists = match order {
        "RGB" | "RGBx" => is_packed,
        _ if is_packed || ty == "UNORM_INT_101010_2" => order == "RGBA" && !is_packed,
        "BGRA" | "ARGB" | "ABGR" => ty.ends_with("INT8"),
        "INTENSITY" | "LUMINANCE" => !ty.contains("SIGNED"),
        "DEPTH" => matches!(ty, "UNORM_INT16" | "FLOAT"),
        "sRGBA" | "sBGRA" => ty == "UNORM_INT8",
        _ => matches!(order, "R" | "A" | "RG" | "RA" | "RGBA"),
    };
    layout.bytes().filter(|_| exists)
}

fn image_info(runtime: &mut Runtime, call: &Call) -> Status {
    let buffer = runtime.objects.get::<Buffer>(call.word(0))?;
    let Image { kind, layout, pixel_bytes } = buffer.image.ok_or(Error::InvalidMemory)?;
    let [width, height, depth] = layout.extent.map(u64::from);
    let [row, slice] =
        buffer.host.map_or([width * pixel_bytes, width * height * pixel_bytes], |it| it.pitches);
    let of =
        |rows: &[(u64, u64)]| Info::word(rows.iter().find(|it| it.0 == kind).map_or(0, |it| it.1));
    let info = match unsigned(call.word(1)) {
        0x1110 => {
            Info::word(u64::from(layout.channel_type) << 32 | u64::from(layout.channel_order))
        }
        0x1111 => Info::word(pixel_bytes),
        0x1112 => Info::word(row),
        0x1113 => of(&[(LINE_ARRAY, row), (PLANE_ARRAY, slice), (VOLUME, slice)]),
        0x1114 => Info::word(width),
        0x1115 => of(&[(PLANE, height), (PLANE_ARRAY, height), (VOLUME, height)]),
        0x1116 => of(&[(VOLUME, depth)]),
        0x1117 => of(&[(LINE_ARRAY, height), (PLANE_ARRAY, depth)]),
        0x1118 => Info::word(buffer.whole),
        0x1119 | 0x111A => Info::uint(0),
        _ => return Err(Error::InvalidValue.into()),
    };
    runtime.give(call, 2, info)
}

impl Runtime<'_> {
    fn add_sampler(&mut self, call: &Call, values: [u64; 3], properties: Vec<u64>) -> Made {
        self.objects.get::<Properties>(call.word(0))?;
        let are_known = matches!(values, [0 | 1, ADDRESSING..0x1135, FILTER..0x1142]);
        Error::InvalidValue.unless(are_known, "a mode of the sampler is unknown")?;
        self.add(call.word(0), Sampler { values, properties })
    }

    /// The flags are the argument at `at`.
    fn add_described(&mut self, call: &Call, at: usize) -> Made {
        let [flags, format, description, host] = [0, 1, 2, 3].map(|index| call.word(at + index));
        self.objects.get::<Properties>(call.word(0))?;
        check_flags(flags)?;
        Error::InvalidImageFormat.unless(format != 0, "no format is given")?;
        Error::InvalidImageDescriptor.unless(description != 0, "no description is given")?;
        self.add_image(call, [flags, format, host], self.context.process.get(description)?)
    }

    /// `description` is a `cl_image_desc`.
    fn add_image(
        &mut self,
        call: &Call,
        [flags, format, host]: [u64; 3],
        description: [u64; 9],
    ) -> Made {
        let ([kind, width, height, depth, layers, row, slice, _, whole], [line, plane, volume]) =
            (description, IMAGE_SIDES);
        self.objects.get::<Properties>(call.word(0))?;
        check_flags(flags)?;
        let format = self.context.process.get::<[u32; 2]>(format).ok();
        let ([channel_order, channel_type], pixel_bytes) =
            format.and_then(|it| Some((it, pixel_bytes(it)?))).ok_or(Error::InvalidImageFormat)?;
        let (extent, most) = match (unsigned(kind), whole) {
            (LINE, 0) => ([width, 1, 1], [plane, 1, 1]),
            (LINE_OF_BUFFER, 1..) => ([width, 1, 1], [line, 1, 1]),
            (LINE_ARRAY, 0) => ([width, layers, 1], [plane, volume, 1]),
            (PLANE, 0) => ([width, height, 1], [plane, plane, 1]),
            (PLANE_ARRAY, 0) => ([width, height, layers], [plane, plane, volume]),
            (VOLUME, 0) => ([width, height, depth], [volume; 3]),
            _ => return Err(Error::InvalidImageDescriptor.into()),
        };
        if extent.iter().zip(most).any(|(size, most)| !(1..=most).contains(size)) {
            return Err(Error::InvalidImageSize.into());
        }
        let layout =
            ImageLayout { extent: extent.map(|it| it as u32), channel_order, channel_type };
        let (image, bytes) =
            (Image { kind: unsigned(kind), layout, pixel_bytes }, width * pixel_bytes);
        if whole != 0 {
            let part =
                self.objects.beside::<Buffer>(whole, call.word(0))?.part(whole, flags, 0, bytes)?;
            return self.add(whole, Buffer { image: Some(image), ..part });
        }
        self.add_memory(
            call,
            flags,
            image.on_host(host, [bytes, extent[1], extent[2]], [row, slice])?,
            Some(image),
        )
    }
}
