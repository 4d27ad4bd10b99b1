//! What the lowering says of a kernel beside its code.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kp_ir::{Arch, Language, Module, Op, Premise, Target};

/// A kernel from line 3 to line 9 of `path`, with a statement that is included from another file.
fn lower(path: &str) -> Module {
    let assembly = format!(
        r#"
define ptx_kernel void @k() !dbg !1 {{
entry:
  call void @kp.premise.wmma_layout(), !dbg !3
  call void @kp.premise.memcpy_async_split(), !dbg !7
  ret void, !dbg !4
}}

declare void @kp.premise.wmma_layout()
declare void @kp.premise.memcpy_async_split()

!1 = distinct !DISubprogram(name: "k", scope: !2, file: !2, line: 3)
!2 = !DIFile(filename: "{path}", directory: "")
!3 = !DILocation(line: 4, column: 3, scope: !1)
!4 = !DILocation(line: 9, column: 1, scope: !1)
!5 = !DIFile(filename: "body.inc", directory: "")
!6 = !DILexicalBlockFile(scope: !1, file: !5, discriminator: 0)
!7 = !DILocation(line: 80, column: 1, scope: !6)
"#
    );
    let options = kp_lower::Options {
        target: Target::new(Arch::default_for(Language::Cuda)),
        keeps_variables: false,
        library_folders: vec!["/usr/include".into()],
        source_text: Arc::new(|_| None),
        deadline: Instant::now() + Duration::from_secs(600),
    };
    kp_lower::lower(&assembly, &options).unwrap()
}

#[test]
fn a_kernel_ends_at_its_last_line_in_its_own_file() {
    let module = lower("k.cu");
    let kernel = &module.kernels[0];
    assert_eq!([kernel.loc, kernel.end].map(|loc| module.locations[loc].line), [3, 9]);
}

#[test]
fn a_kernel_under_a_library_folder_is_marked() {
    assert!(lower("/usr/include/cub/scan.cuh").kernels[0].in_library);
    assert!(!lower("/usr/included/k.cu").kernels[0].in_library);
}

#[test]
fn the_passes_keep_premises() {
    let module = lower("k.cu");
    let insts = module.functions[module.kernels[0].function].insts();
    let ops: Vec<&Op> = insts.map(|inst| &inst.op).collect();
    assert!(matches!(
        ops[..],
        [Op::Premise(Premise::WmmaLayout), Op::Premise(Premise::MemcpyAsyncSplit)]
    ));
}
