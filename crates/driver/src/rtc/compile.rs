//! Compiles in the host. HIPRTC copies NVRTC's interface, so only the names differ.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};

use super::{Compiled, Target, Vendor};
use crate::library::{self, c_string, foreign, text};
use crate::{Fault, Status};

struct Names {
    prefix: &'static str,
    libraries: &'static [&'static str],
    advice: &'static str,
    file: &'static CStr,
    /// What follows `Get` in the name of the function for each output.
    machine_code: &'static str,
    intermediate: &'static str,
    link_time_code: Option<&'static str>,
}

const HIPRTC: Names = Names {
    prefix: "hiprtc",
    // Before ROCm 5.3, HIPRTC was part of the runtime.
    libraries: &[
        "libhiprtc.so",
        "libhiprtc.so.7",
        "libhiprtc.so.6",
        "libhiprtc.so.5",
        "libamdhip64.so.5",
    ],
    advice: "HIPRTC needs no GPU: install ROCm or conda-forge's `hip-runtime-amd`, \
        and name its libhiprtc.so with --library",
    file: c"probe.hip",
    machine_code: "Code",
    intermediate: "Bitcode",
    link_time_code: None,
};

const NVRTC: Names = Names {
    prefix: "nvrtc",
    libraries: &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"],
    advice: "NVRTC needs no GPU: `pip install nvidia-cuda-nvrtc-cu12`, \
        and name its libnvrtc.so.12 with --library",
    file: c"probe.cu",
    machine_code: "CUBIN",
    intermediate: "PTX",
    link_time_code: Some("LTOIR"),
};

type Program = *mut c_void;

/// A loaded compiler.
pub(super) struct Library(&'static Names);

impl Library {
    pub(super) fn load(target: &Target) -> Result<Self, Fault> {
        let names = match target.vendor {
            Vendor::Hiprtc => &HIPRTC,
            Vendor::Nvrtc => &NVRTC,
        };
        library::load(target.library.as_deref(), names.libraries, names.advice)?;
        Ok(Self(names))
    }

    pub(super) fn version(&self) -> Result<(u32, u32), Fault> {
        let (name, mut major, mut minor) = (self.name("Version"), 0, 0);
        // SAFETY: the function stores two integers.
        let code =
            unsafe { foreign!(&name, (&mut major => *mut u32, &mut minor => *mut u32) -> i32) };
        self.status(code)?.check(&name)?;
        Ok((major, minor))
    }

    /// The program is never destroyed, because the process ends with the request.
    pub(super) fn compile(&self, source: &str, options: &[String]) -> Result<Compiled, Fault> {
        let (create, source) = (self.name("CreateProgram"), c_string(source)?);
        let mut program = null_mut();
        // SAFETY: both strings end with a NUL, and there are no headers.
        let code = unsafe {
            foreign!(&create, (
                &mut program => *mut Program, source.as_ptr() => *const c_char,
                self.0.file.as_ptr() => *const c_char,
                0 => i32, null() => *const *const c_char, null() => *const *const c_char,
            ) -> i32)
        };
        self.status(code)?.check(&create)?;
        let options = CStrings::new(options)?;
        // SAFETY: the list has the stated length.
        let code = unsafe {
            foreign!(&self.name("CompileProgram"), (
                program => Program, options.pointers.len() as i32 => i32,
                options.pointers.as_ptr() => *const *const c_char,
            ) -> i32)
        };
        // An older library lacks the function for an output that it cannot make.
        let output = |what| self.output(program, what).unwrap_or_default();
        let product = |what| if code == 0 { output(what) } else { Vec::new() };
        Ok(Compiled {
            status: self.status(code)?,
            log: text(&output("ProgramLog")),
            machine_code: product(self.0.machine_code),
            intermediate: product(self.0.intermediate),
            link_time_code: self.0.link_time_code.map(product).unwrap_or_default(),
            printed: String::new(),
        })
    }

    fn output(&self, program: Program, what: &str) -> Result<Vec<u8>, Fault> {
        let (measure, get) =
            (self.name(&format!("Get{what}Size")), self.name(&format!("Get{what}")));
        let mut size = 0;
        // SAFETY: the function stores one size.
        let code =
            unsafe { foreign!(&measure, (program => Program, &mut size => *mut usize) -> i32) };
        self.status(code)?.check(&measure)?;
        // HIPRTC's sizes leave out a NUL that some of its versions write.
        let mut bytes = vec![0; size + 1];
        if size > 0 {
            // SAFETY: there is room for as many bytes as the library stated.
            let code = unsafe {
                foreign!(&get, (program => Program, bytes.as_mut_ptr() => *mut u8) -> i32)
            };
            self.status(code)?.check(&get)?;
        }
        bytes.truncate(size);
        Ok(bytes)
    }

    pub(super) fn status(&self, code: i32) -> Result<Status, Fault> {
        // SAFETY: the function returns a static string, or null.
        unsafe {
            Ok(named(code, foreign!(&self.name("GetErrorString"), (code => i32) -> *const c_char)))
        }
    }

    fn name(&self, function: &str) -> String {
        format!("{}{function}", self.0.prefix)
    }
}

/// # Safety
/// `name` must be null or end with a NUL.
pub(super) unsafe fn named(code: i32, name: *const c_char) -> Status {
    // SAFETY: the caller vouches for it.
    let name = (!name.is_null()).then(|| text(unsafe { CStr::from_ptr(name) }.to_bytes()));
    Status { code, name }
}

/// A C array of strings.
pub(super) struct CStrings {
    pub(super) pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl CStrings {
    pub(super) fn new(texts: &[String]) -> Result<Self, Fault> {
        let strings = texts.iter().map(|text| c_string(text.as_str()));
        let strings = strings.collect::<Result<Vec<_>, _>>()?;
        Ok(Self { pointers: strings.iter().map(|each| each.as_ptr()).collect(), _strings: strings })
    }
}
