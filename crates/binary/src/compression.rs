//! Unpacks the compressed parts of containers, within the audit's allowance.

use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};
use miniz_oxide::inflate::{DecompressError, TINFLStatus};
use zstd::zstd_safe::{self, zstd_sys::ZSTD_ErrorCode};

use crate::audit::{Audit, Place};
use crate::rules::Rule;

const ZSTD_TOO_SMALL: usize = ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Lz4,
    Zlib,
    Zstd,
}

enum Failure {
    Corrupt(String),
    /// There is more than the limit.
    Longer,
}

/// A compressed part, with the size that its header states for it when unpacked.
pub struct Packed<'a> {
    pub method: Method,
    pub data: &'a [u8],
    pub stated_size: u64,
}

pub struct Unpacked {
    pub bytes: Vec<u8>,
    /// How many bytes of the packed data the stream took.
    pub consumed: usize,
}

impl Packed<'_> {
    /// If the unpacked bytes are not as stated, that is a fault under `rule`.
    pub fn unpack(&self, audit: &mut Audit<'_>, rule: Rule, place: Place<'_>) -> Option<Unpacked> {
        let stated = self.stated_size;
        let limit = stated.min(self.most()).min(audit.allowance());
        let problem = match self.decode(usize::try_from(limit).ok()?) {
            Ok(unpacked) if unpacked.bytes.len() as u64 == stated => {
                return audit.spend(stated).map(|()| unpacked);
            }
            Ok(Unpacked { bytes, .. }) => {
                format!("unpacks to {} bytes, not the stated {stated}", bytes.len())
            }
            Err(Failure::Corrupt(cause)) => format!("is corrupt: {cause}"),
            Err(Failure::Longer) if limit == stated => {
                format!("unpacks to more than the stated {stated} bytes")
            }
            Err(Failure::Longer) => return audit.spend(u64::MAX).and(None),
        };
        // A failure costs time too, since it may show only at the end of the data.
        // An eighth of what is left bounds the sum, and leaves enough to check the other parts.
        audit.spend(self.most().min(audit.allowance() / 8));
        audit.report(rule, place, format_args!("the compressed data {problem}"));
        None
    }

    /// The most that the data can stand for, by its method's highest ratio.
    fn most(&self) -> u64 {
        let ratio = match self.method {
            Method::Lz4 => 255,
            Method::Zlib => 1032,
            Method::Zstd => 32768,
        };
        self.data.len() as u64 * ratio
    }

    fn decode(&self, limit: usize) -> Result<Unpacked, Failure> {
        let corrupt = |error: &dyn std::fmt::Display| Failure::Corrupt(error.to_string());
        match self.method {
            Method::Lz4 => match lz4_flex::block::decompress(self.data, limit) {
                Ok(bytes) => Ok(Unpacked { bytes, consumed: self.data.len() }),
                Err(lz4_flex::block::DecompressError::OutputTooSmall { .. }) => {
                    Err(Failure::Longer)
                }
                Err(error) => Err(corrupt(&error)),
            },
            Method::Zlib => {
                let flags = inflate_flags::TINFL_FLAG_PARSE_ZLIB_HEADER
                    | inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
                let mut bytes = vec![0; limit];
                let (status, consumed, length) =
                    decompress(&mut DecompressorOxide::new(), self.data, &mut bytes, 0, flags);
                bytes.truncate(length);
                match status {
                    TINFLStatus::Done => Ok(Unpacked { bytes, consumed }),
                    TINFLStatus::HasMoreOutput => Err(Failure::Longer),
                    _ => Err(corrupt(&DecompressError { status, output: bytes })),
                }
            }
            Method::Zstd => {
                let failure = |code: usize| match code.wrapping_neg() {
                    ZSTD_TOO_SMALL => Failure::Longer,
                    _ => corrupt(&zstd_safe::get_error_name(code)),
                };
                let consumed = zstd_safe::find_frame_compressed_size(self.data).map_err(failure)?;
                let mut bytes = Vec::with_capacity(limit);
                zstd_safe::decompress(&mut bytes, &self.data[..consumed]).map_err(failure)?;
                Ok(Unpacked { bytes, consumed })
            }
        }
    }
}
