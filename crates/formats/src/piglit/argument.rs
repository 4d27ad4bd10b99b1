//! The values of piglit's `arg_in` and `arg_out` keys.

use std::collections::BTreeMap;

use kp_ir::{Scalar, eval};

use kp_launch::number::{
    parse_float, parse_integer, push_bytes, scalar_name, scalar_named, size_of,
};
use kp_launch::{
    Action, Data, Expected, HostArgument, HostMemory, ImageLayout, Output, Tolerance, image,
};

const MAX_BUFFER_BYTES: u64 = 64 << 20;

/// What a test says of one argument.
#[derive(Clone, Default)]
pub(super) struct Slot {
    input: Option<HostArgument>,
    /// With the memory that the argument is if it has no input.
    output: Option<(Output, HostMemory)>,
}

#[derive(Clone, Copy)]
struct Vector {
    element: Scalar,
    lanes: usize,
}

impl Vector {
    fn named(name: &str) -> Result<Self, String> {
        let base = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = match &name[base.len()..] {
            "" => Some(1),
            digits => digits.parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes)),
        };
        let vector = scalar_named(base).zip(lanes).map(|(element, lanes)| Self { element, lanes });
        vector.ok_or_else(|| format!("`{name}` is not a type"))
    }

    fn size(self) -> u64 {
        (self.lanes.next_power_of_two() * size_of(self.element)) as u64
    }

    /// Bytes that repeat to fill `length` vectors, from a value for each lane or from `repeat`.
    fn pattern(self, words: &[&str], length: u64) -> Result<Vec<u8>, String> {
        if length.saturating_mul(self.size()) > MAX_BUFFER_BYTES {
            return Err(format!("the buffer exceeds the limit of {} MiB", MAX_BUFFER_BYTES >> 20));
        }
        let count = length as usize * self.lanes;
        let words = match words {
            [first, pattern @ ..] if is(first, "repeat") && !pattern.is_empty() => pattern,
            [first] if is(first, "random") => &["0"],
            _ if words.len() >= count => words,
            _ => return Err(format!("{count} values are needed, not {}", words.len())),
        };
        let values = words.iter().map(|word| self.number(word)).collect::<Result<Vec<_>, _>>()?;
        let mut bytes = Vec::new();
        let period = count.min(values.len() * self.lanes);
        for (index, &bits) in values.iter().cycle().take(period).enumerate() {
            push_bytes(&mut bytes, self.element, bits);
            if self.lanes == 3 && index % 3 == 2 {
                push_bytes(&mut bytes, self.element, 0);
            }
        }
        Ok(bytes)
    }

    /// Integers wrap to their type, as in piglit. A leading zero means base 8, as for `strtoll`.
    fn number(self, word: &str) -> Result<u64, String> {
        let ty = self.element.ty;
        let radix = if word.trim_start_matches(['-', '+']).starts_with('0') { 8 } else { 10 };
        let bits = if ty.is_float() {
            parse_float(word).map(|value| eval::float_bits(ty, value))
        } else {
            parse_integer(word, radix).map(|value| value as u64 & ty.mask())
        };
        bits.ok_or_else(|| format!("`{word}` is not a value of type {}", scalar_name(self.element)))
    }
}

fn is(word: &str, keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword)
}

/// The word after `key`.
fn property<'t>(words: &[&'t str], key: &str) -> Result<&'t str, String> {
    let found = words.windows(2).find(|pair| pair[0] == key);
    found.map(|pair| pair[1]).ok_or_else(|| format!("`{key}` is missing"))
}

pub(super) fn read(
    text: &str,
    is_output: bool,
    slots: &mut BTreeMap<usize, Slot>,
) -> Result<(), String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let index = words.first().and_then(|index| index.parse().ok());
    let argument = index.ok_or("expected the argument's index first")?;
    let slot = slots.entry(argument).or_default();
    let (vector, length, image, rest) = match words[1..] {
        ["buffer", ty, ref rest @ ..] => {
            let parts = ty.strip_suffix(']').and_then(|ty| ty.split_once('['));
            let parts = parts.and_then(|(ty, length)| Some((ty, length.parse().ok()?)));
            let (ty, length) = parts.ok_or_else(|| format!("`{ty}` is not TYPE[LENGTH]"))?;
            (Vector::named(ty)?, length, None, rest)
        }
        ["image", ty, ref rest @ ..] => {
            let (vector, layout) = (Vector::named(ty)?, layout(rest)?);
            (vector, layout.bytes().unwrap_or(u64::MAX) / vector.size(), Some(layout), rest)
        }
        _ if is_output => return Err("only a buffer or an image can be an output".to_owned()),
        ["sampler", ref rest @ ..] => {
            slot.input = Some(HostArgument::Sampler(sampler(rest)?));
            return Ok(());
        }
        [ty, ref values @ ..] => {
            slot.input = Some(HostArgument::Bytes(Vector::named(ty)?.pattern(values, 1)?));
            return Ok(());
        }
        [] => return Err("expected a type after the index".to_owned()),
    };
    let end = rest.iter().position(|word| *word == "tolerance" || word.starts_with("image_"));
    let (values, rest) = rest.split_at(end.unwrap_or(rest.len()));
    let size = length.saturating_mul(vector.size());
    let memory = HostMemory { size: Some(size), image, ..HostMemory::default() };
    if is_output {
        let (pattern, element) = (vector.pattern(values, length)?, vector.element);
        let tolerance = tolerance(rest, element)?;
        let expected = Expected { pattern, size, padded: vector.lanes == 3, tolerance };
        slot.output =
            Some((Output { argument, element, action: Action::Expect(expected) }, memory));
    } else if matches!(values, [only] if is(only, "null")) {
        // This is how a test gives the size of a `local` argument.
        slot.input = Some(HostArgument::Memory(memory));
    } else {
        let data = Data::Repeat(vector.pattern(values, length)?);
        slot.input = Some(HostArgument::Memory(HostMemory { data, ..memory }));
    }
    Ok(())
}

fn layout(words: &[&str]) -> Result<ImageLayout, String> {
    let length = |key| {
        let length = property(words, key)?.parse().ok().filter(|&length| length > 0);
        length.ok_or_else(|| format!("`{key}` takes a positive number"))
    };
    let extent = [length("image_width")?, length("image_height")?, 1];
    let order = property(words, "image_channel_order")?;
    let ty = property(words, "image_channel_data_type")?;
    ImageLayout::named(extent, order, ty).ok_or_else(|| format!("{order} {ty} is no image format"))
}

fn sampler(words: &[&str]) -> Result<u32, String> {
    let normalized = matches!(property(words, "normalized_coords")?, "1" | "true");
    let addressing = property(words, "addressing_mode")?;
    let filter = property(words, "filter_mode")?;
    image::sampler(normalized, addressing, filter)
        .ok_or_else(|| format!("{addressing} {filter} is no sampler"))
}

fn tolerance(words: &[&str], element: Scalar) -> Result<Tolerance, String> {
    let Ok(word) = property(words, "tolerance") else { return Ok(Tolerance::Steps(0)) };
    let tolerance = if element.ty.is_float() && words.last() != Some(&"ulp") {
        parse_float(word).map(|bound| Tolerance::Absolute(bound.to_bits()))
    } else {
        word.parse().ok().map(Tolerance::Steps)
    };
    tolerance.ok_or_else(|| format!("`{word}` is not a tolerance"))
}

pub(super) fn finish(
    slots: BTreeMap<usize, Slot>,
) -> Result<(Vec<HostArgument>, Vec<Output>), String> {
    let (mut arguments, mut outputs) = (Vec::new(), Vec::new());
    for (place, (index, Slot { input, output })) in slots.into_iter().enumerate() {
        if index != place {
            return Err(format!("argument {place} is missing"));
        }
        let (output, memory) = output.unzip();
        arguments.push(match (input, memory) {
            (Some(HostArgument::Memory(input)), Some(memory)) if input.size == memory.size => {
                HostArgument::Memory(input)
            }
            (Some(_), Some(_)) => {
                return Err(format!("argument {index} differs in size between input and output"));
            }
            (input, memory) => {
                input.or(memory.map(HostArgument::Memory)).unwrap_or(HostArgument::Unknown)
            }
        });
        outputs.extend(output);
    }
    Ok((arguments, outputs))
}
