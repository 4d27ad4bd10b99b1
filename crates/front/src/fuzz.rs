//! The reader of clang's output refuses damaged text, and never panics on it.

use std::time::{Duration, Instant};

use kp_ir::Language;

use crate::clang::Compilation;
use crate::dialect::Dialect;
use crate::headers::Headers;
use crate::{Source, Toolchain};

const SEEDS: [(&str, Language, Dialect); 4] = [
    ("run/lowering/aggregates.cu", Language::Cuda, Dialect::Cuda),
    ("run/library/intrinsics.cu", Language::Cuda, Dialect::Cuda),
    ("run/library/integers.cl", Language::OpenCl, Dialect::OpenCl),
    ("lowering/components.good.cl", Language::OpenCl, Dialect::OpenCl),
];
const MUTANTS_OF_EACH: usize = 200;

/// Drops a word, or puts another of the text in its place.
fn mutate(words: &[&str], random: &mut fastrand::Rng) -> String {
    let mut words = words.to_vec();
    let at = random.usize(..words.len());
    let near = random.usize(at.saturating_sub(200)..words.len().min(at + 200));
    words[at] = if random.u8(..4) == 0 { "" } else { words[near] };
    words.concat()
}

#[test]
fn damaged_assembly_is_an_error_or_a_valid_module() {
    let (toolchain, headers) = (Toolchain::find().unwrap(), &Headers::unpack().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for (name, language, dialect) in SEEDS {
        let path = format!("{}/../../tests/kernels/{name}", env!("CARGO_MANIFEST_DIR")).into();
        let flags = Vec::new();
        let source =
            &Source { path, text: None, language, flags, cuda_path: None, pointer_bits: 64 };
        let deadline = Instant::now() + Duration::from_secs(600);
        let compilation = Compilation {
            clang: &toolchain.clang,
            headers,
            source,
            dialect,
            is_for_host: false,
            deadline,
        };
        let (assembly, options) = (compilation.assembly().unwrap(), compilation.lowering());
        let words: Vec<&str> = assembly.split_inclusive([' ', '\n', '(', ',']).collect();
        let mutants = (0..MUTANTS_OF_EACH).map(|_| mutate(&words, &mut random));
        let refused = mutants.filter(|text| kp_lower::lower(text, &options).is_err()).count();
        assert!(0 < refused && refused < MUTANTS_OF_EACH, "{name}: {refused} refused");
    }
}
