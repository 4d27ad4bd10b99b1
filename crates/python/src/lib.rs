//! Finds the CUDA sources in a Python file, without running it.
//!
//! | Module | Its job |
//! |---|---|
//! | `values` | Works out the strings that constants, names and string operations give |
//! | `names` | Finds what a name holds at a place |
//! | `text` | Strings that know their places, and C++ that stands on the same lines |

mod names;
mod text;
mod values;

use tree_sitter::{Node, Parser};

use crate::text::Text;
use crate::values::{Evaluator, Value};

/// The callables that compile a string, each with the keyword and the position of that, and of its flags.
const COMPILERS: [(&str, Argument, Argument); 4] = [
    ("load_inline", ("cuda_sources", 2), ("extra_cuda_cflags", 6)),
    ("RawKernel", ("code", 0), ("options", 2)),
    ("RawModule", ("code", usize::MAX), ("options", usize::MAX)),
    ("SourceModule", ("source", 0), ("options", 2)),
];
type Argument = (&'static str, usize);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {0} is not valid Python")]
pub struct SyntaxError(pub u32);

#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// Each of its lines has the number that it has in the Python file.
    pub text: String,
    /// For nvcc.
    pub flags: Vec<String>,
}

/// The line of an expression whose value only running the file would give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotConstant(pub u32);

/// Whether [`find`] may find anything. It is cheap.
pub fn may_compile(text: &str) -> bool {
    COMPILERS.iter().any(|row| text.contains(row.0))
}

/// One for each call that compiles CUDA.
pub fn find(text: &str) -> Result<Vec<Result<Source, NotConstant>>, SyntaxError> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).expect("the grammar fits the parser");
    let tree = parser.parse(text, None).ok_or(SyntaxError(1))?;
    let nodes = Vec::from_iter(descendants(tree.root_node()));
    if let Some(wrong) = nodes.iter().find(|it| it.is_error() || it.is_missing()) {
        return Err(SyntaxError(line_of(*wrong)));
    }
    let mut evaluator = Evaluator::new(text, &nodes);
    let calls = nodes.iter().filter(|it| it.kind() == "call");
    Ok(calls.filter_map(|&call| evaluator.compiled(call).transpose()).collect())
}

fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

/// In the order of the text.
fn descendants(root: Node) -> impl Iterator<Item = Node> {
    let mut open = vec![root];
    std::iter::from_fn(move || {
        let node = open.pop()?;
        open.extend(Vec::from_iter(node.children(&mut node.walk())).into_iter().rev());
        Some(node)
    })
}

impl<'t> Evaluator<'t> {
    /// `None` if the call compiles no CUDA.
    fn compiled(&mut self, call: Node<'t>) -> Result<Option<Source>, NotConstant> {
        let name = call.child_by_field_name("function").map_or("", |it| self.names.imported(it));
        let Some(&(_, source, flags)) = COMPILERS.iter().find(|row| row.0 == name) else {
            return Ok(None);
        };
        let mut parts = self.strings(call, source)?;
        if parts.is_empty() {
            return Ok(None);
        }
        let mut flags = Vec::from_iter(self.strings(call, flags)?.iter().map(Text::to_string));
        let folders = match name {
            "load_inline" => {
                // The C++ may hold the checks that come before a launch.
                let mut sides = [self.strings(call, ("cpp_sources", 1))?, parts];
                sides.sort_by_key(|it| it.first().and_then(Text::first_line));
                parts = [vec![Text::from("#include <torch/extension.h>")], sides.concat()].concat();
                let functions = self.strings(call, ("functions", 4))?;
                let bound = String::from_iter(functions.iter().map(|it| format!("m.def({it}); ")));
                parts.push(Text::from(&*format!("TORCH_LIBRARY_FRAGMENT(bound, m) {{ {bound}}}")));
                self.strings(call, ("extra_include_paths", 9))?
            }
            "SourceModule" => self.strings(call, ("include_dirs", 8))?,
            _ => Vec::new(),
        };
        flags.extend(folders.iter().map(|it| format!("-I{it}")));
        Ok(Some(Source { text: text::lay_out(&parts), flags }))
    }

    /// Those of an argument that is a string or has strings. There are none if it is left out.
    fn strings(&mut self, call: Node<'t>, wanted: Argument) -> Result<Vec<Text>, NotConstant> {
        let Some(node) = self.argument(call, wanted)? else { return Ok(Vec::new()) };
        let text = |value| if let Value::Text(it) = value { Some(it) } else { None };
        let all = match self.value(node)? {
            Value::None => Some(Vec::new()),
            Value::List(all) => all.into_iter().map(text).collect(),
            Value::Table(all) => Some(all.into_iter().map(|it| Text::from(&*it.0)).collect()),
            other => text(other).map(|it| vec![it]),
        };
        all.ok_or(NotConstant(line_of(node)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The source of the last call, with single blanks.
    fn source(python: &str) -> Result<String, u32> {
        let found = find(python).unwrap().pop().unwrap().map_err(|it| it.0)?;
        let lines = found.text.lines().filter(|it| !it.starts_with("#line"));
        Ok(Vec::from_iter(lines.flat_map(str::split_whitespace)).join(" "))
    }

    #[test]
    fn strings_are_worked_out() {
        for python in [
            "RawKernel('a 16 b')",
            "cp.RawKernel(name='k', code='a ' \"16\" r' b')",
            "from cupy import RawKernel as K\nN = 4 * 4\nK(f'a {N} b')",
            "s = 'a'\ns += ' %d b' % 16\ndef f():\n  return SourceModule(s)",
            "T = '{x} {} b'\nRawKernel(T.format(2 ** 4, x='a').strip())",
            "RawKernel('%(x)s N b'.replace('N', str(16)) % {'x': 'a'})",
            "class A:\n  def f(self):\n    self.s = '\\n'.join(['a', '16'])\n    RawKernel(textwrap.dedent(self.s + ' \\x62'))",
            "s = 'old'\ndef f():\n  s = 'a 16 b'\n  RawKernel(s)",
        ] {
            assert_eq!(source(python).as_deref(), Ok("a 16 b"), "{python}");
        }
        assert_eq!(source("n = 2\nRawKernel(f'{{ {n} }}')").as_deref(), Ok("{ 2 }"));
    }

    #[test]
    fn what_only_a_run_decides_is_not_guessed() {
        for (python, line) in [
            ("s = open('k.cu').read()\nRawKernel(s)", 1),
            ("s = 'a'\nif x:\n  s = 'b'\nRawKernel(s)", 4),
            ("s = 'a'\ndef f(s):\n  RawKernel(s)", 3),
            ("s = 'a'\nfor n in ns:\n  RawKernel(s)\n  s += 'b'", 3),
            ("s = 'a'\ndef f():\n  global s\n  s = 'b'\nRawKernel(s)", 5),
            ("n = 1\nks = [RawKernel(f'{n}') for n in ns]", 2),
            ("parts = ['a']\nparts.append('b')\nRawKernel(''.join(parts))", 3),
            ("RawKernel(**options)", 1),
        ] {
            assert_eq!(source(python), Err(line), "{python}");
        }
    }

    #[test]
    fn a_string_that_doubles_or_nests_without_end_is_refused() {
        assert!(source(&format!("s = 'ab'\n{}RawKernel(s)", "s = s + s\n".repeat(30))).is_err());
        assert!(
            source(&format!("RawKernel({}'a'{})", "(".repeat(5000), ")".repeat(5000))).is_err()
        );
    }

    #[test]
    fn each_line_keeps_its_number_and_its_columns() {
        let python =
            "import x\r\ns = '''first\r\n  #define A \\\r\n  1\r\nlast \\\\n'''\r\nRawKernel(s)";
        let text = find(python).unwrap().remove(0).unwrap().text;
        assert_eq!(text, "\n       first\n  #define A \\\n  1\nlast \\n\n");
        assert_eq!(find("x = 1\ndef (\n"), Err(SyntaxError(2)));
    }
}
