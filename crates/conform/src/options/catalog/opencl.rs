//! OpenCL's build options. A driver's compiled code is opaque, so they show in logs and results.

use kp_driver::opencl::status::{CL_INVALID_BUILD_OPTIONS, CL_INVALID_LINKER_OPTIONS};

use super::{
    CALLS, DEFINED, FLUSHES, HAS_VALUE, LACKS_HEADER, MISROUNDS_DIVISION, MISROUNDS_ROOT,
    fusing_input,
};
use crate::options::row::{Catalog, Need, Row, Stage, row};
use crate::options::sign::{Sign, Test};

pub(in crate::options) const OPENCL: Catalog = Catalog {
    manual: "the OpenCL API specification, Compiler Options and Linker Options",
    prelude: "\
#define PROBE(name) kernel void name(global int *out, global const float *in)
#define DEVICE
#define BITS(x) as_int(x)
",
    sections: &[PREPROCESSOR, LANGUAGE, MATH, OPTIMISATION, DIAGNOSTICS, LINKING],
};

const PLAIN: &str = "PROBE(plain) { ANSWER(1); }\n";
const REJECTS_PLAIN: Sign =
    Sign { says: "the build fails", source: PLAIN, test: Test::Rejected("") };

const PREPROCESSOR: &[Row] = &[
    row("define", &["-D", "VALUED_MACRO=42"], &[HAS_VALUE.yes()]),
    row("define-plain", &["-D", "PLAIN_MACRO"], &[DEFINED.yes()]),
    row("header-folder", &["-I", "{headers}"], &[LACKS_HEADER.no()]),
];

/// OpenCL C 1.1 need not define the macro.
const IS_1_1: Sign = condition!("the language is 1.1", "is_1_1", "__OPENCL_C_VERSION__ + 0 <= 110");
const IS_1_2: Sign = condition!("the language is 1.2", "is_1_2", "__OPENCL_C_VERSION__ + 0 == 120");
const IS_2_0: Sign = condition!("the language is 2.0", "is_2_0", "__OPENCL_C_VERSION__ + 0 == 200");
const IS_3_0: Sign = condition!("the language is 3.0", "is_3_0", "__OPENCL_C_VERSION__ + 0 == 300");
const KEEPS_ARGUMENTS: Sign = Sign {
    says: "the driver knows the arguments' names",
    source: PLAIN,
    test: Test::KeepsArguments("plain"),
};
const REFUSES_PARTIAL_GROUP: Sign = Sign {
    says: "the device refuses 3 work-items in groups of 2",
    source: "PROBE(partial_group) { if (get_global_id(0) == 0) ANSWER(1); }\n",
    test: Test::RefusesLaunch("partial_group", 3, 2),
};

macro_rules! compiles {
    ($major:literal, $minor:literal) => {
        Need::Device(
            |device| device.languages.contains(&($major, $minor)),
            concat!("the device has no OpenCL C ", $major, ".", $minor),
        )
    };
}

const LANGUAGE: &[Row] = &[
    // Several options are newer than this language, and need not work with it.
    row("std-1.1", &["-cl-std=CL1.1"], &[IS_1_1.yes()]).alone().needs(compiles!(1, 1)),
    row("std-1.2", &["-cl-std=CL1.2"], &[IS_1_2.yes()])
        .instead(&["-cl-std=CL1.1"])
        .needs(compiles!(1, 2)),
    row("std-2.0", &["-cl-std=CL2.0"], &[IS_2_0.yes()]).setting("std-1.2").needs(compiles!(2, 0)),
    row("std-3.0", &["-cl-std=CL3.0"], &[IS_3_0.yes()]).setting("std-1.2").needs(compiles!(3, 0)),
    row("std-default", &[], &[IS_3_0.no()])
        .instead(&["-cl-std=CL3.0"])
        .alone()
        .needs(compiles!(3, 0)),
    row("std-unsupported", &["-cl-std=CL2.0"], &[REJECTS_PLAIN.yes()]).alone().needs(Need::Device(
        |device| !device.languages.contains(&(2, 0)),
        "the device has OpenCL C 2.0",
    )),
    row(
        "uniform-groups",
        &["-cl-std=CL2.0", "-cl-uniform-work-group-size"],
        &[REFUSES_PARTIAL_GROUP.yes()],
    )
    .instead(&["-cl-std=CL2.0"])
    .alone()
    .needs(Need::Device(
        |device| device.has_partial_groups && device.languages.contains(&(2, 0)),
        "the device has no partial groups in OpenCL C 2.0",
    )),
    row("kernel-arg-info", &["-cl-kernel-arg-info"], &[KEEPS_ARGUMENTS.yes()])
        // Some drivers keep the information if they get no option at all.
        .instead(&["-w"])
        .needs(Need::Device(|device| device.version >= (1, 2), "the option needs OpenCL 1.2")),
];

const SINGLE_CONSTANTS: Sign = Sign {
    says: "the literal 1.0 is a float",
    source: "#pragma OPENCL EXTENSION cl_khr_fp64 : enable
PROBE(literal) { ANSWER(sizeof(1.0) == sizeof(float)); }
",
    test: Test::Constant("literal"),
};
const ANNOUNCES_FAST_MATH: Sign =
    condition!("__FAST_RELAXED_MATH__ is defined", "relaxed", "defined(__FAST_RELAXED_MATH__)");
const ANNOUNCES_FINITE_MATH: Sign =
    condition!("__FINITE_MATH_ONLY__ is 1", "finite", "__FINITE_MATH_ONLY__ + 0 == 1");
const FUSES_UNASKED: Sign = Sign {
    says: "a * b + c is rounded once where the source forbids it",
    source: "PROBE(mad_unasked) {
#pragma OPENCL FP_CONTRACT OFF
  ANSWER(BITS(in[0] * in[1] + in[2]) != 0);
}
",
    test: Test::Computes("mad_unasked", fusing_input),
};
const LOSES_SIGN: Sign =
    computes!("-0.0 + 0.0 is -0.0", "zero_sign", "ANSWER(BITS(in[0] + 0.0f) != 0);", || vec![-0.0]);
const IGNORES_NAN: Sign =
    computes!("a NaN equals itself", "nan_equal", "float x = in[0];\n  ANSWER(x == x);", || vec![
        f32::NAN
    ]);
const REASSOCIATES: Sign = computes!(
    "(1 + 2^30) - 2^30 is 1",
    "reassociated",
    "ANSWER(BITS((in[0] + in[1]) - in[1]) != 0);",
    || vec![1.0, 1_073_741_824.0]
);

const HAS_DENORMALS: Need =
    Need::Device(|device| device.has_denormals, "the device has no denormals");

const MATH: &[Row] = &[
    row("single-precision-constant", &["-cl-single-precision-constant"], &[SINGLE_CONSTANTS.yes()])
        .needs(Need::Device(
            |device| device.has_extension("cl_khr_fp64"),
            "the device has no double",
        )),
    row("denorms-are-zero", &["-cl-denorms-are-zero"], &[FLUSHES.yes()])
        .permission()
        .needs(HAS_DENORMALS),
    row(
        "correct-rounding",
        &["-cl-fp32-correctly-rounded-divide-sqrt"],
        &[MISROUNDS_DIVISION.no(), MISROUNDS_ROOT.no()],
    )
    .needs(Need::Device(
        |device| device.has_correctly_rounded_division,
        "the device does not offer correct rounding",
    )),
    row(
        "correct-rounding-unsupported",
        &["-cl-fp32-correctly-rounded-divide-sqrt"],
        &[REJECTS_PLAIN.yes()],
    )
    .alone()
    .needs(Need::Device(
        |device| !device.has_correctly_rounded_division,
        "the device offers correct rounding",
    )),
    row("mad-enable", &["-cl-mad-enable"], &[FUSES_UNASKED.yes()]).permission(),
    row("no-signed-zeros", &["-cl-no-signed-zeros"], &[LOSES_SIGN.yes()]).permission(),
    row(
        "finite-math-only",
        &["-cl-finite-math-only"],
        &[IGNORES_NAN.yes(), ANNOUNCES_FINITE_MATH.yes()],
    )
    .permission(),
    row("unsafe-math", &["-cl-unsafe-math-optimizations"], &[REASSOCIATES.yes(), LOSES_SIGN.yes()])
        .permission()
        .hides(&[MISROUNDS_DIVISION, MISROUNDS_ROOT]),
    row("fast-relaxed-math", &["-cl-fast-relaxed-math"], &[ANNOUNCES_FAST_MATH.yes()])
        .hides(&[MISROUNDS_DIVISION, MISROUNDS_ROOT]),
];

const ANNOUNCES_OPTIMISATION: Sign =
    condition!("__OPTIMIZE__ is defined", "optimised", "defined(__OPTIMIZE__)");

const OPTIMISATION: &[Row] = &[
    row("opt-disable", &["-cl-opt-disable"], &[ANNOUNCES_OPTIMISATION.no()]).permission(),
    row("debug", &["-g"], &[])
        .needs(Need::Device(|device| device.version >= (2, 0), "the option needs OpenCL 2.0")),
    row("no-subgroup-progress", &["-cl-no-subgroup-ifp"], &[])
        .needs(Need::Device(|device| device.version >= (2, 1), "the option needs OpenCL 2.1")),
];

const WARNING: &str = "#warning probe warning\nPROBE(warned) { ANSWER(1); }\n";
const WARNS: Sign =
    Sign { says: "the log has the warning", source: WARNING, test: Test::Log("probe warning") };
const REJECTS_WARNING: Sign =
    Sign { says: "a warning fails the build", source: WARNING, test: Test::Rejected("") };
const REJECTS_OPTION: Sign = Sign {
    says: "the options are invalid (CL_INVALID_BUILD_OPTIONS)",
    source: PLAIN,
    test: Test::Status(CL_INVALID_BUILD_OPTIONS),
};

const DIAGNOSTICS: &[Row] = &[
    row("warnings-as-errors", &["-Werror"], &[REJECTS_WARNING.yes()]).keeps(&[WARNS.yes()]),
    row("no-warnings", &["-w"], &[WARNS.no()]).also(&[REJECTS_WARNING.no()]),
    row("unknown-option", &["-cl-no-such-option"], &[REJECTS_OPTION.yes()]).alone(),
];

const REJECTS_LINK_OPTION: Sign = Sign {
    says: "the options are invalid (CL_INVALID_LINKER_OPTIONS)",
    source: CALLS.source,
    test: Test::Status(CL_INVALID_LINKER_OPTIONS),
};

const LINKING: &[Row] = &[
    row("link", &[], &[CALLS.yes()]).stage(Stage::Resolve),
    row("link-library", &["-create-library"], &[CALLS.yes()]).stage(Stage::Library),
    row(
        "link-options",
        &["-cl-denorms-are-zero", "-cl-fast-relaxed-math"],
        &[FLUSHES.yes(), LOSES_SIGN.yes(), REASSOCIATES.yes()],
    )
    .permission()
    .stage(Stage::Link)
    .keeps(&[CALLS.yes()]),
    row("link-unknown-option", &["-cl-no-such-option"], &[REJECTS_LINK_OPTION.yes()])
        .stage(Stage::Link),
];
