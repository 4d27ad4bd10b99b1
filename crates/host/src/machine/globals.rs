//! Global variables, and what they hold when evaluation starts.

use std::rc::Rc;
use std::sync::Arc;

use kp_ir::Type;
use kp_lower::llvm::{Expr, Operand, Ty, unescape};

use super::{Machine, scalar};
use crate::memory::{Allocation, Object, Rest, State};
use crate::origin::{Gap, Loss, Source};
use crate::program::{Definition, Symbol};
use crate::term::{Node, Term};

/// A longer initialiser is not taken apart into cells.
const MAX_INITIALIZER_BYTES: u64 = 1 << 16;

impl<'t> Machine<'_, 't> {
    /// The first mention of a variable gives it its contents.
    pub(super) fn address(&mut self, symbol: Symbol) -> Term {
        let address = self.world.terms.make(Node::Symbol(symbol), Type::Ptr);
        if !self.world.initial.contains_key(&address) {
            // An initialiser may hold the variable's own address.
            self.world.initial.insert(address, Arc::default());
            let object = self.first_contents(symbol, address);
            self.world.initial.insert(address, Arc::new(object));
        }
        address
    }

    /// From now on, functions start at any time in the program's life.
    pub(super) fn become_library(&mut self) {
        self.is_from_main = false;
        for address in Vec::from_iter(self.world.initial.keys().copied()) {
            if let Node::Symbol(symbol) = *self.world.terms.node(address) {
                let object = self.first_contents(symbol, address);
                self.world.initial.insert(address, Arc::new(object));
            }
        }
    }

    fn first_contents(&mut self, symbol: Symbol, address: Term) -> Object {
        let (mut object, loss) = (Object::default(), Loss { gap: Gap::Variable(symbol), at: None });
        let Some((unit, variable)) = self.program.variable(symbol) else {
            if self.program[symbol].definition == Definition::None {
                let source =
                    if self.is_from_main { Source::Lost(loss) } else { Source::Derived(loss) };
                object.rest = self.world.unknown_rest(source);
            }
            return object;
        };
        // Clang gives no value to the host's stand-in for a variable of the device.
        let is_on_device =
            matches!(variable.initializer, Some(Operand { expr: Expr::Undefined, .. }));
        let bytes = self.long(variable.ty.size());
        self.world
            .allocations
            .insert(address, Allocation { bytes, is_on_host_only: !is_on_device });
        let is_unwritten = !is_on_device && self.program.is_only_loaded(symbol);
        let is_constant = !is_on_device
            && (variable.is_constant || is_unwritten && self.program[symbol].is_internal);
        self.world.read_only.extend(is_constant.then_some(address));
        self.world.device_variables.extend(is_on_device.then_some(address));
        self.world.unreachable.extend((is_on_device && !variable.is_managed).then_some(address));
        object.rest = match &variable.initializer {
            _ if !is_constant && !self.is_from_main => {
                let is_outside = is_unwritten || is_on_device && !self.program.is_used(symbol);
                self.world.unknown_rest(if is_outside {
                    Source::Derived(loss)
                } else {
                    Source::Lost(loss)
                })
            }
            _ if is_on_device => Rest::Initializer,
            Some(Operand { expr: Expr::Zero, .. }) => Rest::Filled(0),
            Some(value) if value.ty.size() <= MAX_INITIALIZER_BYTES => {
                self.initialize(&mut object, unit, 0, value);
                Rest::Unset
            }
            _ => {
                self.world.exposed_symbols.extend(&self.program[symbol].mentions);
                self.world.unknown_rest(Source::Lost(loss))
            }
        };
        object
    }

    fn initialize(&mut self, object: &mut Object, unit: usize, at: u64, value: &Operand<'t>) {
        match (&value.expr, &value.ty) {
            (Expr::Aggregate(parts), ty) => {
                for (index, part) in (0..).zip(parts) {
                    if let Some((offset, _)) = ty.member(index) {
                        self.initialize(object, unit, at + offset, part);
                    }
                }
            }
            (Expr::Bytes(text), _) => {
                let bytes = unescape(text).to_vec();
                let bytes =
                    bytes.into_iter().map(|it| self.world.terms.constant(Type::I8, it.into()));
                object.cells.extend((at.cast_signed()..).zip(bytes));
            }
            (Expr::Zero, ty @ (Ty::Array(..) | Ty::Struct(_) | Ty::Vector(..))) => {
                for (offset, ty) in (0..).map_while(|index| ty.member(index)) {
                    let part = Operand { ty: ty.clone(), expr: Expr::Zero };
                    self.initialize(object, unit, at + offset, &part);
                }
            }
            (Expr::Undefined, _) => {}
            (_, ty) => {
                let cell = scalar(ty).map(|_| self.constant_operand(unit, value));
                object.cells.extend(cell.map(|cell| (at.cast_signed(), cell)));
            }
        }
    }

    /// If `base` is a function: the variables that it can name, directly or through others.
    pub(super) fn variables_of(&mut self, base: Term) -> Rc<[Term]> {
        let symbol = match *self.world.terms.node(base) {
            Node::Symbol(symbol) if self.program.is_function(symbol) => symbol,
            _ => return Rc::default(),
        };
        if !self.reaches.contains_key(&symbol) {
            let variables = self.changeable(self.program.closure(symbol));
            self.reaches.insert(symbol, variables.into());
        }
        self.reaches[&symbol].clone()
    }

    fn changeable(&mut self, mut symbols: Vec<Symbol>) -> Vec<Term> {
        symbols.retain(|&it| matches!(self.program[it].definition, Definition::Variable { .. }));
        // String literals are many, and never change.
        symbols.retain(|&it| !self.program[it].name.starts_with(".str"));
        let mut addresses = Vec::from_iter(symbols.into_iter().map(|symbol| self.address(symbol)));
        addresses.retain(|address| !self.world.read_only.contains(address));
        addresses
    }

    /// Code of another file can write the variables of this one, if only by calling its functions.
    pub(super) fn expose_variables(&mut self, state: &State) {
        if !std::mem::replace(&mut self.has_exposed_variables, true) {
            for address in self.changeable(self.program.symbols().collect()) {
                if !self.world.device_variables.contains(&address) {
                    self.world.expose(state, address);
                }
            }
        }
    }
}
