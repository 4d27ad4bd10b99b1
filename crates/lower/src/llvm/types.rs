//! LLVM's types, their layout in memory on the SPIR and NVPTX targets, and their scalars.

use std::rc::Rc;

use kp_build::{Bound, Field, Layout, Member};
use kp_ir::{ImageGeometry, Type};

use super::Module;
use super::cursor::Cursor;
use crate::Error;

/// No type is larger, so that sums and small multiples of sizes cannot overflow.
const MAX_SIZE: u64 = 1 << 48;

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    /// Also `label` and `metadata`, which hold no scalar either.
    Void,
    Int(u32),
    Float(Type),
    BFloat,
    Pointer {
        space: u32,
        size: u64,
    },
    Vector(u64, Rc<Ty>),
    Array(u64, Rc<Ty>),
    Struct(Rc<Struct>),
    Image {
        geometry: ImageGeometry,
        readable: bool,
        writable: bool,
        size: u64,
    },
    Sampler {
        size: u64,
    },
    /// An event, or another opaque handle of OpenCL.
    Handle {
        size: u64,
    },
}

#[derive(Debug, PartialEq)]
pub struct Struct {
    /// As clang makes it up: `struct.Point`, `union.anon.2`. Empty for a literal type.
    pub name: String,
    /// Each with its offset.
    pub members: Vec<(u64, Ty)>,
    /// Among its members, or among theirs.
    pub has_array: bool,
    /// What the passes know of it.
    outline: Rc<kp_build::Struct>,
    size: u64,
    align: u64,
    scalars: u64,
}

impl Struct {
    fn new(name: &str, types: Vec<Ty>, packed: bool) -> Self {
        let (mut end, mut align, mut scalars) = (0u64, 1, 0u64);
        let mut members = Vec::new();
        for ty in types {
            let needed = if packed { 1 } else { ty.align() };
            let offset = end.next_multiple_of(needed);
            end = (offset + ty.size()).min(MAX_SIZE);
            align = align.max(needed);
            scalars = scalars.saturating_add(ty.scalar_count());
            members.push((offset, ty));
        }
        let has_array = members.iter().any(|(_, ty)| {
            matches!(ty, Ty::Array(..)) || matches!(ty, Ty::Struct(inner) if inner.has_array)
        });
        let size = end.next_multiple_of(align);
        let mut starts = std::iter::successors(members.first().map(|(_, ty)| ty), |ty| ty.inner(0));
        let starts_with = starts.find_map(|ty| match ty {
            Ty::Struct(inner) => Some(inner.outline.clone()),
            _ => None,
        });
        let outline = Rc::new(kp_build::Struct { name: name.into(), size, starts_with });
        Self { name: name.into(), members, has_array, outline, size, align, scalars }
    }

    /// The step to a member.
    pub fn member(&self, index: usize) -> Option<Member> {
        let (offset, ty) = self.members.get(index)?;
        let bound = match ty {
            // An array of no length is the start of whatever follows its struct.
            _ if ty.size() == 0 || self.is_union() => None,
            Ty::Array(1, _) if index > 0 && index + 1 == self.members.len() => {
                Some(Bound::MayBeFlexible)
            }
            Ty::Array(..) => Some(Bound::Firm),
            _ => None,
        };
        Some(Member { owner: Some(self.outline.clone()), offset: *offset, size: ty.size(), bound })
    }

    pub fn is_union(&self) -> bool {
        self.name.starts_with("union.")
    }
}

/// The smallest integer type of the IR that holds this many bits, or the largest.
pub fn container(bits: u64) -> Type {
    Type::integer(bits)
}

impl Ty {
    /// Bytes from one element of an array to the next.
    pub fn size(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Int(bits) => u64::from(bits.div_ceil(8)).next_power_of_two(),
            Self::Float(ty) => u64::from(ty.bits() / 8),
            Self::BFloat => 2,
            Self::Pointer { size, .. }
            | Self::Image { size, .. }
            | Self::Sampler { size }
            | Self::Handle { size } => *size,
            Self::Vector(count, lane) => {
                count.saturating_mul(lane.size()).min(MAX_SIZE).next_power_of_two()
            }
            Self::Array(count, element) => count.saturating_mul(element.size()).min(MAX_SIZE),
            Self::Struct(layout) => layout.size,
        }
    }

    pub fn align(&self) -> u64 {
        match self {
            Self::Array(_, element) => element.align(),
            Self::Struct(layout) => layout.align,
            _ => self.size().max(1),
        }
    }

    /// The type of a vector's lanes; any other type itself.
    pub fn lane(&self) -> &Ty {
        if let Self::Vector(_, lane) = self { lane } else { self }
    }

    pub fn lane_count(&self) -> usize {
        if let Self::Vector(count, _) = self { *count as usize } else { 1 }
    }

    /// The bits that each scalar may have set. A bit-field's integer may have any width, and is
    /// kept zero-extended in the next type of the IR.
    pub fn bit_mask(&self) -> u64 {
        if let Self::Int(bits @ ..64) = self.lane() { (1 << bits) - 1 } else { u64::MAX }
    }

    /// The length of [`Self::fields`].
    pub fn scalar_count(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Int(bits) => u64::from(bits.div_ceil(64)),
            Self::Vector(count, inner) | Self::Array(count, inner) => {
                count.saturating_mul(inner.scalar_count())
            }
            Self::Struct(layout) => layout.scalars,
            _ => 1,
        }
    }

    /// The scalars that a value of this type is split into, in order.
    pub fn fields(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        self.visit(0, &mut |offset, ty| fields.push(Field { offset, ty }));
        fields
    }

    /// `None` if it has too many scalars for the passes to split a copy of it.
    pub fn layout(&self) -> Option<Layout> {
        (self.scalar_count() <= Layout::MAX_FIELDS)
            .then(|| Layout { fields: self.fields(), uses_padding: self.has_union() })
    }

    pub fn scalars(&self) -> smallvec::SmallVec<[Type; 16]> {
        let mut types = smallvec::SmallVec::new();
        self.visit(0, &mut |_, ty| types.push(ty));
        types
    }

    fn visit(&self, offset: u64, found: &mut impl FnMut(u64, Type)) {
        match self {
            _ if self.scalar_count() == 0 => {}
            Self::Void => {}
            Self::Int(bits) => (0..self.scalar_count())
                .for_each(|word| found(offset + 8 * word, container(u64::from(*bits)))),
            Self::Float(ty) => found(offset, *ty),
            Self::BFloat => found(offset, Type::I16),
            Self::Pointer { .. } | Self::Image { .. } => found(offset, Type::Ptr),
            Self::Sampler { .. } => found(offset, Type::I32),
            Self::Handle { size } => found(offset, container(size * 8)),
            Self::Vector(count, inner) | Self::Array(count, inner) => {
                (0..*count).for_each(|index| inner.visit(offset + index * inner.size(), found));
            }
            Self::Struct(layout) => {
                layout.members.iter().for_each(|(at, member)| member.visit(offset + at, found));
            }
        }
    }

    /// The offset and type of a member or element.
    pub fn member(&self, index: u64) -> Option<(u64, &Ty)> {
        match self {
            Self::Vector(count, inner) | Self::Array(count, inner) if index < *count => {
                Some((index.saturating_mul(inner.size()), inner))
            }
            Self::Struct(layout) => layout.members.get(index as usize).map(|(at, ty)| (*at, ty)),
            _ => None,
        }
    }

    /// The type of a member or element. An index past the end of an array has its type too.
    pub fn inner(&self, index: u64) -> Option<&Ty> {
        match self {
            Self::Array(_, element) => Some(element),
            _ => self.member(index).map(|(_, member)| member),
        }
    }

    /// The array members that hold a byte of this type, each with the place of the byte in it.
    pub fn arrays_around(&self, mut at: u64) -> Vec<(Member, u64)> {
        let (mut ty, mut found) = (self, Vec::new());
        while at < ty.size() {
            (at, ty) = match ty {
                Self::Array(_, element) => (at % element.size(), &**element),
                Self::Struct(owner) => {
                    let Some(index) = owner.members.iter().rposition(|it| it.0 <= at) else {
                        break;
                    };
                    let (start, inner) = &owner.members[index];
                    // The type that clang makes up for an initialiser has no name, and is not the source's.
                    let member = owner.member(index).filter(|it| {
                        it.bound.is_some() && at - start < it.size && !owner.name.is_empty()
                    });
                    found.extend(member.map(|member| (member, at - start)));
                    (at - start, inner)
                }
                _ => break,
            };
        }
        found
    }

    /// LLVM knows one member of a union, so another may hold data where that one has padding.
    pub fn has_union(&self) -> bool {
        match self {
            Self::Array(_, element) => self.size() > 0 && element.has_union(),
            Self::Struct(layout) if layout.scalars > 0 => {
                layout.is_union() || layout.members.iter().any(|(_, member)| member.has_union())
            }
            _ => false,
        }
    }
}

/// Whether a type follows, and not an attribute.
pub(super) fn starts_type(cursor: &mut Cursor) -> bool {
    let word = cursor.peek_word();
    word.is_empty() || matches!(word, "ptr" | "target") || simple_type(word).is_some()
}

fn simple_type(word: &str) -> Option<Ty> {
    Some(match word {
        "void" | "label" | "metadata" | "token" | "opaque" | "..." => Ty::Void,
        "half" => Ty::Float(Type::F16),
        "float" => Ty::Float(Type::F32),
        "double" => Ty::Float(Type::F64),
        "bfloat" => Ty::BFloat,
        "x86_fp80" | "fp128" => Ty::Int(128),
        _ => Ty::Int(word.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)?),
    })
}

impl<'t> Module<'t> {
    pub(super) fn parse_type(&self, cursor: &mut Cursor<'t>) -> Result<Ty, Error> {
        cursor.nested(|cursor| self.parse_type_named("", cursor))
    }

    fn parse_type_named(&self, name: &str, cursor: &mut Cursor<'t>) -> Result<Ty, Error> {
        if cursor.eat(b'%') {
            let name = cursor.name()?;
            return self.named_type(name, cursor);
        }
        let angled = cursor.eat(b'<');
        if cursor.eat(b'{') {
            let members = cursor.list(b'}', |cursor| self.parse_type(cursor))?;
            if angled {
                cursor.expect(b'>')?;
            }
            return Ok(Ty::Struct(Rc::new(Struct::new(name, members, angled))));
        }
        if angled || cursor.eat(b'[') {
            let count = cursor.number()?;
            cursor.eat_word("x");
            let inner = Rc::new(self.parse_type(cursor)?);
            cursor.expect(if angled { b'>' } else { b']' })?;
            return Ok(if angled { Ty::Vector(count, inner) } else { Ty::Array(count, inner) });
        }
        let before = *cursor;
        match cursor.word() {
            "ptr" => Ok(Ty::Pointer { space: address_space(cursor)?, size: self.pointer_size }),
            "target" => self.parse_opencl_type(cursor),
            word => simple_type(word).ok_or_else(|| before.unexpected("a type")),
        }
    }

    fn named_type(&self, name: &'t str, cursor: &Cursor<'t>) -> Result<Ty, Error> {
        if let Some(ty) = self.parsed_types.borrow().get(name) {
            return Ok(ty.clone());
        }
        let text = self.types.get(name).ok_or_else(|| cursor.unexpected("a defined type"))?;
        let ty = cursor.follow(text).nested(|cursor| self.parse_type_named(name, cursor))?;
        self.parsed_types.borrow_mut().insert(name, ty.clone());
        Ok(ty)
    }

    /// The numbers of an image type are the operands of SPIR-V's `OpTypeImage`.
    fn parse_opencl_type(&self, cursor: &mut Cursor<'t>) -> Result<Ty, Error> {
        let size = self.pointer_size;
        cursor.expect(b'(')?;
        let name = cursor.string()?;
        cursor.eat(b',');
        let parameters = cursor.list(b')', |cursor| Ok(cursor.word()))?;
        Ok(match (name, &parameters[..]) {
            ("spirv.Image", &[_, dimension, _, layered, .., access]) => {
                let geometry = match (dimension, layered) {
                    ("2", _) => ImageGeometry::Volume,
                    ("1", "0") => ImageGeometry::Plane,
                    ("1", _) => ImageGeometry::PlaneArray,
                    (_, "0") => ImageGeometry::Line,
                    _ => ImageGeometry::LineArray,
                };
                Ty::Image { geometry, readable: access != "1", writable: access != "0", size }
            }
            ("spirv.Sampler", _) => Ty::Sampler { size },
            _ => Ty::Handle { size },
        })
    }
}

/// `addrspace(N)`, or 0 if that does not follow.
pub(super) fn address_space(cursor: &mut Cursor) -> Result<u32, Error> {
    if !cursor.eat_word("addrspace") {
        return Ok(0);
    }
    cursor.expect(b'(')?;
    let space = cursor.number()?;
    cursor.expect(b')')?;
    Ok(space)
}
