//! What the CUDA and HIP runtimes do to memory. Every call succeeds.

use kp_ir::{BinaryOp, Comparison, Type};

use super::Machine;
use super::call::Call;
use super::routine::Routine;
use crate::memory::{Allocation, Rest, State};
use crate::origin::{Gap, Loss, Source};
use crate::term::{Node, Term};

/// Every device pads a row to a multiple of the first, and to no multiple of more than the second.
const PITCH_ALIGNMENT: [u64; 2] = [256, 512];

/// Members of `cudaDeviceProp`, with the least and the most that they are on any device.
const PROPERTIES: [(&str, i64, i64); 7] = [
    ("maxThreadsPerBlock", 1024, 1024),
    ("warpSize", 32, 64),
    ("multiProcessorCount", 1, 1024),
    ("maxThreadsPerMultiProcessor", 1024, 4096),
    ("sharedMemPerBlock", 48 << 10, 64 << 10),
    ("major", 1, 99),
    ("minor", 0, 99),
];
const MAX_ACTIVE_BLOCKS: i64 = 64;

impl Machine<'_, '_> {
    /// `None` if the result is not known.
    pub(super) fn runtime(
        &mut self,
        routine: Routine,
        call: Call,
        state: &mut State,
    ) -> Option<Term> {
        let of_device = Source::Derived(self.world.terms.loss(Gap::Device));
        match (routine, call.arguments) {
            (Routine::Allocate, &[slot, bytes, ..]) => {
                let bytes = self.size(bytes);
                self.allocate(state, slot, bytes);
            }
            (Routine::AllocatePitched, &[slot, pitch_slot, width, rows]) => {
                let (width, rows) = (self.size(width), self.size(rows));
                self.allocate_rows(call, state, [slot, pitch_slot], [width, rows]);
            }
            (Routine::AllocateVolume, &[volume, extent]) => {
                let [width, height, depth] = [0, 8, 16].map(|at| {
                    let member = self.world.terms.offset_by(extent, at);
                    self.world.load(state, member, Type::I64)
                });
                let [pitch, xsize, ysize] =
                    [8, 16, 24].map(|at| self.world.terms.offset_by(volume, at));
                let rows = self.world.terms.binary(BinaryOp::Mul, height, depth);
                self.allocate_rows(call, state, [volume, pitch], [width, rows]);
                self.world.store(state, xsize, width);
                self.world.store(state, ysize, height);
            }
            (Routine::Free, &[pointer, ..]) => {
                // A graph frees a buffer only when it runs, and may allocate it again.
                let terms = &mut self.world.terms;
                let when = if state.is_deferred {
                    terms.lost(Type::I1, Gap::Graph)
                } else {
                    terms.truth(true)
                };
                self.free(state, pointer, when);
            }
            (Routine::Reset, _) => {
                let program = self.program;
                let has_others = program.symbols().any(|it| program[it].name.contains("SetDevice"));
                let terms = &mut self.world.terms;
                let when =
                    if has_others { terms.lost(Type::I1, Gap::Device) } else { terms.truth(true) };
                let buffers = state.objects.keys().filter(|it| terms.aligned.contains(it));
                Vec::from_iter(buffers.copied())
                    .into_iter()
                    .for_each(|it| self.free(state, it, when));
            }
            (Routine::RegisterHostMemory(is_registered), &[pointer, ..]) => {
                // Of a choice of buffers, or of one that is registered in parts, some may stay.
                let is_whole = self.world.allocations.contains_key(&pointer);
                for base in
                    self.world.bases(pointer).into_iter().filter(|_| is_registered || is_whole)
                {
                    self.world.object_mut(state, base).is_registered = is_registered;
                }
            }
            (Routine::DeviceAddress, &[slot, pointer, ..]) => {
                for base in self.world.bases(pointer) {
                    let is_variable = self.world.device_variables.contains(&base);
                    self.world.object_mut(state, base).is_registered |= is_variable;
                }
                self.world.store(state, slot, pointer)
            }
            (Routine::Copy, &[to, from, bytes, ..]) => {
                let bytes = self.size(bytes);
                self.world.copy(state, to, from, bytes);
            }
            (Routine::CopyToSymbol | Routine::CopyFromSymbol, &[to, from, bytes, offset, ..]) => {
                let (bytes, offset, mut ends) = (self.size(bytes), self.size(offset), [to, from]);
                let symbol = &mut ends[usize::from(routine == Routine::CopyFromSymbol)];
                *symbol = self.world.terms.offset(*symbol, offset);
                self.world.copy(state, ends[0], ends[1], bytes);
            }
            (Routine::Fill, &[to, byte, bytes, ..]) => {
                let bytes = self.size(bytes);
                self.world.fill(state, to, byte, bytes);
            }
            (Routine::ActiveBlocks, &[slot, ..]) => {
                let blocks = self.between(1, MAX_ACTIVE_BLOCKS);
                self.world.store(state, slot, blocks);
            }
            (Routine::BestBlockSize, &[grid_slot, block_slot, ..]) => {
                let (blocks, warps) = (self.between(1, 1 << 16), self.between(1, 32));
                let lanes = self.world.terms.constant(Type::I32, 32);
                let threads = self.world.terms.binary(BinaryOp::SMul, warps, lanes);
                self.world.store(state, grid_slot, blocks);
                self.world.store(state, block_slot, threads);
            }
            (Routine::Poll, _) => return Some(self.world.terms.unknown(call.ty, Source::Open)),
            (Routine::AskDevice, _) => self.write_through(call, state, of_device),
            _ if self.launch_step(routine, call.arguments, state).is_some() => {}
            _ => {
                let source = Source::Lost(self.world.terms.loss(Gap::Call(call.callee)));
                self.write_through(call, state, source);
                // A launch of a form that is not known is looked for again, with lost arguments.
                self.note_kernels_among(state, call.arguments);
                call.arguments.iter().for_each(|&argument| self.world.expose(state, argument));
                if routine != Routine::Runtime || call.ty != Type::I32 {
                    return None;
                }
            }
        }
        Some(self.world.terms.constant(call.ty, 0))
    }

    fn allocate(&mut self, state: &mut State, slot: Term, bytes: Term) {
        let allocation = Allocation { bytes, is_on_host_only: false };
        let buffer = self.world.allocate(state, allocation, Rest::Unset);
        self.world.terms.aligned.insert(buffer);
        self.world.store(state, slot, buffer);
    }

    /// Rows of one width get one pitch.
    fn allocate_rows(
        &mut self,
        call: Call,
        state: &mut State,
        [slot, pitch_slot]: [Term; 2],
        [width, rows]: [Term; 2],
    ) {
        let known = self.repeatable.get(&(call.callee, width)).copied();
        let pitch = known.unwrap_or_else(|| self.pitch(width));
        self.repeatable.insert((call.callee, width), pitch);
        let bytes = self.world.terms.binary(BinaryOp::Mul, pitch, rows);
        self.allocate(state, slot, bytes);
        self.world.store(state, pitch_slot, pitch);
    }

    fn free(&mut self, state: &mut State, pointer: Term, when: Term) {
        if let Some((condition, sides)) = self.world.choice(pointer) {
            for (side, condition) in
                sides.into_iter().zip([condition, self.world.terms.not(condition)])
            {
                let when = self.world.terms.binary(BinaryOp::And, when, condition);
                self.free(state, side, when);
            }
        } else if self.world.terms.bits(pointer).is_none() {
            let before = self.world.object(state, pointer).freed;
            let freed = before.map_or(when, |it| self.world.terms.binary(BinaryOp::Or, it, when));
            self.world.object_mut(state, pointer).freed = Some(freed);
        }
    }

    fn pitch(&mut self, width: Term) -> Term {
        let [unit, most] = PITCH_ALIGNMENT.map(|it| self.long(it));
        let terms = &mut self.world.terms;
        let units = terms.unknown(Type::I64, terms.source(width));
        let pitch = terms.binary(BinaryOp::SMul, units, unit);
        let limit = terms.binary(BinaryOp::SAdd, width, most);
        let axioms = [(Comparison::SLe, width, pitch), (Comparison::SLt, pitch, limit)];
        let axioms = axioms.map(|(op, a, b)| terms.compare(op, a, b)).into();
        terms.axioms.insert(units, axioms);
        pitch
    }

    /// An `int` that depends on the device.
    fn between(&mut self, least: i64, most: i64) -> Term {
        let terms = &mut self.world.terms;
        let value = terms.unknown(Type::I32, Source::Derived(terms.loss(Gap::Device)));
        terms.confine(value, least, most);
        value
    }

    /// Handles, such as streams, are not written through, and kernels are only asked about.
    fn write_through(&mut self, call: Call, state: &mut State, source: Source) {
        for (index, &pointer) in call.arguments.iter().enumerate() {
            let is_written = |base: &Term| match *self.world.terms.node(*base) {
                Node::Symbol(symbol) => !self.program.is_function(symbol),
                _ => self.world.is_resolved(*base) || call.extent(index).is_some(),
            };
            if self.world.bases(pointer).iter().any(is_written) {
                let extent = call.extent(index).or_else(|| self.small_size(pointer));
                self.world.forget(state, pointer, extent, source);
            }
        }
    }

    /// The size of the variable at `pointer`, if it is no array.
    fn small_size(&self, pointer: Term) -> Option<u64> {
        let allocation = self.world.allocations.get(&pointer).filter(|it| it.is_on_host_only)?;
        self.world.terms.bits(allocation.bytes).filter(|&bytes| bytes <= 2048)
    }

    /// What is known of a member of the device's properties. It gives a constant if it is one.
    pub(super) fn device_property(&mut self, value: Term, member: &str) -> Option<Term> {
        let terms = &mut self.world.terms;
        let Source::Derived(Loss { gap: Gap::Device, .. }) = terms.source(value) else {
            return None;
        };
        let member = member.trim_end_matches(|it: char| it.is_ascii_digit());
        let &(_, least, most) = PROPERTIES.iter().find(|row| row.0 == member)?;
        if matches!(terms.node(value), Node::Read(..)) && terms.ty(value).is_integer() {
            terms.confine(value, least, most);
            return (least == most).then(|| terms.constant(terms.ty(value), least.cast_unsigned()));
        }
        None
    }
}
