//! The host's side of OpenCL: one device's context, and the program built last.

use std::ptr::{null, null_mut};

use super::api::{self, Handle, Object, create};
use super::device::HOW_TO_GET_A_DRIVER;
use super::program::Program;
use super::{Built, Device, Recipe, Request, Target};
use crate::host::{Reply, reply};
use crate::{Fault, library};

#[derive(Default)]
pub(crate) struct Host {
    program: Option<Program>,
    context: Option<Context>,
}

pub(super) struct Context {
    pub(super) object: Object,
    pub(super) device: Handle,
}

impl Host {
    pub(crate) fn answer(&mut self, target: &Target, request: Request) -> Reply {
        match request {
            Request::Platforms => reply(platform_names(target)),
            Request::Devices => reply(devices(target)),
            Request::Build(recipe) => reply(self.build(target, &recipe)),
            Request::Launch(call) => {
                reply(self.built().and_then(|(context, program)| context.launch(program, &call)))
            }
            Request::CountArguments(kernel) => {
                reply(self.built().and_then(|(_, program)| program.count_arguments(&kernel)))
            }
            Request::Query(kernel, queries) => reply(
                self.built().and_then(|(_, program)| program.query(kernel.as_deref(), &queries)),
            ),
        }
    }

    fn build(&mut self, target: &Target, recipe: &Recipe) -> Result<Built, Fault> {
        self.program = None;
        let context = self.context.take().map_or_else(|| Context::open(target), Ok)?;
        let (program, built) = self.context.insert(context).make(recipe)?;
        self.program = built.status.is_success().then_some(program);
        Ok(built)
    }

    fn built(&self) -> Result<(&Context, &Program), Fault> {
        let both = self.context.as_ref().zip(self.program.as_ref());
        both.ok_or_else(|| Fault::Unavailable("no program has been built".into()))
    }
}

impl Context {
    fn open(target: &Target) -> Result<Self, Fault> {
        const CL_CONTEXT_PLATFORM: isize = 0x1084;
        let platform = platform(target)?;
        let device = *api::devices(platform)?.get(target.device).ok_or_else(gone)?;
        let properties = [CL_CONTEXT_PLATFORM, platform as isize, 0];
        // SAFETY: the properties end with zero, there is one device, and no callback.
        let object = unsafe {
            create!("clCreateContext", "clReleaseContext", (
                properties.as_ptr() => *const isize, 1 => u32, &device => *const Handle,
                null() => *const (), null_mut() => *mut (),
            ))
        };
        Ok(Self { object, device })
    }
}

fn platforms(target: &Target) -> Result<Vec<Handle>, Fault> {
    let names = ["libOpenCL.so.1", "libOpenCL.so"];
    library::load(target.library.as_deref(), &names, HOW_TO_GET_A_DRIVER)?;
    api::platforms()
}

fn platform(target: &Target) -> Result<Handle, Fault> {
    platforms(target)?.get(target.platform).copied().ok_or_else(gone)
}

fn gone() -> Fault {
    Fault::Unavailable("the device is no longer there".into())
}

fn platform_name(platform: Handle) -> Result<String, Fault> {
    const CL_PLATFORM_NAME: u32 = 0x0902;
    api::info("clGetPlatformInfo", platform, CL_PLATFORM_NAME).map(|name| library::text(&name))
}

fn platform_names(target: &Target) -> Result<Vec<String>, Fault> {
    platforms(target)?.into_iter().map(platform_name).collect()
}

fn devices(target: &Target) -> Result<Vec<Device>, Fault> {
    let platform = platform(target)?;
    let name = platform_name(platform)?;
    let describe =
        |(device, id)| Device::describe(Target { device, ..target.clone() }, name.clone(), id);
    api::devices(platform)?.into_iter().enumerate().map(describe).collect()
}
