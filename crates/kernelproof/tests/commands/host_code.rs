//! Launches that `verify` takes from the host code.

use crate::Project;

/// Each `fill` is safe only in one group, and `copy` only if its buffers do not overlap.
const KERNELS: &str = "#include <assert.h>
__global__ void fill(int *out, int stride) { out[stride ? threadIdx.x : 0] = threadIdx.x + blockIdx.x; }
__global__ void copy(int *to, int *from) { to[threadIdx.x] = from[threadIdx.x] + 1; }
__global__ void tile(int *out) { __shared__ int t[128]; t[threadIdx.x] = 1; }
__global__ void look(int *table, int *ids) { ids[threadIdx.x] = table[ids[threadIdx.x]]; }
int outside(); void change(int *); void hand_over(void (*)(int *, int));
";

fn project(host: &str) -> Project {
    Project::new(&[("k.cu", &format!("{KERNELS}{host}\n"))])
}

/// Each row is the kernel, its verdicts, and host code. One project serves all, for its headers.
fn check(rows: &[(&str, &str, &str)]) {
    let project = project("");
    for (kernel, verdicts, host) in rows {
        project.write("k.cu", format!("{KERNELS}{host}\n"));
        assert_eq!(
            project.verdicts(&format!("verify k.cu --kernel {kernel}")),
            *verdicts,
            "{host}"
        );
    }
}

#[test]
fn guards_are_facts_only_where_they_hold() {
    check(&[
        (
            "fill",
            "pass",
            "void f(int *p, int s) { assert(s > 0 && s < 9); fill<<<1, 64>>>(p, s); }",
        ),
        (
            "fill",
            "pass",
            "void f(int *p, int s) { if (s < 1 || s > 8) return; fill<<<1, 64>>>(p, s); }",
        ),
        ("fill", "fail", "void f(int *p, int s) { if (s != 1) outside(); fill<<<1, 64>>>(p, s); }"),
        ("fill", "fail", "void f(int *p, int s) { fill<<<1, 64>>>(p, s); assert(s == 1); }"),
        ("fill", "fail", "void f(int *p) { int s = 1; change(&s); fill<<<1, 64>>>(p, s); }"),
        (
            "fill",
            "fail",
            "void f(int *p, int *s, int *t) { *s = 1; *t = 0; fill<<<1, 64>>>(p, *s); }",
        ),
        (
            "fill",
            "fail",
            "void f(int *p) { int s = 1; while (outside()) s--; fill<<<1, 64>>>(p, s); }",
        ),
        ("fill", "pass", "void f(int *p) { for (int s = 1; s < 99; s++) fill<<<1, 64>>>(p, s); }"),
    ]);
}

#[test]
fn a_guard_that_fixes_a_value_makes_it_a_constant() {
    let host = |case| {
        format!(
            "void f(int *p) {{ long n = outside() / outside(); switch (n) {{ case {case}: tile<<<1, n>>>(p); }} }}"
        )
    };
    check(&[("tile", "pass", &host(128)), ("tile", "fail", &host(160))]);
}

#[test]
fn a_defect_that_needs_a_huge_grid_is_doubted_if_the_grid_was_not_followed() {
    let kernel = "__global__ void far(int *out) { out[blockIdx.x % 1048576] = blockIdx.x; }";
    let host = |name| {
        format!(
            "{kernel} int {name}() {{ int *p; cudaMalloc(&p, outside()); far<<<outside(), 1>>>(p); return 0; }}"
        )
    };
    check(&[("far", "unknown", &host("main")), ("far", "fail", &host("library"))]);
}

#[test]
fn what_holds_of_a_long_holds_of_the_int_that_it_is_passed_as() {
    let host = |least| {
        format!(
            "void f(int *p, long s) {{ assert(s >= {least} && s < 9); fill<<<1, 64>>>(p, s); }}"
        )
    };
    check(&[("fill", "pass", &host(1)), ("fill", "fail", &host(0))]);
}

#[test]
fn a_launcher_that_main_never_gets_through_keeps_its_guards() {
    let host = |least| {
        format!(
            "void f(int *p, int s) {{ assert(s >= {least} && s < 9); fill<<<1, 64>>>(p, s); }} int main() {{ int *p; cudaMalloc(&p, 4096); f(p, 9); }}"
        )
    };
    check(&[("fill", "pass", &host(1)), ("fill", "fail", &host(0))]);
}

#[test]
fn sizes_follow_from_arguments() {
    check(&[
        (
            "fill",
            "pass",
            "void f(int *p, int s) { if (s > 0 && s <= 64) fill<<<(s + 63) / 64, 64>>>(p, s); }",
        ),
        (
            "fill",
            "fail",
            "void f(int *p, int s) { if (s > 0 && s <= 65) fill<<<(s + 63) / 64, 64>>>(p, s); }",
        ),
        ("tile", "unknown", "void f(int *p, int n) { tile<<<1, n>>>(p); }"),
        ("tile", "pass", "void f(int *p, int n) { tile<<<1, min(n, 128)>>>(p); }"),
        ("tile", "pass fail", "void f(int *p, int n) { tile<<<1, n < 9 ? 128 : 256>>>(p); }"),
    ]);
}

#[test]
fn each_distinct_launch_has_a_result() {
    let sizes = "void f(int *p, int n) { tile<<<1, n>>>(p); }
        int main() { int sizes[] = {64, 128, 64, 256}; for (int n : sizes) f(0, n); }";
    let escapes = "static void f(int *p, int s) { fill<<<1, 64>>>(p, s); }
        void g(int *p) { f(p, 1); hand_over(f); }";
    let api = "void f(int *p) { fill<<<1, 64>>>(p, 1); cudaLaunchKernel((void *)fill, 1, 1, 0); }";
    check(&[
        ("tile", "pass pass fail", sizes),
        ("fill", "pass fail", escapes),
        ("fill", "pass fail", api),
    ]);
}

#[test]
fn buffers_are_bound_as_the_host_passes_them() {
    check(&[
        ("copy", "pass", "void f(int *p) { copy<<<1, 64>>>(p, p); }"),
        ("look", "pass", "void f(int *p) { int *t; cudaMalloc(&t, 8); look<<<1, 64>>>(t, p); }"),
        ("look", "fail", "void f(int *p) { int *i; cudaMalloc(&i, 8); look<<<1, 64>>>(p, i); }"),
        ("copy", "pass", "void f(int *p) { copy<<<1, 64>>>(p, p + 64); }"),
        ("copy", "fail", "void f(int *p) { copy<<<1, 64>>>(p, nullptr); }"),
        (
            "copy",
            "fail",
            "void f(int *p) { int *q; cudaMalloc((void **)&q, 252); copy<<<1, 64>>>(q, p); }",
        ),
        ("copy", "fail", "void f(int *p) { int *q; cudaMalloc(&q, 252); copy<<<1, 64>>>(q, p); }"),
    ]);
    let zeroed = "struct P { long n[3]; int *p; }; __global__ void put(P s) { *s.p = 1; }
        void f() { put<<<1, 1>>>(P{}); }";
    check(&[("put", "fail", zeroed)]);
    let project = project("void f(int *p) { copy<<<1, 64>>>(p + 63, p); }");
    let results = project.results("verify k.cu --kernel copy");
    let repeat = results[0].findings().next().unwrap().repeat.as_ref().unwrap();
    assert!(project.shell(repeat).exits(1).stdout.contains("race"));
}

#[test]
fn the_launch_is_listed_and_flags_replace_it() {
    let project = project("void f(int *p, int s) { if (s >= 2) fill<<<1, 64>>>(p, s); }");
    let results = project.results("verify k.cu --kernel fill");
    assert_eq!(results[0].launch(), Some("<<<1, 64>>> at line 7"));
    assert!(results[0].assumptions.iter().any(|it| it.to_string() == "2 <= stride"), "{results:?}");
    assert_eq!(project.verdicts("verify k.cu --kernel fill --local-size 64"), "fail");
}

#[test]
fn only_an_index_that_memory_gives_or_bounds_is_taken_to_be_in_range() {
    let host = |body| {
        format!(
            "__global__ void k(int *in, int *out) {{ int i = threadIdx.x; {body} }}
            void f(int *p) {{ int *q; cudaMalloc(&q, 256); k<<<1, 64>>>(p, q); }}"
        )
    };
    check(&[
        ("k", "fail", &host("if (in[i]) out[i + 1] = 1;")),
        (
            "k",
            "fail",
            &host("atomicAdd(&out[in[i]], 1); if (in[i] > 0) atomicAdd(&out[2 * i], 1);"),
        ),
        ("k", "pass", &host("if (in[i]) atomicAdd(&out[in[i]], 1);")),
        ("k", "pass", &host("for (int j = i; j < in[0]; j += 64) out[j] = 1;")),
        ("k", "unknown", &host("atomicAdd(&out[__shfl_down_sync(~0u, in[i], 1)], 1);")),
    ]);
}

#[test]
fn a_function_out_of_sight_may_do_anything_unless_it_is_the_runtime_s() {
    let global = |name| {
        format!(
            "int s; extern \"C\" void {name}(); void f(int *p) {{ s = 1; {name}(); fill<<<1, 64>>>(p, s); }}"
        )
    };
    let callback = "static void g(int *p) { fill<<<1, 64>>>(p, 0); }
        extern \"C\" void cudaTimed(void (*)(int *)); void f(int *p) { fill<<<1, 64>>>(p, 1); cudaTimed(g); }";
    let mapped =
        "void f(int *p) { int *h, *d; cudaHostAlloc(&h, 4, 2); cudaHostGetDevicePointer(&d, h, 0);
        *h = 1; copy<<<1, 1>>>(d, p); fill<<<1, 64>>>(p, *h); }";
    let copy = |pointers| {
        format!(
            "void f(int *p) {{ int s = 1; cudaMemcpy({pointers}, 4, 0); fill<<<1, 64>>>(p, s); }}"
        )
    };
    check(&[
        ("fill", "fail", &global("cuda_settings")),
        ("fill", "fail", &global("cudaSettings")),
        ("fill", "pass fail", callback),
        ("fill", "fail", mapped),
        ("fill", "pass", &copy("p, &s")),
        ("fill", "fail", &copy("&s, p")),
    ]);
}

#[test]
fn a_value_that_was_not_followed_shows_no_overrun() {
    let host = |before, launches| {
        format!(
            "__global__ void put(int *p, int at) {{ p[at] = 1; }} {before}
            int main() {{ int *p; cudaMalloc(&p, 400); {launches} put<<<1, 1>>>(p, n); }}"
        )
    };
    check(&[
        ("put", "pass", &host("static int n = 99;", "")),
        ("put", "fail", &host("static int n = 100;", "")),
        ("put", "unknown", &host("static int n = 99;", "scanf(\"%d\", &n);")),
        ("put", "unknown", &host("int n = 99;", "")),
        ("put", "unknown", &host("", "for (int n = 0; n != 100; n++)")),
        ("put", "pass", &host("", "for (int n = 0; n < 100; n++)")),
        ("put", "fail", &host("", "for (int n = 0; n <= 100; n++)")),
    ]);
    let grid = |index| {
        format!(
            "__global__ void put(int *p) {{ p[{index}] = 1; }} int blocks;
            int main() {{ int *p; cudaMalloc(&p, 400); put<<<blocks, 1>>>(p); }}"
        )
    };
    check(&[("put", "unknown", &grid("blockIdx.x")), ("put", "fail", &grid("blockIdx.x + 100"))]);
}

#[test]
fn a_launch_beyond_our_limits_is_not_taken_for_a_dead_path() {
    let host = |guard| {
        format!(
            "void f(int *p, long n) {{ tile<<<1, 64>>>(p); if ({guard}) tile<<<n, 256>>>(p); }}"
        )
    };
    let dead = "void f(int *p, int s) { fill<<<1, 64>>>(p, 1); if (s > 0 && s < 0) fill<<<2, 64>>>(p, s); }";
    check(&[("tile", "pass unknown", &host("n > 1 << 24")), ("fill", "pass", dead)]);
}

#[test]
fn sizes_that_are_arguments_stay_tied_to_them() {
    let cube = "__global__ void cube(int *p, int w, int h) { p[((long)blockIdx.z * h + blockIdx.y) * w + blockIdx.x] = blockIdx.x; }
        void f(int *p, int w, int h, int d) { cube<<<dim3(w, h, d), 1>>>(p, w, h); }";
    let square = "__global__ void square() { __shared__ int t[16][16]; t[threadIdx.y][threadIdx.x] = threadIdx.x; }
        void f() { square<<<1, dim3(outside(), 16)>>>(); }";
    check(&[("cube", "pass", cube), ("square", "unknown", square)]);
}

#[test]
fn pointers_that_a_guard_or_a_long_loop_makes_equal_are_bound_so() {
    let shift = |host| {
        format!(
            "__global__ void shift(int *to, int *from) {{ to[threadIdx.x] = from[threadIdx.x + 1]; }} {host}"
        )
    };
    let rounds = |swap| {
        shift(format!(
            "void f(int *a, int *b) {{ for (int t = 0; t < 999; t++) {{ shift<<<1, 64>>>(b, a); {swap} }} }}"
        ))
    };
    let guarded =
        |guard| shift(format!("void f(int *p, int *q) {{ if ({guard}) shift<<<1, 64>>>(p, q); }}"));
    check(&[
        ("shift", "fail", &guarded("p == q")),
        ("shift", "fail", &guarded("!q")),
        ("shift", "pass", &guarded("q && p != q")),
        ("shift", "pass fail", &rounds("a = b; b = a;")),
        ("shift", "pass", &rounds("int *c = a; a = b; b = c;")),
    ]);
}

#[test]
fn launches_from_other_files_are_not_passed_over() {
    let host = |linkage, call| {
        format!(
            "{linkage} void f(int *p, int s) {{ fill<<<1, 64>>>(p, s); }} int main() {{ int *p; cudaMalloc(&p, 256); f(p, 1); {call} }}"
        )
    };
    check(&[
        ("fill", "pass unknown", &host("", "outside();")),
        ("fill", "pass unknown", &host("extern \"C\" void in_c();", "in_c();")),
        ("fill", "pass unknown", &host("void note(int, ...);", "note(1);")),
        ("fill", "pass unknown", &host("void cudaSetup();", "cudaSetup();")),
        ("fill", "pass", &host("static", "outside();")),
        (
            "fill",
            "pass",
            &host("", "delete new int; puts(cudaGetErrorString(cudaGetLastError()));"),
        ),
    ]);
    let project = project("void f(int *p) { fill<<<1, 64>>>(p, 1); }");
    project.write(
        "z.cu",
        "__global__ void fill(int *, int); void g(int *p) { fill<<<1, 64>>>(p, 0); }",
    );
    assert_eq!(project.verdicts("verify . --kernel fill"), "pass unknown");
    assert_eq!(project.verdicts("verify . --kernel fill --local-size 64"), "fail");
    project.write("z.cu", "#ifndef __CUDA_ARCH__\nvoid g() { undeclared<<<1, 1>>>(); }\n#endif");
    assert_eq!(project.verdicts("verify . --kernel fill"), "pass unknown");
}

#[test]
fn a_barrier_for_the_grid_needs_a_cooperative_launch() {
    let host = |launch| {
        format!(
            "#include <cooperative_groups.h>
            __global__ void wait() {{ cooperative_groups::this_grid().sync(); }} void f() {{ {launch}; }}"
        )
    };
    check(&[
        ("wait", "unknown", &host("wait<<<2, 64>>>()")),
        ("wait", "pass", &host("cudaLaunchCooperativeKernel((void *)wait, 2, 64, 0)")),
    ]);
}

#[test]
fn hip_launches_count() {
    let host = "void f(int *p) { hipLaunchKernelGGL(fill, dim3(1), dim3(64), 0, 0, p, 1); }";
    let project = Project::new(&[("k.hip", &format!("{KERNELS}{host}"))]);
    assert_eq!(project.verdicts("verify k.hip --kernel fill"), "pass");
}
