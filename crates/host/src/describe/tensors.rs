//! What a launch takes from tensors: their sizes, the lengths of their storages, and requirements.
//!
//! A storage's length is known, and checked, if the launch depends on all of its sizes. A size that
//! nothing depends on is the caller's to choose, so such a length becomes a requirement.

use kp_ir::{BinaryOp, Cast, Comparison, ParamKind, Type};
use kp_report::Requirement;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Describer;
use super::buffers::Pointee;
use super::case::Case;
use super::guards::connected;
use crate::launch::TensorBuffer;
use crate::origin::Source;
use crate::tensors::{ELEMENT_BYTES_MASK, Storage};
use crate::term::{Node, Term, Terms};

/// The size of an element, if the facts leave only dtypes of one size.
fn element_bytes(terms: &mut Terms, dtype: Term, facts: &[Term]) -> Option<u64> {
    let compared =
        terms.within(facts.iter().copied()).into_iter().filter_map(|it| match *terms.node(it) {
            Node::Compare(Comparison::Eq, own, other) if own == dtype => terms.bits(other),
            _ => None,
        });
    // 0 stands for those that are not compared with.
    let candidates =
        Vec::from_iter(terms.bits(dtype).map_or(compared.chain([0]).collect(), |it| vec![it]));
    let possible = candidates.into_iter().filter(|&candidate| {
        let mut done = FxHashMap::from_iter([(dtype, terms.constant(Type::I32, candidate))]);
        facts.iter().all(|&fact| {
            let fact = terms.rebuild(fact, &mut done);
            terms.bits(fact) != Some(0)
        })
    });
    let sizes = Vec::from_iter(FxHashSet::from_iter(possible.map(|it| it & ELEMENT_BYTES_MASK)));
    sizes.first().copied().filter(|&it| it > 0 && sizes.len() == 1)
}

impl Describer<'_> {
    fn storages(&self, case: &Case) -> Vec<Storage> {
        let bases = self.world.terms.within(case.params.iter().copied());
        let mut bases = Vec::from_iter(bases);
        bases.sort_unstable();
        bases.iter().filter_map(|it| self.world.tensors.storages.get(it).copied()).collect()
    }

    /// Makes sizes that the code narrows to 32 bits fit in those, and says that no tensor is empty.
    pub(super) fn with_tensors(&mut self, case: &mut Case) -> Vec<Requirement> {
        let storages = self.storages(case);
        let mut roots = case.values();
        roots.extend(
            storages
                .iter()
                .filter_map(|it| it.numel)
                .map(|it| case.value(&mut self.world.terms, it)),
        );
        let mut sizes = Vec::from_iter(self.world.terms.leaves(roots.iter().copied()));
        sizes.retain(|it| self.world.tensors.factors.contains_key(it));
        sizes.sort_unstable();
        if sizes.is_empty() && storages.is_empty() {
            return Vec::new();
        }
        let (terms, tensors) = (&mut self.world.terms, &self.world.tensors);
        let one = terms.constant(Type::I64, 1);
        case.facts.extend(sizes.iter().map(|&it| terms.compare(Comparison::SLe, one, it)));
        let inputs = sizes
            .iter()
            .map(|it| tensors.factors[it].input)
            .chain(storages.iter().filter_map(|it| it.input));
        let mut all = Vec::from_iter(inputs.flat_map(|it| tensors.inputs[it].requirements.clone()));
        all.push(Requirement::NoEmptyTensor);
        if !self.wanted.large {
            all.extend(self.narrow_sizes(case, roots));
        }
        all.sort_unstable();
        all.dedup();
        all.dedup_by(|next, first| match (first, next) {
            (Requirement::Contiguous(names), Requirement::Contiguous(more)) => {
                names.append(more);
                true
            }
            _ => false,
        });
        all
    }

    /// As `int n = x.numel()` does.
    fn narrow_sizes(&mut self, case: &mut Case, roots: Vec<Term>) -> Vec<Requirement> {
        let (terms, tensors) = (&mut self.world.terms, &mut self.world.tensors);
        let mut casts = Vec::from_iter(terms.within(roots.into_iter().chain(case.facts.clone())));
        casts.sort_unstable();
        let (mut done, mut requirements) = (FxHashMap::default(), Vec::new());
        let mut products = Vec::new();
        for cast in casts {
            let Node::Cast(Cast::Unsigned, wide) = *terms.node(cast) else { continue };
            let all = terms.signed_factors(wide);
            if terms.ty(cast) != Type::I32 || !all.iter().all(|it| tensors.factors.contains_key(it))
            {
                continue;
            }
            let own = Vec::from_iter(all.iter().map(|size| tensors.names[size].clone()));
            let value = tensors.names.get(&wide).cloned().unwrap_or(own.join(" * "));
            requirements.push(Requirement::Below { value, bits: 31 });
            for (size, name) in all.into_iter().zip(own) {
                done.entry(size).or_insert_with(|| {
                    let narrow = terms.unknown(Type::I32, Source::Open);
                    tensors.names.insert(narrow, name.clone());
                    self.names.insert(narrow, name);
                    tensors.factors.insert(narrow, tensors.factors[&size]);
                    terms.cast(Cast::Signed, narrow, Type::I64)
                });
            }
            products.push((cast, wide));
        }
        let mut sizes = Vec::from_iter(done.clone());
        sizes.sort_unstable();
        // The product fits, so it can be computed in 32 bits.
        for (cast, wide) in products {
            let each = Vec::from_iter(
                terms.signed_factors(wide).iter().map(|it| terms.unconverted(done[it])),
            );
            let product =
                each.into_iter().reduce(|a, b| terms.binary(BinaryOp::SMul, a, b)).unwrap_or(cast);
            if let Some(name) = tensors.names.get(&wide).cloned() {
                tensors.names.insert(product, name);
            }
            case.fix(terms, cast, product);
        }
        sizes.into_iter().for_each(|(wide, narrow)| _ = case.fix(terms, wide, narrow));
        requirements
    }

    /// Gives the storages among `pointees` their lengths.
    pub(super) fn measure_tensors(
        &mut self,
        case: &Case,
        pointees: &mut [Pointee],
    ) -> (Vec<TensorBuffer>, Vec<Requirement>) {
        let (kernel, terms, tensors) = (self.kernel(), &mut self.world.terms, &self.world.tensors);
        let (mut buffers, mut requirements) = (Vec::new(), Vec::new());
        if tensors.storages.is_empty() {
            return (buffers, requirements);
        }
        let used = connected(terms, &case.values(), &case.facts);
        for (buffer, pointee) in pointees.iter_mut().enumerate() {
            let Some(storage) = pointee.tensor else { continue };
            let (first, offset) = pointee.pointers[0];
            let ParamKind::Pointer { shape, .. } = &kernel.params[first.0].kind else { continue };
            let dtype = case.value(terms, storage.dtype);
            let of_kernel = Some(shape.element_size).filter(|&it| {
                it == 2
                    || it > 1 && it <= 8 && shape.scalar.is_some_and(|own| own.ty.size(64) == it)
            });
            let checked = element_bytes(terms, dtype, &case.facts);
            let element = checked.or(of_kernel);
            let owner = tensors.inputs.iter().rfind(|it| Some(it.numel) == storage.numel);
            if let (None, Some(bytes)) = (checked, element) {
                let name = storage.input.map(|it| &tensors.inputs[it]).or(owner);
                let name = name.map_or(&kernel.params[first.0].name, |it| &it.name);
                requirements.push(Requirement::ElementBytes(name.clone(), bytes));
            }
            let numel = storage.numel.map(|it| case.value(terms, it));
            let leaves = terms.leaves(numel);
            let (rests, sizes): (Vec<Term>, Vec<Term>) = (leaves.iter())
                .filter(|it| !used.contains(it) && tensors.factors.contains_key(it))
                .partition(|it| tensors.factors[*it].is_rest);
            let is_known = sizes.is_empty() && (rests.is_empty() || rests.len() < leaves.len());
            let one = terms.constant(Type::I64, 1);
            let mut without_rests = rests
                .iter()
                .map(|&it: &Term| (it, terms.cast(Cast::Unsigned, one, terms.ty(it))))
                .collect();
            pointee.bytes = numel.zip(element).filter(|_| is_known).map(|(numel, element)| {
                let (numel, element) =
                    (terms.rebuild(numel, &mut without_rests), terms.constant(Type::I64, element));
                terms.binary(BinaryOp::SMul, numel, element)
            });
            if pointee.bytes.is_none() {
                let lost = numel
                    .map(|it| terms.source(it))
                    .filter(|it| !it.is_from_outside() && *it != Source::Fixed);
                pointee.source = lost.unwrap_or(Source::Open);
            }
            pointee.is_from_outside = storage.input.is_some();
            let is_plain = element == Some(shape.element_size) && terms.bits(offset) == Some(0);
            let counted_by = owner.filter(|_| is_plain).map(|it| it.name.clone());
            buffers.push(TensorBuffer {
                buffer,
                counted_by,
                may_be_longer: is_known && !rests.is_empty(),
            });
        }
        (buffers, requirements)
    }
}
