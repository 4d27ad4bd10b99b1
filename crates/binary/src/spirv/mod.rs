//! The structure of a SPIR-V module: its header, instructions, ids, layout and entry points.
//!
//! The grammar is rspirv's. Its parser is not used, since that stops at the first fault.

mod ids;
mod interface;
mod layout;
mod operands;

use std::sync::LazyLock;

use rspirv::grammar::{self, INSTRUCTION_TABLE};
use rspirv::spirv::{MAGIC_NUMBER, MAJOR_VERSION, MINOR_VERSION, Op};

use self::ids::Ids;
use self::interface::Interface;
use self::layout::Layout;
use crate::audit::{Audit, Place, fault};
use crate::statistics::Statistics;

const HEADER_WORDS: usize = 5;
/// The universal limit of section 2.17 of the specification.
const MAX_BOUND: u32 = 0x3f_ffff;
/// Khronos hands these opcodes and enumerants to vendors, who use some before they publish them.
const VENDOR_RANGE: std::ops::Range<u32> = 4096..8192;

const LEFT_TO_SPIRV_VAL: &str = "SPIR-V's operand types, control flow, decorations, capabilities \
    of instructions and client rules are left to spirv-val";

#[derive(Clone, Copy)]
struct Instruction<'a> {
    op: Op,
    /// The words after the first.
    operands: &'a [u32],
    /// The index of the first word in the module.
    at: usize,
}

impl Instruction<'_> {
    fn place(&self) -> Place<'static> {
        place(self.at)
    }

    /// Operand word `index`, or 0, which is no id, if there is none.
    fn word(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }
}

impl std::fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`Op{:?}`", self.op)
    }
}

fn place(word: usize) -> Place<'static> {
    Place::file(4 * word as u64)
}

fn grammar_of(opcode: u32) -> Option<&'static grammar::Instruction<'static>> {
    // rspirv searches its table from the start each time.
    static SORTED: LazyLock<Vec<(u32, &grammar::Instruction<'_>)>> = LazyLock::new(|| {
        let mut sorted: Vec<_> =
            INSTRUCTION_TABLE.iter().map(|row| (row.opcode as u32, row)).collect();
        sorted.sort_by_key(|&(opcode, _)| opcode);
        sorted
    });
    SORTED.binary_search_by_key(&opcode, |&(opcode, _)| opcode).ok().map(|index| SORTED[index].1)
}

pub fn check(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    audit.exclude(LEFT_TO_SPIRV_VAL);
    // Each word may be an id that is used before it is defined, and so has to be kept.
    if audit.spend((bytes.len() / 4 * size_of::<Instruction<'_>>()) as u64).is_none() {
        return;
    }
    let (words, rest) = bytes.as_chunks::<4>();
    let is_little_endian = bytes.starts_with(&MAGIC_NUMBER.to_le_bytes());
    let word =
        |&word| if is_little_endian { u32::from_le_bytes(word) } else { u32::from_be_bytes(word) };
    let words: Vec<u32> = words.iter().map(word).collect();
    if !rest.is_empty() {
        let size = bytes.len();
        fault!(
            audit,
            SpirvHeader,
            place(words.len()),
            "the module has {size} bytes, in words of 4"
        );
    }
    let Some(bound) = check_header(&words, audit, statistics) else { return };

    let mut ids = Ids::new(bound, words.len());
    let mut layout = Layout::default();
    let mut interface = Interface::default();
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at) {
        let (count, opcode) = ((first >> 16) as usize, first & 0xffff);
        let Some(operands) = words.get(at + 1..at + count) else {
            let left = words.len() - at;
            // Nothing after this can be found, so the rules for the whole module cannot be applied.
            return fault!(
                audit,
                SpirvInstruction,
                place(at),
                "an instruction has {count} words, of {left} left"
            );
        };
        if let Some(grammar) = grammar_of(opcode) {
            let instruction = Instruction { op: grammar.opcode, operands, at };
            operands::check(instruction, grammar.operands, &mut ids, audit);
            layout.add(instruction, &ids, audit);
            interface.add(instruction);
        } else {
            if !VENDOR_RANGE.contains(&opcode) {
                fault!(audit, SpirvInstruction, place(at), "there is no opcode {opcode}");
            }
            audit.give_up(format_args!("opcode {opcode} at offset {:#x} is not known", 4 * at));
            ids.allow_unseen_definitions(operands);
        }
        at += count;
    }
    ids.finish(audit);
    layout.finish(place(at), audit);
    interface.check(&ids, &layout, audit, statistics);
}

/// Gives the bound on ids.
fn check_header(words: &[u32], audit: &mut Audit<'_>, statistics: &mut Statistics) -> Option<u32> {
    let [_magic, version, _generator, bound, schema, ..] = *words else {
        fault!(audit, SpirvHeader, place(0), "the module ends in its header");
        return None;
    };
    match version.to_be_bytes() {
        [0, MAJOR_VERSION, minor @ ..=MINOR_VERSION, 0] => {
            statistics.fact("version", format!("1.{minor}"))
        }
        _ => fault!(
            audit,
            SpirvHeader,
            place(1),
            "the version is {version:#010x}, not 1.0 to 1.{MINOR_VERSION}"
        ),
    }
    statistics.fact("id_bound", bound);
    if schema != 0 {
        fault!(audit, SpirvHeader, place(4), "the schema is {schema}, not 0");
    }
    if !(1..=MAX_BOUND).contains(&bound) {
        fault!(audit, SpirvHeader, place(3), "the bound on ids is {bound}, not 1 to {MAX_BOUND}");
        return Some(u32::MAX);
    }
    Some(bound)
}
