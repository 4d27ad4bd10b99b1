//! The distinct launches of a CUDA or HIP program, for `capture` and `verify`.

use indexmap::IndexMap;
use kp_cache::Key;
use kp_exec::Unset;
use kp_formats::launches::{self, Array, Entry};
use kp_ir::Space;
use kp_launch::Axis;

use crate::context::Context;
use crate::embedded::Built;
use crate::launch::{Argument, Launch};

pub type Records = IndexMap<Key, Record>;

pub struct Record {
    pub built: Built,
    pub arch: kp_ir::Arch,
    /// The name of its kernel in a report.
    pub kernel: String,
    entry: Entry,
    /// For each of the kernel's `params`: the argument that it is part of, and what is known of it.
    params: Vec<(usize, launches::Argument)>,
    /// Likewise, what its buffer held at every one of these launches.
    contents: Vec<Option<Vec<u8>>>,
}

impl Record {
    /// `store` gives the name of a file with these bytes.
    pub fn into_entry(mut self, mut store: impl FnMut(&[u8]) -> Option<String>) -> Entry {
        for ((_, param), bytes) in self.params.iter_mut().zip(&self.contents) {
            if let (launches::Argument::Array(array), Some(bytes)) = (param, bytes) {
                array.data = store(bytes);
            }
        }
        for (index, slot) in self.entry.kernel_arguments.iter_mut().flatten().enumerate() {
            let own = self.params.iter().filter(|it| it.0 == index).map(|it| it.1.clone());
            *slot = match Vec::from_iter(own) {
                mut members
                    if members.len() == 1 && matches!(members[0], launches::Argument::Array(_)) =>
                {
                    members.remove(0)
                }
                members => launches::Argument::Members { members },
            };
        }
        self.entry
    }
}

impl Context<'_> {
    pub fn record(&mut self, launch: &Launch) {
        let own = &launch.kernel;
        let (Some(most_bytes), Some(built)) = (self.settings.recorded_bytes, &own.built) else {
            return;
        };
        let (mut params, mut contents, mut buffers) = (Vec::new(), Vec::new(), Vec::new());
        for (param, argument) in own.kernel.params.iter().zip(&launch.arguments) {
            let (value, allocation) = match *argument {
                Argument::Bits(bits) | Argument::Pointer(bits @ 0) => {
                    (Some(format!("{bits:#x}")), None)
                }
                Argument::Pointer(address) => {
                    let inside = self.memory.pointee(address).filter(|it| it.address <= address);
                    (None, inside.map(|it| (it, address - it.address)))
                }
                Argument::Window(_) | Argument::Local(_) => (None, None),
            };
            let described =
                allocation.map_or(launches::Argument::Scalar { value }, |(it, offset)| {
                    buffers.push(it.address);
                    launches::Argument::Array(Array {
                        size: Some(it.size),
                        buffer: buffers
                            .iter()
                            .position(|&first| first == it.address)
                            .map(|it| it as u64),
                        pointer_at: Some(offset).filter(|&it| it > 0),
                        ..Array::default()
                    })
                });
            params.push((param.argument, described));
            let kept =
                allocation.map(|it| it.0).filter(|it| it.size <= most_bytes && it.freed.is_none());
            contents.push(kept.filter(|it| it.unset == Unset::Nothing).and_then(|it| {
                match it.kind.is_on_host() {
                    true => self.process.bytes(it.address, it.size).ok(),
                    false => Some(it.bytes.clone()),
                }
            }));
        }
        let key =
            kp_cache::digest((std::rc::Rc::as_ptr(own), launch.grid, launch.shared_bytes, &params));
        if let Some(known) = self.records.get_mut(&key) {
            known.entry.count = known.entry.count.map(|count| count + 1);
            known
                .contents
                .iter_mut()
                .zip(contents)
                .filter(|(old, new)| *old != new)
                .for_each(|it| *it.0 = None);
            return;
        }
        let axes = &launch.grid.axes[..launch.grid.dimensions.into()];
        let has_dynamic =
            own.module.globals.values().any(|it| it.space == Space::Local && it.size.is_none());
        let entry = Entry {
            format: launches::FORMAT,
            language: launches::language_name(own.module.target.language()).to_owned(),
            kernel_file: built.path.display().to_string(),
            // A link may have added to the symbol.
            entry_point: own.kernel.symbol.split('.').next().unwrap_or_default().to_owned(),
            global_size: axes.iter().filter_map(Axis::global_size).collect(),
            local_size: axes.iter().map(|it| it.local_size).collect(),
            compiler_flags: kp_child::shell::join(&built.flags),
            arch: Some(own.module.target.arch.to_string()),
            shared_bytes: Some(launch.shared_bytes).filter(|&bytes| bytes > 0 || has_dynamic),
            kernel_arguments: Some(vec![launches::Argument::Unknown; own.kernel.arguments.len()]),
            count: Some(1),
            ..Entry::default()
        };
        let (built, kernel) = (built.clone(), own.kernel.name.clone());
        self.records.insert(
            key,
            Record { built, arch: own.module.target.arch, kernel, entry, params, contents },
        );
    }
}
