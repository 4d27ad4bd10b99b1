//! Functions: values, blocks and the edges between them.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{EntityRef, EntitySet, GlobalId, Loc, Op, PrimaryMap, Shape, Type, handle};

handle!(/** An SSA value of one function. */ Value, "v");
handle!(/** A basic block of one function. */ BlockId, "b");
handle!(/** A private variable that has an address. */ SlotId, "slot");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub results: Vec<Type>,
    pub values: PrimaryMap<Value, ValueData>,
    /// The first block is the entry. No edge leads to it, and its parameters are the function's.
    pub blocks: PrimaryMap<BlockId, Block>,
    pub slots: PrimaryMap<SlotId, Slot>,
    /// The source variables that block parameters hold, for reports such as "with k0 = 16".
    pub variable_names: Vec<(Value, String)>,
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ValueData {
    pub ty: Type,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    /// These bits. A constant pointer has no object: it is null, or as invalid as null.
    Constant(u64),
    /// The address of a variable.
    Global(GlobalId),
    /// The address of a private variable of this call.
    Slot(SlotId),
    /// A parameter of a block.
    Param,
    /// A result of an instruction.
    Result,
}

/// A private variable. It starts uninitialised, and dies when its function returns.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    pub size: u64,
    pub align: u64,
    pub shape: Shape,
    pub loc: Loc,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    /// The place of the terminator.
    pub loc: Loc,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Inst {
    pub op: Op,
    pub results: Values,
    pub loc: Loc,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub to: BlockId,
    /// One value for each parameter of `to`, all read before any is assigned.
    pub args: Vec<Value>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the `I1` condition is true, else the second.
    Branch(Value, [Edge; 2]),
    Return(Vec<Value>),
    /// The source promises that no thread gets here; one that does fails an assertion.
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Unreachable => &mut [],
        }
    }

    /// The values that it reads, other than the arguments of its edges.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    /// Replaces each value that it reads, the arguments of its edges included.
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        let mut each = |value: &mut Value| *value = map(*value);
        match self {
            Self::Branch(condition, _) => each(condition),
            Self::Return(values) => values.iter_mut().for_each(&mut each),
            Self::Jump(_) | Self::Unreachable => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(each);
    }
}

impl Function {
    pub fn entry(&self) -> BlockId {
        BlockId::new(0)
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[self.entry()].params
    }

    /// Makes a function without results do nothing.
    pub fn clear(&mut self) {
        let (params, loc) = (self.params().to_vec(), self.loc);
        let entry =
            Block { params, insts: Vec::new(), terminator: Terminator::Return(Vec::new()), loc };
        self.blocks = [entry].into_iter().collect();
        self.variable_names.clear();
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.values[value].origin {
            Origin::Constant(bits) => Some(bits),
            Origin::Global(_) | Origin::Slot(_) | Origin::Param | Origin::Result => None,
        }
    }

    /// Those that an instruction or the end of a block reads.
    pub fn used_values(&self) -> EntitySet<Value> {
        let mut used = EntitySet::new();
        let mut add = |values: &[Value]| values.iter().for_each(|&value| _ = used.insert(value));
        for block in self.blocks.values() {
            block.insts.iter().for_each(|inst| add(&inst.op.operands()));
            block.terminator.edges().iter().for_each(|edge| add(&edge.args));
            add(block.terminator.operands());
        }
        used
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }
}
