//! All that one kernel consists of, in a form that edits to the rest of its source leave alone.

use std::collections::HashMap;

use super::{reachable_functions, reachable_globals};
use crate::{EntityRef, FunctionId, GlobalId, Kernel, Loc, Module, Op, Origin};

pub struct Essence {
    /// A module of just this kernel, numbered afresh, in which every place is [`Loc::FIRST`].
    pub code: Module,
    /// Each place that was taken out, in order: the file, line and column of it and of its calls.
    pub places: Vec<Vec<(String, u32, u32)>>,
}

impl Essence {
    pub fn of(module: &Module, kernel: &Kernel) -> Self {
        let functions = reachable_functions(module, kernel.function);
        let globals = reachable_globals(module, &functions);
        let function_ids: HashMap<_, _> =
            functions.iter().zip((0..).map(FunctionId::new)).collect();
        let global_ids: HashMap<_, _> = globals.iter().zip((0..).map(GlobalId::new)).collect();
        let mut code = Module {
            functions: functions.iter().map(|&id| module.functions[id].clone()).collect(),
            globals: globals.iter().map(|&id| module.globals[id].clone()).collect(),
            kernels: vec![Kernel { function: FunctionId::new(0), ..kernel.clone() }],
            locations: Default::default(),
            files: Vec::new(),
            ..*module
        };
        let Kernel { loc, end, .. } = &mut code.kernels[0];
        let mut locs = vec![loc, end];
        for global in code.globals.values_mut() {
            let pointers = global.initializer.iter_mut().flat_map(|start| &mut start.pointers);
            pointers.for_each(|pointer| pointer.target = global_ids[&pointer.target]);
            locs.push(&mut global.loc);
        }
        for function in code.functions.values_mut() {
            for data in function.values.values_mut() {
                if let Origin::Global(id) = &mut data.origin {
                    *id = global_ids[id];
                }
            }
            locs.push(&mut function.loc);
            locs.extend(function.slots.values_mut().map(|slot| &mut slot.loc));
            for block in function.blocks.values_mut() {
                locs.push(&mut block.loc);
                for inst in &mut block.insts {
                    if let Op::Call(callee, _) = &mut inst.op {
                        *callee = function_ids[callee];
                    }
                    locs.push(&mut inst.loc);
                }
            }
        }
        let describe = |loc: &mut Loc| {
            let own = &module.locations[std::mem::replace(loc, Loc::FIRST)];
            let chain =
                std::iter::successors(Some(own), |it| Some(&module.locations[it.called_from?]));
            chain.map(|it| (module.files[it.file as usize].clone(), it.line, it.column)).collect()
        };
        let places = locs.into_iter().map(describe).collect();
        Self { code, places }
    }
}
