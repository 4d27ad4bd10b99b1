//! The kernel's parameters, and those that describe its tensors.

use kp_ir::{
    Argument, EntityRef, FunctionId, Kernel, Location, Param, ParamKind, Scalar, Shape, Space,
    Terminator, TileOp, Type, Value,
};

use super::{Lowering, Tile};
use crate::syntax::{Element, Operation};
use crate::{Error, Parameter};

/// What [`TileOp::CheckCell`] needs of a tensor.
#[derive(Clone)]
pub struct Cells {
    pub element_bytes: u32,
    /// Its pointer, and then its levels.
    pub operands: Vec<Value>,
}

fn scalar(element: &Element) -> Scalar {
    let signed = matches!(element, Element::Integer(ty) if *ty != Type::I1);
    Scalar { ty: element.held_as(), signed }
}

fn kind(element: &Element) -> ParamKind {
    let Element::Pointer(pointee) = element else { return ParamKind::Scalar(scalar(element)) };
    let own = if **pointee == Element::BOOL {
        scalar(&Element::Integer(Type::I8))
    } else {
        scalar(pointee)
    };
    let (dimensions, padding) = Default::default();
    let shape = Shape { element_size: pointee.bytes(), dimensions, scalar: Some(own), padding };
    ParamKind::Pointer { space: Space::Global, shape }
}

impl Lowering<'_, '_> {
    pub(super) fn kernel(&mut self, op: &Operation, given: &[Parameter]) -> Result<Kernel, Error> {
        let loc = self.loc(op).unwrap_or_else(|| {
            let file = self.places.file_number(String::new());
            self.places.add(Location { file, line: 1, column: 0, called_from: None })
        });
        (self.b.loc, self.b.function.loc) = (loc, loc);
        if given.len() != op.entry_params().len() {
            let count = op.entry_params().len();
            return Err(
                op.malformed(format!("has {count} parameters, but is passed {}", given.len()))
            );
        }
        let (mut params, mut tiles) = (Vec::new(), Vec::new());
        for (index, parameter) in given.iter().enumerate() {
            let ty = self.checked(op, op.types.get(index).filter(|it| it.shape.is_empty()))?;
            let value = self.param(&mut params, parameter.name.clone(), kind(&ty.element));
            tiles.push(Tile::new(value, &[], ty.element));
        }
        self.compute(&[]);
        for (parameter, tile) in given.iter().zip(&tiles) {
            let cells = self.tensor(&mut params, parameter, tile);
            self.cells.push(cells);
        }
        self.inline(op, &op.regions[0], tiles)?;
        self.b.terminate(Terminator::Return(Vec::new()));
        let argument = |it: &Param| Argument {
            name: it.name.clone(),
            type_name: String::new(),
            size: it.kind.ty().size(64),
        };
        Ok(Kernel {
            name: self.b.function.name.clone(),
            symbol: self.b.function.name.clone(),
            function: FunctionId::new(0),
            arguments: params.iter().map(argument).collect(),
            params,
            required_local_size: Some([self.most_lanes.into(), 1, 1]),
            max_group_threads: None,
            cluster_size: None,
            in_library: false,
            loc,
            end: loc,
        })
    }

    fn param(&mut self, params: &mut Vec<Param>, name: String, kind: ParamKind) -> Value {
        let value = self.b.new_param(self.b.block, kind.ty());
        params.push(Param { name, argument: params.len(), offset: 0, kind, range: None });
        value
    }

    /// Declares it, if `tile` is a pointer.
    fn tensor(&mut self, params: &mut Vec<Param>, given: &Parameter, tile: &Tile) -> Option<Cells> {
        let mut pairs = |count: usize, [size, stride]: [&str; 2]| {
            let names =
                (0..count).flat_map(|at| [format!("{size}({at})"), format!("{stride}({at})")]);
            let long = ParamKind::Scalar(Scalar::LONG);
            let values =
                names.map(|it| self.param(params, format!("{}.{it}", given.name), long.clone()));
            Vec::from_iter([tile.value].into_iter().chain(values))
        };
        let dimensions = pairs(given.rank, ["dimension_size", "dimension_stride"]);
        let levels = given.levels.map(|count| pairs(count, ["level_size", "level_stride"]));
        let Element::Pointer(pointee) = &tile.ty.element else { return None };
        self.on_tiles(TileOp::Tensor, &dimensions, &[]);
        Some(Cells { element_bytes: pointee.bytes() as u32, operands: levels? })
    }
}
