//! The words for threads, elements and places in findings.

use std::fmt::Write;

use kp_ir::{Language, Space};
use kp_report::Location;

use crate::code::Pc;
use crate::geometry::{point, show_point};
use crate::launch::Launch;
use crate::memory::ObjectId;
use crate::race::{Agent, Clocks, Record};

#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a Launch<'a>);

impl Names<'_> {
    pub fn location(&self, pc: Pc, label: String) -> Location {
        let module = self.0.module;
        let place = &module.locations[self.0.code.site(pc).loc];
        Location {
            file: module.files[place.file as usize].clone(),
            line: Some(place.line).filter(|&line| line != 0),
            column: Some(place.column).filter(|&column| column != 0),
            label: Some(label),
            ..Location::default()
        }
    }

    pub fn line_of(&self, pc: Pc) -> u32 {
        self.0.module.locations[self.0.code.site(pc).loc].line
    }

    /// "thread (1,0) of group 2", with no group if the launch has only one.
    pub fn thread_name(&self, group: [u64; 3], lane: u32) -> String {
        let geometry = &self.0.geometry;
        let thread = |lane: u32| {
            let id = point(lane.into(), geometry.size_of(group));
            format!("thread {}", show_point(id, geometry.local_size))
        };
        let mut name = match Agent::of(lane) {
            Some((Agent::Copies, lane)) => format!("a copy of {}", thread(lane)),
            Some((Agent::BulkReads | Agent::BulkWrites, lane)) => {
                format!("a bulk copy of {}", thread(lane))
            }
            Some((Agent::Products, warpgroup)) => format!("a `wgmma` of warpgroup {warpgroup}"),
            Some((Agent::Transfers | Agent::Phases, _)) => "an asynchronous copy".to_owned(),
            None if lane >= Clocks::FIRST_COPY => "the async copy".to_owned(),
            None => thread(lane),
        };
        if geometry.group_count() > 1 {
            _ = write!(name, " of group {}", show_point(group, geometry.groups()));
        }
        name
    }

    /// Who runs the step `pc`: a thread, or a lane of a tile.
    pub fn actor_name(&self, pc: Pc, group: [u64; 3], lane: u32) -> String {
        match self.0.module.runs_tiles() {
            true => self.lane_name(pc, group, lane),
            false => self.thread_name(group, lane),
        }
    }

    pub fn show_variables(&self, pc: Pc, values: [i32; Record::VARIABLES]) -> String {
        let known = self
            .0
            .code
            .shown_variables(pc)
            .zip(values)
            .filter(|&(_, value)| value != Record::UNSHOWN);
        let mut parts: Vec<_> =
            known.map(|((_, name), value)| format!("{name} = {value}")).collect();
        parts.reverse();
        if parts.is_empty() { String::new() } else { format!(", with {}", parts.join(", ")) }
    }

    /// "`tile` (shared memory)".
    pub fn object_name(&self, object: ObjectId) -> String {
        let blueprint = self.0.blueprint(object);
        let space = match blueprint.space {
            _ if blueprint.shape.is_none() => "image",
            Space::Private => "private memory",
            Space::Local => match self.0.module.target.language() {
                Language::OpenCl => "local memory",
                Language::Cuda | Language::Hip => "shared memory",
            },
            Space::Global => "global memory",
            Space::Constant => "constant memory",
        };
        format!("`{}` ({})", blueprint.name, self.tensor_kind(object).as_deref().unwrap_or(space))
    }

    /// "tile[0][1]", or "byte 2 of cells[5]".
    pub fn element_name(&self, object: ObjectId, offset: i64) -> String {
        let blueprint = self.0.blueprint(object);
        let Some(shape) = blueprint.shape else {
            let [x, y, z] = crate::image::Image::of(blueprint.image).pixel_at(offset);
            return format!("pixel ({x},{y},{z}) of {}", blueprint.name);
        };
        let is_buffer = matches!(self.0.storage_of(object), Some(kp_launch::Storage::Buffer(_)));
        self.tensor_element(object, offset)
            .unwrap_or_else(|| shape.element_name(blueprint.name, offset, is_buffer))
    }
}
