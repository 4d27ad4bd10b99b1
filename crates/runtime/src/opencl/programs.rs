//! Programs: their sources, and building, compiling and linking them. A binary holds the sources.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use kp_formats::launches::map_include_folders;
use kp_front::{Source, Toolchain};
use kp_ir::Language;
use kp_report::Verdict;
use serde::{Deserialize, Serialize};

use super::errors::{Error, Failure};
use super::platform::Properties;
use super::{Info, Made, Makers, Runtime, Status, Table};
use crate::code::DeviceKernel;
use crate::embedded::{embed, extract};
use crate::serve::{Call, unsigned};

const TIME_TO_COMPILE: Duration = Duration::from_secs(600);
/// `cl_build_status`.
const BUILT: i32 = 0;
const NOT_BUILT: i32 = -1;
const FAILED: i32 = -2;

pub const CALLS: Table = &[
    ("RetainProgram", |it, call| it.retain::<Program>(call)),
    ("ReleaseProgram", |it, call| it.release::<Program>(call)),
    ("BuildProgram", |it, call| it.translate(call, Vec::new(), Product::Executable, 4)),
    ("CompileProgram", |it, call| {
        let [_, _, _, _, count, programs, names] = call.words();
        it.objects.get::<Program>(call.word(0))?;
        let agree = [programs, names].iter().all(|&list| (list == 0) == (unsigned(count) == 0));
        Error::InvalidValue.unless(agree, "the lists of headers and their length disagree")?;
        let each = it.list(count, names)?.into_iter().zip(it.list(count, programs)?).map(
            |(name, program)| {
                Ok::<_, Failure>((
                    it.text(name)?,
                    it.objects.get::<Program>(program)?.source.clone(),
                ))
            },
        );
        let headers = each.collect::<Result<_, _>>()?;
        it.translate(call, headers, Product::Object, 7)
    }),
    ("GetProgramInfo", program_info),
    ("GetProgramBuildInfo", |it, call| {
        let program = it.objects.get::<Program>(call.word(0))?;
        it.own_device(call.word(1))?;
        let info = match unsigned(call.word(2)) {
            0x1181 => Info::uint(program.status as u64),
            0x1182 => Info::text(&program.options),
            0x1183 => Info::text(&program.log),
            0x1184 => Info::uint(program.binary.as_ref().map_or(0, |it| it.product as u64)),
            0x1185 => Info::word(0),
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 3, info)
    }),
];

pub const MAKERS: Makers = &[
    (
        "CreateProgramWithSource",
        (4, |it, call| {
            let ([context, count, strings, lengths], mut source) = (call.words(), Vec::new());
            it.objects.get::<Properties>(context)?;
            Error::InvalidValue
                .unless(unsigned(count) > 0 && strings != 0, "no source is given")?;
            let lengths = it.list(if lengths == 0 { 0 } else { count }, lengths)?;
            for (index, string) in it.list(count, strings)?.into_iter().enumerate() {
                Error::InvalidValue.unless(string != 0, "a part of the source is null")?;
                let mut part = match lengths.get(index) {
                    None | Some(0) => it.context.process.text(string)?,
                    Some(&length) => it.context.process.bytes(string, length)?,
                };
                // Many programs count the zero at its end.
                part.retain(|&byte| byte != 0);
                source.extend(part);
            }
            it.add(context, Program::new(source, None))
        }),
    ),
    (
        "CreateProgramWithBinary",
        (6, |it, call| {
            let [context, count, devices, lengths, binaries, status_slot] = call.words();
            it.objects.get::<Properties>(context)?;
            it.own_devices(count, devices)?;
            let [length, address] =
                [lengths, binaries].map(|at| it.context.process.get::<u64>(at).unwrap_or(0));
            let binary = match devices == 0 || length == 0 || address == 0 {
                true => Err(Error::InvalidValue),
                false => extract(&it.context.process.bytes(address, length)?)
                    .map_err(|_| Error::InvalidBinary),
            };
            it.put(status_slot, binary.as_ref().map_or_else(|&error| error as i32, |_| 0))?;
            it.add(context, Program::new(Vec::new(), Some(binary?)))
        }),
    ),
    ("LinkProgram", (8, link)),
];

/// With the numbers of `cl_program_binary_type`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Product {
    Object = 1,
    Library = 2,
    Executable = 4,
}

/// One source, and all that it is compiled with.
#[derive(Clone, Hash, Serialize, Deserialize)]
struct Unit {
    text: Vec<u8>,
    flags: Vec<String>,
    /// Each with its name.
    headers: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Binary {
    product: Product,
    units: Vec<Unit>,
}

pub struct Program<'m> {
    source: Vec<u8>,
    binary: Option<Binary>,
    options: String,
    status: i32,
    log: String,
    /// Once it is an executable.
    pub kernels: Option<Vec<Rc<DeviceKernel<'m>>>>,
}

impl Program<'_> {
    fn new(source: Vec<u8>, binary: Option<Binary>) -> Self {
        let (options, log, kernels) = Default::default();
        Self { source, binary, options, status: NOT_BUILT, log, kernels }
    }
}

impl Unit {
    /// Findings name a file, so the source is written to a folder under `parent`.
    fn store(&self, parent: &Path) -> std::io::Result<Source> {
        let folder = parent.join(&kp_cache::digest((&self.text, &self.headers)).to_hex()[..16]);
        let path = folder.join("program.cl");
        // Of two headers with one name, the first counts.
        let headers = self
            .headers
            .iter()
            .rev()
            .map(|(name, text)| (kp_files::under(&folder, name.as_ref()), text));
        for (path, text) in headers.chain([(path.clone(), &self.text)]) {
            std::fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            kp_files::write_whole(&path, text)?;
        }
        let own = format!("-I{}", folder.display());
        let flags = [own].into_iter().chain(self.flags.iter().cloned()).collect();
        Ok(Source { flags, ..Source::new(path, Language::OpenCl) })
    }
}

/// Those of `options` that mean something to us. `None` if one is not OpenCL's.
fn flags(options: &str, folder: &Path) -> Option<Vec<String>> {
    let mut words = kp_formats::split_options(options);
    words.retain(|it| {
        !["-w", "-Werror", "-g", "-create-library", "-enable-link-options"].contains(&&**it)
    });
    let are_known =
        words.iter().all(|it| ["-D", "-U", "-I", "-cl-"].iter().any(|start| it.starts_with(start)));
    // Drivers also look in the working directory.
    words.push("-I.".to_owned());
    are_known.then(|| map_include_folders(words, |own| folder.join(own).display().to_string()))
}

fn program_info(runtime: &mut Runtime, call: &Call) -> Status {
    let (program, object) = runtime.objects.entry::<Program>(call.word(0))?;
    let binary = || program.binary.as_ref().map(embed).unwrap_or_default();
    let kernels = || program.kernels.as_ref().ok_or(Error::InvalidExecutable);
    let info = match unsigned(call.word(1)) {
        0x1160 => Info::uint(object.references),
        0x1161 => Info::word(object.context),
        0x1162 => Info::uint(1),
        0x1163 => Info::word(runtime.device),
        0x1164 => Info([&program.source[..], &[0]].concat()),
        0x1165 => Info::word(binary().len() as u64),
        // The program gives a list of places for the binaries.
        0x1166 => {
            let place =
                if call.word(3) == 0 { 0 } else { runtime.context.process.get(call.word(3))? };
            if place != 0 && call.word(2) >= 8 {
                runtime.context.process.write(place, &binary())?;
            }
            Info::word(place)
        }
        0x1167 => Info::word(kernels()?.len() as u64),
        0x1168 => Info::text(&Vec::from_iter(kernels()?.iter().map(|it| &*it.name)).join(";")),
        0x1169 => Info(Vec::new()),
        0x116A | 0x116B => Info::uint(0),
        _ => return Err(Error::InvalidValue.into()),
    };
    runtime.give(call, 2, info)
}

fn link(runtime: &mut Runtime, call: &Call) -> Made {
    let [context, devices_count, devices, options, count, inputs, notify, data] = call.words();
    runtime.objects.get::<Properties>(context)?;
    runtime.own_devices(devices_count, devices)?;
    let is_whole = unsigned(count) > 0 && inputs != 0 && (notify != 0 || data == 0);
    Error::InvalidValue.unless(is_whole, "there is no input, or data for no callback")?;
    let (options, mut units) = (runtime.text(options)?, Vec::new());
    flags(&options, Path::new("")).ok_or(Error::InvalidLinkerOptions)?;
    for input in runtime.list(count, inputs)? {
        let binary = runtime.objects.get::<Program>(input)?.binary.as_ref();
        let binary =
            binary.filter(|it| it.product != Product::Executable).ok_or(Error::InvalidOperation)?;
        units.extend(binary.units.iter().cloned());
    }
    let is_library = options.split_whitespace().any(|it| it == "-create-library");
    let product = if is_library { Product::Library } else { Product::Executable };
    let handle = runtime.add(context, Program { options, ..Program::new(Vec::new(), None) })?;
    let is_built = runtime.build(handle, Binary { product, units }, call, [notify, data])?;
    if is_built { Ok(handle) } else { Err(Error::LinkFailure.into()) }
}

impl<'m> Runtime<'m> {
    /// Empty for a null pointer.
    pub(super) fn text(&self, address: u64) -> Result<String, Failure> {
        let bytes = if address == 0 { Vec::new() } else { self.context.process.text(address)? };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// `clBuildProgram` or `clCompileProgram`. The callback is the argument at `at`.
    fn translate(
        &mut self,
        call: &Call,
        headers: Vec<(String, Vec<u8>)>,
        product: Product,
        at: usize,
    ) -> Status {
        let ([handle, count, devices, options], callback) =
            (call.words(), [call.word(at), call.word(at + 1)]);
        let (program, options) = (self.objects.get::<Program>(handle)?, self.text(options)?);
        self.own_devices(count, devices)?;
        Error::InvalidValue
            .unless(callback[0] != 0 || callback[1] == 0, "there is data for no callback")?;
        let (bad_options, failure) = match product {
            Product::Executable => (Error::InvalidBuildOptions, Error::BuildFailure),
            Product::Object | Product::Library => {
                (Error::InvalidCompilerOptions, Error::CompileFailure)
            }
        };
        let folder =
            std::fs::read_link(format!("/proc/{}/cwd", self.context.process.0)).unwrap_or_default();
        let flags = flags(&options, &folder).ok_or(bad_options)?;
        let has_kernels = program.kernels.iter().flatten().any(|it| Rc::strong_count(it) > 1);
        Error::InvalidOperation.unless(!has_kernels, "the program has kernels already")?;
        let units = match (&program.binary, product) {
            _ if !program.source.is_empty() => {
                vec![Unit { text: program.source.clone(), flags, headers }]
            }
            (Some(binary), Product::Executable) => binary.units.clone(),
            (Some(_), _) => return Err(Error::InvalidOperation.into()),
            (None, _) => vec![Unit { text: Vec::new(), flags, headers }],
        };
        self.objects.get_mut::<Program>(handle)?.options = options;
        if self.build(handle, Binary { product, units }, call, callback)? {
            Ok(())
        } else {
            Err(failure.into())
        }
    }

    /// Says whether it succeeded.
    fn build(
        &mut self,
        handle: u64,
        binary: Binary,
        call: &Call,
        [notify, data]: [u64; 2],
    ) -> Result<bool, Failure> {
        let kernels = self.compile(&binary);
        let program = self.objects.get_mut::<Program>(handle)?;
        (program.status, program.log, program.kernels) = match kernels {
            Ok(kernels) => {
                program.binary = Some(binary);
                (BUILT, String::new(), kernels)
            }
            Err(error) => {
                // A program may try a source, and go on without it.
                let verdict = match &error {
                    kp_front::Error::Rejected(_) => {
                        Verdict::Skip(format!("the build failed: {error}"))
                    }
                    _ => Verdict::unusable(&error),
                };
                self.context
                    .results
                    .entry(&call.origin.name, &call.origin.at)
                    .leave_undecided(verdict);
                (FAILED, error.to_string(), None)
            }
        };
        if notify != 0 {
            self.context.client.defer(notify, [handle, data, 0]);
        }
        Ok(program.status == BUILT)
    }

    fn compile(
        &mut self,
        binary: &Binary,
    ) -> Result<Option<Vec<Rc<DeviceKernel<'m>>>>, kp_front::Error> {
        let (toolchain, deadline) = (Toolchain::find()?, Instant::now() + TIME_TO_COMPILE);
        let folder: PathBuf =
            kp_cache::user_folder().unwrap_or_else(std::env::temp_dir).join("programs");
        let sources: Result<Vec<_>, _> = binary.units.iter().map(|it| it.store(&folder)).collect();
        let sources = sources.map_err(kp_front::Error::Headers)?;
        let assembly = || {
            sources
                .iter()
                .map(|it| toolchain.device_assembly(it, deadline))
                .collect::<Result<Vec<_>, _>>()
        };
        let module = match (binary.product, &sources[..]) {
            (Product::Library, _) | (_, []) => return Ok(None),
            (Product::Object, _) => return assembly().map(|_| None),
            (Product::Executable, [only]) => toolchain.compile(only, deadline)?,
            (Product::Executable, [first, ..]) => toolchain.link(first, &assembly()?, deadline)?,
        };
        let crate::context::Context { code, memory, .. } = &mut self.context;
        let file = code.add_module(module, memory).map_err(kp_front::Error::Headers)?;
        Ok(Some(
            code.files[file].module.kernels.iter().map(|it| code.kernel(file, it, None)).collect(),
        ))
    }
}
