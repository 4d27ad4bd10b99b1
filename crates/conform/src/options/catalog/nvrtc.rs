//! NVRTC's options. Most show in the PTX.

use super::{
    CALLS, DEFINED, FLUSHES, FUSES, HAS_VALUE, LACKS_HEADER, MISROUNDS_DIVISION, MISROUNDS_ROOT,
    RTC_PRELUDE,
};
use crate::options::row::{Catalog, Need, Row, Stage, row};
use crate::options::sign::{Output, Sign, Test};

pub(in crate::options) const NVRTC: Catalog = Catalog {
    manual: "NVRTC's guide, Supported Compile Options",
    prelude: RTC_PRELUDE,
    sections: &[TARGET, FLOATING_POINT, CODE, PREPROCESSOR, LANGUAGE, DIAGNOSTICS, LINKING],
};

const ARITHMETIC: &str = "PROBE(arithmetic) {
  out[0] = BITS(in[0] * in[1] + in[2]);
  out[1] = BITS(in[3] / in[4]);
  out[2] = BITS(sqrtf(in[5]));
}
";

const fn in_arithmetic(says: &'static str, pattern: &'static str) -> Sign {
    Sign { says, source: ARITHMETIC, test: Test::Kernel("arithmetic", pattern) }
}

const fn in_listing(says: &'static str, pattern: &'static str) -> Sign {
    Sign { says, source: ARITHMETIC, test: Test::Listing(pattern) }
}

const TARGETS_ARCH: Sign = in_listing("the PTX is for the architecture", r"\.target {arch}\b");
const TARGETS_OTHER: Sign =
    in_listing("the PTX is for the other architecture", r"\.target {other}\b");
const EXPORTS: Sign = Sign {
    says: "a device function is there for other units",
    source: "__device__ int exported(int x) { return x ^ 3; }\n",
    test: Test::Listing(r"\.visible \.func[^\n]*exported"),
};
const GIVES_LINK_TIME_CODE: Sign = Sign {
    says: "the output is code for link-time optimisation",
    source: ARITHMETIC,
    test: Test::Output(Output::LinkTimeCode, ""),
};
const GIVES_CUBIN: Sign = Sign {
    says: "the output has a cubin",
    source: ARITHMETIC,
    test: Test::Output(Output::MachineCode, "ELF"),
};

const TARGET: &[Row] = &[
    row("architecture", &["--gpu-architecture={arch}"], &[TARGETS_ARCH.yes()])
        .instead(&["--gpu-architecture={other}"]),
    row("other-architecture", &["--gpu-architecture={other}"], &[TARGETS_OTHER.yes()]).alone(),
    row("relocatable-on", &["--relocatable-device-code=true"], &[EXPORTS.yes()]),
    row("relocatable-off", &["--relocatable-device-code=false"], &[EXPORTS.no()])
        .undoes(&["relocatable-on"]),
    row("device-c", &["--device-c"], &[EXPORTS.yes()]).alone(),
    row(
        "link-time-optimisation",
        &["--dlink-time-opt"],
        &[GIVES_LINK_TIME_CODE.yes(), GIVES_CUBIN.no()],
    )
    .alone()
    .needs(Need::Version(12, 0)),
];

const MAY_FLUSH: Sign = in_arithmetic("instructions flush denormals", r"\.ftz\.");
const HAS_FMA: Sign = in_arithmetic("a * b + c is one instruction", r"\bfma\.");
const QUICK_DIVISION: Sign = in_arithmetic("division is approximate", r"\bdiv\.(full|approx)");
const QUICK_ROOT: Sign = in_arithmetic("the square root is approximate", r"\bsqrt\.approx");
const QUICK_SINE: Sign = Sign {
    says: "the sine is one approximate instruction",
    source: "PROBE(sine) { out[0] = BITS(sinf(in[0])); }\n",
    test: Test::Kernel("sine", r"\bsin\.approx"),
};

const FLOATING_POINT: &[Row] = &[
    row(
        "fast-math",
        &["--use_fast_math"],
        &[
            QUICK_SINE.yes(),
            MAY_FLUSH.yes(),
            QUICK_DIVISION.yes(),
            QUICK_ROOT.yes(),
            FLUSHES.yes(),
            MISROUNDS_DIVISION.yes(),
            MISROUNDS_ROOT.yes(),
        ],
    ),
    row("denormals-off", &["--ftz=true"], &[MAY_FLUSH.yes(), FLUSHES.yes()]),
    row("denormals-on", &["--ftz=false"], &[MAY_FLUSH.no(), FLUSHES.no()])
        .undoes(&["denormals-off"]),
    row("fmad-off", &["--fmad=false"], &[HAS_FMA.no(), FUSES.no()]),
    row("fmad-on", &["--fmad=true"], &[HAS_FMA.yes(), FUSES.yes()]).undoes(&["fmad-off"]),
    row(
        "precise-division-off",
        &["--prec-div=false"],
        &[QUICK_DIVISION.yes(), MISROUNDS_DIVISION.yes()],
    ),
    row(
        "precise-division-on",
        &["--prec-div=true"],
        &[QUICK_DIVISION.no(), MISROUNDS_DIVISION.no()],
    )
    .undoes(&["precise-division-off"]),
    row("precise-root-off", &["--prec-sqrt=false"], &[QUICK_ROOT.yes(), MISROUNDS_ROOT.yes()]),
    row("precise-root-on", &["--prec-sqrt=true"], &[QUICK_ROOT.no(), MISROUNDS_ROOT.no()])
        .undoes(&["precise-root-off"]),
];

const DEBUGS: Sign = in_listing("the PTX is marked for debugging", r"\.target[^\n]*debug");
const HAS_LINES: Sign = in_arithmetic("the PTX has line numbers", r"\.loc\s");
const READS_ONLY: Sign = in_arithmetic("loads take the read-only path", r"ld\.global\.nc");
const ASSEMBLER_SPEAKS: Sign = Sign {
    says: "the assembler reports its registers",
    source: ARITHMETIC,
    test: Test::Log(r"Used \d+ registers"),
};
/// Volatile accesses keep their order, so all 64 values are live at once.
const USES_MANY_REGISTERS: Sign = Sign {
    says: "a kernel uses over 32 registers",
    source: "PROBE(crowded) {
  volatile int *cell = out;
  int kept[64];
  _Pragma(\"unroll\") for (int i = 0; i < 64; i++) kept[i] = cell[i];
  _Pragma(\"unroll\") for (int i = 0; i < 64; i++) cell[i] = kept[63 - i];
}
",
    test: Test::Log(r"(?i)used (3[3-9]|[4-9]\d|\d\d\d) registers"),
};
const HAS_JUMP_TABLE: Sign = Sign {
    says: "a dense switch is a jump table",
    source: "#define CASE(n) case n: out[n * n] = BITS(in[n]) ^ n; out[n + 200] += 1; break;
PROBE(dense) {
  switch (out[0]) { CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) }
}
",
    test: Test::Kernel("dense", r"brx\.idx"),
};

const CODE: &[Row] = &[
    row("debug", &["--device-debug"], &[DEBUGS.yes()]).alone(),
    row("debug-optimised", &["--dopt=on"], &[HAS_FMA.yes()])
        .after(&["debug"])
        .alone()
        .needs(Need::Version(11, 7)),
    row("line-info", &["--generate-line-info"], &[HAS_LINES.yes()]),
    row("restrict", &["--restrict"], &[READS_ONLY.yes()]),
    row("assembler-options", &["--ptxas-options=-v"], &[ASSEMBLER_SPEAKS.yes()]),
    row("max-registers", &["--maxrregcount=32"], &[USES_MANY_REGISTERS.no()])
        .after(&["assembler-options"]),
    row("jump-tables", &["--jump-table-density=0"], &[HAS_JUMP_TABLE.yes()])
        .instead(&["--jump-table-density=101"])
        .needs(Need::Version(12, 4)),
];

const PRE_INCLUDES: Sign =
    condition!("the header is read before the source", "pre_included", "defined(FROM_HEADER)");

const PREPROCESSOR: &[Row] = &[
    row("define", &["--define-macro=VALUED_MACRO=42"], &[HAS_VALUE.yes()]),
    row("define-plain", &["-DPLAIN_MACRO"], &[DEFINED.yes()]),
    row("undefine", &["--undefine-macro=PLAIN_MACRO"], &[DEFINED.no()]).undoes(&["define-plain"]),
    row("header-folder", &["--include-path={headers}"], &[LACKS_HEADER.no()]),
    row("pre-include", &["--pre-include={headers}/probe_header.h"], &[PRE_INCLUDES.yes()]).alone(),
];

const IS_11: Sign = condition!("the language is C++11", "is_11", "__cplusplus == 201103L");
const IS_14: Sign = condition!("the language is C++14", "is_14", "__cplusplus == 201402L");
const IS_17: Sign = condition!("the language is C++17", "is_17", "__cplusplus == 201703L");
const IS_20: Sign = condition!("the language is C++20", "is_20", "__cplusplus == 202002L");
const HAS_INT128: Sign =
    condition!("128-bit integers are announced", "wide", "defined(__CUDACC_RTC_INT128__)");

const fn rejects(says: &'static str, source: &'static str, pattern: &'static str) -> Sign {
    Sign { says, source, test: Test::Rejected(pattern) }
}

const LACKS_MOVE: Sign = rejects(
    "std::move is not there",
    "PROBE(moves) { out[0] = std::move(out[1]); }\n",
    "move|std|::",
);
const LACKS_INITIALIZER_LIST: Sign = rejects(
    "std::initializer_list is not there",
    "PROBE(lists) { out[0] = sizeof(std::initializer_list<int>); }\n",
    "initializer_list|std|::",
);
const REJECTS_HOST_FUNCTION: Sign = rejects(
    "a function with no execution space is refused",
    "int unmarked(int x) { return x + 1; }\nPROBE(spaces) { out[0] = unmarked(out[1]); }\n",
    "host function|execution space",
);
const LACKS_TEXTURES: Sign = rejects(
    "texture types are not there",
    "PROBE(textures) { out[0] = sizeof(cudaTextureObject_t); }\n",
    "cudaTextureObject_t",
);

const LANGUAGE: &[Row] = &[
    row("c++11", &["--std=c++11"], &[IS_11.yes()]),
    row("c++14", &["--std=c++14"], &[IS_14.yes()]).setting("c++11"),
    row("c++17", &["--std=c++17"], &[IS_17.yes()]).undoes(&["c++11"]).also(&[IS_11.no()]),
    row("c++20", &["--std=c++20"], &[IS_20.yes()]).setting("c++11").needs(Need::Version(12, 0)),
    row("int128", &["--device-int128"], &[HAS_INT128.yes()]).needs(Need::Version(11, 5)),
    row("default-device", &["--device-as-default-execution-space"], &[REJECTS_HOST_FUNCTION.no()]),
    row("no-builtin-move", &["--builtin-move-forward=false"], &[LACKS_MOVE.yes()]),
    row(
        "no-builtin-initializer-list",
        &["--builtin-initializer-list=false"],
        &[LACKS_INITIALIZER_LIST.yes()],
    ),
    row("minimal", &["--minimal"], &[LACKS_TEXTURES.yes()]).needs(Need::Version(12, 4)),
];

const fn about_unused(says: &'static str, pattern: &'static str) -> Sign {
    Sign { says, source: "PROBE(warned) {\n  int never_used;\n}\n", test: Test::Log(pattern) }
}

const WARNS: Sign = about_unused("the log has the warning", r#"variable "never_used""#);
const NUMBERS_WARNING: Sign = about_unused("the warning has its number", r"warning #177");
const QUOTES_SOURCE: Sign = about_unused("the warning quotes its line", r"int never_used;");
const WARNS_OF_STORE: Sign = Sign {
    says: "the log has warning 550",
    source: "PROBE(stored) { int only_set; only_set = 1; }\n",
    test: Test::Log(r#"variable "only_set""#),
};
const REJECTS_COMPARISON: Sign = rejects(
    "warning 186 fails the build",
    "PROBE(compared) { unsigned natural = out[1]; out[0] = natural < 0; }\n",
    "error.*pointless comparison",
);
const REMARKS_ON_INLINING: Sign = Sign {
    says: "the log says that a function was inlined",
    source: "static __device__ int helper(int x) { return x ^ 5; }
PROBE(inlining) { out[0] = helper(out[1]); }
",
    test: Test::Log(r"helper\S* inlined into"),
};
const REJECTS_OPTION: Sign = Sign {
    says: "the option is invalid (NVRTC_ERROR_INVALID_OPTION)",
    source: ARITHMETIC,
    test: Test::Status(5),
};

const DIAGNOSTICS: &[Row] = &[
    row("inline-remarks", &["--optimization-info=inline"], &[REMARKS_ON_INLINING.yes()]),
    row("no-error-numbers", &["--no-display-error-number"], &[NUMBERS_WARNING.no()])
        .keeps(&[WARNS.yes()]),
    row("brief-diagnostics", &["--brief-diagnostics=true"], &[QUOTES_SOURCE.no()])
        .keeps(&[WARNS.yes()])
        .needs(Need::Version(12, 3)),
    row("suppress-warning", &["--diag-suppress=550"], &[WARNS_OF_STORE.no()]),
    row("warning-as-error", &["--diag-error=186"], &[REJECTS_COMPARISON.yes()]),
    row("error-as-warning", &["--diag-warn=186"], &[REJECTS_COMPARISON.no()])
        .undoes(&["warning-as-error"]),
    row("no-warnings", &["--disable-warnings"], &[WARNS.no()])
        .also(&[NUMBERS_WARNING.no(), QUOTES_SOURCE.no(), WARNS_OF_STORE.no()])
        .hides(&[REMARKS_ON_INLINING]),
    row("unknown-option", &["--no-such-option"], &[REJECTS_OPTION.yes()]).alone(),
];

const LINKING: &[Row] = &[
    row("link", &[], &[CALLS.yes()]).stage(Stage::Resolve),
    row("link-options", &["CU_JIT_MAX_REGISTERS=32"], &[USES_MANY_REGISTERS.no()])
        .stage(Stage::Link)
        .keeps(&[CALLS.yes()]),
];
