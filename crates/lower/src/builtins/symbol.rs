//! What the symbol of a function without a body says: its name, and its first parameter.

use kp_ir::Language;

pub struct Symbol<'s> {
    pub text: &'s str,
    pub name: &'s str,
    /// A user's own declaration is no built-in, whatever its name.
    pub may_be_builtin: bool,
    pub first: Parameter,
}

/// What LLVM's types do not tell about a parameter, or about what it points to.
#[derive(Default)]
pub struct Parameter {
    pub is_unsigned: bool,
    pub is_local: bool,
    pub size: u64,
}

/// The functions that OpenCL C calls by a plain name.
const UNMANGLED: &[&str] =
    &["printf", "__translate_sampler_initializer", "__to_global", "__to_local", "__to_private"];

/// The functions of C's `math.h` that mean what the built-in of their name does.
const C_FUNCTIONS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf \
    erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb j0 j1 ldexp \
    lgamma log log10 log1p log2 logb modf nearbyint nextafter pow remainder remquo rint round sin \
    sinh sqrt tan tanh tgamma trunc y0 y1";

/// The name of a C function without the `f` of its form for floats.
fn c_function(symbol: &str) -> Option<&'static str> {
    C_FUNCTIONS.split_whitespace().find(|name| matches!(symbol.strip_prefix(name), Some("" | "f")))
}

fn is_overloaded(name: &str) -> bool {
    matches!(name, "min" | "max") || c_function(name) == Some(name)
}

/// Splits off a name that its length precedes.
fn counted(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text[digits..].split_at_checked(text[..digits].parse().ok()?)
}

/// The unqualified name in a symbol that has no debug information.
pub fn source_name(symbol: &str) -> &str {
    let Some(mangled) = symbol.strip_prefix("_Z") else {
        return symbol.rsplit('.').next().unwrap_or(symbol);
    };
    let is_nested = mangled.starts_with('N');
    let first = counted(mangled.trim_start_matches(['N', 'K', 'L']));
    let names = std::iter::successors(first, |(_, rest)| counted(rest).filter(|_| is_nested));
    names.last().map_or(symbol, |(name, _)| name)
}

impl<'s> Symbol<'s> {
    pub fn parse(text: &'s str, language: Language) -> Self {
        let plain =
            |name, may_be_builtin| Self { text, name, may_be_builtin, first: Parameter::default() };
        let is_opencl = language == Language::OpenCl;
        if let Some(name) = text.trim_start_matches("\\01").strip_prefix("kp.") {
            return plain(name, true);
        }
        match text.strip_prefix("_Z").and_then(counted) {
            Some((name, parameters)) if is_opencl => {
                Self { first: first_parameter(parameters), ..plain(name, true) }
            }
            // A program may declare an overload that the C++ or the CUDA library defines.
            Some((name, "f" | "ff" | "d" | "dd")) if is_overloaded(name) => plain(name, true),
            _ if text.starts_with("llvm.") || is_opencl && UNMANGLED.contains(&text) => {
                plain(text, true)
            }
            _ => match c_function(text).filter(|_| !is_opencl) {
                Some(name) => plain(name, true),
                None => plain(source_name(text), false),
            },
        }
    }
}

/// Reads qualifiers and vector lengths up to the scalar type, in the Itanium ABI's mangling.
fn first_parameter(mut text: &str) -> Parameter {
    let (mut lanes, mut is_local) = (1, false);
    loop {
        text = text.trim_start_matches(['P', 'K', 'V', 'r']);
        if let Some((qualifier, rest)) = text.strip_prefix('U').and_then(counted) {
            is_local |= qualifier == "AS3";
            text = rest;
        } else if let Some((count, rest)) = text.strip_prefix("Dv").and_then(|v| v.split_once('_'))
        {
            lanes = count.parse::<u8>().map_or(1, |count| u64::from(count).next_power_of_two());
            text = rest;
        } else {
            let size = match text.bytes().next() {
                Some(b'c' | b'a' | b'h') => 1,
                Some(b's' | b't' | b'D') => 2,
                Some(b'i' | b'j' | b'f') => 4,
                _ => 8,
            };
            let is_unsigned = text.starts_with(['h', 't', 'j', 'm', 'y', 'b']);
            return Parameter { is_unsigned, is_local, size: size * lanes };
        }
    }
}
