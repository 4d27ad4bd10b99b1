//! A seeded slice of the differential test.

use std::process::Command;

/// What it prints, if it finds no disagreement.
fn crosscheck(arguments: &[&str]) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_kp-crosscheck")).args(arguments).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    text
}

fn count(text: &str, verdict: &str) -> u32 {
    text.lines().find_map(|line| line.strip_prefix(verdict)?.trim().parse().ok()).unwrap()
}

#[test]
fn the_prover_agrees_with_exhaustive_runs() {
    let text = crosscheck(&["generated", "600"]);
    let [pass, fail, unknown] = ["pass", "fail", "unknown"].map(|it| count(&text, it));
    assert!(pass >= 200 && fail >= 100 && unknown <= 120, "{text}");
    for construct in ["barrier", "shuffle", "vote", "syncwarp", "cp-async", "named-barrier"] {
        let line = text.lines().find_map(|line| line.strip_prefix(construct)?.strip_prefix(':'));
        let words = line.unwrap().split([' ', ',']);
        let counts: Vec<u32> = words.filter_map(|word| word.parse().ok()).collect();
        assert!(matches!(counts[..], [40..100, 10..100, 0..30]), "{construct}: {text}");
    }
}

#[test]
fn verdicts_on_whole_programs_agree_with_native_runs() {
    let text = crosscheck(&["programs", "100"]);
    assert!(count(&text, "pass") >= 20 && count(&text, "fail") >= 20, "{text}");
}
