//! The text of one report of each kind, as a user sees it.
//!
//! Line 1 of each source under `tests/reports` is `// ` and the command's arguments. Beside it is
//! what that prints. `UPDATE_EXPECT=1 cargo test snapshots` writes those files anew.

use std::path::Path;

use kp_report::{Defect, Verdict};
use regex_lite::Regex;

use crate::Project;

#[test]
fn each_kind_of_report_reads_as_it_did() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reports");
    let sources = kp_bench::sources(&folder).unwrap();
    let project = Project::new(&[]);
    let varying = Regex::new(r"\d+\.\d\d s|/\S*/witnesses/\S*").unwrap();
    for kind in Defect::NAMES.map(|(_, name)| name).into_iter().chain(Verdict::WORDS) {
        // Each kind of defect is a `fail`.
        let Some(source) = sources.iter().find(|path| path.file_stem().unwrap() == kind) else {
            assert_eq!(kind, "fail", "tests/reports has no source named `{kind}`");
            continue;
        };
        let (name, text) = (source.file_name().unwrap(), std::fs::read_to_string(source).unwrap());
        project.write(name.to_str().unwrap(), &text);
        let arguments = text.lines().next().unwrap().trim_start_matches("// ");
        let result = &project.results(arguments)[0];
        let shown = result.findings().next().map_or(result.verdict.word(), |it| it.kind.name());
        assert_eq!(shown, kind);
        let printed = project.run(arguments).stdout.replace(", cached", "");
        expect_test::expect_file![source.with_extension("txt")]
            .assert_eq(&varying.replace_all(&printed, "..."));
    }
}
