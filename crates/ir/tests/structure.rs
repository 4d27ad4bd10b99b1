//! The analyses and the validator, on functions built by hand.

use kp_ir::analysis::{Flow, Steering};
use kp_ir::*;

/// Block `n` has the successors `graph[n]`. The one parameter is the condition of every branch.
fn module(graph: &[Vec<usize>]) -> Module {
    let mut values = PrimaryMap::new();
    let condition = values.push(ValueData { ty: Type::I1, origin: Origin::Param });
    let edge = |to: usize| Edge { to: BlockId::new(to), args: Vec::new() };
    let block = |(at, successors): (usize, &Vec<usize>)| Block {
        params: Vec::from_iter((at == 0).then_some(condition)),
        insts: Vec::new(),
        terminator: match successors[..] {
            [to] => Terminator::Jump(edge(to)),
            [yes, no] => Terminator::Branch(condition, [edge(yes), edge(no)]),
            _ => Terminator::Return(Vec::new()),
        },
        loc: Loc::FIRST,
    };
    let function = Function {
        name: "f".into(),
        results: Vec::new(),
        values,
        blocks: graph.iter().enumerate().map(block).collect(),
        slots: PrimaryMap::new(),
        variable_names: Vec::new(),
        loc: Loc::FIRST,
    };
    Module {
        target: Target::new(Arch::OpenCl),
        functions: [function].into_iter().collect(),
        globals: PrimaryMap::new(),
        kernels: Vec::new(),
        locations: [Location { file: 0, line: 1, column: 1, called_from: None }]
            .into_iter()
            .collect(),
        files: vec!["f.cl".into()],
    }
}

fn only(module: &mut Module) -> &mut Function {
    &mut module.functions[FunctionId::new(0)]
}

fn append(module: &mut Module, block: usize, op: Op, ty: Type) -> Value {
    let result = only(module).values.push(ValueData { ty, origin: Origin::Result });
    let inst = Inst { op, results: Values::from_slice(&[result]), loc: Loc::FIRST };
    only(module).blocks[BlockId::new(block)].insts.push(inst);
    result
}

fn reaches(graph: &[Vec<usize>], target: usize, avoided: usize) -> bool {
    let (mut pending, mut seen) = (vec![0], vec![false; graph.len()]);
    while let Some(block) = pending.pop() {
        if block != avoided && !std::mem::replace(&mut seen[block], true) {
            pending.extend(&graph[block]);
        }
    }
    seen[target]
}

#[test]
fn dominators_and_order_meet_their_definitions_on_random_graphs() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in (2..10).cycle().take(2000) {
        let successors =
            |_| (0..random.usize(..4).min(2)).map(|_| random.usize(1..count)).collect();
        let graph: Vec<Vec<usize>> = (0..count).map(successors).collect();
        let flow = Flow::of(only(&mut module(&graph)));
        for (&a, &b) in flow.order.iter().flat_map(|a| flow.order.iter().map(move |b| (a, b))) {
            assert_eq!(flow.dominates(a, b), !reaches(&graph, b.index(), a.index()), "{graph:?}");
            let goes_back =
                graph[a.index()].contains(&b.index()) && flow.position[b] <= flow.position[a];
            if goes_back && flow.reducible {
                assert!(flow.loop_headed_by(b).is_some_and(|id| flow.contains(id, a)), "{graph:?}");
            }
        }
    }
}

#[test]
fn a_cycle_with_two_entries_is_no_loop() {
    let flow = Flow::of(only(&mut module(&[vec![1, 2], vec![2], vec![1]])));
    assert!(!flow.reducible && flow.loops.is_empty());
}

#[test]
fn a_value_steers_if_it_feeds_an_address() {
    let module = &mut module(&[vec![]]);
    let [index, unused] =
        [0, 1].map(|axis| append(module, 0, Op::Query(Query::LocalId, axis), Type::I64));
    let pointer = append(module, 0, Op::Cast(Cast::IntToPtr, index), Type::Ptr);
    append(module, 0, Op::Load { pointer, align: 1, ghost: false, volatile: false }, Type::I8);
    let steering = Steering::of(module, FunctionId::new(0));
    assert_eq!(
        [index, unused].map(|value| steering.contains(FunctionId::new(0), value)),
        [true, false]
    );
    assert!(module.to_string().contains("v3: ptr = Cast IntToPtr v1"), "{module}");
}

#[test]
fn validation_names_what_is_wrong() {
    let problem = |user: usize, op: BinaryOp| {
        let module = &mut module(&[vec![1, 2], vec![2], vec![]]);
        let id = append(module, 1, Op::Query(Query::LocalId, 0), Type::I64);
        append(module, user, Op::Binary(op, id, id), Type::I64);
        validate(module).err().map(|invalid| invalid.problem)
    };
    assert_eq!(problem(1, BinaryOp::Add), None);
    assert_eq!(problem(2, BinaryOp::Add).unwrap(), "v1 has no value in b2");
    assert!(problem(1, BinaryOp::FAdd).unwrap().contains("cannot take"));
    assert_eq!(validate(&module(&[vec![], vec![]])).unwrap_err().problem, "a block is unreachable");
}
