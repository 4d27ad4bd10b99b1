//! Kernels, their arguments, and launches.

use std::rc::Rc;

use kp_ir::{ParamKind, Space};
use kp_launch::{Axis, Extent, Grid};
use kp_report::Defect;

use super::buffers::Buffer;
use super::errors::{Error, Failure};
use super::images::Sampler;
use super::platform::{GROUP_THREADS, LOCAL_BYTES};
use super::programs::Program;
use super::queues::{Queue, Task, events_at};
use super::{Info, Made, Makers, Runtime, Status, Table};
use crate::code::DeviceKernel;
use crate::context::{Misuse, Origin, Work};
use crate::launch::{Argument, Launch};
use crate::serve::{Call, unsigned};

/// A group has at most this many work-items, if the program leaves its size to the driver.
const CHOSEN_GROUP_THREADS: u64 = 256;

pub const CALLS: Table = &[
    ("RetainKernel", |it, call| it.retain::<Kernel>(call)),
    ("ReleaseKernel", |it, call| it.release::<Kernel>(call)),
    ("CreateKernelsInProgram", |it, call| {
        let [program, room, place, count_slot] = call.words();
        let all = it.kernels_of(program)?.to_vec();
        if place != 0 {
            Error::InvalidValue
                .unless(unsigned(room) >= all.len() as u64, "there is no room for all kernels")?;
            for (code, slot) in all.iter().zip((place..).step_by(8)) {
                let handle = it.add_kernel(program, code.clone())?;
                it.put(slot, handle)?;
            }
        }
        it.put(count_slot, all.len() as u32)
    }),
    ("SetKernelArg", set_argument),
    ("GetKernelInfo", |it, call| {
        let (kernel, object) = it.objects.entry::<Kernel>(call.word(0))?;
        let info = match (unsigned(call.word(1)), kernel.code.kernel.required_local_size) {
            (0x1190, _) => Info::text(&kernel.code.name),
            (0x1191, _) => Info::uint(kernel.values.len() as u64),
            (0x1192, _) => Info::uint(object.references),
            (0x1193, _) => Info::word(object.context),
            (0x1194, _) => Info::word(kernel.program),
            (0x1195, Some([x, y, z])) => Info::text(&format!("reqd_work_group_size({x},{y},{z})")),
            (0x1195, None) => Info::text(""),
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 2, info)
    }),
    ("GetKernelArgInfo", argument_info),
    ("GetKernelWorkGroupInfo", |it, call| {
        let kernel = it.objects.get::<Kernel>(call.word(0))?;
        it.own_device(if call.word(1) == 0 { it.device } else { call.word(1) })?;
        let required = kernel.code.kernel.required_local_size;
        let info = match unsigned(call.word(2)) {
            0x11B0 => Info::word(required.map_or(GROUP_THREADS, |it| it.iter().product())),
            0x11B1 => Info::words(&required.unwrap_or([0; 3])),
            0x11B2 => Info::word(kernel.local_bytes()),
            0x11B3 => Info::word(kernel.code.module.target.warp_size.into()),
            0x11B4 => Info::word(0),
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 3, info)
    }),
    ("EnqueueNDRangeKernel", |it, call| it.launch(call, 0x11F0, 6)),
    ("EnqueueTask", |it, call| it.launch(call, 0x11F1, 2)),
    ("GetKernelSubGroupInfo GetKernelSubGroupInfoKHR", |_, _| Err(Error::InvalidOperation.into())),
];

pub const MAKERS: Makers = &[
    (
        "CreateKernel",
        (2, |it, call| {
            let (all, name) = (it.kernels_of(call.word(0))?, it.text(call.word(1))?);
            Error::InvalidValue.unless(call.word(1) != 0, "the name is null")?;
            let code =
                all.iter().find(|it| *it.name == name).ok_or(Error::InvalidKernelName)?.clone();
            it.add_kernel(call.word(0), code)
        }),
    ),
    (
        "CloneKernel",
        (1, |it, call| {
            let kernel = it.objects.get::<Kernel>(call.word(0))?.clone();
            it.add(kernel.program, kernel)
        }),
    ),
];

#[derive(Clone)]
pub struct Kernel<'m> {
    code: Rc<DeviceKernel<'m>>,
    program: u64,
    /// One for each argument.
    values: Vec<Option<Value>>,
}

#[derive(Clone)]
enum Value {
    Bytes(Vec<u8>),
    /// A handle, which may be null.
    Memory(u64),
    Local(u64),
}

impl Kernel<'_> {
    /// That of an argument's first parameter.
    fn kind(&self, index: u64) -> Option<&ParamKind> {
        self.code.kernel.params.iter().find(|it| it.argument as u64 == index).map(|it| &it.kind)
    }

    fn local_bytes(&self) -> u64 {
        let each = self
            .values
            .iter()
            .map(|it| if let Some(Value::Local(bytes)) = it { *bytes } else { 0 });
        each.fold(self.code.prepared().static_shared_bytes, u64::saturating_add)
    }
}

fn set_argument(runtime: &mut Runtime, call: &Call) -> Status {
    let ([handle, index, size, place], objects) = (call.words(), &runtime.objects);
    let (kernel, index) = (objects.get::<Kernel>(handle)?, unsigned(index));
    let argument = kernel.code.kernel.arguments.get(index as usize);
    let argument = argument.ok_or_else(|| {
        Error::InvalidArgumentIndex
            .because(format!("`{}` has no argument {index}", kernel.code.name))
    })?;
    let refuse = |error: Error, why: &str| {
        error.because(format!("argument `{}` of `{}` {why}", argument.name, kernel.code.name))
    };
    let read = |wanted: u64| match place {
        _ if size != wanted => {
            Err(refuse(Error::InvalidArgumentSize, &format!("has {wanted} bytes, not {size}")))
        }
        0 => Err(refuse(Error::InvalidArgumentValue, "is given no value")),
        _ => Ok(runtime.context.process.bytes(place, size)?),
    };
    let object = || read(8).map(|bytes| kp_launch::from_bytes(&bytes));
    let value = match kernel.kind(index) {
        Some(ParamKind::Pointer { space: Space::Local, .. }) => match (place, size) {
            (1.., _) => {
                return Err(refuse(
                    Error::InvalidArgumentValue,
                    "is local memory, and takes only a size",
                ));
            }
            (0, 0) => return Err(refuse(Error::InvalidArgumentSize, "is local memory of 0 bytes")),
            (0, _) => Value::Local(size),
        },
        Some(ParamKind::Pointer { .. }) if place == 0 && size == 8 || object()? == 0 => {
            Value::Memory(0)
        }
        Some(kind @ (ParamKind::Pointer { .. } | ParamKind::Image { .. })) => {
            let wanted =
                if let ParamKind::Image { geometry, .. } = kind { Some(*geometry) } else { None };
            if objects.get::<Buffer>(object()?)?.image.map(|it| it.geometry()) != wanted {
                return Err(refuse(
                    Error::InvalidArgumentValue,
                    "is given another kind of buffer or image",
                ));
            }
            Value::Memory(object()?)
        }
        Some(ParamKind::Sampler) => {
            Value::Bytes(objects.get::<Sampler>(object()?)?.flags().to_le_bytes().into())
        }
        Some(ParamKind::Scalar(_)) | None => Value::Bytes(read(argument.size)?),
    };
    runtime.objects.get_mut::<Kernel>(handle)?.values[index as usize] = Some(value);
    Ok(())
}

fn argument_info(runtime: &mut Runtime, call: &Call) -> Status {
    let (kernel, index) = (runtime.objects.get::<Kernel>(call.word(0))?, unsigned(call.word(1)));
    let argument =
        kernel.code.kernel.arguments.get(index as usize).ok_or(Error::InvalidArgumentIndex)?;
    let info = match (unsigned(call.word(2)), kernel.kind(index)) {
        (0x1196, Some(ParamKind::Pointer { space: Space::Local, .. })) => Info::uint(0x119C),
        (0x1196, Some(ParamKind::Pointer { space: Space::Constant, .. })) => Info::uint(0x119D),
        (0x1196, Some(ParamKind::Pointer { .. } | ParamKind::Image { .. })) => Info::uint(0x119B),
        (0x1196, _) => Info::uint(0x119E),
        (0x1197, Some(ParamKind::Image { writable: false, .. })) => Info::uint(0x11A0),
        (0x1197, Some(ParamKind::Image { readable: false, .. })) => Info::uint(0x11A1),
        (0x1197, Some(ParamKind::Image { .. })) => Info::uint(0x11A2),
        (0x1197, _) => Info::uint(0x11A3),
        (0x1198, _) => Info::text(&argument.type_name),
        // The IR does not keep a pointer's qualifiers.
        (0x1199, Some(ParamKind::Pointer { .. })) => {
            return Err(Error::ArgumentInfoUnavailable.into());
        }
        (0x1199, _) => Info::word(0),
        (0x119A, _) => Info::text(&argument.name),
        _ => return Err(Error::InvalidValue.into()),
    };
    runtime.give(call, 3, info)
}

fn refused(error: Error, why: String) -> Failure {
    Failure::Misuse(
        error,
        Misuse::new(Defect::Launch, format!("the driver refuses this launch: {why}")),
    )
}

/// `local` is what the program gives, if anything.
fn group_size(
    code: &DeviceKernel,
    global: [u64; 3],
    local: Option<[u64; 3]>,
) -> Result<[u64; 3], Failure> {
    let (required, mut room) = (code.kernel.required_local_size, CHOSEN_GROUP_THREADS);
    let local = local.or(required).unwrap_or_else(|| {
        global.map(|size| {
            let own = (1..=room).rfind(|it| size % it == 0).unwrap_or(1);
            room /= own;
            own
        })
    });
    let threads = local.into_iter().fold(1, u64::saturating_mul);
    let is_uneven = (0..3).any(|d| !global[d].is_multiple_of(local[d]));
    let (error, why) = match required {
        Some(required) if required != local => {
            (Error::InvalidGroupSize, format!("is not the required {required:?}"))
        }
        _ if local.iter().any(|&it| it > GROUP_THREADS) => {
            (Error::InvalidItemSize, format!("is over {GROUP_THREADS}"))
        }
        _ if !(1..=GROUP_THREADS).contains(&threads) => {
            (Error::InvalidGroupSize, format!("must have 1 to {GROUP_THREADS} work-items"))
        }
        _ if is_uneven && !code.module.target.allows_partial_groups => {
            (Error::InvalidGroupSize, format!("does not divide the global size {global:?}"))
        }
        _ => return Ok(local),
    };
    Err(refused(error, format!("the local size {local:?} {why}")))
}

impl<'m> Runtime<'m> {
    fn kernels_of(&self, program: u64) -> Result<&[Rc<DeviceKernel<'m>>], Failure> {
        Ok(self
            .objects
            .get::<Program>(program)?
            .kernels
            .as_deref()
            .ok_or(Error::InvalidExecutable)?)
    }

    fn add_kernel(&mut self, program: u64, code: Rc<DeviceKernel<'m>>) -> Made {
        self.add(program, Kernel { values: vec![None; code.kernel.arguments.len()], code, program })
    }

    /// `events` is the index of their first argument. A task has no sizes before them.
    fn launch(&mut self, call: &Call, kind: u64, events: usize) -> Status {
        self.objects.get::<Queue>(call.word(0))?;
        let kernel = self.objects.beside::<Kernel>(call.word(1), call.word(0))?.clone();
        let origin = Origin { name: kernel.code.name.clone(), ..call.origin.clone() };
        let one = Grid {
            dimensions: 1,
            axes: [Axis::UNIT; 3],
            local_size_is_guessed: false,
            cluster_size: None,
        };
        let grid = if events == 2 { Ok(one) } else { self.grid(call, &kernel.code) };
        let task = grid.and_then(|grid| self.task(&kernel, grid));
        // A finding is the kernel's, and not the call's.
        task.and_then(|task| {
            self.enqueue(call, &origin, events_at(call, events), Task { kind, ..task })
        })
        .map_err(|failure| {
            let Failure::Misuse(error, misuse) = failure else { return failure };
            self.context.report(misuse, &origin);
            error.into()
        })
    }

    fn grid(&self, call: &Call, code: &DeviceKernel) -> Result<Grid, Failure> {
        let [_, _, dimensions, offset, global, local] = call.words();
        let dimensions = unsigned(dimensions);
        if !(1..=3).contains(&dimensions) {
            return Err(refused(
                Error::InvalidDimension,
                format!("it has {dimensions} dimensions"),
            ));
        }
        let read = |address: u64, rest: u64| {
            let given = (address != 0).then(|| self.list(dimensions, address)).transpose()?;
            Ok::<_, Failure>(given.map(|it| [0, 1, 2].map(|d| it.get(d).copied().unwrap_or(rest))))
        };
        let global = read(global, 1)?
            .ok_or_else(|| refused(Error::InvalidGlobalSize, "it has no global size".to_owned()))?;
        let offset = read(offset, 0)?.unwrap_or([0; 3]);
        if (0..3).any(|d| offset[d].checked_add(global[d]).is_none()) {
            return Err(refused(
                Error::InvalidGlobalOffset,
                "the global offset is too large".to_owned(),
            ));
        }
        let local = group_size(code, global, read(local, 1)?)?;
        let axes = [0, 1, 2].map(|d| Axis {
            local_size: Some(local[d]),
            extent: Extent::Threads(global[d]),
            offset: Some(offset[d]),
        });
        Ok(Grid {
            dimensions: dimensions as u8,
            axes,
            local_size_is_guessed: false,
            cluster_size: None,
        })
    }

    fn task(&self, kernel: &Kernel<'m>, grid: Grid) -> Result<Task<'m>, Failure> {
        let (mut held, mut arguments) = (Vec::new(), Vec::new());
        for param in &kernel.code.kernel.params {
            arguments.push(match &kernel.values[param.argument] {
                None => {
                    return Err(refused(
                        Error::InvalidArguments,
                        format!("`{}` has not been set", param.name),
                    ));
                }
                Some(Value::Bytes(bytes)) => {
                    let own = &bytes[param.offset as usize..][..param.kind.ty().size(64) as usize];
                    Argument::Bits(kp_launch::from_bytes(own))
                }
                Some(Value::Memory(0)) => Argument::Pointer(0),
                &Some(Value::Memory(handle)) => {
                    held.push(handle);
                    Argument::Window(self.objects.get::<Buffer>(handle)?.window())
                }
                &Some(Value::Local(bytes)) => Argument::Local(bytes),
            });
        }
        let bytes = kernel.local_bytes();
        if bytes > LOCAL_BYTES {
            return Err(refused(
                Error::OutOfResources,
                format!("it needs {bytes} bytes of local memory, and the device has {LOCAL_BYTES}"),
            ));
        }
        // Since OpenCL 2.1, a launch may be empty.
        let is_empty = grid.axes.iter().any(|it| it.extent == Extent::Threads(0));
        let launch = Launch { kernel: kernel.code.clone(), grid, shared_bytes: 0, arguments };
        Ok(Task { work: (!is_empty).then_some(Work::Launch(launch)), held, ..Task::default() })
    }
}
