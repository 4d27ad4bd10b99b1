//! `--save`: writes buffers to `.npy` files after a run, and never over an input.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kp_files::write_whole;
use kp_ir::{Kernel, ParamKind, Scalar, Type};
use kp_launch::{BYTE, Launch, NamedBuffer, npy};

use crate::input::Inputs;

/// Whether two names lead to one file that exists.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

/// Refuses targets that are inputs, by any name, or that several launches would write.
pub fn check(targets: &[(String, PathBuf)], inputs: &Inputs) -> anyhow::Result<()> {
    for (index, (_, target)) in targets.iter().enumerate() {
        let shown = target.display();
        let is_npy = target.extension().is_some_and(|end| end.eq_ignore_ascii_case("npy"));
        ensure!(is_npy, "--save writes NumPy files, so {shown} must end in .npy");
        ensure!(inputs.items().count() <= 1, "--save needs a single launch; pick one with --entry");
        ensure!(targets[..index].iter().all(|(_, t)| t != target), "--save names {shown} twice");
        let mut read = inputs.items().flat_map(|item| {
            let sources = [Path::new(&item.origin.file), &item.case.program.path];
            item.case.launch.data_files().into_iter().chain(sources)
        });
        let is_input = read.any(|path| is_same_file(path, target));
        ensure!(!is_input, "--save would overwrite the input {shown}");
    }
    Ok(())
}

/// The index of the parameter that `--save` names.
pub fn param(kernel: &Kernel, name: &str) -> Result<usize, kp_launch::Error> {
    let buffers = kernel.params.iter().enumerate().filter(|(_, param)| match param.kind {
        ParamKind::Pointer { space, .. } => space != kp_ir::Space::Local,
        ParamKind::Image { .. } => true,
        ParamKind::Scalar(_) | ParamKind::Sampler => false,
    });
    let found = buffers.clone().find(|(_, param)| param.name == name);
    found.map(|(index, _)| index).ok_or_else(|| {
        let known = buffers.map(|(_, param)| param.name.clone()).collect();
        kp_launch::Error::UnknownName { what: "buffer to save", name: name.to_owned(), known }
    })
}

/// The array has the type and shape of the one that filled the buffer, or else the kernel's type.
pub fn write(
    target: &Path,
    bytes: &[u8],
    param: &kp_ir::Param,
    launch: &Launch,
) -> anyhow::Result<()> {
    let given = launch.buffers.iter().rfind(|(name, _)| *name == param.name).map(|given| &given.1);
    let length = bytes.len() as u64;
    let like_input = match given {
        Some(NamedBuffer::Npy(path)) => {
            let array = npy::read(path, length)?;
            array.scalar.map(|scalar| (scalar, array.shape))
        }
        Some(NamedBuffer::Image(extent)) => {
            let lengths = extent.iter().rev().skip(usize::from(extent[2] == 1));
            let shape = lengths.map(|&length| length.into()).chain([4]).collect();
            Some((Scalar { ty: Type::F32, signed: true }, shape))
        }
        _ => None,
    };
    let (scalar, shape) = like_input.unwrap_or_else(|| match &param.kind {
        ParamKind::Pointer { shape, .. } if length.is_multiple_of(shape.element_size) => {
            let scalar = shape.scalar.unwrap_or(BYTE);
            let lanes = shape.element_size / scalar.ty.size(64);
            (
                scalar,
                [length / shape.element_size]
                    .into_iter()
                    .chain((lanes > 1).then_some(lanes))
                    .collect(),
            )
        }
        _ => (BYTE, vec![length]),
    });
    let mut file = Vec::new();
    let written =
        npy::write(&mut file, scalar, &shape, bytes).and_then(|()| write_whole(target, &file));
    written.with_context(|| format!("cannot write {}", target.display()))
}
