//! GPUVerify's flags that only tune its engine. They are accepted, so that its command lines work.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

/// A name that ends in `=` takes a value.
const FLAGS: &str = "adversarial-abstraction asymmetric-asserts boogie-file= boogie-opt= \
    bugle-opt= cruncher-opt= debug equality-abstraction error-limit= findbugs gen-smt2 infer-info \
    invariants-as-candidates k-induction-depth= keep-temps loop-unwind= math-int no-annotations \
    no-barrier-access-checks no-infer no-inline omit-infer= only-log only-requires opt-opt= \
    race-instrumenter= silent solver= time time-as-csv= vcgen-op= vcgen-opt= verify";

#[derive(Clone, Debug)]
pub struct IgnoredFlags(Vec<&'static str>);

impl IgnoredFlags {
    /// Says once which flags have no effect.
    pub fn note(&self) {
        if !self.0.is_empty() {
            let flags = self.0.join(", --");
            crate::output::log(format_args!(
                "note: ignoring --{flags}, which only GPUVerify needs"
            ));
        }
    }
}

impl clap::Args for IgnoredFlags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.split(' ').map(|flag| {
            let name = flag.trim_end_matches('=');
            let arg = Arg::new(name).long(name).hide(true);
            if flag == name {
                arg.action(ArgAction::Count)
            } else {
                arg.action(ArgAction::Append).allow_hyphen_values(true)
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for IgnoredFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let names = FLAGS.split(' ').map(|flag| flag.trim_end_matches('='));
        let given = |name: &&str| matches.value_source(name) == Some(ValueSource::CommandLine);
        Ok(Self(names.filter(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
