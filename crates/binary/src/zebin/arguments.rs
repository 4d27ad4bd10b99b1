//! A kernel's payload arguments: the table of their types, and their layout in the payload.

use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::audit::{Audit, fault};
use crate::bytes::overlaps;
use crate::metadata::Node;

/// The loader keeps offsets in 16 bits, and rounds the payload's size up to 32 bytes.
const PAYLOAD_LIMIT: u64 = 0xffe0;

const WORD: &[u64] = &[4];
const LONG: &[u64] = &[8];
const ADDRESS: &[u64] = &[4, 8];
const DIMENSIONS: &[u64] = &[4, 8, 12];

/// What an explicit argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Value,
    Buffer,
    Image,
    Sampler,
}

/// What an entry of some `arg_type` stands for. The lists hold the sizes that it may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    ByValue,
    ByPointer,
    /// A property of an explicit argument.
    Property(Object, &'static [u64]),
    /// A value that the driver passes, once for the kernel.
    Implicit(&'static [u64]),
    /// An address that the driver patches into the inline data alone.
    Inline,
    /// The program's constants or variables, by address or by binding.
    Surface,
    /// A value whose layout the specification leaves open.
    Opaque,
    LocalIds,
    PackedLocalIds,
}

impl Role {
    pub fn of(kind: &str) -> Option<Self> {
        Some(match kind {
            "arg_byvalue" => Self::ByValue,
            "arg_bypointer" => Self::ByPointer,
            "buffer_address" => Self::Property(Object::Buffer, ADDRESS),
            "buffer_offset" => Self::Property(Object::Buffer, WORD),
            "buffer_size" => Self::Property(Object::Buffer, LONG),
            "image_width"
            | "image_height"
            | "image_depth"
            | "image_array_size"
            | "image_num_samples"
            | "image_num_mip_levels"
            | "image_channel_order"
            | "image_channel_data_type"
            | "image_srgb_channel_order" => Self::Property(Object::Image, WORD),
            "flat_image_baseoffset"
            | "flat_image_width"
            | "flat_image_height"
            | "flat_image_pitch" => Self::Property(Object::Image, ADDRESS),
            "sampler_address" | "sampler_normalized" | "sampler_snap_wa" => {
                Self::Property(Object::Sampler, WORD)
            }
            "local_size"
            | "enqueued_local_size"
            | "global_size"
            | "global_id_offset"
            | "group_count"
            | "region_group_size" => Self::Implicit(DIMENSIONS),
            "work_dimensions" | "region_group_dimension" | "region_group_wg_count" => {
                Self::Implicit(WORD)
            }
            "private_base_stateless"
            | "printf_buffer"
            | "assert_buffer"
            | "sync_buffer"
            | "implicit_arg_buffer"
            | "rt_global_buffer"
            | "region_group_barrier_buffer" => Self::Implicit(ADDRESS),
            "indirect_data_pointer" | "scratch_pointer" => Self::Inline,
            "const_base" | "global_base" => Self::Surface,
            "inline_sampler"
            | "arg_inline_sampler"
            | "implicit_local_id_buffer"
            | "vme_mb_block_type"
            | "vme_subpixel_mode"
            | "vme_sad_adjust_mode"
            | "vme_search_path_type" => Self::Opaque,
            "local_id" => Self::LocalIds,
            "packed_local_ids" => Self::PackedLocalIds,
            _ => return None,
        })
    }
}

/// An entry of `payload_arguments`. A field that is missing or faulty is `None` or empty.
pub struct Argument<'a> {
    pub node: Node<'a>,
    /// The `arg_type`, if it is a known one.
    pub kind: &'a str,
    pub role: Option<Role>,
    pub index: Option<u64>,
    pub mode: &'a str,
    space: &'a str,
    offset: Option<u64>,
    size: Option<u64>,
}

impl<'a> Argument<'a> {
    pub fn read(node: Node<'a>) -> Self {
        let text = |key| node.text(key).unwrap_or_default();
        let kind = text("arg_type");
        let role = Role::of(kind);
        let is_explicit =
            matches!(role, Some(Role::ByValue | Role::ByPointer | Role::Property(..)));

        Self {
            node,
            kind: if role.is_some() { kind } else { "" },
            role,
            index: is_explicit.then(|| node.number("arg_index")).flatten(),
            mode: text("addrmode"),
            space: if role == Some(Role::ByPointer) { text("addrspace") } else { "" },
            offset: node.number("offset"),
            size: node.number("size"),
        }
    }

    /// The bytes that it takes in the payload.
    pub fn bytes(&self) -> Option<Range<u64>> {
        Some(self.offset?..self.offset? + self.size?)
    }

    /// What it says the explicit argument is.
    pub fn object(&self) -> Option<Object> {
        match (self.role?, self.space) {
            (Role::ByValue, _) => Some(Object::Value),
            (Role::ByPointer, "image") => Some(Object::Image),
            (Role::ByPointer, "sampler") => Some(Object::Sampler),
            (Role::ByPointer, "global" | "constant" | "local" | "") => Some(Object::Buffer),
            (Role::Property(object, _), _) => Some(object),
            _ => None,
        }
    }

    /// Whether it lives in the binding table or the sampler table, and not in the payload.
    fn is_bound(&self) -> bool {
        match self.role {
            Some(Role::ByPointer) => self.mode == "stateful",
            Some(Role::Surface) => self.node.number("bti_value").is_some(),
            _ => false,
        }
    }

    /// Whether `key` is absent, or has the -1 that stands for that.
    pub fn lacks(&self, key: &str) -> bool {
        self.node.get(key).is_none_or(|value| value.as_integer() == Some(-1))
    }
}

pub fn check(arguments: &[Argument<'_>], inline_size: u64, audit: &mut Audit<'_>) {
    for argument in arguments {
        let Some(role) = argument.role else { continue };
        check_fields(argument, role, audit);
        check_extent(argument, role, inline_size, audit);
    }
    let in_payload = arguments.iter().filter(|argument| argument.mode != "stateful");
    let extents = in_payload.filter_map(|argument| Some((argument.bytes()?, argument)));
    for (argument, other) in overlaps(extents.collect()) {
        let line = other.node.place().line.unwrap_or(0);
        let place = argument.node.place_of("offset");
        fault!(audit, ZeinfoArgumentOverlap, place, "the argument overlaps the one on line {line}");
    }
    check_identities(arguments, audit);
}

fn check_fields(argument: &Argument<'_>, role: Role, audit: &mut Audit<'_>) {
    let Argument { kind, mode, space, .. } = *argument;
    let place = argument.node.place();
    let in_payload = !argument.is_bound();
    for (key, is_missing) in [
        ("offset", in_payload && argument.offset.is_none()),
        ("size", in_payload && argument.size.is_none()),
        ("arg_index", argument.object().is_some() && argument.index.is_none()),
        ("addrmode", role == Role::ByPointer && mode.is_empty()),
    ] {
        if is_missing && argument.lacks(key) {
            fault!(audit, ZeinfoFieldMissing, place, "`{kind}` lacks `{key}`");
        }
    }
    if matches!(role, Role::LocalIds | Role::PackedLocalIds) {
        fault!(audit, ZeinfoArgumentType, place, "`{kind}` can only be a per-thread argument");
    }
    if matches!(
        (mode, space),
        ("slm", "global" | "constant" | "image" | "sampler")
            | ("stateless", "local" | "image" | "sampler")
            | ("stateful" | "bindless", "local")
    ) {
        fault!(audit, ZeinfoArgumentType, place, "address space `{space}` cannot be `{mode}`");
    }
}

fn check_extent(argument: &Argument<'_>, role: Role, inline_size: u64, audit: &mut Audit<'_>) {
    let Argument { node, kind, .. } = *argument;
    let Some(Range { start, end }) = argument.bytes() else { return };
    let size = end - start;
    let sizes = match role {
        _ if argument.is_bound() => None,
        // An image or a sampler that the kernel does not use gets no handle.
        Role::ByPointer if size == 0 && argument.mode == "bindless" => None,
        Role::Property(_, sizes) | Role::Implicit(sizes) => Some(sizes),
        Role::ByPointer | Role::Inline | Role::Surface => Some(ADDRESS),
        Role::ByValue | Role::Opaque | Role::LocalIds | Role::PackedLocalIds => None,
    };
    if let Some(sizes) = sizes.filter(|sizes| !sizes.contains(&size)) {
        let place = node.place_of("size");
        fault!(audit, ZeinfoArgumentSize, place, "`{kind}` has {size} bytes, not one of {sizes:?}");
    } else if role == Role::ByValue && size == 0 {
        fault!(audit, ZeinfoArgumentSize, node.place_of("size"), "`{kind}` has no bytes");
    }
    if sizes.is_some() && start % 4 != 0 {
        fault!(
            audit,
            ZeinfoArgumentAlignment,
            node.place_of("offset"),
            "`{kind}` is at offset {start}"
        );
    }
    let (limit, area) = match role {
        Role::Inline => (inline_size, "the inline data"),
        _ => (PAYLOAD_LIMIT, "the largest payload"),
    };
    if end > limit {
        let place = node.place_of("offset");
        fault!(
            audit,
            ZeinfoArgumentBounds,
            place,
            "`{kind}` ends at byte {end}, but {area} at {limit}"
        );
    }
}

/// The loader keeps one description for each index and each implicit type. It aborts on a second of
/// another kind, and lets a second of the same kind replace the first.
fn check_identities(arguments: &[Argument<'_>], audit: &mut Audit<'_>) {
    let line = |argument: &Argument<'_>| argument.node.place().line.unwrap_or(0);
    let mut firsts = FxHashMap::with_capacity_and_hasher(arguments.len(), FxBuildHasher);
    let mut seen = FxHashMap::with_capacity_and_hasher(arguments.len(), FxBuildHasher);
    for argument in arguments {
        let Argument { node, kind, index, mode, role, .. } = *argument;
        let (place, is_part) = (node.place(), role == Some(Role::ByValue));
        let part = is_part.then(|| node.number("source_offset")).flatten();
        let repeated = seen.insert((index, part, mode, kind), argument).map(line);
        let Some(index) = index else {
            // IGC passes the local size both in the payload's header and where the code reads it.
            let is_single =
                matches!(role, Some(Role::Implicit(_) | Role::Inline)) && kind != "local_size";
            if let Some(line) = repeated.filter(|_| is_single) {
                fault!(
                    audit,
                    ZeinfoArgumentRepeated,
                    place,
                    "`{kind}` replaces the entry on line {line}"
                );
            }
            continue;
        };
        let Some(object) = argument.object() else { continue };
        let (first, first_object) = *firsts.entry(index).or_insert((argument, object));
        let (problem, line) = if first_object != object {
            ("is of another kind", line(first))
        } else if let Some(line) = repeated {
            ("has the same entry", line)
        } else if is_part && !std::ptr::eq(first, argument) && argument.lacks("source_offset") {
            ("lacks `source_offset`, but has another part", line(first))
        } else {
            continue;
        };
        fault!(audit, ZeinfoArgumentIndex, place, "argument {index} {problem} on line {line}");
    }
}

/// Checks a kernel's entry of `kernels_misc_info`. The driver stores each description at its index,
/// both among the descriptions and among the `count` arguments.
pub fn check_info(info: Node<'_>, count: u64, audit: &mut Audit<'_>) {
    let described = info.records("args_info").count();
    let mut is_seen = vec![false; described];
    for node in info.records("args_info") {
        let (Some(index), place) = (node.number("index"), node.place()) else { continue };
        match is_seen.get_mut(index as usize).map(|seen| std::mem::replace(seen, true)) {
            Some(true) => {
                fault!(audit, ZeinfoArgumentInfo, place, "argument {index} is described twice")
            }
            Some(false) => {}
            None => fault!(
                audit,
                ZeinfoArgumentInfo,
                place,
                "there is no argument {index} among {described}"
            ),
        }
    }
    if described > 0 && count > described as u64 {
        let last = count - 1;
        fault!(
            audit,
            ZeinfoArgumentInfo,
            info.place(),
            "the payload has argument {last}, but only {described} are described"
        );
    }
}
