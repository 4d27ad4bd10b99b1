//! The output flags that the commands share, and the two output streams.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use kp_files::{MAX_TEXT_BYTES, read_bytes};
use kp_report::{Outcome, Part, Report, Text, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Junit,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// In text, also show each result's assumptions and details
    #[arg(short, long)]
    pub verbose: bool,
}

impl Output {
    /// Prints the report on standard output, and gives the exit status that it calls for.
    pub fn finish(&self, report: &Report) -> anyhow::Result<ExitCode> {
        print(&self.render(report, self.text(&io::stdout())))?;
        Ok(ExitCode::from(report.exit_status()))
    }

    /// Likewise on standard error or in a file, where standard output is a program's.
    pub fn finish_aside(&self, report: &Report, file: Option<&Path>) -> anyhow::Result<ExitCode> {
        match file {
            Some(file) => {
                let text = self.render(report, Text::new(false, self.verbose, &read_source));
                let written = std::fs::write(file, text);
                written.with_context(|| format!("cannot write {}", file.display()))?;
            }
            None => log_styled(self.render(report, self.text(&io::stderr())).trim_end()),
        }
        Ok(ExitCode::from(report.exit_status()))
    }

    fn render(&self, report: &Report, mut text: Text) -> String {
        match self.format {
            Format::Text => text.report(report),
            Format::Json => report.to_json(),
            Format::Sarif => report.to_sarif(&read_source),
            Format::Junit => report.to_junit(&mut Text::new(false, self.verbose, &read_source)),
        }
    }

    /// Likewise for what may be one shard. A shard that has no share of the work succeeds.
    pub fn finish_part(&self, part: &Part) -> anyhow::Result<ExitCode> {
        let status = match self.format {
            Format::Json => print(&part.to_json()).map(|()| part.report.exit_status().into())?,
            Format::Text | Format::Sarif | Format::Junit => self.finish(&part.report)?,
        };
        let is_idle = part.shard.is_some()
            && part
                .report
                .results
                .iter()
                .all(|it| matches!(it.verdict, kp_report::Verdict::Skip(_)));
        Ok(if is_idle { ExitCode::SUCCESS } else { status })
    }

    /// As [`Self::finish`], but plain text lists only the results that `shows` picks, and counts all.
    pub fn finish_digest(
        &self,
        report: &Report,
        shows: impl Fn(&Outcome) -> bool,
    ) -> anyhow::Result<ExitCode> {
        if self.format != Format::Text || self.verbose || report.results.iter().all(&shows) {
            return self.finish(report);
        }
        let mut text = self.text(&io::stdout());
        let listed: String =
            report.results.iter().filter(|it| shows(it)).map(|it| text.outcome(it)).collect();
        let gap = if listed.is_empty() { "" } else { "\n" };
        print(&format!("{listed}{gap}{}\n", report.tally()))?;
        Ok(ExitCode::from(report.exit_status()))
    }

    /// A renderer that uses colour if `stream` should have it.
    pub fn text(&self, stream: &impl anstream::stream::RawStream) -> Text<'static> {
        let color = anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never;
        Text::new(color, self.verbose, &read_source)
    }
}

fn read_source(path: &str) -> Option<Vec<u8>> {
    let path = Some(Path::new(path)).filter(|path| path.is_file())?;
    read_bytes(path, MAX_TEXT_BYTES).ok()
}

/// Writes to standard output. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a line to standard error, with its control characters spelled out.
pub fn log(line: impl Display) {
    log_styled(printable(&line.to_string()));
}

/// For what [`Text`] has rendered. Unlike `eprintln!`, it does not panic if the stream is closed.
pub fn log_styled(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
