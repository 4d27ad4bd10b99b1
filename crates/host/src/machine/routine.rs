//! The functions without a body whose effect is known: the runtime's, the C library's and LLVM's.

use kp_ir::BinaryOp;

use super::tensor::Operation;
use crate::linkage::{is_of_runtime, plain_name};
use crate::term::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// The three calls that clang turns a `<<<...>>>` into.
    Configure,
    SetupArgument,
    Launch,
    LaunchKernel {
        is_cooperative: bool,
    },
    LaunchKernelEx,
    /// Gives a graph a launch, which its last argument describes.
    KernelNode,
    /// Starts or ends the recording of a stream's work into a graph.
    Capture(bool),
    LaunchGraph,
    SetKernelAttribute,

    Allocate,
    AllocatePitched,
    AllocateVolume,
    Free,
    /// Frees all the buffers of the current device.
    Reset,
    RegisterHostMemory(bool),
    /// Stores its second argument through its first.
    DeviceAddress,
    Copy,
    CopyToSymbol,
    CopyFromSymbol,
    Fill,
    /// Writes through its pointers what the GPU at hand is like.
    AskDevice,
    ActiveBlocks,
    BestBlockSize,
    /// May or may not report success.
    Poll,
    /// Any other of a runtime's. It succeeds, and writes at most through its pointers.
    Runtime,

    /// Its size is the product of these arguments.
    AllocateOnHost {
        from: usize,
        to: usize,
        is_zeroed: bool,
    },
    AllocateAligned,
    HostCopy,
    HostFill,
    /// Gives a value from outside, and writes such values through its pointers from this one on.
    Input {
        first_written: usize,
    },
    /// The number in a string. It comes from outside, and is the same each time.
    Parse,
    /// As `Input`, and gives its first argument, a stream.
    Extract,
    Random,
    /// `getopt`, which also sets variables of the C library.
    NextOption,
    OpenFile,
    ReadFile,
    /// Computes a number from strings.
    Inspect,
    /// As that, but it is known for a constant string.
    Length,
    /// Gives a pointer into its first argument, or null.
    Search,
    /// Changes nothing that a launch can depend on.
    Silent,
    /// Likewise, and gives its first argument.
    Identity,
    Constant(u64),
    Assert,
    Spawn,
    /// `__cxa_guard_release`, after the first value of a local `static`.
    MarkInitialized,
    Arithmetic(BinaryOp),
    /// The result, and that it did not overflow.
    Checked(BinaryOp),
    Abs,
    Math(Function),
    Power,

    Tensor(Operation),
    /// Binds a function to Python.
    Export,
}

use Routine::*;

/// By what follows `cuda` or `hip`.
const RUNTIME: [(&str, Routine); 27] = [
    ("ConfigureCall", Configure),
    ("SetupArgument", SetupArgument),
    ("Launch", Launch),
    ("LaunchKernel", LaunchKernel { is_cooperative: false }),
    ("LaunchCooperativeKernel", LaunchKernel { is_cooperative: true }),
    ("LaunchKernelExC", LaunchKernelEx),
    ("StreamBeginCapture StreamBeginCaptureToGraph", Capture(true)),
    ("StreamEndCapture", Capture(false)),
    ("GraphLaunch", LaunchGraph),
    ("FuncSetAttribute", SetKernelAttribute),
    (
        "Malloc MallocManaged MallocAsync MallocFromPoolAsync MallocHost HostAlloc HostMalloc",
        Allocate,
    ),
    ("MallocPitch", AllocatePitched),
    ("Malloc3D", AllocateVolume),
    ("Free FreeHost HostFree FreeAsync", Free),
    ("DeviceReset ThreadExit", Reset),
    ("HostRegister", RegisterHostMemory(true)),
    ("HostUnregister", RegisterHostMemory(false)),
    ("HostGetDevicePointer GetSymbolAddress", DeviceAddress),
    ("Memcpy MemcpyAsync", Copy),
    ("MemcpyToSymbol MemcpyToSymbolAsync", CopyToSymbol),
    ("MemcpyFromSymbol MemcpyFromSymbolAsync", CopyFromSymbol),
    ("Memset MemsetAsync", Fill),
    (
        "GetDeviceProperties GetDeviceProperties_v2 DeviceGetAttribute GetDevice GetDeviceCount \
         MemGetInfo FuncGetAttributes DeviceCanAccessPeer EventElapsedTime",
        AskDevice,
    ),
    (
        "OccupancyMaxActiveBlocksPerMultiprocessor \
         OccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
        ActiveBlocks,
    ),
    ("OccupancyMaxPotentialBlockSize", BestBlockSize),
    ("EventQuery StreamQuery", Poll),
    (
        "MemPrefetchAsync MemAdvise StreamAttachMemAsync FuncSetCacheConfig \
         FuncSetSharedMemConfig BindTexture BindTexture2D UnbindTexture",
        Constant(0),
    ),
];

/// Words in the names of a runtime's functions that keep a pointer or call a function later. They
/// are treated as any library's.
const LINGERING: [&str; 5] = ["Launch", "Callback", "Graph", "3D", "Batched"];

/// `std::stoi` and its kin. Their test that the number fits its type is no guard of the program's.
const STRING_PARSERS: &str = "_ZNSt7__cxx114stoiE _ZNSt7__cxx114stolE _ZNSt7__cxx115stoulE \
                              _ZNSt7__cxx115stollE _ZNSt7__cxx116stoullE";

/// By their whole names.
const PLAIN: [(&str, Routine); 29] = [
    ("malloc _Znwm _Znam valloc", AllocateOnHost { from: 0, to: 1, is_zeroed: false }),
    ("calloc", AllocateOnHost { from: 0, to: 2, is_zeroed: true }),
    ("aligned_alloc memalign", AllocateOnHost { from: 1, to: 2, is_zeroed: false }),
    ("posix_memalign", AllocateAligned),
    ("memcpy memmove", HostCopy),
    ("memset", HostFill),
    ("scanf __isoc99_scanf __isoc23_scanf read", Input { first_written: 1 }),
    (
        "fscanf sscanf __isoc99_fscanf __isoc99_sscanf __isoc23_fscanf __isoc23_sscanf",
        Input { first_written: 2 },
    ),
    ("fread", ReadFile),
    ("fgets time gettimeofday clock_gettime getline", Input { first_written: 0 }),
    (
        "strtol strtoul strtoll strtoull strtod strtof __isoc23_strtol __isoc23_strtoul \
         __isoc23_strtoll __isoc23_strtoull",
        Parse,
    ),
    ("atoi atol atoll atof", Parse),
    (
        "getenv clock fgetc getc getchar feof ftell drand48 \
         omp_get_wtime",
        Input { first_written: usize::MAX },
    ),
    ("getopt getopt_long getopt_long_only __posix_getopt", NextOption),
    ("rand random lrand48", Random),
    ("fopen fopen64", OpenFile),
    ("strcmp strncmp strcasecmp strncasecmp strnlen strspn strcspn memcmp", Inspect),
    ("strlen", Length),
    (
        "printf fprintf vprintf vfprintf puts putchar fputs fputc fwrite fflush fclose fseek rewind \
         perror srand srandom srand48 free _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm __errno_location \
         __cxa_atexit sleep usleep sin sinf cos cosf tanh tanhf",
        Silent,
    ),
    ("strchr strrchr strstr strpbrk memchr", Search),
    // HIP lays the description out in another way.
    (
        "cudaGraphAddKernelNode cudaGraphKernelNodeSetParams cudaGraphExecKernelNodeSetParams",
        KernelNode,
    ),
    ("kp.assert", Assert),
    ("kp.export", Export),
    ("pthread_create", Spawn),
    ("__cxa_guard_acquire", Constant(1)),
    ("__cxa_guard_release", MarkInitialized),
    ("abs labs llabs", Abs),
    ("pow powf", Power),
    ("_ZNSi4readEPcl", Extract),
];

/// By how their names start. The first that fits counts.
const FAMILIES: [(&str, Routine); 15] = [
    ("llvm.memcpy. llvm.memmove.", HostCopy),
    ("llvm.memset.", HostFill),
    ("llvm.expect. llvm.threadlocal.address.", Identity),
    ("llvm.is.constant.", Constant(0)),
    ("llvm.abs.", Abs),
    ("llvm.pow.", Power),
    ("llvm.umul.with.overflow.", Checked(BinaryOp::Mul)),
    ("llvm.uadd.with.overflow.", Checked(BinaryOp::Add)),
    ("llvm.stack llvm.lifetime. llvm.objectsize. llvm.assume llvm.eh. nvtx", Silent),
    // As our headers name them.
    ("kp.min.u", Arithmetic(BinaryOp::UMin)),
    ("kp.max.u", Arithmetic(BinaryOp::UMax)),
    ("kp.min", Arithmetic(BinaryOp::SMin)),
    ("kp.max", Arithmetic(BinaryOp::SMax)),
    // The operators `>>` and `<<` of C++'s streams.
    ("_ZNSirsER", Extract),
    ("_ZNSolsE _ZStlsI", Identity),
];

impl Routine {
    /// With `has_body`, only for a function that the toolkit's header defines and that is known
    /// better than it can be followed.
    pub fn of(symbol: &str, has_body: bool) -> Option<Self> {
        if has_body {
            let is_parser = STRING_PARSERS.split_whitespace().any(|it| symbol.starts_with(it));
            let best =
                symbol.contains("cudaOccupancyMaxPotentialBlockSizeI").then_some(BestBlockSize);
            return best.or(is_parser.then_some(Input { first_written: 1 }));
        }
        let name = plain_name(symbol);
        let find = |rows: &[(&str, Self)], fits: &dyn Fn(&str) -> bool| {
            rows.iter().find(|row| row.0.split_whitespace().any(fits)).map(|row| row.1)
        };
        let own = name.strip_prefix("cuda").or(name.strip_prefix("hip"));
        let is_plain = is_of_runtime(name) && !LINGERING.iter().any(|word| name.contains(word));
        find(&RUNTIME, &|word| Some(word) == own)
            .or_else(|| find(&PLAIN, &|word| word == name))
            .or_else(|| find(&FAMILIES, &|start| name.starts_with(start)))
            .or_else(|| Operation::of(name).map(Tensor))
            .or_else(|| math(name).map(Math))
            .or(is_plain.then_some(Runtime))
    }
}

/// Whether a function that calls `symbol` launches a kernel, which it need not name.
pub fn starts_launch(symbol: &str) -> bool {
    is_of_runtime(plain_name(symbol))
        && matches!(
            Routine::of(symbol, false),
            Some(Configure | LaunchKernel { .. } | LaunchKernelEx)
        )
}

/// For names such as `ceilf` and `llvm.ceil.f64`.
fn math(name: &str) -> Option<Function> {
    let base = name.strip_prefix("llvm.").or(name.strip_prefix("kp.")).unwrap_or(name);
    let base = base.split('.').next()?;
    let fits = |row: &&(&str, Function)| row.0 == base || base.strip_suffix('f') == Some(row.0);
    Function::ALL.iter().find(fits).map(|row| row.1)
}
