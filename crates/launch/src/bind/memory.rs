//! Makes one buffer of each set of arguments that overlap, and fills in its contents.

use std::sync::Arc;

use kp_ir::{Kernel, ParamKind, Space};
use kp_report::Assumption;

use super::arguments::{Alias, Given};
use super::is_memory;
use crate::{Binding, Buffer, BufferState, Contents, Data, Error, HostMemory, Origin, Setup};

/// The part of an allocation that one parameter points to.
struct Part {
    param: usize,
    start: u64,
    memory: HostMemory,
}

impl Part {
    fn end(&self) -> Option<u64> {
        self.memory.size.map(|size| self.start.saturating_add(size))
    }
}

pub(super) fn lay_out(
    given: Vec<Given>,
    kernel: &Kernel,
    available: u64,
    assumptions: &mut Vec<Assumption>,
) -> Result<(Vec<Binding>, Vec<Buffer>), Error> {
    let mut bindings = vec![Binding::Free; given.len()];
    let mut parts = Vec::new();
    for (param, given) in given.into_iter().enumerate() {
        let mut add = |memory: HostMemory| {
            parts.push(Part { param, start: memory.within.map_or(0, |(_, at)| at), memory });
        };
        match given {
            Given::Nothing if is_memory(&kernel.params[param].kind) => add(HostMemory::default()),
            Given::Nothing => {}
            Given::Bits(bits) => bindings[param] = Binding::Bits(bits),
            Given::Null => bindings[param] = Binding::Null,
            Given::Memory(memory) => add(memory),
        }
    }
    let filled = parts.iter().filter(|part| has_bytes(&part.memory.data));
    let needed = filled.filter_map(|part| part.memory.size).fold(0, u64::saturating_add);
    if needed > available {
        return Err(Error::Memory { needed, available });
    }
    let mut buffers = Vec::new();
    for set in overlapping(parts) {
        let start = set[0].start;
        for part in &set {
            bindings[part.param] = Binding::Buffer {
                index: buffers.len(),
                offset: (part.start - start).saturating_add(part.memory.pointer_at),
            };
        }
        if set.iter().any(|part| (part.start, part.end()) != (start, set[0].end())) {
            let names = set.iter().map(|part| kernel.params[part.param].name.clone());
            assumptions.push(Assumption::SharedBounds(names.collect()));
        }
        buffers.push(join(&set, kernel)?);
    }
    Ok((bindings, buffers))
}

fn has_bytes(data: &Data) -> bool {
    !matches!(data, Data::Arbitrary | Data::Uninitialized)
}

/// Sets of parts that share bytes, each sorted by start, in the order of their first parameters.
fn overlapping(mut parts: Vec<Part>) -> Vec<Vec<Part>> {
    parts.sort_by_key(|part| part.memory.within);
    let mut sets: Vec<Vec<Part>> = Vec::new();
    for part in parts {
        let allocation = |part: &Part| part.memory.within.map(|(allocation, _)| allocation);
        let touches = |earlier: &Part| {
            allocation(earlier).is_some()
                && allocation(earlier) == allocation(&part)
                && earlier.end().is_none_or(|end| end > part.start || earlier.start == part.start)
        };
        match sets.last_mut().filter(|set| set.iter().any(touches)) {
            Some(set) => set.push(part),
            None => sets.push(vec![part]),
        }
    }
    sets.sort_by_key(|set| set.iter().map(|part| part.param).min());
    sets
}

fn join(set: &[Part], kernel: &Kernel) -> Result<Buffer, Error> {
    let start = set[0].start;
    let param = &kernel.params[set.iter().fold(usize::MAX, |first, part| first.min(part.param))];
    let end = set.iter().try_fold(start, |end, part| Some(end.max(part.end()?)));
    let size = end.map(|end| end - start);
    let is_local = matches!(param.kind, ParamKind::Pointer { space: Space::Local, .. });
    let contents = match (set, size) {
        _ if is_local || set.iter().all(|part| part.memory.data == Data::Uninitialized) => {
            Contents::Uninitialized
        }
        (_, None) => Contents::Arbitrary,
        _ if !set.iter().all(|part| has_bytes(&part.memory.data)) => Contents::Arbitrary,
        ([only], Some(_)) => Contents::Bytes(bytes(only, kernel)?),
        (_, Some(size)) => {
            let mut all = vec![0; size as usize];
            for part in set {
                let (at, bytes) = ((part.start - start) as usize, bytes(part, kernel)?);
                all[at..at + bytes.len()].copy_from_slice(&bytes);
            }
            Contents::Bytes(Arc::new(all))
        }
    };
    // The executor finds an image's pixels from the start of its buffer.
    let mut images = set.iter().filter_map(|part| Some((part.start, part.memory.image?)));
    let (name, image) = (param.name.clone(), images.clone().next().map(|it| it.1));
    if images.any(|(at, own)| at != start || Some(own) != image) {
        return Err(Error::argument(
            &name,
            "an image that shares its memory in this way has no model",
        ));
    }
    let mut states = set.iter().map(|part| part.memory.state);
    let state = states.find(|&state| state != BufferState::Live).unwrap_or_default();
    Ok(Buffer { name, size: size.into(), contents, origin: Origin::Open, image, state })
}

fn bytes(part: &Part, kernel: &Kernel) -> Result<Arc<Vec<u8>>, Error> {
    let size = part.memory.size.unwrap_or(0) as usize;
    let unfit = |length: &str| {
        let message = format!("its size is {size} bytes, but its data has {length}");
        Error::argument(&kernel.params[part.param].name, message)
    };
    let bytes = match &part.memory.data {
        Data::Arbitrary | Data::Uninitialized => Arc::new(vec![0; size]),
        Data::Bytes(bytes) => Arc::clone(bytes),
        Data::Repeat(pattern) => {
            let mut bytes = pattern.repeat(size.div_ceil(pattern.len().max(1)));
            bytes.truncate(size);
            Arc::new(bytes)
        }
        Data::File(path) => match kp_files::read_bytes(path, size as u64) {
            Err(kp_files::Error::TooLarge { .. }) => return Err(unfit("more")),
            bytes => Arc::new(bytes?),
        },
    };
    if bytes.len() != size {
        return Err(unfit(&bytes.len().to_string()));
    }
    Ok(bytes)
}

/// Gives a pointer's buffer so many more bytes before its start.
pub(super) fn extend_downwards(
    setup: &mut Setup,
    Alias { pointer, bytes, .. }: Alias,
    kernel: &Kernel,
) -> Result<(), Error> {
    let refuse = |why| Err(Error::argument(&kernel.params[pointer.0].name, why));
    let Binding::Buffer { index: buffer, .. } = setup.bindings[pointer.0] else {
        return refuse("--alias takes a pointer to a buffer");
    };
    if bytes > 0 && matches!(setup.buffers[buffer].contents, Contents::Bytes(_)) {
        return refuse("an alias with an offset takes a buffer's size, not its contents");
    }
    let size = &mut setup.buffers[buffer].size;
    *size = size.bytes().map(|size| size.saturating_add(bytes)).into();
    for binding in &mut setup.bindings {
        if let Binding::Buffer { index, offset } = binding
            && *index == buffer
        {
            *offset = offset.saturating_add(bytes);
        }
    }
    Ok(())
}

/// What a proof takes for granted about the pointers that come from outside.
pub fn pointer_assumption(setup: &Setup, kernel: &Kernel) -> Option<Assumption> {
    let mut sharers = vec![Vec::new(); setup.buffers.len()];
    for (binding, param) in setup.bindings.iter().zip(&kernel.params) {
        if let Binding::Buffer { index, .. } = binding {
            sharers[*index].push(param.name.clone());
        }
    }
    let mut buffers = setup.each_buffer();
    sharers.retain(|_| buffers.next().is_some_and(|(id, _)| setup.origin_of(id) != Origin::Fixed));
    (!sharers.is_empty()).then_some(Assumption::Pointers(sharers))
}

pub(super) fn contents_assumption(setup: &Setup) -> Option<Assumption> {
    let given = setup.buffers.iter().filter(|it| matches!(it.contents, Contents::Bytes(_)));
    let names: Vec<_> = given.map(|buffer| buffer.name.clone()).collect();
    (!names.is_empty()).then_some(Assumption::GivenContents(names))
}
