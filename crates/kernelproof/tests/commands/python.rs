//! Python scripts under `run`, with the PyTorch that `scripts/setup.sh --tests` installs.

use std::collections::BTreeSet;

use crate::{Project, Ran};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs `kernelproof` with these arguments in `tests/python`. All such runs share one cache, since the
/// first takes a minute to compile PyTorch's headers.
pub fn with_python(arguments: &str) -> Ran {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/python");
    let settings = format!("PATH='{TOP}/.venv/bin':$PATH XDG_CACHE_HOME='{cache}'");
    Project::new(&[])
        .shell(&format!("cd '{TOP}/tests/python' && {settings} kernelproof {arguments}"))
}

#[test]
fn pytorch_s_own_operators_work_on_the_device() {
    let ran = with_python("run -- pytest -q -p no:cacheprovider idioms.py");
    ran.says("11 passed").says("launched no kernel").exits(2);
}

#[test]
fn a_defect_fails_the_test_that_launched_it() {
    let ran = with_python("run -- pytest -rA -p no:cacheprovider extension.py").exits(1);
    let named = |word| BTreeSet::from_iter(ran.stdout.lines().filter(|it| it.starts_with(word)));
    let (passed, failed) = (named("PASSED"), named("FAILED"));
    assert_eq!((passed.len(), failed.len()), (2, 5), "{ran:#?}");
    assert!(failed.iter().all(|it| it.contains("test_defect_")), "{ran:#?}");
    ran.says("extension.py:13:").says("if (i < n) y[i] += x[i];");
}
