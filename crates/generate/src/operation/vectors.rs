//! OpenCL C's ways to convert vectors, to pick and join their components, and to load and store them.

use itertools::Itertools;

use super::operators::fitting;
use super::{ANY_WIDTH, Choice, Operand, Operation, Row, VECTORS};
use crate::Type;
use crate::types::{FLOAT, FLOATS, INTEGERS, NUMBERS, USHORT};
use crate::values::Domain;

const EVEN_WIDTHS: &[usize] = &[2, 4, 8, 16];
const ROUNDINGS: [&str; 6] = ["", "", "_rte", "_rtz", "_rtp", "_rtn"];

pub const TABLE: &[Row] = &[
    ("convert convert convert_sat convert_sat convert_sat", INTEGERS, ANY_WIDTH, |c| {
        convert(c, INTEGERS)
    }),
    ("convert convert convert_sat convert_sat convert_sat", FLOATS, ANY_WIDTH, |c| {
        convert(c, INTEGERS)
    }),
    ("convert convert convert convert", NUMBERS, ANY_WIDTH, |c| convert(c, FLOATS)),
    ("convert", FLOATS, ANY_WIDTH, |c| convert(c, FLOATS)),
    // Between different numbers of lanes, the result is left to the implementation.
    ("as as", NUMBERS, ANY_WIDTH, |c| {
        let alike: Vec<Type> =
            NUMBERS.iter().copied().filter(|it| it.bits() == c.ty.bits()).collect();
        let to = c.other(&alike);
        Operation::call(&format!("as_{to}"), to, &[c.ty.within(Domain::NotNan)])
    }),
    ("shuffle shuffle2", NUMBERS, EVEN_WIDTHS, |c| {
        let result = c.ty.with_lanes(c.pick(EVEN_WIDTHS));
        let sources = vec![c.ty.any(); if c.name == "shuffle" { 1 } else { 2 }];
        c.call(result, &[sources, vec![result.unsigned().any()]].concat())
    }),
    ("read read read", NUMBERS, VECTORS, |c| {
        let (part, selector) = components(c, false);
        Operation::of_expression(part, &format!("(#0).{selector}"), &[c.ty.any()])
    }),
    ("write write write", NUMBERS, VECTORS, |c| {
        let (part, selector) = components(c, true);
        let code = match c.rng.bool() {
            true => format!("{} v = #0; v.{selector} = #1; @ = v;", c.ty),
            false => format!("@ = #0; @.{selector} = #1;"),
        };
        Operation::new(c.ty, code, &[c.ty.any(), part.any()])
    }),
    ("join join", NUMBERS, VECTORS, |c| {
        let splits = [1, 2, 3, 4, 8].into_iter().cartesian_product([1, 2, 3, 4, 8]);
        let splits: Vec<_> = splits.filter(|(low, high)| low + high == c.ty.lanes).collect();
        let (low, high) = c.pick(&splits);
        let parts = [low, high].map(|lanes| c.ty.with_lanes(lanes).any());
        Operation::of_expression(c.ty, &format!("({})(#0, #1)", c.ty), &parts)
    }),
    ("splat", NUMBERS, VECTORS, |c| {
        Operation::of_expression(c.ty, &format!("({})(#0)", c.ty), &[c.ty.element().any()])
    }),
    ("vload vload", NUMBERS, VECTORS, |c| {
        let name = format!("vload{}", c.ty.lanes);
        load(c, &name, c.ty, &c.ty.element().to_string(), false)
    }),
    ("vload_half vloada_half", &[FLOAT], ANY_WIDTH, |c| {
        let name = half_name(c);
        load(c, &name, USHORT.with_lanes(c.ty.lanes), "half", c.name == "vloada_half")
    }),
    ("vstore vstore", NUMBERS, VECTORS, |c| {
        let name = format!("vstore{}", c.ty.lanes);
        store(c, &name, c.ty, &c.ty.element().to_string(), false)
    }),
    ("vstore_half vstore_half vstorea_half", FLOATS, ANY_WIDTH, |c| {
        let name = half_name(c) + c.pick(&ROUNDINGS);
        store(c, &name, USHORT.with_lanes(c.ty.lanes), "half", c.name == "vstorea_half")
    }),
];

fn convert(c: &mut Choice, targets: &[Type]) -> Operation {
    let (to, saturates) = (c.other(targets), c.name == "convert_sat");
    let name = format!("convert_{to}{}{}", if saturates { "_sat" } else { "" }, c.pick(&ROUNDINGS));
    Operation::call(&name, to, &[if saturates { c.ty.any() } else { fitting(c.ty, to) }])
}

/// A selector of components, and the type that it gives. A place names none twice.
fn components(c: &mut Choice, is_place: bool) -> (Type, String) {
    let lanes = c.ty.lanes;
    if lanes != 3 && c.rng.u8(..3) == 0 {
        return (c.ty.with_lanes(lanes / 2), c.pick(&["lo", "hi", "even", "odd"]).to_owned());
    }
    let widths: Vec<usize> =
        ANY_WIDTH.iter().copied().filter(|&it| !is_place || it <= lanes).collect();
    let (count, mut picked): (usize, Vec<usize>) = (c.pick(&widths), (0..lanes).collect());
    c.rng.shuffle(&mut picked);
    picked = if is_place {
        picked[..count].to_vec()
    } else {
        (0..count).map(|_| c.pick(&picked)).collect()
    };
    let selector = match lanes <= 4 && count <= 4 && c.rng.bool() {
        true => picked.iter().map(|&lane| ["x", "y", "z", "w"][lane]).join(""),
        false => format!("s{}", picked.iter().map(|lane| format!("{lane:x}")).join("")),
    };
    (c.ty.with_lanes(count), selector)
}

fn half_name(c: &Choice) -> String {
    match c.ty.lanes {
        1 => c.name.replace("a_half", "_half"),
        lanes => format!("{}{lanes}", c.name),
    }
}

/// A vector with room for an access to `part`, and the arguments that place the access in it: an
/// offset in vectors, and a number of scalars to add to the pointer.
fn room(c: &mut Choice, part: Type, is_aligned: bool) -> (Type, usize, usize) {
    let stride = if is_aligned { part.lanes.next_power_of_two() } else { part.lanes };
    let whole = part.with_lanes((2 * part.lanes.next_power_of_two()).min(16));
    let offset = c.rng.usize(..whole.lanes / stride);
    let spare = whole.lanes - (offset + 1) * stride;
    (whole, offset, if is_aligned { 0 } else { c.rng.usize(..=spare) })
}

fn pointer(space: &str, element: &str, object: &str, skipped: usize) -> String {
    let start = format!("({space}{element} *)&{object}");
    if skipped == 0 { start } else { format!("{start} + {skipped}") }
}

fn load(c: &mut Choice, name: &str, stored: Type, element: &str, is_aligned: bool) -> Operation {
    let (whole, offset, skipped) = room(c, stored, is_aligned);
    let from = pointer("global ", element, "#0", skipped);
    let operand = Operand { is_in_memory: true, ..whole.any() };
    Operation::of_expression(c.ty, &format!("{name}({offset}, {from})"), &[operand])
}

fn store(c: &mut Choice, name: &str, stored: Type, element: &str, is_aligned: bool) -> Operation {
    let (whole, offset, skipped) = room(c, stored, is_aligned);
    let to = pointer("global ", element, "@", skipped);
    Operation::new(whole, format!("{name}(#0, {offset}, {to});"), &[c.ty.within(Domain::NotNan)])
}
