//! The words that the three languages reserve for declarations.

const SCALARS: [&str; 11] =
    ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"];

const OTHER_TYPES: [&str; 12] = [
    "void",
    "bool",
    "_Bool",
    "signed",
    "unsigned",
    "auto",
    "size_t",
    "ptrdiff_t",
    "intptr_t",
    "uintptr_t",
    "sampler_t",
    "event_t",
];

/// Each may also be written with two underscores before it, or on both sides.
const QUALIFIERS: [&str; 24] = [
    "const",
    "volatile",
    "restrict",
    "static",
    "extern",
    "inline",
    "register",
    "typedef",
    "constexpr",
    "global",
    "local",
    "constant",
    "private",
    "generic",
    "kernel",
    "read_only",
    "write_only",
    "read_write",
    "device",
    "host",
    "shared",
    "managed",
    "forceinline",
    "noinline",
];

/// Qualifiers that only CUDA and HIP have, and only with underscores.
const FIRST_CUDA_QUALIFIER: usize = 18;

/// Qualifiers that are followed by parentheses.
const ATTRIBUTES: [&str; 5] =
    ["__attribute__", "__launch_bounds__", "__align__", "alignas", "noexcept"];

/// The qualifiers that C++ adds.
const CXX_QUALIFIERS: [&str; 8] =
    ["explicit", "virtual", "friend", "mutable", "override", "final", "typename", "consteval"];

pub(super) const STATEMENT_WORDS: [&str; 18] = [
    "if",
    "else",
    "for",
    "while",
    "do",
    "switch",
    "case",
    "default",
    "return",
    "break",
    "continue",
    "goto",
    "namespace",
    "using",
    "class",
    "delete",
    "new",
    "throw",
];

pub(super) fn is_vector(word: &str) -> bool {
    let scalar = word.trim_end_matches(|c: char| c.is_ascii_digit());
    SCALARS.contains(&scalar) && matches!(&word[scalar.len()..], "2" | "3" | "4" | "8" | "16")
}

/// The type of a scalar, or of a vector's elements.
pub fn scalar_of(word: &str) -> Option<&str> {
    let scalar = word.trim_end_matches(|c: char| c.is_ascii_digit());
    (SCALARS.contains(&word) || is_vector(word)).then_some(scalar)
}

pub(super) fn is_built_in_type(word: &str) -> bool {
    let is_sized = |start| word.starts_with(start) && word.ends_with("_t");
    SCALARS.contains(&word)
        || OTHER_TYPES.contains(&word)
        || is_vector(word)
        || ["image", "int", "uint"].into_iter().any(is_sized)
}

pub(super) fn is_qualifier(word: &str) -> bool {
    match word.strip_prefix("__") {
        Some(bare) => QUALIFIERS.contains(&bare.trim_end_matches("__")) || is_attribute(word),
        None => {
            QUALIFIERS[..FIRST_CUDA_QUALIFIER].contains(&word)
                || CXX_QUALIFIERS.contains(&word)
                || is_attribute(word)
        }
    }
}

pub(super) fn is_attribute(word: &str) -> bool {
    ATTRIBUTES.contains(&word)
}

pub(super) fn is_tag_word(word: &str) -> bool {
    matches!(word, "struct" | "union" | "enum" | "class")
}

pub fn is_kernel_word(word: &str) -> bool {
    matches!(word, "kernel" | "__kernel" | "__global__")
}
