/* Thread block clusters, in terms of their PTX. */
#pragma once

/* The host's half of a source parses these too, and would refuse their operands. */
#ifdef __CUDA_ARCH__
#define __KP_PTX(...) asm volatile(__VA_ARGS__)
#else
#define __KP_PTX(...)
#endif
#define __KP_REGISTER(name) \
  [] { unsigned value = 0; __KP_PTX("mov.u32 %0, %%" name ";" : "=r"(value)); return value; }()
#define __KP_REGISTERS(name) dim3(__KP_REGISTER(name ".x"), __KP_REGISTER(name ".y"), __KP_REGISTER(name ".z"))

__KP_INLINE unsigned __clusterRelativeBlockRank() { return __KP_REGISTER("cluster_ctarank"); }
__KP_INLINE unsigned __clusterSizeInBlocks() { return __KP_REGISTER("cluster_nctarank"); }
__KP_INLINE dim3 __clusterDim() { return __KP_REGISTERS("cluster_nctaid"); }
__KP_INLINE dim3 __clusterGridDimInClusters() { return __KP_REGISTERS("nclusterid"); }
__KP_INLINE dim3 __clusterIdx() { return __KP_REGISTERS("clusterid"); }
__KP_INLINE dim3 __clusterRelativeBlockIdx() { return __KP_REGISTERS("cluster_ctaid"); }
__device__ unsigned __clusterDimIsSpecified() __KP_IS("arbitrary.whether.a.launch.names.a.cluster");

__KP_INLINE void __cluster_barrier_arrive() { __KP_PTX("barrier.cluster.arrive;"); }
__KP_INLINE void __cluster_barrier_arrive_relaxed() { __KP_PTX("barrier.cluster.arrive.relaxed;"); }
__KP_INLINE void __cluster_barrier_wait() { __KP_PTX("barrier.cluster.wait;"); }
__KP_INLINE void __threadfence_cluster() { __KP_PTX("fence.sc.cluster;"); }

__KP_INLINE void *__cluster_map_shared_rank(const void *own, unsigned rank) {
  void *mapped = 0;
  __KP_PTX("mapa.u64 %0, %1, %2;" : "=l"(mapped) : "l"(own), "r"(rank));
  return mapped;
}
__KP_INLINE unsigned __cluster_query_shared_rank(const void *pointer) {
  unsigned rank = 0;
  __KP_PTX("getctarank.u64 %0, %1;" : "=r"(rank) : "l"(pointer));
  return rank;
}
__KP_INLINE unsigned __isCtaShared(const void *pointer) { return __isShared(pointer); }
__KP_INLINE unsigned __isClusterShared(const void *pointer) {
  return __isShared(pointer) ||
         (pointer && !__isGlobal(pointer) && !__isLocal(pointer) && !__isConstant(pointer));
}

namespace cooperative_groups {

struct cluster_group {
  struct arrival_token {};
  static __device__ void sync() { barrier_wait(barrier_arrive()); }
  static __device__ arrival_token barrier_arrive() { return __cluster_barrier_arrive(), arrival_token(); }
  static __device__ void barrier_wait(arrival_token = {}) { __cluster_barrier_wait(); }
  static __device__ unsigned query_shared_rank(const void *at) { return __cluster_query_shared_rank(at); }
  template <class T> static __device__ T *map_shared_rank(T *own, int rank) {
    return (T *)__cluster_map_shared_rank((const void *)own, rank);
  }
  static __device__ unsigned block_rank() { return __clusterRelativeBlockRank(); }
  static __device__ unsigned thread_rank() { return block_rank() * __kp_block_size() + __kp_rank(); }
  static __device__ unsigned num_blocks() { return __clusterSizeInBlocks(); }
  static __device__ unsigned num_threads() { return num_blocks() * __kp_block_size(); }
  static __device__ unsigned size() { return num_threads(); }
  static __device__ dim3 block_index() { return __clusterRelativeBlockIdx(); }
  static __device__ dim3 dim_blocks() { return __clusterDim(); }
  static __device__ dim3 thread_index() { return __in_threads(block_index(), threadIdx); }
  static __device__ dim3 dim_threads() { return __in_threads(dim_blocks(), dim3(0, 0, 0)); }

private:
  static __device__ dim3 __in_threads(dim3 blocks, dim3 more) {
    return dim3(blocks.x * blockDim.x + more.x, blocks.y * blockDim.y + more.y,
                blocks.z * blockDim.z + more.z);
  }
};
__KP_INLINE cluster_group this_cluster() { return {}; }

} // namespace cooperative_groups
