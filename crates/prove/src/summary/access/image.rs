//! Images: an access is to one pixel, whose coordinates make up its offset.

use kp_ir::{ImageQuery, Type};

use super::Accesses;
use crate::summary::word::{Pointer, Val};
use crate::summary::{Access, AccessKind, Requirement};
use crate::term::{Cond, Interval, Level, Role, Symbol, Term};

/// The distance between the rows of an image. No two pixels with 32-bit coordinates share an offset.
const IMAGE_PITCH: i128 = 1 << 32;

impl Accesses<'_, '_> {
    /// Accesses one pixel: the one at these coordinates, or else any.
    pub fn access_image(
        &mut self,
        image: Pointer,
        at: Option<&[Val]>,
        kind: AccessKind,
        channels: Vec<Term>,
    ) {
        let coordinates: Vec<Term> = match at {
            Some(at) => at
                .iter()
                .map(|coordinate| self.recorder.read(coordinate.word(), Type::I32, true).term)
                .collect(),
            None => (0..3)
                .map(|_| self.recorder.arbitrary("a pixel", Type::I32, Level::Thread).word().term)
                .collect(),
        };
        let bytes = 4 * channels.len().max(4) as u64;
        let offset = coordinates
            .iter()
            .rfold(Term::ZERO, |outer, &coordinate| outer * IMAGE_PITCH + coordinate)
            * bytes;
        for (guard, id) in self.objects.targets(image) {
            if kind.writes() {
                self.memory().note_write(id);
            }
            let object = &self.objects[id];
            if let Some(layout) = object.image.flatten().filter(|_| at.is_some()) {
                let extents = coordinates.iter().zip(layout.extent);
                let inside = Cond::all(
                    extents.map(|(x, extent)| x.at_least(0) & x.below(u64::from(extent))),
                );
                self.recorder
                    .require(guard.implies(inside), Requirement::InBounds(object.name.clone()));
            }
            if self.recorder.probing == 0 {
                let access = self.plain_access(id, guard, kind, offset, bytes);
                self.recorder.summary.accesses.push(Access { values: channels.clone(), ..access });
            }
        }
    }

    pub fn sample(&mut self, image: Pointer, operands: &[Term], types: &[Type]) -> Vec<Val> {
        let mut is_constant = true;
        for (_, id) in self.objects.targets(image) {
            is_constant &= self.memory().presume_unwritten(id);
        }
        let operands = [operands, &[image.object]].concat();
        let channel = |&ty| match is_constant {
            true => self.recorder.function_of("an image", ty, Level::Launch, &operands),
            false => self.recorder.arbitrary("an image", ty, Level::Thread),
        };
        types.iter().map(channel).collect()
    }

    pub fn image_query(&mut self, query: ImageQuery, image: Pointer) -> Term {
        let layout = match self.objects.targets(image)[..] {
            [(_, object)] => self.objects[object].image.flatten(),
            _ => None,
        };
        match (query, layout) {
            (ImageQuery::Width, Some(layout)) => u64::from(layout.extent[0]).into(),
            (ImageQuery::Height, Some(layout)) => u64::from(layout.extent[1]).into(),
            _ => {
                let range = Interval::new(1, i32::MAX.into());
                let declare =
                    || Symbol::new(format!("image {query:?}"), range, Level::Launch, Role::Opaque);
                self.history
                    .image_queries
                    .entry(query)
                    .or_insert_with(declare)
                    .apply(&[image.object])
            }
        }
    }
}
