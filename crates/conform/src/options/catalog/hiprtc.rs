//! HIPRTC's options, which are clang's. Most show in the optimised LLVM IR.

use super::{CALLS, DEFINED, FLUSHES, FUSES, HAS_VALUE, LACKS_HEADER, RTC_PRELUDE};
use crate::options::row::{Catalog, Row, Stage, row};
use crate::options::sign::{Output, Sign, Test};

pub(in crate::options) const HIPRTC: Catalog = Catalog {
    manual: "clang's command-line reference",
    prelude: RTC_PRELUDE,
    sections: &[TARGET, FLOATING_POINT, OPTIMISATION, PREPROCESSOR, DIAGNOSTICS, LINKING],
};

/// One probe serves many options, so that they share controls.
const ARITHMETIC: &str = "PROBE(arithmetic) { out[0] = BITS(in[0] * in[1] + in[2]); }\n";

const fn in_arithmetic(says: &'static str, pattern: &'static str) -> Sign {
    Sign { says, source: ARITHMETIC, test: Test::Kernel("arithmetic", pattern) }
}

const TARGETS_ARCH: Sign =
    in_arithmetic("the code is for the architecture", r#""target-cpu"="{arch}""#);
const TARGETS_OTHER: Sign =
    in_arithmetic("the code is for the other architecture", r#""target-cpu"="{other}""#);
const GIVES_BITCODE: Sign = Sign {
    says: "the output is LLVM bitcode",
    source: ARITHMETIC,
    test: Test::Output(Output::Intermediate, "^BC|^__CLANG_OFFLOAD_BUNDLE__"),
};
const LIMITS_GROUP: Sign =
    in_arithmetic("the kernel allows 128 threads", r#""amdgpu-flat-work-group-size"="1,128""#);
const REFUSES_LARGE_GROUP: Sign = Sign {
    says: "the device refuses a block of 256 threads",
    source: "PROBE(large_block) { ANSWER(1); }\n",
    test: Test::RefusesLaunch("large_block", 256, 256),
};

const TARGET: &[Row] = &[
    row("architecture", &["--offload-arch={arch}"], &[TARGETS_ARCH.yes()])
        .instead(&["--offload-arch={other}"]),
    row("other-architecture", &["--offload-arch={other}"], &[TARGETS_OTHER.yes()]).alone(),
    row("relocatable", &["-fgpu-rdc"], &[GIVES_BITCODE.yes()]),
    row(
        "max-threads",
        &["--gpu-max-threads-per-block=128"],
        &[LIMITS_GROUP.yes(), REFUSES_LARGE_GROUP.yes()],
    ),
];

const APPROXIMATES: Sign = in_arithmetic("operations may be approximated", r"\b(afn|fast)\b");
const NO_NANS: Sign = in_arithmetic("operations assume no NaNs", r"\b(nnan|fast)\b");
const NO_INFINITIES: Sign = in_arithmetic("operations assume no infinities", r"\b(ninf|fast)\b");
const NO_SIGNED_ZEROS: Sign =
    in_arithmetic("operations ignore the sign of zero", r"\b(nsz|fast)\b");
const REASSOCIATES: Sign = in_arithmetic("operations may be reassociated", r"\b(reassoc|fast)\b");
const NO_TRAPS: Sign = in_arithmetic("operations assume no traps", r#""no-trapping-math"="true""#);
const FUSES_EXPRESSIONS: Sign = in_arithmetic("a * b + c is one operation", r"llvm\.fmuladd");
const FUSES_ANYWHERE: Sign = in_arithmetic("any operations may be fused", r"\b(contract|fast)\b");
const MAY_FLUSH: Sign = in_arithmetic(
    "the kernel's mode flushes denormals",
    r#""denormal-fp-math(-f32)?"="preserve-sign"#,
);

/// The broad options come first, so that the narrow ones refine them.
const FLOATING_POINT: &[Row] = &[
    row(
        "fast-math-on",
        &["-ffast-math"],
        &[APPROXIMATES.yes(), NO_NANS.yes(), NO_INFINITIES.yes()],
    )
    .also(&[NO_SIGNED_ZEROS.yes(), REASSOCIATES.yes()]),
    row(
        "fast-math-off",
        &["-fno-fast-math"],
        &[APPROXIMATES.no(), NO_NANS.no(), NO_INFINITIES.no()],
    )
    .undoes(&["fast-math-on"])
    .also(&[NO_SIGNED_ZEROS.no(), REASSOCIATES.no()]),
    row("finite-math-on", &["-ffinite-math-only"], &[NO_NANS.yes(), NO_INFINITIES.yes()]),
    row("finite-math-off", &["-fno-finite-math-only"], &[NO_NANS.no(), NO_INFINITIES.no()])
        .undoes(&["finite-math-on"]),
    row("nans-off", &["-fno-honor-nans"], &[NO_NANS.yes()]),
    row("nans-on", &["-fhonor-nans"], &[NO_NANS.no()]).undoes(&["nans-off"]),
    row("infinities-off", &["-fno-honor-infinities"], &[NO_INFINITIES.yes()]),
    row("infinities-on", &["-fhonor-infinities"], &[NO_INFINITIES.no()])
        .undoes(&["infinities-off"]),
    row("signed-zeros-off", &["-fno-signed-zeros"], &[NO_SIGNED_ZEROS.yes()]),
    // Clang reassociates only where the sign of zero does not matter and nothing traps.
    row("associative-math-on", &["-fassociative-math"], &[REASSOCIATES.yes()])
        .after(&["signed-zeros-off"]),
    row("associative-math-off", &["-fno-associative-math"], &[REASSOCIATES.no()])
        .undoes(&["signed-zeros-off", "associative-math-on"]),
    row("signed-zeros-on", &["-fsigned-zeros"], &[NO_SIGNED_ZEROS.no()])
        .undoes(&["signed-zeros-off"])
        .hides(&[REASSOCIATES, APPROXIMATES]),
    row("trapping-math-on", &["-ftrapping-math"], &[NO_TRAPS.no()]).hides(&[REASSOCIATES]),
    row("trapping-math-off", &["-fno-trapping-math"], &[NO_TRAPS.yes()])
        .undoes(&["trapping-math-on"]),
    row("fp-contract-off", &["-ffp-contract=off"], &[FUSES_ANYWHERE.no(), FUSES.no()])
        .also(&[FUSES_EXPRESSIONS.no()]),
    row("fp-contract-on", &["-ffp-contract=on"], &[FUSES_EXPRESSIONS.yes(), FUSES.yes()])
        .undoes(&["fp-contract-off"]),
    row("fp-contract-fast", &["-ffp-contract=fast"], &[FUSES_ANYWHERE.yes(), FUSES.yes()])
        .undoes(&["fp-contract-off"]),
    row("denormals-off", &["-fgpu-flush-denormals-to-zero"], &[MAY_FLUSH.yes(), FLUSHES.yes()]),
    row("denormals-on", &["-fno-gpu-flush-denormals-to-zero"], &[MAY_FLUSH.no(), FLUSHES.no()])
        .undoes(&["denormals-off"]),
];

const VECTORISES: Sign = Sign {
    says: "two additions become one on a vector",
    source: "\
extern \"C\" __global__ void pairs(_Float16 *__restrict__ out, const _Float16 *__restrict__ in) {
  out[0] = in[0] + in[2];
  out[1] = in[1] + in[3];
}
",
    test: Test::Kernel("pairs", "<2 x half>"),
};
const UNSAFE_ATOMICS: Sign = Sign {
    says: "a floating-point atomic may use the unsafe instruction",
    source: "PROBE(atomic) { atomicAdd((float *)out, in[0]); }\n",
    test: Test::Kernel(
        "atomic",
        r#""amdgpu-unsafe-fp-atomics"="true"|amdgpu\.ignore\.denormal\.mode"#,
    ),
};

const OPTIMISATION: &[Row] = &[
    row("slp-vectorize-off", &["-fno-slp-vectorize"], &[VECTORISES.no()]),
    row("slp-vectorize-on", &["-fslp-vectorize"], &[VECTORISES.yes()])
        .undoes(&["slp-vectorize-off"]),
    row("unsafe-atomics-on", &["-munsafe-fp-atomics"], &[UNSAFE_ATOMICS.yes()]),
    row("unsafe-atomics-off", &["-mno-unsafe-fp-atomics"], &[UNSAFE_ATOMICS.no()])
        .undoes(&["unsafe-atomics-on"]),
];

const PREPROCESSOR: &[Row] = &[
    row("define", &["-DVALUED_MACRO=42"], &[HAS_VALUE.yes()]),
    row("define-plain", &["-DPLAIN_MACRO"], &[DEFINED.yes()]),
    row("undefine", &["-UPLAIN_MACRO"], &[DEFINED.no()]).undoes(&["define-plain"]),
    row("header-folder", &["-I{headers}"], &[LACKS_HEADER.no()]),
];

const NARROWING: &str = "PROBE(narrowing) { short narrow = out[1]; out[0] = narrow; }\n";
const NOTES_CONVERSION: Sign = Sign {
    says: "the log names the narrowing conversion",
    source: NARROWING,
    test: Test::Log("implicit conversion loses integer precision: 'int' to 'short'"),
};
const REJECTS_CONVERSION: Sign = Sign {
    says: "the narrowing conversion fails the build",
    source: NARROWING,
    test: Test::Rejected("error: implicit conversion loses integer precision"),
};
const WARNS: Sign = Sign {
    says: "the log has the warning",
    source: "#warning probe warning\n",
    test: Test::Log("probe warning"),
};
const REMARKS_ON_INLINING: Sign = Sign {
    says: "the log says that a function was inlined",
    source: "static __device__ int helper(int x) { return x ^ 5; }
PROBE(inlining) { out[0] = helper(out[1]); }
",
    test: Test::Log("helper.* inlined into"),
};
const REJECTS_OPTION: Sign = Sign {
    says: "the build fails and names the option",
    source: ARITHMETIC,
    test: Test::Rejected("no-such-option"),
};

const DIAGNOSTICS: &[Row] = &[
    row("inline-remarks", &["-Rpass=inline"], &[REMARKS_ON_INLINING.yes()]),
    row("conversion-warning-on", &["-Wconversion"], &[NOTES_CONVERSION.yes()]),
    row("conversion-warning-off", &["-Wno-conversion"], &[NOTES_CONVERSION.no()])
        .undoes(&["conversion-warning-on"]),
    row("conversion-error-on", &["-Werror=conversion"], &[REJECTS_CONVERSION.yes()])
        .also(&[NOTES_CONVERSION.yes()]),
    row("conversion-error-off", &["-Wno-error=conversion"], &[REJECTS_CONVERSION.no()])
        .undoes(&["conversion-error-on"]),
    row("no-warnings", &["-w"], &[WARNS.no()])
        .also(&[NOTES_CONVERSION.no(), REJECTS_CONVERSION.no()]),
    row("unknown-option", &["-fno-such-option"], &[REJECTS_OPTION.yes()]).alone(),
];

const DUMPS_METADATA: Sign = Sign {
    says: "the linker's code generator prints the kernel's metadata",
    source: CALLS.source,
    test: Test::Log("HSA Metadata"),
};

const LINKING: &[Row] = &[
    row("link", &[], &[CALLS.yes()]).stage(Stage::Resolve),
    row("link-options", &["-mllvm", "-amdgpu-dump-hsa-metadata"], &[DUMPS_METADATA.yes()])
        .stage(Stage::Link)
        .keeps(&[CALLS.yes()]),
];
