/* The functions that make tensors. */

namespace at {
inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}) {
  return Tensor::in_format(ask::make(sizes.first, sizes.count, options.own_dtype, options.own_device), options);
}
inline Tensor empty_like(const Tensor &other, TensorOptions options = {}) {
  options = other.completed(options);
  return Tensor::in_format(ask::like(other.id, options.own_dtype, options.own_device), options);
}
template <class Sizes, class = decltype(Sizes::of)> Tensor empty(Sizes sizes, TensorOptions options = {}) {
  return empty_like(Tensor::of(sizes.of).contiguous(), options.dtype(options.own_dtype).device(options.own_device));
}

/* `__VA_ARGS__` is a further parameter, and its comma. */
#define __KP_FILLED(name, ...)                                                                         \
  inline Tensor name(IntArrayRef sizes, __VA_ARGS__ TensorOptions options = {}) {                      \
    return empty(sizes, options).fill_();                                                              \
  }                                                                                                    \
  template <class Sizes, class = decltype(Sizes::of)>                                                  \
  Tensor name(Sizes sizes, __VA_ARGS__ TensorOptions options = {}) { return empty(sizes, options).fill_(); } \
  inline Tensor name##_like(const Tensor &other, __VA_ARGS__ TensorOptions options = {}) {             \
    return empty_like(other, options).fill_();                                                         \
  }
__KP_FILLED(zeros) __KP_FILLED(ones) __KP_FILLED(rand) __KP_FILLED(randn) __KP_FILLED(full, Scalar,)

inline Tensor clone(const Tensor &own) { return own.clone(); }
inline Tensor reshape(const Tensor &own, IntArrayRef sizes) { return own.reshape(sizes); }
inline Tensor transpose(const Tensor &own, int64_t a, int64_t b) { return own.transpose(a, b); }
inline Tensor flatten(const Tensor &own, int64_t first = 0, int64_t last = -1) { return own.flatten(first, last); }

#define __KP_ELEMENTWISE_FUNCTION(name) inline Tensor name(const Tensor &own, __KP_ANY_ARGUMENTS) { return own.name(); }
#define __KP_ARITHMETIC_FUNCTION(name) \
  template <class T> Tensor name(const Tensor &own, const T &other, __kp_any = {}) { return own.name(other); }
#define __KP_LOST_FUNCTION(name) inline Tensor name(__KP_ANY_ARGUMENTS) { return Tensor().name(); }
#define __KP_PAIR_FUNCTION(name) inline __kp_pair name(const Tensor &own, __KP_ANY_ARGUMENTS) { return own.name(); }
__KP_EACH_ELEMENTWISE(__KP_ELEMENTWISE_FUNCTION)
__KP_EACH_IN_PLACE(__KP_ELEMENTWISE_FUNCTION)
__KP_EACH_ARITHMETIC(__KP_ARITHMETIC_FUNCTION)
__KP_EACH_LOST(__KP_LOST_FUNCTION)
__KP_EACH_PAIR(__KP_PAIR_FUNCTION)

struct Context {
  bool deterministicAlgorithms() const { return lost::operation(); }
};
inline Context globalContext() { return {}; }
} // namespace at

namespace torch::cuda {
inline bool is_available() { return true; }
inline void synchronize(int64_t = -1) { cudaDeviceSynchronize(); }
}
