//! A launch as flags or a file describe it, before the kernel's signature is known.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use crate::{ImageLayout, Output, sim};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// `None` stands for every kernel of the program.
    pub kernel: Option<String>,
    pub sizes: Sizes,
    pub positional: Positional,
    /// Scalars by name, as the user wrote them. These and `buffers` override `positional`.
    pub values: Vec<(String, String)>,
    pub buffers: Vec<(String, NamedBuffer)>,
    /// Pairs of pointers to one buffer. See [`alias_target`] for the second.
    pub aliases: Vec<(String, String)>,
    pub shared_bytes: Option<u64>,
    /// Preconditions, as C expressions.
    pub assumptions: Vec<String>,
    pub outputs: Vec<Output>,
    /// `--no-host`: the program's host code adds nothing to it.
    pub ignores_host: bool,
    /// Sizes with no upper bound may grow past 32-bit arithmetic, whatever the semantics say.
    pub large: bool,
    /// A program made this launch, so memory with no given contents held some that are lost.
    pub is_captured: bool,
}

/// The name and the offset in the right side of an alias: `A=B+16` puts `A` 16 bytes past `B`,
/// and `A=A+16` puts it 16 bytes past the start of its own buffer.
pub fn alias_target(text: &str) -> (&str, u64) {
    let split = text
        .split_once('+')
        .and_then(|(name, bytes)| Some((name.trim(), bytes.trim().parse().ok()?)));
    split.unwrap_or((text, 0))
}

impl Launch {
    /// Lays what `flags` gives over this launch.
    pub fn overlay(&mut self, flags: &Self) {
        let Sizes { local, span, offset, .. } = flags.sizes.clone();
        self.sizes.local = local.or(self.sizes.local.take());
        self.sizes.span = span.or(self.sizes.span.take());
        self.sizes.offset = offset.or(self.sizes.offset.take());
        self.kernel = self.kernel.take().or(flags.kernel.clone());
        if flags.positional != Positional::None {
            self.positional = flags.positional.clone();
        }
        self.values.extend_from_slice(&flags.values);
        self.buffers.extend_from_slice(&flags.buffers);
        self.aliases.extend_from_slice(&flags.aliases);
        self.shared_bytes = flags.shared_bytes.or(self.shared_bytes);
        self.assumptions.extend_from_slice(&flags.assumptions);
        self.ignores_host |= flags.ignores_host;
        self.large |= flags.large;
        self.is_captured |= flags.is_captured;
    }

    /// The files from which buffers take their contents.
    pub fn data_files(&self) -> Vec<&Path> {
        let mut files = Vec::new();
        for (_, buffer) in &self.buffers {
            if let NamedBuffer::Npy(path) = buffer {
                files.push(path.as_path());
            }
        }
        if let Positional::All(arguments) = &self.positional {
            for argument in arguments.iter().flat_map(HostArgument::parts) {
                if let HostArgument::Memory(HostMemory { data: Data::File(path), .. }) = argument {
                    files.push(path);
                }
            }
        }
        files
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sizes {
    pub local: Option<Dims>,
    pub span: Option<Span>,
    pub offset: Option<Dims>,
    /// With no `local`: the host left it to the driver, so a defect at any size is a failure.
    pub driver_picks_local: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    Groups(Dims),
    Threads(Dims),
}

/// One to three numbers, with `None` for "any".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dims(Vec<Option<u64>>);

impl Dims {
    pub fn new(numbers: impl IntoIterator<Item = Option<u64>>) -> Result<Self, String> {
        let numbers: Vec<_> = numbers.into_iter().collect();
        match numbers.len() {
            1..=3 => Ok(Self(numbers)),
            count => Err(format!("a launch has 1 to 3 dimensions, not {count}")),
        }
    }

    pub fn known(numbers: &[u64]) -> Result<Self, String> {
        Self::new(numbers.iter().copied().map(Some))
    }

    pub fn numbers(&self) -> &[Option<u64>] {
        &self.0
    }
}

/// Reads `N`, `a,b` and `[a,b,c]`, with `*` for any number.
impl FromStr for Dims {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let number = |word: &str| match word.trim() {
            "*" => Ok(None),
            word => word.parse().map(Some).map_err(|_| format!("`{word}` is not a size or `*`")),
        };
        Self::new(list.split(',').map(number).collect::<Result<Vec<_>, _>>()?)
    }
}

impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |number: &Option<u64>| number.map_or("*".to_owned(), |n| n.to_string());
        f.write_str(&self.0.iter().map(word).collect::<Vec<_>>().join(","))
    }
}

/// Arguments given by their place in the kernel's signature.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Positional {
    #[default]
    None,
    /// One for each argument.
    All(Vec<HostArgument>),
    /// GPUVerify's flags, which count scalars and arrays apart.
    ByKind { scalars: Option<Vec<HostArgument>>, arrays: Option<Vec<HostArgument>> },
    /// The rest of a `.sim` file, which cannot be read without the signature.
    Sim(sim::Arguments),
}

/// One argument as the host passes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum HostArgument {
    Unknown,
    /// Exactly the argument's bytes.
    Bytes(Vec<u8>),
    /// The argument's bytes as a little-endian number, so zeros at the end do not matter.
    Number(Vec<u8>),
    Null,
    /// OpenCL C's `CLK_*` flags.
    Sampler(u32),
    Memory(HostMemory),
    /// One for each of the argument's parameters.
    Members(Vec<Self>),
}

impl HostArgument {
    /// Reads a number of any width, written as `0x` and hex digits.
    pub fn from_hex(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or_default();
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        let pair = |pair: &[u8]| pair.iter().try_fold(0, |sum, d| Some(sum << 4 | digit(d)? as u8));
        let bytes: Option<Vec<u8>> = digits.as_bytes().rchunks(2).map(pair).collect();
        let bytes = bytes.filter(|bytes| !bytes.is_empty());
        bytes.map(Self::Number).ok_or_else(|| format!("`{text}` is not `0x` and hex digits"))
    }

    /// Its members, or else itself.
    pub fn parts(&self) -> &[Self] {
        if let Self::Members(members) = self { members } else { std::slice::from_ref(self) }
    }

    pub fn buffer(size: Option<u64>, data: Data) -> Self {
        Self::Memory(HostMemory { size, data, ..HostMemory::default() })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostMemory {
    pub size: Option<u64>,
    pub data: Data,
    /// The allocation that this is part of, and the byte at which it starts there.
    pub within: Option<(u64, u64)>,
    /// The byte of it that the argument points to.
    pub pointer_at: u64,
    pub image: Option<ImageLayout>,
    /// Whether it is local memory, if the description says.
    pub is_local: Option<bool>,
    pub state: crate::BufferState,
}

/// What a buffer holds at first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Data {
    #[default]
    Arbitrary,
    Uninitialized,
    Bytes(Arc<Vec<u8>>),
    /// These bytes over and over.
    Repeat(Vec<u8>),
    /// The bytes of this file.
    File(PathBuf),
}

/// The value of `--buffer`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NamedBuffer {
    Bytes(u64),
    /// Of unknown size.
    Any,
    Null,
    Freed,
    /// Memory of the host, which the device cannot reach.
    Host,
    Npy(PathBuf),
    /// An image of this extent, with four `float` channels.
    Image([u32; 3]),
}

impl FromStr for NamedBuffer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let length = |word: &str| word.parse().map(std::num::NonZeroU32::get);
        let extent: Result<Vec<u32>, _> = text.split('x').map(length).collect();
        if let Ok(bytes) = text.parse() {
            return Ok(Self::Bytes(bytes));
        }
        match (text, extent.as_deref()) {
            ("*", _) => Ok(Self::Any),
            ("null" | "NULL", _) => Ok(Self::Null),
            ("freed", _) => Ok(Self::Freed),
            ("host", _) => Ok(Self::Host),
            (_, Ok(&[width, height])) => Ok(Self::Image([width, height, 1])),
            (_, Ok(&[width, height, depth])) => Ok(Self::Image([width, height, depth])),
            _ if text.to_ascii_lowercase().ends_with(".npy") => Ok(Self::Npy(text.into())),
            _ => Err(format!(
                "`{text}` is not a number of bytes, FILE.npy, WxH, `null`, `freed`, `host` or `*`"
            )),
        }
    }
}

impl fmt::Display for NamedBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => write!(f, "{bytes}"),
            Self::Any => f.write_str("*"),
            Self::Null => f.write_str("null"),
            Self::Freed => f.write_str("freed"),
            Self::Host => f.write_str("host"),
            Self::Npy(path) => write!(f, "{}", path.display()),
            Self::Image([width, height, depth]) => write!(f, "{width}x{height}x{depth}"),
        }
    }
}
