//! Checks one option: its probe must show the evidence, and its control the opposite.

use kp_report::{Reason, Verdict};

use super::bench::{Bench, Trial, disappointment, expectation};
use super::model::Model;
use super::row::{Row, Stage};
use super::sign::{Claim, Sign};
use super::toolchain::Toolchain;
use crate::Settings;
use crate::failure::{self, Problem};

/// The kind of finding for an option that is accepted and does not do its job.
pub(super) const NO_EFFECT: &str = "no-effect";
/// Older NVRTC refuses an option that takes back an earlier one.
const REPETITION_REFUSED: &str = "defined more than once";

/// The wanted results for one row, by name. With a runtime compiler, what needs a GPU is one of
/// its own.
pub(super) fn check(
    bench: &mut Bench,
    model: &Model,
    index: usize,
    settings: &Settings,
) -> Vec<(String, Verdict)> {
    let row = &model.rows[index];
    if let Some(lack) = bench.toolchain.lack(row) {
        return Vec::from_iter(
            settings.wants(row.name).then(|| (row.name.into(), Verdict::Skip(lack))),
        );
    }
    let may_lack_device = matches!(bench.toolchain, Toolchain::Rtc(_));
    let (on_device, anywhere): (Vec<Claim>, Vec<Claim>) =
        (row.shows.iter()).partition(|(sign, _)| {
            may_lack_device && (sign.needs_device() || row.stage != Stage::Compile)
        });
    let mut parts = Vec::new();
    if on_device.is_empty() || !anywhere.is_empty() {
        parts.push((row.name.to_owned(), anywhere, None));
    }
    if !on_device.is_empty() {
        let lack = bench.toolchain.no_device().map(str::to_owned);
        parts.push((format!("{} on the device", row.name), on_device, lack));
    }
    let visible =
        parts.iter().filter(|(.., lack)| lack.is_none()).flat_map(|(_, claims, _)| claims);
    let signs: Vec<Sign> = visible.chain(row.keeps).map(|(sign, _)| *sign).collect();
    let rows = model.expand(1 << index);
    let control_flags = [&model.flags(rows & !(1 << index)), row.instead].concat();
    let repeat = &settings.repeat("--only", row.name);
    let conclude = |(name, claims, lack): (String, Vec<Claim>, Option<String>)| {
        let verdict = lack.map(Verdict::Skip).unwrap_or_else(|| {
            let probe = bench.trial(&signs, &model.flags(rows), row.stage, true);
            let control =
                bench.trial(&signs, &control_flags, row.stage, row.stage != Stage::Resolve);
            judge(bench, row, &claims, &probe, &control).unwrap_or_else(|(problem, trial)| {
                failure::verdict(vec![problem.into_finding(&trial.input, repeat)])
            })
        });
        (name, verdict)
    };
    parts.into_iter().filter(|(name, ..)| settings.wants(name)).map(conclude).collect()
}

fn judge<'t>(
    bench: &Bench,
    row: &Row,
    claims: &[Claim],
    probe: &'t Trial,
    control: &'t Trial,
) -> Result<Verdict, (Problem, &'t Trial)> {
    let unknown = |reason: String| Ok(Verdict::Unknown(Reason::Inconclusive(reason)));
    let missing = match probe.unmet(&[claims, row.keeps].concat()) {
        Err(_) if probe.log().contains(REPETITION_REFUSED) => {
            return Ok(Verdict::Unknown(Reason::CannotUndoOption));
        }
        result => result.map_err(|problem| (problem, probe))?,
    };
    if claims.is_empty() {
        return unknown("it is accepted, and has no effect that a program can see".into());
    }
    let opposite: Vec<Claim> = claims.iter().map(|&(sign, value)| (sign, !value)).collect();
    let contrast = control.unmet(&[&opposite, row.keeps].concat());
    let names =
        |claim: &Claim, list: &[Claim]| list.iter().any(|(sign, _)| sign.says == claim.0.says);
    // What the control lacks too is not the option's doing.
    let premise = contrast.iter().flatten().find(|claim| names(claim, row.keeps));
    if let Some(premise) = premise.filter(|_| claims.iter().any(|claim| names(claim, &missing))) {
        return unknown(format!("the control does not show that {}", expectation(premise)));
    }
    let is_owed = |claim: &&Claim| match names(claim, row.keeps) {
        true => premise.is_none(),
        false => !row.is_permission,
    };
    if let Some(first) = missing.iter().find(is_owed) {
        let option = match bench.spell(row.flags).join(" ") {
            flags if flags.is_empty() => row.name.to_owned(),
            flags => format!("`{flags}`"),
        };
        let problem = Problem::new(NO_EFFECT, format!("{option}: {}", disappointment(first)))
            .note(format!("see {}", bench.toolchain.catalog().manual))
            .quoting("its log", probe.log());
        return Err((problem, probe));
    }
    let same = contrast.map_err(|problem| (problem.note("this is the control"), control))?;
    let tells = |claim: &Claim| !names(claim, &missing) && !names(claim, &same);
    if claims.iter().all(tells) || row.is_permission && claims.iter().any(tells) {
        return Ok(Verdict::Pass);
    }
    match claims.iter().find(|claim| !names(claim, &missing) && names(claim, &same)) {
        Some(claim) => unknown(format!("in the control too, {}", expectation(claim))),
        None => unknown("it is accepted, but the compiler makes no visible use of it".into()),
    }
}
