//! Reads of the textures that a whole program has made. The rules are those of "Texture Fetching" in
//! NVIDIA's programming guide, but that the weights of a linear filter are not rounded to eight bits.

use kp_ir::{Type, Value};
use kp_launch::Storage;
use kp_report::{Defect, Undetermined, ValueUse};
use smallvec::SmallVec;

use super::pixels::{from_number, taps};
use super::{Executor, Flow};
use crate::Texture;
use crate::image::{Image, Sampler};
use crate::value::{Column, Row};

impl Executor<'_> {
    /// `operands` are the texture's handle, its coordinates, and then any layer and level of detail.
    pub(super) fn sample_texture(
        &mut self,
        textures: &[(Texture, Storage)],
        operands: &[Value],
        results: &[Value],
    ) -> Flow {
        let handles = self.group.read(operands[0]);
        self.require(&handles, ValueUse::Address)?;
        self.for_each_class(&handles.bits, |executor, handle| {
            match textures.iter().find(|it| it.0.handle == handle) {
                Some(&(texture, storage)) => {
                    executor.sample(&texture, storage, &operands[1..], results)
                }
                None => {
                    results.iter().for_each(|&it| executor.group.write(it, Column::same(0)));
                    executor.report(Defect::Api, &Row::Same(1), |_, _| {
                        let message = "read of a texture that is not bound, or was destroyed, or whose memory was freed";
                        (message.to_owned(), "reads it".to_owned())
                    })
                }
            }
        })
    }

    fn sample(
        &mut self,
        texture: &Texture,
        storage: Storage,
        coordinates: &[Value],
        results: &[Value],
    ) -> Flow {
        let (start, pitch) = (texture.start.cast_signed(), Some(texture.pitch.cast_signed()));
        let image = Image { start, pitch, ..Image::of(Some(texture.layout)) };
        let format =
            image.format.ok_or_else(|| self.undetermined(Undetermined::UnmodelledImage))?;
        let columns = Vec::from_iter(coordinates.iter().map(|&it| self.group.read(it)));
        columns.iter().try_for_each(|column| self.require(column, ValueUse::Address))?;
        let types = Vec::from_iter(coordinates.iter().map(|&it| self.group.type_of(it)));
        let of_lane = |index: usize| {
            // The number of a layer becomes a float, like the coordinates before it.
            let each =
                columns.iter().zip(&types).map(|(column, &ty)| match column.bits.get(index) {
                    bits if ty == types[0] => bits,
                    bits => (ty.signed(bits) as f32).to_bits().into(),
                });
            let mut at: SmallVec<[u64; 4]> = each.collect();
            if texture.is_cubemap {
                let float = |axis| at.get(axis).map_or(0.0, |&bits| f32::from_bits(bits as u32));
                let [s, t, face] = cube_face([0, 1, 2].map(float));
                let layer =
                    face + if types.get(3) == Some(&Type::I32) { 6.0 * float(3) } else { 0.0 };
                at = [s, t, layer].into_iter().map(|it| it.to_bits().into()).collect();
            }
            at.truncate(texture.geometry.coordinates());
            let samplers = texture.samplers.map(|flags| Sampler(flags.into()));
            taps(&image, texture.geometry, samplers, types[0], at.into_iter())
        };
        let taps = Vec::from_iter((0..self.group.active.count()).map(of_lane));
        let components = self.blend(self.launch.object_of(storage), (&image, format), &taps)?;
        for (&result, (numbers, tainted)) in results.iter().zip(components) {
            let ty = self.group.type_of(result);
            let bits = Row::from_fn(numbers.len(), |index| from_number(ty, numbers[index]));
            self.group.write(result, Column::smeared(bits, ty.mask(), [&tainted]));
        }
        Ok(())
    }
}

/// The normalised coordinates on the face that a direction points to, and the number of that face.
fn cube_face([x, y, z]: [f32; 3]) -> [f32; 3] {
    let (axis, most, s, t) = if x.abs() > y.abs() && x.abs() > z.abs() {
        (0.0, x, -z * x.signum(), -y)
    } else if y.abs() > z.abs() {
        (2.0, y, x, z * y.signum())
    } else {
        (4.0, z, x * z.signum(), -y)
    };
    let place = |it: f32| (it / most.abs() + 1.0) / 2.0;
    [place(s), place(t), axis + f32::from(most < 0.0)]
}
