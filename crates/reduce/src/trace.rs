//! Finds out which statements run and what values expressions have, by running a copy of the
//! source that keeps a log.
//!
//! The log is a buffer that every function takes as a further argument. Each watched site has
//! three words in it: the type of its value, the first value, and whether another followed.

use rustc_hash::FxHashMap;

use crate::passes::{Subject, parameters_of};
use crate::syntax::{Change, Kind, Node, Role, rewrite};

/// The name of the kernel's further argument.
pub const LOG: &str = "kp_log";
const WORDS: usize = 3;

/// Runs a source on the current launch, and returns the final contents of its log, which starts as
/// so many zero bytes.
pub type Tracer<'t> = &'t dyn Fn(&str, usize) -> Option<Vec<u8>>;

struct Type {
    name: &'static str,
    bits: u32,
    suffix: &'static str,
}

/// A type's code in the log is 2 more than its index; 1 stands for any other type.
const INTEGERS: [Type; 9] = [
    Type { name: "bool", bits: 8, suffix: "" },
    Type { name: "char", bits: 8, suffix: "" },
    Type { name: "unsigned char", bits: 8, suffix: "" },
    Type { name: "short", bits: 16, suffix: "" },
    Type { name: "unsigned short", bits: 16, suffix: "" },
    Type { name: "int", bits: 32, suffix: "" },
    Type { name: "unsigned", bits: 32, suffix: "U" },
    Type { name: "long", bits: 64, suffix: "L" },
    Type { name: "unsigned long", bits: 64, suffix: "UL" },
];
const FLOAT: u64 = INTEGERS.len() as u64 + 2;
const DOUBLE: u64 = FLOAT + 1;

/// What a site that ran saw.
pub struct Seen {
    code: u64,
    bits: u64,
    varies: bool,
}

impl Seen {
    /// The value as source text, if it is one scalar. With `is_exact` it has just that type.
    pub fn literal(&self, is_exact: bool) -> Option<String> {
        let text = match self.code {
            _ if self.varies => return None,
            FLOAT => Some(f32::from_bits(self.bits as u32))
                .filter(|x| x.is_finite())
                .map(|x| format!("{x:?}f"))?,
            DOUBLE => Some(f64::from_bits(self.bits))
                .filter(|x| x.is_finite())
                .map(|x| format!("{x:?}"))?,
            code => {
                let Type { name, bits, suffix } = INTEGERS.get(code.checked_sub(2)? as usize)?;
                match self.bits as i64 {
                    value if *bits < 32 && is_exact => format!("({name}){value}"),
                    _ if suffix.starts_with('U') && self.bits > 0xffff => {
                        format!("{:#x}{suffix}", self.bits)
                    }
                    // The least number has no literal: its magnitude is of a wider type.
                    value if *bits >= 32 && value == i64::MIN >> (64 - bits) => {
                        format!("{}{suffix} - 1", value + 1)
                    }
                    value => format!("{value}{suffix}"),
                }
            }
        };
        Some(if text.starts_with(['-', '(']) { format!("({text})") } else { text })
    }
}

fn is_in_function(node: Node) -> bool {
    let holder =
        node.ancestors().find(|above| matches!(above.kind(), Kind::Function | Kind::Record(_)));
    holder.is_some_and(|holder| holder.kind() == Kind::Function && holder.child(2).contains(node))
}

/// Whether it is a statement that can be watched.
pub fn is_step(node: Node) -> bool {
    let is_first_clause = node.parent().kind() == Kind::For && node.is_first();
    node.is_statement() && node.kind() != Kind::Label && !is_first_clause && is_in_function(node)
}

/// Whether it is an expression that may be a scalar, and that can be watched.
pub fn is_value(subject: &Subject, node: Node) -> bool {
    let may_be_scalar = match node.kind() {
        Kind::Paren | Kind::Literal | Kind::Vector => false,
        Kind::Name => subject.names.of(node).is_some_and(|symbol| {
            let declared = symbol.declarations.first().map(|&(declared, _)| declared);
            matches!(symbol.role, Role::Variable | Role::Parameter)
                && declared.is_some_and(is_plain)
        }),
        Kind::Prefix => node.operator() != "&" && node.child(0).inner().kind() != Kind::Literal,
        Kind::Cast => !node.child(0).child(1).is_indirect(),
        _ => node.is_expression(),
    };
    let needs_constant = |above: Node| {
        above.kind() == Kind::Declaration
            && above.child(0).words().any(|word| {
                matches!(word, "constant" | "__constant" | "static" | "constexpr" | "sampler_t")
            })
    };
    may_be_scalar
        && !node.is_place()
        && !node.has_named_constant()
        && !node.is_discarded()
        && is_in_function(node)
        && !node.ancestors().any(needs_constant)
}

/// Whether a declarator is of no pointer, array or handle.
fn is_plain(declarator: Node) -> bool {
    let is_handle =
        |word: &str| word.starts_with("image") || matches!(word, "sampler_t" | "event_t" | "pipe");
    !declarator.is_indirect()
        && declarator.find(Kind::Dimension).is_none()
        && !declarator.parent().child(0).words().any(is_handle)
}

/// What each of `sites` that ran saw, by node. `None` if the source cannot be traced.
pub fn observe(subject: &Subject, sites: &[Node]) -> Option<FxHashMap<usize, Seen>> {
    let tracer = subject.tracer.filter(|_| !sites.is_empty())?;
    let watches = sites.iter().enumerate().map(|(number, &site)| watch(site, number * WORDS));
    // A loop's hint must stand right before it, where its watch now is.
    let is_hint = |node: &Node| {
        node.kind() == Kind::Directive
            && ["unroll", "clang loop"].iter().any(|hint| node.operator().contains(hint))
    };
    let hints = subject.tree.root().descendants().filter(is_hint).map(Node::removed);
    let changes: Vec<Change> = watches.chain(hints).chain(pass_log(subject)).collect();
    let source = prelude() + &rewrite(subject.tree, &changes);
    let log = tracer(&source, sites.len() * WORDS * size_of::<u64>())?;
    let words: Vec<u64> =
        log.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect();
    let ran = sites.iter().zip(words.as_chunks::<WORDS>().0).filter(|(_, [code, ..])| *code != 0);
    Some(
        ran.map(|(site, &[code, bits, varies])| {
            (site.id, Seen { code, bits, varies: varies != 0 })
        })
        .collect(),
    )
}

fn watch(site: Node, word: usize) -> Change {
    let (before, after) = if site.is_expression() {
        (
            format!("({{ __auto_type kp_{word} = ("),
            format!("); KP_NOTE({word}, kp_{word}); kp_{word}; }})"),
        )
    } else if site.parent().kind() == Kind::Block {
        (format!("{LOG}[{word}] = 1;"), String::new())
    } else {
        (format!("{{ {LOG}[{word}] = 1;"), "}".to_owned())
    };
    site.becomes([before.as_str().into(), site.into(), after.as_str().into()])
}

/// Adds the log to the parameters and calls of each function that the source defines.
fn pass_log(subject: &Subject) -> Vec<Change> {
    let append = |list: Node, is_empty: bool, what: &str| {
        Change::Token(list.span().end - 1, format!("{} {what})", if is_empty { "" } else { "," }))
    };
    let mut changes = Vec::new();
    let functions = subject.names.symbols.iter().filter(|symbol| symbol.role == Role::Function);
    for function in functions.filter(|function| function.definition().is_some()) {
        for &(declarator, _) in &function.declarations {
            let Some(list) = declarator.find(Kind::Parameters) else { continue };
            let is_empty = parameters_of(declarator).next().is_none();
            changes.extend(list.children().filter(|_| is_empty).map(Node::removed));
            changes.push(append(list, is_empty, &format!("KP_WORD *{LOG}")));
        }
        let calls = function.calls().unwrap_or_default();
        changes
            .extend(calls.into_iter().map(|call| append(call, call.children().count() == 1, LOG)));
    }
    changes
}

fn prelude() -> String {
    let codes: String =
        INTEGERS.iter().zip(2..).map(|(ty, code)| format!("{}: {code}, ", ty.name)).collect();
    let values: String = INTEGERS.iter().map(|ty| format!("{}: v, ", ty.name)).collect();
    format!(
        "#ifdef __OPENCL_C_VERSION__
#define KP_WORD __global unsigned long
#else
#define KP_WORD unsigned long
__attribute__((device))
#endif
__attribute__((noinline)) void kp_note(KP_WORD *log, unsigned long code, unsigned long bits) {{
  if (!log[0]) log[0] = code, log[1] = bits;
  if (log[1] != bits) log[2] = 1;
}}
#define KP_BITS(v, real, bits) __builtin_bit_cast(bits, _Generic(v, real: v, default: (real)0))
#define KP_NOTE(word, v) kp_note({LOG} + word, \\
  _Generic(v, {codes}float: {FLOAT}, double: {DOUBLE}, default: 1), \\
  _Generic(v, {values}float: KP_BITS(v, float, unsigned), \\
    double: KP_BITS(v, double, unsigned long), default: 0))
"
    )
}
