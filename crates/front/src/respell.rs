//! What nvcc accepts and clang does not, and how to write it so that clang does.
//!
//! Each rule keeps the meaning that nvcc gives the text. None adds or removes a line.

use std::ops::Range;

use crate::diagnostics::Cause;
use crate::tokens::{Kind, Token, closing};

/// Words that may stand before the type in the declaration of a variable.
const SPECIFIERS: [&str; 8] = [
    "__shared__",
    "__device__",
    "__constant__",
    "__managed__",
    "extern",
    "static",
    "const",
    "volatile",
];
const ALIGNMENTS: [&str; 4] = ["alignas", "__align__", "__builtin_align__", "__attribute__"];

/// Replaces some bytes of one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub bytes: Range<usize>,
    pub text: String,
}

fn replace(token: &Token, text: impl Into<String>) -> Edit {
    Edit { bytes: token.at..token.at + token.text.len(), text: text.into() }
}

fn blank(token: &Token) -> Edit {
    replace(token, " ".repeat(token.text.len()))
}

fn prefix(token: &Token, text: &str) -> Edit {
    replace(token, format!("{text}{}", spelled(&[*token])))
}

fn spelled(tokens: &[Token]) -> String {
    // The halves of `<<` must stay together.
    let gap = |at: usize| at > 0 && tokens[at - 1].at + tokens[at - 1].text.len() < tokens[at].at;
    let word =
        |at| [if gap(at) { " " } else { "" }, &String::from_utf8_lossy(tokens[at].text)].concat();
    (0..tokens.len()).map(word).collect()
}

/// The edits that the tokens alone call for.
pub fn by_syntax(tokens: &[Token]) -> Vec<Edit> {
    let rules = [redundant_device, late_alignas, spaced_chevrons, single_percent];
    let at_each = |at| rules.iter().filter_map(move |rule| rule(tokens, at)).flatten();
    (0..tokens.len()).flat_map(at_each).collect()
}

/// The edits for an error that clang reports at the token `at`.
pub fn by_error(cause: &Cause, tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    match cause {
        Cause::MissingTemplateKeyword => template_keyword(tokens, at),
        Cause::MissingTypenameKeyword => typename_keyword(tokens, at),
        Cause::SharedConstructor => unconstructed_shared(tokens, at),
        Cause::SizedDynamicShared => sized_dynamic_shared(tokens, at),
        Cause::KernelInDeviceCode => launch_from_device(tokens, at),
        Cause::MissingHeader(_)
        | Cause::Undeclared(_)
        | Cause::MissingOperator(_)
        | Cause::Refused
        | Cause::Other => None,
    }
}

/// `__device__` means nothing beside `__shared__`.
fn redundant_device(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let beside = &tokens[at.saturating_sub(1)..tokens.len().min(at + 2)];
    (tokens[at].is("__device__") && beside.iter().any(|token| token.is("__shared__")))
        .then(|| vec![blank(&tokens[at])])
}

/// `__shared__ alignas(16) float x`: C++ wants `alignas` first.
fn late_alignas(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let before = tokens[at].is("alignas").then(|| &tokens[..at])?;
    let count = before.iter().rev().take_while(|token| token.is_any(&SPECIFIERS)).count();
    let moved = &tokens[at..=closing(tokens, at + 1).filter(|_| count > 0)?];
    let first = prefix(&tokens[at - count], &(spelled(moved) + " "));
    Some([first].into_iter().chain(moved.iter().map(blank)).collect())
}

/// Where the `>>>` is that goes with a `<<<` at `at`. Either may have blanks in it.
fn launch_end(tokens: &[Token], at: usize) -> Option<usize> {
    let starts = |at: usize, signs: &[&str]| {
        signs.iter().enumerate().all(|(n, sign)| tokens.get(at + n).is_some_and(|t| t.is(sign)))
    };
    if !starts(at, &["<", "<", "<"]) || tokens[..at].last()?.is("operator") {
        return None;
    }
    let mut end = at + 3;
    while !starts(end, &[">", ">", ">", "("]) {
        end = match tokens.get(end)?.text {
            b";" => return None,
            b"(" | b"[" | b"{" => closing(tokens, end)? + 1,
            _ => end + 1,
        };
    }
    Some(end)
}

fn replace_three(signs: &[Token], text: &str) -> [Edit; 3] {
    [replace(&signs[0], text), replace(&signs[1], ""), replace(&signs[2], "")]
}

/// `kernel << <1, 64 >> > (x)`, as Visual Studio formats a launch.
fn spaced_chevrons(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let ends = [(at, "<<<"), (launch_end(tokens, at)?, ">>>")];
    let spaced = ends.into_iter().filter(|&(at, _)| tokens[at + 2].at != tokens[at].at + 2);
    Some(spaced.flat_map(|(at, text)| replace_three(&tokens[at..], text)).collect())
}

/// `asm("mov.u32 %0, %laneid;" : "=r"(x))`: clang takes every single `%` for an operand.
fn single_percent(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let after = tokens[at].is_any(&["asm", "__asm", "__asm__"]).then(|| &tokens[at..])?;
    let open = at + after.iter().take(3).position(|token| token.is("("))?;
    let inside = &tokens[open + 1..closing(tokens, open)?];
    let code = &inside[..inside.iter().position(|token| token.is_any(&[":", "::"]))?];
    let mut edits = Vec::new();
    for literal in code.iter().filter(|token| token.kind == Kind::Literal) {
        let mut signs = memchr::memchr_iter(b'%', literal.text);
        while let Some(sign) = signs.next() {
            match literal.text[sign + 1..] {
                [b'%', ..] => drop(signs.next()),
                // One letter before a number modifies an operand.
                [b'a'..=b'z' | b'A'..=b'Z', next, ..] if !next.is_ascii_digit() && next != b'[' => {
                    let at = literal.at + sign;
                    edits.push(Edit { bytes: at..at + 1, text: "%%".into() });
                }
                _ => {}
            }
        }
    }
    Some(edits)
}

/// `tile.get<0>()`, where the type of `tile` depends on a template's parameter.
fn template_keyword(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let is_use = |three: &&[Token]| {
        three[0].is_any(&[".", "->", "::"]) && three[1].kind == Kind::Word && three[2].is("<")
    };
    let found = tokens[at.checked_sub(1)?..].windows(3).take(2).find(is_use)?;
    Some(vec![prefix(&found[1], "template ")])
}

/// `T::value_type x`.
fn typename_keyword(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let is_qualified =
        tokens[at].is_any(&["::", "decltype"]) || tokens.get(at + 1)?.is_any(&["::", "<"]);
    let is_done = tokens[..at].last().is_some_and(|token| token.is("typename"));
    (is_qualified && !is_done).then(|| vec![prefix(&tokens[at], "typename ")])
}

/// A declaration of `__shared__` variables, without its `;`.
struct Declaration<'t> {
    tokens: &'t [Token<'t>],
    semicolon: &'t Token<'t>,
    names: Vec<&'t Token<'t>>,
    alignments: Vec<&'t [Token<'t>]>,
}

impl<'t> Declaration<'t> {
    /// The one that the token `at` is in. `None` if it has an initialiser.
    fn around(all: &'t [Token<'t>], at: usize) -> Option<Self> {
        let ends =
            |token: &Token| token.kind == Kind::EndOfDirective || token.is_any(&[";", "{", "}"]);
        let start = all[..at].iter().rposition(ends).map_or(0, |end| end + 1);
        let end = at + all[at..].iter().position(ends)?;
        let (tokens, semicolon) = (&all[start..end], &all[end]);
        let (mut names, mut alignments, mut at, mut angles) = (Vec::new(), Vec::new(), start, 0);
        while at < end {
            let token = &all[at];
            match token.text {
                _ if token.is_any(&ALIGNMENTS) => {
                    let close = closing(all, at + 1)?;
                    alignments.push(&all[at..=close]);
                    at = close;
                }
                b"=" | b"(" if angles == 0 => return None,
                b"(" | b"[" => at = closing(all, at)?,
                b"<" => angles += 1,
                b">" => angles -= 1,
                _ if angles == 0 && all[at + 1].is_any(&["[", ",", ";"]) => names.push(token),
                _ => {}
            }
            at += 1;
        }
        let is_shared = tokens.iter().any(|token| token.is("__shared__") && !token.in_directive);
        (is_shared && semicolon.is(";")).then_some(Self { tokens, semicolon, names, alignments })
    }

    /// Turns it into a `typedef` of `__type_of_NAME` for each name, followed by `storage`, which
    /// declares `__shared_NAME`. Each name then refers to `part` of that. A constant reference
    /// needs no capture in a lambda, just as the variable does not.
    fn through(&self, storage: impl Fn(&str) -> String, part: &str) -> Vec<Edit> {
        let dropped = self.tokens.iter().filter(|t| t.is_any(&["extern", "static", "__device__"]));
        let aligned: String = self.alignments.iter().map(|tokens| spelled(tokens) + " ").collect();
        let declare = |name: &&Token| {
            let name = spelled(&[**name]);
            format!(
                "{aligned}{}; static constexpr auto &{name} = __shared_{name}{part};",
                storage(&name)
            )
        };
        let keyword = self.tokens.iter().filter(|token| token.is("__shared__"));
        (dropped.chain(self.alignments.iter().copied().flatten()).map(blank))
            .chain(keyword.map(|token| replace(token, "typedef")))
            .chain(self.names.iter().map(|name| prefix(name, "__type_of_")))
            .chain([replace(
                self.semicolon,
                format!("; {}", String::from_iter(self.names.iter().map(declare))),
            )])
            .collect()
    }
}

/// `__shared__ cuda::barrier<...> b`: nvcc runs no constructor for a variable in shared memory.
fn unconstructed_shared(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let storage =
        |name: &str| format!("__shared__ __kp_unconstructed<__type_of_{name}> __shared_{name}");
    Some(Declaration::around(tokens, at)?.through(storage, ".value"))
}

/// `extern __shared__ Stage stage`: it lies at the start of the dynamic shared memory.
fn sized_dynamic_shared(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let storage = |name: &str| format!("extern __shared__ __type_of_{name} __shared_{name}[]");
    Some(Declaration::around(tokens, at)?.through(storage, "[0]"))
}

/// Clang has no dynamic parallelism. The launch becomes a call whose effect is unknown.
fn launch_from_device(tokens: &[Token], at: usize) -> Option<Vec<Edit>> {
    let statement = tokens[at..].iter().take_while(|token| !token.is_any(&[";", "{"])).count();
    let (open, close) = (at..at + statement).find_map(|at| Some((at, launch_end(tokens, at)?)))?;
    let mut start = open.checked_sub(1)?;
    let mut angles = 0;
    while angles > 0 || tokens[start].is(">") {
        angles += i32::from(tokens[start].is(">")) - i32::from(tokens[start].is("<"));
        start = start.checked_sub(1)?;
    }
    while start >= 2 && tokens[start - 1].is("::") {
        start -= 1 + usize::from(tokens[start - 2].kind == Kind::Word);
    }
    let call = replace_three(&tokens[open..], "__kp_launch_from_device(");
    let edits = tokens[start..open].iter().map(blank).chain(call);
    Some(edits.chain(replace_three(&tokens[close..], ")")).collect())
}
