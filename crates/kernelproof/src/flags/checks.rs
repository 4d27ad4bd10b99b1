//! The flags that say what counts as a defect.

use anyhow::bail;
use clap::builder::PossibleValuesParser;
use kp_launch::Semantics;
use kp_report::{Checks, Defect};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Checks")]
pub struct CheckFlags {
    /// The kinds of defect to look for [default: all]; only `run` has division, conversion, mismatch and api
    #[arg(long = "check", value_name = "KIND,...", value_delimiter = ',', value_parser = kinds())]
    kinds: Vec<String>,
    /// Equal writes race too, and in CUDA and HIP every thread must reach each barrier
    #[arg(long)]
    strict: bool,
    /// Assume that N neighbouring threads run in lockstep
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    warp_sync: Option<u32>,
    /// Do not look for races between groups
    #[arg(long)]
    only_intra_group: bool,
    /// Let sizes with no upper bound grow past 32-bit arithmetic, up to buffers of 128 GiB
    #[arg(long)]
    large: bool,
    #[arg(long, hide = true, conflicts_with = "kinds")]
    only_divergence: bool,
    #[arg(long, hide = true)]
    no_benign_tolerance: bool,
    #[arg(long, hide = true)]
    check_array_bounds: bool,
}

fn kinds() -> PossibleValuesParser {
    PossibleValuesParser::new(Defect::NAMES.map(|(_, name)| name).into_iter().chain(["none"]))
}

impl CheckFlags {
    /// The checks of a run.
    pub fn checks(&self) -> Checks {
        let chosen = match (self.only_divergence, self.kinds.is_empty()) {
            // GPUVerify's flag turns off races, but not assertions.
            (true, _) => Checks::NONE.with(Defect::Divergence).with(Defect::Assert),
            (false, true) => Checks::ALL,
            (false, false) => self.named().fold(Checks::NONE, Checks::with),
        };
        if self.check_array_bounds { chosen.with(Defect::Bounds) } else { chosen }
    }

    fn named(&self) -> impl Iterator<Item = Defect> {
        let all = Defect::NAMES.into_iter().map(|(defect, _)| defect);
        all.filter(|defect| self.kinds.iter().any(|kind| kind == defect.name()))
    }

    /// The checks of a proof.
    pub fn provable(&self) -> anyhow::Result<Checks> {
        if let Some(defect) = self.named().find(|&defect| !Checks::PROVABLE.contains(defect)) {
            bail!("only `run` checks `{}`; `verify` has {}", defect.name(), Checks::PROVABLE);
        }
        match self.checks().and(Checks::PROVABLE) {
            Checks::NONE => bail!("`--check none` leaves `verify` nothing to prove"),
            checks => Ok(checks),
        }
    }

    pub fn semantics(&self) -> Semantics {
        Semantics {
            same_value_writes_race: self.strict || self.no_benign_tolerance,
            exit_diverges: self.strict,
            lockstep: self.warp_sync,
            only_intra_group: self.only_intra_group,
            large: self.large,
        }
    }

    /// The words of a command line that give [`Self::semantics`].
    pub fn words(&self) -> Vec<String> {
        let switches = [
            (self.strict, "--strict"),
            (self.no_benign_tolerance, "--no-benign-tolerance"),
            (self.only_intra_group, "--only-intra-group"),
        ];
        let set = switches.into_iter().filter(|(set, _)| *set).map(|(_, flag)| flag.to_owned());
        set.chain(self.warp_sync.map(|threads| format!("--warp-sync={threads}"))).collect()
    }
}
