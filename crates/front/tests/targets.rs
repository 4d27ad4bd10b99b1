//! What a source sees of its target, which targets differ for it, and its kernel templates.

use std::time::{Duration, Instant};

use kp_front::{Source, Toolchain};
use kp_ir::Arch;

fn soon() -> Instant {
    Instant::now() + Duration::from_secs(300)
}

fn source(arch: &str, flags: &str, text: &str) -> Source {
    let arch = arch.parse().unwrap_or(Arch::OpenCl);
    let flags = flags.split_whitespace().map(String::from).collect();
    Source { text: Some(text.into()), arch, flags, ..Source::new("k.src", arch.language()) }
}

/// Compiles only if the preprocessor finds `condition` true.
fn holds(arch: &str, flags: &str, condition: &str, code: &str) -> kp_ir::Module {
    let text = format!("#if !({condition})\n#error\n#endif\n{code}");
    let compiled = Toolchain::find().unwrap().compile(&source(arch, flags, &text), soon());
    compiled.unwrap_or_else(|error| panic!("{arch}: {error}"))
}

#[test]
fn the_macros_are_those_of_nvcc() {
    let always = "__NVCC__ && __CUDACC__ && __CUDACC_VER_MAJOR__ == 12 && !defined(__CUDA__)";
    holds(
        "sm_80",
        "",
        &format!("{always} && __CUDA_ARCH__ == 800 && __CUDA_ARCH_LIST__ == 800"),
        "",
    );
    holds("sm_90a", "", "__CUDA_ARCH__ == 900 && __CUDA_ARCH_FEAT_SM90_ALL", "");
    let blackwell = "__CUDA_ARCH__ == 1200 && __CUDACC_VER_MINOR__ >= 8";
    holds("sm_120", "", &format!("{blackwell} && !defined(__CUDA_ARCH_FEAT_SM120_ALL)"), "");
    let host = "#if defined(__CUDA_ARCH__) || __CUDA_ARCH_LIST__ != 800\n#error\n#endif";
    Toolchain::find().unwrap().host_assembly(&source("sm_80", "", host), soon()).unwrap();
}

#[test]
fn the_macros_and_the_wavefront_are_those_of_hipcc() {
    let not_nvidia = "!defined(__CUDA_ARCH__) && !defined(__NVCC__) && !defined(__NVPTX__)";
    for (arch, flags, family, lanes) in [
        ("gfx942", "", "__GFX9__", 64),
        ("gfx1100", "", "__GFX11__", 32),
        ("gfx1100", "-mwavefrontsize64", "__GFX11__", 64),
    ] {
        let condition = format!("__AMDGCN__ && __{arch}__ && {family} && {not_nvidia}");
        let module =
            holds(arch, flags, &condition, &format!("static_assert(warpSize == {lanes});"));
        assert_eq!(module.target.warp_size, lanes);
    }
}

#[test]
fn opencl_is_version_1_2_unless_a_flag_or_the_source_needs_more() {
    let fence = "kernel void k() { work_group_barrier(CLK_LOCAL_MEM_FENCE); }";
    let old = "#if __OPENCL_C_VERSION__ == 120\nkernel void old() {}\n#endif\n";
    assert_eq!(holds("", "", "1", old).kernels.len(), 1);
    assert_eq!(holds("", "", "1", &format!("{old}{fence}")).kernels.len(), 2);
    assert_eq!(holds("", "-cl-std=CL2.0", "1", old).kernels.len(), 0);
    holds("", "", "__OPENCL_C_VERSION__ >= 200", fence);
}

fn targets(text: &str, deadline: Instant) -> String {
    let found = Toolchain::find().unwrap().survey_targets(&source("sm_80", "", text), deadline);
    Vec::from_iter(found.unwrap().distinct.iter().map(Arch::to_string)).join(" ")
}

#[test]
fn a_source_that_cannot_tell_targets_apart_starts_no_process() {
    let text = "#include <cuda_fp16.h>\n#ifdef __CUDA_ARCH__\nint x;\n#endif";
    assert_eq!(targets(text, Instant::now()), "sm_80");
}

#[test]
fn each_different_text_has_one_target() {
    let under = |test: &str, code: &str| format!("#if {test}\n{code}\n#endif\n");
    let hopper = under("__CUDA_ARCH__ >= 900", "int a;");
    assert_eq!(targets(&hopper, soon()), "sm_80 sm_90");
    let specific = under("defined(__CUDA_ARCH_FEAT_SM90_ALL)", "int b;");
    assert_eq!(targets(&(hopper.clone() + &specific), soon()), "sm_80 sm_90 sm_90a");
    assert_eq!(targets(&under("__CUDA_ARCH__ >= 900", "#define UNUSED"), soon()), "sm_80");
    assert_eq!(targets(&under("__CUDA_ARCH__ / 100 == 12", "int c;"), soon()), "sm_80 sm_120");
    assert_eq!(targets(&under("__CUDA_ARCH__ < 900", "#error too old"), soon()), "sm_90");
}

#[test]
fn a_test_in_a_header_or_a_flag_counts() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("own.h"), "#if IS_OLD\nint old;\n#endif").unwrap();
    let flags = format!("-I{} -DIS_OLD=(__CUDA_ARCH__<800)", folder.path().display());
    let source = source("sm_80", &flags, "#include <own.h>");
    let found = Toolchain::find().unwrap().survey_targets(&source, soon()).unwrap().distinct;
    assert_eq!(found, ["sm_80", "sm_70"].map(|name| name.parse::<Arch>().unwrap()));
}

fn templates(text: &str, deadline: Instant) -> Vec<(String, u32, bool)> {
    let (toolchain, source) = (Toolchain::find().unwrap(), source("sm_80", "", text));
    let module = toolchain.compile(&source, soon()).unwrap();
    let found = toolchain.kernel_templates(&source, &module, deadline).unwrap();
    found.into_iter().map(|found| (found.name, found.line, found.has_instance)).collect()
}

#[test]
fn templates_that_all_have_an_instance_start_no_process() {
    let text = "__global__ void plain() {}
        namespace n { template <class T, int N = int{}> __global__ void __launch_bounds__(32)
        made(T *) {} }
        void launch() { n::made<int><<<1, 1>>>(0); }";
    assert_eq!(templates(text, Instant::now()), [("made".into(), 3, true)]);
}

#[test]
fn a_template_without_an_instance_is_found_wherever_it_comes_from() {
    let text = "template <class T> __global__ void declared(T);
        template <class T> __global__ void special(T) {}
        template <> __global__ void special<int>(int) {}
        #if 0
        template <class T> __global__ void hidden(T) {}
        #endif
        #define KERNEL(name) template <class T> __global__ void name(T) {}
        KERNEL(first) KERNEL(second)
        template __global__ void second(int);";
    let expected = [("special", 2, false), ("first", 8, false), ("second", 8, true)];
    assert_eq!(
        templates(text, soon()),
        expected.map(|(name, line, made)| (name.into(), line, made))
    );
}

#[test]
fn braces_in_a_templates_head_do_not_hide_it() {
    let text = "struct Size { int x, y; };
        template <class T> struct Before { T x; };
        namespace n { template <class T> void before(T) {} } __global__ void plain() {}
        template <Size S = Size{1, 2}> __global__ void sized() {}
        template <class T> requires requires(T a) { a + a; } __global__ void sum(T) {}";
    let (toolchain, source) = (Toolchain::find().unwrap(), source("sm_80", "-std=c++20", text));
    let module = toolchain.compile(&source, soon()).unwrap();
    let found = toolchain.kernel_templates(&source, &module, soon()).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|it| &it.name)), ["sized", "sum"]);
}
