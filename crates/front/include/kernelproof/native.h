/* Host code that is compiled to run: each call of the runtime goes to kernelproof, by its name. */
#pragma once

extern "C" unsigned long __kp_call(const char *name, const unsigned long *words, unsigned long count);

/* Clang registers a file's kernels after its global constructors, which may launch them. The client
 * calls each function of this section before those. */
asm(".weakref __kp_register, __cuda_module_ctor\n"
    ".pushsection __kp_files, \"aw\"\n.balign 8\n.quad __kp_register\n.popsection");

/* A struct goes by its address. */
template <class T> unsigned long __kp_word(T &&value) {
  typedef __decay(T) Plain;
  if constexpr (__is_pointer(Plain) || __is_same(Plain, decltype(nullptr)))
    return (unsigned long)(Plain)value;
  else if constexpr (__is_convertible(T &, long))
    return (long)value;
  else if constexpr (__is_convertible(T &, const volatile void *))
    return (unsigned long)(const volatile void *)value;
  else
    return (unsigned long)__builtin_addressof(value);
}

template <class Result, class... Given> Result __kp_forward(const char *name, Given &&...given) {
  const unsigned long words[] = {__kp_word(given)..., 0};
  return (Result)__kp_call(name, words, sizeof...(given));
}

/* By value, so that a `static const` member needs no definition. */
#define __KP_QUOTE(name) #name
#define __KP_FORWARD(Result, name)                        \
  template <class... Given> Result name(Given... given) { \
    return __kp_forward<Result>(__KP_QUOTE(name), given...); \
  }

/* The members of `cudaDeviceProp` are filled by name, since each release has others, in other places. */
#define __KP_EACH_PROPERTY(X)                                                                      \
  X(maxThreadsPerBlock, 1) X(maxThreadsDim[0], 2) X(maxThreadsDim[1], 3) X(maxThreadsDim[2], 4)    \
  X(maxGridSize[0], 5) X(maxGridSize[1], 6) X(maxGridSize[2], 7) X(sharedMemPerBlock, 8)           \
  X(totalConstMem, 9) X(warpSize, 10) X(memPitch, 11) X(regsPerBlock, 12) X(clockRate, 13)         \
  X(textureAlignment, 14) X(deviceOverlap, 15) X(multiProcessorCount, 16) X(canMapHostMemory, 19)  \
  X(concurrentKernels, 31) X(memoryClockRate, 36) X(memoryBusWidth, 37) X(l2CacheSize, 38)         \
  X(maxThreadsPerMultiProcessor, 39) X(asyncEngineCount, 40) X(unifiedAddressing, 41) X(major, 75) \
  X(minor, 76) X(streamPrioritiesSupported, 78) X(sharedMemPerMultiprocessor, 81)                  \
  X(regsPerMultiprocessor, 82) X(managedMemory, 83) X(concurrentManagedAccess, 89)                 \
  X(cooperativeLaunch, 95) X(sharedMemPerBlockOptin, 97) X(maxBlocksPerMultiProcessor, 106)
#define __KP_PROPERTY(member, attribute)                                                  \
  __kp_if_valid(all, [&](auto *own) -> decltype((void)own->member) {                      \
    int value = 0;                                                                        \
    error |= __kp_forward<int>("cudaDeviceGetAttribute", &value, attribute, device);      \
    own->member = value;                                                                  \
  }, 0);
template <class T, class F> auto __kp_if_valid(T *all, F fill, int) -> decltype(fill(all)) { fill(all); }
template <class T, class F> void __kp_if_valid(T *, F, long) {}

template <class Result, class T> Result __kp_properties(T *all, int device) {
  int error = 0;
  unsigned long left;
  __builtin_memset(all, 0, sizeof *all);
  __KP_EACH_PROPERTY(__KP_PROPERTY)
  __builtin_strcpy(all->name, __kp_forward<const char *>("name"));
  __kp_if_valid(all, [](auto *own) -> decltype((void)own->gcnArchName) {
    __builtin_strcpy(own->gcnArchName, __kp_forward<const char *>("arch"));
  }, 0);
  __kp_forward<int>("cudaMemGetInfo", &left, &all->totalGlobalMem);
  return (Result)error;
}
