//! A seeded slice of the differential test.

use std::process::Command;

#[test]
fn the_prover_agrees_with_exhaustive_runs() {
    let output = Command::new(env!("CARGO_BIN_EXE_kp-crosscheck"))
        .args(["generated", "600"])
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    let count = |verdict: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(verdict)?.trim().parse::<u32>().ok())
            .unwrap()
    };
    assert!(count("pass") >= 200 && count("fail") >= 100 && count("unknown") <= 120, "{text}");
    for construct in ["barrier", "shuffle", "vote", "syncwarp", "cp-async", "named-barrier"] {
        let line = text.lines().find_map(|line| line.strip_prefix(construct)?.strip_prefix(':'));
        let words = line.unwrap().split([' ', ',']);
        let counts: Vec<u32> = words.filter_map(|word| word.parse().ok()).collect();
        assert!(matches!(counts[..], [40..100, 10..100, 0..30]), "{construct}: {text}");
    }
}
