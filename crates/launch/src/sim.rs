//! Arguments as Oclgrind's `.sim` files describe them, which takes the kernel's signature to read.

use std::sync::Arc;

use kp_ir::{BinaryOp, Kernel, Param, ParamKind, Scalar, Space, eval};

use crate::number::{
    integer_value, parse_float, parse_integer, push_bytes, scalar_name, scalar_named, size_of,
};
use crate::{Action, Data, Dims, Error, HostArgument, Output};

/// The text that describes the arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arguments {
    text: Arc<str>,
    first_line: usize,
}

/// Reads a `.sim` file word by word.
pub struct Words<'t> {
    rest: &'t str,
    pub line: usize,
}

impl<'t> Words<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { rest: text, line: 1 }
    }

    /// All that is left of the file.
    pub fn arguments(&self) -> Arguments {
        Arguments { text: self.rest.into(), first_line: self.line }
    }

    /// The next word, `<` or `>`.
    fn next(&mut self) -> Option<&'t str> {
        loop {
            let trimmed = self.rest.trim_start();
            self.line += self.rest[..self.rest.len() - trimmed.len()].matches('\n').count();
            self.rest = trimmed;
            if !trimmed.starts_with('#') {
                break;
            }
            self.rest = trimmed.trim_start_matches(|c| c != '\n' && c != '\r');
        }
        let ends = |c: char| c.is_whitespace() || matches!(c, '#' | '<' | '>');
        let length = self.rest.find(ends).map_or(self.rest.len(), |at| at.max(1));
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    pub fn expect(&mut self, what: &str) -> Result<&'t str, String> {
        self.next().ok_or_else(|| format!("the file ends where {what} should be"))
    }

    pub fn sizes(&mut self, what: &str) -> Result<Dims, String> {
        let mut number = || {
            let word = self.expect(what)?;
            word.parse().map_err(|_| format!("{what} has three numbers, and `{word}` is not one"))
        };
        Dims::known(&[number()?, number()?, number()?])
    }
}

#[derive(Default)]
struct Header<'t> {
    size: Option<u64>,
    element: Option<Scalar>,
    initializer: Option<&'t str>,
    dump: bool,
    hex: bool,
}

impl Arguments {
    /// One value for each argument of `kernel`. Each `dump` is added to `outputs`.
    pub(crate) fn read(
        &self,
        kernel: &Kernel,
        mut available: u64,
        outputs: &mut Vec<Output>,
    ) -> Result<Vec<HostArgument>, Error> {
        let mut words = Words { rest: &self.text, line: self.first_line };
        let mut arguments = Vec::new();
        for (index, argument) in kernel.arguments.iter().enumerate() {
            let param = kernel.params.iter().find(|param| param.argument == index);
            let fault =
                |line, why| Error::syntax(line, format!("argument `{}`: {why}", argument.name));
            let header = header(&mut words).map_err(|why| fault(words.line, why))?;
            let needed = header.size.unwrap_or(0);
            available = available.checked_sub(needed).ok_or(Error::Memory { needed, available })?;
            let element = header.element.or(param.and_then(declared_element));
            let value = value(&header, element, param, &mut words);
            arguments.push(value.map_err(|why| fault(words.line, why))?);
            if let Some(element) = element.filter(|_| header.dump) {
                let action = Action::Dump { hex: header.hex };
                outputs.push(Output { argument: index, element, action });
            }
        }
        match words.next() {
            None => Ok(arguments),
            Some(word) => Err(Error::syntax(
                words.line,
                format!("`{word}` follows the last of the kernel's {} arguments", arguments.len()),
            )),
        }
    }
}

fn declared_element(param: &Param) -> Option<Scalar> {
    match &param.kind {
        ParamKind::Scalar(scalar) => Some(*scalar),
        ParamKind::Pointer { shape, .. } => shape.scalar.or(scalar_named("uchar")),
        ParamKind::Sampler => scalar_named("uint"),
        ParamKind::Image { .. } => None,
    }
}

fn header<'t>(words: &mut Words<'t>) -> Result<Header<'t>, String> {
    let opening = words.expect("its `<size=...>`")?;
    if opening != "<" {
        return Err(format!("expected `<size=...>`, found `{opening}`"));
    }
    let mut header = Header::default();
    loop {
        let word = words.expect("`>`")?;
        let repeated = match word.split_once('=').unwrap_or((word, "")) {
            (">", _) => return Ok(header),
            ("size", size) => {
                let size = size.parse().map_err(|_| format!("`{word}` is not a size in bytes"))?;
                header.size.replace(size).is_some()
            }
            ("fill" | "range" | "noinit" | "null", _) => header.initializer.replace(word).is_some(),
            ("dump", "") => std::mem::replace(&mut header.dump, true),
            ("hex", "") => std::mem::replace(&mut header.hex, true),
            ("ro" | "wo", "") => false,
            _ => {
                let element = scalar_named(word).ok_or_else(|| format!("`{word}` is not known"))?;
                header.element.replace(element).is_some()
            }
        };
        if repeated {
            return Err(format!("`{word}` conflicts with an earlier word"));
        }
    }
}

fn value(
    header: &Header,
    element: Option<Scalar>,
    param: Option<&Param>,
    words: &mut Words,
) -> Result<HostArgument, String> {
    let space = param.and_then(|param| match param.kind {
        ParamKind::Pointer { space, .. } if !param.name.contains('.') => Some(space),
        _ => None,
    });
    let is_null = header.initializer == Some("null");
    if header.dump && (is_null || space.is_none_or(|space| space == Space::Local)) {
        return Err("only a global or constant buffer can be dumped".to_owned());
    }
    if is_null {
        return Ok(HostArgument::Null);
    }
    let size = header.size.ok_or("`size=` is missing")?;
    if space == Some(Space::Local) || space.is_some() && header.initializer == Some("noinit") {
        return Ok(HostArgument::buffer(Some(size), Data::Uninitialized));
    }
    let element = element.ok_or("a .sim file cannot describe it")?;
    let width = size_of(element) as u64;
    if size % width != 0 {
        return Err(format!("{size} bytes are not a whole number of {}", scalar_name(element)));
    }
    let number = |word: &str| number(word, element, header.hex);
    let mut bytes = Vec::with_capacity(size as usize);
    let mut push = |bits| push_bytes(&mut bytes, element, bits);
    match header.initializer.map(|word| word.split_once('=').unwrap_or((word, ""))) {
        None => {
            (0..size / width).try_for_each(|_| number(words.expect("a value")?).map(&mut push))?
        }
        Some(("fill", word)) => {
            std::iter::repeat_n(number(word)?, (size / width) as usize).for_each(push)
        }
        Some(("range", range)) => {
            let numbers = range.split(':').map(number).collect::<Result<Vec<_>, _>>()?;
            let [first, step, last] = numbers[..] else {
                return Err("a range is START:STEP:END".to_owned());
            };
            if range_length(element, [first, step, last]) != Some(size / width) {
                return Err(format!("the range {range} does not have {} values", size / width));
            }
            let add = if element.ty.is_float() { BinaryOp::FAdd } else { BinaryOp::Add };
            let values = std::iter::successors(Some(first), |&bits| {
                Some(eval::binary(add, element.ty, bits, step))
            });
            values.take((size / width) as usize).for_each(push);
        }
        Some((word, _)) => return Err(format!("`{word}` is only for buffers")),
    }
    Ok(match space {
        Some(_) => HostArgument::buffer(Some(size), Data::Bytes(Arc::new(bytes))),
        None => HostArgument::Bytes(bytes),
    })
}

fn range_length(element: Scalar, range: [u64; 3]) -> Option<u64> {
    if element.ty.is_float() {
        let [first, step, last] = range.map(|bits| eval::float_value(element.ty, bits));
        return Some((((last - first) / step).round() + 1.0) as u64);
    }
    let [first, step, last] = range.map(|bits| integer_value(element, bits));
    // An unsigned range counts down with a step that wraps.
    let step = if last < first && step > 0 { step - (1 << element.ty.bits()) } else { step };
    ((last - first).checked_div(step)? + 1).try_into().ok()
}

fn number(word: &str, element: Scalar, hex: bool) -> Result<u64, String> {
    let ty = element.ty;
    let bits = if ty.is_float() {
        parse_float(word).map(|value| eval::float_bits(ty, value))
    } else {
        let fits = eval::integer_range(ty, true).0..=ty.mask().into();
        let value = parse_integer(word, if hex { 16 } else { 10 });
        value.filter(|value| fits.contains(value)).map(|value| value as u64 & ty.mask())
    };
    bits.ok_or_else(|| format!("`{word}` is not a value of type {}", scalar_name(element)))
}
