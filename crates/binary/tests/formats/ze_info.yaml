---
version: '1.20'
kernels:
  - name: blur
    user_attributes:
      reqd_work_group_size: [ 8, 2, 1 ]
    execution_env:
      barrier_count: 1
      grf_count: 128
      has_stack_calls: true
      inline_data_payload_size: 32
      offset_to_skip_per_thread_data_load: 192
      required_sub_group_size: 16
      required_work_group_size: [ 8, 2, 1 ]
      simd_size: 16
      slm_size: 1024
    payload_arguments:
      - arg_type: global_id_offset
        offset: 0
        size: 12
      - arg_type: local_size
        offset: 12
        size: 12
      - arg_type: arg_bypointer
        offset: 0
        size: 0
        arg_index: 0
        addrmode: stateful
        addrspace: global
        access_type: readwrite
      - arg_type: buffer_address
        offset: 32
        size: 8
        arg_index: 0
      - arg_type: arg_bypointer
        offset: 40
        size: 4
        arg_index: 1
        addrmode: slm
        addrspace: local
        slm_alignment: 4
      - arg_type: arg_byvalue
        offset: 44
        size: 1
        arg_index: 2
        source_offset: 0
      - arg_type: arg_byvalue
        offset: 48
        size: 4
        arg_index: 2
        source_offset: 4
      - arg_type: arg_bypointer
        offset: 0
        size: 0
        arg_index: 3
        addrmode: stateful
        addrspace: image
        image_type: image_2d
      - arg_type: image_width
        offset: 52
        size: 4
        arg_index: 3
      - arg_type: arg_bypointer
        offset: 0
        size: 0
        arg_index: 4
        addrmode: stateful
        addrspace: sampler
        sampler_index: 0
      - arg_type: private_base_stateless
        offset: 56
        size: 8
      - arg_type: work_dimensions
        offset: 64
        size: 4
    per_thread_payload_arguments:
      - arg_type: local_id
        offset: 0
        size: 96
    binding_table_indices:
      - bti_value: 0
        arg_index: 0
      - bti_value: 1
        arg_index: 3
    per_thread_memory_buffers:
      - type: scratch
        usage: spill_fill_space
        size: 2048
      - type: global
        usage: private_space
        size: 256
        is_simt_thread: true
    inline_samplers:
      - sampler_index: 1
        addrmode: clamp_edge
        filtermode: nearest
  - name: copy
    execution_env:
      grf_count: 256
      simd_size: 8
    payload_arguments:
      - arg_type: arg_bypointer
        offset: 8
        size: 8
        arg_index: 0
        addrmode: stateless
        addrspace: constant
kernels_misc_info:
  - name: copy
    args_info:
      - index: 0
        address_qualifier: __constant
        access_qualifier: NONE
        type_name: 'int*;8'
        type_qualifiers: const
...
