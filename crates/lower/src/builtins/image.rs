//! Images, samplers and textures.

use kp_build::Builder;
use kp_ir::{Cast, ImageGeometry, ImageQuery, Op, Origin, Rounding, Type, Value, Values};

use super::Rule::{One, Whole};
use super::{Call, Expansion, Table, one};
use crate::Unsupported;
use crate::llvm::Ty;

pub const TABLE: Table = &[
    ("__translate_sampler_initializer", One(|_, _, flags| flags)),
    ("read_image*", Whole(2, read)),
    ("write_image*", Whole(3, write)),
    ("get_image_width", Whole(1, |b, call| one(query(b, call, ImageQuery::Width)))),
    ("get_image_height", Whole(1, |b, call| one(query(b, call, ImageQuery::Height)))),
    ("get_image_depth", Whole(1, |b, call| one(query(b, call, ImageQuery::Depth)))),
    ("get_image_array_size", Whole(1, |b, call| one(query(b, call, ImageQuery::Layers)))),
    (
        "get_image_channel_data_type",
        Whole(1, |b, call| one(query(b, call, ImageQuery::ChannelType))),
    ),
    ("get_image_channel_order", Whole(1, |b, call| one(query(b, call, ImageQuery::ChannelOrder)))),
    (
        "get_image_dim",
        Whole(1, |b, call| {
            let sizes = [ImageQuery::Width, ImageQuery::Height, ImageQuery::Depth]
                .map(|q| query(b, call, q));
            Ok(sizes.into_iter().chain([b.constant(Type::I32, 0)]).collect())
        }),
    ),
    // A texture reference is known by the number of its variable.
    (
        "llvm.nvvm.texsurf.handle.internal",
        Whole(1, |b, call| match b.origin(call.scalar(0)) {
            Origin::Global(id) => one(b.constant(Type::I64, u64::from(id.as_u32()) + 1)),
            _ => Err(call.unsupported()),
        }),
    ),
    (
        "read_texture",
        Whole(1, |b, call| {
            let operands = call.arguments.iter().flatten().copied().collect();
            Ok(b.emit(Op::TextureRead(operands), call.results))
        }),
    ),
];

fn query(b: &mut Builder, call: &Call, query: ImageQuery) -> Value {
    b.value(Op::ImageQuery(query, call.scalar(0)), Type::I32)
}

/// The geometry, and the coordinates without the lane that pads three to four.
fn locate(call: &Call, at: usize) -> Result<(ImageGeometry, Values), Unsupported> {
    let &Ty::Image { geometry, .. } = call.first_type else { return Err(call.unsupported()) };
    Ok((geometry, call.arguments[at].iter().take(3).copied().collect()))
}

fn float_as(b: &mut Builder, channel: Value, ty: Type) -> Value {
    b.cast(Cast::FloatToFloat(Rounding::NearestEven), channel, ty)
}

fn read(b: &mut Builder, call: &Call) -> Expansion {
    let sampler = match call.arguments.len() {
        2 => None,
        3 if !call.symbol.text.contains("msaa") => Some(call.scalar(1)),
        _ => return Err(call.unsupported()),
    };
    let (geometry, coordinates) = locate(call, call.arguments.len() - 1)?;
    let ty = call.result()?;
    let wide = if ty.is_float() { Type::F32 } else { ty };
    let op = Op::ImageRead { image: call.scalar(0), geometry, sampler, coordinates };
    Ok(b.emit(op, &[wide; 4]).into_iter().map(|channel| float_as(b, channel, ty)).collect())
}

/// A depth image is given one channel.
fn write(b: &mut Builder, call: &Call) -> Expansion {
    let ((_, coordinates), [_, _, colour]) = (locate(call, 1)?, call.arguments) else {
        return Err(call.unsupported());
    };
    let wide = if b.type_of(colour[0]).is_float() { Type::F32 } else { Type::I32 };
    let channels =
        colour.iter().cycle().take(4).map(|&channel| float_as(b, channel, wide)).collect();
    let signed = call.modifiers != "ui";
    Ok(b.effect(Op::ImageWrite { image: call.scalar(0), coordinates, channels, signed }))
}
