//! Input past a limit is refused, with 2 GiB of address space.

use crate::{Project, STRIDED};

#[track_caller]
fn assert_refused(project: &Project, arguments: &str, reason: &str) {
    project.shell(&format!("ulimit -v 2097152; kernelproof {arguments}")).exits(2).says(reason);
}

#[test]
fn a_file_that_is_too_large_is_not_read() {
    let project = Project::new(&[("k.cl", STRIDED), ("names.sim", "big.cl k 1 1 1 1 1 1")]);
    project.shell("truncate -s 9G big.cl big.sim big.json big.toml big.spv").exits(0);
    for (arguments, limit) in [
        ("verify big.cl", "64 MiB"),
        ("run big.sim", "64 MiB"),
        ("run names.sim", "64 MiB"),
        ("reduce big.cl --test true -o out.cl", "64 MiB"),
        ("verify big.json", "256 MiB"),
        ("run k.cl --witness big.json", "256 MiB"),
        ("verify k.cl --config big.toml", "1 MiB"),
        ("merge big.json", "1024 MiB"),
        ("validate big.spv", "8 GiB"),
    ] {
        assert_refused(&project, arguments, &format!("larger than the limit of {limit}"));
    }
}

#[test]
fn nesting_that_is_too_deep_is_refused() {
    let nest = |open: &str, close: &str, n| [open.repeat(n), "1".into(), close.repeat(n)].join("");
    let wrappers = (0..600).map(|n| format!("struct s{} {{ struct s{n} a; }};\n", n + 1));
    let types = format!(
        "struct s0 {{ int a; }};\n{}kernel void k(global struct s600 *o) {{ o[0] = o[1]; }}",
        wrappers.collect::<String>()
    );
    let project = Project::new(&[
        ("k.cl", STRIDED),
        ("brackets.cl", &format!("constant int c = {};", nest("(", ")", 100_000))),
        ("types.cl", &types),
        ("deep.json", &nest("[", "]", 100_000)),
        ("deep.toml", &format!("version = 1\nflags = {}", nest("[", "]", 100_000))),
    ]);
    for (arguments, reason) in [
        ("verify brackets.cl", "nesting level exceeded maximum of 256"),
        ("verify types.cl", "nested more than 512 levels"),
        ("verify deep.json", "entry 0"),
        ("merge deep.json", "not a kernelproof report"),
        ("verify k.cl --config deep.toml", "deep.toml:2"),
        (&format!("verify k.cl --assume '{}'", nest("(", ")", 300)), "nests more than"),
    ] {
        assert_refused(&project, arguments, reason);
    }
}

#[test]
fn a_launch_that_is_too_large_is_refused() {
    let private = "kernel void k(global int *o) { int a[500000000] = {1}; *o = a[o[1]]; }";
    let project = Project::new(&[("k.cl", STRIDED), ("private.cl", private)]);
    for (local_size, groups, bytes, reason) in [
        (100_000, 1, 4_u64, "at most 65536 threads"),
        (1024, u64::MAX, 4, "too large for its ids"),
        (1, 1 << 40, 4, "at most 4294967295 groups"),
        (1, 1, 4 << 30, "MiB of memory"),
    ] {
        let launch =
            format!("--local-size {local_size} --num-groups {groups} --buffer out={bytes}");
        assert_refused(&project, &format!("run k.cl --arg stride=1 {launch}"), reason);
    }
    let launch = "--local-size 4 --num-groups 1 --buffer o=8";
    assert_refused(&project, &format!("run private.cl {launch}"), "MiB of memory");
}

#[test]
fn what_is_within_its_own_limit_but_not_within_memory_is_refused() {
    let config = "[config]\nprogram_source_file: k.cl\nkernel_name: k\n";
    let test = "[test]\narg_in: 0 buffer int[16777216] repeat 1\n";
    let project = Project::new(&[
        ("k.cl", STRIDED),
        ("k.sim", "k.cl strided 1 1 1 1 1 1 <size=2100000000 fill=0> <size=4> 1"),
        ("smith.cl", "// -g 16777216,15,1 -l 1,1,1\nkernel void entry(global ulong *r) {}"),
        ("k.program_test", &format!("{config}{}", test.repeat(40))),
    ]);
    project.write("k.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    for (arguments, reason) in [
        ("run k.sim", "of memory"),
        ("run smith.cl", "of memory"),
        ("run k.program_test", "40 error"),
        ("run k.cl --global-size 1 --arg stride=1 --buffer out=k.npy", "the header claims"),
    ] {
        assert_refused(&project, arguments, reason);
    }
}
