//! The parsers of `kp-launch`: the files and flags that describe a launch.

use std::path::Path;
use std::sync::LazyLock;

use kp_files::includes::Headers;
use kp_ir::Module;
use kp_launch::{Launch, Purpose, Span};

use crate::kernels;

static MODULE: LazyLock<Module> = LazyLock::new(|| kernels::compile(kernels::SIGNATURES));

/// The first line is `flags`, `assume`, `includes` or the name of a file.
pub fn launch(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    match text.split_once('\n').unwrap_or_default() {
        ("flags", text) => flags(text).is_some_and(|launch| binds(&launch)),
        ("assume", text) => kp_launch::precondition::read(text, &MODULE.kernels[1], &MODULE.target)
            .map(|expr| kp_ir::expr::assume(&MODULE, &MODULE.kernels[1], &[expr]))
            .map(|module| kp_ir::validate(&module).unwrap())
            .is_ok(),
        ("includes", text) => !Headers::of(text.as_bytes(), "none".as_ref(), &[]).incomplete,
        (name, text) => kp_formats::parse(Path::new(name), text, None).is_ok_and(|contents| {
            contents.entries.iter().flatten().filter(|case| binds(&case.launch)).count() > 0
        }),
    }
}

/// A flag and its value on each line.
fn flags(text: &str) -> Option<Launch> {
    let mut launch = Launch::default();
    for (flag, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        let named = value.split_once('=').map(|(name, rest)| (name.to_owned(), rest.to_owned()));
        match (flag, named) {
            ("kernel", _) => launch.kernel = Some(value.to_owned()),
            ("local", _) => launch.sizes.local = value.parse().ok(),
            ("groups", _) => launch.sizes.span = value.parse().ok().map(Span::Groups),
            ("global", _) => launch.sizes.span = value.parse().ok().map(Span::Threads),
            ("offset", _) => launch.sizes.offset = value.parse().ok(),
            ("arg", Some(pair)) => launch.values.push(pair),
            ("alias", Some(pair)) => launch.aliases.push(pair),
            ("buffer", Some((name, size))) => launch.buffers.push((name, size.parse().ok()?)),
            _ => return None,
        }
    }
    Some(launch)
}

/// Whether the launch fits a kernel, for a proof or for a run.
fn binds(launch: &Launch) -> bool {
    let kernels = kp_launch::select(launch, &MODULE).unwrap_or_default();
    let uses = kernels.into_iter().flat_map(|k| [(k, Purpose::Prove), (k, Purpose::Run)]);
    let bound = uses.map(|(k, purpose)| kp_launch::bind(launch, &MODULE, k, purpose, 1 << 20));
    bound.flatten().count() > 0
}
