//! The kernels that some targets need beside their input.

use std::path::Path;
use std::time::{Duration, Instant};

use kp_formats::language_of;
use kp_front::{Source, Toolchain};
use kp_ir::Module;

/// What launches are bound to, and preconditions speak of.
pub const SIGNATURES: &str = "
    typedef struct { int rows[2]; float scale; } Params;
    kernel void k(global int *in, global float *out, local int *scratch, int n) {}
    kernel void scalars(int n, uint u, char c, ulong big, float f, Params p, double d, int3 v) {}
    kernel void images(read_only image2d_t image, global uchar4 *out, sampler_t sampler) {}
    kernel void entry(global ulong *result, global uint *a, global uint *b, global int *emi) {}";

pub const PRINTER: &str = "
    kernel void print(constant char *format) {
        printf(format, -7, 2.5f, \"text\", (int4)(1, 2, 3, 4), 1ul << 40, (float2)(1e30f, NAN), format);
    }";

/// A source file, with no flags.
pub fn source(path: &Path) -> Source {
    Source::new(path, language_of(path).unwrap())
}

pub fn compile(opencl: &str) -> Module {
    let source = Source { text: Some(opencl.into()), ..source("k.cl".as_ref()) };
    let deadline = Instant::now() + Duration::from_secs(600);
    Toolchain::find().unwrap().compile(&source, deadline).unwrap()
}
