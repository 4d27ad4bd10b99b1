//! Gives each operation its meaning, in one pass over the kernel.

mod arithmetic;
mod combine;
mod control;
mod libdevice;
mod memory;
mod print;
mod shapes;
mod signature;

use kp_build::{Builder, Places, Program, UNPLACED};
use kp_ir::{Arch, Global, GlobalId, Loc, Location, Op, PrimaryMap, Query, Target, TileOp, Value};

use self::memory::Stores;
use self::signature::Cells;
use crate::flow::Flow;
use crate::syntax::{Element, Id, Operation, Source, Type};
use crate::{Error, Parameter};

/// Triton's own limit.
const MAX_LANES: u64 = 1 << 20;
const MAX_RANK: usize = 32;
/// With each call inlined, and each step of a reduction spelled out.
const MAX_OPERATIONS: usize = 200_000;

/// What a value of TTIR has become.
#[derive(Clone, Debug)]
struct Tile {
    value: Value,
    ty: Type,
    /// All its lanes are equal, so its value serves for any shape.
    is_uniform: bool,
}

/// The results of the latest [`TileOp::Lanes`].
#[derive(Clone)]
struct Lanes {
    shape: Vec<u32>,
    lane: Value,
    is_first: Value,
}

struct Lowering<'s, 't> {
    source: &'s Source<'t>,
    flow: Flow,
    b: Builder,
    places: Places,
    globals: PrimaryMap<GlobalId, Global>,
    /// By value: what it is, and the scope that defines it.
    tiles: Vec<Option<(Tile, usize)>>,
    /// By scope: whether its values can be used here. Each visit of a block is a scope.
    is_visible: Vec<bool>,
    scope: usize,
    /// `None` at the start of a block.
    lanes: Option<Lanes>,
    most_lanes: u32,
    /// By parameter.
    cells: Vec<Option<Cells>>,
    stores: Stores,
    depth: usize,
    operations: usize,
}

type Lowered = Result<Vec<Tile>, Error>;

pub fn program(source: &Source, parameters: &[Parameter], arch: Arch) -> Result<Program, Error> {
    let function = source.kernel()?;
    let name = function.symbol().unwrap_or("kernel").trim_matches('"').to_owned();
    let mut lowering = Lowering {
        source,
        flow: Flow::of(source, function),
        b: Builder::new(name, Vec::new(), UNPLACED, 64),
        places: Places::default(),
        globals: PrimaryMap::new(),
        tiles: vec![None; source.names.len()],
        is_visible: vec![true],
        scope: 0,
        lanes: None,
        most_lanes: 1,
        cells: Vec::new(),
        stores: Stores::default(),
        depth: 0,
        operations: 0,
    };
    let kernels = vec![lowering.kernel(function, parameters)?];
    let Lowering { b, places, globals, .. } = lowering;
    let (target, bodies) = (Target::new(arch), [b.finish()].into_iter().collect());
    Ok(Program { target, bodies, globals, member_pointers: Vec::new(), kernels, places })
}

impl Tile {
    fn new(value: Value, shape: &[u32], element: Element) -> Self {
        let ty = Type { shape: shape.to_vec(), element };
        Self { value, is_uniform: count(shape) == 1, ty }
    }

    /// Another value with its type, whose lanes may differ.
    fn like(&self, value: Value) -> Self {
        Self::new(value, &self.ty.shape, self.ty.element.clone())
    }

    /// Its lanes under another shape.
    fn shaped(&self, shape: &[u32]) -> Self {
        Self { ty: Type { shape: shape.to_vec(), ..self.ty.clone() }, ..self.clone() }
    }
}

/// The lanes of a shape that [`Lowering::check_shape`] has let through.
fn count(shape: &[u32]) -> u32 {
    shape.iter().product()
}

impl Lowering<'_, '_> {
    fn loc(&mut self, op: &Operation) -> Option<Loc> {
        let found = self.source.places.line_of(&op.place)?;
        let (file, line, column) =
            (self.places.file_number(found.file()), found.line, found.column);
        Some(self.places.add(Location { file, line, column, called_from: None }))
    }

    fn unmodelled(&self, what: String) -> Error {
        let file = self.places.path(self.b.loc).unwrap_or_default().to_owned();
        Error::Unmodelled { file, line: self.places.location(self.b.loc).line, what }
    }

    fn check_shape(&self, op: &Operation, shape: &[u32]) -> Result<(), Error> {
        if shape.iter().fold(1, |all, &it| u64::from(it).saturating_mul(all)) > MAX_LANES {
            return Err(self.unmodelled(format!("a tile of more than {MAX_LANES} lanes")));
        }
        let is_fine = shape.len() <= MAX_RANK && shape.iter().all(|it| it.is_power_of_two());
        is_fine.then_some(()).ok_or_else(|| op.malformed("has a shape that Triton does not allow"))
    }

    fn checked(&self, op: &Operation, ty: Option<&Type>) -> Result<Type, Error> {
        let ty = ty.ok_or_else(|| op.malformed("lacks a type"))?;
        self.check_shape(op, &ty.shape)?;
        match &ty.element {
            Element::Other(name) => Err(self.unmodelled(format!("the type `{name}`"))),
            Element::Integer(_) | Element::Float(_) | Element::Pointer(_) => Ok(ty.clone()),
        }
    }

    fn result_type(&self, op: &Operation) -> Result<Type, Error> {
        self.checked(op, op.types.last())
    }

    fn read(&self, op: &Operation, values: &[Id]) -> Lowered {
        let each = values.iter().map(|&value| {
            let known = self.tiles[value].as_ref().filter(|it| self.is_visible[it.1]);
            let name = self.source.names[value];
            Ok(known.ok_or_else(|| op.malformed(format!("cannot use `%{name}` here")))?.0.clone())
        });
        each.collect()
    }

    fn define(&mut self, op: &Operation, values: &[Id], tiles: Vec<Tile>) -> Result<(), Error> {
        if values.len() != tiles.len() {
            return Err(op.malformed(format!("has {} values, not {}", tiles.len(), values.len())));
        }
        let scope = self.scope;
        values.iter().zip(tiles).for_each(|(&at, tile)| self.tiles[at] = Some((tile, scope)));
        Ok(())
    }

    /// What follows computes tiles of this shape.
    fn compute(&mut self, shape: &[u32]) -> Lanes {
        if let Some(lanes) = self.lanes.as_ref().filter(|it| it.shape == shape) {
            return lanes.clone();
        }
        let types = [kp_ir::Type::I32, kp_ir::Type::I1];
        let results = self.on_tiles(TileOp::Lanes(shape.to_vec()), &[], &types);
        self.most_lanes = self.most_lanes.max(count(shape));
        let lanes = Lanes { shape: shape.to_vec(), lane: results[0], is_first: results[1] };
        self.lanes.insert(lanes).clone()
    }

    fn on_tiles(&mut self, op: TileOp, operands: &[Value], types: &[kp_ir::Type]) -> kp_ir::Values {
        self.b.emit(Op::Tile(Box::new(op), operands.into()), types)
    }

    /// Starts an operation on the corresponding lanes of `operands`, and gives their shape. The
    /// function of a reduction is written for scalars, so there these stand beside tiles.
    fn lane_by_lane(&mut self, op: &Operation, operands: &[Tile]) -> Result<Vec<u32>, Error> {
        let mut shapes = operands.iter().map(|it| &it.ty.shape).filter(|it| !it.is_empty());
        let shape = shapes.next().cloned().unwrap_or_default();
        if shapes.any(|other| *other != shape) {
            return Err(op.malformed("has operands of different shapes"));
        }
        self.compute(&shape);
        Ok(shape)
    }

    fn operation(&mut self, op: &Operation) -> Result<(), Error> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(Error::TooLarge { limit: MAX_OPERATIONS, of: "operations" });
        }
        self.b.loc = self.loc(op).unwrap_or(self.b.loc);
        let operands = self.read(op, &op.operands)?;
        let results = self.results(op, &operands)?;
        self.define(op, &op.results, results)
    }

    fn results(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        match op.name {
            "scf.for" => self.counted_loop(op, operands),
            "scf.while" => self.while_loop(op, operands),
            "scf.if" => self.choice(op, operands),
            "tt.call" => self.call(op, operands),
            "tt.map_elementwise" => self.map(op, operands),
            "tt.get_program_id" => self.of_grid(op, Query::GroupId),
            "tt.get_num_programs" => self.of_grid(op, Query::NumGroups),
            "tt.make_range" | "tt.splat" | "tt.unsplat" | "tt.expand_dims" | "tt.reshape"
            | "tt.broadcast" | "tt.trans" | "tt.cat" | "tt.join" | "tt.split" | "tt.gather" => {
                self.reshaping(op, operands)
            }
            "tt.reduce" | "tt.scan" => self.along_axis(op, operands),
            "tt.histogram" => self.histogram(op, operands),
            "tt.dot" => self.dot(op, operands),
            "tt.load" | "tt.store" | "tt.atomic_rmw" | "tt.atomic_cas" | "tt.atomic_load"
            | "tt.atomic_store" => self.access(op, operands),
            "gpu.barrier" | "ttg.barrier" => Ok(self.debug_barrier()),
            // The compiler relies on what `tl.assume` says, so that too must hold.
            "tt.assert" | "llvm.intr.assume" => self.assert(op, operands),
            "tt.print" => self.print(op, operands),
            // Each launch starts when the one before has ended.
            "tt.grid_dependency_wait" | "tt.grid_dependency_launch_dependents" => Ok(Vec::new()),
            _ => self.elementwise(op, operands),
        }
    }

    fn of_grid(&mut self, op: &Operation, query: Query) -> Lowered {
        let axis = ["x", "y", "z"].iter().position(|axis| op.words.contains(axis));
        let wide = self.b.query(query, axis.ok_or_else(|| op.malformed("lacks an axis"))? as u8);
        Ok(vec![Tile::new(self.b.resize(wide, kp_ir::Type::I32, false), &[], Element::INT)])
    }

    fn assert(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let [Tile { value, ty: Type { element: Element::Integer(kp_ir::Type::I1), .. }, .. }] =
            operands
        else {
            return Err(wrong_operands(op));
        };
        self.lane_by_lane(op, operands)?;
        self.b.effect(Op::Assert(*value));
        Ok(Vec::new())
    }
}

fn wrong_operands(op: &Operation) -> Error {
    op.malformed("has operands that do not fit it")
}
