//! What the prover and the executor rely on in the IR, beyond what a verdict shows.

use std::time::{Duration, Instant};

use kp_front::{Error, Source, Toolchain};
use kp_ir::analysis::Flow;
use kp_ir::{Language, Module, Op, ParamKind, Space, Terminator};

fn source(path: &str, text: &str) -> Source {
    let language = if path.ends_with(".cl") { Language::OpenCl } else { Language::Cuda };
    Source { text: Some(text.into()), ..Source::new(path, language) }
}

fn try_compile(source: &Source) -> Result<Module, Error> {
    Toolchain::find()?.compile(source, Instant::now() + Duration::from_secs(120))
}

fn compile(path: &str, text: &str) -> Module {
    try_compile(&source(path, text)).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn arguments_are_flattened_under_their_source_names() {
    let module = compile(
        "k.cu",
        "struct View { float *rows[2]; bool flip; uint2 size; };
         namespace n { template <int N> __global__ void k(View view, short s) {} }
         template __global__ void n::k<3>(View, short);",
    );
    let kernel = &module.kernels[0];
    assert_eq!(kernel.name, "n::k<3>");
    let params: Vec<_> = kernel.params.iter().map(|param| (&*param.name, param.offset)).collect();
    let view = [("view.rows[0]", 0), ("view.rows[1]", 8), ("view.flip", 16)];
    assert_eq!(params, [view, [("view.size.x", 24), ("view.size.y", 28), ("s", 0)]].concat());
    assert!(matches!(kernel.params[1].kind, ParamKind::Pointer { space: Space::Global, .. }));
    assert!(matches!(kernel.params[3].kind, ParamKind::Scalar(scalar) if !scalar.signed));
    assert_eq!((kernel.arguments[0].size, &*kernel.arguments[0].type_name), (32, "View"));
}

#[test]
fn no_two_parameters_have_one_name() {
    let module = compile(
        "k.cu",
        "struct Base { int n, m; }; struct Derived : Base { int n; };
         template <int> struct Cell { int x[1]; }; struct Tuple : Cell<0>, Cell<1> {};
         template <class... A> __global__ void k(int, int arg0, Derived d, Tuple t, A... rest) {}
         template __global__ void k(int, int, Derived, Tuple, int, int2);",
    );
    let names: Vec<_> = module.kernels[0].params.iter().map(|param| &*param.name).collect();
    let members = "d.Base.n d.m d.n t.Cell.x[0] t.Cell.x_2[0]";
    assert_eq!(names.join(" "), format!("arg0_ arg0 {members} rest[0] rest[1].x rest[1].y"));
}

#[test]
fn a_text_in_place_of_a_file_finds_the_headers_that_the_file_would() {
    for name in ["plain", "semi;colon"] {
        let root = tempfile::Builder::new().prefix(name).tempdir().unwrap();
        let files = [
            ("src/k.cl", ""),
            ("src/own.h", "#define OWN beside\n"),
            ("src/config.h", "#error not beside the header that includes it\n"),
            ("include/own.h", "#error the source's folder comes first\n"),
            ("include/config.h", "#define CONFIG searched\n"),
            ("include/lib/a.h", "#include \"config.h\"\n"),
        ];
        for (path, text) in files.map(|(path, text)| (root.path().join(path), text)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let root = root.path().display();
        let text = "#include \"own.h\"\n#include <lib/a.h>\nkernel void k(int OWN, int CONFIG) {}";
        let flags = ["-iquote", "-I"].map(|flag| format!("{flag}{root}/include")).into();
        let module = try_compile(&Source { flags, ..source(&format!("{root}/src/k.cl"), text) });
        let params = module.unwrap().kernels.remove(0).params;
        assert_eq!([&params[0].name, &params[1].name], ["beside", "searched"]);
    }
}

#[test]
fn helpers_are_inlined_and_structs_leave_memory() {
    let module = compile(
        "k.cu",
        "struct Pair { float a; int b[2]; };
         __device__ Pair swap(Pair p) { return {p.a, {p.b[1], p.b[0]}}; }
         __global__ void k(Pair *all) {
           __syncthreads_or(1);
           all[1] = swap(all[0]);
         }",
    );
    let [function] = module.functions.values().collect::<Vec<_>>()[..] else { panic!("{module}") };
    assert!(function.slots.is_empty(), "{module}");
    let barrier = function.insts().find(|inst| matches!(inst.op, Op::Barrier { .. }));
    assert_eq!(barrier.map(|inst| module.locations[inst.loc].line), Some(4));
    assert_eq!(module.files, ["k.cu"]);
}

#[test]
fn a_choice_between_references_keeps_nothing_in_memory() {
    let module = compile(
        "k.cu",
        "__device__ const int &least(const int &a, const int &b) { return b < a ? b : a; }
         __global__ void k(int *out, int n) { int m = least(n, 7); *out = least(m, out[1]); }",
    );
    assert!(module.functions.values().all(|function| function.slots.is_empty()), "{module}");
}

#[test]
fn jumps_out_of_scopes_go_straight_to_their_targets() {
    let module = compile(
        "k.cl",
        "kernel void k(global int *a, int n) {
           for (int i = 0; i < n && a[i]; i++) {
             int x = a[i];
             if (x == 1) continue;
             if (x == 2) break;
             if (x == 3) return;
             a[i] = 0;
           }
           a[0] = 1;
         }",
    );
    let function = &module.functions[module.kernels[0].function];
    let ends = function.blocks.values().map(|block| &block.terminator);
    assert_eq!(ends.filter(|end| matches!(end, Terminator::Branch(..))).count(), 5, "{module}");
    assert_eq!(Flow::of(function).loops.len(), 1);
    let names: Vec<_> = function.variable_names.iter().map(|(_, name)| name).collect();
    assert_eq!(names, ["i"], "{module}");
}

#[test]
fn calls_that_would_explode_are_kept() {
    let level = |n| format!("int f{n}(global int *a) {{ return f{0}(a) ^ f{0}(a + 1); }}\n", n - 1);
    let levels: String = (1..40).map(level).collect();
    let text = format!(
        "int f0(global int *a) {{ return *a; }}\n{levels}kernel void k(global int *a) {{ f39(a); }}"
    );
    let module = compile("k.cl", &text);
    assert!(module.functions.values().flat_map(|function| function.insts()).count() < 1000);
}

#[test]
fn only_a_variable_that_can_change_loses_its_initial_value() {
    let changing = |module: Module| -> Vec<String> {
        let globals = module.globals.values().filter(|global| global.host_writable);
        globals.map(|global| global.name.clone()).collect()
    };
    let opencl = "global int read[2] = {1, 2}, written = 3;
         kernel void k(int i) { written = read[i]; }";
    assert_eq!(changing(compile("k.cl", opencl)), ["written"]);
    let cuda = "__constant__ int set[2] = {1, 2}; __constant__ const int fixed[2] = {3, 4};
         __global__ void k(int *out) { *out = set[*out] + fixed[*out]; }";
    assert_eq!(changing(compile("k.cu", cuda)), ["set"]);
}

#[test]
fn dynamic_shared_arrays_are_one_object() {
    let text = "extern __shared__ int a[]; extern __shared__ double b[];
         __global__ void k() { a[0] = b[1]; }";
    let module = compile("k.cu", text);
    let shared: Vec<_> =
        module.globals.values().map(|global| (global.size, global.align)).collect();
    assert_eq!(shared, [(None, 8)]);
}

#[test]
fn groups_may_be_partial_only_if_a_later_standard_is_asked_for() {
    for (flags, allowed) in [("", false), ("-cl-std=CL1.2", false), ("-cl-std=CL2.0", true)] {
        let flags = flags.split_whitespace().map(String::from).collect();
        let module = try_compile(&Source { flags, ..source("k.cl", "kernel void k() {}") });
        assert_eq!(module.unwrap().target.allows_partial_groups, allowed);
    }
}

#[test]
fn an_odd_path_and_a_byte_order_mark_change_nothing() {
    let path = "-a \"b\"\\é.cl";
    assert_eq!(compile(path, "\u{feff}kernel void k() {}\r\n").files, [path]);
}

#[test]
fn failures_are_told_apart() {
    let broken = source("k.cu", "__global__ void k(float4 *v) {\n  *v = *v * 2.0f + missing;\n}");
    let Err(Error::Rejected(why)) = try_compile(&broken) else { panic!("it compiled") };
    assert!(why.messages.starts_with("k.cu:2:"), "{why}");

    let crash = source("k.cl", "#pragma clang __debug crash\n");
    assert!(matches!(try_compile(&crash), Err(Error::Crashed { .. })));
    let late = Toolchain::find().unwrap().compile(&source("k.cl", ""), Instant::now());
    assert!(matches!(late, Err(Error::Timeout)));
    let nowhere = Source { cuda_path: Some("no such toolkit".into()), ..broken };
    assert!(matches!(try_compile(&nowhere), Err(Error::NoToolkit(_))));
}

#[test]
fn a_buffer_knows_the_padding_of_its_elements() {
    let module = compile(
        "k.cl",
        "typedef float3 Point;
         typedef struct { char c; int n; } Pair;
         typedef struct { Pair pairs[2]; union { Pair pair; long all; } either; short tail; } Nest;
         kernel void k(global Point *a, global Nest *b, global float4 *c) {}",
    );
    let padding = module.kernels[0].params.iter().map(|param| match &param.kind {
        ParamKind::Pointer { shape, .. } => format!("{:?}", shape.padding),
        _ => unreachable!(),
    });
    assert_eq!(Vec::from_iter(padding), ["[12..16]", "[1..4, 9..12, 26..32]", "[]"]);
}

#[test]
fn an_argument_with_countless_parts_goes_by_its_layout() {
    let union = |level| format!("typedef union {{ U{} a, b; }} U{level};", level - 1);
    let unions: String = (1..=14).map(union).collect();
    let module = compile("k.cl", &format!("typedef int U0; {unions} kernel void k(U14 u) {{}}"));
    let names: Vec<_> = module.kernels[0].params.iter().map(|param| &*param.name).collect();
    assert_eq!(names, ["u"]);
}
