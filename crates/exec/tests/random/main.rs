//! Random programs, run by the executor in each of its ways and by a simple reference.
//!
//! `KERNELPROOF_PROGRAMS` sets how many are tried.

mod lower;
mod program;
mod reference;

use std::sync::Arc;

use kp_exec::{End, Options, Program, Run};
use kp_launch::{
    Axis, Binding, Buffer, Contents, Extent, Grid, Length, Origin, Semantics, Setup, Witness,
};
use kp_report::{Checks, Defect, Kind};

use program::BYTES;
use reference::{Outcome, Pairs};

const OPTIONS: Options = Options {
    checks: Checks::ALL,
    semantics: Semantics {
        large: false,
        same_value_writes_race: false,
        exit_diverges: false,
        lockstep: None,
        only_intra_group: false,
    },
    deadline: None,
    max_steps: None,
    jobs: 1,
};

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("KERNELPROOF_PROGRAMS").map_or(1500, |count| count.parse().unwrap())
}

fn input(seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..BYTES).map(|_| rng.u8(..8)).collect()
}

fn setup(program: &program::Program, input: Contents) -> Setup {
    let x = Axis {
        local_size: Some(program.width.into()),
        extent: Extent::Groups(program.groups.into()),
        offset: Some(0),
    };
    let buffer = |name: &str, contents| Buffer {
        name: name.into(),
        size: Length::Bytes(BYTES),
        origin: Origin::Fixed,
        contents,
        image: None,
        state: kp_launch::BufferState::Live,
    };
    Setup {
        grid: Grid {
            dimensions: 1,
            axes: [x, Axis::UNIT, Axis::UNIT],
            local_size_is_guessed: false,
            cluster_size: None,
        },
        bindings: (0..2).map(|index| Binding::Buffer { index, offset: 0 }).collect(),
        buffers: vec![
            buffer("input", input),
            buffer("output", Contents::Bytes(vec![0; BYTES as usize].into())),
        ],
        shared_bytes: Length::Unknown,
        origins: vec![Origin::Fixed; 2],
    }
}

/// The pairs of lines that are reported as racing.
fn races(run: &Run) -> Pairs {
    let races = run.findings.iter().filter(|finding| finding.kind == Kind::Defect(Defect::Race));
    let lines = races.map(|race| [0, 1].map(|which| race.locations[which].line.unwrap()));
    lines.map(|[a, b]| (a.min(b), a.max(b))).collect()
}

/// Returns whether the program is free of defects.
fn compare(run: &Run, expected: &Outcome, strict: bool, seed: u64) -> bool {
    assert_eq!(run.end, End::Finished, "seed {seed}");
    let diverges =
        run.findings.iter().any(|finding| finding.kind == Kind::Defect(Defect::Divergence));
    // Code that leaves a loop is no part of it, so its barriers may join different iterations.
    assert!(diverges == expected.deadlocks || expected.drifts, "seed {seed}: {:?}", run.findings);
    if expected.deadlocks || expected.drifts {
        return false;
    }
    let (found, certain) = (races(run), &expected.races | &expected.differing_writes);
    let possible = &certain | &expected.agreeing_writes;
    if strict {
        assert_eq!(found, possible, "seed {seed}");
    } else if certain.is_empty() {
        assert_eq!(run.findings, [], "seed {seed}");
        assert_eq!(run.buffers[1].as_ref(), Some(&expected.output), "seed {seed}");
    } else {
        // After a race, what is stored depends on the schedule.
        assert!(!found.is_empty(), "seed {seed}");
        assert!(found.is_superset(&expected.races) && found.is_subset(&possible), "seed {seed}");
    }
    certain.is_empty()
}

#[test]
fn runs_and_replays_agree_with_the_reference() {
    let mut clean = 0;
    for seed in seeds() {
        let (source, input) = (program::generate(seed), input(seed));
        let (module, expected) = (lower::lower(&source), reference::run(&source, &input));
        let program = Program::new(&module, &module.kernels[0]);
        let setup = setup(&source, Contents::Bytes(Arc::new(input)));

        let run = program.run(&setup, &OPTIONS);
        clean += u64::from(compare(&run, &expected, false, seed));
        let parallel = program.run(&setup, &Options { jobs: 3, ..OPTIONS });
        assert_eq!(
            (&parallel.findings, &parallel.buffers),
            (&run.findings, &run.buffers),
            "seed {seed}"
        );
        let semantics = Semantics { same_value_writes_race: true, ..OPTIONS.semantics };
        compare(&program.run(&setup, &Options { semantics, ..OPTIONS }), &expected, true, seed);

        let witness = Witness {
            local_size: [source.width.into(), 1, 1],
            global_size: [(source.width * source.groups).into(), 1, 1],
            groups: (0..source.groups).rev().map(|group| [group.into(), 0, 0]).collect(),
            ..Witness::default()
        };
        compare(&program.replay(&setup, &witness, &OPTIONS), &expected, false, seed);
    }
    let share = clean * 100 / seeds().end;
    assert!((25..75).contains(&share), "{share}% of the programs have no defect");
}

#[test]
fn a_proof_holds_for_every_input_tried() {
    let mut proved = 0;
    for seed in seeds() {
        let source = program::generate(seed);
        let module = lower::lower(&source);
        let options = Options { checks: Checks::PROVABLE, ..OPTIONS };
        let program = Program::new(&module, &module.kernels[0]);
        if program.run_with_unknowns(&setup(&source, Contents::Arbitrary), &options).end
            != End::Finished
        {
            continue;
        }
        proved += 1;
        for input in (0..4).map(|round| input(seed + round)) {
            let Outcome { deadlocks, races, differing_writes, .. } =
                reference::run(&source, &input);
            assert!(!deadlocks && races.is_empty() && differing_writes.is_empty(), "seed {seed}");
        }
    }
    assert!(proved * 4 > seeds().end, "only {proved} programs are proved");
}
