use std::path::Path;

use super::{Unusable, clsmith, parse};
use kp_launch::testing::module;
use kp_launch::{Binding, Bound, Contents, Purpose, bind};

const SIGNATURE: &str = "global int in, global float out, local int scratch, int n";

const SIM: &str = "k.cl # the file\nk\n8 1 1\n4 1 1\n<size=16 range=6:-2:0 ro>\n\
                   <size=8 dump> 0.5 # one\n 1e3\n<size=64>\n<size=4 hex>ff\n";

const PIGLIT: &str = "/*!\n[config]\nkernel_name: k\nclc_version_min: 20\nglobal_size: 8 0 0\n\
    [test]\nname: first # of two\narg_in: 0 buffer int3[1] \\\n repeat 6 4\n\
    arg_out: 1 buffer float[2] 0x1p-1 nan tolerance 2 ulp\narg_in: 2 buffer int[16] NULL\n\
    arg_in: 3 int 255\n[test]\nname: second\narg_in: 0 image uchar4 1 2 3 4 image_type 2d \
    image_width 1 image_height 1 image_channel_order RGBA image_channel_data_type UNORM_INT8\n\
    arg_in: 2 sampler normalized_coords 0 addressing_mode NONE filter_mode NEAREST\n!*/";

const LAUNCHES: &str = r#"[{"language": "OpenCL", "kernel_file": "k.cl", "entry_point": "k",
    "global_size": [8], "local_size": [4], "compiler_flags": "-D N=1 -I inc", "kernel_arguments": [
    {"type": "array", "size": 16, "buffer": 0, "offset": 8, "flags": ["CL_MEM_READ_ONLY"]},
    {"type": "array", "size": 12, "buffer": 0, "offset": 0},
    {"type": "array", "size": 64, "address_space": "local"}, {"type": "scalar", "value": "0xff"}]}]"#;

const CLSMITH: &str = "// --atomics 4 ---emi -g 6,4,1 -l 3,2,1\n";

/// Each entry of a file, bound to the kernel.
fn load(name: &str, text: &str, signature: &str) -> Vec<Result<Bound, String>> {
    let (path, module) = (Path::new(name), module(signature));
    let each = |entry| match entry {
        Ok(super::Case { launch, .. }) => {
            bind(&launch, &module, &module.kernels[0], Purpose::Run, 1 << 20)
                .map_err(|e| e.to_string())
        }
        Err(Unusable::Faulty { reason, .. } | Unusable::Skipped { reason, .. }) => Err(reason),
        Err(Unusable::Refused { error, .. }) => Err(error.to_string()),
    };
    match parse(path, text, None) {
        Ok(contents) => contents.entries.into_iter().map(each).collect(),
        Err(error) => vec![Err(error.to_string())],
    }
}

fn words(bound: &Bound, buffer: usize) -> Vec<u32> {
    let Contents::Bytes(bytes) = &bound.setup.buffers[buffer].contents else {
        panic!("no contents")
    };
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

#[test]
fn a_sim_file_takes_its_types_from_the_kernel() {
    let bound = load("k.sim", SIM, SIGNATURE).remove(0).unwrap();
    assert_eq!(words(&bound, 0), [6, 4, 2, 0]);
    assert_eq!(words(&bound, 1), [0.5f32, 1000.0].map(f32::to_bits));
    assert_eq!(bound.setup.buffers[2].contents, Contents::Uninitialized);
    assert_eq!(bound.setup.bindings[3], Binding::Bits(255));
    assert_eq!(bound.outputs[0].argument, 1);
}

#[test]
fn each_piglit_test_stands_alone() {
    let [first, second] = load("k.cl", PIGLIT, SIGNATURE).try_into().unwrap();
    let first = first.unwrap();
    assert_eq!(words(&first, 0), [6, 4, 6, 0]);
    assert_eq!((first.setup.grid.dimensions, first.setup.grid.axes[0].num_groups()), (1, Some(8)));
    assert_eq!(second.unwrap_err(), "argument 1 is missing");
}

#[test]
fn arguments_share_a_buffer_only_where_they_overlap() {
    let overlapping = load("k.json", LAUNCHES, SIGNATURE).remove(0).unwrap().setup;
    let at = |offset| Binding::Buffer { index: 0, offset };
    assert_eq!(overlapping.bindings[..2], [at(8), at(0)]);
    assert_eq!(overlapping.buffers[0].size.bytes(), Some(24));
    let apart = load("k.json", &LAUNCHES.replace("12", "8"), SIGNATURE).remove(0).unwrap().setup;
    assert_eq!(
        apart.buffers.iter().map(|b| b.size.bytes().unwrap()).collect::<Vec<_>>(),
        [16, 8, 64]
    );
}

#[test]
fn a_clsmith_header_gives_the_launchers_buffers() {
    let signature = "global ulong result, global uint a, global uint b, global int emi";
    let bound = load("k.cl", CLSMITH, signature).remove(0).unwrap();
    let sizes: Vec<_> =
        bound.setup.buffers.iter().map(|buffer| buffer.size.bytes().unwrap()).collect();
    assert_eq!(sizes, [24 * 8, 4 * 4 * 4, 4 * 4 * 4, 4096]);
    assert_eq!(words(&bound, 3)[..2], [1024, 1023]);
    assert_eq!(clsmith::Header::parse(CLSMITH).unwrap().to_string(), CLSMITH.trim_end());
}

#[test]
fn faults_are_named_with_their_place() {
    for (name, text, from, to, message) in [
        ("k.sim", SIM, "4 1 1", "4 1", "line 5: the local size has three numbers"),
        ("k.sim", SIM, "4 1 1", "3 1 1", "3 does not divide the global size 8"),
        ("k.sim", SIM, "1e3", "one", "line 7: argument `out`: `one` is not a value of type float"),
        ("k.sim", SIM, ":-2:0", ":-2:2", "does not have 4 values"),
        ("k.sim", SIM, "ff\n", "ff 1", "`1` follows the last"),
        ("k.sim", SIM, "size=16 ", "size=99999999999 ", "need 99999999999 bytes"),
        ("k.cl", PIGLIT, "3 int", "3 long", "of 4 bytes, but the launch gives 8 bytes"),
        ("k.cl", PIGLIT, "global_size", "size", "line 5: size: the key is not known"),
        ("k.cl", CLSMITH, "3,2,1", "3,2", "with as many sizes"),
        ("k.cl", CLSMITH, "6,4", "0,4", "`-g` takes numbers from 1"),
        ("k.json", LAUNCHES, "[4]", "[4, 1]", "differ in their dimensions"),
        ("k.json", LAUNCHES, "0xff", "0x1ffffffff", "a wider value"),
        ("k.json", LAUNCHES, "\"local\"", "\"global\"", "another address space"),
        ("k.json", LAUNCHES, "global_size", "size", "missing field `global_size`"),
        ("k.json", LAUNCHES, "}]}]", "}]", "not a list of launches"),
    ] {
        let error = load(name, &text.replace(from, to), SIGNATURE).remove(0).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
