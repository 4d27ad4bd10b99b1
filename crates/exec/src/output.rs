//! What a kernel prints. The C library formats each number.

use std::ffi::CString;

use kp_report::Undetermined;

/// What a worker keeps of the output; a device's buffer is finite too.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The widest field.
pub const MAX_FIELD_BYTES: usize = 1 << 12;

/// What one worker's groups have printed.
#[derive(Default)]
pub struct Output {
    /// Each with its group's place in the order of the run.
    pub texts: Vec<(u64, Vec<u8>)>,
    bytes: usize,
}

impl Output {
    pub fn add(&mut self, place: u64, text: Vec<u8>) -> Result<(), Undetermined> {
        self.bytes += text.len();
        if self.bytes > MAX_OUTPUT_BYTES {
            return Err(Undetermined::OutputOverMiB(MAX_OUTPUT_BYTES as u64 >> 20));
        }
        self.texts.push((place, text));
        Ok(())
    }
}

pub enum Field {
    Integer(i64),
    Character(i32),
    Float(f64),
    Text(Vec<u8>),
}

/// Appends one field. `layout` holds only flags, digits and dots.
pub fn format(out: &mut Vec<u8>, layout: &str, conversion: u8, field: Field) -> Option<()> {
    let is_modest = |digits: &str| {
        digits.is_empty() || digits.parse().is_ok_and(|n: usize| n < MAX_FIELD_BYTES)
    };
    let mut numbers = layout.trim_start_matches(['-', '+', ' ', '#', '0']).splitn(2, '.');
    numbers.all(is_modest).then_some(())?;
    let length = if matches!(field, Field::Integer(_)) { "ll" } else { "" };
    let spec = CString::new(format!("%{layout}{length}{}", char::from(conversion))).ok()?;
    let mut buffer = [0u8; 2 * MAX_FIELD_BYTES];
    let (to, room, spec) = (buffer.as_mut_ptr().cast(), buffer.len(), spec.as_ptr());
    // SAFETY: the format was built above from one checked directive, whose conversion takes the
    // one argument passed, and `snprintf` writes at most `room` bytes.
    let written = unsafe {
        match field {
            Field::Integer(number) => libc::snprintf(to, room, spec, number as libc::c_longlong),
            Field::Character(code) => libc::snprintf(to, room, spec, code),
            Field::Float(number) => libc::snprintf(to, room, spec, number),
            Field::Text(text) => libc::snprintf(to, room, spec, CString::new(text).ok()?.as_ptr()),
        }
    };
    out.extend(buffer.get(..usize::try_from(written).ok()?)?);
    Some(())
}
