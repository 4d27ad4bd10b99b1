//! One kernel as a module of its own, so that work on it does not grow with the rest of its source.

use std::collections::HashMap;

use super::{reachable_functions, reachable_globals};
use crate::{EntityRef, FunctionId, GlobalId, Kernel, Loc, Location, Module, Op, Origin};

/// A module of just this kernel and what it reaches. Variables keep their order.
pub fn slice(module: &Module, kernel: &Kernel) -> Module {
    let mut own = without_places(module, kernel);
    let mut places =
        Places { whole: module, own: Vec::new(), files: Vec::new(), ids: HashMap::new() };
    locs(&mut own).for_each(|loc| *loc = places.keep(*loc));
    own.locations = places.own.into_iter().collect();
    own.files = places.files.iter().map(|&file| module.files[file as usize].clone()).collect();
    own
}

/// Its `Loc`s are still those of `module`.
pub(super) fn without_places(module: &Module, kernel: &Kernel) -> Module {
    let functions = reachable_functions(module, kernel.function);
    let mut globals = reachable_globals(module, &functions);
    globals.sort_unstable();
    let function_ids: HashMap<_, _> = functions.iter().zip((0..).map(FunctionId::new)).collect();
    let global_ids: HashMap<_, _> = globals.iter().zip((0..).map(GlobalId::new)).collect();
    let mut own = Module {
        target: module.target,
        functions: functions.iter().map(|&id| module.functions[id].clone()).collect(),
        globals: globals.iter().map(|&id| module.globals[id].clone()).collect(),
        kernels: vec![Kernel { function: FunctionId::new(0), ..kernel.clone() }],
        locations: Default::default(),
        files: Vec::new(),
    };
    for global in own.globals.values_mut() {
        let pointers = global.initializer.iter_mut().flat_map(|start| &mut start.pointers);
        pointers.for_each(|pointer| pointer.target = global_ids[&pointer.target]);
    }
    for function in own.functions.values_mut() {
        for data in function.values.values_mut() {
            if let Origin::Global(id) = &mut data.origin {
                *id = global_ids[id];
            }
        }
        for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
            if let Op::Call(callee, _) = &mut inst.op {
                *callee = function_ids[callee];
            }
        }
    }
    own
}

/// Every place that the module's code names.
pub(super) fn locs(module: &mut Module) -> impl Iterator<Item = &mut Loc> {
    let kernels = module.kernels.iter_mut().flat_map(|kernel| [&mut kernel.loc, &mut kernel.end]);
    let globals = module.globals.values_mut().map(|global| &mut global.loc);
    let functions = module.functions.values_mut().flat_map(|function| {
        let slots = function.slots.values_mut().map(|slot| &mut slot.loc);
        let blocks = function.blocks.values_mut().flat_map(|block| {
            [&mut block.loc].into_iter().chain(block.insts.iter_mut().map(|inst| &mut inst.loc))
        });
        [&mut function.loc].into_iter().chain(slots).chain(blocks)
    });
    kernels.chain(globals).chain(functions)
}

/// The places and files that a slice keeps.
struct Places<'m> {
    whole: &'m Module,
    own: Vec<Location>,
    files: Vec<u32>,
    ids: HashMap<Loc, Loc>,
}

impl Places<'_> {
    fn keep(&mut self, loc: Loc) -> Loc {
        if let Some(&id) = self.ids.get(&loc) {
            return id;
        }
        let place = &self.whole.locations[loc];
        let called_from = place.called_from.map(|caller| self.keep(caller));
        let file = self.files.iter().position(|&file| file == place.file).unwrap_or_else(|| {
            self.files.push(place.file);
            self.files.len() - 1
        });
        self.own.push(Location { file: file as u32, called_from, ..place.clone() });
        *self.ids.entry(loc).or_insert(Loc::new(self.own.len() - 1))
    }
}
