//! Generated kernels compile, and run to their end on the executor with no finding.

use std::time::{Duration, Instant};

use kp_exec::{End, Options};
use kp_front::{Source, Toolchain};
use kp_generate::{Profile, Program, Test};
use kp_ir::Language;
use kp_launch::{Purpose, Semantics};
use kp_report::Checks;

/// A longer search takes `GENERATE_SEEDS=100`.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("GENERATE_SEEDS").map_or(1, |count| count.parse().unwrap())
}

fn profile(language: Language) -> Profile {
    let is_opencl = language == Language::OpenCl;
    Profile {
        language,
        has_long: true,
        has_double: true,
        has_long_atomics: true,
        has_opencl_2: is_opencl,
        has_sub_groups: is_opencl,
        max_group_size: 256,
    }
}

fn assert_clean(tests: &[Test], language: Language) {
    let program = Program::of(tests, language);
    let source =
        Source { text: Some(program.source.clone().into()), ..Source::new("generated", language) };
    let deadline = Instant::now() + Duration::from_secs(600);
    let module = Toolchain::find()
        .unwrap()
        .compile(&source, deadline)
        .unwrap_or_else(|error| panic!("{error}"));
    let line =
        |number: Option<u32>| program.source.lines().nth(number.unwrap_or(1) as usize - 1).unwrap();
    for launch in program.kernels.iter().map(kp_generate::Kernel::launch) {
        let kernel = kp_launch::select(&launch, &module).unwrap()[0];
        let setup = kp_launch::bind(&launch, &module, kernel, Purpose::Run, 1 << 30).unwrap().setup;
        let (checks, semantics) = (Checks::ALL, Semantics::default());
        let options =
            Options { checks, semantics, deadline: Some(deadline), max_steps: None, jobs: 1 };
        let run = kp_exec::Program::new(&module, kernel).run(&setup, &options);
        let found: Vec<_> =
            run.findings.iter().map(|it| (&it.message, line(it.locations[0].line))).collect();
        assert!(found.is_empty() && run.end == End::Finished, "{found:#?} {:?}", run.end);
    }
}

fn check(language: Language, count: u64, test: fn(&Profile, u64, u64) -> Test) {
    for seed in seeds() {
        let tests: Vec<Test> =
            (0..count).map(|number| test(&profile(language), seed, number)).collect();
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(kp_front::LOWERING_STACK_BYTES);
            thread.spawn_scoped(scope, || assert_clean(&tests, language)).unwrap();
        });
    }
}

#[test]
fn every_operation_of_opencl_is_defined() {
    check(Language::OpenCl, 400, Test::operation);
}

#[test]
fn every_operation_of_cuda_is_defined() {
    check(Language::Cuda, 200, Test::operation);
}

#[test]
fn compound_tests_in_opencl_are_defined() {
    check(Language::OpenCl, 60, Test::compound);
}

#[test]
fn compound_tests_in_cuda_are_defined() {
    check(Language::Cuda, 40, Test::compound);
}

#[test]
fn a_seed_repeats_its_tests_and_another_does_not() {
    let text = |seed| {
        let profile = &profile(Language::OpenCl);
        let tests = [Test::operation(profile, seed, 7), Test::compound(profile, seed, 7)];
        tests.map(|test| Program::of(&[test], Language::OpenCl).source)
    };
    assert_eq!(text(1), text(1));
    assert!(text(1).iter().zip(text(2)).all(|(first, second)| *first != second));
}
