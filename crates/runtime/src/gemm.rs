//! The products of matrices that programs check their own kernels against.

use kp_ir::Type;
use kp_ir::eval::{float_bits, float_value};

use crate::context::{Context, Footprints, Misuse, Origin};
use crate::copy::Region;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float(Type),
    BFloat16,
}

impl Element {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Float(ty) => ty.size(64),
            Self::BFloat16 => 2,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> f64 {
        let bits = kp_launch::from_bytes(bytes);
        match self {
            Self::Float(ty) => float_value(ty, bits),
            Self::BFloat16 => half::bf16::from_bits(bits as u16).to_f64(),
        }
    }

    fn encode(self, value: f64) -> impl Iterator<Item = u8> {
        let bits = match self {
            Self::Float(ty) => float_bits(ty, value),
            Self::BFloat16 => half::bf16::from_f64(value).to_bits().into(),
        };
        bits.to_le_bytes().into_iter().take(self.bytes() as usize)
    }
}

/// As BLAS has it: column after column.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub address: u64,
    pub element: Element,
    /// Elements from one column to the next.
    pub leading: u64,
    pub is_transposed: bool,
}

/// `c = alpha * a * b + beta * c`, where `a` has `m` rows and `k` columns, and `b` has `n` columns.
#[derive(Clone, Copy)]
pub struct Gemm {
    /// `m`, `n` and `k`.
    pub sizes: [u64; 3],
    pub alpha: f64,
    pub beta: f64,
    /// `a`, `b` and `c`.
    pub matrices: [Matrix; 3],
}

impl Context<'_> {
    /// It computes in `double`, whatever the elements are.
    pub fn gemm(&mut self, gemm: &Gemm, origin: &Origin) -> Result<Footprints, Misuse> {
        let (&Gemm { sizes: [m, n, k], alpha, beta, matrices }, mut footprints) =
            (gemm, Vec::new());
        let mut operand = |matrix: Matrix, [rows, columns]: [u64; 2], is_read, is_written| {
            let (stored, strides) = match matrix.is_transposed {
                true => ([columns, rows], [columns as isize, 1]),
                false => ([rows, columns], [1, rows as isize]),
            };
            let (address, size) = (matrix.address, matrix.element.bytes());
            let (extent, pitches) = ([stored[0] * size, stored[1], 1], [matrix.leading * size, 0]);
            let verb = if is_written { "writes" } else { "reads" };
            let checked = self.check(Region { address, extent, pitches }, verb)?;
            if is_read && self.lacks_values(&checked).0 {
                self.report(self.unset_misuse(&checked, "some of a matrix"), origin);
            }
            footprints.extend(checked.footprint(is_written));
            let bytes = self.gather(&checked)?;
            let elements = bytes.chunks(size as usize).map(|it| matrix.element.decode(it));
            Ok::<_, Misuse>((checked, Vec::from_iter(elements), strides))
        };
        let (_, a, [a_row, a_column]) = operand(matrices[0], [m, k], true, false)?;
        let (_, b, [b_row, b_column]) = operand(matrices[1], [k, n], true, false)?;
        let (result, mut c, [c_row, c_column]) = operand(matrices[2], [m, n], beta != 0.0, true)?;
        let ([m, n, k], [a, b]) = (gemm.sizes.map(|it| it as usize), [a.as_ptr(), b.as_ptr()]);
        // SAFETY: each operand is a vector of rows times columns elements, with strides that stay in it.
        #[rustfmt::skip]
        unsafe {
            matrixmultiply::dgemm(
                m, k, n, alpha, a, a_row, a_column, b, b_row, b_column,
                beta, c.as_mut_ptr(), c_row, c_column,
            );
        };
        let bytes = c.into_iter().flat_map(|it| matrices[2].element.encode(it));
        self.scatter(&result, &Vec::from_iter(bytes))?;
        Ok(footprints)
    }
}
