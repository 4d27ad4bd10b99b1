//! The fields of AMD's metadata, and a kernel's entry in it: its sizes and its arguments' layout.

use crate::audit::{Audit, fault};
use crate::bytes::overlaps;
use crate::metadata::Node;
use crate::metadata::schema::Type::{self, *};
use crate::metadata::schema::{Field, optional, required};
use crate::statistics::Statistics;

const COUNT: Type = Range(0, u32::MAX as i64);
const ACCESS: Type = Word(&["read_only", "write_only", "read_write"]);

pub const ROOT: Type = Record(&[
    required("amdhsa.version", Array(2, &COUNT)),
    required("amdhsa.kernels", List(&Record(KERNEL))),
    optional("amdhsa.target", Text),
    optional("amdhsa.printf", List(&Text)),
]);

const KERNEL: &[Field] = &[
    required(".name", Text),
    required(".symbol", Text),
    required(".kernarg_segment_size", COUNT),
    required(".kernarg_segment_align", COUNT),
    required(".group_segment_fixed_size", COUNT),
    required(".private_segment_fixed_size", COUNT),
    required(".wavefront_size", Among(&[32, 64])),
    required(".sgpr_count", Range(0, 128)),
    required(".vgpr_count", Range(0, 1024)),
    required(".max_flat_workgroup_size", Range(1, 1024)),
    optional(".agpr_count", Range(0, 256)),
    optional(".args", List(&Record(ARGUMENT))),
    optional(".cluster_dims", Array(3, &COUNT)),
    optional(".device_enqueue_symbol", Text),
    optional(".kind", Word(&["normal", "init", "fini"])),
    optional(".language", Text),
    optional(".language_version", Array(2, &COUNT)),
    optional(".max_num_workgroups_x", COUNT),
    optional(".max_num_workgroups_y", COUNT),
    optional(".max_num_workgroups_z", COUNT),
    optional(".reqd_workgroup_size", Array(3, &COUNT)),
    optional(".sgpr_spill_count", COUNT),
    optional(".uniform_work_group_size", Range(0, 1)),
    optional(".uses_dynamic_stack", Flag),
    optional(".vec_type_hint", Text),
    optional(".vgpr_spill_count", COUNT),
    // LLVM has written this as a flag and as a number.
    optional(".workgroup_processor_mode", Any),
    optional(".workgroup_size_hint", Array(3, &COUNT)),
];

const ARGUMENT: &[Field] = &[
    required(".offset", COUNT),
    required(".size", COUNT),
    required(".value_kind", Known(|kind| sizes(kind).is_some())),
    optional(".access", ACCESS),
    optional(".actual_access", ACCESS),
    optional(
        ".address_space",
        Word(&["private", "global", "constant", "local", "generic", "region"]),
    ),
    optional(".is_const", Flag),
    optional(".is_pipe", Flag),
    optional(".is_restrict", Flag),
    optional(".is_volatile", Flag),
    optional(".name", Text),
    optional(".pointee_align", COUNT),
    optional(".type_name", Text),
    optional(".value_type", Text),
];

/// The sizes that an argument of a known kind may have, each also its alignment. Empty for any.
fn sizes(kind: &str) -> Option<&'static [u64]> {
    let stem = ["_x", "_y", "_z"].iter().find_map(|axis| kind.strip_suffix(axis));
    Some(match (stem, kind) {
        (Some("hidden_group_size" | "hidden_remainder"), _) | (_, "hidden_grid_dims") => &[2],
        (Some("hidden_block_count"), _) => &[4],
        (Some("hidden_global_offset"), _) => &[8],
        (_, "by_value" | "hidden_none") => &[],
        (_, "dynamic_shared_pointer" | "hidden_dynamic_lds_size") => &[4],
        (_, "hidden_private_base" | "hidden_shared_base") => &[4],
        (_, "global_buffer" | "image" | "pipe" | "queue") => &[8],
        (_, "sampler") => &[4, 8],
        (_, "hidden_printf_buffer" | "hidden_hostcall_buffer" | "hidden_heap_v1") => &[8],
        (_, "hidden_default_queue" | "hidden_completion_action" | "hidden_queue_ptr") => &[8],
        (_, "hidden_multigrid_sync_arg") => &[8],
        _ => return None,
    })
}

pub fn check(kernel: Node<'_>, audit: &mut Audit<'_>, statistics: &mut Statistics) {
    check_power_of_two(kernel, ".kernarg_segment_align", audit);
    if let Some(size) = kernel.numbers::<3>(".reqd_workgroup_size").filter(|&size| size != [0; 3])
        && let Some(most) = kernel.number(".max_flat_workgroup_size")
        && !(1..=most).contains(&size.into_iter().fold(1, u64::saturating_mul))
    {
        let place = kernel.place_of(".reqd_workgroup_size");
        fault!(
            audit,
            AmdWorkgroupSize,
            place,
            "groups must be {size:?}, but have 1 to {most} work-items"
        );
    }
    check_arguments(kernel, audit);
    let facts = [
        "kernarg_segment_size",
        "group_segment_fixed_size",
        "private_segment_fixed_size",
        "sgpr_count",
        "vgpr_count",
    ];
    let fact = |key| (key, kernel.number(&format!(".{key}")).into());
    statistics.kernel(
        kernel.text(".name").unwrap_or_default().as_bytes(),
        facts.map(fact).into(),
        audit,
    );
}

fn check_power_of_two(record: Node<'_>, key: &str, audit: &mut Audit<'_>) {
    if let Some(value) = record.number(key).filter(|value| !value.is_power_of_two()) {
        fault!(audit, AmdValue, record.place_of(key), "`{key}` is {value}, not a power of two");
    }
}

fn check_arguments(kernel: Node<'_>, audit: &mut Audit<'_>) {
    let segment = kernel.number(".kernarg_segment_size");
    let mut extents = Vec::new();
    for (index, argument) in kernel.records(".args").enumerate() {
        check_power_of_two(argument, ".pointee_align", audit);
        let (Some(offset), Some(size)) = (argument.number(".offset"), argument.number(".size"))
        else {
            continue;
        };
        let (end, place) = (offset + size, argument.place_of(".offset"));
        extents.push((offset..end, (index, place)));
        if let Some(segment) = segment.filter(|&segment| end > segment) {
            fault!(
                audit,
                AmdArgumentBounds,
                place,
                "argument {index} ends at byte {end} of {segment}"
            );
        }
        let kind = argument.text(".value_kind").unwrap_or_default();
        if sizes(kind).is_some_and(|sizes| {
            !sizes.is_empty() && (!sizes.contains(&size) || offset % size != 0)
        }) {
            let problem = format_args!("has {size} bytes at offset {offset}");
            fault!(audit, AmdArgumentLayout, place, "argument {index}, a `{kind}`, {problem}");
        }
    }
    for ((index, place), (other, _)) in overlaps(extents) {
        fault!(audit, AmdArgumentOverlap, place, "argument {index} overlaps argument {other}");
    }
}
