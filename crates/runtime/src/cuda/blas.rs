//! The part of cuBLAS that programs use as a reference for their own kernels.

use super::errors::Error;
use super::memory::misuse;
use super::{Call, Failure, Runtime, Status, Table, int, succeed};
use crate::context::Work;
use crate::gemm::{Gemm, Matrix};

pub const CALLS: Table = &[
    ("Create LtCreate", |it, call| {
        let handle = it.new_handle(call.words::<1>()[0])?;
        it.blas.insert(handle, 0);
        Ok(())
    }),
    ("Destroy LtDestroy", |it, call| {
        it.blas.remove(&call.words::<1>()[0]).map(drop).ok_or_else(no_handle)
    }),
    ("SetStream", |it, call| {
        let [handle, stream] = call.words();
        it.blas.get_mut(&handle).map(|it| *it = stream).ok_or_else(no_handle)
    }),
    ("SetMathMode SetWorkspace", succeed),
    ("Sgemm", |it, call| it.multiply(call, false, single(call))),
    ("Dgemm", |it, call| it.multiply(call, true, single(call))),
    ("SgemmStridedBatched", |it, call| it.multiply(call, false, call.words())),
    ("DgemmStridedBatched", |it, call| it.multiply(call, true, call.words())),
];

fn no_handle() -> Failure {
    misuse(Error::InvalidValue, "the cuBLAS handle was never created, or has been destroyed")
}

/// The arguments of `gemm`, as those of a batch of one.
fn single(call: &Call) -> [u64; 18] {
    let [handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc] = call.words();
    [handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1]
}

impl Runtime<'_> {
    fn multiply(&mut self, call: &Call, is_double: bool, words: [u64; 18]) -> Status {
        let [
            handle,
            op_a,
            op_b,
            m,
            n,
            k,
            alpha,
            a,
            lda,
            step_a,
            b,
            ldb,
            step_b,
            beta,
            c,
            ldc,
            step_c,
            count,
        ] = words;
        let stream = *self.blas.get(&handle).ok_or_else(no_handle)?;
        let size = |word| {
            u64::try_from(int(word)).map_err(|_| misuse(Error::InvalidValue, "a size is negative"))
        };
        let factor = |address| match is_double {
            true => self.context.process.get::<f64>(address),
            false => self.context.process.get::<f32>(address).map(f64::from),
        };
        let (alpha, beta, sizes) = (factor(alpha)?, factor(beta)?, [size(m)?, size(n)?, size(k)?]);
        for index in 0..size(count)? {
            let matrix = |address: u64, step: u64, leading, op| {
                let address =
                    address.wrapping_add(step.wrapping_mul(index << (2 + u32::from(is_double))));
                Ok::<_, Failure>(Matrix {
                    address,
                    leading: size(leading)?,
                    is_transposed: int(op) != 0,
                })
            };
            let matrices = [
                matrix(a, step_a, lda, op_a)?,
                matrix(b, step_b, ldb, op_b)?,
                matrix(c, step_c, ldc, 0)?,
            ];
            self.submit(
                Work::Gemm(Gemm { is_double, sizes, alpha, beta, matrices }),
                stream,
                &call.origin,
                false,
            )?;
        }
        Ok(())
    }
}
