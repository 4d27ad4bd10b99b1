//! The attributes in a cubin's `.nv.info` sections, and the kernel parameters that they lay out.
//!
//! A record is a format byte, an attribute byte and 16 bits: the value, or in the sized format the
//! length of the value that follows.

use object::elf as gabi;

use crate::audit::{Audit, Place, fault};
use crate::bytes::{Bytes, overlaps};
use crate::elf::{Elf, Section, Symbol};

const SIZED_FORMAT: u8 = 4;
const MAX_REGISTERS: u32 = 255;

#[derive(Clone, Copy)]
enum Meaning {
    /// A function's symbol and its number of registers.
    Registers,
    /// A function's symbol and a size.
    OfFunction,
    Symbols,
    CodeOffsets,
    BlockSize,
    /// The symbol of a constant bank, and the offset and size of the parameter block in it.
    ParameterBlock,
    ParameterBlockSize,
    /// An ordinal, an offset, and a size that lies above this many bits of its word.
    Parameter {
        size_shift: u32,
        size_bits: u32,
    },
}

/// The attributes that are checked: code, name after `EIATTR_`, size (if fixed) and meaning.
const KNOWN: &[(u8, &str, Option<usize>, Meaning)] = &[
    (0x05, "MAX_THREADS", Some(12), Meaning::BlockSize),
    (0x0a, "PARAM_CBANK", Some(8), Meaning::ParameterBlock),
    (0x0f, "EXTERNS", None, Meaning::Symbols),
    (0x10, "REQNTID", Some(12), Meaning::BlockSize),
    (0x11, "FRAME_SIZE", Some(8), Meaning::OfFunction),
    (0x12, "MIN_STACK_SIZE", Some(8), Meaning::OfFunction),
    (0x17, "KPARAM_INFO", Some(12), Meaning::Parameter { size_shift: 18, size_bits: 14 }),
    (0x19, "CBANK_PARAM_SIZE", Some(2), Meaning::ParameterBlockSize),
    (0x1c, "EXIT_INSTR_OFFSETS", None, Meaning::CodeOffsets),
    (0x1d, "S2RCTAID_INSTR_OFFSETS", None, Meaning::CodeOffsets),
    (0x23, "MAX_STACK_SIZE", Some(8), Meaning::OfFunction),
    (0x28, "COOP_GROUP_INSTR_OFFSETS", None, Meaning::CodeOffsets),
    (0x2f, "REGCOUNT", Some(8), Meaning::Registers),
    (0x45, "KPARAM_INFO_V2", Some(12), Meaning::Parameter { size_shift: 0, size_bits: 16 }),
    (0x46, "SYSCALL_OFFSETS", None, Meaning::CodeOffsets),
];

/// What the attributes of one section may refer to.
pub struct Scope<'a> {
    pub elf: &'a Elf<'a>,
    pub symbols: &'a [Symbol<'a>],
    /// The function's code, if the section is for one function.
    pub code: Option<&'a Section<'a>>,
    pub instruction_size: u64,
}

#[derive(Default)]
pub struct Summary {
    /// The number of registers for each symbol index.
    pub registers: Vec<(usize, u32)>,
    pub parameters: usize,
    pub parameter_size: u64,
}

#[derive(Clone, Copy)]
struct Parameter<'a> {
    ordinal: u32,
    offset: u64,
    size: u64,
    place: Place<'a>,
}

/// What the records of one section have said so far.
#[derive(Default)]
struct Said<'a> {
    registers: Vec<(usize, u32)>,
    parameters: Vec<Parameter<'a>>,
    block_size: Option<u64>,
    has_bank: bool,
}

struct Record<'a> {
    name: &'static str,
    value: &'a [u8],
    place: Place<'a>,
}

impl Record<'_> {
    fn words(&self) -> impl Iterator<Item = u32> {
        self.value.as_chunks().0.iter().copied().map(u32::from_le_bytes)
    }

    fn word(&self, index: usize) -> u32 {
        self.words().nth(index).unwrap_or(0)
    }
}

impl Scope<'_> {
    pub fn check(&self, section: &Section<'_>, audit: &mut Audit<'_>) -> Summary {
        let data = section.data.unwrap_or_default();
        let mut said = Said::default();
        let mut at = 0;
        while at < data.len() as u64 {
            let place = section.place(at);
            let record = match data.array_at(at) {
                Some([SIZED_FORMAT, code, low, high]) => {
                    let size = u64::from(u16::from_le_bytes([low, high]));
                    data.part(at + 4, size).map(|value| (code, value, 4 + size))
                }
                Some([1..SIZED_FORMAT, code, ..]) => {
                    data.part(at + 2, 2).map(|value| (code, value, 4))
                }
                Some([format, ..]) => {
                    fault!(
                        audit,
                        CubinAttribute,
                        place,
                        "an attribute has format {format}, not 1 to 4"
                    );
                    return Summary::default();
                }
                None => None,
            };
            let Some((code, value, size)) = record else {
                fault!(
                    audit,
                    CubinAttribute,
                    place,
                    "an attribute runs past the end of its section"
                );
                return Summary::default();
            };
            at += size.next_multiple_of(4);
            let Some(&(_, name, fixed, meaning)) = KNOWN.iter().find(|row| row.0 == code) else {
                continue;
            };
            if fixed.map_or(value.len() % 4 == 0, |fixed| value.len() == fixed) {
                self.check_record(&Record { name, value, place }, meaning, &mut said, audit);
            } else {
                fault!(audit, CubinAttribute, place, "`{name}` cannot have {} bytes", value.len());
            }
        }
        check_parameters(&mut said, audit);
        let parameter_size = said.block_size.unwrap_or(0);
        Summary { registers: said.registers, parameters: said.parameters.len(), parameter_size }
    }

    fn check_record<'a>(
        &self,
        record: &Record<'a>,
        meaning: Meaning,
        said: &mut Said<'a>,
        audit: &mut Audit<'_>,
    ) {
        let Record { name, place, .. } = *record;
        match meaning {
            Meaning::OfFunction => self.check_function(record, audit),
            Meaning::Registers => {
                self.check_function(record, audit);
                let count = record.word(1);
                said.registers.push((record.word(0) as usize, count));
                if count > MAX_REGISTERS {
                    fault!(
                        audit,
                        CubinAttribute,
                        place,
                        "`{name}` is {count}, more than {MAX_REGISTERS}"
                    );
                }
            }
            Meaning::Symbols => {
                record.words().for_each(|index| _ = self.symbol(record, index, audit))
            }
            Meaning::CodeOffsets => {
                let Some(&Section { size, .. }) = self.code else { return };
                let is_wrong =
                    |&offset: &u64| offset >= size || offset % self.instruction_size != 0;
                for offset in record.words().map(u64::from).filter(is_wrong) {
                    let problem =
                        format_args!("which is no instruction of {size:#x} bytes of code");
                    fault!(
                        audit,
                        CubinCodeOffset,
                        place,
                        "`{name}` has offset {offset:#x}, {problem}"
                    );
                }
            }
            Meaning::BlockSize => {
                if record.words().any(|extent| extent == 0) {
                    fault!(audit, CubinAttribute, place, "`{name}` allows no thread");
                }
            }
            Meaning::ParameterBlock => {
                let (offset, size) = (record.word(1) & 0xffff, record.word(1) >> 16);
                said.has_bank = true;
                said.set_block_size(size.into(), place, audit);
                self.check_bank(record, u64::from(offset + size), audit);
            }
            Meaning::ParameterBlockSize => {
                said.set_block_size(record.value.u16_at(0).unwrap_or(0).into(), place, audit);
            }
            Meaning::Parameter { size_shift, size_bits } => said.parameters.push(Parameter {
                ordinal: record.word(1) & 0xffff,
                offset: (record.word(1) >> 16).into(),
                size: (record.word(2) >> size_shift & ((1 << size_bits) - 1)).into(),
                place,
            }),
        }
    }

    fn symbol(
        &self,
        record: &Record<'_>,
        index: u32,
        audit: &mut Audit<'_>,
    ) -> Option<&Symbol<'_>> {
        let symbol = self.symbols.get(index as usize);
        if symbol.is_none() {
            let (name, count) = (record.name, self.symbols.len());
            fault!(
                audit,
                CubinAttributeSymbol,
                record.place,
                "`{name}` names symbol {index}, of {count}"
            );
        }
        symbol
    }

    fn check_function(&self, record: &Record<'_>, audit: &mut Audit<'_>) {
        let (name, index) = (record.name, record.word(0));
        if self.symbol(record, index, audit).is_some_and(|symbol| symbol.kind != gabi::STT_FUNC) {
            fault!(
                audit,
                CubinAttributeSymbol,
                record.place,
                "`{name}` names symbol {index}, which is no function"
            );
        }
    }

    fn check_bank(&self, record: &Record<'_>, end: u64, audit: &mut Audit<'_>) {
        let Record { name, place, .. } = *record;
        let Some(symbol) = self.symbol(record, record.word(0), audit) else { return };
        let mut bank = self.elf.locate(symbol).map(|(bank, _)| bank);
        // The assembler of cuBLAS and cuDNN leaves the symbol undefined, and names it as the section.
        if symbol.section.is_none() {
            let Some(()) = audit.spend(self.elf.sections.len() as u64) else { return };
            bank = self.elf.sections.iter().find(|section| section.name == Some(symbol.name));
        }
        match bank.filter(|bank| bank.name_after(".nv.constant").is_some()) {
            None => fault!(audit, CubinAttributeSymbol, place, "`{name}` names no constant bank"),
            Some(bank) if end > bank.size => {
                let problem = format_args!("but `{}` has {}", bank.shown(), bank.size);
                fault!(
                    audit,
                    CubinConstantBank,
                    place,
                    "the parameters end at byte {end}, {problem}"
                );
            }
            Some(_) => {}
        }
    }
}

impl Said<'_> {
    fn set_block_size(&mut self, size: u64, place: Place<'_>, audit: &mut Audit<'_>) {
        if let Some(before) = self.block_size.replace(size).filter(|&before| before != size) {
            fault!(
                audit,
                CubinParameter,
                place,
                "the parameter block has {size} bytes here, but {before} above"
            );
        }
    }
}

fn check_parameters(said: &mut Said<'_>, audit: &mut Audit<'_>) {
    let parameters = &mut said.parameters;
    parameters.sort_by_key(|parameter| parameter.ordinal);
    if let Some(first) = parameters.first().filter(|_| !said.has_bank) {
        fault!(
            audit,
            CubinConstantBank,
            first.place,
            "no `PARAM_CBANK` says where the parameters lie"
        );
    }
    if let Some((expected, parameter)) =
        (0..).zip(&*parameters).find(|(at, one)| one.ordinal != *at)
    {
        let Parameter { ordinal, place, .. } = *parameter;
        fault!(audit, CubinParameter, place, "parameter {ordinal} stands where {expected} is due");
    }
    for &Parameter { ordinal, offset, size, place } in &*parameters {
        if let Some(block) = said.block_size.filter(|&block| offset + size > block) {
            let end = offset + size;
            fault!(
                audit,
                CubinParameter,
                place,
                "parameter {ordinal} ends at byte {end} of {block}"
            );
        }
    }
    let extents = parameters.iter().map(|one| (one.offset..one.offset + one.size, one));
    for (one, other) in overlaps(extents.collect()) {
        fault!(
            audit,
            CubinParameter,
            one.place,
            "parameter {} overlaps parameter {}",
            one.ordinal,
            other.ordinal
        );
    }
}
