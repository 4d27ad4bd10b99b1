//! Gives all that a test kernel declares other names, which must change no verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use kp_front::{Source, Toolchain};
use regex_lite::{Captures, Regex};

#[derive(Clone, Copy, Debug)]
pub enum Style {
    /// Over 200 characters, of which the first 200 are the same in all.
    Long,
    /// As few names as the scopes allow, so that unrelated things share one.
    Repeating,
}

/// A comment, a literal, a directive's header, or in group 1 a word.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"//.*|(?s:/\*.*?\*/)|"(?:\\.|[^"\\])*"|#\s*include.*|\d[\w.]*|([A-Za-z_]\w*)|[{};]"#,
    )
    .unwrap()
});
/// The members of the built-in vectors, which a user's struct may have too.
static COMPONENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^([xyzw]+|s[0-9a-f]+|lo|hi|even|odd)$").unwrap());

pub struct Renaming {
    names: BTreeMap<String, String>,
    members: BTreeSet<String>,
}

/// What the debug information says that the source itself declares.
#[derive(Default)]
struct Declared {
    all: BTreeSet<String>,
    /// Those that are not a function's parameters or variables.
    outer: BTreeSet<String>,
    members: BTreeSet<String>,
}

impl Declared {
    fn of(source: &Source, text: &str) -> Option<Self> {
        let deadline = Instant::now() + Duration::from_secs(600);
        let assembly = Toolchain::find().ok()?.device_assembly(source, deadline).ok()?;
        let field = |line: &str, name: &str| {
            let rest = line.split_once(&format!("{name}: "))?.1;
            Some(rest.split([',', ')']).next()?.trim_matches('"').to_owned())
        };
        let own = source.path.file_name()?.to_str()?;
        let is_source = |path: String| {
            path.ends_with(own)
                || text.lines().any(|it| it.starts_with("#line") && it.contains(&path))
        };
        let files = assembly.lines().filter(|line| field(line, "filename").is_some_and(is_source));
        let files: Vec<_> = files.filter_map(|line| line.split(' ').next()).collect();
        let mut declared = Self::default();
        for line in assembly.lines() {
            let is_own = field(line, " file").is_some_and(|file| files.contains(&&*file));
            let name = field(line, "(name").or(field(line, " name")).filter(|_| is_own);
            let Some(name) = name.map(|name| name.split('<').next().unwrap_or_default().to_owned())
            else {
                continue;
            };
            // OpenCL's built-in functions and types are declared where they are first used.
            let is_declaration =
                line.contains("DISubprogram") && !line.contains("DISPFlagDefinition");
            let is_method = line.contains("DISubprogram") && line.contains(" declaration: ");
            let is_local = line.contains("DILocalVariable") || line.contains("isLocal: true");
            let is_reserved = ["operator", "__", "atomic_"].iter().any(|it| name.starts_with(it));
            if is_declaration || is_reserved || name == "this" || !line.contains(" line: ") {
                continue;
            }
            declared
                .members
                .extend((line.contains("DW_TAG_member") || is_method).then(|| name.clone()));
            declared.outer.extend((!is_local).then(|| name.clone()));
            declared.all.insert(name);
        }
        declared.all.retain(|name| !(declared.members.contains(name) && COMPONENT.is_match(name)));
        Some(declared)
    }
}

impl Renaming {
    /// `None` if the kernel does not compile.
    pub fn of(path: &Path, text: &str, flags: &[String], style: Style) -> Option<Self> {
        let mut source = Source::new(path, kp_formats::language_of(path)?);
        for flag in flags {
            source.flags.extend(flag.starts_with("-D").then(|| flag.clone()));
            source.flags.extend(
                flag.strip_prefix("--clang-opt=").and_then(shlex::split).unwrap_or_default(),
            );
        }
        let declared = Declared::of(&source, text)?;
        let mut scopes = scopes(text);
        // A flag, like a macro, may speak of a name in any function.
        let directives = text.replace("\\\n", "");
        let directives = directives.lines().filter(|line| line.trim_start().starts_with('#'));
        let everywhere =
            words(&directives.map(|line| line.replace('#', "")).collect::<Vec<_>>().join("\n"));
        let in_flags = words(&flags.join(" "));
        for scope in &mut scopes {
            scope.extend(everywhere.iter().cloned());
            if ["kernel", "__kernel", "__global__"].iter().any(|word| scope.contains(*word)) {
                scope.extend(in_flags.iter().cloned());
            }
        }
        let outer = declared.outer.iter().cloned().chain(outside_braces(text));
        scopes.push(outer.collect());
        let mut names = BTreeMap::new();
        for (index, name) in declared.all.iter().enumerate() {
            let neighbours = scopes.iter().filter(|scope| scope.contains(name)).flatten();
            let taken: BTreeSet<_> = neighbours.filter_map(|other| names.get(other)).collect();
            let new = match style {
                Style::Long => format!("{}{index}", "long_name_".repeat(20)),
                Style::Repeating => {
                    (0..).map(|n| format!("name{n}")).find(|it| !taken.contains(it))?
                }
            };
            names.insert(name.clone(), new);
        }
        Some(Self { names, members: declared.members })
    }

    pub fn apply(&self, text: &str) -> String {
        let rename = |found: &Captures| {
            let whole = found.get(0).unwrap();
            let before = text[..whole.start()].trim_end();
            let selects =
                before.ends_with('.') && !before.ends_with("...") || before.ends_with("->");
            // In `p.Base::n`, `Base` is a type.
            let is_member = selects && !text[whole.end()..].starts_with("::");
            let word = found.get(1).map(|word| word.as_str());
            let word = word.filter(|&word| !is_member || self.members.contains(word));
            word.and_then(|word| self.names.get(word)).map_or(&found[0], String::as_str).to_owned()
        };
        TOKEN.replace_all(text, rename).into_owned()
    }

    /// A `.sim` file names its kernel in the word after the source's path.
    pub fn apply_to_sim(&self, text: &str) -> String {
        let head = Regex::new(r"^((?:\s|#.*)*\S+(?:\s|#.*)+)(\w+)").unwrap();
        head.replace(text, |found: &Captures| found[1].to_owned() + &self.apply(&found[2])).into()
    }

    pub fn apply_to_witness(&self, text: &str) -> serde_json::Result<String> {
        fn renamed<T>(by: &Renaming, map: BTreeMap<String, T>) -> BTreeMap<String, T> {
            map.into_iter().map(|(name, value)| (by.apply(&name), value)).collect()
        }
        let mut saved: kp_report::SavedWitness = serde_json::from_str(text)?;
        saved.kernel = saved.kernel.map(|name| self.apply(&name));
        saved.buffer_sizes = renamed(self, saved.buffer_sizes);
        saved.witness.arguments = renamed(self, saved.witness.arguments);
        saved.witness.memory = renamed(self, saved.witness.memory);
        serde_json::to_string(&saved)
    }

    /// Renames the values of the flags that name arguments and kernels.
    pub fn apply_to_flags(&self, flags: &[String]) -> Vec<String> {
        const NAMING: [&str; 5] = ["--arg", "--buffer", "--alias", "--assume", "--kernel"];
        let before = std::iter::once("").chain(flags.iter().map(String::as_str));
        let each = |(before, flag): (&str, &String)| match flag.split_once('=') {
            _ if NAMING.contains(&before) || flag.starts_with("-D") => self.apply(flag),
            Some((name, value)) if NAMING.contains(&name) => {
                format!("{name}={}", self.apply(value))
            }
            _ => flag.clone(),
        };
        before.zip(flags).map(each).collect()
    }
}

fn words(text: &str) -> BTreeSet<String> {
    TOKEN.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str().to_owned())).collect()
}

/// The words of each declaration at the top of the file.
fn scopes(text: &str) -> Vec<BTreeSet<String>> {
    let (mut scopes, mut depth) = (vec![BTreeSet::new()], 0);
    for found in TOKEN.captures_iter(text) {
        depth += i32::from(&found[0] == "{") - i32::from(&found[0] == "}");
        match found.get(1) {
            Some(word) => _ = scopes.last_mut().unwrap().insert(word.as_str().to_owned()),
            None if depth == 0 && ["}", ";"].contains(&&found[0]) => scopes.push(BTreeSet::new()),
            None => {}
        }
    }
    scopes
}

/// The words of the declarations that have no body, such as those of `static` variables.
fn outside_braces(text: &str) -> BTreeSet<String> {
    let lines =
        text.lines().filter(|line| line.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    lines.filter(|line| !line.contains('(')).flat_map(words).collect()
}
