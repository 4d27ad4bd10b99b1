//! `tl.device_print`, which prints a line for each lane of each operand.

use kp_build::floats::widen;
use kp_ir::{
    Cast, Global, Initializer, Op, Origin, Query, Rounding, Shape, Space, Type, Value, Values,
};

use super::{Lowered, Lowering, Tile, count};
use crate::syntax::{Element, Operation};

impl Lowering<'_, '_> {
    pub(super) fn print(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let prefix = op.words.first().copied().unwrap_or_default().replace('%', "%%");
        let is_hex = op.attribute("hex") == Some("true");
        let signs =
            op.attribute("isSigned").and_then(|it| it.split_once(':')).unwrap_or_default().1;
        let mut signs = signs.split(',').map(|it| !it.contains('0'));
        if operands.is_empty() {
            self.print_line(&[], &prefix, None);
        }
        for tile in operands {
            self.compute(&tile.ty.shape);
            let (b, signed) = (&mut self.b, signs.next().unwrap_or(true));
            let (field, value) = match tile.ty.element {
                Element::Float(format) if !is_hex => {
                    let wide = widen(b, tile.value, format);
                    ("%f", b.cast(Cast::FloatToFloat(Rounding::NearestEven), wide, Type::F64))
                }
                Element::Integer(ty) if !is_hex => (
                    if signed { "%lld" } else { "%llu" },
                    b.resize(tile.value, Type::I64, signed && ty != Type::I1),
                ),
                _ => ("0x%llx", b.reinterpret(tile.value, Type::I64)),
            };
            self.print_line(&tile.ty.shape, &format!("{prefix}{field}"), Some(value));
        }
        Ok(Vec::new())
    }

    fn print_line(&mut self, shape: &[u32], text: &str, value: Option<Value>) {
        let is_first = self.compute(shape).is_first;
        let mut values = Vec::from([0, 1, 2].map(|axis| self.b.query(Query::GroupId, axis)));
        for (axis, &length) in shape.iter().enumerate() {
            values.push(self.place(shape, length, count(&shape[axis + 1..])));
        }
        values.extend(value);
        let index = vec!["%d"; shape.len()].join(", ");
        let bytes = format!("pid (%lld, %lld, %lld) idx ({index}){text}\n\0").into_bytes();
        let (dimensions, scalar, padding) = Default::default();
        let global = self.globals.push(Global {
            name: "format".into(),
            symbol: format!("format.{}", self.globals.len()),
            space: Space::Constant,
            size: Some(bytes.len() as u64),
            align: 1,
            shape: Shape { element_size: 1, dimensions, scalar, padding },
            initializer: Some(Initializer { bytes, pointers: Vec::new() }),
            host_writable: false,
            loc: self.b.loc,
        });
        let format = self.b.fixed(Type::Ptr, Origin::Global(global));
        let arguments = values.iter().map(|&it| Values::from_slice(&[it])).collect();
        self.b.when(is_first, &[], |b| {
            b.value(Op::Printf { format, arguments }, Type::I32);
            Values::new()
        });
    }
}
