//! The report as SARIF 2.1.0, for code scanning services and editors.

use std::collections::{BTreeSet, HashMap};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::excerpt::Source;
use crate::{Finding, Location, Outcome, Report, Severity, Verdict};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// All but RFC 3986's unreserved characters and the separator of a path.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

impl Report {
    /// A result for each finding, `unknown` and `error`. A `pass` or a `skip` gives none.
    /// `read` gives the contents of a source file, if it is still there.
    pub fn to_sarif(&self, read: &dyn Fn(&str) -> Option<Vec<u8>>) -> String {
        let mut writer = Writer { read, sources: HashMap::new() };
        let results: Vec<Value> = self.results.iter().flat_map(|it| writer.results(it)).collect();
        let rules: BTreeSet<_> = results.iter().filter_map(|r| r["ruleId"].as_str()).collect();
        let rules: Vec<_> = rules.into_iter().map(|id| json!({"id": id})).collect();
        let driver =
            json!({"name": "kernelproof", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        let run = json!({
            "tool": {"driver": driver},
            "invocations": [{"executionSuccessful": self.count("error") == 0}],
            "columnKind": "unicodeCodePoints",
            "results": results,
        });
        format!("{:#}\n", json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}))
    }
}

struct Writer<'a> {
    read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    sources: HashMap<String, Option<Source>>,
}

impl Writer<'_> {
    fn results(&mut self, outcome: &Outcome) -> Vec<Value> {
        let mut results: Vec<_> = outcome.findings().map(|it| self.finding(outcome, it)).collect();
        let level = match &outcome.verdict {
            Verdict::Unknown(_) => "warning",
            Verdict::Error(_) => "error",
            Verdict::Pass | Verdict::Fail(_) | Verdict::Skip(_) => return results,
        };
        let reason = outcome.verdict.reason().unwrap_or_default();
        results.push(json!({
            "ruleId": outcome.verdict.word(),
            "level": level,
            "message": message(&format!("{}: {reason}", outcome.full_title())),
            "locations": [self.location(&subject(outcome))],
        }));
        results
    }

    fn finding(&mut self, outcome: &Outcome, finding: &Finding) -> Value {
        let mut lines = vec![finding.message.clone(), format!("in {}", outcome.full_title())];
        lines.extend(finding.notes.iter().cloned());
        lines.extend(finding.repeat.iter().map(|command| format!("repeat it: {command}")));
        let subject = subject(outcome);
        let (first, others) = finding.locations.split_first().unwrap_or((&subject, &[]));
        let related = others.iter().enumerate().map(|(id, other)| {
            let mut related = self.location(other);
            related["id"] = id.into();
            related
        });
        json!({
            "ruleId": finding.kind.name(),
            "level": if finding.severity == Severity::Error { "error" } else { "warning" },
            "message": message(&lines.join("\n")),
            "relatedLocations": related.collect::<Vec<_>>(),
            "locations": [self.location(first)],
            "occurrenceCount": finding.count.max(1),
        })
    }

    /// Code scanning services refuse a result with no line, so a whole file has its first.
    fn location(&mut self, location: &Location) -> Value {
        let scheme = if location.file.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(&location.file, ESCAPED));
        let mut region = json!({"startLine": location.line.unwrap_or(1).max(1)});
        if let Some(column) = self.column(location) {
            region["startColumn"] = column.into();
        }
        let physical = json!({"artifactLocation": {"uri": uri}, "region": region});
        let mut value = json!({"physicalLocation": physical});
        let in_binary = location.section.is_some() || location.offset.is_some();
        if let Some(text) = location.label.clone().or(in_binary.then(|| location.to_string())) {
            value["message"] = message(&text);
        }
        value
    }

    /// Clang counts bytes, which SARIF cannot. Without the source, the line is taken to be ASCII.
    fn column(&mut self, location: &Location) -> Option<usize> {
        let (line, column) = location.line.zip(location.column).filter(|at| at.0.min(at.1) > 0)?;
        let source = (self.sources.entry(location.file.clone()))
            .or_insert_with(|| (self.read)(&location.file).map(Source::new));
        let counted = source.as_ref().and_then(|source| source.character_column(line, column));
        counted.or(Some(column as usize))
    }
}

/// The kernel's place, or else its whole file.
fn subject(outcome: &Outcome) -> Location {
    let file = || Location { file: outcome.file.clone(), ..Location::default() };
    outcome.location.clone().unwrap_or_else(file)
}

/// Braces are doubled (section 3.11.5), and `](` is broken up, so that no text is a placeholder
/// or a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
