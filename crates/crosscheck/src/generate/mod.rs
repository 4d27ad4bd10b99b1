//! Random kernels, about half of them correct.
//!
//! Each follows a discipline that keeps it correct, and in most a few choices slip from it.
//!
//! | Module | Writes |
//! |---|---|
//! | `phases` | Kernels with barriers of the whole group, in small groups |
//! | `idioms` | Kernels made of the idioms in `warp`, `cp_async` and `named`, in groups of whole warps |
//! | `ring`, `hand_over` | A pipeline of warps, and groups that signal to each other |
//! | `expression`, `control` | Values, conditions, branches and loops for both |

mod control;
mod cp_async;
mod expression;
mod hand_over;
mod idioms;
mod named;
mod phases;
mod ring;
mod warp;
mod writer;

use fastrand::Rng;
use kp_ir::Language;

use writer::Writer;

const N_VALUES: [i32; 5] = [-1, 0, 1, 2, 4];
/// Most kernels require that `m` is one of the first four.
const M_VALUES: [u32; 8] = [0, 1, 2, 3, 0x4000_0000, 0x8000_0000, 0xffff_fffe, 0xffff_ffff];
/// The places of `n` and `m` among a kernel's parameters.
pub const SCALAR_PARAMS: [usize; 2] = [4, 5];

/// The means of synchronisation that a kernel is mostly made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Construct {
    Barrier,
    Shuffle,
    Vote,
    Syncwarp,
    CpAsync,
    NamedBarrier,
    Pipeline,
    HandOver,
}

pub struct Kernel {
    pub source: String,
    /// Threads in a group.
    pub size: u64,
    /// The values of `n` and `m` to run it with.
    pub arguments: Vec<[u32; 2]>,
    /// Its addresses and branches depend on nothing else, and its preconditions allow no others.
    pub is_finite: bool,
    /// It is made of correct idioms alone, so it has no defect, whatever any tool says.
    pub is_correct: bool,
}

/// Only [`Construct::Barrier`] exists in OpenCL.
pub fn kernel(name: &str, language: Language, construct: Construct, seed: u64) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let sizes: &[u32] = match construct {
        Construct::Barrier => &[2, 3, 4, 4, 8],
        Construct::Shuffle | Construct::Vote | Construct::Syncwarp | Construct::CpAsync => {
            &[32, 64, 64, 96]
        }
        Construct::NamedBarrier | Construct::Pipeline => &[64, 96, 128],
        Construct::HandOver => &[1, 2, 64],
    };
    let size = sizes[rng.usize(..sizes.len())];
    let mut writer = Writer::new(rng, language, size);
    let m_values = if construct == Construct::Pipeline { ring::TILE_COUNTS } else { M_VALUES };
    // How many values of each argument can matter, and the length of the array in local memory.
    let (n_count, m_count, length);
    if construct == Construct::Barrier {
        (n_count, m_count, length) = (N_VALUES.len(), writer.pick(&[4, 4, 4, 4, 4, 8]), 32);
        writer.variables.extend(["n", "m"].map(|name| (name.to_owned(), true)));
        writer.phases(2);
    } else if matches!(construct, Construct::Pipeline | Construct::HandOver) {
        let is_ring = construct == Construct::Pipeline;
        (n_count, m_count, length) = (1, if is_ring { m_values.len() } else { 1 }, 128);
        if is_ring { writer.ring() } else { writer.hand_over() }
    } else {
        (n_count, m_count, length) = (writer.pick(&[1, N_VALUES.len()]), 1, idioms::LENGTH);
        writer.variables.extend((n_count > 1).then(|| ("n".to_owned(), true)));
        writer.idioms(construct);
    }
    let bounds_m = m_count < M_VALUES.len();
    let with_each_m = |&n: &i32| m_values[..m_count].iter().map(move |&m| [n as u32, m]);
    Kernel {
        source: wrap(name, &mut writer, length, bounds_m),
        size: size.into(),
        arguments: N_VALUES[..n_count].iter().flat_map(with_each_m).collect(),
        is_finite: writer.is_finite && bounds_m,
        is_correct: construct != Construct::Barrier && !writer.has_slipped,
    }
}

/// Puts the signature and the declarations around a body.
fn wrap(name: &str, writer: &mut Writer, length: u32, bounds_m: bool) -> String {
    let (qualifier, global, local, [t, b0, size, groups]) = match writer.language {
        Language::OpenCl => (
            "kernel",
            "global ",
            "local",
            ["get_local_id(0)", "get_group_id(0)", "get_local_size(0)", "get_num_groups(0)"],
        ),
        Language::Cuda | Language::Hip => (
            "__global__",
            "",
            "__shared__ __align__(16)",
            ["threadIdx.x", "blockIdx.x", "blockDim.x", "gridDim.x"],
        ),
    };
    let (int, body) = (writer.pick(&["int", "unsigned"]), &writer.text);
    let bound = if bounds_m { " & (m <= 3)" } else { "" };
    format!(
        "{qualifier} void {name}({global}int *a, {global}short *b, {global}const int *in, {global}unsigned *count, int n, unsigned m) {{
__requires((n >= -1) & (n <= 4) & (n != 3){bound});
{local} int s[{length}];
{int} t = {t}, b0 = {b0}, size = {size}, all = size * {groups}, g = b0 * size + t;
unsigned v = 0;
{body}}}\n"
    )
}
