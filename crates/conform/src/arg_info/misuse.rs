//! The error paths: queries that a driver must refuse, each with its own code.

use kp_driver::Fault;
use kp_driver::opencl::status::{
    self, CL_INVALID_ARG_INDEX, CL_INVALID_KERNEL, CL_INVALID_VALUE,
    CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
};
use kp_driver::opencl::{Driver, Query, Recipe};
use kp_report::Verdict;

use super::declaration::Declaration;
use super::property::{PROPERTIES, SPECIFICATION, overrun};
use super::{Exam, KEEP_INFORMATION, flags, input, unit};
use crate::failure::Problem;

/// Queries with one thing wrong.
struct Misuse {
    name: String,
    kernel: Option<&'static str>,
    queries: Vec<Query>,
    code: i32,
}

pub(super) fn check(exam: &mut Exam) {
    let arguments = [Declaration::pointer("global", ["", "float", ""], "")];
    let none = input(&[&[]], KEEP_INFORMATION);
    exam.attempt(&super::count_check(&[]), &none, |exam| {
        exam.count(&Recipe::Source(unit(&none)), "k0", 0).map_err(|problem| vec![problem])
    });
    let valid = input(&[&arguments], KEEP_INFORMATION);
    for misuse in misuses(&arguments[0]) {
        exam.attempt(&misuse.name, &valid, |exam| {
            let recipe = Recipe::Source(unit(&valid));
            expect_refusal(exam, &recipe, &misuse).map_err(|problem| vec![problem])
        });
    }
    let bare = input(&[&arguments], "");
    let sources = [
        ("information not available: built without the option", Recipe::Source(unit(&bare))),
        ("information not available: built from a binary", Recipe::Binary(unit(&bare))),
    ];
    for (name, recipe) in sources {
        exam.attempt(name, &bare, |exam| expect_no_information(exam, &recipe, &arguments[0]));
    }
    if !exam.device.has_pipes {
        check_unsupported_pipes(exam);
    }
}

fn misuses(argument: &Declaration) -> Vec<Misuse> {
    let about = |index| PROPERTIES.iter().map(|property| property.query(index)).collect();
    let misuse =
        |name: &str, kernel, queries, code| Misuse { name: name.into(), kernel, queries, code };
    let unknown =
        [0, 0x1195, 0x119b].map(|parameter| Query { parameter, ..PROPERTIES[0].query(0) });
    let mut all = vec![
        misuse("bad index: one past the last", Some("k0"), about(1), CL_INVALID_ARG_INDEX),
        misuse("bad index: the largest", Some("k0"), about(u32::MAX), CL_INVALID_ARG_INDEX),
        misuse("bad parameter name", Some("k0"), unknown.to_vec(), CL_INVALID_VALUE),
        misuse("invalid kernel", None, about(0), CL_INVALID_KERNEL),
    ];
    all.extend(PROPERTIES.iter().map(|property| {
        let short = property.short_query(0, argument);
        let queries = vec![short, Query { capacity: Some(0), ..short }];
        misuse(&format!("short buffer: {}", property.name), Some("k0"), queries, CL_INVALID_VALUE)
    }));
    all
}

fn expect_refusal(exam: &mut Exam, recipe: &Recipe, misuse: &Misuse) -> Result<Verdict, Problem> {
    let answers = exam.query(recipe, misuse.kernel, &misuse.queries)?;
    for (query, answer) in misuse.queries.iter().zip(&answers) {
        overrun(query, answer)?;
        if answer.status.code != misuse.code {
            let right = status::named(misuse.code);
            let call = format!(
                "clGetKernelArgInfo({}, {}, {:#x}, {}, ...)",
                misuse.kernel.unwrap_or("NULL"),
                query.index,
                query.parameter,
                query.capacity.unwrap_or(0),
            );
            let message = format!("{call} returns {}, but must return {right}", answer.status);
            let clause =
                format!("{SPECIFICATION}, errors: {right} is for this case, {}", misuse.name);
            return Err(Problem::new("error-code", message).note(clause));
        }
    }
    Ok(Verdict::Pass)
}

/// A driver need not lose the information, but what it does tell must be right.
fn expect_no_information(
    exam: &mut Exam,
    recipe: &Recipe,
    argument: &Declaration,
) -> Result<Verdict, Vec<Problem>> {
    let queries = PROPERTIES.each_ref().map(|property| property.queries(0, argument));
    let answers = exam.query(recipe, Some("k0"), queries.as_flattened()).map_err(|p| vec![p])?;
    let mut verdict = Verdict::Skip("the driver has the information all the same".into());
    let each = PROPERTIES.iter().zip(&queries).zip(answers.chunks(queries[0].len()));
    for ((property, asked), given) in each {
        if given.iter().all(|answer| answer.status.code == CL_KERNEL_ARG_INFO_NOT_AVAILABLE) {
            verdict = Verdict::Pass;
        } else if let Err(mut problem) = property.judge(argument, asked, given) {
            problem.notes = vec![format!(
                "{SPECIFICATION}, errors: a driver that lacks the information \
                returns CL_KERNEL_ARG_INFO_NOT_AVAILABLE"
            )];
            return Err(vec![problem]);
        }
    }
    Ok(verdict)
}

/// A program that finds out about pipes by trying one must get an error, and survive.
fn check_unsupported_pipes(exam: &mut Exam) {
    let arguments = [Declaration::pipe("read_only", "int")];
    let pipe = input(&[&arguments], &flags(Some((2, 0))));
    exam.attempt("unsupported pipe is refused", &pipe, |exam| {
        exam.built = None;
        let built = exam.ask(|driver| driver.build(Recipe::Source(unit(&pipe))));
        if !built.map_err(|problem| vec![problem])?.status.is_success() {
            return Ok(Verdict::Pass);
        }
        let create_kernel = |driver: &mut Driver| match driver.count_arguments("k0") {
            Ok(_) => {
                Ok(Verdict::Skip("the driver takes it, though its device has no pipes".into()))
            }
            Err(Fault::Refused { .. }) => Ok(Verdict::Pass),
            Err(fault) => Err(fault),
        };
        exam.ask(create_kernel).map_err(|problem| vec![problem])
    });
}
