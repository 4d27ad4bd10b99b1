//! The report as JUnit XML, for the test tab of a CI service.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::{Outcome, Report, Text, Verdict, one_line};

impl Report {
    /// A test case for each result. An `unknown` is an error, since it must not look like success.
    pub fn to_junit(&self, text: &mut Text) -> String {
        let mut suite = TestSuite::new("kernelproof");
        suite.add_test_cases(self.results.iter().map(|outcome| case(outcome, text)));
        let mut report = quick_junit::Report::new("kernelproof");
        report.add_test_suite(suite);
        let xml = report.to_string().expect("writing to a string does not fail");
        // XML allows these two no more than control characters, which the library leaves out.
        xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
    }
}

fn case(outcome: &Outcome, text: &mut Text) -> TestCase {
    let mut status = match outcome.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Fail(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Unknown(_) | Verdict::Error(_) => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
        Verdict::Skip(_) => TestCaseStatus::skipped(),
    };
    let first = outcome.findings().next().filter(|_| outcome.verdict.reason().is_none());
    let message = outcome.verdict.reason().or(first.map(|finding| finding.message.as_str().into()));
    status.set_type(first.map_or(outcome.verdict.word(), |finding| finding.kind.name()));
    status.set_message(message.unwrap_or_default());
    status.set_description(text.outcome(outcome));
    let name = match outcome.launch() {
        _ if outcome.name.is_empty() => outcome.full_title(),
        Some(launch) => format!("{}, {launch}", outcome.name),
        None => outcome.name.clone(),
    };
    let mut case = TestCase::new(one_line(&name), status);
    case.set_classname(one_line(&outcome.file));
    case.set_time(Duration::try_from_secs_f64(outcome.seconds).unwrap_or_default());
    case
}
