//! The types of scalars and of tiles.

pub use kp_build::floats::Format;
use kp_ir as ir;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Element {
    Integer(ir::Type),
    Float(Format),
    Pointer(Box<Element>),
    /// One that has no model, as it is written.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    /// Empty for a scalar.
    pub shape: Vec<u32>,
    pub element: Element,
}

impl Element {
    pub const BOOL: Self = Self::Integer(ir::Type::I1);
    pub const INT: Self = Self::Integer(ir::Type::I32);

    fn number(word: &str) -> Option<Self> {
        Some(match word {
            "i1" | "i8" | "i16" | "i32" | "i64" => {
                Self::Integer(ir::Type::integer(word[1..].parse().ok()?))
            }
            "f8E4M3FN" => Self::Float(Format::E4M3),
            "f8E5M2" => Self::Float(Format::E5M2),
            "bf16" => Self::Float(Format::BF16),
            "f16" => Self::Float(Format::F16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            _ => return None,
        })
    }

    fn parse(word: &str) -> Self {
        let pointer = || {
            let pointee = word.strip_prefix("!tt.ptr<")?.split([',', '>']).next()?;
            Some(Self::Pointer(Box::new(Self::number(pointee)?)))
        };
        Self::number(word).or_else(pointer).unwrap_or_else(|| Self::Other(word.to_owned()))
    }

    /// What holds it in the IR. The floats that the IR lacks are kept as their bits.
    pub fn held_as(&self) -> ir::Type {
        match self {
            Self::Integer(ty) => *ty,
            Self::Float(Format::E4M3 | Format::E5M2) => ir::Type::I8,
            Self::Float(Format::BF16) => ir::Type::I16,
            Self::Float(Format::F16) => ir::Type::F16,
            Self::Float(Format::F32) => ir::Type::F32,
            Self::Float(Format::F64) => ir::Type::F64,
            Self::Pointer(_) | Self::Other(_) => ir::Type::Ptr,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.held_as().size(64)
    }
}

impl Type {
    /// `None` if the word is no type.
    pub fn parse(word: &str) -> Option<Self> {
        let Some(mut rest) = word.strip_prefix("tensor<").and_then(|it| it.strip_suffix('>'))
        else {
            let is_type =
                Element::number(word).is_some() || word.starts_with('!') || word.starts_with("f8E");
            return is_type.then(|| Self { shape: Vec::new(), element: Element::parse(word) });
        };
        let mut shape = Vec::new();
        while let Some((Ok(length), inner)) = rest.split_once('x').map(|it| (it.0.parse(), it.1)) {
            shape.push(length);
            rest = inner;
        }
        Some(Self { shape, element: Element::parse(rest) })
    }
}
