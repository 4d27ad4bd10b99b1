//! Generates argument declarations, each with the answers that the specification requires.

use kp_driver::opencl::{Device, Version};

pub(super) const GLOBAL: u64 = 0x119b;
pub(super) const LOCAL: u64 = 0x119c;
pub(super) const CONSTANT: u64 = 0x119d;
pub(super) const PRIVATE: u64 = 0x119e;

pub(super) const READ_ONLY: u64 = 0x11a0;
pub(super) const WRITE_ONLY: u64 = 0x11a1;
pub(super) const READ_WRITE: u64 = 0x11a2;
pub(super) const NO_ACCESS: u64 = 0x11a3;

pub(super) const CONST: u64 = 1;
pub(super) const RESTRICT: u64 = 2;
pub(super) const VOLATILE: u64 = 4;
pub(super) const PIPE: u64 = 8;

/// The types that declarations name, each with its definition.
const DEFINITIONS: [(&str, &str); 9] = [
    ("double", "#pragma OPENCL EXTENSION cl_khr_fp64 : enable"),
    ("struct pair", "struct pair { int first; float second; };"),
    ("union either", "union either { int whole; float real; };"),
    ("enum side", "enum side { LEFT, RIGHT };"),
    ("point", "typedef struct { float x, y; } point;"),
    ("counter", "typedef unsigned int counter;"),
    ("colour", "typedef float4 colour;"),
    ("unsigned_index", "typedef int unsigned_index;"),
    ("fixed_int", "typedef const int fixed_int;"),
];

#[derive(Clone, Debug)]
pub(super) struct Declaration {
    /// All but the name.
    pub prefix: String,
    pub name: String,
    /// Where a list has several values, the specification can be read to allow each.
    pub address: Vec<u64>,
    pub access: u64,
    pub type_names: Vec<String>,
    pub qualifiers: u64,
}

/// Declarations that one version of the language compiles.
pub(super) struct Family {
    pub name: &'static str,
    /// The version to ask for, if not the default; or else why the device has no such arguments.
    pub language: Result<Option<Version>, &'static str>,
    pub declarations: Vec<Declaration>,
}

impl Declaration {
    pub fn text(&self) -> String {
        let space = if self.prefix.ends_with('*') { "" } else { " " };
        format!("{}{space}{}", self.prefix, self.name)
    }

    pub fn value(qualifier: &str, ty: &str) -> Self {
        Self {
            prefix: words(&[qualifier, ty]),
            name: "a".into(),
            address: vec![PRIVATE],
            access: NO_ACCESS,
            type_names: type_names(ty, ""),
            qualifiers: 0,
        }
    }

    /// `SPACE BEFORE TYPE AFTER *OWN`.
    pub fn pointer(space: &str, [before, ty, after]: [&str; 3], own: &str) -> Self {
        let address = match space.trim_start_matches('_') {
            "global" => GLOBAL,
            "local" => LOCAL,
            _ => CONSTANT,
        };
        let pointee_is = |qualifier| before.contains(qualifier) || after.contains(qualifier);
        let is_const = pointee_is("const") || address == CONSTANT || ty == "fixed_int";
        let flags = [
            (is_const, CONST),
            (pointee_is("volatile"), VOLATILE),
            (own.contains("restrict"), RESTRICT),
        ];
        Self {
            prefix: words(&[space, before, ty, after, &format!("*{own}")]),
            address: vec![address],
            type_names: type_names(ty, "*"),
            qualifiers: flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum(),
            ..Self::value("", ty)
        }
    }

    fn image(access: &str, ty: &str) -> Self {
        // OpenCL C puts every image in global memory, and forbids saying so.
        Self { address: vec![GLOBAL], access: access_code(access), ..Self::value(access, ty) }
    }

    pub fn pipe(access: &str, ty: &str) -> Self {
        Self {
            prefix: words(&[access, "pipe", ty]),
            // A pipe is a memory object as an image is, but no clause gives it an address space.
            address: vec![GLOBAL, PRIVATE],
            access: access_code(access),
            qualifiers: PIPE,
            ..Self::value("", ty)
        }
    }
}

fn words(parts: &[&str]) -> String {
    parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(" ")
}

fn access_code(access: &str) -> u64 {
    match access.trim_start_matches('_') {
        "write_only" => WRITE_ONLY,
        "read_write" => READ_WRITE,
        _ => READ_ONLY,
    }
}

fn type_names(ty: &str, star: &str) -> Vec<String> {
    match ty.split(' ').collect::<Vec<_>>().as_slice() {
        ["unsigned"] => vec![format!("uint{star}")],
        ["unsigned", width, ..] => vec![format!("u{width}{star}")],
        // Removing this space would make another name, and implementations keep it.
        [tag, name] => vec![format!("{tag} {name}{star}"), format!("{tag}{name}{star}")],
        // A type name has no qualifiers, and this one cannot lose its `const` and stay itself.
        ["fixed_int"] => vec![format!("fixed_int{star}"), format!("int{star}")],
        _ => vec![format!("{ty}{star}")],
    }
}

/// A program with one empty kernel, `k0`, `k1`, ..., for each list of arguments.
pub(super) fn program<'d>(kernels: impl IntoIterator<Item = &'d [Declaration]>) -> String {
    let kernel = |(index, arguments): (usize, &[Declaration])| {
        let arguments: Vec<String> = arguments.iter().map(Declaration::text).collect();
        let list = if arguments.is_empty() { "void".into() } else { arguments.join(",\n    ") };
        format!("kernel void k{index}({list}) {{}}\n")
    };
    let kernels: String = kernels.into_iter().enumerate().map(kernel).collect();
    let used = DEFINITIONS.iter().filter(|(ty, _)| kernels.contains(ty));
    used.map(|(_, definition)| format!("{definition}\n")).collect::<String>() + &kernels
}

pub(super) fn families(device: &Device) -> Vec<Family> {
    let modern = device.languages.last().copied().filter(|&newest| newest >= (2, 0));
    let family = |name, language, declarations| Family { name, language, declarations };
    let when = |is_there: bool, language, lack| is_there.then_some(language).ok_or(lack);
    let mut families = vec![
        family("values and pointers", Ok(None), [values(device), pointers(device)].concat()),
        family(
            "images and samplers",
            when(device.has_images, None, "the device has no images"),
            [images(&["", "read_only", "__read_only", "write_only", "__write_only"]), samplers()]
                .concat(),
        ),
        family(
            "read_write images",
            when(
                device.has_read_write_images && modern.is_some(),
                modern,
                "the device has no read_write images",
            ),
            images(&["read_write", "__read_write"]),
        ),
        family(
            "pipes",
            when(device.has_pipes && modern.is_some(), modern, "the device has no pipes"),
            pipes(),
        ),
    ];
    let all = families.iter_mut().flat_map(|family| &mut family.declarations);
    for (index, declaration) in all.enumerate() {
        declaration.name = name(index);
    }
    families
}

/// Names differ, so that a neighbour's is wrong, and some outgrow a buffer of a likely size.
fn name(index: usize) -> String {
    match index % 97 {
        13 => format!("_Mixed_Case_{index}"),
        50 => format!("a{index}_{}", "long".repeat(70)),
        _ => format!("a{index}"),
    }
}

/// Every type that can be passed by value.
fn types(device: &Device) -> Vec<String> {
    let scalars =
        ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];
    let widths = ["", "2", "3", "4", "8", "16"];
    let built_in = scalars.iter().flat_map(|scalar| widths.map(|width| format!("{scalar}{width}")));
    let unsigned = ["", " char", " short", " int", " long", " short int", " long int"];
    let defined = DEFINITIONS[1..].iter().map(|(ty, _)| (*ty).to_owned());
    let all = built_in.chain(unsigned.map(|rest| format!("unsigned{rest}"))).chain(defined);
    all.filter(|ty| device.has_long || !ty.contains("long"))
        .filter(|ty| device.has_extension("cl_khr_fp64") || !ty.contains("double"))
        .collect()
}

fn values(device: &Device) -> Vec<Declaration> {
    let mut all: Vec<_> = types(device).iter().map(|ty| Declaration::value("", ty)).collect();
    for qualifier in ["const", "volatile", "const volatile", "private", "__private const"] {
        let types = ["int", "int3", "unsigned char", "struct pair", "counter"];
        all.extend(types.map(|ty| Declaration::value(qualifier, ty)));
    }
    all
}

fn pointers(device: &Device) -> Vec<Declaration> {
    const SPACES: [&str; 6] = ["global", "local", "constant", "__global", "__local", "__constant"];
    let mut all = Vec::new();
    // Every type, in each address space in turn.
    let pointees = types(device).into_iter().chain(["void".into(), "half".into()]);
    for (ty, space) in pointees.zip(SPACES.iter().cycle().step_by(5)) {
        all.push(Declaration::pointer(space, ["", &ty, ""], ""));
    }
    // Every way to qualify, with each kind of type in turn.
    let mut types = ["int", "float4", "unsigned short", "struct pair", "counter", "void", "point"]
        .into_iter()
        .cycle();
    let qualified = [
        ("", ""),
        ("const", ""),
        ("", "const"),
        ("volatile", ""),
        ("", "volatile"),
        ("const", "volatile"),
    ];
    for space in &SPACES[..3] {
        for (before, after) in qualified {
            let own = ["", "restrict", "const", "volatile", "const restrict"];
            for (own, ty) in own.into_iter().zip(&mut types) {
                all.push(Declaration::pointer(space, [before, ty, after], own));
            }
        }
    }
    all
}

fn images(accesses: &[&str]) -> Vec<Declaration> {
    let types = [
        "image1d_t",
        "image1d_buffer_t",
        "image1d_array_t",
        "image2d_t",
        "image2d_array_t",
        "image3d_t",
    ];
    let all = accesses.iter().flat_map(|access| types.map(|ty| (*access, ty)));
    // Writing a volume takes an extension.
    all.filter(|(access, ty)| *ty != "image3d_t" || access_code(access) == READ_ONLY)
        .map(|(access, ty)| Declaration::image(access, ty))
        .collect()
}

fn samplers() -> Vec<Declaration> {
    ["", "const"].map(|qualifier| Declaration::value(qualifier, "sampler_t")).to_vec()
}

fn pipes() -> Vec<Declaration> {
    let types = ["int", "float4", "unsigned int", "point"];
    let accesses = ["", "read_only", "write_only"];
    accesses.iter().flat_map(|access| types.map(|ty| Declaration::pipe(access, ty))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qualifiers_follow_the_examples_of_the_specification() {
        let of =
            |space, after, own| Declaration::pointer(space, ["", "int", after], own).qualifiers;
        assert_eq!(of("global", "const", ""), CONST);
        assert_eq!(of("global", "", "const"), 0);
        assert_eq!(of("global", "", "restrict"), RESTRICT);
        assert_eq!(of("global", "volatile", ""), VOLATILE);
        assert_eq!(of("global", "", "volatile"), 0);
        assert_eq!(of("__constant", "", ""), CONST);
        assert_eq!(Declaration::value("const", "int3").qualifiers, 0);
    }

    #[test]
    fn only_the_unsigned_keyword_is_shortened() {
        assert_eq!(type_names("unsigned short int", "*"), ["ushort*"]);
        assert_eq!(type_names("unsigned", ""), ["uint"]);
        assert_eq!(type_names("unsigned_index", ""), ["unsigned_index"]);
    }
}
