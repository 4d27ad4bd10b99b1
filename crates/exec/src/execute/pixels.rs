//! Reads, writes and queries of images and textures.

use kp_ir::{ImageGeometry, ImageQuery, Type, Value, eval};
use kp_launch::Fill;
use kp_report::{Defect, Undetermined, ValueUse};
use smallvec::{SmallVec, smallvec};

use super::access::{Request, Target};
use super::detector::Access;
use super::{Executor, Flow};
use crate::image::{Format, Image, Number, Sampler};
use crate::memory::{ObjectId, all_bits};
use crate::race::Kind;
use crate::value::{Column, Row, pointer};

/// A pixel, and its share of a read.
pub(super) type Tap = ([i64; 3], f32);

impl Executor<'_> {
    /// Runs `body` for each image that the active lanes name.
    fn for_each_image(
        &mut self,
        image: Value,
        mut body: impl FnMut(&mut Self, ObjectId, Image, Format) -> Flow,
    ) -> Flow {
        let images = self.group.read(image);
        self.require(&images, ValueUse::Address)?;
        self.for_each_class(&images.bits, |executor, bits| {
            let id = pointer::object(bits);
            let blueprint = executor.launch.blueprint(id);
            let image = Image::of(blueprint.image);
            let last = image.offset_of(image.extent.map(|size| i64::from(size) - 1));
            let fits = |format: &Format| {
                last.is_some_and(|at| {
                    blueprint
                        .size
                        .is_none_or(|size| at as u64 + format.pixel_bytes() as u64 <= size)
                })
            };
            let is_image = blueprint.shape.is_none() || blueprint.image.is_some();
            match image.format.filter(fits).filter(|_| is_image) {
                Some(format) => body(executor, id, image, format),
                None => Err(executor.undetermined(Undetermined::UnmodelledImage)),
            }
        })
    }

    pub(super) fn query_image(&mut self, query: ImageQuery, image: Value, result: Value) -> Flow {
        self.for_each_image(image, |executor, id, image, _| {
            let layout = executor.launch.blueprint(id).image;
            let is_line_array = executor.launch.is_line_array(id);
            let answer = match query {
                _ if layout.is_none() && executor.launch.is_proof() => None,
                ImageQuery::Width => Some(image.extent[0]),
                ImageQuery::Height => Some(image.extent[1]),
                ImageQuery::Layers if is_line_array => Some(image.extent[1]),
                ImageQuery::Depth | ImageQuery::Layers => Some(image.extent[2]),
                ImageQuery::ChannelType => layout.map(|layout| layout.channel_type),
                ImageQuery::ChannelOrder => layout.map(|layout| layout.channel_order),
            };
            match answer {
                Some(answer) => executor.group.write(result, Column::same(answer.into())),
                None => executor.write_without_model(&[result]),
            }
            Ok(())
        })
    }

    pub(super) fn read_texture(&mut self, operands: &[Value], results: &[Value]) {
        if self.launch.is_proof() {
            return self.write_without_model(results);
        }
        let texel = self.launch.witness().map_or(0, |witness| witness.texel);
        let below = u64::from(texel.unsigned_abs()) + 1;
        let columns: SmallVec<[Column; 4]> =
            operands.iter().filter(|_| texel != 0).map(|&at| self.group.read(at)).collect();
        let place = columns.iter().fold(Column::same(0).bits, |place, at| {
            place.zip(&at.bits, |place, at| place.rotate_left(21) ^ at)
        });
        for (&result, seed) in results.iter().zip(0..) {
            let ty = self.group.type_of(result);
            let bits = place.map(|place| {
                from_number(ty, (Fill::Random { seed, below }.element(place as i64) as i32).into())
            });
            self.group.write(result, Column::smeared(bits, ty.mask(), &columns));
        }
    }

    pub(super) fn read_image(
        &mut self,
        image: Value,
        geometry: ImageGeometry,
        sampler: Option<Value>,
        coordinates: &[Value],
        results: &[Value],
    ) -> Flow {
        let ty = self.group.type_of(coordinates[0]);
        self.for_each_image(image, |executor, id, image, format| {
            let is_open = executor.launch.blueprint(id).image.is_none();
            let samplers = sampler.map_or(Column::same(0), |sampler| executor.group.read(sampler));
            let columns: SmallVec<[Column; 4]> =
                coordinates.iter().map(|&at| executor.group.read(at)).collect();
            let operands: SmallVec<[&Column; 4]> = columns.iter().chain([&samplers]).collect();
            // A sampler is only for images that cannot be written.
            let is_unchanging = !executor.launch.is_writable_image(id);
            if is_open && (is_unchanging || sampler.is_some()) && !executor.launch.is_proof() {
                executor.read_texture(coordinates, results);
                return Ok(());
            }
            if executor.launch.is_proof()
                && (is_open || sampler.is_some() || !executor.launch.checks(Defect::Bounds))
            {
                executor.write_without_model(results);
                return executor.note_wild_read(id);
            }
            operands.iter().try_for_each(|operand| executor.require(operand, ValueUse::Address))?;

            let sampler_of = |index| Sampler(samplers.bits.get(index));
            let taps: Vec<SmallVec<[Tap; 4]>> = (0..executor.group.active.count())
                .map(|index| {
                    taps(
                        &image,
                        geometry,
                        [sampler_of(index); 3],
                        ty,
                        columns.iter().map(|at| at.bits.get(index)),
                    )
                })
                .collect();
            let strays = Row::from_fn(taps.len(), |index| {
                let is_outside =
                    taps[index].iter().any(|&(pixel, _)| image.offset_of(pixel).is_none());
                u64::from(is_outside && !sampler_of(index).handles_outside())
            });
            if sampler.is_none() && !is_open {
                let flags = executor.credible(strays.clone(), &operands);
                executor.report_outside(id, &flags, "reads", |index| taps[index][0].0)?;
            }
            let components = executor.blend(id, (&image, format), &taps)?;
            for (&result, (numbers, mut column)) in results.iter().zip(components) {
                let ty = executor.group.type_of(result);
                column.bits = Row::from_fn(numbers.len(), |index| from_number(ty, numbers[index]));
                let mut column = Column::smeared(column.bits.clone(), ty.mask(), [&column]);
                column.spoil(&strays, ty.mask(), executor.undefined());
                if is_open {
                    column.spoil(&Row::Same(1), ty.mask(), executor.undefined());
                }
                executor.group.write(result, column);
            }
            Ok(())
        })
    }

    /// For each of the four components: its number in each active lane, and its taint.
    pub(super) fn blend(
        &mut self,
        id: ObjectId,
        (image, format): (&Image, Format),
        taps: &[SmallVec<[Tap; 4]>],
    ) -> Flow<[(Vec<Number>, Column); 4]> {
        let lanes = self.group.active.lanes.clone();
        let mut components: [_; 4] =
            std::array::from_fn(|_| (vec![0.0; lanes.len()], Column::default()));
        if format.unit_of(3).is_none() {
            let is_opaque =
                |tap: &&Tap| format.has_opaque_border || image.offset_of(tap.0).is_some();
            let clear = |taps: &[Tap]| {
                taps.iter().filter(|tap| !is_opaque(tap)).map(|tap| tap.1).sum::<f32>()
            };
            components[3].0 = taps.iter().map(|taps| Number::from(1.0 - clear(taps))).collect();
        }
        for tap in 0..taps.iter().map(SmallVec::len).max().unwrap_or(0) {
            // Outside the image lies the border colour, which adds nothing.
            let offset = |index: usize| image.offset_of(taps[index].get(tap)?.0);
            let inside = Row::from_fn(lanes.len(), |index| offset(index).is_some().into());
            self.for_each_class(&inside, |executor, is_inside| {
                if is_inside == 0 {
                    return Ok(());
                }
                let indices: Vec<usize> =
                    (0..lanes.len()).filter(|&index| inside.get(index) != 0).collect();
                let offsets =
                    Row::from_fn(indices.len(), |i| offset(indices[i]).unwrap_or(0) as u64);
                let target = Target::valid(id, offsets);
                let bytes = format.pixel_bytes() as u64;
                executor.note_resident(&target, &Request::new(Kind::Read, bytes, 1))?;
                executor.observe(&target, Access::new(Kind::Read, bytes))?;
                for (component, (numbers, tainted)) in components.iter_mut().enumerate() {
                    let Some(unit) = format.unit_of(component) else { continue };
                    let size = format.unit_bytes();
                    let stored = executor.fetch(&target, (unit * size) as i64, size);
                    for (i, &index) in indices.iter().enumerate() {
                        let share = Number::from(taps[index][tap].1)
                            * format.decode(component, stored.bits.get(i));
                        numbers[index] = if tap == 0 { share } else { numbers[index] + share };
                    }
                    if !stored.is_clean() {
                        let flags = Row::from_fn(lanes.len(), |index| {
                            indices.binary_search(&index).map_or(0, |i| stored.taint.get(i))
                        });
                        tainted.spoil(&flags, 1, stored.cause);
                    }
                }
                Ok(())
            })?;
        }
        Ok(components)
    }

    pub(super) fn write_image(
        &mut self,
        image: Value,
        coordinates: &[Value],
        channels: &[Value],
        signed: bool,
    ) -> Flow {
        self.for_each_image(image, |executor, id, image, format| {
            let is_open = executor.launch.blueprint(id).image.is_none();
            let columns: SmallVec<[Column; 3]> =
                coordinates.iter().map(|&at| executor.group.read(at)).collect();
            columns.iter().try_for_each(|column| executor.require(column, ValueUse::Address))?;
            let pixel = |index: usize| {
                std::array::from_fn(|axis| {
                    columns.get(axis).map_or(0, |at| Type::I32.signed(at.bits.get(index)))
                })
            };
            let count = executor.group.active.count();
            let offsets =
                Row::from_fn(count, |index| image.offset_of(pixel(index)).unwrap_or(-1) as u64);
            let outside = offsets.map(|offset| offset >> 63);
            if !is_open {
                let operands: SmallVec<[&Column; 3]> = columns.iter().collect();
                executor.report_outside(
                    id,
                    &executor.credible(outside.clone(), &operands),
                    "writes",
                    pixel,
                )?;
            }
            executor.for_each_class(&outside, |executor, is_outside| {
                if is_outside != 0 && executor.launch.is_proof() {
                    return Err(executor.undetermined(Undetermined::Possible(Defect::Bounds)));
                } else if is_outside != 0 {
                    return Ok(());
                }
                let inside: Vec<u32> =
                    (0..count as u32).filter(|&index| outside.get(index as usize) == 0).collect();
                let target = Target::valid(id, offsets.pack(&inside));
                executor.store_pixels(&target, Some(format).filter(|_| !is_open), channels, signed)
            })
        })
    }

    /// With no format, the bits of the channels are kept as they are.
    fn store_pixels(
        &mut self,
        target: &Target,
        given: Option<Format>,
        channels: &[Value],
        signed: bool,
    ) -> Flow {
        let format = given.unwrap_or_else(Format::open);
        let (size, ty) = (format.unit_bytes(), self.group.type_of(channels[0]));
        let columns: SmallVec<[Column; 4]> =
            channels.iter().map(|&value| self.group.read(value)).collect();
        let column = |component: usize| &columns[component.min(columns.len() - 1)];
        let number = |bits| match given {
            None => bits as Number,
            Some(_) if ty.is_float() => eval::float_value(ty, bits),
            Some(_) if signed => ty.signed(bits) as Number,
            Some(_) => bits as Number,
        };
        let stored = (0..format.units()).map(|unit| {
            let bits = Row::derive(columns.iter().map(|column| &column.bits), |index| {
                format.encode(unit, |component| number(column(component).bits.get(index)))
            });
            Column::smeared(bits, all_bits(size), format.components_in(unit).map(column))
        });
        let stored: SmallVec<[Column; 4]> = stored.collect();
        self.note_resident(target, &Request::new(Kind::Write, format.pixel_bytes() as u64, 1))?;
        self.observe(target, Access::storing(&stored, size))?;
        for (column, skip) in stored.into_iter().zip((0..).step_by(size)) {
            // The format of an open image may lack the channel.
            let column = if given.is_some() { self.use_as_result(target, column)? } else { column };
            self.put(target, skip, size, column)?;
        }
        Ok(())
    }

    fn report_outside(
        &mut self,
        id: ObjectId,
        flags: &Row,
        verb: &str,
        pixel: impl Fn(usize) -> [i64; 3],
    ) -> Flow {
        self.report(Defect::Bounds, flags, |executor, index| {
            let [width, height, depth] = Image::of(executor.launch.blueprint(id).image).extent;
            let (name, [x, y, z]) = (executor.names.object_name(id), pixel(index));
            let message = format!(
                "access out of bounds of {name}, which has {width}x{height}x{depth} pixels"
            );
            (message, format!("{verb} pixel ({x},{y},{z})"))
        })
    }
}

/// The pixels that one lane's read blends.
pub(super) fn taps(
    image: &Image,
    geometry: ImageGeometry,
    samplers: [Sampler; 3],
    ty: Type,
    coordinates: impl Iterator<Item = u64>,
) -> SmallVec<[Tap; 4]> {
    let layer_axis = match geometry {
        ImageGeometry::LineArray => Some(1),
        ImageGeometry::PlaneArray => Some(2),
        ImageGeometry::Line | ImageGeometry::Plane | ImageGeometry::Volume => None,
    };
    let mut taps: SmallVec<[Tap; 4]> = smallvec![([0; 3], 1.0)];
    for (axis, bits) in coordinates.enumerate().take(3) {
        let (size, sampler) = (image.extent[axis], samplers[axis]);
        let float = f32::from_bits(bits as u32);
        let whole = if ty.is_float() { float.round_ties_even() as i64 } else { ty.signed(bits) };
        let choices = match layer_axis {
            Some(layer) if layer == axis => [(whole.clamp(0, i64::from(size) - 1), 1.0), (0, 0.0)],
            _ if ty.is_float() => sampler.blend(float, size),
            _ => [(sampler.pick(whole, size), 1.0), (0, 0.0)],
        };
        let mut wider = SmallVec::new();
        for (index, weight) in choices.into_iter().filter(|&(_, weight)| weight != 0.0) {
            wider.extend(taps.iter().map(|&(mut pixel, share)| {
                pixel[axis] = index;
                (pixel, share * weight)
            }));
        }
        taps = wider;
    }
    taps
}

pub(super) fn from_number(ty: Type, number: Number) -> u64 {
    if ty.is_float() { eval::float_bits(ty, number) } else { number as i64 as u64 & ty.mask() }
}
