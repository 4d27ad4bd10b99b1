//! Calls: direct, through a pointer, to a built-in, and to a function that has no body.

use kp_ir::{Comparison, Edge, Op, Origin, Type, Value, Values};
use smallvec::smallvec;

use super::function::Translator;
use super::{Failure, Role, Unit, unsupported};
use crate::Error;
use crate::builtins::{self, Symbol};
use crate::llvm::{Expr, Instruction, Kind, Operand, Operation, Purity, Ty};

/// Clang 21 moves the body of an OpenCL kernel to a function whose name has this in it.
const KERNEL_BODY: &str = "__clang_ocl_kern_imp_";

/// A function that a pointer may hold.
#[derive(Clone)]
pub(super) struct Target<'t> {
    symbol: &'t str,
    parameters: Vec<Type>,
    results: Vec<Type>,
}

fn callee<'t>(operands: &[Operand<'t>]) -> Option<&'t str> {
    if let Expr::Global(symbol) = operands.last()?.expr { Some(symbol) } else { None }
}

pub(super) fn is_scope_end(operation: &Operation) -> bool {
    matches!(operation.kind, Kind::Call(_))
        && callee(&operation.operands).is_some_and(|name| name.starts_with("llvm.lifetime.end"))
}

/// No device needs more alignment than this, whatever a type asks for.
pub const WIDEST_ACCESS: u32 = 16;

impl<'t> Unit<'_, 't> {
    fn indirect_targets(&mut self) -> Result<Vec<Target<'t>>, Error> {
        if self.indirect_targets.is_none() {
            let describe = |symbol| {
                let function = self.source.function(symbol)?;
                let scalars = |ty| super::function::check_size(ty).map(|ty| ty.scalars().to_vec());
                let parameters = function.parameters.iter().map(|parameter| scalars(&parameter.ty));
                let parameters = parameters.collect::<Result<Vec<_>, _>>()?.concat();
                Ok(Target { symbol, parameters, results: scalars(&function.result)? })
            };
            let targets = self.source.functions_with_address().into_iter().map(describe);
            self.indirect_targets = Some(targets.collect::<Result<_, Error>>()?);
        }
        Ok(self.indirect_targets.clone().unwrap_or_default())
    }
}

impl<'t> Translator<'_, '_, 't> {
    pub fn call(&mut self, result: &Ty, instruction: &Instruction<'t>) -> Result<Values, Failure> {
        let operands = &instruction.operation.operands;
        let (results, arguments) = (result.scalars(), &operands[..operands.len() - 1]);
        let Some(symbol) = callee(operands) else {
            let pointer = self.single(&operands[arguments.len()])?;
            let arguments: Values = self.all_passed(arguments)?.into_iter().flatten().collect();
            return self.call_indirectly(pointer, &arguments, &results);
        };
        if self.unit.source.function_number(symbol).is_some() {
            let is_own_body = self.role == Role::Entry && symbol.contains(KERNEL_BODY);
            let role = if is_own_body { Role::KernelBody } else { self.callee_role };
            let arguments = self.all_passed(arguments)?.into_iter().flatten().collect();
            let op = Op::Call(self.unit.function(symbol, role), arguments);
            return Ok(self.builder.emit(op, &results));
        }
        if let Some(values) = self.marker(symbol, arguments, instruction.align)? {
            return Ok(values);
        }
        let symbol = Symbol::parse(symbol, self.unit.options.target.language());
        let Some((builtin, modifiers)) = builtins::find(&symbol) else {
            return self.call_unknown(&symbol, arguments, &results);
        };
        let values = self.all_passed(arguments)?;
        let call = builtins::Call {
            symbol: &symbol,
            modifiers,
            arguments: &values,
            first_type: arguments.first().map_or(&Ty::Void, |first| &first.ty),
            results: &results,
            warp_size: self.unit.options.target.warp_size.into(),
        };
        Ok(builtin.expand(&mut self.builder, &call)?)
    }

    /// Another file may define the function as a barrier, or have it write to a variable. One that
    /// returns nothing can be called for no other reason. One that makes a number of numbers is taken
    /// to do just that, which each result lists.
    fn call_unknown(
        &mut self,
        symbol: &Symbol,
        arguments: &[Operand<'t>],
        results: &[Type],
    ) -> Result<Values, Failure> {
        let what = format!("a call to `{}`, which has no body here", symbol.name);
        let gets_pointer =
            arguments.iter().any(|argument| argument.ty.scalars().contains(&Type::Ptr));
        let has_effects = match self.unit.source.purity(symbol.text) {
            Purity::Const => false,
            // What it reads through a pointer may race, or be out of bounds.
            Purity::Pure => gets_pointer,
            Purity::Unknown
                if gets_pointer || results.is_empty() || results.contains(&Type::Ptr) =>
            {
                true
            }
            Purity::Unknown => {
                self.builder.effect(Op::Premise(kp_ir::Premise::ExternalCall));
                false
            }
        };
        Ok(self.builder.unmodelled(what, has_effects, results))
    }

    /// The calls that concern the translation itself, or need to see how their operands came about.
    fn marker(
        &mut self,
        symbol: &str,
        arguments: &[Operand<'t>],
        align: Option<u32>,
    ) -> Result<Option<Values>, Failure> {
        let stem = symbol.split(".p0").next().unwrap_or(symbol);
        let stem = stem.trim_end_matches(|last: char| last.is_ascii_digit());
        Ok(Some(match (stem, arguments) {
            ("llvm.lifetime.start" | "llvm.lifetime.end", [.., variable]) => {
                let address = self.single(variable)?;
                match self.builder.origin(address) {
                    Origin::Slot(slot) if stem.ends_with("end") => {
                        self.builder.effect(Op::Release(slot))
                    }
                    Origin::Slot(slot) => self.builder.effect(Op::Declare(slot)),
                    _ => Values::new(),
                }
            }
            ("kp.in_kernel", []) => {
                smallvec![
                    self.builder.constant(
                        Type::I1,
                        matches!(self.role, Role::Entry | Role::KernelBody).into()
                    )
                ]
            }
            ("kp.begin_precondition" | "kp.end_precondition", []) => {
                self.in_precondition = stem.contains("begin");
                Values::new()
            }
            ("vprintf", [format, list]) => self.print_list(format, list)?,
            (_, [to, from, bytes, _])
                if ["llvm.memcpy", "llvm.memmove"].iter().any(|name| symbol.starts_with(name)) =>
            {
                let (to, from) = (self.passed_pointer(to)?, self.passed_pointer(from)?);
                let bytes = self.byte_count(bytes)?;
                match self.copied_vector([to, from], bytes, align) {
                    Some(ty) => {
                        let lanes = self.read(from, &ty, ty.size(), None)?;
                        self.builder.store(to, &lanes, ty.size())
                    }
                    None => {
                        let align = align.unwrap_or(1).min(WIDEST_ACCESS);
                        self.builder.effect(Op::Copy { to, from, bytes, align })
                    }
                }
            }
            (_, [to, byte, bytes, _]) if symbol.starts_with("llvm.memset") => {
                let to = self.passed_pointer(to)?;
                let (byte, bytes) = (self.single(byte)?, self.byte_count(bytes)?);
                self.builder.effect(Op::Fill { to, byte, bytes })
            }
            _ => return Ok(None),
        }))
    }

    /// CUDA's vector types are structs, which clang copies. The device moves one in a single access.
    fn copied_vector(&self, ends: [Value; 2], bytes: Value, align: Option<u32>) -> Option<Ty> {
        let size = self.builder.known(bytes).filter(|&size| Some(size) == align.map(u64::from))?;
        let layouts = ends.into_iter().filter_map(|end| match self.builder.origin(end) {
            Origin::Slot(slot) => self.slot_types[slot].clone(),
            _ => None,
        });
        layouts.filter(|ty| size <= 16 && ty.size() == size && !ty.has_union()).find(|ty| {
            let lanes = ty.scalars();
            let is_full = |&lane: &Type| self.builder.size_of(lane) * lanes.len() as u64 == size;
            !lanes.is_empty() && lanes.iter().all(|lane| *lane == lanes[0] && is_full(lane))
        })
    }

    fn byte_count(&mut self, operand: &Operand<'t>) -> Result<Value, Failure> {
        let count = self.single(operand)?;
        Ok(self.builder.resize(count, Type::I64, false))
    }

    /// In CUDA, clang passes the arguments of `printf` in a struct.
    fn print_list(&mut self, format: &Operand<'t>, list: &Operand<'t>) -> Result<Values, Failure> {
        let (format, list) = (self.single(format)?, self.single(list)?);
        let layout = match self.builder.origin(list) {
            Origin::Slot(slot) => self.slot_types[slot].clone(),
            Origin::Constant(0) => None,
            _ => return unsupported("`vprintf` with a list that is made elsewhere"),
        };
        let values = layout.map(|ty| self.read(list, &ty, 1, None)).transpose()?;
        let arguments = values.into_iter().flatten().map(|value| smallvec![value]).collect();
        Ok(self.builder.emit(Op::Printf { format, arguments }, &[Type::I32]))
    }

    /// Tries each function of the right type whose address is taken.
    fn call_indirectly(
        &mut self,
        pointer: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Values, Failure> {
        let parameters: Vec<Type> = arguments.iter().map(|&a| self.builder.type_of(a)).collect();
        let after = self.builder.new_block(results);
        for target in self.unit.indirect_targets()? {
            if target.parameters != parameters || target.results != results {
                continue;
            }
            let address = self.unit.address_of(target.symbol)?;
            let address = self.builder.fixed(Type::Ptr, address);
            let is_target = self.builder.compare(Comparison::Eq, pointer, address);
            let call =
                Op::Call(self.unit.function(target.symbol, self.callee_role), arguments.into());
            self.branch_off(is_target, after, |this| this.builder.emit(call, results));
        }
        let is_null = self.builder.compare(Comparison::Eq, pointer, 0);
        self.branch_off(is_null, after, |this| {
            let null = this.builder.constant(Type::Ptr, 0);
            this.builder.load(null, Type::I8, 1, 1);
            results.iter().map(|&ty| this.undefined(ty)).collect()
        });
        let values = self.builder.unmodelled("a call to an unknown function".into(), true, results);
        self.builder.jump(after, &values);
        Ok(self.builder.enter(after))
    }

    fn branch_off(
        &mut self,
        condition: Value,
        after: kp_ir::BlockId,
        then: impl FnOnce(&mut Self) -> Values,
    ) {
        let side = self.builder.new_block(&[]);
        self.builder.leave_if(condition, Edge { to: side, args: Vec::new() });
        let rest = std::mem::replace(&mut self.builder.block, side);
        let values = then(self);
        self.builder.jump(after, &values);
        self.builder.block = rest;
    }
}
