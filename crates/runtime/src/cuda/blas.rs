//! The part of cuBLAS that programs use as a reference for their own kernels.

use kp_ir::Type;

use super::errors::Error;
use super::memory::misuse;
use super::{Failure, Runtime, Status, Table, succeed};
use crate::context::Work;
use crate::copy::{Copy, Region};
use crate::gemm::{Element, Gemm, Matrix};
use crate::serve::{Call, int};

const HALF: Element = Element::Float(Type::F16);
const SINGLE: Element = Element::Float(Type::F32);
const DOUBLE: Element = Element::Float(Type::F64);

pub const CALLS: Table = &[
    ("Create LtCreate", |it, call| {
        let handle = it.new_handle(call.word(0))?;
        it.blas.insert(handle, 0);
        Ok(())
    }),
    ("Destroy LtDestroy", |it, call| it.blas.remove(&call.word(0)).map(drop).ok_or_else(no_handle)),
    ("SetStream", |it, call| {
        it.blas.get_mut(&call.word(0)).map(|it| *it = call.word(1)).ok_or_else(no_handle)
    }),
    ("SetMathMode SetWorkspace", succeed),
    ("SetVector GetVector", |it, call| {
        let [count, size, from, from_step, to, to_step] = call.words();
        it.copy_matrix(call, [1, count, size, from, from_step, to, to_step])
    }),
    ("SetMatrix GetMatrix", |it, call| it.copy_matrix(call, call.words())),
    ("Hgemm", |it, call| it.multiply(call, Some(HALF), Batch::Single)),
    ("Sgemm", |it, call| it.multiply(call, Some(SINGLE), Batch::Single)),
    ("Dgemm", |it, call| it.multiply(call, Some(DOUBLE), Batch::Single)),
    ("GemmEx", |it, call| it.multiply(call, None, Batch::Single)),
    ("HgemmStridedBatched", |it, call| it.multiply(call, Some(HALF), Batch::Strided)),
    ("SgemmStridedBatched", |it, call| it.multiply(call, Some(SINGLE), Batch::Strided)),
    ("DgemmStridedBatched", |it, call| it.multiply(call, Some(DOUBLE), Batch::Strided)),
    ("GemmStridedBatchedEx", |it, call| it.multiply(call, None, Batch::Strided)),
    ("HgemmBatched", |it, call| it.multiply(call, Some(HALF), Batch::Listed)),
    ("SgemmBatched", |it, call| it.multiply(call, Some(SINGLE), Batch::Listed)),
    ("DgemmBatched", |it, call| it.multiply(call, Some(DOUBLE), Batch::Listed)),
    ("GemmBatchedEx", |it, call| it.multiply(call, None, Batch::Listed)),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Batch {
    Single,
    Strided,
    /// Each operand is an array of pointers.
    Listed,
}

fn no_handle() -> Failure {
    misuse(Error::InvalidValue, "the cuBLAS handle was never created, or has been destroyed")
}

fn size(word: u64) -> Result<u64, Failure> {
    u64::try_from(int(word)).map_err(|_| misuse(Error::InvalidValue, "a size is negative"))
}

/// Of a `cudaDataType`, or of the factors of a `cublasComputeType_t`.
fn element(word: u64) -> Result<Element, Failure> {
    match int(word) {
        2 | 64 | 65 => Ok(HALF),
        0 | 68 | 69 | 74 | 75 | 77 => Ok(SINGLE),
        1 | 70 | 71 => Ok(DOUBLE),
        14 => Ok(Element::BFloat16),
        _ => Err(Failure::Unmodelled),
    }
}

impl Runtime<'_> {
    fn copy_matrix(&mut self, call: &Call, words: [u64; 7]) -> Status {
        let [rows, columns, bytes, from, from_leading, to, to_leading] = words;
        let extent = [size(rows)? * size(bytes)?, size(columns)?, 1];
        let region = |address, leading| {
            Ok::<_, Failure>(Region {
                address,
                extent,
                pitches: [size(leading)? * size(bytes)?, 0],
            })
        };
        let copy = Copy { to: region(to, to_leading)?, from: region(from, from_leading)? };
        self.submit(Work::Copy(copy), 0, &call.origin, true)
    }

    /// With no `fixed` type, as in the calls that end in `Ex`, a type follows each pointer and the count.
    fn multiply(&mut self, call: &Call, fixed: Option<Element>, batch: Batch) -> Status {
        let [handle, op_a, op_b, m, n, k, alpha] = call.words();
        let stream = *self.blas.get(&handle).ok_or_else(no_handle)?;
        let words_of_operand =
            2 + usize::from(fixed.is_none()) + usize::from(batch == Batch::Strided);
        let operand = |at: usize, op: u64| {
            let element = fixed.map_or_else(|| element(call.word(at + 1)), Ok)?;
            let (address, rest) = (call.word(at), at + 1 + usize::from(fixed.is_none()));
            let (leading, is_transposed) = (size(call.word(rest))?, int(op) != 0);
            Ok::<_, Failure>((
                Matrix { address, element, leading, is_transposed },
                call.word(rest + 1),
            ))
        };
        let (beta, end) = (7 + 2 * words_of_operand, 8 + 3 * words_of_operand);
        let operands =
            [operand(7, op_a)?, operand(7 + words_of_operand, op_b)?, operand(beta + 1, 0)?];
        let count = if batch == Batch::Single { 1 } else { size(call.word(end))? };
        let compute = call.word(end + usize::from(batch != Batch::Single));
        let ty = fixed.map_or_else(|| element(compute), Ok)?;
        let factor = |address| self.read(address, ty.bytes()).map(|bytes| ty.decode(&bytes));
        let (alpha, beta) = (factor(alpha)?, factor(call.word(beta))?);
        let sizes = [size(m)?, size(n)?, size(k)?];
        for index in 0..count {
            let mut matrices = operands.map(|it| it.0);
            for (matrix, (_, step)) in matrices.iter_mut().zip(operands) {
                let Matrix { address, element, .. } = *matrix;
                matrix.address = match batch {
                    Batch::Listed => {
                        kp_launch::from_bytes(&self.read(address.wrapping_add(8 * index), 8)?)
                    }
                    Batch::Single | Batch::Strided => {
                        address.wrapping_add(step.wrapping_mul(index * element.bytes()))
                    }
                };
            }
            let gemm = Gemm { sizes, alpha, beta, matrices };
            self.submit(Work::Gemm(gemm), stream, &call.origin, false)?;
        }
        Ok(())
    }

    /// From the host or from the device.
    fn read(&self, address: u64, bytes: u64) -> Result<Vec<u8>, Failure> {
        Ok(self.context.gather(&self.context.check(Region::flat(address, bytes), "reads")?)?)
    }
}
