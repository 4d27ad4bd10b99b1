//! The options of each compiler, and the signs that several compilers share.

/// A sign that the preprocessor finds `condition` true.
macro_rules! condition {
    ($says:literal, $kernel:literal, $condition:literal) => {
        Sign {
            says: $says,
            source: concat!(
                "PROBE(",
                $kernel,
                ") {\n#if ",
                $condition,
                "\n  ANSWER(1);\n#else\n  ANSWER(0);\n#endif\n}\n"
            ),
            test: Test::Constant($kernel),
        }
    };
}

/// A sign that a kernel with this body answers yes on a device.
macro_rules! computes {
    ($says:literal, $kernel:literal, $body:literal, $input:expr) => {
        Sign {
            says: $says,
            source: concat!("PROBE(", $kernel, ") {\n  ", $body, "\n}\n"),
            test: Test::Computes($kernel, $input),
        }
    };
}

mod hiprtc;
mod nvrtc;
mod opencl;

use kp_driver::rtc::Vendor;

use super::row::Catalog;
use super::sign::{Sign, Test};
pub(super) use {hiprtc::HIPRTC, nvrtc::NVRTC, opencl::OPENCL};

/// The catalog of a runtime compiler, or with `None` of OpenCL.
pub(super) fn of(vendor: Option<Vendor>) -> &'static Catalog {
    match vendor {
        Some(Vendor::Hiprtc) => &HIPRTC,
        Some(Vendor::Nvrtc) => &NVRTC,
        None => &OPENCL,
    }
}

/// The file in the folder `{headers}`, and its contents.
pub(super) const HEADER: (&str, &str) = ("probe_header.h", "#define FROM_HEADER 5\n");

/// The unit that a linked probe calls.
pub(super) const CALLEE: &str = "DEVICE float twice(float x) { return x + x; }\n";

const RTC_PRELUDE: &str = "\
#define PROBE(name) extern \"C\" __global__ void name(int *out, const float *in)
#define DEVICE __device__
#define BITS(x) __float_as_int(x)
";

const DEFINED: Sign =
    condition!("the macro is defined as 1", "defined_macro", "PLAIN_MACRO + 0 == 1");
const HAS_VALUE: Sign =
    condition!("the macro has the value given", "macro_value", "VALUED_MACRO + 0 == 42");

const LACKS_HEADER: Sign = Sign {
    says: "the build fails for lack of the header",
    source: "#include \"probe_header.h\"\nPROBE(header) { ANSWER(FROM_HEADER == 5); }\n",
    test: Test::Rejected("probe_header|^$"),
};

const FLUSHES: Sign = computes!(
    "the device flushes a denormal product to zero",
    "flushes",
    "ANSWER(BITS(in[0] * in[1]) == 0);",
    || vec![f32::MIN_POSITIVE, 0.25]
);

/// The product is 1 + 2^-11 + 2^-24, and rounding it loses the last term.
const FUSES: Sign = computes!(
    "the device rounds a * b + c only once",
    "fuses",
    "ANSWER(BITS(in[0] * in[1] + in[2]) != 0);",
    fusing_input
);

fn fusing_input() -> Vec<f32> {
    let factor = 1.0 + 1.0 / 4096.0;
    vec![factor, factor, -(1.0 + 1.0 / 2048.0)]
}

const MISROUNDS_DIVISION: Sign = computes!(
    "the device rounds some quotients wrongly",
    "quotients",
    "int wrong = 0;
  for (int i = 0; i < 4096; i += 4) wrong |= BITS(in[i] / in[i + 1]) != BITS(in[i + 2]);
  ANSWER(wrong);",
    rounding_input
);

const MISROUNDS_ROOT: Sign = computes!(
    "the device rounds some square roots wrongly",
    "roots",
    "int wrong = 0;
  for (int i = 0; i < 4096; i += 4) wrong |= BITS(sqrt(in[i])) != BITS(in[i + 3]);
  ANSWER(wrong);",
    rounding_input
);

/// 1,024 times: two numbers, their quotient, and the root of the first.
fn rounding_input() -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut number = || 1.0 + 100.0 * random.f32();
    (0..1024).map(|_| (number(), number())).flat_map(|(a, b)| [a, b, a / b, a.sqrt()]).collect()
}

const CALLS: Sign = Sign {
    says: "the kernel links, and gets the right value from another unit",
    source: "DEVICE float twice(float x);\nPROBE(calls) { ANSWER(twice(in[0]) == 6.0f); }\n",
    test: Test::Calls("calls"),
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::model::Set;
    use crate::options::toolchain::Names;

    #[test]
    fn rows_are_consistent() {
        for catalog in [&HIPRTC, &NVRTC, &OPENCL] {
            let rows = catalog.rows();
            assert!(rows.len() <= Set::BITS as usize);
            let mut signs: Vec<Sign> = Vec::new();
            for (index, row) in rows.iter().enumerate() {
                let is_earlier = |name: &str| rows[..index].iter().any(|other| other.name == name);
                assert!(!is_earlier(row.name), "{} stands twice", row.name);
                assert!(row.after.iter().all(|name| is_earlier(name)), "{}", row.name);
                signs.extend([row.shows, row.keeps, row.also].concat().iter().map(|claim| claim.0));
            }
            for sign in &signs {
                let mut namesakes = signs.iter().filter(|other| other.says == sign.says);
                assert!(namesakes.all(|other| other.source == sign.source), "{}", sign.says);
                if let Test::Rejected(pattern)
                | Test::Log(pattern)
                | Test::Listing(pattern)
                | Test::Kernel(_, pattern)
                | Test::Output(_, pattern) = sign.test
                {
                    regex_lite::Regex::new(&Names::default().fill_pattern(pattern)).unwrap();
                }
            }
        }
    }
}
