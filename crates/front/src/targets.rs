//! The NVIDIA targets for which a source is different code.
//!
//! Most sources only compare `__CUDA_ARCH__` with numbers. Targets that agree on every such
//! comparison get the same code, so the preprocessor runs for one target of each such group.

use std::collections::HashSet;

use kp_ir::{Arch, Language, Sm, SmFeatures};
use memchr::memmem;

use crate::macros::{cuda_release, feature_macro};
use crate::own_files::OwnFiles;
use crate::tokens::{Kind, Token, tokens};

/// The oldest target that is checked unasked.
const FIRST: u16 = 70;
/// How the names of the macros start that depend on the target: nvcc's, libcu++'s and CUB's.
const BY_TARGET: [&str; 8] = [
    "__CUDA_ARCH",
    "__CUDA_MINIMUM_ARCH__",
    "__CUDA_HAS_ARCH",
    "NV_IF_",
    "NV_DISPATCH_TARGET",
    "NV_TARGET_",
    "CUB_PTX_ARCH",
    "_CCCL_PTX_ARCH",
];
/// Parts of the names that tell `sm_90a` from `sm_90`.
const BY_FEATURES: [&str; 4] = ["_ARCH_FEAT", "_SPECIFIC", "NV_HAS_FEATURE", "NV_IS_FAMILY"];
/// Later targets come with a later release of CUDA.
const BY_RELEASE: [&str; 3] = ["CUDA_VERSION", "CUDART_VERSION", "__CUDACC_VER_"];
/// Parts of the names of instructions and functions that `sm_80` lacks, each with the first target
/// that has them. The latest comes first.
const LATER_FEATURES: [(&[&str], u16, SmFeatures); 3] = [
    (&["tcgen05."], 100, SmFeatures::Specific),
    (&["wgmma.", "setmaxnreg."], 90, SmFeatures::Specific),
    (&["cp.async.bulk", "cp_async_bulk", "fence_proxy_async"], 90, SmFeatures::Portable),
];

/// How the headers start whose device code differs by target.
const LIBRARIES_BY_TARGET: [&str; 2] = ["cub/", "<cuda/"];

/// How a source depends on its target.
#[derive(Debug)]
pub struct Survey {
    /// One target for each text that the user's own code has.
    pub distinct: Vec<Arch>,
    /// Every NVIDIA target from `sm_70` on gives the same code, so one compile stands for all.
    pub is_uniform: bool,
}

pub fn has_library_that_tests(files: &OwnFiles) -> bool {
    files.mention(&LIBRARIES_BY_TARGET)
}

/// What one mention of a macro can learn of the target.
#[derive(PartialEq, Eq, Hash)]
enum Question {
    /// Whether `__CUDA_ARCH__` is at least this.
    AtLeast(u32),
    /// Whether a macro such as `__CUDA_ARCH_FEAT_SM90_ALL` is defined.
    HasFeatures(Vec<u8>),
    Number,
    NumberAndSuffix,
    Release,
}

impl Question {
    fn answer(&self, sm: Sm) -> u32 {
        let number = u32::from(sm.number);
        match self {
            Self::AtLeast(least) => (number * 10 >= *least).into(),
            Self::HasFeatures(name) => {
                feature_macro(sm).is_some_and(|defined| defined.as_bytes() == name).into()
            }
            Self::Number => number,
            Self::NumberAndSuffix => number * 10 + sm.features as u32,
            Self::Release => cuda_release(sm),
        }
    }
}

/// Targets of which no two are known to get the same code. The default comes first, and a target
/// with a suffix comes after all without.
pub fn candidates(files: &OwnFiles) -> Vec<Arch> {
    let default = Arch::default_for(Language::Cuda);
    let questions = questions(files);
    if let Some(sm) = least_possible(files).filter(|_| questions.is_empty()) {
        return vec![Arch::Nvidia(sm)];
    }
    let suffixes = [SmFeatures::Portable, SmFeatures::Specific, SmFeatures::Family];
    let numbers = Sm::NUMBERS.into_iter().filter(|&number| number >= FIRST);
    let mut all: Vec<Sm> = (suffixes.into_iter())
        .flat_map(|suffix| numbers.clone().filter_map(move |number| Sm::new(number, suffix)))
        .collect();
    all.sort_by_key(|&sm| Arch::Nvidia(sm) != default);
    let mut seen = HashSet::new();
    all.retain(|&sm| seen.insert(Vec::from_iter(questions.iter().map(|asked| asked.answer(sm)))));
    all.into_iter().map(Arch::Nvidia).collect()
}

/// The first target for a source that uses what the default one lacks.
fn least_possible(files: &OwnFiles) -> Option<Sm> {
    let uses = |words: &[&str]| {
        let has_word = |token: &Token| {
            words.iter().any(|word| memmem::find(token.text, word.as_bytes()).is_some())
        };
        files.mentioning(words).any(|(_, text)| tokens(text).iter().any(has_word))
    };
    let (_, number, features) = LATER_FEATURES.into_iter().find(|(words, ..)| uses(words))?;
    Sm::new(number, features)
}

fn questions(files: &OwnFiles) -> HashSet<Question> {
    let mut all = HashSet::new();
    if files.incomplete {
        all.insert(Question::NumberAndSuffix);
    }
    for (_, text) in files.mentioning(&BY_TARGET) {
        let tokens = tokens(text);
        for (at, token) in tokens.iter().enumerate() {
            if BY_TARGET.iter().any(|start| token.text.starts_with(start.as_bytes())) {
                all.extend(asked_by(&tokens[..at], token, &tokens[at + 1..]));
            }
        }
    }
    if all.contains(&Question::Number) && files.mention(&BY_FEATURES) {
        all.insert(Question::NumberAndSuffix);
    }
    if !all.is_empty() && files.mention(&BY_RELEASE) {
        all.insert(Question::Release);
    }
    all
}

/// A comparison counts as one only if what stands around it binds less tightly.
fn asked_by(before: &[Token], name: &Token, after: &[Token]) -> Vec<Question> {
    if name.text.starts_with(b"__CUDA_ARCH_FEAT_") && name.text.ends_with(b"_ALL") {
        return vec![Question::HasFeatures(name.text.to_vec())];
    }
    let opens = |token: &Token| token.is_any(&["(", "&&", "||", "if", "elif"]);
    let joins = |token: &Token| token.kind == Kind::EndOfDirective || token.is_any(&["&&", "||"]);
    let asked = match (before, after) {
        _ if !name.is("__CUDA_ARCH__") => None,
        ([.., test], _) if test.is_any(&["defined", "ifdef", "ifndef"]) => Some(Vec::new()),
        ([.., test, open], _) if test.is("defined") && open.is("(") => Some(Vec::new()),
        ([.., start], [end, ..]) if opens(start) && joins(end) => Some(Vec::new()),
        ([.., start], [sign, bound, end, ..]) if opens(start) && (joins(end) || end.is(")")) => {
            comparison(sign, bound)
        }
        _ => None,
    };
    asked.unwrap_or(vec![Question::Number])
}

fn comparison(sign: &Token, bound: &Token) -> Option<Vec<Question>> {
    // A leading zero would make it octal.
    let is_decimal = bound.is("0") || !bound.text.starts_with(b"0");
    let bound: u16 = str::from_utf8(bound.text).ok().filter(|_| is_decimal)?.parse().ok()?;
    let [reaches, exceeds] = [0, 1].map(|more| Question::AtLeast(u32::from(bound) + more));
    match sign.text {
        b"<" | b">=" => Some(vec![reaches]),
        b">" | b"<=" => Some(vec![exceeds]),
        b"==" | b"!=" => Some(vec![reaches, exceeds]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> String {
        let files = OwnFiles { files: vec![("k.cu".into(), text.into())], incomplete: false };
        Vec::from_iter(candidates(&files).iter().map(Arch::to_string)).join(" ")
    }

    #[test]
    fn plain_comparisons_leave_one_target_for_each_outcome() {
        assert_eq!(names("// __CUDA_ARCH__ / 2\n#ifdef __CUDA_ARCH__"), "sm_80");
        assert_eq!(names("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 600"), "sm_80");
        assert_eq!(names("#if (__CUDA_ARCH__ > 890) || __CUDA_ARCH__ < 750"), "sm_80 sm_70 sm_90");
        assert_eq!(names("#if defined(__CUDA_ARCH_FEAT_SM90_ALL)"), "sm_80 sm_90a");
    }

    #[test]
    fn a_source_that_only_a_later_target_can_run_gets_that_target() {
        let wgmma = "asm(\"wgmma.fence.sync.aligned;\");";
        assert_eq!(names(wgmma), "sm_90a");
        assert_eq!(names(&format!("// {wgmma}")), "sm_80");
        assert_eq!(names(&format!("#if __CUDA_ARCH__ >= 900\n{wgmma}")), "sm_80 sm_90");
    }

    #[test]
    fn any_other_use_leaves_every_number() {
        for text in ["#if __CUDA_ARCH__ >= 600 + 300", "#if 1 - __CUDA_ARCH__ < 5", "NV_IF_TARGET("]
        {
            assert_eq!(names(text).split(' ').count(), 15, "{text}");
        }
    }
}
