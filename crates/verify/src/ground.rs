//! Takes the host's values out of a defect's launch, so that `run` can repeat it on the kernel alone.

use kp_host::Held;
use kp_ir::ParamKind;
use kp_launch::{
    Binding, BufferId, Cell, Contents, Length, Memory, ParamId, Setup, Storage, Witness,
    show_scalar,
};

use crate::subject::Subject;

/// A launch of [`Subject::plain`].
pub struct Grounded {
    pub setup: Setup,
    pub witness: Witness,
    /// Flags can say where each pointer points.
    pub is_repeatable: bool,
    /// The values of the host's own variables, such as `n = 1`.
    pub host_values: Vec<String>,
}

pub fn ground(subject: &Subject, mut witness: Witness) -> Grounded {
    let mut setup = subject.setup.with_lengths_of(&witness);
    let Some(host) = subject.host else {
        return Grounded { setup, witness, is_repeatable: true, host_values: Vec::new() };
    };
    let (values, own) = (&host.launch.shape.values, subject.plain.kernels[0].params.len());
    let bits = |id: ParamId| match subject.setup.bindings[id.0] {
        Binding::Bits(bits) => bits,
        Binding::Free | Binding::Null | Binding::Buffer { .. } => {
            witness.arguments.get(&id).copied().unwrap_or(0)
        }
    };
    let mut is_repeatable = values.prelude.variables.is_empty();
    for &(ParamId(pointer), bytes) in &values.prelude.shifts {
        if let Binding::Buffer { offset, .. } = &mut setup.bindings[pointer] {
            let moved = offset.checked_add_signed(bits(bytes).cast_signed());
            (*offset, is_repeatable) = (moved.unwrap_or(0), is_repeatable && moved.is_some());
        }
    }
    let renamed = values.renamed.iter().map(|it| &it.0);
    let named = renamed.chain(&host.launch.variables).filter_map(|&id| {
        let param = &subject.kernel().params[id.0];
        let ParamKind::Scalar(scalar) = param.kind else { return None };
        Some(format!("{} = {}", param.name, show_scalar(scalar, bits(id))))
    });
    let mut host_values: Vec<_> = named.collect();
    let lengths = subject.setup.buffers.iter().zip(&setup.buffers).filter_map(|(before, now)| {
        matches!(before.size, Length::Param(_)).then_some(format!(
            "{} of {} bytes",
            now.name,
            now.size.bytes()?
        ))
    });
    host_values.extend(lengths);
    for (index, buffer) in setup.buffers.iter_mut().enumerate() {
        let is_the_host_s = host.memory.buffers.iter().any(|held| matches!((held, &buffer.contents), (Held::Bytes(a), Contents::Bytes(b)) if std::sync::Arc::ptr_eq(a, b)));
        if is_the_host_s
            && let Contents::Bytes(bytes) =
                std::mem::replace(&mut buffer.contents, Contents::Arbitrary)
        {
            witness.memory.insert(Storage::Buffer(BufferId(index)), cells(&bytes));
        }
    }
    for (id, held) in &host.memory.variables {
        if let Held::Bytes(bytes) = held {
            witness.memory.insert(Storage::Variable(*id), cells(bytes));
        }
    }
    setup.bindings.truncate(own);
    setup.origins.truncate(own);
    witness.arguments.retain(|id, _| id.0 < own);
    Grounded { setup, witness, is_repeatable, host_values }
}

fn cells(bytes: &[u8]) -> Memory {
    let cell = |(word, offset): (&[u8], i64)| Cell {
        offset,
        size: word.len() as u8,
        bits: kp_launch::from_bytes(word),
    };
    let cells = bytes.chunks(4).zip((0..).step_by(4)).map(cell).filter(|cell| cell.bits != 0);
    Memory { cells: cells.collect(), ..Memory::default() }
}
