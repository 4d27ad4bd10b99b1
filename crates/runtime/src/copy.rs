//! Copies and fills, of up to three dimensions.

use std::ops::Range;

use kp_exec::{Extents, Footprint, Unset};
use kp_report::{Defect, Severity};

use crate::context::{Context, Footprints, Misuse, Origin};

/// Rows of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub address: u64,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
    /// Bytes from one row, and from one slice, to the next.
    pub pitches: [u64; 2],
}

impl Region {
    pub fn flat(address: u64, bytes: u64) -> Self {
        Self { address, extent: [bytes, 1, 1], pitches: [bytes; 2] }
    }

    /// From the first byte to the last.
    pub fn span(&self) -> u128 {
        let [width, rows, slices] = self.extent.map(u128::from);
        let [row, slice] = self.pitches.map(u128::from);
        if self.extent.contains(&0) {
            0
        } else {
            ((rows - 1) * row + width).saturating_add((slices - 1) * slice)
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        Extents::from_iter(self.rows(0)).shared(&Extents::from_iter(other.rows(0))).is_some()
    }

    /// Counted from `base`.
    fn rows(self, base: u64) -> impl Iterator<Item = Range<u64>> {
        let ([width, rows, slices], [row, slice]) = (self.extent, self.pitches);
        let starts = (0..slices)
            .flat_map(move |z| (0..rows).map(move |y| self.address - base + z * slice + y * row));
        starts.take_while(move |_| width > 0).map(move |start| start..start + width)
    }
}

#[derive(Clone, Copy)]
pub struct Copy {
    pub to: Region,
    pub from: Region,
}

#[derive(Clone)]
pub struct Fill {
    pub to: Region,
    /// Repeated along each row.
    pub pattern: Vec<u8>,
}

fn indices(range: &Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// A region that is known to lie in its allocation, or else in the host's ordinary memory.
#[derive(Clone, Copy)]
pub struct Checked {
    region: Region,
    allocation: Option<u64>,
    is_on_device: bool,
}

impl Checked {
    pub fn footprint(&self, is_written: bool) -> Option<(u64, Option<Footprint>)> {
        let extents = Extents::from_iter(self.region.rows(self.allocation?));
        let footprint = match is_written {
            true => Footprint { written: extents, ..Footprint::default() },
            false => Footprint { read: extents, ..Footprint::default() },
        };
        Some((self.allocation?, Some(footprint)))
    }

    /// The offsets of the rows in a buffer of the device, or their addresses in the host.
    fn rows(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        self.region.rows(self.buffer().unwrap_or(0))
    }

    fn buffer(&self) -> Option<u64> {
        self.allocation.filter(|_| self.is_on_device)
    }
}

impl Context<'_> {
    /// `verb` is what the call does to it.
    pub fn check(&self, region: Region, verb: &str) -> Result<Checked, Misuse> {
        let (span, unknown) =
            (region.span(), Checked { region, allocation: None, is_on_device: false });
        if region.extent[1] > 1 && region.extent[0] > region.pitches[0] {
            return Err(Misuse::new(
                Defect::Api,
                format!(
                    "a row of {} bytes is wider than its pitch of {}",
                    region.extent[0], region.pitches[0]
                ),
            ));
        }
        let allocation = match self.memory.find(region.address) {
            _ if span == 0 => return Ok(Checked { region: Region::flat(0, 0), ..unknown }),
            Some(allocation) => allocation,
            None if region.address == 0 => {
                return Err(Misuse::new(
                    Defect::Bounds,
                    format!("the call {verb} through a null pointer"),
                ));
            }
            None if self.memory.is_of_device(region.address) || span >> 48 != 0 => {
                return Err(Misuse::new(
                    Defect::Bounds,
                    format!("the call {verb} {span} bytes that are in no buffer"),
                ));
            }
            None => return Ok(unknown),
        };
        let (what, offset) =
            (allocation.describe(), region.address.wrapping_sub(allocation.address).cast_signed());
        if allocation.freed.is_some() {
            return Err(Misuse::new(
                Defect::Dangling,
                format!("the call {verb} {what} after it was freed"),
            )
            .of(allocation));
        }
        if u128::try_from(offset)
            .map_or(true, |offset| offset.saturating_add(span) > allocation.size.into())
        {
            let message = format!(
                "access out of bounds: the call {verb} {span} bytes from byte {offset} of {what}"
            );
            return Err(Misuse::new(Defect::Bounds, message).of(allocation));
        }
        Ok(Checked {
            region,
            allocation: Some(allocation.address),
            is_on_device: !allocation.kind.is_on_host(),
        })
    }

    /// Whether nothing has written some of the bytes, and whether that holds of all.
    pub fn lacks_values(&self, from: &Checked) -> (bool, bool) {
        let Some(buffer) = from.buffer() else { return (false, false) };
        from.rows().fold((false, true), |(some, all), row| {
            match self.memory[buffer].unset.part(indices(&row)) {
                Unset::Nothing => (some, false),
                Unset::All => (true, all),
                Unset::Bits(bits) => (
                    some || bits.iter().any(|&it| it != 0),
                    all && bits.iter().all(|&it| it == u8::MAX),
                ),
            }
        })
    }

    /// `what` says how much of it.
    pub fn unset_misuse(&self, from: &Checked, what: &str) -> Misuse {
        let misuse = Misuse::new(
            Defect::Uninitialized,
            format!("nothing has written {what} that the call reads"),
        );
        from.buffer().into_iter().fold(misuse, |misuse, it| misuse.of(&self.memory[it]))
    }

    /// With an `origin`, it warns if the host gets bytes that nothing has written.
    pub fn copy(
        &mut self,
        Copy { to, from }: &Copy,
        origin: Option<&Origin>,
    ) -> Result<Footprints, Misuse> {
        let (to, from) = (self.check(*to, "writes")?, self.check(*from, "reads")?);
        // The host may leave the unset bytes alone, as it does the padding of a struct.
        let is_for_host = to.allocation.is_none_or(|it| !self.memory[it].kind.is_device_memory());
        if let Some(origin) = origin.filter(|_| is_for_host)
            && let (true, is_whole) = self.lacks_values(&from)
        {
            let what = if is_whole { "any of the bytes" } else { "some of the bytes" };
            self.report_as(Severity::Warning, self.unset_misuse(&from, what), origin);
        }
        for (target, source) in to.rows().zip(from.rows()) {
            match (to.buffer(), from.buffer()) {
                (Some(buffer), None) => {
                    let buffer = &mut self.memory[buffer];
                    self.process.read(source.start, &mut buffer.bytes[indices(&target)])?;
                    buffer.mark_written(indices(&target));
                }
                (None, Some(buffer)) if is_for_host => self
                    .process
                    .write(target.start, &self.memory[buffer].bytes[indices(&source)])?,
                _ => {
                    let unset =
                        from.buffer().and_then(|it| self.memory[it].unset_in(indices(&source)));
                    self.write_row(&to, &target, &self.read_row(&from, &source)?)?;
                    if let Some((buffer, bits)) = to.buffer().zip(unset) {
                        self.memory[buffer].mark_unset((target.start as usize, bits));
                    }
                }
            }
        }
        Ok([from.footprint(false), to.footprint(true)].into_iter().flatten().collect())
    }

    pub fn fill(&mut self, Fill { to, pattern }: &Fill) -> Result<Footprints, Misuse> {
        let to = self.check(*to, "writes")?;
        let paint = |bytes: &mut [u8]| match pattern[..] {
            [byte] => bytes.fill(byte),
            _ => bytes.chunks_exact_mut(pattern.len()).for_each(|it| it.copy_from_slice(pattern)),
        };
        for row in to.rows() {
            match (to.buffer(), to.allocation) {
                (Some(buffer), _) => {
                    paint(&mut self.memory[buffer].bytes[indices(&row)]);
                    self.memory[buffer].mark_written(indices(&row));
                }
                (None, Some(_)) => {
                    let mut bytes = vec![0; indices(&row).len()];
                    paint(&mut bytes);
                    self.write_row(&to, &row, &bytes)?;
                }
                (None, None) => {
                    return Err(Misuse::new(
                        Defect::Api,
                        "the pointer is to host memory, which the device cannot reach",
                    ));
                }
            }
        }
        Ok(Vec::from_iter(to.footprint(true)))
    }

    fn read_row(&self, from: &Checked, row: &Range<u64>) -> Result<Vec<u8>, Misuse> {
        Ok(match from.buffer() {
            Some(buffer) => self.memory[buffer].bytes[indices(row)].to_vec(),
            None => self.process.bytes(row.start, row.end - row.start)?,
        })
    }

    fn write_row(&mut self, to: &Checked, row: &Range<u64>, bytes: &[u8]) -> Result<(), Misuse> {
        let Some(buffer) = to.buffer() else {
            if let Some(start) = to.allocation {
                self.memory[start].mark_written(indices(&(row.start - start..row.end - start)));
            }
            return Ok(self.process.write(row.start, bytes)?);
        };
        self.memory[buffer].bytes[indices(row)].copy_from_slice(bytes);
        self.memory[buffer].mark_written(indices(row));
        Ok(())
    }

    /// The rows, one after another.
    pub fn gather(&self, from: &Checked) -> Result<Vec<u8>, Misuse> {
        from.rows().try_fold(Vec::new(), |mut all, row| {
            all.extend(self.read_row(from, &row)?);
            Ok(all)
        })
    }

    pub fn scatter(&mut self, to: &Checked, bytes: &[u8]) -> Result<(), Misuse> {
        let rows = to.rows().zip(bytes.chunks(to.region.extent[0].max(1) as usize));
        rows.into_iter().try_for_each(|(row, bytes)| self.write_row(to, &row, bytes))
    }
}
