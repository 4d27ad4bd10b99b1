//! What a caller must provide for a `pass` to hold.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A condition on values that come from outside. Its formulas use the source's names, and are
/// over whole numbers, which do not wrap. A report stores the text, which reads back as `Stated`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Requirement {
    /// These sizes are at least 1.
    Positive(Vec<String>),
    /// These strides and offsets are at least 0.
    NotNegative(Vec<String>),
    /// A stride covers what lies below it.
    Covers {
        stride: String,
        span: String,
    },
    /// A stride in bytes keeps the rows of a buffer aligned.
    Multiple {
        stride: String,
        of: u64,
    },
    /// A buffer from outside holds all that the kernel touches.
    Extent {
        buffer: String,
        unit: Unit,
        reach: Reach,
    },
    /// The indices that are read from `source` lie inside `buffer`.
    IndicesInRange {
        source: String,
        buffer: String,
    },
    /// A size with no upper bound stays below `2^bits`, where the kernel's arithmetic gives out.
    Below {
        value: String,
        bits: u32,
    },
    /// A size of the launch that nothing bounds keeps to the target's limit.
    AtMost {
        value: String,
        most: u64,
    },
    /// These tensors have no gaps, and lie row by row.
    Contiguous(Vec<String>),
    /// A condition on the shapes or the strides of tensors, in Python.
    Shapes(String),
    NoEmptyTensor,
    /// A tensor's number of dimensions.
    RankAtLeast(String, usize),
    RankAtMost(String, usize),
    /// The size of a tensor's elements is that of the kernel's.
    ElementBytes(String, u64),
    /// A tensor has at least so many elements.
    Numel(String, String),
    Stated(String),
}

/// What a [`Reach`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Elements,
    Bytes,
}

/// The part of a buffer that a kernel touches, counted from where its pointer points.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    /// So many, from the first on.
    Count(String),
    /// Likewise, and the formula only multiplies.
    Product(String),
    /// From `first`, which may be negative, up to but not including `end`.
    Range { first: String, end: String },
    /// There is no short formula.
    Unstated,
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Positive(names) => write!(f, "{} > 0", names.join(", ")),
            Self::NotNegative(names) => write!(f, "{} >= 0", names.join(", ")),
            Self::Covers { stride, span } => write!(f, "{stride} >= {span}"),
            Self::Multiple { stride, of } => write!(f, "{stride} is a multiple of {of}"),
            Self::Extent { buffer, unit, reach } => {
                let unit = match unit {
                    Unit::Elements => "element",
                    Unit::Bytes => "byte",
                };
                match reach {
                    Reach::Count(count) | Reach::Product(count) => {
                        let plural = if count == "1" { "" } else { "s" };
                        write!(f, "{buffer} has at least {count} {unit}{plural}")
                    }
                    Reach::Range { first, end } => {
                        write!(f, "{buffer} has the {unit}s from {first} to just below {end}")
                    }
                    Reach::Unstated => {
                        write!(f, "{buffer} has every {unit} that the kernel accesses")
                    }
                }
            }
            Self::IndicesInRange { source, buffer } => {
                write!(
                    f,
                    "the indices that {source} gives are in range for {buffer}, and too small to overflow"
                )
            }
            Self::Below { value, bits } => write!(f, "{value} < 2^{bits}"),
            Self::AtMost { value, most } => write!(f, "{value} is at most {most}"),
            Self::Contiguous(names) => {
                write!(
                    f,
                    "{} {} contiguous",
                    names.join(", "),
                    if names.len() == 1 { "is" } else { "are" }
                )
            }
            Self::Shapes(text) | Self::Stated(text) => f.write_str(text),
            Self::NoEmptyTensor => f.write_str("no tensor is empty"),
            Self::RankAtLeast(tensor, rank) => write!(f, "{tensor}.dim() >= {rank}"),
            Self::RankAtMost(tensor, rank) => write!(f, "{tensor}.dim() <= {rank}"),
            Self::ElementBytes(tensor, bytes) => write!(f, "{tensor}.element_size() == {bytes}"),
            Self::Numel(tensor, count) => write!(f, "{tensor}.numel() >= {count}"),
        }
    }
}
