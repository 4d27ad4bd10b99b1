//! A bug as it is saved: a source file that holds its own launch, and a report to file with it.

use itertools::Itertools;
use kp_child::shell;
use kp_formats::piglit::{Block, Values};
use kp_generate::{Buffer, Grid, Kernel};
use kp_ir::{Language, Module};
use kp_launch::from_bytes;
use kp_reduce::{Best, Bug};

use crate::bench::{Bench, execute};
use crate::{Campaign, Error, Finding};

/// Expected results are written down if they are no more than this.
const MAX_EXPECTED_VALUES: usize = 16;

pub struct Exhibit {
    /// The whole file.
    pub text: String,
    /// Its code alone.
    pub code: String,
    pub options: String,
    pub evidence: Vec<String>,
    kernel: Kernel,
}

impl Exhibit {
    /// `None` if the candidate is no longer a launch of `original`.
    pub fn of(
        bench: &Bench,
        best: &Best,
        original: &Kernel,
        options: &str,
        bug: Bug,
    ) -> Result<Option<Self>, Error> {
        let code = String::from_utf8_lossy(&best.candidate.code).into_owned();
        let source = bench.source(&code, options);
        let (Ok(module), Some(launch), Some(sizes)) =
            (bench.compile(&source)?, &best.launch, &best.candidate.sizes)
        else {
            return Ok(None);
        };
        let kept =
            |param: &kp_ir::Param| original.params.iter().find(|it| it.0 == param.name).cloned();
        let grid = Grid { global: sizes.global.clone(), local: sizes.local.clone() };
        let params = launch.0.params.iter().filter_map(kept).collect();
        let kernel = trimmed(&module, Kernel { name: original.name.clone(), grid, params });
        let Ok(expected) = execute(&module, &kernel.launch()) else { return Ok(None) };
        let buffers =
            kernel.params.iter().zip(&expected.results.memory).map(|((_, buffer, _), after)| {
                let (before, after) = (
                    values(buffer, &buffer.bytes()),
                    values(buffer, after.as_deref().unwrap_or_default()),
                );
                // A float has no one right value.
                let is_exact =
                    bug == Bug::WrongCode && !buffer.ty.is_float() && !code.contains("_half");
                let shows = is_exact
                    && after.bits != before.bits
                    && after.bits.len() <= MAX_EXPECTED_VALUES;
                (before, shows.then_some(after))
            });
        let block = Block {
            kernel: &kernel.name,
            global: &kernel.grid.global,
            local: &kernel.grid.local,
            // These go to clang too, which does not know NVRTC's.
            options: if source.language() == Language::OpenCl { options } else { "" },
            buffers: buffers.collect(),
        };
        let comments: String = best.evidence.iter().map(|line| kp_reduce::comment(line)).collect();
        let (text, evidence) = (format!("{block}{comments}{code}"), best.evidence.clone());
        Ok(Some(Self { text, code, options: options.to_owned(), evidence, kernel }))
    }

    pub fn flags(&self, campaign: &Campaign) -> Vec<String> {
        let is_in_file = campaign.device.language() == Language::OpenCl || self.options.is_empty();
        let options = (!is_in_file).then(|| format!("--build-options={}", self.options));
        campaign
            .device_flags
            .iter()
            .cloned()
            .chain(options)
            .chain(["--compare".to_owned()])
            .collect()
    }

    /// In Markdown, as trackers take it.
    pub fn report(&self, campaign: &Campaign, finding: &Finding) -> String {
        let Finding { file, device, evidence, flags, .. } = finding;
        let options =
            if self.options.is_empty() { "none".to_owned() } else { format!("`{}`", self.options) };
        let Grid { global, local } = &self.kernel.grid;
        let command = [&["kernelproof", "run", file].map(str::to_owned)[..], flags].concat();
        format!(
            "# {title} on {device}\n\n\
             - Build options: {options}\n\
             - Launch: `{kernel}` with global size {global} and local size {local}\n\
             {evidence}\n\
             ```c\n{text}```\n\n\
             The first comment gives the launch and the buffers' contents, in the format of piglit's \
             `cl-program-tester`. On kernelproof's executor the launch shows no undefined behaviour. \
             To repeat the bug:\n\n\
             ```sh\n{command}\n```\n\n\
             Found by `kernelproof fuzz` {version} with seed {seed}.\n",
            title = capitalised(&finding.title()),
            kernel = self.kernel.name,
            global = global.iter().join(","),
            local = local.iter().join(","),
            evidence = evidence.iter().map(|line| format!("- {}\n", capitalised(line))).join(""),
            text = self.text,
            command = shell::join(&command),
            version = env!("CARGO_PKG_VERSION"),
            seed = campaign.seed,
        )
    }
}

fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Cuts each buffer to about the length that the launch accesses.
fn trimmed(module: &Module, mut kernel: Kernel) -> Kernel {
    for position in 0..kernel.params.len() {
        let whole = kernel.params[position].1.clone();
        for length in (0..).map(|power| whole.length.min(1 << power)) {
            let values = whole.values.iter().copied().take(length * whole.ty.lanes).collect();
            kernel.params[position].1 = Buffer { length, values, ..whole };
            if length == whole.length || execute(module, &kernel.launch()).is_ok() {
                break;
            }
        }
    }
    kernel
}

fn values(buffer: &Buffer, bytes: &[u8]) -> Values {
    let kp_generate::Type { scalar, lanes } = buffer.ty;
    let elements = bytes.chunks(buffer.ty.size());
    let bits = elements
        .flat_map(|it| it.chunks(buffer.ty.bits() as usize / 8).take(lanes))
        .map(from_bytes);
    Values { scalar, lanes, bits: bits.collect() }
}
