//! `kernelproof run --device`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Fault, assert_says, kernel, kernelproof};

fn run(fault: Fault, file: &Path, words: &[&str]) -> Command {
    let mut command = kernelproof(fault);
    command.arg("run").arg(file).args(words);
    command
}

fn written(folder: &tempfile::TempDir, name: &str, text: &str) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn a_device_prints_what_the_executor_prints() {
    let [own, real] = [&[][..], &["--device=pocl"]]
        .map(|words| run(&[], &kernel("tangle.cl"), words).output().unwrap());
    assert!(real.status.success() && real.stdout.starts_with(b"0x"), "{real:?}");
    assert_eq!(own.stdout, real.stdout);
}

#[test]
fn every_kind_of_argument_reaches_the_device() {
    let folder = tempfile::tempdir().unwrap();
    let source = "typedef struct { char c; long l; } S;
        kernel void k(global int *null, local int *tile, S s, float2 v, image2d_t image, sampler_t sampler) {
          tile[1] = get_image_height(image) + read_imagef(image, sampler, (int2)(0)).x;
          printf(\"%d %d %d %ld %.1f %d %d\\n\", !null, tile[1], s.c, s.l, v.y, EXTRA, (int)get_global_id(0));
        }";
    let flags = "--device=pocl --global-size=1 --global-offset=9 --buffer=null=null --buffer=tile=8 --buffer=image=2x3 \
        --arg=s.c=-1 --arg=s.l=5000000000 --arg=v.x=1 --arg=v.y=2.5 --arg=sampler=18 --build-options=-DEXTRA=7";
    let flags: Vec<&str> = flags.split(' ').collect();
    assert_says(
        &mut run(&[], &written(&folder, "k.cl", source), &flags),
        0,
        "1 3 -1 5000000000 2.5 7 9\n",
    );
}

#[test]
fn what_a_driver_does_wrong_gets_its_verdict() {
    let on = |fault, timeout| {
        run(&[(fault, "rotate")], &kernel("tangle.cl"), &["--device=pocl", timeout])
    };
    assert_says(&mut on("FAULT_CRASH", "--timeout=0"), 1, "planted assertion failed");
    assert_says(&mut on("FAULT_REFUSE", "--timeout=0"), 2, "planted internal error");
    assert_says(&mut on("FAULT_HANG", "--timeout=5"), 3, "--timeout");
    assert_says(
        &mut run(&[], &kernel("tangle.cl"), &["--device=9:9"]),
        2,
        "no OpenCL device matches",
    );
    let cuda = ["--device=pocl", "--local-size=1", "--buffer=data=4", "--arg=n=1"];
    assert_says(&mut run(&[], &kernel("scale.cu"), &cuda), 2, "OpenCL kernels only");
}
