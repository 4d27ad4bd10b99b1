//! The kernel templates that a source defines. Clang emits nothing for one that is never
//! instantiated, so they are looked for in the text.

use std::path::{Path, PathBuf};

use kp_ir::Module;

use crate::own_files::OwnFiles;
use crate::preprocessed::Excerpt;
use crate::tokens::{Kind, Token, closing, opening, tokens};

/// Words that take brackets in a declaration and are not its name.
const SPECIFIERS: [&str; 8] = [
    "__attribute__",
    "__cluster_dims__",
    "__declspec",
    "__launch_bounds__",
    "__maxnreg__",
    "alignas",
    "decltype",
    "requires",
];

/// The definition of a `__global__` function template in one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelTemplate {
    /// Without its namespace and parameters.
    pub name: String,
    pub file: PathBuf,
    /// That of its name.
    pub line: u32,
    /// Whether the module has a kernel that was made from it.
    pub has_instance: bool,
}

/// The templates, if the files as they are written show that each has an instance. Otherwise it
/// takes the preprocessor to tell, since one may be under `#if 0` or come from a macro.
pub fn all_instantiated(files: &OwnFiles, module: &Module) -> Option<Vec<KernelTemplate>> {
    let mut all = Vec::new();
    for (path, text) in files.mentioning(&["__global__", "((global))"]) {
        let tokens = tokens(text);
        for at in (0..tokens.len()).filter(|&at| is_global(&tokens, at)) {
            if tokens[at].in_directive {
                return (!files.incomplete && !files.mention(&["template"])).then(Vec::new);
            }
        }
        all.extend(defined_in(&Excerpt::whole(path, text), module));
    }
    let hides_heads = files.mentioning(&["template"]).any(|(_, text)| {
        tokens(text).iter().any(|token| token.in_directive && token.is("template"))
    });
    let is_certain = !files.incomplete && !hides_heads;
    (is_certain && all.iter().all(|template| template.has_instance)).then_some(all)
}

pub fn defined_in(code: &Excerpt, module: &Module) -> Vec<KernelTemplate> {
    let mut tokens = tokens(&code.text);
    tokens.retain(|token| !token.in_directive);
    let keywords = (0..tokens.len()).filter(|&at| is_global(&tokens, at));
    let mut all: Vec<_> = (keywords.filter_map(|at| template_name(&tokens, at)))
        .map(|token| {
            let (file, line) = code.place(token.at);
            let name = String::from_utf8_lossy(token.text).into_owned();
            let has_instance = has_instance(module, &name, file, line);
            KernelTemplate { name, file: file.to_owned(), line, has_instance }
        })
        .collect();
    all.dedup();
    all
}

/// Whether `__global__`, or what it expands to, starts here.
fn is_global(tokens: &[Token], at: usize) -> bool {
    let expanded = ["__attribute__", "(", "(", "global"].map(str::as_bytes);
    tokens[at].is("__global__") || tokens[at..].iter().take(4).map(|token| token.text).eq(expanded)
}

/// The name that is declared with the `__global__` at `keyword`, if this defines a template.
fn template_name<'t>(tokens: &[Token<'t>], keyword: usize) -> Option<Token<'t>> {
    let (mut at, mut angles) = (keyword, 0);
    let parameters = loop {
        match tokens.get(at)?.text {
            b"(" if angles == 0 && is_name(&tokens[at - 1]) => break at,
            b"(" | b"[" | b"{" => at = closing(tokens, at)?,
            b"<" => angles += 1,
            b">" => angles = 0.max(angles - 1),
            b";" => return None,
            _ => {}
        }
        at += 1;
    };
    let end = closing(tokens, parameters)?;
    let has_body = tokens[end..].iter().find(|token| token.is_any(&["{", ";"]))?.is("{");
    // Since C++20, a parameter of type `auto` makes a template too.
    let is_template = has_template_head(&tokens[..keyword])
        || tokens[parameters..end].iter().any(|token| token.is("auto"));
    (has_body && is_template).then_some(tokens[parameters - 1])
}

fn is_name(token: &Token) -> bool {
    token.kind == Kind::Word && !token.is_any(&SPECIFIERS)
}

/// Whether the declaration that is open at the end of `before` has template parameters.
fn has_template_head(before: &[Token]) -> bool {
    let mut start = before.len();
    while let Some(last) = start.checked_sub(1).filter(|&at| !before[at].is_any(&[";", "{"])) {
        start = match before[last].text {
            b"}" => match opening(before, last).filter(|&open| is_expression(before, open, last)) {
                Some(open) => open,
                None => break,
            },
            _ => last,
        };
    }
    let opens = |three: &[Token]| three[0].is("template") && three[1].is("<") && !three[2].is(">");
    before[start..].windows(3).any(opens)
}

/// Whether these braces are those of `Size{1, 2}` or `requires (T a) { a + a; }`, and not the body
/// of an earlier declaration.
fn is_expression(tokens: &[Token], open: usize, close: usize) -> bool {
    let head = match tokens[..open].last() {
        Some(last) if last.is(")") => opening(tokens, open - 1).unwrap_or(0),
        _ => open,
    };
    let goes_on = |next: &Token| next.kind == Kind::Punctuation && !next.is_any(&["[", "::"]);
    match &tokens[..head] {
        // In `void f() requires (N > 1) {}` they are a body.
        [.., before, keyword] if keyword.is("requires") => before.is_any(&["requires", "&&", "||"]),
        _ => tokens.get(close + 1).is_some_and(goes_on),
    }
}

fn has_instance(module: &Module, name: &str, file: &Path, line: u32) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    module.kernels.iter().any(|kernel| {
        let place = &module.locations[kernel.loc];
        // A macro can define several templates on one line.
        let mut qualified = kernel.name.split('<').next().unwrap_or_default().rsplit("::");
        place.line == line
            && qualified.next() == Some(name)
            && real(module.files[place.file as usize].as_ref()) == real(file)
    })
}
