//! The objects of a running launch, which are made when they are first touched.

use std::sync::Arc;

use kp_ir::Space;
use kp_report::{Defect, Undetermined};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Executor, Flow};
use crate::End;
use crate::code::Pc;
use crate::memory::{Background, Block, Object, ObjectId, Plane, Taint};
use crate::value::Cause;

/// What a proof has read at unknown offsets, which is harmless only if nothing writes there.
#[derive(Default)]
pub struct WildReads {
    /// The objects, each with a step that read it.
    objects: FxHashMap<ObjectId, Pc>,
    written_locals: FxHashSet<ObjectId>,
}

impl<'a> Executor<'a> {
    #[inline]
    pub(super) fn object(&mut self, id: ObjectId) -> &mut Object<'a> {
        let (launch, pass) = (self.launch, self.pass);
        let blueprint = launch.blueprint(id);
        if matches!(blueprint.space, Space::Global | Space::Constant) {
            return self.shared[id.index()].get_or_insert_with(|| {
                if !pass.is_parallel() {
                    return Object::new(blueprint);
                }
                let (values, taint) = pass.objects[id.index()].planes.get_or_init(|| {
                    let bytes = blueprint.size.unwrap_or(0) as usize;
                    let paint =
                        |pattern| Arc::new(Block::painted_by(pass.workers(), pattern, bytes));
                    let unset = blueprint.taint_pattern();
                    (
                        paint(&blueprint.pattern),
                        (blueprint.taint != Cause::None).then(|| paint(&unset)),
                    )
                });
                let mut object = Object::over(Plane::Dense(values.clone()), blueprint);
                object.taint =
                    taint.clone().map_or(Taint::None, |bits| Taint::Some(Plane::Dense(bits)));
                object
            });
        }
        let (place, width) = (self.group.place, self.group.width);
        self.group.variable(id).object.get_or_insert_with(|| {
            let mut object = if let Background::Garbage(seed) = blueprint.pattern.background {
                let mut own = blueprint.clone();
                own.pattern.background = Background::Garbage(seed ^ place << 20);
                Object::new(&own)
            } else {
                Object::new(blueprint)
            };
            if blueprint.space == Space::Private && !blueprint.is_dense {
                object.separate(blueprint.size.unwrap_or(0), width);
            }
            object
        })
    }

    /// A proof reads `id` at an unknown offset, which is harmless unless something writes to it.
    pub(super) fn note_wild_read(&mut self, id: ObjectId) -> Flow {
        if self.launch.checks(Defect::Race) && self.launch.blueprint(id).space != Space::Private {
            self.wild_reads.objects.entry(id).or_insert(self.group.pc);
            return self.check_wild_reads();
        }
        Ok(())
    }

    pub(super) fn check_wild_reads(&mut self) -> Flow {
        if !self.launch.is_proof() {
            return Ok(());
        }
        let is_written = |object: &Option<Object>| object.as_ref().is_some_and(|o| o.is_written);
        let locals = self.group.variables.iter().take(self.launch.first_private).zip(0..);
        let written =
            locals.filter(|(local, _)| is_written(&local.object)).map(|(_, id)| ObjectId(id));
        self.wild_reads.written_locals.extend(written);
        for (id, &pc) in &self.wild_reads.objects {
            if is_written(&self.shared[id.index()]) || self.wild_reads.written_locals.contains(id) {
                let name = self.launch.blueprint(*id).name;
                let what = Undetermined::OpenRead(name.to_owned());
                return Err(End::Undetermined { loc: self.launch.code.site(pc).loc, what }.into());
            }
        }
        Ok(())
    }

    pub(super) fn paged_bytes(&self) -> u64 {
        let variables = self.group.variables.iter().map(|variable| &variable.object);
        self.shared.iter().chain(variables).flatten().map(Object::paged_bytes).sum()
    }
}
