//! Works out what a launch gives for each parameter, by position or by name.

use std::sync::Arc;

use kp_ir::{Kernel, Param, ParamId, ParamKind, Scalar, Space, Type};

use super::is_memory;
use crate::number::{from_bytes, parse_scalar, size_of};
use crate::{
    BufferState, Data, Error, HostArgument, HostMemory, ImageLayout, Launch, NamedBuffer, Output,
    Positional, alias_target, npy,
};

/// What the launch says of one parameter.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Given {
    Nothing,
    Bits(u64),
    Null,
    Memory(HostMemory),
}

/// `pointer` points `bytes` bytes past `base`.
#[derive(Clone, Copy)]
pub(super) struct Alias {
    pub pointer: ParamId,
    pub base: ParamId,
    pub bytes: u64,
}

/// Those that name two of this kernel's parameters, or one twice.
pub(super) fn aliases(launch: &Launch, kernel: &Kernel) -> Vec<Alias> {
    let named = launch.aliases.iter().filter_map(|(name, target)| {
        let (base, bytes) = alias_target(target);
        Some(Alias { pointer: kernel.param(name)?, base: kernel.param(base)?, bytes })
    });
    named.collect()
}

const SAMPLER: Scalar = Scalar { ty: Type::I32, signed: false };

/// One entry for each of the kernel's `params`, and the launch's outputs.
pub(super) fn gather(
    launch: &Launch,
    aliases: &[Alias],
    kernel: &Kernel,
    available: u64,
) -> Result<(Vec<Given>, Vec<Output>), Error> {
    let mut outputs = launch.outputs.clone();
    let host = match &launch.positional {
        Positional::None => vec![HostArgument::Unknown; kernel.arguments.len()],
        Positional::All(arguments) => arguments.clone(),
        Positional::ByKind { scalars, arrays } => interleave(kernel, [scalars, arrays])?,
        Positional::Sim(text) => text.read(kernel, available, &mut outputs)?,
    };
    let (given, wanted) = (host.len(), kernel.arguments.len());
    if given != wanted {
        return Err(Error::ArgumentCount { what: "arguments", given, wanted });
    }
    let each = |param: &Param| {
        let argument = &kernel.arguments[param.argument];
        let given = match &host[param.argument] {
            HostArgument::Members(members) => {
                let own = kernel.params.iter().filter(|it| it.argument == param.argument);
                let member = own
                    .clone()
                    .position(|it| it.name == param.name)
                    .filter(|_| own.count() == members.len());
                let alone = Param { offset: 0, ..param.clone() };
                member.map_or(Err("but the launch gives other members".to_owned()), |index| {
                    from_host(&members[index], &alone, 8)
                })
            }
            whole => from_host(whole, param, argument.size),
        };
        given.map_err(|message| {
            Error::argument(
                &argument.name,
                format!("its type is {}, {message}", argument.type_name),
            )
        })
    };
    let mut given = kernel.params.iter().map(each).collect::<Result<Vec<_>, _>>()?;
    for (name, text) in &launch.values {
        set_values(&mut given, kernel, name, text).map_err(|why| Error::argument(name, why))?;
    }
    for (name, buffer) in &launch.buffers {
        if let Some(ParamId(index)) = kernel.param(name) {
            let mut new = from_flag(buffer, &kernel.params[index], available)?;
            // Another size does not move a pointer away from those that it shares memory with.
            if let (Given::Memory(old), Given::Memory(new)) = (&given[index], &mut new)
                && new.data == Data::Arbitrary
            {
                new.within = old.within;
            }
            given[index] = new;
        }
    }
    share_among_aliases(&mut given, aliases, kernel)?;
    Ok((given, outputs))
}

/// Merges the list of scalars and the list of arrays into the order of the signature.
fn interleave(
    kernel: &Kernel,
    lists: [&Option<Vec<HostArgument>>; 2],
) -> Result<Vec<HostArgument>, Error> {
    let mut all = vec![HostArgument::Unknown; kernel.arguments.len()];
    let is_array = |index: usize| {
        let mut params = kernel.params.iter().filter(|param| param.argument == index);
        params.any(|param| is_memory(&param.kind) && param.name == kernel.arguments[index].name)
    };
    for (list, (arrays, what)) in lists.into_iter().zip([(false, "scalars"), (true, "arrays")]) {
        let Some(list) = list else { continue };
        let places: Vec<_> = (0..all.len()).filter(|&index| is_array(index) == arrays).collect();
        if places.len() != list.len() {
            return Err(Error::ArgumentCount { what, given: list.len(), wanted: places.len() });
        }
        places.into_iter().zip(list).for_each(|(index, value)| all[index] = value.clone());
    }
    Ok(all)
}

fn from_host(host: &HostArgument, param: &Param, size: u64) -> Result<Given, String> {
    let is_local = matches!(param.kind, ParamKind::Pointer { space: Space::Local, .. });
    match (host, &param.kind) {
        (HostArgument::Unknown, _) => Ok(Given::Nothing),
        (HostArgument::Members(_), _) => Err("but the launch gives members of a member".to_owned()),
        (_, ParamKind::Pointer { .. }) if !is_local && is_null(host) => Ok(Given::Null),
        (HostArgument::Bytes(bytes), _) if bytes.len() as u64 != size => {
            Err(format!("of {size} bytes, but the launch gives {} bytes", bytes.len()))
        }
        (HostArgument::Number(bytes), _) if bytes.iter().skip(size as usize).any(|&b| b != 0) => {
            Err(format!("of {size} bytes, but the launch gives a wider value"))
        }
        (HostArgument::Bytes(bytes) | HostArgument::Number(bytes), kind) => {
            let rest = bytes.get(param.offset as usize..).unwrap_or_default();
            let bits = |scalar| from_bytes(&rest[..rest.len().min(size_of(scalar))]);
            match kind {
                ParamKind::Scalar(scalar) => Ok(Given::Bits(bits(*scalar) & scalar.ty.mask())),
                ParamKind::Sampler => Ok(Given::Bits(bits(SAMPLER))),
                // A pointer inside a struct is an address of which nothing more is known.
                ParamKind::Pointer { .. } if param.name.contains('.') => Ok(Given::Nothing),
                ParamKind::Pointer { .. } | ParamKind::Image { .. } => {
                    Err("but the launch gives a scalar".to_owned())
                }
            }
        }
        (HostArgument::Null, ParamKind::Pointer { .. }) => Ok(Given::Null),
        (HostArgument::Null, _) => Err("but the launch gives a null pointer".to_owned()),
        (HostArgument::Sampler(flags), ParamKind::Sampler) => Ok(Given::Bits((*flags).into())),
        (HostArgument::Sampler(_), _) => Err("but the launch gives a sampler".to_owned()),
        (HostArgument::Memory(_), ParamKind::Scalar(_) | ParamKind::Sampler) => {
            Err("but the launch gives a buffer".to_owned())
        }
        (HostArgument::Memory(memory), _) if memory.is_local == Some(!is_local) => {
            Err("but the launch gives memory of another address space".to_owned())
        }
        (HostArgument::Memory(memory), ParamKind::Pointer { .. }) if memory.image.is_some() => {
            Err("but the launch gives an image".to_owned())
        }
        (HostArgument::Memory(memory), _) => Ok(Given::Memory(memory.clone())),
    }
}

/// `clSetKernelArg` takes a null buffer as a handle of zeros, or as no value, like local memory.
fn is_null(host: &HostArgument) -> bool {
    match host {
        HostArgument::Number(bytes) => *bytes == [0; 8],
        HostArgument::Memory(memory) => memory.is_local == Some(true) && memory.size == Some(8),
        _ => false,
    }
}

/// `--arg`: one parameter, or with a list of values all those of a vector or struct argument.
fn set_values(given: &mut [Given], kernel: &Kernel, name: &str, text: &str) -> Result<(), String> {
    let is_named =
        |param: &Param| param.name == name || kernel.arguments[param.argument].name == name;
    let targets: Vec<_> =
        given.iter_mut().zip(&kernel.params).filter(|(_, p)| is_named(p)).collect();
    let words: Vec<_> = text.split(',').map(str::trim).collect();
    if !targets.is_empty() && targets.len() != words.len() {
        let names: Vec<_> = targets.iter().map(|(_, param)| param.name.as_str()).collect();
        return Err(format!("give one value for each of {}", names.join(", ")));
    }
    for ((given, param), word) in targets.into_iter().zip(words) {
        *given = match (&param.kind, word) {
            (ParamKind::Scalar(_) | ParamKind::Sampler, "*") => Given::Nothing,
            (ParamKind::Scalar(scalar), _) => Given::Bits(parse_scalar(*scalar, word)?),
            (ParamKind::Sampler, _) => Given::Bits(parse_scalar(SAMPLER, word)?),
            (ParamKind::Pointer { .. }, "null" | "NULL" | "nullptr") => Given::Null,
            (ParamKind::Pointer { .. } | ParamKind::Image { .. }, _) => {
                return Err(format!("`{}` is not a scalar; use --buffer", param.name));
            }
        };
    }
    Ok(())
}

fn from_flag(buffer: &NamedBuffer, param: &Param, available: u64) -> Result<Given, Error> {
    let refuse = |why: &str| Error::argument(&param.name, why);
    let mut memory = HostMemory::default();
    match (buffer, &param.kind) {
        (_, ParamKind::Scalar(_) | ParamKind::Sampler) => {
            return Err(refuse("it is not a pointer; use --arg"));
        }
        (NamedBuffer::Any, _) => {}
        (NamedBuffer::Null, ParamKind::Pointer { .. }) => return Ok(Given::Null),
        (NamedBuffer::Bytes(size), ParamKind::Pointer { .. }) => memory.size = Some(*size),
        (NamedBuffer::Freed, ParamKind::Pointer { .. }) => memory.state = BufferState::Freed,
        (NamedBuffer::Host, ParamKind::Pointer { .. }) => memory.state = BufferState::Host,
        (
            NamedBuffer::Null | NamedBuffer::Freed | NamedBuffer::Host | NamedBuffer::Bytes(_),
            ParamKind::Image { .. },
        ) => {
            return Err(refuse("it is an image; give WxH, WxHxD or FILE.npy"));
        }
        (NamedBuffer::Image(_), ParamKind::Pointer { .. }) => {
            return Err(refuse("it is not an image; give its size in bytes"));
        }
        (NamedBuffer::Image(extent), ParamKind::Image { .. }) => {
            memory.image = ImageLayout::named(*extent, "RGBA", "FLOAT");
            memory.size = memory.image.and_then(|image| image.bytes());
        }
        (NamedBuffer::Npy(_), ParamKind::Pointer { space: Space::Local, .. }) => {
            return Err(refuse("the host cannot fill local memory; give its size in bytes"));
        }
        (NamedBuffer::Npy(path), kind) => {
            let array = npy::read(path, available)?;
            if let ParamKind::Image { geometry, .. } = kind {
                let unfit = || refuse("the array's shape or type is not that of such an image");
                memory.image = Some(array.image(*geometry).ok_or_else(unfit)?);
            }
            if let ParamKind::Pointer { shape, .. } = kind {
                array.check_elements(shape).map_err(|why| refuse(&why))?;
            }
            memory.size = Some(array.bytes.len() as u64);
            memory.data = Data::Bytes(Arc::new(array.bytes));
        }
    }
    Ok(Given::Memory(memory))
}

/// Places all pointers that `--alias` joins in one allocation.
fn share_among_aliases(
    given: &mut [Given],
    aliases: &[Alias],
    kernel: &Kernel,
) -> Result<(), Error> {
    let mut class: Vec<usize> = (0..given.len()).collect();
    let (mut joined, mut shifts) = (Vec::new(), vec![0i128; given.len()]);
    for &Alias { pointer: ParamId(a), base: ParamId(b), bytes } in aliases {
        let (from, to, step) = (class[a], class[b], shifts[b] + i128::from(bytes) - shifts[a]);
        if from == to && step != 0 {
            let name = &kernel.params[a].name;
            return Err(Error::argument(name, "its aliases put it in two places"));
        }
        for (class, shift) in class.iter_mut().zip(&mut shifts).filter(|(c, _)| **c == from) {
            (*class, *shift) = (to, *shift + step);
        }
        joined.extend([a, b]);
    }
    let sharing = |index: usize| match kernel.params[index].kind {
        ParamKind::Pointer { space, .. } => Some(space == Space::Local),
        ParamKind::Scalar(_) | ParamKind::Image { .. } | ParamKind::Sampler => None,
    };
    let start = |index: usize| {
        let lowest = (0..class.len())
            .filter(|&other| class[other] == class[index])
            .map(|other| shifts[other])
            .min();
        u64::try_from(shifts[index] - lowest.unwrap_or(0)).unwrap_or(u64::MAX)
    };
    // Each size then counts from the lowest of the aliases.
    let mut before = given.to_vec();
    for (index, given) in before.iter_mut().enumerate() {
        if let Given::Memory(memory) = given {
            memory.size = memory.size.map(|size| size.saturating_add(start(index)));
        }
    }
    for &index in &joined {
        let refuse = |why| Err(Error::argument(&kernel.params[index].name, why));
        let mut memory: Option<HostMemory> = None;
        for &other in joined.iter().filter(|&&other| class[other] == class[index]) {
            if sharing(index).is_none() || sharing(other).is_some_and(|s| Some(s) != sharing(index))
            {
                return refuse("--alias takes two pointers to the same kind of memory");
            }
            match (&before[other], &memory) {
                (Given::Null, _) => return refuse("a null pointer has no alias"),
                (Given::Memory(new), Some(old)) if new.size != old.size => {
                    return refuse("its aliases are given different sizes");
                }
                (Given::Memory(new), Some(old)) if new.data == Data::Arbitrary || new == old => {}
                (Given::Memory(_), Some(old)) if old.data != Data::Arbitrary => {
                    return refuse("its aliases are given different contents");
                }
                (Given::Memory(new), _) => memory = Some(new.clone()),
                (Given::Nothing | Given::Bits(_), _) => {}
            }
        }
        let mut memory = memory.unwrap_or_default();
        if start(index) > 0 && memory.data != Data::Arbitrary {
            return refuse("an alias with an offset takes a buffer's size, not its contents");
        }
        memory.size = memory.size.map(|size| size.saturating_sub(start(index)));
        // Counting down from the top keeps clear of the allocations that a launch file numbers.
        memory.within.get_or_insert((u64::MAX - class[index] as u64, start(index)));
        given[index] = Given::Memory(memory);
    }
    Ok(())
}

/// The flags that would make the launch concrete.
pub(super) fn missing(given: &[Given], kernel: &Kernel) -> Vec<String> {
    let open = given.iter().zip(&kernel.params).filter(|(given, _)| **given == Given::Nothing);
    open.map(|(_, Param { name, kind, .. })| match kind {
        ParamKind::Scalar(_) | ParamKind::Sampler => format!("--arg {name}=VALUE"),
        ParamKind::Pointer { .. } => format!("--buffer {name}=BYTES"),
        ParamKind::Image { .. } => format!("--buffer {name}=WxH"),
    })
    .collect()
}
