/* A tensor's pointer, sizes and strides, as a kernel indexes them. */

namespace at {
template <class T> struct DefaultPtrTraits { typedef T *PtrType; };
template <class T> struct RestrictPtrTraits { typedef T *__restrict__ PtrType; };

#define __KP_ACCESSOR_MEMBERS                                                             \
  C10_HOST_DEVICE T *data() const { return data_; }                                       \
  C10_HOST_DEVICE Index size(Index dim) const { return sizes_[dim]; }                     \
  C10_HOST_DEVICE Index stride(Index dim) const { return strides_[dim]; }                 \
  C10_HOST_DEVICE decltype(auto) operator[](Index at) const {                             \
    if constexpr (rank == 1) return *(data_ + strides_[0] * at);                          \
    else return TensorAccessor<T, rank - 1, Traits, Index>{data_ + strides_[0] * at, sizes_ + 1, strides_ + 1}; \
  }

template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct TensorAccessor {
  T *data_;
  const Index *sizes_, *strides_;
  __KP_ACCESSOR_MEMBERS
};

template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct GenericPackedTensorAccessor {
  T *data_;
  Index sizes_[rank], strides_[rank];
  __KP_ACCESSOR_MEMBERS
};

template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, rank, Traits, int32_t>;
template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, rank, Traits, int64_t>;
template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, rank, Traits, Index>;
} // namespace at
