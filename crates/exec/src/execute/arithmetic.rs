//! The `division`, `overflow` and `conversion` checks. Each runs only after the lane loop has seen
//! its operation undefined in some lane, though perhaps in none that counts.

use kp_ir::{BinaryOp, Cast, Claim, Value, eval};
use kp_report::{Defect, ValueUse};

use super::{Executor, Flow};
use crate::End;
use crate::launch::Mode;
use crate::value::{Cause, Row, Undefined};

impl Executor<'_> {
    /// Whether `verify` needs a signed operation with this result not to overflow.
    fn may_not_wrap(&self, result: Value) -> bool {
        let (launch, function) = (self.launch, self.group.frame.routine.id);
        let is_precondition = self.loc() == launch.program.kernel.loc;
        match launch.mode {
            Mode::Run => false,
            Mode::Replay(_) | Mode::Proof(_)
                if launch.checks(Defect::Overflow) && !is_precondition =>
            {
                launch.program.addressing().contains(function, result)
            }
            Mode::Replay(_) | Mode::Proof(_) => {
                launch.program.steering().contains(function, result)
            }
        }
    }

    /// A proof cannot tell whether an operation on unknown values overflows.
    pub(super) fn check_unknown_overflow(&mut self, op: BinaryOp, result: Value) -> Flow {
        let is_signed = matches!(op, BinaryOp::SAdd | BinaryOp::SSub | BinaryOp::SMul);
        if is_signed && self.loc() != self.launch.program.kernel.loc && self.may_not_wrap(result) {
            return self.require(&self.group.read(result), ValueUse::Address);
        }
        Ok(())
    }

    #[cold]
    pub(super) fn check_binary(&mut self, op: BinaryOp, a: Value, b: Value, result: Value) -> Flow {
        let (ty, launch) = (self.group.type_of(a), self.launch);
        let claim = launch.code.inst(self.group.pc).and_then(|inst| inst.op.effects().claim);
        let (divides, excess) = match claim {
            Some(Claim::Divisor(_)) => (true, Undefined::Quotient),
            Some(Claim::FactorsFit) => (false, Undefined::WideFactor),
            Some(Claim::NoOverflow) => (false, Undefined::Overflow),
            Some(
                Claim::Convertible
                | Claim::InMember
                | Claim::Assertion
                | Claim::Assumption
                | Claim::Premise,
            )
            | None => unreachable!("{op:?} is defined for all operands"),
        };
        let steers = self.may_not_wrap(result);
        let counts =
            steers || (matches!(launch.mode, Mode::Run) && launch.checks(Defect::Overflow));
        if !(divides || counts) {
            return Ok(());
        }
        let (a, b) = (self.group.read(a), self.group.read(b));
        let undefined =
            a.bits.zip(&b.bits, |a, b| u64::from(!eval::binary_is_defined(op, ty, a, b)));
        let by_zero = b.bits.map(|b| u64::from(divides && b == 0));
        let overflows = self.credible(undefined.zip(&by_zero, |all, zero| all & !zero), &[&a, &b]);

        let certain = self.credible(by_zero.clone(), &[&b]);
        if !self.report_now_or_at_use(Undefined::DivisionByZero, &certain, result, |_| {
            "divides by zero".into()
        })? {
            self.spoil_result(result, &by_zero, self.undefined());
        }
        if !counts {
            return Ok(());
        }
        self.report_now_or_at_use(excess, &overflows, result, |index| {
            let (a, b) = (ty.signed(a.bits.get(index)), ty.signed(b.bits.get(index)));
            let bits = if excess == Undefined::WideFactor { 24 } else { ty.bits() };
            format!("computes {a} {} {b} in {bits} bits", symbol(op))
        })?;
        if steers && self.is_certain(&overflows) {
            return Err(End::Excluded(self.loc()).into());
        }
        Ok(())
    }

    #[cold]
    pub(super) fn check_conversion(&mut self, op: Cast, a: Value, result: Value) -> Flow {
        let (from, to, a) = (self.group.type_of(a), self.group.type_of(result), self.group.read(a));
        let undefined = a.bits.map(|bits| u64::from(!eval::cast_is_defined(op, from, to, bits)));
        let action = |index| {
            let is_signed = matches!(op, Cast::FloatToInt { signed: true, .. });
            let sign = if is_signed { "a signed" } else { "an unsigned" };
            let number = eval::float_value(from, a.bits.get(index));
            format!("converts {number:e} to {sign} integer of {} bits", to.bits())
        };
        let certain = self.credible(undefined.clone(), &[&a]);
        if !self.report_now_or_at_use(Undefined::Conversion, &certain, result, action)? {
            self.spoil_result(result, &undefined, self.undefined());
        }
        Ok(())
    }

    /// Returns whether the report is left to the uses of `result`.
    fn report_now_or_at_use(
        &mut self,
        why: Undefined,
        flags: &Row,
        result: Value,
        action: impl FnOnce(usize) -> String,
    ) -> Flow<bool> {
        let (launch, pc) = (self.launch, self.group.pc);
        let gives_value = match why {
            Undefined::WideFactor => true,
            Undefined::DivisionByZero | Undefined::Quotient | Undefined::Conversion => {
                // Every lane of a tile computes, also one that a mask then leaves out.
                launch.module.target.memory_model().has_unspecified_results
                    || launch.module.runs_tiles()
            }
            // Vector code cannot branch around an element, so it computes all and selects afterwards.
            Undefined::Overflow => launch.code.site(pc).is_element,
        };
        let waits = gives_value && matches!(launch.mode, Mode::Run) && launch.checks(why.defect());
        if waits {
            self.spoil_result(result, flags, Cause::Unspecified(pc, why));
        } else {
            self.report(why.defect(), flags, |_, index| (why.message().into(), action(index)))?;
        }
        Ok(waits)
    }

    fn spoil_result(&mut self, result: Value, flags: &Row, cause: Cause) {
        if flags.union_of(|flag| flag) != 0 {
            let mut column = self.group.read(result);
            column.spoil(flags, self.group.type_of(result).mask(), cause);
            self.group.write(result, column);
        }
    }
}

/// How the source writes an operation that can overflow.
fn symbol(op: BinaryOp) -> char {
    let symbols = [
        (BinaryOp::SAdd, '+'),
        (BinaryOp::SSub, '-'),
        (BinaryOp::SMul, '*'),
        (BinaryOp::UMul24, '*'),
        (BinaryOp::SMul24, '*'),
        (BinaryOp::SRem, '%'),
    ];
    symbols.into_iter().find(|&(known, _)| known == op).map_or('/', |(_, symbol)| symbol)
}
