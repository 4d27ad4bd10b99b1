//! All that one kernel consists of, in a form that edits to the rest of its source leave alone.

use super::slice::{locs, without_places};
use crate::{Kernel, Loc, Module};

pub struct Essence {
    /// A module of just this kernel, numbered afresh, in which every place is [`Loc::FIRST`].
    pub code: Module,
    /// Each place that was taken out, in order: the file, line and column of it and of its calls.
    pub places: Vec<Vec<(String, u32, u32)>>,
}

impl Essence {
    pub fn of(module: &Module, kernel: &Kernel) -> Self {
        let mut code = without_places(module, kernel);
        let describe = |loc: &mut Loc| {
            let own = &module.locations[std::mem::replace(loc, Loc::FIRST)];
            let chain =
                std::iter::successors(Some(own), |it| Some(&module.locations[it.called_from?]));
            chain.map(|it| (module.files[it.file as usize].clone(), it.line, it.column)).collect()
        };
        let places = locs(&mut code).map(describe).collect();
        Self { code, places }
    }
}
