/* Thread block clusters. They compile, but have no model. */
#pragma once

#define __KP_OF_CLUSTER __KP_IS("unmodelled.a.cluster.of.thread.blocks")
__device__ unsigned __kp_cluster() __KP_OF_CLUSTER;
__device__ void *__kp_in_cluster(const void *) __KP_OF_CLUSTER;

#define __KP_CLUSTER_QUERY(name) __KP_INLINE unsigned name() { return __kp_cluster(); }
#define __KP_CLUSTER_SIZES(name) __KP_INLINE dim3 name() { return __kp_cluster(); }
#define __KP_CLUSTER_STEP(name) __KP_INLINE void name() { __kp_cluster(); }
__KP_MAP(__KP_CLUSTER_QUERY, __clusterDimIsSpecified, __clusterRelativeBlockRank,
         __clusterSizeInBlocks)
__KP_MAP(__KP_CLUSTER_SIZES, __clusterDim, __clusterGridDimInClusters, __clusterIdx,
         __clusterRelativeBlockIdx)
__KP_MAP(__KP_CLUSTER_STEP, __cluster_barrier_arrive, __cluster_barrier_arrive_relaxed,
         __cluster_barrier_wait, __threadfence_cluster)
__KP_INLINE void *__cluster_map_shared_rank(const void *to, unsigned) { return __kp_in_cluster(to); }
__KP_INLINE unsigned __cluster_query_shared_rank(const void *) { return __kp_cluster(); }
/* Only the functions above lead to the shared memory of another block. */
__KP_INLINE unsigned __isCtaShared(const void *pointer) { return __isShared(pointer); }
__KP_INLINE unsigned __isClusterShared(const void *pointer) { return __isShared(pointer); }

namespace cooperative_groups {

#define __KP_CLUSTER_NUMBER(name) static __device__ unsigned name() { return __kp_cluster(); }
#define __KP_CLUSTER_INDEX(name) static __device__ dim3 name() { return __kp_cluster(); }
struct cluster_group {
  struct arrival_token {};
  static __device__ void sync() { __kp_cluster(); }
  static __device__ arrival_token barrier_arrive() { return __kp_cluster(), arrival_token(); }
  static __device__ void barrier_wait(arrival_token = {}) { __kp_cluster(); }
  static __device__ unsigned query_shared_rank(const void *) { return __kp_cluster(); }
  template <class T> static __device__ T *map_shared_rank(T *to, int) {
    return (T *)__kp_in_cluster(to);
  }
  __KP_MAP(__KP_CLUSTER_NUMBER, block_rank, thread_rank, num_blocks, num_threads, size)
  __KP_MAP(__KP_CLUSTER_INDEX, block_index, thread_index, dim_blocks, dim_threads)
};
__KP_INLINE cluster_group this_cluster() { return {}; }

} // namespace cooperative_groups
