//! What the Python package tells and asks: the storages of PyTorch's tensors, and a test's defects.
//!
//! PyTorch's own operators run in the program's process, at once. Only their writes are known here.

use std::ops::Range;

use kp_exec::Unset;
use kp_report::{Defect, Text, Verdict};

use crate::context::Context;
use crate::memory::Kind;
use crate::protocol::Reply;
use crate::serve::Call;

/// How the names of these requests start.
pub const PREFIX: &str = "torch ";

/// The cells of a tensor, in bytes from the start of its storage.
pub struct View {
    pub offset: u64,
    pub element_bytes: u64,
    /// The size and the stride in bytes of each dimension.
    pub dimensions: Vec<(u64, u64)>,
}

impl View {
    /// Its runs of adjacent bytes.
    pub fn runs(&self) -> Vec<Range<u64>> {
        let mut dimensions = self.dimensions.clone();
        dimensions.sort_unstable_by_key(|it| it.1);
        let (mut starts, mut length) = (vec![self.offset], self.element_bytes);
        for (size, stride) in dimensions {
            match size {
                0 => return Vec::new(),
                _ if stride <= length => length += (size - 1) * stride,
                _ => {
                    let steps = (0..size).map(|index| index * stride);
                    starts =
                        steps.flat_map(|step| starts.iter().map(move |it| it + step)).collect();
                }
            }
        }
        starts.into_iter().map(|start| start..start + length).collect()
    }
}

impl Context<'_> {
    pub fn answer_pytorch(&mut self, name: &str, call: &Call) -> Result<Reply, Verdict> {
        let [address, size, flag] = call.words();
        match &name[PREFIX.len()..] {
            name @ ("storage" | "pinned storage") => {
                let kind = if name == "storage" { Kind::Tensor } else { Kind::Registered };
                self.memory.reuse(address..address + size);
                let storage = self.memory.add(address, size, kind, &call.origin.at);
                if flag != 0 && self.settings.checks.contains(Defect::Uninitialized) {
                    storage.unset = Unset::All;
                }
            }
            // After a fork, the storages of the parent are unknown.
            "free" | "write" if self.memory.get(address).is_none_or(|it| it.freed.is_some()) => {}
            "free" => self.memory.free(address, &call.origin.at),
            "write" if self.memory[address].unset == Unset::Nothing => {}
            "write" => {
                let [_, offset, element_bytes, rank] = call.words();
                let dimension = |index| (call.word(4 + 2 * index), call.word(5 + 2 * index));
                let dimensions = (0..rank as usize).map(dimension).collect();
                for run in (View { offset, element_bytes, dimensions }).runs() {
                    self.memory[address].mark_written(run.start as usize..run.end as usize);
                }
            }
            "side stream" => self.is_on_side_stream = address != 0,
            "defects" => {
                let read = |path: &str| std::fs::read(path).ok();
                let mut text = Text::new(false, false, &read);
                let each = self.results.take_recent().into_iter().map(|it| text.finding(it));
                return Ok(Reply::Text(each.collect()));
            }
            _ => return Err(Verdict::Error(format!("the runtime has no request `{name}`"))),
        }
        Ok(Reply::Number(0))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_runs_of_a_view_are_the_bytes_of_its_cells() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let dimensions =
                (0..rng.usize(..4)).map(|_| (rng.u64(..5), 2 * rng.u64(..9))).collect();
            let view = View { offset: rng.u64(..9), element_bytes: 2, dimensions };
            let mut bytes = BTreeSet::from([view.offset, view.offset + 1]);
            for &(size, stride) in &view.dimensions {
                bytes =
                    bytes.iter().flat_map(|at| (0..size).map(move |i| at + i * stride)).collect();
            }
            assert_eq!(BTreeSet::from_iter(view.runs().into_iter().flatten()), bytes);
        }
    }
}
