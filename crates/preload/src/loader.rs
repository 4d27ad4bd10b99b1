//! Finds the real OpenCL functions, and catches programs that look them up by name.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

type Address = *mut c_void;
type Lookup = unsafe extern "C" fn(Address, *const c_char) -> Address;

const RTLD_NEXT: Address = -1isize as Address;
const RTLD_LAZY_NOLOAD: c_int = 1 | 4;

/// The start of `dl_phdr_info`.
#[repr(C)]
struct Loaded {
    base: usize,
    path: *const c_char,
}

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> Address;
    fn dlvsym(library: Address, name: *const c_char, version: *const c_char) -> Address;
    fn dl_iterate_phdr(
        each: unsafe extern "C" fn(&Loaded, usize, Address) -> c_int,
        data: Address,
    ) -> c_int;
}

/// The C library's `dlsym`, which ours hides. This runs before anything is set up, so it may not
/// allocate or lock.
fn real_dlsym() -> Lookup {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    let version = if cfg!(target_arch = "aarch64") { c"GLIBC_2.17" } else { c"GLIBC_2.2.5" };
    // SAFETY: the strings end in zero. Every glibc for these processors has `dlsym` in the version
    // of its first release, with this type.
    unsafe {
        if REAL.load(Ordering::Relaxed).is_null() {
            REAL.store(dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr()), Ordering::Relaxed);
        }
        std::mem::transmute::<Address, Lookup>(REAL.load(Ordering::Relaxed))
    }
}

/// A function of the program's OpenCL loader.
pub struct Real {
    pub name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Real {
    /// `name` ends in a zero byte.
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("no final zero") };
        Self { name, address: AtomicPtr::new(null_mut()) }
    }

    /// The function, as the pointer type `F`.
    ///
    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn get<F>(&self) -> Option<F> {
        let address = self.address();
        // SAFETY: by the caller's promise.
        (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Takes `address` for the function, unless that has another already.
    pub fn settle(&self, address: Address) -> bool {
        let before = self.address.compare_exchange(
            null_mut(),
            address,
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
        before.is_ok() || before == Err(address)
    }

    fn address(&self) -> Address {
        let mut address = self.address.load(Ordering::Relaxed);
        if address.is_null() {
            // SAFETY: the name ends in zero, and the handles are valid.
            unsafe {
                address = real_dlsym()(RTLD_NEXT, self.name.as_ptr());
                if let Some(library) = address.is_null().then(private_loader).flatten() {
                    address = real_dlsym()(library, self.name.as_ptr());
                }
            }
            self.address.store(address, Ordering::Relaxed);
        }
        address
    }
}

/// A loader outside the global scope, as when Python imports a module that links to one.
fn private_loader() -> Option<Address> {
    unsafe extern "C" fn each(loaded: &Loaded, _: usize, found: Address) -> c_int {
        // SAFETY: the C library passes a path that ends in zero, and `found` is the variable below.
        unsafe {
            let name = CStr::from_ptr(loaded.path).to_bytes().rsplit(|&byte| byte == b'/').next();
            let is_loader = name.is_some_and(|name| name.starts_with(b"libOpenCL"));
            if is_loader {
                *found.cast() = loaded.path;
            }
            is_loader.into()
        }
    }
    let mut path: *const c_char = std::ptr::null();
    // SAFETY: `path` outlives the walk, and then names a library that is loaded.
    unsafe {
        dl_iterate_phdr(each, (&raw mut path).cast());
        (!path.is_null()).then(|| dlopen(path, RTLD_LAZY_NOLOAD)).filter(|handle| !handle.is_null())
    }
}

/// `dlsym` finds out from its return address who calls it, so it must be jumped to, not called.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: Address, name: *const c_char) -> Address {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!(
        "push rdi", "push rsi", "push rax", "call {route}", "pop rsi", "pop rsi", "pop rdi", "jmp rax",
        route = sym route,
    );
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!(
        "stp x0, x1, [sp, #-32]!", "str x30, [sp, #16]", "bl {route}", "mov x16, x0",
        "ldr x30, [sp, #16]", "ldp x0, x1, [sp], #32", "br x16",
        route = sym route,
    );
}

/// The function that is to answer a call of `dlsym`.
unsafe extern "C" fn route(library: Address, name: *const c_char) -> Lookup {
    // SAFETY: `dlsym` requires a name that ends in zero.
    let is_hooked =
        library != RTLD_NEXT && crate::hooks::find(unsafe { CStr::from_ptr(name) }).is_some();
    if is_hooked { look_up_hooked } else { real_dlsym() }
}

/// Gives our function in place of the loader's. A driver's function of the same name is left alone.
unsafe extern "C" fn look_up_hooked(library: Address, name: *const c_char) -> Address {
    // SAFETY: the arguments are those of a call of `dlsym`.
    let (found, hook) =
        unsafe { (real_dlsym()(library, name), crate::hooks::find(CStr::from_ptr(name))) };
    let Some((real, ours)) = hook.filter(|_| !found.is_null()) else { return found };
    match real.address() {
        none if none.is_null() && found == ours => none,
        none if none.is_null() => {
            real.address.store(found, Ordering::Relaxed);
            ours
        }
        loaders if loaders == found => ours,
        _ => found,
    }
}
