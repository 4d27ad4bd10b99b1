//! The fields of `.ze_info`, in every version up to the newest known.
//!
//! A range is narrower than the specification's `int32` where the loader keeps fewer bits, or where
//! no other value has a meaning.

use super::arguments::Role;
use crate::metadata::schema::Type::{self, *};
use crate::metadata::schema::{Field, optional, required};

const INT: Type = Range(i32::MIN as i64, i32::MAX as i64);
const COUNT: Type = Range(0, i32::MAX as i64);
const SHORT: Type = Range(0, u16::MAX as i64);
const GROUP_SIZE: Type = Array(3, &SHORT);
const WALK_ORDER: Type = Array(3, &Range(0, 2));
const SUB_GROUP_SIZE: Type = Among(&[0, 1, 8, 16, 32]);
/// The loader counts the entries of the binding table, and the samplers, in one byte.
const SLOT: Type = Range(0, 254);
const SLOT_OR_NONE: Type = Range(-1, 254);
const SAMPLER_ADDRESSING: Type = Word(&["none", "clamp_border", "clamp_edge", "repeat", "mirror"]);
const SAMPLER_FILTER: Type = Word(&["nearest", "linear"]);
const ARGUMENT_TYPE: Type = Known(|name| Role::of(name).is_some());

pub const ROOT: Type = Record(&[
    required("version", Text),
    optional("kernels", List(&Record(KERNEL))),
    optional("functions", List(&Record(FUNCTION))),
    optional("global_host_access_table", List(&Record(HOST_ACCESS))),
    optional("kernels_misc_info", List(&Record(MISC_INFO))),
    optional("kernels_cost_info", List(&Record(COST_INFO))),
    optional("l1_cache_policy", Word(&["wbp", "uc", "wb", "wt", "ws"])),
    optional("required_libs", List(&Text)),
]);

const KERNEL: &[Field] = &[
    required("name", Text),
    required("execution_env", Record(EXECUTION_ENV)),
    optional("user_attributes", Record(USER_ATTRIBUTES)),
    optional("payload_arguments", List(&Record(PAYLOAD_ARGUMENT))),
    optional("per_thread_payload_arguments", List(&Record(PER_THREAD_ARGUMENT))),
    optional("binding_table_indices", List(&Record(BINDING))),
    optional("per_thread_memory_buffers", List(&Record(BUFFER))),
    optional("inline_samplers", List(&Record(INLINE_SAMPLER))),
    // The compiler has written this as a list and as a map, and it may not affect execution.
    optional("experimental_properties", Any),
    optional("debug_env", Record(DEBUG_ENV)),
];

const FUNCTION: &[Field] =
    &[required("name", Text), required("execution_env", Record(EXECUTION_ENV))];

const HOST_ACCESS: &[Field] = &[required("device_name", Text), required("host_name", Text)];

const USER_ATTRIBUTES: &[Field] = &[
    optional("intel_reqd_sub_group_size", SUB_GROUP_SIZE),
    optional("intel_reqd_thread_group_dispatch_size", COUNT),
    optional("intel_reqd_workgroup_walk_order", WALK_ORDER),
    optional("invalid_kernel", Text),
    optional("reqd_work_group_size", GROUP_SIZE),
    optional("vec_type_hint", Text),
    optional("work_group_size_hint", Array(3, &INT)),
];

const EXECUTION_ENV: &[Field] = &[
    required("grf_count", Range(0, 1024)),
    required("simd_size", Among(&[1, 8, 16, 32])),
    optional("actual_kernel_start_offset", COUNT),
    optional("barrier_count", Range(0, 255)),
    optional("disable_mid_thread_preemption", Flag),
    optional("eu_thread_count", COUNT),
    optional("generate_local_id", Flag),
    optional("has_4gb_buffers", Flag),
    optional("has_bindless_image_read", Flag),
    optional("has_device_enqueue", Flag),
    optional("has_dpas", Flag),
    optional("has_fence_for_image_access", Flag),
    optional("has_global_atomics", Flag),
    optional("has_indirect_calls", Flag),
    optional("has_lsc_stores_with_non_default_l1_cache_controls", Flag),
    optional("has_multi_scratch_spaces", Flag),
    optional("has_no_stateless_write", Flag),
    optional("has_printf_calls", Flag),
    optional("has_rtcalls", Flag),
    optional("has_sample", Flag),
    optional("has_stack_calls", Flag),
    optional("hw_preemption_mode", INT),
    optional("implicit_arg_buffer_used_by_code", Flag),
    optional("indirect_stateless_count", COUNT),
    optional("inline_data_payload_size", SHORT),
    optional("offset_to_skip_per_thread_data_load", COUNT),
    optional("offset_to_skip_set_ffid_gp", COUNT),
    optional("private_size", COUNT),
    optional("quantum_partition_dimension", INT),
    optional("quantum_size", INT),
    optional("quantum_walk_order", INT),
    optional("require_assert_buffer", Flag),
    optional("require_disable_eufusion", Flag),
    optional("require_iab", Flag),
    optional("require_sync_buffer", Flag),
    optional("required_sub_group_size", SUB_GROUP_SIZE),
    optional("required_work_group_size", GROUP_SIZE),
    optional("slm_alloc_mode", Range(0, 1)),
    optional("slm_size", COUNT),
    optional("spill_size", COUNT),
    optional("subgroup_independent_forward_progress", Flag),
    optional("thread_scheduling_mode", Word(&["age_based", "round_robin", "round_robin_stall"])),
    optional("work_group_walk_order_dimensions", WALK_ORDER),
];

const PAYLOAD_ARGUMENT: &[Field] = &[
    required("arg_type", ARGUMENT_TYPE),
    // An argument that lives in the binding table alone needs no offset and no size.
    optional("offset", Range(-1, i32::MAX as i64)),
    optional("size", COUNT),
    optional("arg_index", Range(-1, u16::MAX as i64 - 1)),
    optional("addrmode", Word(&["stateless", "stateful", "bindless", "slm"])),
    optional("addrspace", Word(&["global", "local", "constant", "image", "sampler"])),
    optional("access_type", Word(&["readonly", "writeonly", "readwrite"])),
    optional("bti_value", SLOT_OR_NONE),
    optional("image_transformable", Flag),
    optional("image_type", Word(IMAGE_TYPES)),
    optional("is_pipe", Flag),
    optional("is_ptr", Flag),
    optional("sampler_desc_addrmode", SAMPLER_ADDRESSING),
    optional("sampler_desc_filtermode", SAMPLER_FILTER),
    optional("sampler_desc_normalized", Flag),
    optional("sampler_index", SLOT_OR_NONE),
    optional("sampler_type", Word(SAMPLER_TYPES)),
    optional("slm_alignment", Among(&[0, 1, 2, 4, 8, 16, 32, 64, 128])),
    optional("source_offset", Range(-1, u16::MAX as i64)),
];

const IMAGE_TYPES: &[&str] = &[
    "image_buffer",
    "image_1d",
    "image_1d_array",
    "image_2d",
    "image_2d_array",
    "image_2d_array_depth",
    "image_2d_array_msaa",
    "image_2d_array_msaa_depth",
    "image_2d_depth",
    "image_2d_media",
    "image_2d_media_block",
    "image_2d_msaa",
    "image_2d_msaa_depth",
    "image_3d",
    "image_cube",
    "image_cube_array",
];

const SAMPLER_TYPES: &[&str] = &[
    "texture",
    "sample_8x8",
    "sample_8x8_2dconvolve",
    "sample_8x8_bool_centroid",
    "sample_8x8_bool_sum",
    "sample_8x8_centroid",
    "sample_8x8_dilate",
    "sample_8x8_erode",
    "sample_8x8_minmax",
    "sample_8x8_minmaxfilter",
    "vd",
    "ve",
    "vme",
];

const PER_THREAD_ARGUMENT: &[Field] =
    &[required("arg_type", ARGUMENT_TYPE), required("offset", INT), required("size", COUNT)];

const BINDING: &[Field] = &[required("bti_value", SLOT), required("arg_index", COUNT)];

const BUFFER: &[Field] = &[
    required("type", Word(&["global", "scratch", "slm"])),
    required("usage", Word(&["private_space", "spill_fill_space", "single_space"])),
    required("size", Range(1, i32::MAX as i64 - 1)),
    optional("slot", Range(0, 1)),
    optional("is_simt_thread", Flag),
];

const INLINE_SAMPLER: &[Field] = &[
    required("sampler_index", SLOT),
    required("addrmode", SAMPLER_ADDRESSING),
    required("filtermode", SAMPLER_FILTER),
    optional("normalized", Flag),
];

const DEBUG_ENV: &[Field] =
    &[optional("sip_surface_bti", SLOT_OR_NONE), optional("sip_surface_offset", INT)];

const MISC_INFO: &[Field] =
    &[required("name", Text), optional("args_info", List(&Record(ARGUMENT_INFO)))];

const ARGUMENT_INFO: &[Field] = &[
    required("index", COUNT),
    optional("name", Text),
    required("address_qualifier", Text),
    required("access_qualifier", Text),
    required("type_name", Text),
    required("type_qualifiers", Text),
];

/// The cost model is experimental, and the loader does not read it.
const COST_INFO: &[Field] = &[
    required("name", Text),
    optional("kcm_args_sym", Any),
    optional("kcm_loop_count_exps", Any),
    optional("Kcm_loop_costs", Any),
];
