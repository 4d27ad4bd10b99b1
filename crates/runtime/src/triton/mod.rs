//! The requests of `python/kernelproof/triton`: launches of Triton kernels on PyTorch's tensors.

mod observed;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use kp_ir::Arch;
use kp_launch::{Axis, Extent, Grid};
use kp_report::{Defect, Verdict};
use kp_triton::{Argument, Family, Kernel, Layout, Parameter, Span, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::observed::Observations;
use crate::code::DeviceKernel;
use crate::context::{Context, Misuse, Origin, Work};
use crate::launch::{self, Launch, Window};
use crate::order::StreamId;
use crate::protocol::Reply;
use crate::serve::Call;

/// How the names of these requests start.
pub const PREFIX: &str = "triton ";
/// A message has a kernel's TTIR for each of its launches.
const MAX_MESSAGE_BYTES: u64 = 4 * kp_triton::MAX_BYTES as u64;

#[derive(Deserialize)]
struct Request {
    launch: kp_triton::Launch,
    /// Such as `sm_80`.
    arch: String,
    /// The autotuner only tries this configuration, so memory stays as it is.
    is_rehearsal: bool,
    obstacle: Option<String>,
}

/// A kernel is lowered anew for each form of its tensors.
type Variant = (Arc<Kernel>, Vec<Parameter>);

#[derive(Default)]
pub struct Triton<'m> {
    kernels: FxHashMap<Variant, Result<Rc<DeviceKernel<'m>>, Verdict>>,
    /// Since the last launch that took effect. Configurations may differ only in what TTIR lacks.
    rehearsed: FxHashSet<kp_triton::Launch>,
    pub observations: Observations,
}

impl<'m> Context<'m> {
    pub fn answer_triton(&mut self, name: &str, call: &Call) -> Result<Reply, Verdict> {
        match &name[PREFIX.len()..] {
            "proves" => return Ok(Reply::Number(self.settings.recorded_bytes.is_some().into())),
            "way" => self.triton.observations.add_way(self.message::<Vec<Family>>(call)?),
            "launch" => {
                let request: Request = self.message(call)?;
                let Kernel { name, .. } = &*request.launch.kernel;
                let origin =
                    Origin { name: name.as_str().into(), at: request.launch.place().into() };
                if let Err(verdict) = self.launch_triton(request, &origin) {
                    self.results.leave_unfinished(&origin.name, &origin.at, verdict);
                }
            }
            _ => return Err(Verdict::Error(format!("the runtime has no request `{name}`"))),
        }
        Ok(Reply::Number(0))
    }

    /// The call gives the address and the length of its JSON.
    fn message<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Verdict> {
        let [address, length] = call.words();
        if length > MAX_MESSAGE_BYTES {
            return Err(Verdict::Error(format!(
                "a launch takes over {MAX_MESSAGE_BYTES} bytes to describe"
            )));
        }
        let text = self.process.bytes(address, length).map_err(Verdict::unusable)?;
        serde_json::from_slice(&text).map_err(Verdict::unusable)
    }

    fn launch_triton(&mut self, request: Request, origin: &Origin) -> Result<(), Verdict> {
        let Request { launch: given, arch, is_rehearsal, obstacle } = request;
        if !is_rehearsal {
            self.triton.rehearsed.clear();
        } else if !self.triton.rehearsed.insert(given.clone()) {
            return Ok(());
        }
        let layout = Layout::of(&given, &[]);
        let kernel =
            self.triton_kernel(&given, &layout, arch.parse().map_err(Verdict::unusable)?)?;
        let groups = given.grid.each_ref().map(|it| it.at(&[]));
        let limits = kernel.module.target.limits().num_groups;
        if let Some((size, most)) = groups.into_iter().zip(limits).find(|it| it.0 as u64 > it.1) {
            let message = format!(
                "the launch is refused: its grid has {size} programs along an axis that takes 0 to {most}"
            );
            self.report(Misuse::new(Defect::Launch, message), origin);
            return Ok(());
        }
        if groups.contains(&0) {
            return Ok(());
        }
        let local = kernel.kernel.required_local_size.unwrap_or([1; 3]);
        let axis = |at: usize| Axis {
            local_size: Some(local[at]),
            extent: Extent::Groups(groups[at] as u64),
            offset: Some(0),
        };
        let grid = Grid {
            dimensions: 3,
            axes: [0, 1, 2].map(axis),
            local_size_is_guessed: false,
            cluster_size: None,
        };
        let mut arguments = Vec::new();
        for (argument, span) in given.arguments.iter().zip(&layout.spans) {
            arguments.push(match (argument, span) {
                (Argument::Tensor(tensor), Some(span)) => self.window(tensor, span)?,
                (Argument::Tensor(_), None) | (Argument::Any, _) => {
                    return Err(Verdict::Error("an argument has no value".into()));
                }
                (Argument::Bits(bits), _) => launch::Argument::Bits(*bits),
                (Argument::Integer(number), _) => launch::Argument::Bits(number.at(&[]) as u64),
            });
        }
        arguments
            .extend(layout.extras.iter().map(|it| launch::Argument::Bits(it.0.at(&[]) as u64)));
        if self.settings.recorded_bytes.is_some() {
            self.triton.observations.add_launch(
                given,
                &layout,
                kernel.kernel,
                obstacle,
                self.process,
            );
        }
        let launch = Launch { kernel, grid, shared_bytes: 0, arguments };
        if is_rehearsal {
            self.rehearse(&launch, origin);
        } else if let Err(misuse) = self.perform(&Work::Launch(launch), StreamId::DEFAULT, origin) {
            self.report(misuse, origin);
        }
        Ok(())
    }

    fn triton_kernel(
        &mut self,
        launch: &kp_triton::Launch,
        layout: &Layout,
        arch: Arch,
    ) -> Result<Rc<DeviceKernel<'m>>, Verdict> {
        let variant = (launch.kernel.clone(), layout.parameters.clone());
        let lower = || {
            let module =
                launch.kernel.lower(layout, arch, Instant::now() + self.settings.timeout)?;
            let file = self.code.add_module(module, &mut self.memory).map_err(Verdict::unusable)?;
            let mut kernel = self.code.kernel(file, &self.code.files[file].module.kernels[0], None);
            Rc::get_mut(&mut kernel)
                .expect("it is new")
                .constants
                .clone_from(&launch.kernel.constants);
            Ok(kernel)
        };
        self.triton.kernels.entry(variant).or_insert_with(lower).clone()
    }

    fn window(&self, tensor: &Tensor, span: &Span) -> Result<launch::Argument, Verdict> {
        let [start, end] = [&span.start, &span.end].map(|it| it.at(&[]) as u64);
        if start >= end || tensor.storage == 0 {
            return Ok(launch::Argument::Pointer(0));
        }
        let unknown = || {
            Verdict::Error("a tensor's memory was not allocated by PyTorch in this process".into())
        };
        let own = self
            .memory
            .find(tensor.storage)
            .filter(|it| it.kind.is_on_host())
            .ok_or_else(unknown)?;
        let [start, end] =
            [start, end].map(|it| it.saturating_add(tensor.storage - own.address).min(own.size));
        Ok(launch::Argument::Window(Window {
            allocation: own.address,
            bytes: start..end,
            image: None,
            ban: None,
        }))
    }
}
