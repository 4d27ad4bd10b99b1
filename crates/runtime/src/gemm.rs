//! The products of matrices that programs check their own kernels against.

use crate::context::{Context, Footprints, Misuse};
use crate::copy::Region;

/// As BLAS has it: column after column.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub address: u64,
    /// Elements from one column to the next.
    pub leading: u64,
    pub is_transposed: bool,
}

/// `c = alpha * a * b + beta * c`, where `a` has `m` rows and `k` columns, and `b` has `n` columns.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub is_double: bool,
    /// `m`, `n` and `k`.
    pub sizes: [u64; 3],
    pub alpha: f64,
    pub beta: f64,
    /// `a`, `b` and `c`.
    pub matrices: [Matrix; 3],
}

/// The signature of `matrixmultiply`'s products.
type Product<T> = unsafe fn(
    usize,
    usize,
    usize,
    T,
    *const T,
    isize,
    isize,
    *const T,
    isize,
    isize,
    T,
    *mut T,
    isize,
    isize,
);

impl Context<'_> {
    pub fn gemm(&mut self, gemm: &Gemm) -> Result<Footprints, Misuse> {
        match gemm.is_double {
            true => self.multiply(gemm, [gemm.alpha, gemm.beta], matrixmultiply::dgemm),
            false => {
                self.multiply(gemm, [gemm.alpha as f32, gemm.beta as f32], matrixmultiply::sgemm)
            }
        }
    }

    fn multiply<T: bytemuck::Pod>(
        &mut self,
        gemm: &Gemm,
        [alpha, beta]: [T; 2],
        product: Product<T>,
    ) -> Result<Footprints, Misuse> {
        let ([m, n, k], size) = (gemm.sizes, size_of::<T>() as u64);
        let operand = |matrix: Matrix, [rows, columns]: [u64; 2], verb| {
            let (stored, strides) = match matrix.is_transposed {
                true => ([columns, rows], [columns as isize, 1]),
                false => ([rows, columns], [1, rows as isize]),
            };
            let region = Region {
                address: matrix.address,
                extent: [stored[0] * size, stored[1], 1],
                pitches: [matrix.leading * size, 0],
            };
            let checked = self.check(region, verb)?;
            let elements: Vec<T> = bytemuck::pod_collect_to_vec(&self.gather(&checked)?);
            Ok::<_, Misuse>((checked, elements, strides))
        };
        let [a, b, c] = gemm.matrices;
        let (a, b, mut c) = (
            operand(a, [m, k], "reads")?,
            operand(b, [k, n], "reads")?,
            operand(c, [m, n], "writes")?,
        );
        let [m, n, k] = gemm.sizes.map(|it| it as usize);
        // SAFETY: each operand is a vector of rows times columns elements, with strides that stay in it.
        unsafe {
            product(
                m,
                k,
                n,
                alpha,
                a.1.as_ptr(),
                a.2[0],
                a.2[1],
                b.1.as_ptr(),
                b.2[0],
                b.2[1],
                beta,
                c.1.as_mut_ptr(),
                c.2[0],
                c.2[1],
            );
        }
        self.scatter(&c.0, bytemuck::cast_slice(&c.1))?;
        Ok([a.0.footprint(false), b.0.footprint(false), c.0.footprint(true)]
            .into_iter()
            .flatten()
            .collect())
    }
}
