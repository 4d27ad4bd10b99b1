//! A kernel's entry: its arguments split into scalars and pointers, and its attributes.

use kp_ir::{
    Argument, FunctionId, Kernel, Language, Param, ParamKind, Scalar, Type, Value, Values,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::function::{Translator, check_size};
use super::globals::space;
use super::{Failure, malformed};
use crate::Error;
use crate::debug::Leaf;
use crate::llvm::{Kind, Node, NodeId, Parameter, Ty};

/// A name of its own for each argument. The elements of a pack are declared with the same one.
fn argument_names(declared: &[Option<String>]) -> Vec<String> {
    let count = |among: &[Option<String>], name: &str| {
        among.iter().flatten().filter(|other| *other == name).count()
    };
    let name = |(index, name): (usize, &Option<String>)| match name {
        Some(name) if count(declared, name) == 1 => name.clone(),
        Some(name) => format!("{name}[{}]", count(&declared[..index], name)),
        None => {
            let mut name = format!("arg{index}");
            while count(declared, &name) > 0 {
                name.push('_');
            }
            name
        }
    };
    declared.iter().enumerate().map(name).collect()
}

/// Tells apart the members that C++ itself has one name for, such as the elements of a tuple or of
/// a captured pack: the second `p.x` becomes `p.x_2`.
fn number_repeats(params: &mut [Param]) {
    let mut taken: FxHashSet<String> = params.iter().map(|param| param.name.clone()).collect();
    let mut counts = FxHashMap::default();
    for Param { name, .. } in params {
        let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            // A subscript stays last.
            let member = name.rfind('.').unwrap_or(0);
            let at = name[member..].find('[').map_or(name.len(), |bracket| member + bracket);
            name.insert_str(at, &format!("_{count}"));
            while !taken.insert(name.clone()) {
                name.insert(at, '_');
            }
        }
    }
}

impl<'t> Translator<'_, '_, 't> {
    /// Gives the function its parameters, and rebuilds the source's arguments from them.
    pub fn kernel(&mut self, symbol: &'t str, function: FunctionId) -> Result<Kernel, Error> {
        let (mut arguments, mut params) = (Vec::new(), Vec::new());
        let variables = self.argument_variables();
        let type_names = self.attached_list("kernel_arg_type");
        let declared: Vec<_> = variables.iter().map(|&node| node?.text("name")).collect();
        let parameters = self.source.parameters.iter().zip(argument_names(&declared));
        for (index, (parameter, name)) in parameters.enumerate() {
            let variable = variables.get(index).copied().flatten();
            let source_type = variable.and_then(|node| node.link("type"));
            let type_name = type_names.get(index).and_then(|item| Node::string(item));
            let type_name = type_name.unwrap_or_else(|| self.unit.types.name(source_type));
            let ty = check_size(parameter.by_value.as_ref().unwrap_or(&parameter.ty))?;

            let first = params.len();
            for leaf in self.leaves(ty, source_type, &name) {
                let kind = self.param_kind(ty, &leaf);
                let Leaf { name, offset, range, .. } = leaf;
                params.push(Param { name, argument: index, offset, kind, range });
            }
            let value = self.assemble(parameter, ty, &params[first..]);
            self.values[parameter.local] = Some(value.map_err(|_| malformed("a kernel argument"))?);
            arguments.push(Argument { name, type_name, size: ty.size() });
        }
        number_repeats(&mut params);
        let sub_group_size = self.unit.source.required_sub_group_size(symbol);
        if let Some(size) =
            sub_group_size.filter(|&size| size != self.unit.options.target.warp_size)
        {
            let what = format!(
                "sub-groups of {size} in a source whose others have {}",
                self.unit.options.target.warp_size
            );
            self.builder.unmodelled(what, true, &[]);
        }
        let required = self.attached_list("reqd_work_group_size").into_iter().map(Node::integer);
        let instructions = self.source.blocks.iter().flat_map(|block| &block.instructions);
        let places: Vec<NodeId> = instructions.filter_map(|it| it.place).collect();
        let loc = self.builder.function.loc;
        Ok(Kernel {
            name: self.builder.function.name.clone(),
            symbol: symbol.to_owned(),
            function,
            arguments,
            params,
            required_local_size: required.flatten().collect::<Vec<_>>().try_into().ok(),
            max_group_threads: self.unit.source.max_threads(symbol, self.source),
            cluster_size: self.unit.source.cluster_size(symbol),
            in_library: self.unit.places.is_in_library(loc),
            loc,
            end: self.unit.places.last_line(self.unit.source, loc, &places),
        })
    }

    fn attached_list(&self, name: &str) -> Vec<&'t str> {
        let node = self.source.attachment(name).map(|id| self.unit.source.node(id));
        node.into_iter().flat_map(Node::items).collect()
    }

    /// The `DILocalVariable` of each argument.
    fn argument_variables(&self) -> Vec<Option<Node<'t>>> {
        let mut variables = vec![None; self.source.parameters.len()];
        for instruction in &self.source.blocks[0].instructions {
            if let Kind::Describe(id) = instruction.operation.kind {
                let node = self.unit.source.node(id);
                let index = node.number("arg").and_then(|number| number.checked_sub(1));
                if let Some(variable) = index.and_then(|index| variables.get_mut(index as usize)) {
                    *variable = Some(node);
                }
            }
        }
        variables
    }

    /// What the source names, and then each part of the layout that this leaves out: bit-fields,
    /// the longer members of a union, and types that have no debug information.
    fn leaves(&self, ty: &Ty, source_type: Option<NodeId>, name: &str) -> Vec<Leaf> {
        let size = |ty: Type| self.builder.size_of(ty);
        let mut leaves = match ty {
            Ty::Image { .. } | Ty::Sampler { .. } | Ty::Handle { .. } => Vec::new(),
            _ => self.unit.types.leaves(source_type, name, ty.scalar_count()),
        };
        leaves.retain(|leaf| leaf.offset.saturating_add(size(leaf.scalar.ty)) <= ty.size());
        let mut covered = vec![false; ty.size() as usize];
        for leaf in &leaves {
            covered[leaf.offset as usize..][..size(leaf.scalar.ty) as usize].fill(true);
        }
        let has_hidden_parts =
            leaves.is_empty() || ty.has_union() || self.unit.types.has_bit_fields(source_type);
        for field in ty.fields().into_iter().filter(|_| has_hidden_parts) {
            let range = field.offset..(field.offset + size(field.ty)).min(ty.size());
            let free: Vec<u64> = range.filter(|&at| !covered[at as usize]).collect();
            let is_whole = free.len() as u64 == size(field.ty);
            for &offset in &free[..if is_whole { 1 } else { free.len() }] {
                let name =
                    if ty.scalar_count() == 1 { name.into() } else { format!("{name}@{offset}") };
                let scalar =
                    Scalar { ty: if is_whole { field.ty } else { Type::I8 }, signed: false };
                leaves.push(Leaf { name, offset, scalar, pointee: None, range: None });
            }
        }
        leaves.sort_by_key(|leaf| leaf.offset);
        leaves
    }

    fn param_kind(&self, argument: &Ty, leaf: &Leaf) -> ParamKind {
        let language = self.unit.options.target.language();
        match *argument {
            Ty::Image { geometry, readable, writable, .. } => {
                ParamKind::Image { geometry, readable, writable }
            }
            Ty::Sampler { .. } => ParamKind::Sampler,
            // A function is no buffer: its address is a number that preconditions can speak of.
            _ if self.unit.types.is_function(leaf.pointee) => {
                let ty = if self.builder.size_of(Type::Ptr) == 4 { Type::I32 } else { Type::I64 };
                ParamKind::Scalar(Scalar { ty, signed: false })
            }
            _ if leaf.scalar.ty == Type::Ptr => {
                let number = match *argument {
                    Ty::Pointer { space, .. } if language == Language::OpenCl => space,
                    _ => 1,
                };
                let shape = self.unit.types.buffer_shape(leaf.pointee);
                ParamKind::Pointer { space: space(number, language), shape }
            }
            _ => ParamKind::Scalar(leaf.scalar),
        }
    }

    /// Stores the parameters in a variable of the argument's type, which promotion removes again.
    fn assemble(
        &mut self,
        parameter: &Parameter,
        ty: &Ty,
        params: &[Param],
    ) -> Result<Values, Failure> {
        let (entry, variable) = (self.builder.block, self.slot(ty, 1));
        for param in params {
            let scalar = param.kind.ty();
            let value: Value = self.builder.new_param(entry, scalar);
            let value = self.builder.reinterpret(value, scalar.max(Type::I8));
            let pointer = self.builder.offset(variable, param.offset);
            self.builder.store(pointer, &[value], 1);
        }
        if parameter.by_value.is_some() {
            Ok(smallvec![variable])
        } else {
            self.read(variable, ty, 1, None)
        }
    }
}
