/* The driver's header, a toolkit's or ours, with our own tensor maps in place of its opaque ones. */
#pragma once

#define CUtensorMap_st __kp_opaque_map
#define CUtensorMap __kp_opaque_map_t
#define cuTensorMapEncodeTiled __kp_opaque_tiled
#define cuTensorMapEncodeIm2col __kp_opaque_im2col
#define cuTensorMapReplaceAddress __kp_opaque_replace
#include_next <cuda.h>
#undef CUtensorMap_st
#undef CUtensorMap
#undef cuTensorMapEncodeTiled
#undef cuTensorMapEncodeIm2col
#undef cuTensorMapReplaceAddress

#if CUDA_VERSION >= 12000 && !defined(__HIPCC__)
#include "../kernelproof/tensor_map.h"
#endif
