//! The source's view of types: their names, signedness, members and array dimensions.

use std::cell::OnceCell;
use std::ops::Range;

use kp_build::Member;
use kp_ir::{Scalar, Shape, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Module, Node, NodeId, Ty, container};

/// Longer chains of typedefs, scopes or nested members are cut off, which also ends cycles.
const MAX_DEPTH: usize = 256;
/// The most members and elements of a type in which padding is sought.
const MAX_PADDING_STEPS: usize = 1024;

pub struct SourceTypes<'m, 't> {
    module: &'m Module<'t>,
    /// The array members of all structs, by offset.
    arrays: OnceCell<FxHashMap<u64, Vec<Node<'t>>>>,
}

/// A scalar or a pointer inside an object.
pub struct Leaf {
    /// The C expression that names it.
    pub name: String,
    pub offset: u64,
    /// A pointer's type is `Ptr`.
    pub scalar: Scalar,
    pub pointee: Option<NodeId>,
    pub range: Option<(i64, i64)>,
}

fn tag<'t>(node: Node<'t>) -> &'t str {
    node.field("tag").and_then(|tag| tag.strip_prefix("DW_TAG_")).unwrap_or_default()
}

fn is_pointer(node: Node) -> bool {
    matches!(tag(node), "pointer_type" | "reference_type" | "rvalue_reference_type")
}

fn has_flag(node: Node, flag: &str) -> bool {
    node.field("flags").is_some_and(|flags| flags.contains(flag))
}

impl<'m, 't> SourceTypes<'m, 't> {
    pub fn new(module: &'m Module<'t>) -> Self {
        Self { module, arrays: OnceCell::new() }
    }

    /// A type, and those that it is another name or a qualified form of.
    fn synonyms(&self, id: Option<NodeId>) -> impl Iterator<Item = Node<'t>> {
        let base = |&node: &Node| {
            let renames = (node.kind == "DIDerivedType" && !is_pointer(node))
                || tag(node) == "enumeration_type";
            Some(self.module.node(node.link("baseType").filter(|_| renames)?))
        };
        std::iter::successors(id.map(|id| self.module.node(id)), base).take(MAX_DEPTH)
    }

    fn bare(&self, id: Option<NodeId>) -> Option<Node<'t>> {
        self.synonyms(id).last()
    }

    fn elements(&self, node: Node) -> impl Iterator<Item = Node<'t>> {
        let list = node.link("elements").map(|list| self.module.node(list).items());
        list.into_iter().flatten().filter_map(Node::reference).map(|id| self.module.node(id))
    }

    fn dimensions(&self, array: Node) -> impl Iterator<Item = u64> {
        self.elements(array).map(|range| range.number("count").unwrap_or(0))
    }

    fn size(&self, node: Node) -> u64 {
        let bits = node.number("size");
        bits.map_or(if is_pointer(node) { self.module.pointer_size } else { 0 }, |bits| bits / 8)
    }

    fn scalar(&self, node: Node) -> Option<Scalar> {
        let bits = node.number("size")?;
        let encoding = node.field("encoding")?.strip_prefix("DW_ATE_")?;
        let ty = match (encoding, bits) {
            (_, 65..) => return None,
            ("float", 16) => Type::F16,
            ("float", 32) => Type::F32,
            ("float", _) => Type::F64,
            ("boolean", _) => Type::I1,
            _ => container(bits),
        };
        Some(Scalar { ty, signed: encoding.starts_with("signed") || ty.is_float() })
    }

    /// The values of a plain `enum`: those of the narrowest bit-field that holds its members
    /// (C++, [dcl.enum]). A scoped one that lists cases from 0 on has just those. Any other may be
    /// a number with a type of its own.
    fn enum_range(&self, id: Option<NodeId>) -> Option<(i64, i64)> {
        let node = self.synonyms(id).find(|&node| tag(node) == "enumeration_type")?;
        let members = self.elements(node).map(|member| member.field("value")?.parse::<i32>().ok());
        let members: Vec<_> = members.collect::<Option<_>>()?;
        let (least, most) = (i64::from(*members.iter().min()?), i64::from(*members.iter().max()?));
        if has_flag(node, "EnumClass") {
            let lists_cases = most > 0 && members.iter().copied().eq(0..members.len() as i32);
            return lists_cases.then_some((0, most));
        }
        let is_plain =
            self.scalar(self.bare(id)?) == Some(Scalar { ty: Type::I32, signed: least < 0 });
        let span = (most.max(-1 - least).cast_unsigned() + 1).next_power_of_two().cast_signed();
        is_plain.then_some((if least < 0 { -span } else { 0 }, span - 1))
    }

    pub fn is_function(&self, id: Option<NodeId>) -> bool {
        self.bare(id).is_some_and(|node| node.kind == "DISubroutineType")
    }

    /// Whether a variable of this type cannot be assigned to.
    pub fn is_const(&self, mut id: Option<NodeId>) -> bool {
        for _ in 0..MAX_DEPTH {
            if self.synonyms(id).any(|node| tag(node) == "const_type") {
                return true;
            }
            id = self
                .bare(id)
                .filter(|&node| tag(node) == "array_type")
                .and_then(|array| array.link("baseType"));
        }
        false
    }

    pub fn has_bit_fields(&self, id: Option<NodeId>) -> bool {
        let mut pending: Vec<Node> = self.bare(id).into_iter().collect();
        for _ in 0..MAX_DEPTH * MAX_DEPTH {
            let Some(node) = pending.pop().filter(|&node| !has_flag(node, "BitField")) else {
                break;
            };
            if !is_pointer(node) && !has_flag(node, "StaticMember") {
                pending.extend(
                    self.elements(node).chain(node.link("baseType").map(|id| self.module.node(id))),
                );
            }
            if pending.is_empty() {
                return false;
            }
        }
        true
    }

    pub fn shape(&self, id: Option<NodeId>) -> Shape {
        let mut dimensions = Vec::new();
        let mut element = self.bare(id);
        while let Some(array) = element.filter(|&node| tag(node) == "array_type")
            && !has_flag(array, "Vector")
            && dimensions.len() < MAX_DEPTH
        {
            dimensions.extend(
                self.dimensions(array).chain([0]).take(self.elements(array).count().max(1)),
            );
            element = self.bare(array.link("baseType"));
        }
        let lane = match element {
            Some(vector) if has_flag(vector, "Vector") => self.bare(vector.link("baseType")),
            other => other,
        };
        let scalar = lane.and_then(|node| self.scalar(node)).map(|scalar| match scalar.ty {
            Type::I1 => Scalar { ty: Type::I8, signed: false },
            _ => scalar,
        });
        let element_size = element.map_or(1, |node| self.size(node).max(1));
        Shape { element_size, dimensions, scalar, padding: Vec::new() }
    }

    /// The shape of the buffer behind a pointer to this type.
    pub fn buffer_shape(&self, pointee: Option<NodeId>) -> Shape {
        let mut shape = self.shape(pointee);
        shape.dimensions.insert(0, 0);
        shape.padding = self.padding(pointee, &mut { MAX_PADDING_STEPS });
        shape.padding.retain(|gap| gap.end <= shape.element_size);
        shape
    }

    /// Once `steps` run out, the rest is taken to have none.
    fn padding(&self, id: Option<NodeId>, steps: &mut usize) -> Vec<Range<u64>> {
        let Some(node) = self.bare(id).filter(|node| node.kind == "DICompositeType") else {
            return Vec::new();
        };
        let mut parts = Vec::new();
        let mut end = 0;
        if tag(node) == "array_type" {
            let base = node.link("baseType");
            let stride = self.bare(base).map_or(0, |element| self.size(element));
            let count = self.dimensions(node).fold(1, u64::saturating_mul);
            end = count.saturating_mul(stride);
            parts.extend((0..count).take(*steps).map(|index| (index.saturating_mul(stride), base)));
        } else {
            let members = self.elements(node).filter(|&member| {
                matches!(tag(member), "member" | "inheritance") && !has_flag(member, "StaticMember")
            });
            parts.extend(
                members.map(|it| (it.number("offset").unwrap_or(0) / 8, it.link("baseType"))),
            );
        }
        let mut gaps = Vec::new();
        for (start, ty) in parts {
            let Some(left) = steps.checked_sub(1) else { return gaps };
            *steps = left;
            gaps.extend((end < start).then_some(end..start));
            end = end.max(start.saturating_add(self.bare(ty).map_or(0, |it| self.size(it))));
            // Another member of a union may lie over the padding of this one.
            if tag(node) != "union_type" {
                let moved = |gap: Range<u64>| {
                    gap.start.saturating_add(start)..gap.end.saturating_add(start)
                };
                gaps.extend(self.padding(ty, steps).into_iter().map(moved));
            }
        }
        gaps.extend((0 < end && end < self.size(node)).then(|| end..self.size(node)));
        gaps
    }

    pub fn name(&self, id: Option<NodeId>) -> String {
        let mut suffix = String::new();
        let mut next = id;
        for _ in 0..MAX_DEPTH {
            let Some(node) = next.map(|id| self.module.node(id)) else { break };
            if let Some(name) = node.text("name") {
                return name + &suffix;
            }
            match tag(node) {
                _ if is_pointer(node) => suffix.insert(0, '*'),
                "array_type" => suffix.extend(self.dimensions(node).map(|n| format!("[{n}]"))),
                _ if node.kind == "DICompositeType" => return format!("struct{suffix}"),
                _ => {}
            }
            next = node.link("baseType");
        }
        format!("void{suffix}")
    }

    /// The name of a function or variable with its namespaces, and without the suffixes that
    /// clang puts on numbers among template arguments.
    pub fn qualified_name(&self, node: Node) -> Option<String> {
        let outer = |node: &Node| node.link("scope").map(|id| self.module.node(id));
        let scopes = std::iter::successors(outer(&node), outer).take(MAX_DEPTH);
        let mut name = node.text("name")?;
        for scope in scopes.filter_map(|scope| scope.text("name")) {
            name = format!("{scope}::{name}");
        }
        let words = name.split_inclusive(|next: char| !next.is_alphanumeric() && next != '_');
        let plain = |word: &str| match word.starts_with(|first: char| first.is_ascii_digit()) {
            true => word.replace(['U', 'L'], ""),
            false => word.to_owned(),
        };
        Some(words.map(plain).collect())
    }

    /// The scalars and pointers of an object called `name`, in order of address. Where members
    /// overlap, as in a union, the first one counts; a bit-field stands for no scalar. There are none
    /// if the type has far more parts than its layout has `scalars`, as nested unions can.
    pub fn leaves(&self, id: Option<NodeId>, name: &str, scalars: u64) -> Vec<Leaf> {
        let (mut leaves, mut steps) = (Vec::new(), 4096 + 8 * scalars);
        if self.collect(id, name.to_owned(), 0, 0, &mut steps, &mut leaves).is_none() {
            return Vec::new();
        }
        leaves.sort_by_key(|leaf| leaf.offset);
        let mut end = 0;
        leaves.retain(|leaf| {
            let is_clear = leaf.offset >= end;
            if is_clear {
                end = leaf
                    .offset
                    .saturating_add(leaf.scalar.ty.size(self.module.pointer_size as u32 * 8));
            }
            is_clear
        });
        leaves
    }

    /// `None` once `steps` have run out.
    fn collect(
        &self,
        id: Option<NodeId>,
        name: String,
        offset: u64,
        depth: usize,
        steps: &mut u64,
        into: &mut Vec<Leaf>,
    ) -> Option<()> {
        *steps = steps.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let Some(node) = self.bare(id) else { return Some(()) };
        let base = node.link("baseType");
        if is_pointer(node) {
            let scalar = Scalar { ty: Type::Ptr, signed: false };
            into.push(Leaf { name, offset, scalar, pointee: base, range: None });
        } else if let Some(scalar) = self.scalar(node) {
            into.push(Leaf { name, offset, scalar, pointee: None, range: self.enum_range(id) });
        } else if tag(node) == "array_type" {
            let stride = self.bare(base).map_or(0, |element| self.size(element));
            let most = self.dimensions(node).fold(1, |all: u64, n| all.saturating_mul(n.max(1)));
            let names = (most <= *steps).then(|| self.element_names(node, &name))?;
            for (index, name) in (0..).zip(names) {
                let offset = offset.checked_add(stride.checked_mul(index)?)?;
                self.collect(base, name, offset, depth + 1, steps, into)?;
            }
        } else {
            let is_data = |&member: &Node| {
                matches!(tag(member), "member" | "inheritance")
                    && !has_flag(member, "StaticMember")
                    && !has_flag(member, "BitField")
            };
            let mut inherited = Vec::new();
            for member in self.elements(node).filter(is_data) {
                let name = member.text("name").map_or(name.clone(), |own| format!("{name}.{own}"));
                let offset = offset.checked_add(member.number("offset").unwrap_or(0) / 8)?;
                let (ty, first) = (member.link("baseType"), into.len());
                self.collect(ty, name, offset, depth + 1, steps, into)?;
                if tag(member) == "inheritance" {
                    inherited.push((self.name(ty), first..into.len()));
                }
            }
            self.qualify_hidden(node, &name, &inherited, into);
        }
        Some(())
    }

    /// Puts the name of its base, as in `p.Base.n`, into that of each inherited member that the
    /// struct hides or that another base has too. `bases` has the leaves of each.
    fn qualify_hidden(
        &self,
        node: Node,
        name: &str,
        bases: &[(String, Range<usize>)],
        leaves: &mut [Leaf],
    ) {
        let member = |leaf: &Leaf| {
            Some(leaf.name[name.len()..].strip_prefix('.')?.split(['.', '[']).next()?.to_owned())
        };
        let members: Vec<FxHashSet<String>> = (bases.iter())
            .map(|(_, range)| leaves[range.clone()].iter().filter_map(member).collect())
            .collect();
        for (base, range) in bases {
            let own: Vec<_> = self.elements(node).filter_map(|own| own.text("name")).collect();
            let is_hidden = |member: String| {
                own.contains(&member)
                    || members.iter().filter(|of| of.contains(&member)).count() > 1
            };
            for leaf in &mut leaves[range.clone()] {
                if member(leaf).is_some_and(is_hidden) {
                    let base = base.split('<').next().unwrap_or_default();
                    leaf.name.insert_str(name.len(), &format!(".{base}"));
                }
            }
        }
    }

    fn element_names(&self, array: Node, name: &str) -> Vec<String> {
        let is_vector = has_flag(array, "Vector");
        self.dimensions(array).fold(vec![name.to_owned()], |outer, count| {
            let element = |name: &String, index: u64| match (is_vector, count) {
                (true, ..=4) => format!("{name}.{}", ["x", "y", "z", "w"][index as usize]),
                (true, _) => format!("{name}.s{index:x}"),
                (false, _) => format!("{name}[{index}]"),
            };
            outer.iter().flat_map(|name| (0..count).map(move |at| element(name, at))).collect()
        })
    }

    fn arrays_at(&self, offset: u64) -> impl Iterator<Item = Node<'t>> {
        let arrays = self.arrays.get_or_init(|| {
            let is_array = |&member: &Node| {
                self.bare(member.link("baseType")).is_some_and(|ty| tag(ty) == "array_type")
            };
            let mut arrays: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for node in self.module.nodes().filter(|&node| tag(node) == "member").filter(is_array) {
                arrays.entry(node.number("offset").unwrap_or(0) / 8).or_default().push(node);
            }
            arrays
        });
        arrays.get(&offset).into_iter().flatten().copied()
    }

    /// LLVM's types do not refer to the source's, so an array member is found by its place and size,
    /// in a struct of the same name if there is one.
    pub fn member_name(&self, Member { owner, offset, size, .. }: &Member) -> Option<String> {
        let is_named_alike = |member: &Node| {
            let scope = member.link("scope").and_then(|id| self.module.node(id).text("name"));
            scope.zip(owner.as_ref()).is_some_and(|(scope, owner)| {
                owner.name.split(['.', ':']).any(|part| scope.split('<').next() == Some(part))
            })
        };
        let candidates = self.arrays_at(*offset).filter(|&member| self.size(member) == *size);
        candidates.min_by_key(|member| !is_named_alike(member))?.text("name")
    }

    /// The least size of an array of this name that is the first member of a struct.
    pub fn first_array(&self, name: &str) -> Option<u64> {
        let named = self.arrays_at(0).filter(|member| member.text("name").as_deref() == Some(name));
        named.map(|member| self.size(member)).min()
    }
}

/// The shape of an object that has no debug information.
pub fn shape_of_layout(mut ty: &Ty) -> Shape {
    let mut dimensions = Vec::new();
    while let Ty::Array(count, element) = ty {
        dimensions.push(*count);
        ty = element;
    }
    let scalar = match *ty.lane() {
        Ty::Int(bits @ 8..=64) => Some(Scalar { ty: container(bits.into()), signed: true }),
        Ty::Float(ty) => Some(Scalar { ty, signed: true }),
        _ => None,
    };
    Shape { element_size: ty.size().max(1), dimensions, scalar, padding: Vec::new() }
}
