//! NumPy's `.npy` files, as the contents of buffers.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use kp_ir::{ImageGeometry, Scalar, Shape, Type};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::number::{from_bytes, scalar_name, size_of};
use crate::{Error, ImageLayout};

pub struct Array {
    /// `None` for records, complex numbers and other types that a kernel has no scalar for.
    pub scalar: Option<Scalar>,
    dtype: DType,
    pub shape: Vec<u64>,
    /// Little-endian, with the last index varying fastest.
    pub bytes: Vec<u8>,
}

/// Reads an array of at most `available` bytes.
pub fn read(path: &Path, available: u64) -> Result<Array, Error> {
    let malformed = |why: &str| Error::Format(format!("{}: {why}", path.display()));
    let mut file = BufReader::new(File::open(path).map_err(kp_files::Error::reading(path))?);
    // The library sets aside what a header says that it takes, before it reads any of it.
    if let [_, b'N', b'U', b'M', b'P', b'Y', 2..=255, _, _, _, _, 1..=255, ..] =
        file.fill_buf().map_err(kp_files::Error::reading(path))?
    {
        return Err(malformed("the header claims to take 16 MiB or more"));
    }
    let header = NpyHeader::from_reader(&mut file).map_err(kp_files::Error::reading(path))?;
    let (dtype, shape) = (header.dtype(), header.shape().to_vec());
    if header.order() == Order::Fortran && shape.iter().filter(|&&length| length > 1).count() > 1 {
        return Err(malformed("the array is in Fortran order; save numpy.ascontiguousarray of it"));
    }
    let item = dtype.num_bytes().ok_or_else(|| malformed("the array holds Python objects"))?;
    let needed = shape.iter().fold(item as u64, |bytes, &length| bytes.saturating_mul(length));
    if needed > available {
        return Err(Error::Memory { needed, available });
    }
    let mut bytes = Vec::new();
    file.take(needed).read_to_end(&mut bytes).map_err(kp_files::Error::reading(path))?;
    if (bytes.len() as u64) < needed {
        return Err(malformed("the file ends before the array does"));
    }
    let scalar = scalar_of(&dtype);
    if is_big_endian(&dtype) {
        scalar.ok_or_else(|| malformed("the array has big-endian fields"))?;
        bytes.chunks_exact_mut(item).for_each(<[u8]>::reverse);
    }
    Ok(Array { scalar, dtype, shape, bytes })
}

fn scalar_of(dtype: &DType) -> Option<Scalar> {
    let DType::Plain(plain) = dtype else { return None };
    let types = match plain.type_char() {
        TypeChar::Float => [Type::F16, Type::F32, Type::F64].as_slice(),
        TypeChar::Int | TypeChar::Uint | TypeChar::Bool => {
            &[Type::I8, Type::I16, Type::I32, Type::I64]
        }
        _ => &[],
    };
    let ty = *types.iter().find(|ty| ty.size(64) == plain.size_field())?;
    Some(Scalar { ty, signed: matches!(plain.type_char(), TypeChar::Int | TypeChar::Float) })
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(plain) => plain.endianness() == Endianness::Big,
        DType::Array(_, element) => is_big_endian(element),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}

impl Array {
    /// Whether the array can be what a pointer to such elements points to.
    ///
    /// Bytes may stand for anything, and so may records. Complex numbers fit only elements that hold
    /// whole pairs, such as `float2`. NumPy's default of 64 bits is a common slip.
    pub(crate) fn check_elements(&self, element: &Shape) -> Result<(), String> {
        let Some(wanted) = element.scalar.filter(|&wanted| size_of(wanted) > 1) else {
            return Ok(());
        };
        let held = match (self.scalar, &self.dtype) {
            (Some(held), _) if held.ty == wanted.ty || size_of(held) == 1 => return Ok(()),
            (Some(held), _) => scalar_name(held).to_owned(),
            (None, DType::Record(_) | DType::Array(..)) => return Ok(()),
            (None, DType::Plain(plain)) => match (plain.type_char(), plain.size_field()) {
                (TypeChar::RawData, _) => return Ok(()),
                (TypeChar::Complex, bytes) => {
                    let is_pair = wanted.ty.is_float() && bytes == 2 * size_of(wanted) as u64;
                    if is_pair && element.element_size.is_multiple_of(bytes) {
                        return Ok(());
                    }
                    format!("complex{}", 8 * bytes)
                }
                (TypeChar::ByteStr | TypeChar::UnicodeStr, _) => "strings".to_owned(),
                _ => format!("NumPy's type {plain}"),
            },
        };
        Err(format!("it points to {}, but the array holds {held}", scalar_name(wanted)))
    }

    /// The array as an image: its last index is the channel, unless it has one index too few.
    pub(crate) fn image(&self, geometry: ImageGeometry) -> Option<ImageLayout> {
        let rank = match geometry {
            ImageGeometry::Line => 1,
            ImageGeometry::LineArray | ImageGeometry::Plane => 2,
            ImageGeometry::PlaneArray | ImageGeometry::Volume => 3,
        };
        let (lengths, channels) = self.shape.split_at_checked(rank)?;
        let order = match channels {
            [] | [1] => "R",
            [2] => "RG",
            [4] => "RGBA",
            _ => return None,
        };
        let ty = match scalar_name(self.scalar?) {
            "half" => "HALF_FLOAT".to_owned(),
            "float" => "FLOAT".to_owned(),
            name => {
                let prefix = if name.starts_with('u') { "UN" } else { "" };
                format!("{prefix}SIGNED_INT{}", self.scalar?.ty.bits())
            }
        };
        let mut extent = [1; 3];
        for (slot, &length) in extent.iter_mut().zip(lengths.iter().rev()) {
            *slot = length.try_into().ok().filter(|&length| length > 0)?;
        }
        ImageLayout::named(extent, order, &ty)
    }
}

/// Writes `bytes` as an array of `scalar` with this shape, which must cover them exactly.
pub fn write(to: impl Write, scalar: Scalar, shape: &[u64], bytes: &[u8]) -> io::Result<()> {
    let elements = bytes.chunks_exact(size_of(scalar)).map(from_bytes);
    macro_rules! put {
        ($convert:expr) => {{
            let options = npyz::WriteOptions::new().default_dtype().shape(shape);
            let mut writer = options.writer(to).begin_nd()?;
            writer.extend(elements.map($convert))?;
            writer.finish()
        }};
    }
    match (scalar.ty, scalar.signed) {
        (Type::I8, true) => put!(|bits| bits as i8),
        (Type::I1 | Type::I8, _) => put!(|bits| bits as u8),
        (Type::I16, true) => put!(|bits| bits as i16),
        (Type::I16, false) => put!(|bits| bits as u16),
        (Type::I32, true) => put!(|bits| bits as i32),
        (Type::I32, false) => put!(|bits| bits as u32),
        (Type::I64, true) => put!(|bits| bits as i64),
        (Type::I64 | Type::Ptr, _) => put!(|bits| bits),
        (Type::F16, _) => put!(|bits| npyz::half::f16::from_bits(bits as u16)),
        (Type::F32, _) => put!(|bits| f32::from_bits(bits as u32)),
        (Type::F64, _) => put!(f64::from_bits),
    }
}
