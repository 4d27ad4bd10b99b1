//! Triton's words for findings: programs, lanes, and the elements of tensors.

use kp_ir::{Op, ParamKind, TileOp, Value};
use kp_report::python_tuple;

use crate::code::Pc;
use crate::memory::ObjectId;
use crate::names::Names;
use crate::value::pointer;

/// A tensor that the launch passes.
pub struct Tensor<'a> {
    name: &'a str,
    start: u64,
    element_bytes: i64,
    /// A size and a stride for each dimension. Empty for a single number, and if they are not known.
    dimensions: Vec<[i64; 2]>,
}

impl Tensor<'_> {
    /// "`x`, a tensor of shape (4, 8) and strides (16, 1)", with no strides if they are the usual.
    pub fn describe(&self) -> String {
        format!("`{}`, {}", self.name, self.kind())
    }

    fn kind(&self) -> String {
        let [sizes, strides] =
            [0, 1].map(|at| python_tuple(self.dimensions.iter().map(|it| it[at])));
        let mut all = self.dimensions.iter().rev().filter(|it| it[0] > 1);
        match all.try_fold(1, |below, &[size, stride]| (stride == below).then_some(size * stride)) {
            _ if self.dimensions.is_empty() => "a tensor".to_owned(),
            Some(_) => format!("a tensor of shape {sizes}"),
            None => format!("a tensor of shape {sizes} and strides {strides}"),
        }
    }

    /// The indices of the element so many after the first, and how many more lie beyond that.
    fn locate(&self, mut rest: i64) -> (Vec<i64>, i64) {
        let (all, mut indices) = (&self.dimensions, vec![0; self.dimensions.len()]);
        let mut order =
            Vec::from_iter((0..all.len()).filter(|&at| all[at][0] > 1 && all[at][1] > 0));
        order.sort_by_key(|&at| -all[at][1]);
        if order.is_empty() {
            order.extend(all.iter().rposition(|it| it[1] > 0));
        }
        for at in order {
            (indices[at], rest) = (rest.div_euclid(all[at][1]), rest.rem_euclid(all[at][1]));
        }
        (indices, rest)
    }

    fn has(&self, element: i64) -> bool {
        let (indices, rest) = self.locate(element);
        rest == 0 && indices.iter().zip(&self.dimensions).all(|(at, it)| (0..it[0]).contains(at))
    }

    /// "x[2, 5]".
    pub fn element_name(&self, element: i64) -> String {
        let (name, (indices, rest)) = (self.name, self.locate(element));
        let indices = Vec::from_iter(indices.iter().map(i64::to_string)).join(", ");
        match rest {
            _ if self.dimensions.is_empty() => format!("{name}[{element}]"),
            0 => format!("{name}[{indices}]"),
            _ => format!("element {rest} after {name}[{indices}]"),
        }
    }
}

impl<'a> Names<'a> {
    fn tensors(self) -> impl Iterator<Item = (Value, Tensor<'a>)> {
        let launch = self.0;
        let params = launch.code.routines[0].function.params();
        let index = move |value: &Value| params.iter().position(|it| it == value);
        let bits = move |value: &Value| launch.arguments[index(value)?];
        launch.code.ops().filter_map(move |op| {
            let Op::Tile(tile, operands) = op else { return None };
            let (TileOp::Tensor, [first, rest @ ..]) = (&**tile, &operands[..]) else {
                return None;
            };
            let param = &launch.program.kernel.params[index(first)?];
            let ParamKind::Pointer { shape, .. } = &param.kind else { return None };
            let pair = |pair: &[Value; 2]| Some([bits(&pair[0])? as i64, bits(&pair[1])? as i64]);
            let dimensions: Option<Vec<_>> = rest.as_chunks().0.iter().map(pair).collect();
            let dimensions = dimensions.filter(|all| all.iter().any(|it| it[0] > 0));
            let tensor = Tensor {
                name: &param.name,
                start: bits(first)?,
                element_bytes: shape.element_size as i64,
                dimensions: dimensions.unwrap_or_default(),
            };
            Some((*first, tensor))
        })
    }

    /// The one whose pointer is this parameter.
    pub fn tensor_at(self, param: Value) -> Tensor<'a> {
        let unknown = Tensor { name: "tensor", start: 0, element_bytes: 1, dimensions: Vec::new() };
        self.tensors().find(|it| it.0 == param).map_or(unknown, |it| it.1)
    }

    fn tensors_in(self, object: ObjectId) -> impl Iterator<Item = Tensor<'a>> {
        self.tensors().map(|it| it.1).filter(move |it| pointer::object(it.start) == object)
    }

    /// What follows an object's name, if it is a tensor.
    pub fn tensor_kind(self, object: ObjectId) -> Option<String> {
        let mut all = self.tensors_in(object);
        let first = all.next()?;
        let others = Vec::from_iter(all.map(|it| format!("`{}`", it.name)));
        Some(match others.is_empty() {
            true => first.kind(),
            false => format!("{} that shares memory with {}", first.kind(), others.join(", ")),
        })
    }

    /// Of the tensors that share an object, one that has this byte gives its name.
    pub fn tensor_element(self, object: ObjectId, offset: i64) -> Option<String> {
        let element =
            |it: &Tensor| (offset - pointer::offset(it.start)).div_euclid(it.element_bytes);
        let tensor = self.tensors_in(object).min_by_key(|it| !it.has(element(it)))?;
        Some(tensor.element_name(element(&tensor)))
    }

    /// "lane (2, 5) of program 3", by the shape of the tiles at `pc`.
    pub fn lane_name(self, pc: Pc, group: [u64; 3], mut lane: u32) -> String {
        let shape = (0..=pc).rev().find_map(|pc| {
            let Op::Tile(tile, _) = &self.0.code.inst(pc)?.op else { return None };
            if let TileOp::Lanes(shape) = &**tile { Some(&shape[..]) } else { None }
        });
        let mut place = Vec::new();
        for &length in shape.unwrap_or_default().iter().rev() {
            place.insert(0, lane % length);
            lane /= length;
        }
        let axes = self.0.geometry.groups().iter().rposition(|&it| it > 1).map_or(1, |at| at + 1);
        let program = match group[..axes] {
            [only] => format!("program {only}"),
            ref ids => format!("program {}", python_tuple(ids)),
        };
        match place[..] {
            [] => program,
            [only] => format!("lane {only} of {program}"),
            _ => format!("lane {} of {program}", python_tuple(&place)),
        }
    }
}
