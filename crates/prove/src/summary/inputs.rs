//! The symbols for a launch: its sizes, a thread's coordinates, and the scalar arguments.

use kp_ir::expr::{Expr, Size};
use kp_ir::{ParamId, ParamKind, Query, Scalar, Type};
use kp_launch::{Axis, Binding, Extent, Grid, Length, Origin};

use super::Subject;
use super::word::Word;
use crate::requires::sizes::Reading;
use crate::term::{Cond, Interval, Level, Role, Symbol, Term};

const AXES: [char; 3] = ['x', 'y', 'z'];

#[derive(Clone, Copy)]
pub struct Dimension {
    pub local_id: Term,
    pub group_id: Term,
    pub local_size: Term,
    pub num_groups: Term,
    pub global_size: Term,
    pub offset: Term,
}

/// A size or a scalar that takes every value.
pub struct Input {
    /// `None` for a sampler, which no condition can speak of.
    pub expr: Option<Expr>,
    pub term: Term,
    pub kind: InputKind,
    /// It holds the bytes of a buffer, or of dynamic shared memory.
    pub is_length: bool,
    pub origin: Origin,
    pub reading: Reading,
}

impl Input {
    pub fn is_scalar(&self) -> bool {
        matches!(self.kind, InputKind::Scalar(_))
    }

    /// Whether it may be required to cover what lies below it.
    pub fn may_be_stride(&self) -> bool {
        let Reading { is_open, is_in_address, is_count, .. } = self.reading;
        self.is_scalar() && is_open && is_in_address && !is_count
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputKind {
    LocalSize,
    NumGroups,
    Offset,
    Scalar(Scalar),
}

#[derive(Default)]
pub struct Inputs {
    pub dimensions: Vec<Dimension>,
    /// One for each parameter; `None` for a pointer or an image.
    pub scalars: Vec<Option<Term>>,
    pub shared_bytes: Option<Term>,
    /// Every size and scalar that the setup leaves free, in a fixed order.
    pub free: Vec<Input>,
    /// What makes the coordinates those of a thread of a legal launch.
    pub constraints: Vec<Cond>,
    /// The constraints from the target's limits that may leave no launch at all.
    pub tight_limits: Vec<Cond>,
    /// Bounds that follow from those, but only through products: they spare a flat index its wrap.
    pub(super) corollaries: Vec<Cond>,
    work_dimensions: u8,
}

impl Inputs {
    /// `ranges`, unless empty, narrows each of [`Self::free`].
    pub(super) fn new(subject: Subject<'_>, ranges: &[Interval]) -> Self {
        let Subject { setup, kernel, .. } = subject;
        let mut inputs = Self { work_dimensions: setup.grid.dimensions, ..Self::default() };
        for axis in &setup.grid.axes {
            inputs.add_dimension(axis, subject, ranges);
        }
        let axes = &setup.grid.axes;
        if axes.iter().any(|axis| axis.local_size.is_none()) {
            let fixed: u64 = axes.iter().filter_map(|axis| axis.local_size).product();
            let limit = Grid::most_group_threads(kernel, subject.limits);
            inputs.constraints.push(inputs.group_threads().at_most(limit.max(fixed)));
        }
        if axes.iter().any(|axis| axis.global_size().is_none()) {
            let fixed =
                axes.iter().filter_map(|axis| axis.global_size()).fold(1, u64::saturating_mul);
            let limit = subject.sizes.thread_limit;
            if fixed < limit {
                inputs.constraints.push(inputs.launch_threads().below(limit));
                inputs.bound_flat_indices(limit);
            }
        }
        for (index, (param, binding)) in kernel.params.iter().zip(&setup.bindings).enumerate() {
            let scalar = match param.kind {
                ParamKind::Scalar(scalar) => Some(scalar),
                ParamKind::Sampler => Some(Scalar { ty: Type::I32, signed: false }),
                ParamKind::Pointer { .. } | ParamKind::Image { .. } => None,
            };
            let term = scalar.map(|Scalar { ty, signed }| {
                let range = Interval::of_type(ty, signed && ty != Type::I1);
                match *binding {
                    Binding::Bits(bits) => Term::from(bits).wrap(range),
                    _ => inputs.declare(
                        (param.name.clone(), Expr::param(kernel, ParamId(index))),
                        (InputKind::Scalar(Scalar { ty, signed }), setup.origins[index]),
                        range,
                        (subject, ranges),
                    ),
                }
            });
            inputs.scalars.push(term);
        }
        inputs.shared_bytes = inputs.length(setup.shared_bytes);
        let lengths: Vec<_> = setup.lengths().filter_map(|it| inputs.length(it)).collect();
        inputs.free.iter_mut().for_each(|input| input.is_length = lengths.contains(&input.term));
        inputs.constraints.retain(|&cond| cond != Cond::TRUE);
        inputs
    }

    fn declare(
        &mut self,
        (name, expr): (String, Option<Expr>),
        (kind, origin): (InputKind, Origin),
        range: Interval,
        (subject, ranges): (Subject<'_>, &[Interval]),
    ) -> Term {
        let reading = subject.sizes.reading(expr.as_ref());
        let range = range.meet(reading.least.map_or(Interval::ALL, Interval::at_least));
        let range = ranges.get(self.free.len()).map_or(range, |narrowed| narrowed.meet(range));
        let term = Symbol::new(&name, range, Level::Launch, Role::Input).term();
        self.free.push(Input { expr, term, kind, is_length: false, origin, reading });
        term
    }

    fn add_dimension(&mut self, axis: &Axis, subject: Subject<'_>, ranges: &[Interval]) {
        let (index, name) = (self.dimensions.len(), AXES[self.dimensions.len()]);
        let limits = subject.limits;
        let limit = i128::from((subject.sizes.thread_limit - 1).min(limits.global_size[index]));
        let (target, d) = (&subject.module.target, index as u8);
        let mut size = |known: Option<u64>, size: Size, kind: InputKind, range: Interval| {
            let declare = || {
                let expr = Expr::size(size, target);
                let name = expr.display(subject.kernel, target).to_string();
                self.declare((name, Some(expr)), (kind, Origin::Open), range, (subject, ranges))
            };
            known.map_or_else(declare, Term::from)
        };
        let widest = Grid::MAX_FREE_GROUP_THREADS.min(limits.local_size[index]);
        let local_size = size(
            axis.local_size,
            Size::Local(d),
            InputKind::LocalSize,
            Interval::new(1, widest.into()),
        );
        let most_threads = axis.global_size().map_or(limit, i128::from);
        let most_groups =
            (most_threads / local_size.range().low).clamp(1, limits.num_groups[index].into());
        let num_groups = size(
            axis.num_groups(),
            Size::Groups(d),
            InputKind::NumGroups,
            Interval::new(1, most_groups),
        );
        let offset = size(axis.offset, Size::Offset(d), InputKind::Offset, Interval::new(0, limit));
        let id = |what: &str, count: Term, level| {
            Symbol::new(
                format!("{what}.{name}"),
                Interval::new(0, count.range().high - 1),
                level,
                Role::Id,
            )
            .term()
        };
        let local_id = id("thread", local_size, Level::Thread);
        let group_id = id("group", num_groups, Level::Group);
        let global_size = match axis.extent {
            Extent::Threads(threads) => threads.into(),
            Extent::Free | Extent::Groups(_) => local_size * num_groups,
        };
        let position = group_id * local_size + local_id;
        self.constraints.extend([
            local_id.below(local_size),
            group_id.below(num_groups),
            position.below(global_size),
        ]);
        match axis.extent {
            Extent::Free => {
                self.constraints.extend([global_size.at_most(limit), position.below(limit)])
            }
            Extent::Threads(threads) if axis.local_size.is_none() => {
                let divides = (local_size * num_groups).equals(global_size);
                self.constraints.push(divides);
                // Groups of one thread always divide it, but may be too many.
                self.tight_limits.extend((threads > limits.num_groups[index]).then_some(divides));
            }
            Extent::Threads(_) | Extent::Groups(_) => {}
        }
        self.dimensions.push(Dimension {
            local_id,
            group_id,
            local_size,
            num_groups,
            global_size,
            offset,
        });
    }

    /// The index of a group among those of the first two or three dimensions, and of a thread too.
    fn bound_flat_indices(&mut self, limit: u64) {
        let is_uniform = self.dimensions.iter().all(|each| each.own_size() == each.local_size);
        for count in [2, 3] {
            let outermost = self.dimensions[..count].iter().rev();
            let group =
                outermost.fold(Term::ZERO, |outer, each| outer * each.num_groups + each.group_id);
            let thread = is_uniform.then(|| group * self.group_threads() + self.linear_id());
            let indices = [group].into_iter().chain(thread);
            self.corollaries.extend(indices.map(|index| index.below(limit)));
        }
    }

    /// The bytes, unless they are unknown.
    pub fn length(&self, length: Length) -> Option<Term> {
        match length {
            Length::Unknown => None,
            Length::Bytes(bytes) => Some(bytes.into()),
            Length::Param(ParamId(param)) => self.scalars[param],
        }
    }

    pub fn group_threads(&self) -> Term {
        self.dimensions.iter().fold(Term::ONE, |all, dimension| all * dimension.local_size)
    }

    pub fn launch_threads(&self) -> Term {
        self.dimensions.iter().fold(Term::ONE, |all, dimension| all * dimension.global_size)
    }

    /// The thread's index in its group.
    pub fn linear_id(&self) -> Term {
        let dimensions = self.dimensions.iter().rev();
        dimensions
            .fold(Term::ZERO, |outer, dimension| outer * dimension.own_size() + dimension.local_id)
    }

    /// `None` for the size of dynamic shared memory, if that is not given.
    pub(super) fn query(&self, query: Query, dimension: u8) -> Option<Word> {
        let own = self.dimensions[usize::from(dimension)];
        Some(Word::from(match query {
            Query::LocalId => own.local_id,
            Query::GroupId => own.group_id,
            Query::GlobalId => own.group_id * own.local_size + own.local_id + own.offset,
            Query::LocalSize => own.own_size(),
            Query::LinearLocalId => self.linear_id(),
            Query::LinearLocalSize => {
                self.dimensions.iter().fold(Term::ONE, |all, each| all * each.own_size())
            }
            Query::EnqueuedLocalSize => own.local_size,
            Query::NumGroups => own.num_groups,
            Query::GlobalSize => own.global_size,
            Query::GlobalOffset => own.offset,
            Query::Dimensions => i32::from(self.work_dimensions).into(),
            Query::SharedBytes => self.shared_bytes?,
        }))
    }
}

impl Dimension {
    /// The size of the thread's group, which is smaller in a partial group.
    pub fn own_size(&self) -> Term {
        match (self.local_size * self.num_groups - self.global_size).as_constant() {
            Some(missing @ 1..) => {
                self.local_size - Term::from(self.group_id.equals(self.num_groups - 1)) * missing
            }
            _ => self.local_size,
        }
    }
}
