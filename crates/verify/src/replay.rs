//! The flags with which `kernelproof run` shows a defect again.

use std::time::{Duration, Instant};

use kp_exec::Program;
use kp_ir::{Arch, ParamKind};
use kp_launch::{
    Binding, BufferState, Dims, Fill, Garbage, Launch, NamedBuffer, Positional, Purpose, Sizes,
    Span, alias_target, stored,
};
use kp_prove::Counterexample;
use kp_report::{Checks, Defect, Finding, Kind, Replay, Reproducer, SavedWitness, Witness};

use crate::Settings;
use crate::ground::{Grounded, ground};
use crate::needs::Needs;
use crate::subject::Subject;

/// Plain flags run the whole launch, so they are offered only where that takes a moment.
const MAX_PLAIN_THREADS: u64 = 1 << 14;
const MAX_PLAIN_STEPS: u64 = 20_000_000;
const MAX_PLAIN_TIME: Duration = Duration::from_secs(2);

impl Subject<'_> {
    /// For a short run.
    pub fn run_options(&self, checks: Checks) -> kp_exec::Options {
        let (Settings { semantics, .. }, max_steps) = (self.settings, Some(MAX_PLAIN_STEPS));
        kp_exec::Options { checks, semantics, deadline: None, max_steps, jobs: 1 }
    }
}

/// The finding, with its witness in the form that is stored and the flags of its launch.
pub(crate) fn prepare(
    Counterexample { mut finding, witness }: Counterexample,
    subject: &Subject,
) -> Finding {
    let Kind::Defect(defect) = finding.kind else { return finding };
    let Grounded { setup, witness, is_repeatable, host_values } = ground(subject, witness);
    finding.notes.extend(
        (!host_values.is_empty()).then(|| format!("the host has {}", host_values.join(", "))),
    );
    let subject = &Subject { setup: &setup, module: subject.plain, ..*subject };
    let (Subject { module, setup, name: (name, has_others), .. }, kernel) =
        (*subject, subject.kernel());
    let saved = stored::save(&witness, name, module, kernel, setup);
    let (checks, given) =
        (checks_for((&finding, defect), &witness, subject), own_part(subject, &saved));
    let plain =
        concrete(&given, &saved, subject).filter(|plain| shows(plain, checks, &finding, subject));
    let mut flags = flags(plain.as_ref().unwrap_or(&given), has_others);
    flags.extend(["--check".to_owned(), checks.to_string()]);
    match module.target.arch {
        Arch::OpenCl => {}
        arch @ (Arch::Nvidia(_) | Arch::Amd(_)) => {
            flags.extend(["--arch".into(), arch.to_string()])
        }
    }
    let replay = is_repeatable.then_some(Replay { flags, needs_witness: plain.is_none() });
    let mut needs = Needs::new(subject, &finding, checks, witness);
    // Plain flags show the launch themselves.
    let launch = plain.is_none().then(|| needs.launch());
    let notes = finding.notes.iter().cloned().chain(launch).chain(needs.contents()).collect();
    Finding { witness: Some(Reproducer::Launch(Box::new(saved))), replay, notes, ..finding }
}

/// The fewest checks under which the witness shows the defect. Without its own check, an overflow
/// or an undefined value on the way ends a replay.
fn checks_for(
    (finding, defect): (&Finding, Defect),
    witness: &kp_launch::Witness,
    subject: &Subject,
) -> Checks {
    let (alone, program) =
        (Checks::NONE.with(defect), Program::new(subject.module, subject.kernel()));
    let shows = |&checks: &Checks| {
        let run = program.replay(subject.setup, witness, &subject.run_options(checks));
        !matches!(run.end, kp_exec::End::Excluded(_))
            && run.findings.iter().any(|seen| seen.kind == finding.kind)
    };
    let (overflow, unset) = (Defect::Overflow, Defect::Uninitialized);
    let sets = [alone, alone.with(overflow), alone.with(unset), alone.with(overflow).with(unset)];
    sets.into_iter().find(shows).unwrap_or(alone)
}

/// The launch's memory, as far as it is this kernel's. The witness has the sizes and scalars.
fn own_part(subject: &Subject, saved: &SavedWitness) -> Launch {
    let (Subject { launch, setup, .. }, kernel) = (subject, subject.kernel());
    let has = |name: &str| kernel.params.iter().any(|param| param.name == name);
    let has_dynamic_shared = subject.module.globals.values().any(|global| global.size.is_none());
    let mut own = Launch {
        kernel: saved.kernel.clone(),
        buffers: launch.buffers.iter().filter(|(name, _)| has(name)).cloned().collect(),
        aliases: launch
            .aliases
            .iter()
            .filter(|(a, b)| has(a) && has(alias_target(b).0))
            .cloned()
            .collect(),
        shared_bytes: setup.shared_bytes.bytes().filter(|&bytes| bytes > 0 || has_dynamic_shared),
        ..Launch::default()
    };
    if subject.host.is_some() {
        own.aliases.clone_from(&saved.aliases);
    }
    match &launch.positional {
        Positional::All(_) | Positional::Sim(_) => own.positional = launch.positional.clone(),
        Positional::None | Positional::ByKind { .. } => {
            for (param, binding) in kernel.params.iter().zip(&setup.bindings) {
                let buffer = match *binding {
                    _ if own.buffers.iter().any(|(name, _)| *name == param.name) => None,
                    Binding::Null => Some(NamedBuffer::Null),
                    Binding::Buffer { index, .. }
                        if setup.buffers[index].state == BufferState::Freed =>
                    {
                        Some(NamedBuffer::Freed)
                    }
                    Binding::Buffer { index, .. }
                        if setup.buffers[index].state == BufferState::Host =>
                    {
                        Some(NamedBuffer::Host)
                    }
                    Binding::Buffer { .. } => {
                        saved.buffer_sizes.get(&param.name).copied().map(NamedBuffer::Bytes)
                    }
                    Binding::Free | Binding::Bits(_) => None,
                };
                own.buffers.extend(buffer.map(|buffer| (param.name.clone(), buffer)));
            }
        }
    }
    own
}

/// The witness as a plain launch, if it is small and all its memory holds zeros.
fn concrete(given: &Launch, saved: &SavedWitness, subject: &Subject) -> Option<Launch> {
    let Witness { memory, texel, uninitialized, global_size, arguments, .. } = &saved.witness;
    let zeros = memory
        .values()
        .all(|memory| memory.fill == Fill::Zero && memory.cells.iter().all(|cell| cell.bits == 0));
    let threads = global_size.iter().copied().fold(1, u64::saturating_mul);
    if !zeros || *texel != 0 || *uninitialized != Garbage::Zero || threads > MAX_PLAIN_THREADS {
        return None;
    }
    let mut launch = Launch { sizes: stored::sizes(saved), ..given.clone() };
    for (param, binding) in subject.kernel().params.iter().zip(&subject.setup.bindings) {
        let (name, bits) = (param.name.clone(), arguments.get(&param.name).copied().unwrap_or(0));
        match (&param.kind, *binding) {
            (ParamKind::Scalar(scalar), _) => {
                launch.values.push((name, kp_launch::show_scalar(*scalar, bits)));
            }
            (ParamKind::Sampler, _) => launch.values.push((name, bits.to_string())),
            _ if launch.buffers.iter().any(|(given, _)| *given == name) => {}
            (_, Binding::Buffer { index, .. })
                if subject.setup.buffers[index].size.bytes().is_none() =>
            {
                launch.buffers.push((name, NamedBuffer::Any));
            }
            (ParamKind::Pointer { .. } | ParamKind::Image { .. }, _) => {}
        }
    }
    Some(launch)
}

/// Whether running `launch` as a whole shows the defect at the same place.
fn shows(launch: &Launch, checks: Checks, finding: &Finding, subject: &Subject) -> bool {
    let (module, kernel) = (subject.module, subject.kernel());
    let Ok(bound) = kp_launch::bind(launch, module, kernel, Purpose::Run, subject.settings.memory)
    else {
        return false;
    };
    let deadline = Some(Instant::now() + MAX_PLAIN_TIME);
    let options = kp_exec::Options { deadline, ..subject.run_options(checks) };
    let run = Program::new(module, kernel).run(&bound.setup, &options);
    run.end == kp_exec::End::Finished && run.findings.iter().any(|seen| is_same(seen, finding))
}

/// Whether two findings are of one kind, on the same lines.
pub(crate) fn is_same(a: &Finding, b: &Finding) -> bool {
    let lines = |finding: &Finding| -> std::collections::BTreeSet<_> {
        finding.locations.iter().map(|location| location.line).collect()
    };
    a.kind == b.kind && lines(a) == lines(b)
}

/// The flags that give `launch`.
pub fn flags(launch: &Launch, name_kernel: bool) -> Vec<String> {
    let mut words = Vec::new();
    let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
    launch.kernel.iter().filter(|_| name_kernel).for_each(|name| add("--kernel", name.clone()));
    if let Sizes { local: Some(local), span: Some(Span::Threads(global)), offset, .. } =
        &launch.sizes
    {
        add("--local-size", local.to_string());
        match whole_groups(global, local) {
            Some(groups) => add("--num-groups", groups.to_string()),
            None => add("--global-size", global.to_string()),
        }
        let moved = offset.iter().filter(|dims| dims.numbers().iter().any(|&n| n != Some(0)));
        moved.for_each(|offset| add("--global-offset", offset.to_string()));
    }
    launch.values.iter().for_each(|(name, value)| add("--arg", format!("{name}={value}")));
    launch.buffers.iter().for_each(|(name, buffer)| add("--buffer", format!("{name}={buffer}")));
    launch.aliases.iter().for_each(|(a, b)| add("--alias", format!("{a}={b}")));
    launch.shared_bytes.iter().for_each(|bytes| add("--shared-bytes", bytes.to_string()));
    words
}

fn whole_groups(global: &Dims, local: &Dims) -> Option<Dims> {
    let pairs = global.numbers().iter().zip(local.numbers());
    let groups = pairs
        .map(|(&global, &local)| (global?.checked_rem(local?)? == 0).then_some(global? / local?));
    Dims::known(&groups.collect::<Option<Vec<_>>>()?).ok()
}
