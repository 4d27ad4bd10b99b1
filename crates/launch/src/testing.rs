//! A kernel to bind launches to, for the tests of this crate.

use kp_ir::{
    Arch, Argument, Block, Function, Kernel, Location, Module, Origin, Param, ParamKind,
    PrimaryMap, Shape, Space, Target, Terminator, Type, ValueData,
};

use crate::number::scalar_named;

/// A module whose kernel `k` does nothing. `signature` is such as "int n, global float out".
pub fn module(signature: &str) -> Module {
    let mut locations = PrimaryMap::new();
    let loc = locations.push(Location { file: 0, line: 1, column: 1, called_from: None });
    let (mut values, mut arguments, mut params) = (PrimaryMap::new(), Vec::new(), Vec::new());
    for declaration in signature.split(", ") {
        let words: Vec<&str> = declaration.split(' ').rev().collect();
        let (name, scalar) = (words[0].to_owned(), scalar_named(words[1]).unwrap());
        let shape = Shape {
            element_size: scalar.ty.size(64),
            dimensions: vec![0],
            scalar: Some(scalar),
            padding: Vec::new(),
        };
        let (ty, kind) = match words.get(2) {
            None => (scalar.ty, ParamKind::Scalar(scalar)),
            Some(&"local") => (Type::Ptr, ParamKind::Pointer { space: Space::Local, shape }),
            Some(_) => (Type::Ptr, ParamKind::Pointer { space: Space::Global, shape }),
        };
        values.push(ValueData { ty, origin: Origin::Param });
        params.push(Param {
            name: name.clone(),
            argument: arguments.len(),
            offset: 0,
            kind,
            range: None,
        });
        arguments.push(Argument { name, type_name: words[1].to_owned(), size: ty.size(64) });
    }
    let terminator = Terminator::Return(Vec::new());
    let entry = Block { params: values.keys().collect(), insts: Vec::new(), terminator, loc };
    let mut functions = PrimaryMap::new();
    let function = functions.push(Function {
        name: "k".into(),
        results: Vec::new(),
        values,
        blocks: [entry].into_iter().collect(),
        slots: PrimaryMap::new(),
        variable_names: Vec::new(),
        loc,
    });
    let kernel = Kernel {
        name: "k".into(),
        symbol: "k".into(),
        function,
        arguments,
        params,
        required_local_size: None,
        max_group_threads: None,
        cluster_size: None,
        in_library: false,
        loc,
        end: loc,
    };
    Module {
        target: Target::new(Arch::OpenCl),
        functions,
        globals: PrimaryMap::new(),
        kernels: vec![kernel],
        locations,
        files: vec!["k.cl".into()],
    }
}
