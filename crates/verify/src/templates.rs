//! Kernel templates that have no instance, and so no code to check.

use std::time::Instant;

use indexmap::IndexMap;
use kp_compile::{Builds, Compiled, front, location};
use kp_front::KernelTemplate;
use kp_report::{Outcome, Reason, Verdict};

use crate::{Request, Verifier};

/// Those of a source that no target makes an instance of.
pub struct Templates(Result<Vec<KernelTemplate>, Verdict>);

impl Templates {
    pub const NONE: Self = Self(Ok(Vec::new()));

    pub fn of(verifier: &Verifier, builds: &Builds) -> Self {
        let mut all = IndexMap::new();
        for Compiled { source, module, .. } in &builds.compiled {
            let deadline = Instant::now() + verifier.settings.timeout;
            match front(|| verifier.toolchain.kernel_templates(source, module, deadline)) {
                Ok(templates) => templates.into_iter().for_each(|template| {
                    let key = KernelTemplate { has_instance: false, ..template };
                    *all.entry(key).or_insert(false) |= template.has_instance;
                }),
                Err(verdict) => return Self(Err(verdict)),
            }
        }
        let idle = all.into_iter().filter(|&(_, has_instance)| !has_instance);
        Self(Ok(idle.map(|(template, _)| template).collect()))
    }

    /// A result for each that the source defines itself, or that is in a header of the folder
    /// through which the source was found. Another source may have an instance, which
    /// [`kp_report::Report::drop_instantiated`] finds.
    pub fn results(&self, builds: &Builds, Request { launch, guidance }: Request) -> Vec<Outcome> {
        let is_wanted = |KernelTemplate { name, file, .. }: &&KernelTemplate| {
            let is_own = builds.compiled.iter().any(|compiled| compiled.source.path == *file);
            launch.kernel.iter().all(|kernel| kp_launch::is_named(name, kernel))
                && (is_own || guidance.covers(file))
        };
        let unknown = |template: &KernelTemplate| Outcome {
            location: Some(location(&template.file, template.line)),
            ..Outcome::new("", &template.name, Verdict::Unknown(Reason::Uninstantiated))
        };
        match &self.0 {
            Ok(templates) => templates.iter().filter(is_wanted).map(unknown).collect(),
            Err(verdict) => vec![Outcome::new("", "", verdict.clone())],
        }
    }
}
