//! The statements that the threads of a group run together.
//!
//! Each leaves its memory behind a barrier, so any can follow any. What it computes is the same for
//! every order of the threads, and for every size and layout of sub-groups.

use std::fmt::Write;

use fastrand::Rng;
use kp_ir::Language;

use super::data::{Shape, Variable};
use super::statement::Statement;
use super::{Author, Context, INPUTS};
use crate::draft::pick;
use crate::types::{INT, UINT};
use crate::{Buffer, Grid, Profile, Type, enable};

const WARP: u64 = 32;

pub fn grid(rng: &mut Rng, profile: &Profile) -> Grid {
    let shapes: &[&[u64]] = match profile.language {
        Language::OpenCl => &[
            &[2],
            &[3],
            &[4],
            &[7],
            &[8],
            &[16],
            &[33],
            &[64],
            &[2, 2],
            &[4, 3],
            &[1, 5],
            &[2, 3, 2],
        ],
        Language::Cuda | Language::Hip => &[&[32], &[64], &[96], &[8, 8], &[4, 4, 2], &[7], &[40]],
    };
    let fitting: Vec<&[u64]> = shapes
        .iter()
        .copied()
        .filter(|it| it.iter().product::<u64>() <= profile.max_group_size)
        .collect();
    let local = pick(rng, &fitting).to_vec();
    Grid { global: local.iter().map(|size| size * rng.u64(1..=2)).collect(), local }
}

/// The kinds of statement that one test uses.
pub fn some(rng: &mut Rng, profile: &Profile) -> Vec<Statement> {
    let is_opencl = profile.language == Language::OpenCl;
    let optional: [(Statement, bool); 11] = [
        (exchange_in_global, true),
        (broadcast, true),
        (tree_reduction, true),
        (local_atomic, true),
        (global_atomic, true),
        (uniform_loop, true),
        (uniform_branch, true),
        (async_copy, is_opencl),
        (work_group_function, profile.has_opencl_2),
        (sub_group_function, profile.has_sub_groups),
        (warp_function, !is_opencl),
    ];
    let count = rng.usize(2..6);
    let mut chosen =
        rng.choose_multiple(optional.into_iter().filter(|it| it.1).map(|it| it.0), count);
    chosen.push(exchange);
    chosen
}

impl Author<'_> {
    /// Declares the thread's number in its group (`l`), the group's (`g`), and the thread's in all (`i`).
    pub(super) fn thread_numbers(&mut self) {
        let axes = self.grid.local.len();
        let term = |names: [&str; 2], axis: usize| match self.profile.language {
            Language::OpenCl => format!("{}({axis})", names[0]),
            Language::Cuda | Language::Hip => format!("{}.{}", names[1], ["x", "y", "z"][axis]),
        };
        let linear = |ids, sizes| {
            let step = |inner: String, axis| {
                format!("({inner}) * {} + {}", term(sizes, axis), term(ids, axis))
            };
            (0..axes - 1).rev().fold(term(ids, axes - 1), step)
        };
        let local = linear(["get_local_id", "threadIdx"], ["get_local_size", "blockDim"]);
        let group = linear(["get_group_id", "blockIdx"], ["get_num_groups", "gridDim"]);
        let size = self.group_size();
        self.line(&format!("uint l = {local}, g = {group}, i = g * {size} + l;"));
        self.variables.extend(["l", "i"].map(|name| Variable::constant(name, Shape::Number(UINT))));
    }

    fn group_size(&self) -> u64 {
        self.grid.local.iter().product()
    }

    fn together(&self) -> Option<()> {
        self.context.is_uniform.then_some(())
    }

    fn barrier(&mut self, fence: &str) {
        let line = if self.is_opencl() {
            format!("barrier(CLK_{fence}_MEM_FENCE);")
        } else {
            "__syncthreads();".to_owned()
        };
        self.line(&line);
    }

    /// Declares a variable in local memory, which is an array if it has a length.
    fn local(&mut self, ty: Type, length: Option<u64>) -> String {
        let (name, space) =
            (self.fresh() + "$", if self.is_opencl() { "local" } else { "__shared__" });
        let dimension = length.map_or(String::new(), |length| format!("[{length}]"));
        let _ = writeln!(self.locals, "{space} {ty} {name}{dimension};");
        name
    }

    /// Adds a buffer of zeros, unless the test has one of that name.
    fn buffer(&mut self, name: &'static str, length: usize) {
        if self.buffers.iter().all(|buffer| buffer.name != name) {
            self.buffers.push(Buffer { name, ty: UINT, length, values: Vec::new() });
        }
    }

    /// Reads what other threads have written, between two barriers.
    fn collect(&mut self, ty: Type, place: &str, fence: &str) {
        self.barrier(fence);
        self.keep(ty, place);
        self.barrier(fence);
    }

    /// Gives a value a variable, and a part in the checksum.
    fn keep(&mut self, ty: Type, value: &str) {
        let name = self.define(Shape::Number(ty), value);
        let lane = if ty.lanes > 1 {
            format!(".s{:x}", self.rng.usize(..ty.lanes))
        } else {
            String::new()
        };
        self.observe(&(name + &lane));
    }

    fn other_thread(&mut self) -> String {
        let (size, any, step) = (self.group_size(), self.expression(UINT, 1), self.rng.u8(1..5));
        self.pick(&[
            format!("{any} % {size}"),
            format!("(l + {step}) % {size}"),
            format!("{} - l", size - 1),
        ])
    }

    /// A cell in local memory that one thread has set.
    fn cell(&mut self, ty: Type, value: &str) -> String {
        let (cell, size) = (self.local(ty, None), self.group_size());
        let leader = self.rng.u64(..size);
        self.line(&format!("if (l == {leader}) {cell} = {value};"));
        cell
    }

    fn atomic_name(&self, operation: &str) -> String {
        match self.is_opencl() {
            true => format!("atomic_{operation}"),
            false => format!("atomic{}{}", operation[..1].to_uppercase(), &operation[1..]),
        }
    }
}

fn exchange(a: &mut Author) -> Option<()> {
    a.together()?;
    let ty = a.draft.pick(&a.types);
    let (tile, value, other) =
        (a.local(ty, Some(a.group_size())), a.expression(ty, 2), a.other_thread());
    a.line(&format!("{tile}[l] = {value};"));
    a.collect(ty, &format!("{tile}[{other}]"), "LOCAL");
    Some(())
}

fn exchange_in_global(a: &mut Author) -> Option<()> {
    a.together()?;
    a.buffer("scratch", a.grid.threads());
    let (value, other) = (a.expression(UINT, 2), a.other_thread());
    a.line(&format!("scratch$[i] = {value};"));
    a.collect(UINT, &format!("scratch$[i - l + {other}]"), "GLOBAL");
    Some(())
}

fn broadcast(a: &mut Author) -> Option<()> {
    a.together()?;
    let ty = a.draft.pick(&a.types);
    let value = a.expression(ty, 2);
    let cell = a.cell(ty, &value);
    a.collect(ty, &cell, "LOCAL");
    Some(())
}

fn tree_reduction(a: &mut Author) -> Option<()> {
    a.together()?;
    let (size, step, operator) = (a.group_size(), a.fresh(), a.pick(&["+", "^"]));
    let (tile, value) = (a.local(UINT, Some(size)), a.expression(UINT, 2));
    a.line(&format!("{tile}[l] = {value};"));
    a.line(&format!(
        "for (uint {step} = {}; {step} > 0; {step} /= 2) {{",
        size.next_power_of_two() / 2
    ));
    a.barrier("LOCAL");
    a.line(&format!(
        "if (l < {step} && l + {step} < {size}) {tile}[l] {operator}= {tile}[l + {step}];\n}}"
    ));
    a.collect(UINT, &format!("{tile}[0]"), "LOCAL");
    Some(())
}

fn local_atomic(a: &mut Author) -> Option<()> {
    a.together()?;
    let operation = a.pick(&["add", "sub", "min", "max", "and", "or", "xor"]);
    let ty = if operation.starts_with('m') { a.pick(&[INT, UINT]) } else { UINT };
    let (start, value, condition) = (a.expression(ty, 0), a.expression(ty, 2), a.condition());
    let (cell, name) = (a.cell(ty, &start), a.atomic_name(operation));
    a.barrier("LOCAL");
    let guard = if a.rng.bool() { format!("if ({condition}) ") } else { String::new() };
    a.line(&format!("{guard}{name}(&{cell}, {value});"));
    a.collect(ty, &cell, "LOCAL");
    Some(())
}

/// A histogram, which any thread of any group may add to at any time.
fn global_atomic(a: &mut Author) -> Option<()> {
    a.context.result.is_none().then_some(())?;
    a.buffer("sums", 4);
    let (name, bin, value) = (a.atomic_name("add"), a.expression(UINT, 1), a.expression(UINT, 1));
    a.line(&format!("{name}(&sums$[{bin} % 4], {value});"));
    Some(())
}

/// No thread may leave a block early that others wait in.
fn stays(context: &mut Context) {
    (context.can_break, context.can_continue, context.labels) = (false, false, Vec::new());
}

/// Small, and the same for a whole group.
fn uniform_number(a: &mut Author) -> String {
    let (input, constant) = (a.rng.usize(..INPUTS), a.rng.u8(1..4));
    a.pick(&[
        format!("{constant}"),
        format!("(int)(in$[{input}] % 4)"),
        format!("(int)(g + {constant}) % 3"),
    ])
}

fn uniform_loop(a: &mut Author) -> Option<()> {
    a.together().and(a.can_nest())?;
    let (n, i) = (uniform_number(a), a.fresh());
    a.block(&format!("for (int {i} = 0; {i} < {n}; {i}++)"), Some(&i), stays);
    Some(())
}

fn uniform_branch(a: &mut Author) -> Option<()> {
    a.together().and(a.can_nest())?;
    let n = uniform_number(a);
    a.block(&format!("if ({n} > 1)"), None, stays);
    if a.rng.bool() {
        a.block("else", None, stays);
    }
    Some(())
}

fn async_copy(a: &mut Author) -> Option<()> {
    a.together()?;
    let (stride, event, index) = (a.rng.usize(1..3), a.fresh(), a.expression(UINT, 1));
    let count = INPUTS / stride;
    let tile = a.local(UINT, Some(count as u64));
    let copy = match stride {
        1 => format!("async_work_group_copy({tile}, in$, {count}, 0)"),
        _ => format!("async_work_group_strided_copy({tile}, in$, {count}, {stride}, 0)"),
    };
    a.line(&format!("event_t {event} = {copy};\nwait_group_events(1, &{event});"));
    a.collect(UINT, &format!("{tile}[{index} % {count}]"), "LOCAL");
    Some(())
}

fn work_group_function(a: &mut Author) -> Option<()> {
    a.together()?;
    let (form, operation) =
        (a.pick(&["reduce", "scan_inclusive", "scan_exclusive"]), a.pick(&["add", "min", "max"]));
    let value = a.expression(UINT, 2);
    a.keep(UINT, &format!("work_group_{form}_{operation}({value})"));
    Some(())
}

fn sub_group_function(a: &mut Author) -> Option<()> {
    a.together()?;
    let value = a.expression(UINT, 2);
    a.declarations += &enable("cl_khr_subgroups");
    let own = a.define(Shape::Number(UINT), &value);
    let is_first = "get_sub_group_local_id() == 0";
    let (shared, operation) = match a.rng.u8(..5) {
        0 => {
            a.keep(
                UINT,
                &format!(
                    "sub_group_scan_inclusive_add({own}) - sub_group_scan_exclusive_add({own})"
                ),
            );
            return Some(());
        }
        1 => {
            let first = a.fresh();
            a.line(&format!("uint {first} = sub_group_broadcast({own}, 0);"));
            a.keep(UINT, &format!("{is_first} ? {first} : {own}"));
            return Some(());
        }
        2 => (format!("sub_group_any({own} % 16 == 0) != 0"), "or"),
        3 => (format!("sub_group_reduce_max({own})"), "max"),
        _ => (format!("sub_group_reduce_add({own})"), "add"),
    };
    // One thread of each sub-group passes its share on, which gives the result for the whole group.
    let (cell, share) = (a.cell(UINT, "0"), a.fresh());
    a.barrier("LOCAL");
    a.line(&format!(
        "uint {share} = {shared};\nif ({is_first}) atomic_{operation}(&{cell}, {share});"
    ));
    a.collect(UINT, &cell, "LOCAL");
    Some(())
}

fn warp_function(a: &mut Author) -> Option<()> {
    a.together().filter(|()| a.group_size().is_multiple_of(WARP))?;
    let (value, lane, width) = (a.expression(UINT, 2), a.rng.u64(..WARP), 1 << a.rng.u8(1..6));
    let call = match a.pick(&["shfl", "shfl_up", "shfl_down", "shfl_xor", "ballot", "any", "all"]) {
        name if name.starts_with("shfl") => {
            format!("__{name}_sync(~0u, {value}, {}, {width})", lane % width)
        }
        name => format!("__{name}_sync(~0u, {value} & 1)"),
    };
    a.keep(UINT, &call);
    Some(())
}
