//! Takes a witness from the handles that the prover and the executor use to the names under which it
//! is stored, and back.

use std::collections::BTreeMap;

use kp_ir::analysis::{reachable_functions, reachable_globals};
use kp_ir::{Kernel, Module};
pub use kp_report::{Cell, Fill, Garbage, Memory, SavedWitness};

use crate::{Binding, Dims, Launch, NamedBuffer, ParamId, Positional, Setup, Sizes, Span, Storage};

/// Completes a [`Setup`]: it fixes all that the setup leaves open, and keeps the rest.
pub type Witness = kp_report::Witness<ParamId, Storage>;

/// The numbered name of each object of the kernel that shares its name with another.
fn numbered_names(module: &Module, kernel: &Kernel, setup: &Setup) -> BTreeMap<Storage, String> {
    // This order stays the same when the kernel is taken out of its module, unlike the handles.
    let variables = reachable_globals(module, &reachable_functions(module, kernel.function));
    let buffers = setup.each_buffer().map(|(id, _)| Storage::Buffer(id));
    let mut namesakes: BTreeMap<&str, Vec<Storage>> = BTreeMap::new();
    for storage in buffers.chain(variables.into_iter().map(Storage::Variable)) {
        namesakes.entry(setup.name_of(storage, module)).or_default().push(storage);
    }
    let shared = namesakes.into_iter().filter(|(_, all)| all.len() > 1);
    let numbered = shared.flat_map(|(name, all)| {
        all.into_iter().zip(1..).map(move |(storage, number)| (storage, format!("{name}#{number}")))
    });
    numbered.collect()
}

/// `name` is the name that picks the kernel out of its file.
pub fn save(
    witness: &Witness,
    name: &str,
    module: &Module,
    kernel: &Kernel,
    setup: &Setup,
) -> SavedWitness {
    let setup = &setup.with_lengths_of(witness);
    let (params, numbered) = (&kernel.params, numbered_names(module, kernel, setup));
    let key = |storage| {
        numbered.get(&storage).map_or(setup.name_of(storage, module), String::as_str).to_owned()
    };
    let mut witness = witness.rekeyed(
        witness.arguments.iter().map(|(id, &bits)| (params[id.0].name.clone(), bits)).collect(),
        witness.memory.iter().map(|(&id, memory)| (key(id), memory.clone())).collect(),
    );
    let (mut buffer_sizes, mut aliases) = (BTreeMap::new(), Vec::new());
    // The first of the pointers that lie lowest in a buffer, with its offset.
    let lowest = |buffer: usize| {
        let pointers =
            setup.bindings.iter().zip(params).filter_map(|(binding, param)| match *binding {
                Binding::Buffer { index, offset } if index == buffer => Some((&param.name, offset)),
                Binding::Buffer { .. } | Binding::Free | Binding::Bits(_) | Binding::Null => None,
            });
        pointers.min_by_key(|&(_, offset)| offset).unwrap_or((&setup.buffers[buffer].name, 0))
    };
    for (param, binding) in params.iter().zip(&setup.bindings) {
        let name = param.name.clone();
        match *binding {
            Binding::Bits(bits) => _ = witness.arguments.insert(name, bits),
            Binding::Buffer { index, offset } => match lowest(index) {
                (first, start) if *first == name => {
                    aliases.extend((start > 0).then(|| (name.clone(), format!("{name}+{start}"))));
                    let size = setup.buffers[index]
                        .size
                        .bytes()
                        .filter(|_| setup.buffers[index].image.is_none());
                    buffer_sizes.extend(size.map(|size| (name, size.saturating_sub(start))));
                }
                (first, start) if start == offset => aliases.push((first.clone(), name)),
                (first, start) => aliases.push((name, format!("{first}+{}", offset - start))),
            },
            Binding::Free | Binding::Null => {}
        }
    }
    SavedWitness {
        format: SavedWitness::FORMAT,
        kernel: Some(name.to_owned()),
        entry: None,
        dimensions: Some(setup.grid.dimensions),
        buffer_sizes,
        aliases,
        shared_bytes: setup.shared_bytes.bytes(),
        witness,
    }
}

/// The witness for a replay of `kernel` on `setup`. Names that mean nothing there are left out.
pub fn resolve(saved: &SavedWitness, module: &Module, kernel: &Kernel, setup: &Setup) -> Witness {
    let kp_report::Witness { arguments, memory, .. } = &saved.witness;
    let params = kernel.params.iter().enumerate();
    let arguments =
        params.filter_map(|(index, param)| Some((ParamId(index), *arguments.get(&param.name)?)));
    let numbered = numbered_names(module, kernel, setup);
    let buffers = setup.each_buffer().map(|(id, _)| Storage::Buffer(id));
    let objects = buffers.chain(module.globals.keys().map(Storage::Variable));
    let memory = objects.filter_map(|storage| {
        let own = numbered.get(&storage).and_then(|name| memory.get(name));
        Some((storage, own.or_else(|| memory.get(setup.name_of(storage, module)))?.clone()))
    });
    saved.witness.rekeyed(arguments.collect(), memory.collect())
}

/// The witness's sizes.
pub fn sizes(saved: &SavedWitness) -> Sizes {
    let kp_report::Witness { local_size, global_size, global_offset, .. } = &saved.witness;
    let used = global_size.iter().rposition(|&size| size != 1).map_or(1, |d| d + 1);
    let count = used.max(saved.dimensions.unwrap_or(1).min(3).into());
    let dims = |numbers: &[u64; 3]| Dims::known(&numbers[..count]).ok();
    Sizes {
        local: dims(local_size),
        span: dims(global_size).map(Span::Threads),
        offset: dims(global_offset),
        driver_picks_local: false,
    }
}

/// Gives `launch` the witness's sizes, and what else it leaves open that a replay needs.
pub fn complete(saved: &SavedWitness, launch: &mut Launch) {
    launch.sizes = sizes(saved);
    launch.kernel = launch.kernel.take().or(saved.kernel.clone());
    launch.shared_bytes = launch.shared_bytes.or(saved.shared_bytes);
    if launch.positional == Positional::None {
        let sizes = saved.buffer_sizes.iter();
        launch.buffers.splice(0..0, sizes.map(|(name, &n)| (name.clone(), NamedBuffer::Bytes(n))));
        launch.aliases.extend_from_slice(&saved.aliases);
    }
}

#[cfg(test)]
mod tests {
    use kp_ir::{Global, Origin, Shape, Space, Type, ValueData};

    use super::*;
    use crate::{BufferId, Purpose, bind, testing};

    /// A kernel whose buffer and whose variable are both `table`, and the two objects.
    fn namesakes() -> (Module, Setup, [Storage; 2]) {
        let mut module = testing::module("int n, global int table");
        let Kernel { function, loc, .. } = module.kernels[0];
        let variable = module.globals.push(Global {
            symbol: String::new(),
            name: "table".into(),
            space: Space::Local,
            size: Some(4),
            align: 4,
            shape: Shape { element_size: 4, dimensions: vec![], scalar: None, padding: vec![] },
            initializer: None,
            host_writable: false,
            loc,
        });
        let address = ValueData { ty: Type::Ptr, origin: Origin::Global(variable) };
        module.functions[function].values.push(address);
        let bound = bind(&Launch::default(), &module, &module.kernels[0], Purpose::Prove, u64::MAX);
        (module, bound.unwrap().setup, [Storage::Buffer(BufferId(0)), Storage::Variable(variable)])
    }

    fn filled(value: i64) -> Memory {
        Memory { fill: Fill::Constant(value), cells: Vec::new() }
    }

    #[test]
    fn objects_of_one_name_stay_apart_when_stored() {
        let (module, setup, [buffer, variable]) = namesakes();
        let witness = Witness {
            arguments: [(ParamId(0), 7)].into(),
            memory: [(buffer, filled(1)), (variable, filled(2))].into(),
            ..Witness::default()
        };
        let saved = save(&witness, "k", &module, &module.kernels[0], &setup);
        assert_eq!(Vec::from_iter(saved.witness.memory.keys()), ["table#1", "table#2"]);
        assert_eq!(resolve(&saved, &module, &module.kernels[0], &setup), witness);
    }

    #[test]
    fn a_plain_name_in_an_earlier_file_fills_every_object_of_that_name() {
        let (module, setup, [buffer, variable]) = namesakes();
        let text = r#"{"format": 1, "kernel": "k", "dimensions": 1, "local_size": [2, 1, 1],
            "global_size": [2, 1, 1], "global_offset": [0, 0, 0], "groups": [[0, 0, 0]],
            "arguments": {"n": 7}, "memory": {"table": {"fill": {"constant": 3}}}}"#;
        let saved: SavedWitness = serde_json::from_str(text).unwrap();
        let witness = resolve(&saved, &module, &module.kernels[0], &setup);
        assert_eq!(witness.arguments, [(ParamId(0), 7)].into());
        assert_eq!(witness.memory, [(buffer, filled(3)), (variable, filled(3))].into());
    }
}
