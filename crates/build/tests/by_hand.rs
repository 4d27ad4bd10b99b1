//! Kernels built with no compiler, as a front end for another language would build them.

use std::rc::Rc;
use std::time::{Duration, Instant};

use kp_build::{Body, Bound, Builder, Error, Member, Places, Program, Struct, UNPLACED};
use kp_ir::*;

const BYTES: Shape =
    Shape { element_size: 1, dimensions: Vec::new(), scalar: None, padding: Vec::new() };
const HELPER: u32 = 1;

/// A program whose kernel takes one buffer, and stands on line 3 of `add.py`.
fn program(helpers: Vec<Body>, body: impl FnOnce(&mut Builder, Value)) -> Program {
    let mut places = Places::default();
    let file = places.file_number("add.py".into());
    let loc = places.add(Location { file, line: 3, column: 1, called_from: None });
    let mut b = Builder::new("add".into(), Vec::new(), loc, 64);
    let buffer = b.new_param(b.block, Type::Ptr);
    body(&mut b, buffer);
    b.terminate(Terminator::Return(Vec::new()));
    let kind = ParamKind::Pointer { space: Space::Global, shape: BYTES };
    let kernel = Kernel {
        name: "add".into(),
        symbol: "add".into(),
        function: FunctionId::new(0),
        arguments: vec![Argument { name: "x".into(), type_name: "*i64".into(), size: 8 }],
        params: vec![Param { name: "x".into(), argument: 0, offset: 0, kind, range: None }],
        required_local_size: None,
        max_group_threads: None,
        cluster_size: None,
        in_library: false,
        loc,
        end: loc,
    };
    Program {
        target: Target::new(Arch::default_for(Language::Cuda)),
        bodies: [b.finish()].into_iter().chain(helpers).collect(),
        globals: PrimaryMap::new(),
        member_pointers: Vec::new(),
        kernels: vec![kernel],
        places,
    }
}

fn finish(program: Program) -> Result<Module, Error> {
    program.finish(&|_| Some("cells".into()), Instant::now() + Duration::from_secs(600))
}

fn ops(module: &Module) -> Vec<&Op> {
    module.functions.values().flat_map(Function::insts).map(|inst| &inst.op).collect()
}

/// `x[id] = id`, from a library.
fn store_id() -> Body {
    let mut b = Builder::new("store_id".into(), Vec::new(), UNPLACED, 64);
    let (x, id) = (b.new_param(b.block, Type::Ptr), b.query(Query::LocalId, 0));
    let bytes = b.binary(BinaryOp::Mul, id, 8);
    let element = b.offset(x, bytes);
    b.store(element, &[id], 8);
    b.terminate(Terminator::Return(Vec::new()));
    b.finish()
}

fn call_helper(b: &mut Builder, pointer: Value) {
    b.effect(Op::Call(FunctionId::from_u32(HELPER), [pointer].into_iter().collect()));
}

#[test]
fn only_the_access_to_the_buffer_is_left() {
    let module = finish(program(vec![store_id()], |b, x| {
        let slot = Slot { name: "p".into(), size: 8, align: 8, shape: BYTES, loc: b.loc };
        let slot = b.new_slot(slot, None);
        let variable = b.fixed(Type::Ptr, Origin::Slot(slot));
        b.store(variable, &[x], 8);
        let pointer = b.load(variable, Type::Ptr, 1, 8)[0];
        b.query(Query::GroupId, 0);
        call_helper(b, pointer);
    }))
    .unwrap();
    let kernel = &module.functions[module.kernels[0].function];
    assert_eq!((module.functions.len(), kernel.slots.len()), (1, 0));
    let [Op::Query(Query::LocalId, 0), Op::Binary(..), Op::Offset(base, _), Op::Store { .. }] =
        ops(&module)[..]
    else {
        panic!("{module}")
    };
    assert_eq!(*base, kernel.params()[0]);
    assert!(kernel.insts().all(|inst| module.locations[inst.loc].line == 3));
}

#[test]
fn an_access_through_a_member_is_checked() {
    let module = finish(program(vec![store_id()], |b, x| {
        let owner = Some(Rc::new(Struct { name: "Row".into(), size: 40, starts_with: None }));
        let cells = b.step(x, Member { owner, offset: 8, size: 32, bound: Some(Bound::Firm) });
        call_helper(b, cells);
    }))
    .unwrap();
    let [.., Op::CheckMember { bytes: 8, size: 32, member, .. }, Op::Store { .. }] =
        ops(&module)[..]
    else {
        panic!("{module}")
    };
    assert_eq!(member, "cells");
}

#[test]
fn a_front_end_that_mixes_types_gets_an_error() {
    let result = finish(program(Vec::new(), |b, x| {
        b.effect(Op::Assert(x));
    }));
    assert!(matches!(result, Err(Error::Invalid(_))));
}

#[test]
fn the_passes_stop_at_the_deadline() {
    let result = program(Vec::new(), |_, _| {}).finish(&|_| None, Instant::now());
    assert!(matches!(result, Err(Error::Timeout)));
}
