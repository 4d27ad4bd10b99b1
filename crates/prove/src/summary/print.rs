//! The summary as text, for `--explain`.

use std::fmt::Write;

use kp_ir::Module;

use super::Summary;
use super::phase::{Phase, Point};
use crate::place;

fn describe(phase: &Phase) -> String {
    let alternatives = phase.alternatives().iter().map(|each| {
        let counters: Vec<String> = each.counters.iter().map(ToString::to_string).collect();
        match each.point {
            Point::Start => "start".to_owned(),
            Point::Barrier(order) => format!("barrier{order}[{}]", counters.join(", ")),
            Point::Header(index) => format!("header{index}"),
        }
    });
    alternatives.collect::<Vec<_>>().join(" or ")
}

impl Summary {
    pub fn describe(&self, module: &Module) -> String {
        let mut text = String::new();
        for cond in &self.preconditions {
            let _ = writeln!(text, "precondition {cond}");
        }
        for each in &self.loops {
            let (counter, at) = (each.counter, place(module, each.entry.loc));
            let _ = writeln!(
                text,
                "{at}: loop {counter} <= {} while {}",
                counter.range().high,
                each.continues
            );
        }
        for barrier in &self.barriers {
            let site = &barrier.site;
            let _ = writeln!(
                text,
                "{}: barrier{} if {}",
                place(module, site.loc),
                site.order,
                site.path
            );
        }
        for access in &self.accesses {
            let verb = access.kind.mode();
            let (at, name) = (place(module, access.site.loc), &self.objects[access.object.0].name);
            let (offset, bytes, phase) =
                (access.offset, access.bytes, describe(&access.phases.group));
            let _ = writeln!(
                text,
                "{at}: {verb} {bytes} bytes of {name} at {offset} after {phase} if {}",
                access.site.path
            );
        }
        text
    }
}
