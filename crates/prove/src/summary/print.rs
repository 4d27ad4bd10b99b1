//! The summary as text, for `--explain`.

use std::fmt::Write;

use super::Summary;
use super::phase::{Phase, Point};
use crate::subject::Subject;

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
    pub fn describe(&self, subject: Subject<'_>) -> String {
        let mut text = String::new();
        for cond in &self.preconditions {
            let _ = writeln!(text, "precondition {cond}");
        }
        for each in &self.loops {
            let (counter, at) = (each.counter, subject.place(each.entry.loc));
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
                subject.place(site.loc),
                site.order,
                site.path
            );
        }
        for access in &self.accesses {
            let verb = access.kind.mode();
            let (at, name) = (subject.place(access.site.loc), &self.objects[access.object.0].name);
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
