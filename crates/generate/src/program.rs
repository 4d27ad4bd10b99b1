//! Joins tests into kernels, and gives each kernel its launch.

use std::fmt::Write;
use std::sync::Arc;

use itertools::Itertools;
use kp_ir::Language;
use kp_launch::number::push_bytes;
use kp_launch::{Data, Dims, HostArgument, Launch, Positional, Sizes, Span};

use crate::types::CUDA_TYPEDEFS;
use crate::{Buffer, Grid, Test};

/// Compilers take far more than linear time over one kernel, but each kernel has a fixed cost too.
const MAX_POINTERS: usize = 16;
const MAX_BODY_BYTES: usize = 3 << 10;

pub struct Program {
    pub source: String,
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    pub name: String,
    pub grid: Grid,
    /// Each parameter's name and buffer, and the position of the test that it belongs to.
    pub params: Vec<(String, Buffer, usize)>,
}

impl Program {
    /// Tests share a kernel where they can.
    pub fn of(tests: &[Test], language: Language) -> Self {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (position, test) in tests.iter().enumerate() {
            let has_room = |group: &&mut Vec<usize>| {
                let all = || group.iter().map(|&other| &tests[other]).chain([test]);
                all().all(|other| !other.synchronises && other.grid == test.grid)
                    && all().map(|it| it.buffers.len()).sum::<usize>() <= MAX_POINTERS
                    && all().map(|it| it.body.len()).sum::<usize>() <= MAX_BODY_BYTES
            };
            match groups.iter_mut().find(has_room) {
                Some(group) => group.push(position),
                None => groups.push(vec![position]),
            }
        }
        let source = if language == Language::OpenCl { "" } else { CUDA_TYPEDEFS }.to_owned();
        let mut program = Self { source, kernels: Vec::new() };
        groups.iter().for_each(|group| program.add_kernel(tests, group, language));
        program
    }

    /// One kernel that does nothing.
    pub fn empty(language: Language) -> Self {
        let (declarations, locals, body) = Default::default();
        let buffers =
            vec![Buffer { name: "out", ty: crate::types::INT, length: 1, values: Vec::new() }];
        let grid = Grid { global: vec![1], local: vec![1] };
        Self::of(
            &[Test {
                declarations,
                locals,
                body,
                buffers,
                grid,
                synchronises: false,
                instance: None,
            }],
            language,
        )
    }

    fn add_kernel(&mut self, tests: &[Test], group: &[usize], language: Language) {
        let suffix =
            |position: usize| if tests.len() > 1 { format!("_{position}") } else { String::new() };
        let joined = |text: fn(&Test) -> String| -> String {
            group.iter().map(|&it| text(&tests[it]).replace('$', &suffix(it))).collect()
        };
        let buffers =
            group.iter().flat_map(|&it| tests[it].buffers.iter().map(move |buffer| (buffer, it)));
        let kernel = Kernel {
            name: format!("k{}", suffix(group[0])),
            grid: tests[group[0]].grid.clone(),
            params: buffers
                .map(|(buffer, it)| (format!("{}{}", buffer.name, suffix(it)), buffer.clone(), it))
                .collect(),
        };
        let (head, space) = match language {
            Language::OpenCl => ("kernel", "global "),
            Language::Cuda | Language::Hip => ("extern \"C\" __global__", ""),
        };
        let params = kernel
            .params
            .iter()
            .map(|(name, buffer, _)| format!("{space}{} *{name}", buffer.ty))
            .join(", ");
        let body = if group.len() > 1 {
            joined(|test| format!("{{\n{}}}\n", test.body))
        } else {
            joined(|test| test.body.clone())
        };
        let (declarations, locals) =
            (joined(|it| it.declarations.clone()), joined(|it| it.locals.clone()));
        let _ = writeln!(
            self.source,
            "{declarations}{head} void {}({params}) {{\n{locals}{body}}}",
            kernel.name
        );
        self.kernels.push(kernel);
    }
}

impl Kernel {
    pub fn launch(&self) -> Launch {
        let argument = |(_, buffer, _): &(String, Buffer, usize)| {
            let bytes = buffer.bytes();
            HostArgument::buffer(Some(bytes.len() as u64), Data::Bytes(Arc::new(bytes)))
        };
        Launch {
            kernel: Some(self.name.clone()),
            sizes: Sizes {
                local: Dims::known(&self.grid.local).ok(),
                span: Dims::known(&self.grid.global).ok().map(Span::Threads),
                ..Sizes::default()
            },
            positional: Positional::All(self.params.iter().map(argument).collect()),
            ..Launch::default()
        }
    }
}

impl Buffer {
    /// As they lie in memory.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (index, lanes) in self.values.chunks(self.ty.lanes).enumerate() {
            bytes.resize(index * self.ty.size(), 0);
            lanes.iter().for_each(|&bits| push_bytes(&mut bytes, self.ty.scalar, bits));
        }
        bytes.resize(self.length * self.ty.size(), 0);
        bytes
    }
}
