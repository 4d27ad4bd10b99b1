//! Launches that `verify` takes from the host code.

use crate::Project;

/// `put` is safe for `at` from 1 to 8, `tile` for up to 128 threads, and `shift` if its buffers do not
/// overlap. `fill` needs `n` to be a multiple of the block.
const KERNELS: &str = "#include <assert.h>
__global__ void put(int at) { __shared__ int t[8]; t[at - 1] = 1; }
__global__ void shift(int *to, int *from) { to[threadIdx.x] = from[threadIdx.x + 1]; }
__global__ void tile(int *out) { __shared__ int t[128]; t[threadIdx.x] = 1; }
__global__ void look(int *table, int *ids) { __shared__ int t[64]; t[threadIdx.x] = table[ids[threadIdx.x]]; }
__global__ void fill(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] = n; }
int outside(); void change(int *); void hand_over(void (*)(int));
static int *ints(size_t n) { int *p; cudaMalloc(&p, n * sizeof(int)); return p; }
";

fn project(host: &str) -> Project {
    Project::new(&[("k.cu", &format!("{KERNELS}{host}\n"))])
}

/// Each row is a kernel's verdicts, and host code. One project serves all, for its headers.
fn check(kernel: &str, rows: &[(&str, &str)]) {
    let project = project("");
    let wrong = rows.iter().filter_map(|(verdicts, host)| {
        project.write("k.cu", format!("{KERNELS}{host}\n"));
        let found = project.verdicts(&format!("verify k.cu --kernel {kernel}"));
        (found != *verdicts).then(|| format!("{found}, not {verdicts}: {host}"))
    });
    assert_eq!(Vec::from_iter(wrong).join("\n"), "");
}

/// As [`check`], with the body of `main`.
fn check_main(kernel: &str, before: &str, rows: &[(&str, &str)]) {
    let whole = |body| format!("{before}\nint main(int argc, char **argv) {{ {body} }}");
    let hosts = Vec::from_iter(rows.iter().map(|row| whole(row.1)));
    check(kernel, &Vec::from_iter(rows.iter().zip(&hosts).map(|(row, host)| (row.0, &**host))));
}

#[test]
fn guards_are_facts_only_where_they_hold() {
    check(
        "put",
        &[
            ("pass", "void f(int s) { assert(s > 0 && s < 9); put<<<1, 1>>>(s); }"),
            ("pass", "void f(int s) { if (s < 1 || s > 8) return; put<<<1, 1>>>(s); }"),
            ("fail", "void f(int s) { if (s != 1) outside(); put<<<1, 1>>>(s); }"),
            ("fail", "void f(int s) { put<<<1, 1>>>(s); assert(s == 1); }"),
            ("pass", "void f(long s) { assert(s >= 1 && s < 9); put<<<1, 1>>>(s); }"),
            ("fail", "void f(long s) { assert(s >= 1 && s < 10); put<<<1, 1>>>(s); }"),
            ("pass", "void f(int s) { if (s > 0 && s < 0) put<<<1, 1>>>(9); put<<<1, 1>>>(1); }"),
            ("unknown", "bool fits(int); void f(int s) { if (fits(s)) put<<<1, 1>>>(s); }"),
        ],
    );
}

#[test]
fn an_open_value_shows_a_defect_and_a_lost_one_does_not() {
    check_main(
        "put",
        "static int own = 8; int shared = 8;",
        &[
            ("pass", "put<<<1, 1>>>(own + shared - 8);"),
            ("fail", "own++; put<<<1, 1>>>(own);"),
            ("fail", "put<<<1, 1>>>(atoi(argv[1]));"),
            ("fail", "scanf(\"%d\", &own); put<<<1, 1>>>(own);"),
            ("pass", "struct { int a, b; } s = {1, 2}; scanf(\"%d\", &s.a); put<<<1, 1>>>(s.b);"),
            ("pass", "put<<<1, 1>>>(rand() % 8 + 1);"),
            ("fail", "put<<<1, 1>>>(rand() % 9 + 1);"),
            ("unknown", "put<<<1, 1>>>(outside());"),
            ("unknown", "int s = 1; change(&s); put<<<1, 1>>>(s);"),
            ("unknown", "outside(); put<<<1, 1>>>(shared);"),
            (
                "unknown",
                "unsigned s = 1; for (int i = 0; i < 9999999; i++) s = s * s % 7 + 1; put<<<1, 1>>>(s);",
            ),
            (
                "unknown",
                "cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); put<<<1, 1>>>(p.major);",
            ),
            (
                "fail",
                "int s = 1; for (int i = 1; i < argc; i++) if (!strcmp(argv[i], \"-s\")) s = atoi(argv[++i]); put<<<1, 1>>>(s);",
            ),
        ],
    );
}

#[test]
fn an_option_stays_open_however_it_is_parsed() {
    let parser = r#"#include <string.h>
        static int option(int argc, char **argv, const char *name) {
          int value = 1;
          for (int i = 1; i < argc; i++) {
            const char *equals = strchr(argv[i], '=');
            if (equals && equals - argv[i] == strlen(name)) value = atoi(equals + 1);
          }
          return value;
        }"#;
    check_main(
        "put",
        parser,
        &[
            ("fail", r#"put<<<1, 1>>>(option(argc, argv, "at"));"#),
            ("fail", r#"outside(); put<<<1, 1>>>(option(argc, argv, "at"));"#),
            ("pass", r#"put<<<1, 1>>>(strlen("12345678"));"#),
            ("fail", r#"put<<<1, 1>>>(strlen("123456789"));"#),
            ("pass", "if (atoi(argv[1]) == 8) put<<<1, 1>>>(atoi(argv[1]));"),
        ],
    );
}

#[test]
fn each_option_of_getopt_has_its_own_value() {
    let parsed = |launch| {
        format!(
            r#"int a = 1, b = 1, c; char *path = 0;
            while ((c = getopt(argc, argv, "a:b:f:")) != -1)
              if (c == 'a') a = atoi(optarg); else if (c == 'b') b = atoi(optarg); else path = optarg;
            {launch}"#
        )
    };
    let safe = parsed("if (a > 0 && a < 9 && path) put<<<1, 1>>>(a);");
    let project =
        project(&format!("#include <unistd.h>\nint main(int argc, char **argv) {{ {safe} }}"));
    assert_eq!(project.verdicts("verify k.cu --kernel put"), "pass");
    let other = parsed("if (a > 0 && a < 9 && b > 1 && path) put<<<1, 1>>>(b);");
    check_main("put", "#include <unistd.h>", &[("fail", &other)]);
}

#[test]
fn a_loop_leaves_its_variables_with_their_last_values() {
    let rounded = |bytes| {
        format!(
            "int n = atoi(argv[1]), size = 64; while (size < n) size *= 2; fill<<<size / 64, 64>>>(ints({bytes}), n);"
        )
    };
    let counted = |groups| {
        format!(
            "int n = atoi(argv[1]), i = 0; while (i < n) i += 64; if (n > 0) fill<<<{groups}, 64>>>(ints(i), n);"
        )
    };
    let project = project("");
    for (is_safe, body) in [
        (true, rounded("size")),
        (false, rounded("n")),
        (true, counted("i / 64")),
        (false, counted("i / 64 + 1")),
    ] {
        project.write("k.cu", format!("{KERNELS}int main(int, char **argv) {{ {body} }}\n"));
        let found = project.verdicts("verify k.cu --kernel fill");
        assert!(
            if is_safe { found.split(' ').all(|it| it == "pass") } else { found.contains("fail") },
            "{found}: {body}"
        );
    }
}

#[test]
fn a_graph_runs_its_launches_later() {
    let capture = |launch: &str, then: &str| {
        format!(
            "int *d = ints(64); cudaMemset(d, 0, 256); cudaStream_t s; cudaGraph_t g; cudaGraphExec_t e;
             cudaStreamCreate(&s); cudaStreamBeginCapture(s, 0); {launch} cudaStreamEndCapture(s, &g);
             cudaGraphInstantiate(&e, g, 0); {then} cudaGraphLaunch(e, s);"
        )
    };
    let fill = "fill<<<1, 64, 0, s>>>(d, 9);";
    check_main(
        "fill",
        "",
        &[
            ("pass", &capture(fill, "")),
            ("fail", &capture("fill<<<2, 64, 0, s>>>(d, 9);", "")),
            ("unknown pass", &capture(fill, "cudaFree(d);")),
        ],
    );
    let look = "look<<<1, 64, 0, s>>>(ints(1), d);";
    let afterwards = capture(fill, "cudaMemset(d, 0, 256);") + look;
    check_main(
        "look",
        "",
        &[("unknown", &capture(look, "cudaMemset(d, 1, 256);")), ("unknown", &afterwards)],
    );
}

#[test]
fn a_kernel_whose_address_is_only_kept_has_no_further_launch() {
    let kept = "#include <set>\nstatic std::set<void (*)(int)> seen;";
    check(
        "put",
        &[
            ("pass", &format!("{kept} void f() {{ seen.insert(put); put<<<1, 1>>>(1); }}")),
            (
                "unknown pass unknown",
                &format!(
                    "{kept} void f() {{ seen.insert(put); put<<<1, 1>>>(1); }} void g() {{ (*seen.begin())<<<1, 1>>>(9); }}"
                ),
            ),
        ],
    );
}

#[test]
fn a_defect_that_needs_no_lost_value_counts() {
    let kernel = "__global__ void flip(int *x, int n) { __shared__ int t[64]; t[threadIdx.x] = n; if (n > 0) x[threadIdx.x] = t[63 - threadIdx.x]; }";
    check_main("flip", kernel, &[("fail", "flip<<<1, 64>>>(ints(64), outside());")]);
}

#[test]
fn buffers_have_the_sizes_that_the_host_computes() {
    check_main(
        "fill",
        "#include <vector>\nint *from_pool();",
        &[
            ("fail", "int n = atoi(argv[1]); fill<<<(n + 63) / 64, 64>>>(ints(n), n);"),
            (
                "pass",
                "int n = atoi(argv[1]); if (n % 64) return 1; fill<<<n / 64, 64>>>(ints(n), n);",
            ),
            ("pass", "int n = atoi(argv[1]); fill<<<n / 64, 64>>>(ints(n), n);"),
            ("fail", "int n = atoi(argv[1]); fill<<<n / 64, 64>>>(ints(n) + 1, n);"),
            (
                "pass",
                "int n = atoi(argv[1]), k = atoi(argv[2]); if (k >= 0) fill<<<n, 64>>>(ints(64L * n + k) + k, n);",
            ),
            ("fail", "int n = atoi(argv[1]); fill<<<ceil(n / 64.0f), 64>>>(ints(n), n);"),
            ("pass", "int n = atoi(argv[1]), side = sqrt(n); fill<<<side, side>>>(ints(n), n);"),
            (
                "pass",
                "std::vector<int> v(atoi(argv[1])); fill<<<v.size(), 1>>>(ints(v.size()), 0);",
            ),
            (
                "fail",
                "std::vector<int> v(atoi(argv[1])); fill<<<v.size() + 1, 1>>>(ints(v.size()), 0);",
            ),
            (
                "pass",
                "std::vector<int> v; for (int i = 0; i < 6400; i++) v.push_back(i); fill<<<100, 64>>>(ints(v.size()), 0);",
            ),
            (
                "fail",
                "std::vector<int> v; for (int i = 1; i < 6400; i++) v.push_back(i); fill<<<100, 64>>>(ints(v.size()), 0);",
            ),
            (
                "pass",
                "cudaPitchedPtr p; cudaMalloc3D(&p, make_cudaExtent(256, 2, 3)); fill<<<6, 64>>>((int *)p.ptr, 0);",
            ),
            (
                "fail",
                "cudaPitchedPtr p; cudaMalloc3D(&p, make_cudaExtent(256, 2, 3)); fill<<<13, 64>>>((int *)p.ptr, 0);",
            ),
            ("unknown", "fill<<<1, 64>>>(ints(outside() - outside()), 0);"),
            ("unknown", "fill<<<1, 64>>>(ints(outside()), 0);"),
            ("unknown", "fill<<<1, 64>>>(from_pool(), 0);"),
            ("unknown", "fill<<<outside(), 64>>>(ints(4096), 0);"),
        ],
    );
}

#[test]
fn memory_that_a_kernel_cannot_use_is_a_defect() {
    check_main(
        "fill",
        "__device__ int on_device[64]; __managed__ int managed[64];",
        &[
            ("fail", "int *p = ints(64); cudaFree(p); fill<<<1, 64>>>(p, 0);"),
            ("fail pass", "int *p = ints(64); if (argc > 1) cudaFree(p); fill<<<1, 64>>>(p, 0);"),
            (
                "pass fail",
                "int *p = ints(64); for (int i = 0; i < 99; i++) { fill<<<1, 64>>>(p, 0); cudaFree(p); }",
            ),
            (
                "pass",
                "for (int i = 0; i < 99; i++) { int *p = ints(64); fill<<<1, 64>>>(p, 0); cudaFree(p); }",
            ),
            ("fail", "int p[64]; fill<<<1, 64>>>(p, 0);"),
            ("fail", "fill<<<1, 64>>>(new int[64], 0);"),
            ("pass", "int *p = new int[64]; cudaHostRegister(p, 256, 0); fill<<<1, 64>>>(p, 0);"),
            ("pass", "int *p; cudaMallocHost(&p, 256); fill<<<1, 64>>>(p, 0);"),
            ("fail", "fill<<<1, 64>>>(nullptr, 0);"),
            ("fail", "int *p = ints(64); cudaDeviceReset(); fill<<<1, 64>>>(p, 0);"),
            (
                "fail",
                "int *p = new int[64]; cudaHostRegister(p, 256, 0); cudaHostUnregister(p); fill<<<1, 64>>>(p, 0);",
            ),
            ("fail", "fill<<<1, 64>>>(on_device, 0);"),
            (
                "pass",
                "int *p; cudaGetSymbolAddress((void **)&p, on_device); fill<<<1, 64>>>(p, 0);",
            ),
            ("pass", "fill<<<1, 64>>>(managed, 0);"),
        ],
    );
    let host = "#include <vector>\nvoid f(std::vector<int> &v) { fill<<<1, 1>>>(v.data(), 0); }";
    check("fill", &[("fail", host)]);
}

#[test]
fn a_launch_that_the_runtime_refuses_is_a_defect() {
    let stage =
        "#include <string>\n__global__ void stage() { extern __shared__ int s[]; s[0] = 1; }";
    let raise = "cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);";
    check_main(
        "stage",
        stage,
        &[
            ("fail", "stage<<<1, dim3(64, 32), 4>>>();"),
            ("fail", "stage<<<100 / 256, 1, 4>>>();"),
            ("fail", "stage<<<dim3(1, 65536), 1, 4>>>();"),
            ("fail", "stage<<<1, 1, 65536>>>();"),
            ("pass", &format!("{raise} stage<<<1, 1, 65536>>>();")),
            ("fail", &format!("{raise} stage<<<1, 1, 65537>>>();")),
            (
                "fail",
                &format!(
                    "{} stage<<<1, 1, 65536>>>();",
                    raise.replace("MaxDynamicSharedMemorySize", "PreferredSharedMemoryCarveout")
                ),
            ),
            ("pass", "stage<<<1, atoi(argv[1]), 4>>>();"),
            ("fail pass", "stage<<<1, argc > 1 ? atoi(argv[1]) : 2048, 4>>>();"),
            ("fail pass", "stage<<<256, (atoi(argv[1]) + 255) / 256, 4>>>();"),
            ("pass", "stage<<<dim3(1, std::stoi(argv[1])), 1, 4>>>();"),
            ("fail pass", "stage<<<1, min(atoi(argv[1]), 2048), 4>>>();"),
            ("unknown pass", "stage<<<1, outside(), 4>>>();"),
        ],
    );
}

#[test]
fn each_distinct_launch_has_a_result() {
    check_main(
        "tile",
        "#include <vector>",
        &[
            (
                "pass pass fail",
                "int sizes[] = {64, 128, 64, 256}; for (int n : sizes) tile<<<1, n>>>(0);",
            ),
            ("pass fail", "for (int n : std::vector<int>{128, 256}) tile<<<1, n>>>(0);"),
            ("pass pass fail", "for (int n = 64; n <= 256; n *= 2) tile<<<1, n>>>(0);"),
            ("pass fail", "tile<<<1, argc < 9 ? 128 : 256>>>(0);"),
            ("pass", "switch (int n = outside()) { case 128: tile<<<1, n>>>(0); }"),
            ("fail", "switch (int n = outside()) { case 160: tile<<<1, n>>>(0); }"),
            ("pass", "tile<<<1, min(atoi(argv[1]), 128)>>>(0);"),
            (
                "pass fail",
                "try { tile<<<1, 64>>>(0); if (argc > 1) throw 1; } catch (int) { tile<<<1, 256>>>(0); }",
            ),
        ],
    );
}

#[test]
fn a_long_loop_is_covered_by_its_counter() {
    check_main(
        "put",
        "",
        &[
            ("pass pass", "for (int i = 0; i < 8000; i += 5) put<<<1, 1>>>(i / 1000 + 1);"),
            ("pass fail", "for (int i = 0; i <= 8000; i += 5) put<<<1, 1>>>(i / 1000 + 1);"),
            (
                "pass pass",
                "for (int i = 0, j = 7999; i < 8000; i++, j--) put<<<1, 1>>>(j / 1000 + 1);",
            ),
            ("pass unknown", "for (int i = 1; outside(); i++) put<<<1, 1>>>(i);"),
        ],
    );
    let rounds = |swap| {
        format!(
            "int *a = ints(65), *b = ints(65), *both[] = {{a, b}}, k = 0; for (int t = 0; t < atoi(argv[1]); t++) {{ {swap} }}"
        )
    };
    check_main(
        "shift",
        "",
        &[
            ("pass", &rounds("shift<<<1, 64>>>(b, a); int *c = a; a = b; b = c;")),
            ("pass fail", &rounds("shift<<<1, 64>>>(b, a); a = b;")),
            ("pass", &rounds("shift<<<1, 64>>>(both[k], both[1 - k]); k = 1 - k;")),
            ("pass", &rounds("shift<<<1, 64>>>(both[t % 2], both[(t + 1) % 2]);")),
        ],
    );
}

#[test]
fn launches_of_every_form_count() {
    let arguments = "int at = 9; void *arguments[] = {&at};";
    let config = "cudaLaunchConfig_t config = {}; config.gridDim = 1; config.blockDim = 1;";
    let handed = "static void f(int s) { put<<<1, 1>>>(s); }\nstruct B { virtual void go() { f(1); } }; struct D : B { void go() { f(9); } };";
    check_main(
        "put",
        handed,
        &[
            ("fail", &format!("{arguments} cudaLaunchKernel(put, 1, 1, arguments);")),
            ("pass", &format!("{config} cudaLaunchKernelEx(&config, put, 8);")),
            ("fail", &format!("{config} cudaLaunchKernelEx(&config, put, 9);")),
            ("fail", "void (*table[])(int) = {nullptr, put}; table[1]<<<1, 1>>>(9);"),
            ("fail", "B *b = new D; b->go();"),
            ("pass", "B *b = new B; b->go();"),
            ("pass unknown", "f(1); hand_over(f);"),
        ],
    );
    let host = "void f() { hipLaunchKernelGGL(put, dim3(1), dim3(1), 0, 0, 1); }";
    let project =
        Project::new(&[("k.hip", &format!("{}{host}", KERNELS.replace("cudaM", "hipM")))]);
    assert_eq!(project.verdicts("verify k.hip --kernel put"), "pass");
}

#[test]
fn memory_holds_what_the_host_put_there() {
    let filled = |count, value| {
        format!(
            "int *h = new int[{count}], *d = ints({count}); for (int i = 0; i < {count}; i++) h[i] = {value}; cudaMemcpy(d, h, 4 * {count}, cudaMemcpyHostToDevice); look<<<1, 64>>>(ints(8), d);"
        )
    };
    check_main(
        "look",
        "",
        &[
            ("pass", &filled(64, "i / 8")),
            ("fail", &filled(64, "i / 7")),
            ("pass", &filled(999999, "i % 8")),
            ("pass", &filled(999999, "rand() % 8")),
            ("unknown", &filled(999999, "outside()")),
            ("pass", "int *d = ints(64); cudaMemset(d, 0, 256); look<<<1, 64>>>(ints(1), d);"),
            ("fail", "int *d = ints(64); cudaMemset(d, 1, 256); look<<<1, 64>>>(ints(8), d);"),
            ("unknown", "int *d = ints(64); fill<<<1, 64>>>(d, 0); look<<<1, 64>>>(ints(8), d);"),
            (
                "pass",
                "int *d; cudaMallocManaged(&d, 256); for (int i = 0; i < 64; i++) d[i] = 7; look<<<1, 64>>>(ints(8), d);",
            ),
        ],
    );
    let kernel = "__constant__ int count; __global__ void clear(int *x) { if (threadIdx.x < count) x[threadIdx.x] = 0; }";
    let set = |value| {
        format!(
            "int n = atoi(argv[1]), m = {value}; cudaMemcpyToSymbol(count, &m, 4); if (n > 0) clear<<<1, 64>>>(ints(n));"
        )
    };
    check_main("clear", kernel, &[("pass", &set("n")), ("fail", &set("n + 1"))]);
}

#[test]
fn pointers_are_bound_as_the_host_passes_them() {
    check(
        "shift",
        &[
            ("fail", "void f(int *p) { shift<<<1, 64>>>(p, p); }"),
            ("pass", "void f(int *p) { shift<<<1, 64>>>(p, p + 64); }"),
            ("fail", "void f(int *p, int *q) { if (p == q) shift<<<1, 64>>>(p, q); }"),
            ("fail", "void f(int *p, int *q) { if (!q) shift<<<1, 64>>>(p, q); }"),
            ("pass", "void f(int *p, int *q) { if (q && p != q) shift<<<1, 64>>>(p, q); }"),
            ("pass", "void f(int *p, int n) { if (n >= 64) shift<<<1, 64>>>(p, p + n); }"),
        ],
    );
    let zeroed = "struct P { long n[3]; int *p; }; __global__ void set(P s) { *s.p = 1; }
        void f() { set<<<1, 1>>>(P{}); }";
    check("set", &[("fail", zeroed)]);
}

#[test]
fn run_repeats_a_defect_that_needs_the_host_s_values() {
    let wide = "__global__ void wide(int *x) { *(int4 *)x = {}; }";
    for (host, kind) in [
        ("void f(int *p) { shift<<<1, 64>>>(p + 63, p); }".to_owned(), "race"),
        ("void f(int n) { if (n > 9) fill<<<1, 64>>>(ints(n) + n / 2, n); }".to_owned(), "bounds"),
        (format!("{wide} void f() {{ wide<<<1, 1>>>(ints(8) + 1); }}"), "misaligned"),
        ("void f() { int h[64] = {9}, *d = ints(64); cudaMemcpy(d, h, 256, cudaMemcpyHostToDevice); look<<<1, 64>>>(ints(8), d); }".to_owned(), "bounds"),
    ] {
        let project = project(&host);
        let results = project.results("verify k.cu");
        let mut launched = results.iter().filter(|outcome| outcome.launch().is_some());
        let finding = launched.next().unwrap().findings().next().expect(&host);
        let again = project.shell(&format!("{} --format json", finding.repeat.as_ref().unwrap()));
        assert!(again.exits(1).stdout.contains(&format!("\"{kind}\"")), "{host}");
    }
}

#[test]
fn flags_replace_what_they_name_and_keep_the_rest() {
    let project = project("void f(int n) { if (n >= 2) fill<<<(n + 63) / 64, 64>>>(ints(n), n); }");
    for (flags, verdicts) in [
        ("", "fail"),
        ("--arg n=128", "pass"),
        ("--arg n=128 --local-size 128", "fail"),
        ("--arg n=100 --buffer x=512", "pass"),
        ("--assume 'n % 64 == 0'", "pass"),
        ("--no-host --local-size 64 --num-groups 2", "pass"),
    ] {
        assert_eq!(
            project.verdicts(&format!("verify k.cu --kernel fill {flags}")),
            verdicts,
            "{flags}"
        );
    }
    let results = project.results("verify k.cu --kernel fill --assume 'n % 64 == 0'");
    assert_eq!(results[0].launch(), Some("<<<*, 64>>> at line 9"));
    assert!(results[0].assumptions.iter().any(|it| it.to_string() == "2 <= n"), "{results:?}");
    let entry = "version = 1\n[[kernel]]\nname = 'fill'\nlocal-size = 64\nnum-groups = 2\n";
    project.write("kernelproof.toml", entry);
    assert_eq!(project.verdicts("verify k.cu --kernel fill"), "fail");
    project.write("kernelproof.toml", format!("{entry}host = false\n"));
    assert_eq!(project.verdicts("verify k.cu --kernel fill"), "pass");
}

#[test]
fn large_sizes_can_be_asked_for_in_the_project_s_file() {
    let source = "__global__ void clear(char *x, long n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i] = 0; }
        void f(char *x, long n) { clear<<<(n + 255) / 256, 256>>>(x, n); }";
    let project = Project::new(&[("k.cu", source)]);
    for (keys, verdict) in [
        ("", "pass"),
        ("large = true", "fail"),
        ("[[kernel]]\nname = \"clear\"\nlarge = true", "fail"),
    ] {
        project.write("kernelproof.toml", format!("version = 1\n{keys}\n"));
        assert_eq!(project.verdicts("verify k.cu"), verdict, "{keys}");
    }
}

#[test]
fn a_launcher_that_main_never_gets_through_keeps_its_guards() {
    let host = |most| {
        format!(
            "void f(int s) {{ assert(s > 0 && s <= {most}); put<<<1, 1>>>(s); }} int main() {{ f(99); }}"
        )
    };
    check("put", &[("pass", &host(8)), ("fail", &host(9))]);
}

#[test]
fn a_file_that_is_not_given_may_call_a_launcher() {
    let host = |linkage, call| {
        format!("{linkage} void f(int s) {{ put<<<1, 1>>>(s); }} int main() {{ f(1); {call} }}")
    };
    check(
        "put",
        &[
            ("pass unknown", &host("", "outside();")),
            ("pass unknown", &host("extern \"C\" void in_c();", "in_c();")),
            ("pass unknown", &host("void note(int, ...);", "note(1);")),
            ("pass unknown", &host("void cudaSetup();", "cudaSetup();")),
            ("pass", &host("static", "outside();")),
            ("pass", &host("", "delete new int; puts(cudaGetErrorString(cudaGetLastError()));")),
        ],
    );
}

#[test]
fn a_folder_is_one_program_for_each_main() {
    let project = project("extern \"C\" void f(int s) { put<<<1, 1>>>(s); }");
    let verdicts = || project.verdicts("verify . --kernel put");
    assert_eq!(verdicts(), "fail");
    project.write("main.c", "void f(int); int main() { f(8); }");
    assert_eq!(verdicts(), "pass");
    project.write("main.c", "void f(int); int main() { f(9); }");
    assert_eq!(verdicts(), "fail");
    project.write("other.cpp", "extern \"C\" void f(int); int main() { f(1); }");
    assert_eq!(verdicts(), "fail pass");
    assert_eq!(project.verdicts("verify k.cu other.cpp --kernel put"), "pass");
    project.write("main.c", "int main() { f(does not compile); }");
    project.write("other.cpp", "");
    assert_eq!(verdicts(), "unknown");
    project.write("main.c", "");
    project.write("z.cu", "__global__ void put(int); void g() { put<<<1, 1>>>(2); }");
    assert_eq!(verdicts(), "fail pass");
    assert_eq!(project.verdicts("verify z.cu"), "unknown");
}

#[test]
fn the_default_launch_does_not_stand_in_for_one_that_was_missed() {
    let project = project("#ifndef __CUDA_ARCH__\nvoid f() { undeclared<<<1, 1>>>(); }\n#endif");
    assert_eq!(project.verdicts("verify k.cu --kernel put"), "unknown");
    assert_eq!(project.verdicts("verify k.cu --kernel fill"), "unknown");
    assert_eq!(project.verdicts("verify k.cu --kernel put --no-host"), "fail");
}

#[test]
fn a_launch_beyond_our_limits_is_not_taken_for_a_dead_path() {
    let host =
        "void f(int *p, long n) { tile<<<1, 64>>>(p); if (n > 1 << 24) tile<<<n, 256>>>(p); }";
    check("tile", &[("pass unknown", host)]);
}

#[test]
fn sizes_that_are_arguments_stay_tied_to_them() {
    let cube = "__global__ void cube(int *p, int w, int h) { p[((long)blockIdx.z * h + blockIdx.y) * w + blockIdx.x] = blockIdx.x; }
        void f(int *p, int w, int h, int d) { cube<<<dim3(w, h, d), 1>>>(p, w, h); }";
    check("cube", &[("pass", cube)]);
}

#[test]
fn a_barrier_for_the_grid_needs_a_cooperative_launch() {
    let wait = "#include <cooperative_groups.h>
        __global__ void wait() { cooperative_groups::this_grid().sync(); }";
    check_main(
        "wait",
        wait,
        &[
            ("unknown", "wait<<<2, 64>>>();"),
            ("pass", "cudaLaunchCooperativeKernel((void *)wait, 2, 64, 0);"),
        ],
    );
}

#[test]
fn an_enum_that_the_host_computes_may_be_no_enumerator() {
    let kernel =
        "enum Side { A, B, C, D }; __global__ void edge(Side s) { __shared__ int t[4]; t[s] = 1; }";
    check_main(
        "edge",
        kernel,
        &[
            ("pass", "edge<<<1, 1>>>(D);"),
            ("fail", "edge<<<1, 1>>>((Side)4);"),
            ("pass fail", "for (int i = 0; i <= 4000; i++) edge<<<1, 1>>>((Side)(i / 1000));"),
        ],
    );
}

#[test]
fn no_requirement_excuses_the_program_s_defaults() {
    let kernel = "#include <unistd.h>
        __global__ void square(char *x, int n) { x[(n - 1) * n] = 0; }";
    let launch = "char *x; cudaMalloc(&x, 1L * n * n); square<<<1, 1>>>(x, n);";
    let by_place = |n| format!("int n = argc > 1 ? atoi(argv[1]) : {n}; {launch}");
    let by_name = |n| {
        format!(r#"int n = {n}; while (getopt(argc, argv, "n:") != -1) n = atoi(optarg); {launch}"#)
    };
    check_main(
        "square",
        kernel,
        &[
            ("pass", &by_place(5000)),
            ("fail", &by_place(50000)),
            ("pass", &by_name(5000)),
            ("fail", &by_name(50000)),
        ],
    );
}

#[test]
fn samples_of_what_was_lost_make_no_defect() {
    let letters = "__global__ void count(int *bins, int *text) { atomicAdd(&bins[text[threadIdx.x] - 'A'], 1); }";
    let host =
        "int *text = ints(64); fill<<<1, 64>>>(text, 'C'); count<<<1, 64>>>(ints(26), text);";
    check_main(
        "count",
        letters,
        &[("unknown", host), ("fail", &host.replace("count<<<1, 64", "count<<<1, 65"))],
    );
    check_main("put", "", &[("unknown", "int s = outside(); if (s > 8) put<<<1, 1>>>(s);")]);
    let passes = "int n = atoi(argv[1]), *a = ints(n), *b = ints((n + 255) / 256);
        while (n > 1) { int g = (n + 255) / 256; guarded<<<g, 256>>>(a, n); int *c = a; a = b; b = c; n = g; }";
    let guarded = "__global__ void guarded(int *x, int n) { int i = blockIdx.x * 256 + threadIdx.x; if (i < n) x[i] = 0; }";
    check_main("guarded", guarded, &[("pass unknown unknown", passes)]);
}

#[test]
fn a_test_of_a_pointer_s_alignment_is_followed() {
    let wide = "__global__ void wide(int *x) { *(int4 *)x = {}; }";
    let host = |unit| {
        format!(
            "int *p = ints(64) + (atoi(argv[1]) & 15); if ((size_t)p % {unit} == 0) wide<<<1, 1>>>(p);"
        )
    };
    check_main("wide", wide, &[("pass", &host(16)), ("fail", &host(8))]);
}
