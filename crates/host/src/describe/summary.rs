//! A launch as a report shows it.

use kp_ir::expr::{Node, Operator};
use kp_ir::{Module, ParamId, ParamKind};
use kp_launch::{Binding, Dims, Length, Span, show_scalar};
use kp_report::{HostCall, Location, Passed};

use crate::launch::Shape;

pub fn call(shape: &Shape, module: &Module, at: Location, is_from_main: bool) -> HostCall {
    let kernel = &shape.values.prelude.signature(&module.kernels[0]);
    let name = |ParamId(index)| kernel.params[index].name.clone();
    let definition = |id: ParamId| {
        shape.values.definitions.iter().find_map(|fact| match fact.node() {
            Node::Binary(Operator::Equal, param, value) if *param.node() == Node::Param(id) => {
                Some(value.without_casts().display(kernel, &module.target).to_string())
            }
            _ => None,
        })
    };
    let bytes = |length| match length {
        Length::Unknown => None,
        Length::Bytes(bytes) => Some(bytes.to_string()),
        Length::Param(id) => definition(id),
    };
    let mut arguments = Vec::from_iter(shape.nulls.iter().map(|&id| (id, Passed::Null)));
    for &(id, binding, _) in
        shape.values.scalars.iter().filter(|it| it.0.0 < module.kernels[0].params.len())
    {
        if let (Binding::Bits(bits), &ParamKind::Scalar(scalar)) =
            (binding, &kernel.params[id.0].kind)
        {
            arguments.push((id, Passed::Value(show_scalar(scalar, bits))));
        }
    }
    for buffer in &shape.buffers {
        let offset = |&(id, constant): &(ParamId, u64)| {
            let shift = shape.values.prelude.shifts.iter().find(|it| it.0 == id);
            shift.and_then(|it| definition(it.1)).or((constant != 0).then(|| constant.to_string()))
        };
        let (first, others) = (&buffer.pointers[0], &buffer.pointers[1..]);
        let whole =
            bytes(buffer.length).map(|bytes| Passed::Buffer { bytes, offset: offset(first) });
        arguments.extend(whole.map(|passed| (first.0, passed)));
        let alias = |it| Passed::Alias { base: name(first.0), offset: offset(it) };
        arguments.extend(others.iter().map(|it| (it.0, alias(it))));
    }
    arguments.sort_by_key(|it| it.0);
    let show = |dims: Option<&Dims>| match dims {
        Some(dims) if dims.numbers().len() > 1 => format!("({dims})"),
        Some(dims) => dims.to_string(),
        None => "*".to_owned(),
    };
    let groups = match &shape.launch.sizes.span {
        Some(Span::Groups(dims)) => Some(dims),
        Some(Span::Threads(_)) | None => None,
    };
    let shared = match shape.shared_bytes {
        Length::Bytes(0) => String::new(),
        length => format!(", {}", bytes(length).unwrap_or("*".to_owned())),
    };
    let sizes =
        format!("<<<{}, {}{shared}>>>", show(groups), show(shape.launch.sizes.local.as_ref()));
    HostCall {
        at,
        is_from_main,
        sizes,
        arguments: arguments.into_iter().map(|(id, it)| (name(id), it)).collect(),
    }
}
