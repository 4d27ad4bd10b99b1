//! Turns what holds at a launch into a [`HostLaunch`] of its kernel.

mod buffers;
mod case;
mod contents;
mod elements;
mod guards;
mod limits;
mod range;
mod say;
mod scalars;
mod summary;
mod tensors;

use kp_ir::analysis::Uses;
use kp_ir::expr::Base;
use kp_ir::{Kernel, ParamId};
use kp_launch::{Launch, Length};
use kp_report::{Location, Premise};
use rustc_hash::FxHashMap;

use self::case::Case;
use self::guards::Guards;
use self::range::Ranges;
use self::say::Sayer;
use crate::launch::{Doubted, Excess, HostLaunch, Memory, Role, Shape};
use crate::linkage::source_name;
use crate::machine::{Evaluation, Site};
use crate::memory::{Passing, World};
use crate::origin::{Gap, Loss};
use crate::program::Symbol;
use crate::stub::kernel_symbol;
use crate::term::Term;
use crate::{Catalog, Wanted};

pub struct Describer<'a> {
    world: &'a mut World,
    names: &'a mut FxHashMap<Term, String>,
    catalog: &'a Catalog,
    wanted: Wanted<'a>,
    /// One for each of the kernel's `params`.
    uses: Vec<Uses>,
    writes: FxHashMap<Passing, bool>,
}

impl<'a> Describer<'a> {
    pub fn new(evaluation: &'a mut Evaluation, catalog: &'a Catalog, wanted: Wanted<'a>) -> Self {
        let (Evaluation { world, names, .. }, kernel) = (evaluation, &wanted.module.kernels[0]);
        let uses =
            (0..kernel.params.len()).map(|it| Uses::of_param(wanted.module, kernel, ParamId(it)));
        world.terms.here = None;
        Self { world, names, catalog, wanted, uses: uses.collect(), writes: FxHashMap::default() }
    }

    fn kernel(&self) -> &'a Kernel {
        &self.wanted.module.kernels[0]
    }

    /// The launches that a site stands for, and the sizes at which the runtime may refuse it.
    pub fn site(&mut self, site: &Site) -> (Vec<HostLaunch>, Vec<Excess>) {
        let case = Case::new(
            &mut self.world.terms,
            site,
            &self.wanted.module.kernels[0],
            self.wanted.given,
        );
        let Some(mut case) = case.map(|case| self.with_given_values(case)) else {
            return Default::default();
        };
        let of_tensors = self.with_tensors(&mut case);
        let (excesses, mut requirements) = self.excesses(site, &case);
        requirements.splice(0..0, of_tensors.into_iter().map(|it| Premise::Requires(it).into()));
        let mut launches = Vec::new();
        for case in case.split(self.world, site) {
            if !self.is_refused(site, &case) {
                let mut launch = self.launch(site, case);
                launch.assumptions.extend_from_slice(&requirements);
                launches.push(launch);
            }
        }
        (launches, excesses)
    }

    fn launch(&mut self, site: &Site, mut case: Case) -> HostLaunch {
        let (kernel, module, given) = (self.kernel(), self.wanted.module, self.wanted.given);
        let (mut pointees, nulls) = self.pointees(site, &case);
        let (tensors, of_tensors) = self.measure_tensors(&case, &mut pointees);
        let each = module
            .globals
            .keys()
            .filter_map(|id| Some((id, self.variable_contents(site, &case, id)?)));
        let mut variables = Vec::from_iter(each);
        let has_dynamic =
            module.globals.values().any(|it| it.size.is_none()) && given.shared_bytes.is_none();

        let mut held: Vec<&mut Term> =
            variables.iter_mut().flat_map(|it| &mut it.1.cells).map(|it| &mut it.1).collect();
        let mut lengths = Vec::from_iter(pointees.iter().filter_map(|it| it.bytes));
        lengths.extend(has_dynamic.then_some(case.shared_bytes));
        held.extend(pointees.iter_mut().flat_map(|it| it.terms()));
        let roots = [
            self.scalar_terms(&case),
            self.size_terms(&case).concat(),
            lengths,
            held.iter().map(|it| **it).collect(),
        ];
        let inputs = case.simplify_inputs(&mut self.world.terms, &roots.concat());
        for &(input, choice, _) in &inputs {
            self.names.extend(self.names.get(&choice).cloned().map(|name| (input, name)));
        }
        let terms = &mut self.world.terms;
        held.into_iter().for_each(|term| *term = case.value(terms, *term));
        pointees
            .iter_mut()
            .flat_map(|it| &mut it.bytes)
            .for_each(|it| *it = case.value(terms, *it));
        let roots =
            roots.map(|all| Vec::from_iter(all.into_iter().map(|it| case.value(terms, it))));
        let guards = Guards::of(terms, &roots.concat(), &case.facts, |terms, it| {
            say::source(terms, it, &site.counters)
        });
        let (ranges, path) =
            (Ranges::under(terms, &guards.facts), Guards::whole(terms, &case.facts));
        let ties = self.size_ties(&case);

        let terms = &self.world.terms;
        let mut sayer = Sayer::new(terms, kernel, self.names, &site.counters);
        let mut assumptions = self.say_scalars(&case, &ranges, &mut sayer);
        assumptions.extend(of_tensors.into_iter().map(|it| Premise::Requires(it).into()));
        ties.into_iter().for_each(|(size, term)| scalars::tie(&mut sayer, size, term));
        guards.facts.iter().for_each(|&fact| sayer.state(fact));
        let name = |ParamId(index)| &*kernel.params[index].name;
        let buffers = Vec::from_iter(pointees.iter().map(|it| it.say(terms, &mut sayer, name)));
        for (id, contents) in &variables {
            buffers::say_cells(
                &mut sayer,
                Base::Variable(*id),
                &module.globals[*id].name,
                contents.cells.iter().copied(),
            );
        }
        let shared_bytes = match given.shared_bytes.or(terms.bits(case.shared_bytes)) {
            None if has_dynamic => {
                buffers::say_length(terms, &mut sayer, "shared", case.shared_bytes)
            }
            bytes => Length::from(bytes),
        };

        let [scalars, sizes, _, others] = &roots;
        let [block, grid] = self.size_terms(&case).map(|it| terms.within(it));
        let (used, sized) =
            (terms.within([&scalars[..], others].concat()), terms.within(sizes.iter().copied()));
        let doubted = sayer.free.iter().filter_map(|&(param, term, source)| {
            let guard = || {
                Some(self.guard_loss(
                    *terms.leaves([term]).iter().find_map(|it| guards.doubted.get(it))?,
                ))
            };
            let loss = source.loss().map(|it| self.loss(it)).or_else(guard)?;
            let role = match () {
                () if block.contains(&term) => Role::Block,
                () if used.contains(&term) => Role::Other,
                () if grid.contains(&term)
                    && !terms.within(roots[2].iter().copied()).contains(&term) =>
                {
                    Role::Grid
                }
                () if !sized.contains(&term)
                    && terms.within(roots[2].iter().copied()).contains(&term) =>
                {
                    Role::Length
                }
                () => Role::Other,
            };
            let range = ranges.of(terms, term);
            let [low, high] =
                [range.low, range.high].map(|it| it.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
            Some(Doubted {
                param,
                loss,
                range: if terms.is_rounding_error(term) { (0, 0) } else { (low, high) },
                role,
            })
        });
        let default = |&(param, term, _): &(ParamId, Term, _)| {
            Some((param, inputs.iter().find(|it| it.0 == term)?.2?))
        };
        let (doubted, defaults): (Vec<_>, _) =
            (doubted.collect(), sayer.free.iter().filter_map(default).collect());
        let lost_length = |pointee: &buffers::Pointee| {
            let leaves = terms.leaves(pointee.bytes);
            let is_in = |id| sayer.free.iter().any(|it| it.0 == id && leaves.contains(&it.1));
            let lost = doubted.iter().find(|it| it.role == Role::Length && is_in(it.param))?;
            Some((pointee.pointers[0].0, lost.loss.clone()))
        };
        let lost_lengths = pointees.iter().filter_map(lost_length).collect();
        let free = sayer.free.iter().map(|it| it.0);
        let inputs = free.filter(|&id| doubted.iter().all(|it| it.param != id)).collect();
        let is_variable = |it: &&(ParamId, Term, _)| {
            it.0.0 >= kernel.params.len() && self.names.contains_key(&it.1)
        };
        let named = sayer.free.iter().filter(is_variable).map(|it| it.0).collect();
        let lost = pointees.iter().filter(|it| it.bytes.is_none() && !it.source.is_from_outside());
        let lost_pointers =
            lost.filter_map(|it| Some((it.pointers[0].0, self.loss(it.source.loss()?)))).collect();

        let (mut launch, is_block_unknown) = (Launch::default(), self.is_opaque(&case, case.block));
        launch.sizes = self.constant_sizes(&case);
        launch.overlay(given);
        launch.aliases.retain(|(pointer, _)| {
            buffers.iter().all(|it| it.pointers.iter().all(|it| name(it.0) != pointer))
        });
        let (values, may_be_cooperative) =
            (sayer.values.clone(), site.configuration.may_be_cooperative);
        let shape = Shape {
            launch,
            values,
            buffers,
            nulls,
            shared_bytes,
            is_block_unknown,
            may_be_cooperative,
        };
        let buffers = pointees.into_iter().map(|it| it.contents.held).collect();
        let variables = variables.into_iter().map(|(id, contents)| (id, contents.held)).collect();
        HostLaunch {
            call: summary::call(&shape, module, self.place(site), site.is_from_main),
            shape,
            memories: vec![Memory { buffers, variables }],
            paths: vec![sayer.into_path(&path)],
            doubted,
            inputs,
            lost_pointers,
            lost_lengths,
            lost_choice: case.lost_choice.map(|it| self.loss(it)),
            variables: named,
            defaults,
            is_conjectured: site.is_conjectured,
            assumptions,
            tensors,
        }
    }

    fn place(&self, site: &Site) -> Location {
        site.configuration
            .place
            .and_then(|it| self.catalog.locations.get(&it))
            .cloned()
            .unwrap_or_default()
    }

    /// As a report has it.
    fn loss(&self, Loss { gap, at }: Loss) -> kp_report::Loss {
        let name = |Symbol(index)| {
            let symbol: &String = &self.catalog.symbols[index].symbol;
            source_name(&kernel_symbol(symbol).unwrap_or_else(|| symbol.clone()))
        };
        let gap = match gap {
            Gap::Call(function) => kp_report::Gap::Call(name(function)),
            Gap::Kernel(stub) => kp_report::Gap::Kernel(name(stub)),
            Gap::Variable(variable) => kp_report::Gap::Variable(name(variable)),
            Gap::Loop => kp_report::Gap::Loop,
            Gap::Arithmetic | Gap::Rounding => kp_report::Gap::Arithmetic,
            Gap::Memory => kp_report::Gap::Memory,
            Gap::Graph => kp_report::Gap::Graph,
            Gap::Device => kp_report::Gap::Device,
            Gap::Caller => kp_report::Gap::Caller,
        };
        kp_report::Loss { gap, at: at.and_then(|at| self.catalog.locations.get(&at)).cloned() }
    }

    /// For a condition that was left out, in which this was lost.
    fn guard_loss(&self, loss: Option<Loss>) -> kp_report::Loss {
        kp_report::Loss { gap: kp_report::Gap::Guard, at: loss.and_then(|it| self.loss(it).at) }
    }
}
