/* Tensor maps. They are made by plain host code, so that a run and a proof can both follow it. A
 * tensor copy reads these members by their offsets, which `ptx/bulk.rs` has too. */
#pragma once

typedef struct alignas(64) CUtensorMap_st {
  void *address;
  /* CUTLASS clears a bit in here, against a fault of some drivers. */
  unsigned reserved;
  /* A byte each: the rank, the type, the swizzle, and the fill with the interleave above it. */
  unsigned format;
  unsigned extent[5], box[5];
  cuuint64_t stride[5];
  unsigned step[5];
} CUtensorMap;

/* It refuses what the driver's manual rules out. */
inline CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                       void *address, const cuuint64_t *extents,
                                       const cuuint64_t *strides, const cuuint32_t *box,
                                       const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                       CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                       CUtensorMapFloatOOBfill fill) {
  if (rank < 1 || rank > 5) return CUDA_ERROR_INVALID_VALUE;
  /* A digit for each type. */
  unsigned size = 0x1114442842884421ull >> 4 * (type & 15) & 15;
  map->address = address;
  map->reserved = 0;
  map->format = rank | type << 8 | swizzle << 16 | (fill | interleave << 1) << 24;
  for (unsigned d = 0; d < 5; d++) {
    map->extent[d] = d < rank ? extents[d] : 1;
    map->box[d] = d < rank ? box[d] : 1;
    map->stride[d] = d == 0 ? size : d < rank ? strides[d - 1] : 0;
    map->step[d] = d < rank ? steps[d] : 1;
    if (d < rank && (extents[d] - 1 >= 1ull << 32 || box[d] - 1 >= 256 || steps[d] - 1 >= 8))
      return CUDA_ERROR_INVALID_VALUE;
    if (d > 0 && (map->stride[d] % 16 != 0 || map->stride[d] >= 1ull << 40))
      return CUDA_ERROR_INVALID_VALUE;
  }
  unsigned row = box[0] * size;
  bool is_plain = interleave == CU_TENSOR_MAP_INTERLEAVE_NONE;
  if (is_plain && (row % 16 != 0 || (swizzle >= 1 && swizzle <= 3 && row > 16u << swizzle)))
    return CUDA_ERROR_INVALID_VALUE;
#ifdef __KP_NATIVE
  if ((size_t)address % 16 != 0) return CUDA_ERROR_INVALID_VALUE;
#endif
  return CUDA_SUCCESS;
}

/* A copy through such a map has no model. */
template <class... Rest> CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, Rest...) {
  *map = CUtensorMap();
  return CUDA_SUCCESS;
}

inline CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) {
  map->address = address;
  return CUDA_SUCCESS;
}

typedef decltype(&cuTensorMapEncodeTiled) PFN_cuTensorMapEncodeTiled_v12000;
#define PFN_cuTensorMapEncodeTiled PFN_cuTensorMapEncodeTiled_v12000

/* The other functions of the driver have no model. */
#ifdef __KP_NATIVE
#define __KP_OTHER_ENTRY_POINT __kp_forward<cudaError_t>("cudaGetDriverEntryPoint")
#else
cudaError_t __kp_other_entry_point(void **);
#define __KP_OTHER_ENTRY_POINT __kp_other_entry_point(function)
#endif
inline cudaError_t __kp_entry_point(const char *name, void **function, unsigned long long,
                                    cudaDriverEntryPointQueryResult *status = nullptr) {
  if (__builtin_strcmp(name, "cuTensorMapEncodeTiled") != 0) return __KP_OTHER_ENTRY_POINT;
  *function = (void *)&cuTensorMapEncodeTiled;
  if (status) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}
#undef cudaGetDriverEntryPoint
#undef cudaGetDriverEntryPointByVersion
#define cudaGetDriverEntryPoint __kp_entry_point
#define cudaGetDriverEntryPointByVersion(name, function, version, ...) \
  __kp_entry_point(name, function, __VA_ARGS__)
