//! Parses operands: names, constants and constant expressions.

use kp_ir::Type;
use kp_ir::eval::float_bits;
use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::{Expr, Local, Module, Operand, Ty};
use crate::Error;

/// Parses the inside of one function or variable.
pub(super) struct Parser<'m, 't> {
    pub module: &'m Module<'t>,
    locals: FxHashMap<&'t str, Local>,
    /// The least alignment that the arguments of the current instruction claim.
    pub argument_align: Option<u32>,
    pub is_volatile: bool,
}

const CONSTANT_WORDS: &[&str] =
    &["true", "false", "null", "none", "zeroinitializer", "undef", "poison", "splat", "c"];
const CONSTANT_OPCODES: &[&str] = &[
    "getelementptr",
    "addrspacecast",
    "bitcast",
    "ptrtoint",
    "inttoptr",
    "trunc",
    "add",
    "sub",
    "mul",
    "shl",
    "xor",
];

impl<'m, 't> Parser<'m, 't> {
    pub fn new(module: &'m Module<'t>) -> Self {
        Self { module, locals: FxHashMap::default(), argument_align: None, is_volatile: false }
    }

    pub fn local_count(&self) -> usize {
        self.locals.len()
    }

    pub fn local_names(&self) -> Vec<&'t str> {
        let mut names = vec![""; self.locals.len()];
        self.locals.iter().for_each(|(name, &local)| names[local] = name);
        names
    }

    pub fn local_named(&mut self, name: &'t str) -> Local {
        let next = self.locals.len();
        *self.locals.entry(name).or_insert(next)
    }

    pub fn local(&mut self, cursor: &mut Cursor<'t>) -> Result<Local, Error> {
        cursor.expect(b'%')?;
        Ok(self.local_named(cursor.name()?))
    }

    /// A type and a value.
    pub fn operand(&mut self, cursor: &mut Cursor<'t>) -> Result<Operand<'t>, Error> {
        let ty = self.module.parse_type(cursor)?;
        self.attributes(cursor)?;
        self.value(ty, cursor)
    }

    /// Passes the attributes of a parameter, and returns the type in its `byval`.
    pub fn attributes(&mut self, cursor: &mut Cursor<'t>) -> Result<Option<Ty>, Error> {
        let mut by_value = None;
        loop {
            let word = cursor.peek_word();
            if !word.starts_with(|first: char| first.is_ascii_lowercase())
                || CONSTANT_WORDS.contains(&word)
                || CONSTANT_OPCODES.contains(&word)
            {
                return Ok(by_value);
            }
            match cursor.word() {
                "byval" => {
                    cursor.expect(b'(')?;
                    by_value = Some(self.module.parse_type(cursor)?);
                    cursor.expect(b')')?;
                }
                "align" => {
                    let claims = self.argument_align.into_iter().chain(cursor.word().parse().ok());
                    self.argument_align = claims.min();
                }
                _ => cursor.skip_group()?,
            }
        }
    }

    pub fn value(&mut self, ty: Ty, cursor: &mut Cursor<'t>) -> Result<Operand<'t>, Error> {
        let expr = cursor.nested(|cursor| self.expr(&ty, cursor))?;
        Ok(Operand { ty, expr })
    }

    fn expr(&mut self, ty: &Ty, cursor: &mut Cursor<'t>) -> Result<Expr<'t>, Error> {
        match cursor.peek() {
            Some(b'%') => return self.local(cursor).map(Expr::Local),
            Some(b'[' | b'{' | b'<') => return self.aggregate(cursor).map(Expr::Aggregate),
            _ if cursor.eat(b'@') => return cursor.name().map(Expr::Global),
            _ if cursor.eat(b'!') => {
                cursor.name()?;
                return cursor.skip_group().map(|()| Expr::Undefined);
            }
            _ => {}
        }
        let before = *cursor;
        Ok(match cursor.word() {
            "true" => Expr::Bits(1),
            "false" | "null" | "none" | "zeroinitializer" => Expr::Zero,
            "undef" | "poison" => Expr::Undefined,
            "c" => Expr::Bytes(cursor.string()?),
            "splat" => {
                cursor.expect(b'(')?;
                let lane = self.operand(cursor)?;
                cursor.expect(b')')?;
                Expr::Splat(Box::new(lane))
            }
            opcode if CONSTANT_OPCODES.contains(&opcode) => {
                Expr::Computed(Box::new(self.constant_operation(opcode, cursor)?))
            }
            word => Expr::Bits(number(ty, word).ok_or_else(|| before.unexpected("a value"))?),
        })
    }

    fn aggregate(&mut self, cursor: &mut Cursor<'t>) -> Result<Vec<Operand<'t>>, Error> {
        if cursor.eat(b'[') {
            return cursor.list(b']', |cursor| self.operand(cursor));
        }
        let angled = cursor.eat(b'<');
        let braced = cursor.eat(b'{');
        let members =
            cursor.list(if braced { b'}' } else { b'>' }, |cursor| self.operand(cursor))?;
        if angled && braced {
            cursor.expect(b'>')?;
        }
        Ok(members)
    }
}

/// A `float` is written as the `double` of the same value, in decimal or as its bits.
fn number(ty: &Ty, word: &str) -> Option<u128> {
    let exact = ["0xH", "0xR", "0xK", "0xL", "f0x"].iter().find_map(|tag| word.strip_prefix(tag));
    if let Some(digits) = exact {
        return u128::from_str_radix(digits, 16).ok();
    }
    let Ty::Float(ty) = *ty else {
        return word.parse::<i128>().ok().map(i128::cast_unsigned);
    };
    let value = match word.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => word.parse().ok()?,
    };
    let bits = value.to_bits();
    Some(u128::from(if ty == Type::F32 && value.is_nan() {
        // A conversion would make a signalling NaN quiet.
        (bits >> 32 & 0xff80_0000) | (bits >> 29 & 0x7f_ffff)
    } else {
        float_bits(ty, value)
    }))
}
