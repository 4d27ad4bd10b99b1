//! The report as SARIF 2.1.0, for code scanning services and editors.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Finding, Location, Outcome, Report, Severity, Verdict};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// All but RFC 3986's unreserved characters and the separator of a path.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

impl Report {
    /// A result for each finding, `unknown` and `error`. A `pass` or a `skip` gives none.
    pub fn to_sarif(&self) -> String {
        let results: Vec<Value> = self.results.iter().flat_map(results).collect();
        let rules: BTreeSet<_> = results.iter().filter_map(|r| r["ruleId"].as_str()).collect();
        let rules: Vec<_> = rules.into_iter().map(|id| json!({"id": id})).collect();
        let driver =
            json!({"name": "kernelproof", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        let run = json!({
            "tool": {"driver": driver},
            "invocations": [{"executionSuccessful": self.count("error") == 0}],
            "results": results,
        });
        format!("{:#}\n", json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}))
    }
}

fn results(outcome: &Outcome) -> Vec<Value> {
    let mut results: Vec<_> = outcome.findings().map(|found| finding(outcome, found)).collect();
    let (level, reason) = match &outcome.verdict {
        Verdict::Unknown(reason) => ("warning", reason),
        Verdict::Error(reason) => ("error", reason),
        Verdict::Pass | Verdict::Fail(_) | Verdict::Skip(_) => return results,
    };
    results.push(json!({
        "ruleId": outcome.verdict.word(),
        "level": level,
        "message": message(&format!("{}: {reason}", outcome.title())),
        "locations": [location(&whole_file(outcome))],
    }));
    results
}

fn finding(outcome: &Outcome, finding: &Finding) -> Value {
    let mut lines = vec![finding.message.clone(), format!("in {}", outcome.title())];
    lines.extend(finding.notes.iter().cloned());
    lines.extend(finding.repeat.iter().map(|command| format!("repeat it: {command}")));
    let file = whole_file(outcome);
    let (first, others) = finding.locations.split_first().unwrap_or((&file, &[]));
    let related = others.iter().enumerate().map(|(id, other)| {
        let mut related = location(other);
        related["id"] = id.into();
        related
    });
    json!({
        "ruleId": finding.kind.name(),
        "level": if finding.severity == Severity::Error { "error" } else { "warning" },
        "message": message(&lines.join("\n")),
        "locations": [location(first)],
        "relatedLocations": related.collect::<Vec<_>>(),
        "occurrenceCount": finding.count.max(1),
    })
}

fn whole_file(outcome: &Outcome) -> Location {
    Location { file: outcome.file.clone(), ..Location::default() }
}

fn location(location: &Location) -> Value {
    let scheme = if location.file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&location.file, ESCAPED));
    let mut physical = json!({"artifactLocation": {"uri": uri}});
    if let Some(line) = location.line.filter(|&line| line > 0) {
        physical["region"] = json!({"startLine": line});
        if let Some(column) = location.column.filter(|&column| column > 0) {
            physical["region"]["startColumn"] = column.into();
        }
    }
    let mut value = json!({"physicalLocation": physical});
    let in_binary = location.section.is_some() || location.offset.is_some();
    if let Some(text) = location.label.clone().or(in_binary.then(|| location.to_string())) {
        value["message"] = message(&text);
    }
    value
}

/// Braces are doubled (section 3.11.5), and `](` is broken up, so that no text is a placeholder
/// or a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
