//! The words for threads, elements and places in findings.

use std::fmt::Write;

use kp_ir::{Language, Space, Value};
use kp_report::Location;

use super::Executor;
use crate::code::Pc;
use crate::geometry::{point, show_point};
use crate::memory::ObjectId;
use crate::race::{Clocks, Record};

impl<'a> Executor<'a> {
    pub(super) fn location(&self, pc: Pc, label: String) -> Location {
        let module = self.launch.module;
        let place = &module.locations[self.launch.code.site(pc).loc];
        Location {
            file: module.files[place.file as usize].clone(),
            line: Some(place.line).filter(|&line| line != 0),
            column: Some(place.column).filter(|&column| column != 0),
            label: Some(label),
            ..Location::default()
        }
    }

    pub(super) fn line_of(&self, pc: Pc) -> u32 {
        self.launch.module.locations[self.launch.code.site(pc).loc].line
    }

    /// "thread (1,0) of group 2", with no group if the launch has only one.
    pub(super) fn thread_name(&self, group: [u64; 3], lane: u32) -> String {
        let geometry = &self.launch.geometry;
        let mut name = if lane >= Clocks::FIRST_COPY {
            "the async copy".to_owned()
        } else {
            let id = point(lane.into(), geometry.size_of(group));
            format!("thread {}", show_point(id, geometry.local_size))
        };
        if geometry.group_count() > 1 {
            _ = write!(name, " of group {}", show_point(group, geometry.groups()));
        }
        name
    }

    /// "thread 3 `action`, with k = 1", for a lane at the current step.
    pub(super) fn label(&self, lane: u32, action: &str) -> String {
        let variables = self.show_variables(self.group.pc, self.variable_values(lane));
        format!("{} {action}{variables}", self.thread_name(self.group.id, lane))
    }

    /// The loop variables worth showing at a step, innermost first.
    fn variables(&self, pc: Pc) -> impl Iterator<Item = &'a (Value, &'a str)> + use<'a> {
        let loops = self.launch.code.loops_around(pc);
        loops.flat_map(|around| around.variables.iter().rev()).take(Record::VARIABLES)
    }

    /// `Record::UNSHOWN` stands for a value that is tainted or too large.
    pub(super) fn variable_values(&self, lane: u32) -> [i32; Record::VARIABLES] {
        let mut values = [Record::UNSHOWN; Record::VARIABLES];
        let lane = if lane < Clocks::FIRST_COPY { lane as usize } else { 0 };
        for (shown, &(value, _)) in values.iter_mut().zip(self.variables(self.group.pc)) {
            let column = self.whole(value);
            if column.taint.get(lane) == 0 {
                let ty = self.type_of(value);
                let number = if ty.bits() < 32 {
                    column.bits.get(lane) as i64
                } else {
                    ty.signed(column.bits.get(lane))
                };
                *shown = number.try_into().unwrap_or(Record::UNSHOWN);
            }
        }
        values
    }

    pub(super) fn show_variables(&self, pc: Pc, values: [i32; Record::VARIABLES]) -> String {
        let known = self.variables(pc).zip(values).filter(|&(_, value)| value != Record::UNSHOWN);
        let mut parts: Vec<_> =
            known.map(|((_, name), value)| format!("{name} = {value}")).collect();
        parts.reverse();
        if parts.is_empty() { String::new() } else { format!(", with {}", parts.join(", ")) }
    }

    /// "`tile` (shared memory)".
    pub(super) fn object_name(&self, object: ObjectId) -> String {
        let blueprint = self.launch.blueprint(object);
        let space = match blueprint.space {
            _ if blueprint.shape.is_none() => "image",
            Space::Private => "private memory",
            Space::Local if self.launch.module.target.language() == Language::OpenCl => {
                "local memory"
            }
            Space::Local => "shared memory",
            Space::Global => "global memory",
            Space::Constant => "constant memory",
        };
        format!("`{}` ({space})", blueprint.name)
    }

    /// "tile[0][1]", or "byte 2 of cells[5]".
    pub(super) fn element_name(&self, object: ObjectId, offset: i64) -> String {
        let blueprint = self.launch.blueprint(object);
        let Some(shape) = blueprint.shape else {
            let [x, y, z] = crate::image::Image::of(blueprint.image).pixel_at(offset);
            return format!("pixel ({x},{y},{z}) of {}", blueprint.name);
        };
        let size = shape.element_size as i64;
        let (mut index, byte) = (offset.div_euclid(size), offset.rem_euclid(size));
        let mut subscripts = String::new();
        for &length in shape.dimensions.iter().skip(1).rev().filter(|&&length| length != 0) {
            subscripts.insert_str(0, &format!("[{}]", index.rem_euclid(length as i64)));
            index = index.div_euclid(length as i64);
        }
        let is_buffer =
            (self.launch.first_buffer..self.launch.first_private).contains(&object.index());
        if is_buffer || index != 0 || !shape.dimensions.is_empty() {
            subscripts.insert_str(0, &format!("[{index}]"));
        }
        let part = if byte == 0 { String::new() } else { format!("byte {byte} of ") };
        format!("{part}{}{subscripts}", blueprint.name)
    }
}
