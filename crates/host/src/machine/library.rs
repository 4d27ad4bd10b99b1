//! What the routines of the C library and of LLVM do.

use kp_ir::{BinaryOp, Comparison, Type};

use super::call::Call;
use super::routine::Routine;
use super::{Machine, Returned, Stop};
use crate::memory::{Allocation, Rest, State};
use crate::origin::{Gap, Source};
use crate::term::{Node, Term};

const MAX_LITERAL_BYTES: i64 = 256;
const OPTION_VARIABLES: [(&str, Type); 3] =
    [("optarg", Type::Ptr), ("optind", Type::I32), ("optopt", Type::I32)];

impl Machine<'_, '_> {
    pub(super) fn routine(
        &mut self,
        routine: Routine,
        call: Call,
        mut state: State,
    ) -> Result<Returned, Stop> {
        let result = match (routine, call.arguments) {
            (Routine::Assert, &[condition]) => match self.world.terms.bits(condition) {
                Some(0) => return Ok(None),
                known => {
                    state.facts.extend(known.is_none().then_some(condition));
                    Some(condition)
                }
            },
            // A thread is followed as if it ran to its end at once.
            (Routine::Spawn, &[_, _, function, argument]) => {
                let returned = self.call_term(function, &[argument], &[], Type::Ptr, state)?;
                return Ok(
                    returned.map(|(state, _)| (state, self.world.terms.constant(call.ty, 0)))
                );
            }
            (Routine::Tensor(op), _) => {
                return Ok(self.tensor(op, call, &mut state).map(|result| (state, result)));
            }
            (Routine::Export, &[function]) => {
                if let Node::Symbol(symbol) = *self.world.terms.node(function) {
                    self.exports.push(symbol);
                }
                Some(function)
            }
            _ => self.effect(routine, call, &mut state),
        };
        let gap = Gap::Call(call.callee);
        let result =
            result.unwrap_or_else(|| self.world.terms.obscure(call.ty, gap, call.arguments));
        Ok(Some((state, result)))
    }

    /// `None` if the result is not known.
    fn effect(&mut self, routine: Routine, call: Call, state: &mut State) -> Option<Term> {
        let terms = &mut self.world.terms;
        Some(match (routine, call.arguments) {
            (Routine::AllocateOnHost { from, to, is_zeroed }, arguments) => {
                let mut bytes = self.long(1);
                for &factor in arguments.get(from..to)? {
                    let factor = self.size(factor);
                    bytes = self.world.terms.binary(BinaryOp::Mul, bytes, factor);
                }
                let rest = if is_zeroed { Rest::Filled(0) } else { Rest::Unset };
                self.world.allocate(state, Allocation { bytes, is_on_host_only: true }, rest)
            }
            (Routine::AllocateAligned, &[slot, _, bytes]) => {
                let allocation = Allocation { bytes: self.size(bytes), is_on_host_only: true };
                let buffer = self.world.allocate(state, allocation, Rest::Unset);
                self.world.store(state, slot, buffer);
                self.world.terms.constant(call.ty, 0)
            }
            (Routine::HostCopy, &[to, from, bytes, ..]) => {
                let bytes = self.size(bytes);
                self.world.copy(state, to, from, bytes);
                to
            }
            (Routine::HostFill, &[to, byte, bytes, ..]) => {
                let bytes = self.size(bytes);
                self.world.fill(state, to, byte, bytes);
                to
            }
            (Routine::Input { first_written }, _) => {
                self.write_input(call, first_written, state);
                self.world.terms.unknown(call.ty, Source::Open)
            }
            (Routine::Parse, &[text, ..]) => match self.parse(call, text, state) {
                // An argument of the program does not change.
                Source::Open if self.world.terms.is_leaf(text) && self.is_from_main => {
                    let terms = &mut self.world.terms;
                    *self
                        .repeatable
                        .entry((call.callee, text))
                        .or_insert_with(|| terms.unknown(call.ty, Source::Open))
                }
                Source::Fixed => return None,
                source if self.world.is_resolved(self.world.terms.split(text).0) => {
                    self.world.terms.unknown(call.ty, source)
                }
                _ => self.world.terms.unknown(call.ty, Source::Open),
            },
            (Routine::Extract, &[stream, ..]) => {
                // Whether the stream is still good comes from outside too.
                self.write_input(call, 0, state);
                stream
            }
            (Routine::NextOption, arguments) => {
                // `getopt_long` gives the option's index, and may set the flag that its entry names.
                if let &[_, _, _, options, index] = arguments {
                    let written = self.world.reachable(state, &[options, index]);
                    for base in written.into_iter().filter(|&it| it != options) {
                        self.world.forget(state, base, None, Source::Open);
                    }
                }
                for (name, ty) in OPTION_VARIABLES {
                    if let Some(symbol) = self.program.external(name) {
                        let address = self.address(symbol);
                        let value = self.world.terms.unknown(ty, Source::Open);
                        self.world.store(state, address, value);
                    }
                }
                self.world.terms.unknown(call.ty, Source::Open)
            }
            (Routine::ReadFile, &[to, size, count, _]) => {
                let bytes = terms.binary(BinaryOp::Mul, size, count);
                self.world.receive(state, to, bytes);
                self.world.terms.unknown(call.ty, Source::Open)
            }
            (Routine::Random, _) => {
                let number = terms.unknown(call.ty, Source::Open);
                terms.confine(number, 0, i32::MAX.into());
                number
            }
            // As allocations succeed, so does opening a file.
            (Routine::OpenFile, _) => {
                let (file, rest) = (terms.object(), self.world.unknown_rest(Source::Open));
                self.world.object_mut(state, file).rest = rest;
                file
            }
            (Routine::Inspect, arguments) => {
                let is_open = |&pointer: &Term| self.source_of_text(state, pointer) == Source::Open;
                let mut pointers =
                    arguments.iter().filter(|&&it| self.world.terms.ty(it) == Type::Ptr);
                pointers.any(is_open).then(|| self.world.terms.unknown(call.ty, Source::Open))?
            }
            (Routine::Length, &[text]) => match self.length(state, text) {
                Some(length) => self.world.terms.constant(call.ty, length),
                None => self.effect(Routine::Inspect, call, state)?,
            },
            (Routine::Search, &[text, ..]) => {
                let loss = terms.loss(Gap::Call(call.callee));
                let source = match self.source_of_text(state, text) {
                    Source::Fixed => Source::Lost(loss),
                    source => source,
                };
                let terms = &mut self.world.terms;
                let [is_found, at] = [Type::I1, Type::I64].map(|ty| terms.unknown(ty, source));
                let (found, null) = (terms.offset(text, at), terms.constant(Type::Ptr, 0));
                terms.select(is_found, found, null)
            }
            (Routine::Silent, _) => return None,
            (Routine::Identity, &[first, ..]) => first,
            (Routine::Constant(bits), _) => terms.constant(call.ty, bits),
            (Routine::MarkInitialized, &[guard]) => {
                let done = terms.constant(Type::I8, 1);
                self.world.store(state, guard, done);
                done
            }
            (Routine::Arithmetic(op), &[a, b]) if terms.ty(a) == terms.ty(b) => {
                terms.ty(a).is_integer().then(|| terms.binary(op, a, b))?
            }
            (Routine::Checked(op), &[a, b]) => {
                let parts = vec![
                    (0, terms.binary(op, a, b)),
                    (terms.size(terms.ty(a)), terms.truth(false)),
                ];
                terms.make(Node::Pack(parts), Type::I8)
            }
            (Routine::Abs, &[value, ..]) => {
                let zero = terms.constant(terms.ty(value), 0);
                let negated = terms.binary(BinaryOp::SSub, zero, value);
                let is_negative = terms.compare(Comparison::SLt, value, zero);
                terms.select(is_negative, negated, value)
            }
            (Routine::Math(function), &[value]) if call.ty.is_float() => {
                terms.math(function, value)
            }
            (Routine::Power, &[base, exponent]) => {
                let power = terms.float(base)?.powf(terms.float(exponent)?);
                terms.float_constant(call.ty, power)
            }
            _ => return self.runtime(routine, call, state),
        })
    }

    /// Gives the origin of the text. `strtol` also says where the number ends.
    fn parse(&mut self, call: Call, text: Term, state: &mut State) -> Source {
        self.write_input(call, 1, state);
        self.source_of_text(state, text)
    }

    /// That of a string literal.
    fn length(&mut self, state: &mut State, text: Term) -> Option<u64> {
        self.world.read_only.contains(&self.world.terms.split(text).0).then_some(())?;
        for at in 0..MAX_LITERAL_BYTES {
            let pointer = self.world.terms.offset_by(text, at);
            let byte = self.world.load(state, pointer, Type::I8);
            if self.world.terms.bits(byte)? == 0 {
                return Some(at.cast_unsigned());
            }
        }
        None
    }

    /// A string is open if it may be one from outside.
    fn source_of_text(&self, state: &State, pointer: Term) -> Source {
        let each =
            self.world.bases(pointer).into_iter().map(|base| match self.world.terms.source(base) {
                Source::Open => Source::Open,
                source => {
                    source.join(self.world.source_of_contents(&self.world.object(state, base)))
                }
            });
        each.min_by_key(|it| (*it != Source::Open, it.rank())).unwrap_or(Source::Fixed)
    }

    fn write_input(&mut self, call: Call, first: usize, state: &mut State) {
        for (index, &pointer) in call.arguments.iter().enumerate().skip(first) {
            if self.world.terms.ty(pointer) != Type::Ptr {
                continue;
            }
            let whole =
                self.world.allocations.get(&pointer).and_then(|it| self.world.terms.bits(it.bytes));
            // A scalar variable is overwritten. An array may be written in part.
            let extent = call.extent(index).or(whole.filter(|&bytes| bytes <= 8));
            self.world.forget(state, pointer, extent, Source::Open);
        }
    }
}
