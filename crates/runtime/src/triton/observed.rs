//! Keeps what `verify` proves after the program has ended.

use std::sync::Arc;

use indexmap::IndexMap;
use kp_ir::ParamKind;
use kp_triton::{Argument, Family, Launch, Layout, Observed, Seen, Window};

use crate::process::Process;
use crate::results::Results;

/// A larger tensor of integers is not kept.
const MAX_CONTENTS_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Observations {
    launches: IndexMap<Launch, Seen>,
    ways: Vec<Vec<Family>>,
}

impl Observations {
    pub fn add_way(&mut self, families: Vec<Family>) {
        self.ways.push(families);
    }

    /// Launches that differ only in where their tensors lie count as one, with the contents of the first.
    pub fn add_launch(
        &mut self,
        mut launch: Launch,
        layout: &Layout,
        kernel: &kp_ir::Kernel,
        obstacle: Option<String>,
        process: Process,
    ) {
        for (argument, span) in launch.arguments.iter_mut().zip(&layout.spans) {
            if let (Argument::Tensor(tensor), Some(span)) = (argument, span) {
                let before = layout.windows[span.window].start.at(&[]);
                let size = i64::from(tensor.element_bytes.max(1));
                (tensor.storage, tensor.offset) =
                    (span.window as u64, tensor.offset.clone() - before / size);
            }
        }
        let contents = |window: &Window| {
            let ParamKind::Pointer { shape, .. } = &kernel.params[window.argument].kind else {
                return None;
            };
            let [start, end] = [&window.start, &window.end].map(|it| it.at(&[]) as u64);
            let is_kept = kp_triton::holds_integers(shape) && end - start <= MAX_CONTENTS_BYTES;
            is_kept.then(|| process.bytes(window.storage + start, end - start).ok())?.map(Arc::new)
        };
        self.launches.entry(launch).or_insert_with_key(|launch| Seen {
            launch: launch.clone(),
            contents: layout.windows.iter().map(contents).collect(),
            obstacle,
        });
    }

    pub fn finish(self, results: &mut Results) -> Observed {
        let is_open =
            |it: &Seen| results.leave_to_proof(&it.launch.kernel.name, &it.launch.place().into());
        Observed {
            launches: self.launches.into_values().filter(is_open).collect(),
            ways: self.ways,
        }
    }
}
