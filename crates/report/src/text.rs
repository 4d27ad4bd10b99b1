//! The report as a person reads it: each finding over its source, then a line for each result.

use std::collections::HashMap;
use std::fmt::Write;

use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::excerpt::Source;
use crate::{Assumption, Finding, Location, Outcome, Report, Severity, Verdict};

/// Renders results as text.
pub struct Text<'a> {
    color: bool,
    /// Also show each result's `details`.
    verbose: bool,
    read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    sources: HashMap<String, Option<Source>>,
}

impl<'a> Text<'a> {
    /// `read` gives the contents of a source file, if it is still there.
    pub fn new(color: bool, verbose: bool, read: &'a dyn Fn(&str) -> Option<Vec<u8>>) -> Self {
        Self { color, verbose, read, sources: HashMap::new() }
    }

    pub fn report(&mut self, report: &Report) -> String {
        let mut text: String = report.results.iter().map(|outcome| self.outcome(outcome)).collect();
        if report.results.len() > 1 {
            text += &format!("\n{}\n", report.tally());
        }
        text
    }

    /// The findings of one result, then its verdict and what that rests on.
    pub fn outcome(&mut self, outcome: &Outcome) -> String {
        let mut text = outcome.output.clone().unwrap_or_default();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        for finding in outcome.findings() {
            text += &self.finding(finding);
            text += "\n";
        }
        let style = self.style(&outcome.verdict);
        let cached = if outcome.cached { ", cached" } else { "" };
        let (word, title) = (outcome.verdict.word(), one_line(&outcome.title()));
        let target = outcome.target.as_ref().map_or(String::new(), |name| one_line(name) + ", ");
        let seconds = outcome.seconds;
        let _ = writeln!(text, "{style}{word}{style:#}: {title} ({target}{seconds:.2} s{cached})");
        let mut line = |label: &str, body: &str| {
            let _ = writeln!(text, "  {label}{}", printable(body.trim_end()).replace('\n', "\n  "));
        };
        outcome.verdict.reason().into_iter().for_each(|reason| line("", &reason));
        outcome.safe_if.iter().for_each(|condition| line("safe if ", condition));
        if self.verbose || outcome.verdict == Verdict::Pass {
            let is_required =
                |it: &&Assumption| outcome.verdict == Verdict::Pass && it.is_requirement();
            let (required, assumed): (Vec<_>, Vec<_>) =
                outcome.assumptions.iter().partition(is_required);
            required.iter().for_each(|each| line("requires: ", &each.to_string()));
            assumed.iter().for_each(|each| line("assuming: ", &each.to_string()));
        }
        if self.verbose {
            outcome.details.iter().for_each(|(key, value)| line("", &format!("{key}: {value}")));
        }
        text
    }

    pub fn finding(&mut self, finding: &Finding) -> String {
        let mut files: Vec<&str> = Vec::new();
        // A line within a section of a binary is no line of the file.
        let in_source = |place: &&Location| place.line.is_some() && place.section.is_none();
        for location in finding.locations.iter().filter(in_source) {
            self.sources
                .entry(location.file.clone())
                .or_insert_with(|| (self.read)(&location.file).map(Source::new));
            if !files.contains(&location.file.as_str()) {
                files.push(&location.file);
            }
        }
        let level = match finding.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut title = level.primary_title(one_line(&finding.message));
        if let crate::Kind::Rule(rule) = &finding.kind {
            title = title.id(rule);
        }
        let mut group = Group::with_title(title);
        for file in files {
            group = group.elements(self.snippet(file, &finding.locations));
        }
        let unseen = finding.locations.iter().filter(|location| self.span(location).is_none());
        let notes = unseen
            .map(|location| match &location.label {
                Some(label) => format!("{location}: {label}"),
                None => format!("at {location}"),
            })
            .chain(finding.notes.iter().cloned())
            .chain((finding.count > 1).then(|| format!("seen {} times", finding.count)))
            .chain(finding.repeat.iter().map(|command| format!("repeat it: {command}")));
        group = group.elements(notes.map(|note| Level::NOTE.no_name().message(printable(&note))));
        let renderer = if self.color { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n"
    }

    fn span(&self, location: &Location) -> Option<std::ops::Range<usize>> {
        let source = self.sources.get(&location.file)?.as_ref()?;
        source.span(location.line?, location.column.unwrap_or(0))
    }

    /// The lines of `file` that `locations` name.
    fn snippet<'s>(
        &'s self,
        file: &'s str,
        locations: &'s [Location],
    ) -> Option<Snippet<'s, annotate_snippets::Annotation<'s>>> {
        let here = locations.iter().enumerate().filter(|(_, location)| location.file == file);
        let seen = here.filter_map(|(index, place)| Some((index, place, self.span(place)?)));
        let lines = || seen.clone().filter_map(|(_, place, _)| place.line);
        let first = lines().min()?;
        let (start, text) = self.sources.get(file)?.as_ref()?.lines(first, lines().max()?)?;
        let marks = seen.map(|(index, place, span)| {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(span.start - start..span.end - start)
                .label(place.label.as_deref().map(one_line))
        });
        Some(
            Snippet::source(text)
                .line_start(first as usize)
                .path(one_line(file))
                .annotations(marks),
        )
    }

    fn style(&self, verdict: &Verdict) -> Style {
        let color = match verdict {
            _ if !self.color => return Style::new(),
            Verdict::Pass => AnsiColor::Green,
            Verdict::Fail(_) | Verdict::Error(_) => AnsiColor::Red,
            Verdict::Unknown(_) => AnsiColor::Yellow,
            Verdict::Skip(_) => AnsiColor::Cyan,
        };
        color.on_default().bold()
    }
}

/// Spells out control characters, so that a name or path cannot steer the terminal.
pub fn printable(text: &str) -> String {
    spelled_out(text, &['\n', '\t'])
}

/// Line breaks too, so that a name or path cannot pass for a line of the report.
pub fn one_line(text: &str) -> String {
    spelled_out(text, &[])
}

fn spelled_out(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !kept.contains(&character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
