//! `conform arg-info`: what a driver says about the arguments of a kernel.
//!
//! Many kernels share one program, because a build costs as much as thousands of queries. Where a
//! build fails, the program is halved until the declaration at fault stands alone.

mod declaration;
mod misuse;
mod property;

use std::time::Instant;

use kp_driver::Fault;
use kp_driver::opencl::{Answer, Device, Driver, Query, Recipe, Unit, Version};
use kp_report::{Reason, Verdict};

use crate::Settings;
use crate::failure::{self, Input, Problem};
use declaration::{Declaration, Family};
use property::PROPERTIES;

/// Within every device's limits on constant, image and pipe arguments, and on their bytes.
const MAX_ARGUMENTS: usize = 7;
/// After this many hangs, waiting for each further check would take hours.
const MAX_HANGS: usize = 5;
const KEEP_INFORMATION: &str = "-cl-kernel-arg-info";

/// Runs every check on one device.
pub fn check(device: &Device, settings: &mut Settings) {
    let driver = Driver::new(device, settings.limit);
    let mut exam = Exam { device, settings, driver, built: None, hangs: 0, since: Instant::now() };
    if device.version < (1, 2) || !device.has_compiler {
        let reason = "argument information needs OpenCL 1.2 and a compiler";
        return exam.conclude("arg-info", Verdict::Skip(reason.into()));
    }
    for family in declaration::families(device) {
        exam.check_family(&family);
    }
    misuse::check(&mut exam);
}

struct Exam<'e, 's> {
    device: &'e Device,
    settings: &'e mut Settings<'s>,
    driver: Driver,
    /// What the driver's program was made from.
    built: Option<Recipe>,
    hangs: usize,
    /// When the last result was given.
    since: Instant,
}

/// The arguments of one kernel.
type Signature<'d> = &'d [Declaration];

fn flags(language: Option<Version>) -> String {
    match language {
        Some((major, minor)) => format!("{KEEP_INFORMATION} -cl-std=CL{major}.{minor}"),
        None => KEEP_INFORMATION.into(),
    }
}

fn input(kernels: &[Signature], flags: &str) -> Input {
    Input { source: declaration::program(kernels.iter().copied()), flags: flags.to_owned() }
}

fn unit(input: &Input) -> Unit {
    Unit { source: input.source.clone().into_bytes(), options: input.flags.clone() }
}

fn count_check(arguments: Signature) -> String {
    match arguments.first() {
        Some(first) => format!("number of arguments ({}, ...)", first.text()),
        None => "number of arguments (void)".into(),
    }
}

impl Exam<'_, '_> {
    fn check_family(&mut self, family: &Family) {
        let language = match family.language {
            Ok(language) => language,
            Err(lack) => return self.conclude(family.name, Verdict::Skip(lack.into())),
        };
        let mut kernels = Vec::new();
        let mut rest = family.declarations.as_slice();
        // Lengths vary, so that no fixed count is right.
        for length in (1..=MAX_ARGUMENTS).rev().cycle() {
            let Some((arguments, later)) = rest.split_at_checked(length) else { break };
            kernels.push(arguments);
            rest = later;
        }
        kernels.extend(Some(rest).filter(|rest| !rest.is_empty()));
        kernels.retain(|arguments| {
            self.settings.wants(&count_check(arguments))
                || arguments.iter().any(|argument| self.settings.wants(&argument.text()))
        });
        if !kernels.is_empty() {
            self.check_program(&kernels, &flags(language));
        }
    }

    fn check_program(&mut self, kernels: &[Signature], flags: &str) {
        let recipe = Recipe::Source(unit(&input(kernels, flags)));
        let Err(problem) = self.build(&recipe) else {
            for (index, arguments) in kernels.iter().enumerate() {
                self.check_kernel(&recipe, &format!("k{index}"), arguments, flags);
            }
            return;
        };
        let plainest = Recipe::Source(unit(&input(&[&[Declaration::value("", "int")]], flags)));
        match kernels {
            // If not even the plainest kernel builds, no declaration is at fault.
            _ if matches!(kernels, [[_]]) || self.build(&plainest).is_err() => {
                for alone in kernels.iter().flat_map(|arguments| arguments.chunks(1)) {
                    let input = input(&[alone], flags);
                    self.attempt(&alone[0].text(), &input, |_| Err(vec![problem.clone()]));
                }
            }
            [arguments] => {
                let input = input(kernels, flags);
                self.attempt(&count_check(arguments), &input, |_| Err(vec![problem]));
                self.check_program(&arguments.chunks(1).collect::<Vec<_>>(), flags);
            }
            _ => {
                let (first, second) = kernels.split_at(kernels.len() / 2);
                self.check_program(first, flags);
                self.check_program(second, flags);
            }
        }
    }

    fn check_kernel(&mut self, recipe: &Recipe, kernel: &str, arguments: Signature, flags: &str) {
        let input = input(&[arguments], flags);
        self.attempt(&count_check(arguments), &input, |exam| {
            exam.count(recipe, kernel, arguments.len()).map_err(|problem| vec![problem])
        });
        for (index, argument) in arguments.iter().enumerate() {
            self.attempt(&argument.text(), &input, |exam| {
                exam.examine(recipe, kernel, index as u32, argument)
            });
        }
    }

    fn count(&mut self, recipe: &Recipe, kernel: &str, right: usize) -> Result<Verdict, Problem> {
        self.build(recipe)?;
        let answer = self.ask(|driver| driver.count_arguments(kernel))?;
        let given = answer.bytes.first_chunk().map_or(0, |bytes| u32::from_ne_bytes(*bytes));
        let (kind, wrong) = if !answer.status.is_success() {
            ("error-code", format!("is refused with {}", answer.status))
        } else if given as usize != right {
            ("argument-count", format!("is {given}, but must be {right}"))
        } else if answer.size != Some(size_of::<u32>()) {
            ("returned-size", "does not have the size of a cl_uint".into())
        } else {
            return Ok(Verdict::Pass);
        };
        Err(Problem::new(kind, format!("CL_KERNEL_NUM_ARGS {wrong}")).note(
            "OpenCL API specification, clGetKernelInfo, CL_KERNEL_NUM_ARGS: \
            a cl_uint with the number of the kernel's arguments",
        ))
    }

    /// Asks for each property of one argument in each way.
    fn examine(
        &mut self,
        recipe: &Recipe,
        kernel: &str,
        index: u32,
        argument: &Declaration,
    ) -> Result<Verdict, Vec<Problem>> {
        let queries = PROPERTIES.each_ref().map(|property| property.queries(index, argument));
        let answers = self.query(recipe, Some(kernel), queries.as_flattened());
        let answers = answers.map_err(|problem| vec![problem])?;
        let each = PROPERTIES.iter().zip(&queries).zip(answers.chunks(queries[0].len()));
        let problems: Vec<Problem> = each
            .filter_map(|((property, asked), given)| property.judge(argument, asked, given).err())
            .collect();
        if problems.is_empty() { Ok(Verdict::Pass) } else { Err(problems) }
    }

    fn query(
        &mut self,
        recipe: &Recipe,
        kernel: Option<&str>,
        queries: &[Query],
    ) -> Result<Vec<Answer>, Problem> {
        self.build(recipe)?;
        self.ask(|driver| driver.query(kernel, queries))
    }

    /// Makes sure that the driver holds this program.
    fn build(&mut self, recipe: &Recipe) -> Result<(), Problem> {
        if self.driver.is_alive() && self.built.as_ref() == Some(recipe) {
            return Ok(());
        }
        self.built = None;
        let built = self.ask(|driver| driver.build(recipe.clone()))?;
        if !built.status.is_success() {
            let message = format!("a valid program is refused with {}", built.status);
            return Err(Problem::new("refused", message).quoting("its log", &built.log));
        }
        self.built = Some(recipe.clone());
        Ok(())
    }

    fn ask<T>(
        &mut self,
        request: impl FnOnce(&mut Driver) -> Result<T, Fault>,
    ) -> Result<T, Problem> {
        if self.hangs >= MAX_HANGS {
            return Err(Fault::Hung(self.settings.limit).into());
        }
        let result = request(&mut self.driver);
        self.hangs += usize::from(matches!(result, Err(Fault::Hung(_))));
        Ok(result?)
    }

    /// Runs one check, if it is wanted, and reports it.
    fn attempt(
        &mut self,
        name: &str,
        input: &Input,
        check: impl FnOnce(&mut Self) -> Result<Verdict, Vec<Problem>>,
    ) {
        if !self.settings.wants(name) {
            return;
        }
        if self.hangs >= MAX_HANGS {
            let reason = format!("not tried, because the driver has hung {MAX_HANGS} times");
            return self.conclude(name, Verdict::Unknown(Reason::Inconclusive(reason)));
        }
        let verdict = check(self).unwrap_or_else(|problems| {
            let repeat = self.settings.repeat("--only", name);
            let findings = problems.into_iter().map(|each| each.into_finding(input, &repeat));
            failure::verdict(findings.collect())
        });
        self.conclude(name, verdict);
    }

    fn conclude(&mut self, name: &str, verdict: Verdict) {
        if self.settings.wants(name) {
            let since = std::mem::replace(&mut self.since, Instant::now());
            self.settings.conclude(&self.device.to_string(), name, verdict, since);
        }
    }
}
