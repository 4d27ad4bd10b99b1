//! SPIR-V modules.

use kp_binary::Rule::*;
use rspirv::spirv::Op;

use crate::{Case, assert_clean, patched, validate, words};

const MAIN: u32 = u32::from_le_bytes(*b"main");
const KERNEL: u32 = 6;
const OPENCL_STD: [u32; 3] =
    [u32::from_le_bytes(*b"Open"), u32::from_le_bytes(*b"CL.s"), u32::from_le_bytes(*b"td\0\0")];
const S_ABS: u32 = 141;

const MODULE: &[(Op, &[u32])] = &[
    (Op::Capability, &[4]),
    (Op::Capability, &[KERNEL]),
    (Op::Capability, &[11]),
    (Op::ExtInstImport, &[10, OPENCL_STD[0], OPENCL_STD[1], OPENCL_STD[2]]),
    (Op::MemoryModel, &[2, 2]),
    (Op::EntryPoint, &[KERNEL, 5, MAIN, 0]),
    (Op::ExecutionMode, &[5, 17, 8, 1, 1]),
    (Op::TypeVoid, &[1]),
    (Op::TypeInt, &[2, 64, 0]),
    (Op::TypeFunction, &[3, 1, 2]),
    (Op::Constant, &[2, 4, 7, 0]),
    (Op::Function, &[1, 5, 0, 3]),
    (Op::FunctionParameter, &[2, 6]),
    (Op::Label, &[7]),
    (Op::IAdd, &[2, 8, 6, 4]),
    (Op::ExtInst, &[2, 11, 10, S_ABS, 8]),
    (Op::Switch, &[8, 9, 1, 0, 9]),
    (Op::Label, &[9]),
    (Op::Return, &[]),
    (Op::FunctionEnd, &[]),
];

fn encode(opcode: u32, operands: &[u32]) -> Vec<u8> {
    [words(&[(operands.len() as u32 + 1) << 16 | opcode]), words(operands)].concat()
}

/// The module, with `edit` applied to the encoding of the first instruction of `op`.
fn edited(op: Op, edit: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut parts: Vec<_> =
        MODULE.iter().map(|&(op, operands)| encode(op as u32, operands)).collect();
    let part = &mut parts[MODULE.iter().position(|row| row.0 == op).unwrap()];
    *part = edit(part.clone());
    [words(&[0x0723_0203, 0x1_0000, 0, 20, 0]), parts.concat()].concat()
}

pub fn valid() -> Vec<u8> {
    edited(Op::Return, |same| same)
}

pub fn faults() -> Vec<Case> {
    let whole = valid();
    let with = |op, operands: &[u32]| edited(op, |_| encode(op as u32, operands));
    let without = |op| edited(op, |_| Vec::new());
    let twice = |op| edited(op, |once| once.repeat(2));
    let after = |op, next: Op, operands: &[u32]| {
        edited(op, |own| [own, encode(next as u32, operands)].concat())
    };
    vec![
        (SpirvHeader, whole[..12].to_vec()),
        (SpirvHeader, [&whole[..], &[0]].concat()),
        (SpirvHeader, patched(&whole, 6, &[2])),
        (SpirvHeader, patched(&whole, 12, &[0xff; 4])),
        (SpirvHeader, patched(&whole, 16, &[1])),
        (SpirvInstruction, edited(Op::IAdd, |own| patched(&own, 2, &[0]))),
        (SpirvInstruction, edited(Op::FunctionEnd, |own| patched(&own, 2, &[2]))),
        (SpirvInstruction, edited(Op::IAdd, |own| patched(&own, 0, &[0xff; 2]))),
        (SpirvOperands, with(Op::IAdd, &[2, 8, 6])),
        (SpirvOperands, with(Op::TypeVoid, &[1, 1])),
        (SpirvOperands, with(Op::Constant, &[2, 4, 7])),
        (SpirvOperands, with(Op::ExecutionMode, &[5, 17, 8])),
        (SpirvOperands, with(Op::EntryPoint, &[KERNEL, 5, MAIN])),
        (SpirvOperands, with(Op::EntryPoint, &[99, 5, MAIN, 0])),
        (SpirvOperands, with(Op::ExtInst, &[2, 11, 10, 999, 8])),
        (SpirvIdBound, patched(&whole, 12, &[11])),
        (SpirvIdBound, with(Op::IAdd, &[2, 8, 0, 4])),
        (SpirvIdRepeated, twice(Op::TypeVoid)),
        (SpirvIdUndefined, without(Op::Constant)),
        (SpirvIdUndefined, with(Op::ExtInst, &[2, 11, 10, S_ABS, 19])),
        (SpirvIdUndefined, with(Op::IAdd, &[2, 8, 6, 11])),
        (SpirvIdUndefined, with(Op::IAdd, &[2, 8, 8, 4])),
        (SpirvIdUndefined, after(Op::TypeInt, Op::TypeStruct, &[12, 12])),
        (SpirvIdKind, with(Op::IAdd, &[4, 8, 6, 4])),
        (SpirvIdKind, with(Op::Switch, &[8, 9, 1, 0, 4])),
        (SpirvLayout, without(Op::MemoryModel)),
        (SpirvLayout, twice(Op::MemoryModel)),
        (SpirvLayout, after(Op::TypeVoid, Op::Capability, &[KERNEL])),
        (SpirvLayout, after(Op::IAdd, Op::TypeBool, &[12])),
        (SpirvFunction, without(Op::Return)),
        (SpirvFunction, without(Op::FunctionEnd)),
        (SpirvFunction, twice(Op::Return)),
        (SpirvFunction, with(Op::TypeFunction, &[3, 1])),
        (SpirvFunction, with(Op::TypeFunction, &[3, 2, 2])),
        (SpirvCapability, without(Op::Capability)),
        (SpirvEntryPoint, without(Op::EntryPoint)),
        (SpirvEntryPoint, twice(Op::EntryPoint)),
        (SpirvEntryPoint, with(Op::EntryPoint, &[KERNEL, 4, MAIN, 0])),
        (SpirvEntryPoint, with(Op::EntryPoint, &[KERNEL, 5, MAIN, 0, 4])),
        (SpirvEntryPoint, with(Op::ExecutionMode, &[4, 17, 8, 1, 1])),
    ]
}

#[test]
fn either_byte_order_is_read_and_the_limits_are_stated() {
    let mut bytes = valid();
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let outcome = assert_clean(&bytes);
    assert_eq!(outcome.details["kernels"][0]["name"], "main");
    assert!(outcome.assumptions[0].to_string().contains("spirv-val"));
}

#[test]
fn a_vendors_unpublished_instruction_is_unknown() {
    let outcome = validate(&edited(Op::IAdd, |_| encode(8000, &[2, 8, 6, 4])));
    assert_eq!(outcome.verdict.word(), "unknown");
}
