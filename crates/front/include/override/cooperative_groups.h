/* The groups are in the prelude. A source may also count on what a toolkit's header includes. */
#define _COOPERATIVE_GROUPS_H_
#ifdef __KP_TOOLKIT
#include <cuda_fp16.h>
#include <type_traits>
#endif
