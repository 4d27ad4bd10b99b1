/* A tensor is a number, which the evaluator of the host code knows it by. 0 is an undefined tensor. */

namespace at {
namespace ask {
long dim(long) __KP_IS("tensor.dim");
long size(long, long) __KP_IS("tensor.size");
long stride(long, long) __KP_IS("tensor.stride");
long numel(long) __KP_IS("tensor.numel");
ScalarType dtype(long) __KP_IS("tensor.dtype");
DeviceType device(long) __KP_IS("tensor.device");
bool is_contiguous(long) __KP_IS("tensor.is_contiguous");
bool has_same_sizes(long, long) __KP_IS("tensor.has_same_sizes");
void *data(long) __KP_IS("tensor.data");
/* New arrays, which the caller may change. */
int64_t *sizes(long) __KP_IS("tensor.sizes");
int64_t *strides(long) __KP_IS("tensor.strides");

long make(const int64_t *sizes, long rank, ScalarType, DeviceType) __KP_IS("tensor.make");
long like(long, ScalarType, DeviceType) __KP_IS("tensor.like");
long copy(long, ScalarType, DeviceType) __KP_IS("tensor.copy");
/* The first, if both are known to have one shape and one dtype. */
long common(long, long) __KP_IS("tensor.common");
long contiguous(long) __KP_IS("tensor.contiguous");
/* With no strides, it is contiguous. The offset counts elements from the first argument's data. */
long view(long, const int64_t *sizes, const int64_t *strides, long rank, long offset) __KP_IS("tensor.view");
/* Writes values that are not followed, and gives its argument. */
long overwrite(long) __KP_IS("tensor.overwrite");
} // namespace ask

/* What `sizes()` gives. It stands for any number of dimensions until it is made a list. */
struct __kp_sizes {
  long of;
  operator IntArrayRef() const { return {ask::sizes(of), size()}; }
  size_t size() const { return ask::dim(of); }
  int64_t operator[](size_t dim) const { return ask::size(of, dim); }
  int64_t at(size_t dim) const { return ask::size(of, dim); }
  int64_t front() const { return ask::size(of, 0); }
  int64_t back() const { return ask::size(of, -1); }
  const int64_t *data() const { return list().first; }
  const int64_t *begin() const { return list().first; }
  const int64_t *end() const { return list().end(); }
  IntArrayRef slice(size_t start) const { return list().slice(start); }
  IntArrayRef slice(size_t start, size_t length) const { return list().slice(start, length); }
  std::vector<int64_t> vec() const { return list().vec(); }
  bool empty() const { return size() == 0; }
  bool equals(__kp_sizes other) const { return ask::has_same_sizes(of, other.of); }
  bool equals(IntArrayRef other) const { return list().equals(other); }
  bool operator==(const __kp_sizes &other) const { return equals(other); }
  bool operator!=(const __kp_sizes &other) const { return !equals(other); }
  IntArrayRef list() const { return *this; }
};

/* What `type()` gives. */
struct DeprecatedTypeProperties : TypeMeta {
  Device device;
  bool is_cuda() const { return device.is_cuda(); }
  ScalarType scalarType() const { return kind; }
};

struct __kp_pair;

class Tensor {
  /* The sizes and strides of a view that is being made. */
  struct Layout {
    long rank, offset;
    int64_t *sizes, *strides;
  };
  Layout layout_() const { return {dim(), 0, ask::sizes(id), ask::strides(id)}; }
  Tensor laid(Layout own) const { return of(ask::view(id, own.sizes, own.strides, own.rank, own.offset)); }
  /* With a dimension of size 1 put in at `at`, or with the one there taken out. */
  Tensor respaced(Layout own, long at, int change) const {
    Layout next{own.rank + change, own.offset, new int64_t[own.rank + 1], new int64_t[own.rank + 1]};
    for (long d = 0; d < next.rank; d++) {
      long from = d < at ? d : d - change;
      bool is_new = change > 0 && d == at;
      next.sizes[d] = is_new ? 1 : own.sizes[from], next.strides[d] = is_new ? 1 : own.strides[from];
    }
    return laid(next);
  }

public:
  long id = 0;
  static Tensor of(long id) { Tensor made; return made.id = id, made; }
  static Tensor in_format(long id, TensorOptions options) { return of(options.is_dense ? id : lost::channels_last()); }

  bool defined() const { return id != 0; }
  int64_t dim() const { return ask::dim(id); }
  int64_t ndimension() const { return dim(); }
  int64_t size(int64_t dim) const { return ask::size(id, dim); }
  int64_t stride(int64_t dim) const { return ask::stride(id, dim); }
  int64_t numel() const { return ask::numel(id); }
  __kp_sizes sizes() const { return {id}; }
  IntArrayRef strides() const { return {ask::strides(id), (size_t)dim()}; }
  ScalarType scalar_type() const { return ask::dtype(id); }
  TypeMeta dtype() const { return scalar_type(); }
  int64_t element_size() const { return elementSize(scalar_type()); }
  size_t itemsize() const { return element_size(); }
  size_t nbytes() const { return numel() * element_size(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  Device device() const { return ask::device(id); }
  DeviceIndex get_device() const { return 0; }
  bool is_cuda() const { return device().is_cuda(); }
  bool is_cpu() const { return device().is_cpu(); }
  bool is_sparse() const { return false; }
  bool requires_grad() const { return lost::operation(); }
  c10::Layout layout() const { return kStrided; }
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }
  TensorOptions completed(TensorOptions given) const {
    return given.dtype(given.has_dtype ? given.own_dtype : scalar_type()).device(given.has_device ? given.device() : device());
  }
  DeprecatedTypeProperties type() const { return {dtype(), device()}; }
  bool is_same_size(const Tensor &other) const { return sizes() == other.sizes(); }
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
    return format == MemoryFormat::Contiguous ? ask::is_contiguous(id) : lost::channels_last();
  }

  /* With a type, PyTorch checks it. */
  template <class T = void> T *data_ptr() const {
    if constexpr (!std::is_void_v<T>) TORCH_CHECK(scalar_type() == CppTypeToScalarType<std::remove_const_t<T>>::value);
    return (T *)ask::data(id);
  }
  template <class T = void> T *mutable_data_ptr() const { return data_ptr<T>(); }
  template <class T = void> const T *const_data_ptr() const { return data_ptr<T>(); }
  template <class T> T *data() const { return data_ptr<T>(); }
  template <class T = Scalar> T item() const { return (T)lost::item(); }

  template <class T, size_t rank> TensorAccessor<T, rank> accessor() const {
    TORCH_CHECK(dim() == rank);
    return {data_ptr<T>(), ask::sizes(id), ask::strides(id)};
  }
  template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
  GenericPackedTensorAccessor<T, rank, Traits, Index> packed_accessor() const {
    TORCH_CHECK(dim() == rank);
    GenericPackedTensorAccessor<T, rank, Traits, Index> made{data_ptr<T>()};
    for (size_t d = 0; d < rank; d++) made.sizes_[d] = size(d), made.strides_[d] = stride(d);
    return made;
  }
  template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor32() const { return packed_accessor<T, rank, Traits, int32_t>(); }
  template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor64() const { return packed_accessor<T, rank, Traits, int64_t>(); }

  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const { return in_format(ask::contiguous(id), format); }
  Tensor to(TensorOptions options, bool = false, bool = false) const {
    options = completed(options);
    return in_format(ask::copy(id, options.own_dtype, options.own_device), options);
  }
  Tensor to(Device device, ScalarType kind, bool = false) const { return to(TensorOptions(device).dtype(kind)); }
  Tensor clone(TensorOptions options = {}) const { return to(options); }
  Tensor toType(ScalarType kind) const { return to(kind); }
  Tensor type_as(const Tensor &other) const { return to(other.options()); }
  Tensor cuda() const { return to(kCUDA); }
  Tensor cpu() const { return to(kCPU); }
  Tensor detach() const { return *this; }
  Tensor new_empty(IntArrayRef sizes, TensorOptions options = {}) const {
    options = completed(options);
    return in_format(ask::make(sizes.first, sizes.count, options.own_dtype, options.own_device), options);
  }
  Tensor new_zeros(IntArrayRef sizes, TensorOptions options = {}) const { return new_empty(sizes, options).zero_(); }
  Tensor &resize_(IntArrayRef sizes) { return *this = new_zeros(sizes); }

  Tensor view(IntArrayRef sizes) const { return of(ask::view(id, sizes.first, nullptr, sizes.count, 0)); }
  Tensor reshape(IntArrayRef sizes) const { return contiguous().view(sizes); }
  Tensor view_as(const Tensor &other) const { return view(other.sizes()); }
  Tensor reshape_as(const Tensor &other) const { return reshape(other.sizes()); }
  Tensor as_strided(IntArrayRef sizes, IntArrayRef strides) const {
    return of(ask::view(id, sizes.first, strides.first, sizes.count, 0));
  }
  Tensor flatten(int64_t first = 0, int64_t last = -1) const {
    if (first == 0 && last == -1) return reshape({-1});
    Layout own = layout_();
    first = maybe_wrap_dim(first, own.rank), last = maybe_wrap_dim(last, own.rank);
    for (long d = first + 1; d < own.rank; d++) {
      if (d <= last) own.sizes[first] *= own.sizes[d];
      else own.sizes[d - (last - first)] = own.sizes[d];
    }
    return reshape({own.sizes, (size_t)(own.rank - (last - first))});
  }
  Tensor permute(IntArrayRef order) const {
    Layout own = layout_();
    TORCH_CHECK(own.rank == order.count);
    for (long d = 0; d < own.rank; d++) own.sizes[d] = size(order[d]), own.strides[d] = stride(order[d]);
    return laid(own);
  }
  Tensor transpose(int64_t a, int64_t b) const {
    Layout own = layout_();
    long x = maybe_wrap_dim(a, own.rank), y = maybe_wrap_dim(b, own.rank);
    own.sizes[x] = size(b), own.strides[x] = stride(b), own.sizes[y] = size(a), own.strides[y] = stride(a);
    return laid(own);
  }
  Tensor t() const { TORCH_CHECK(dim() <= 2); return transpose(0, -1); }
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const {
    Layout own = layout_();
    TORCH_CHECK(start >= 0 && length >= 0 && start + length <= size(dim));
    own.sizes[maybe_wrap_dim(dim, own.rank)] = length, own.offset = start * stride(dim);
    return laid(own);
  }
  Tensor slice(int64_t dim = 0, int64_t start = 0, int64_t end = INT64_MAX) const {
    auto within = [&](int64_t at) { return at < 0 ? std::max(at + size(dim), 0l) : at == 0 ? 0 : std::min(at, size(dim)); };
    start = within(start), end = end == INT64_MAX ? size(dim) : within(end);
    return narrow(dim, start, end - start);
  }
  Tensor select(int64_t dim, int64_t index) const {
    Layout own = layout_();
    own.offset = maybe_wrap_dim(index, size(dim)) * stride(dim);
    return respaced(own, maybe_wrap_dim(dim, own.rank), -1);
  }
  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor unsqueeze(int64_t dim) const { return respaced(layout_(), maybe_wrap_dim(dim, this->dim() + 1), 1); }
  Tensor squeeze(int64_t dim) const { return size(dim) == 1 ? select(dim, 0) : *this; }
  Tensor squeeze() const { return of(lost::reshape()); }
  Tensor expand(IntArrayRef sizes) const {
    Layout own{(long)sizes.count, 0, new int64_t[sizes.count], new int64_t[sizes.count]};
    TORCH_CHECK(dim() <= own.rank);
    for (long d = 0, from = dim() - own.rank; d < own.rank; d++, from++) {
      bool is_kept = from >= 0 && (sizes[d] == -1 || sizes[d] == size(from));
      TORCH_CHECK(is_kept || from < 0 || size(from) == 1);
      own.sizes[d] = sizes[d] == -1 ? size(from) : sizes[d], own.strides[d] = is_kept ? stride(from) : 0;
    }
    return laid(own);
  }
  Tensor expand_as(const Tensor &other) const { return expand(other.sizes()); }

  Tensor elementwise() const { return of(ask::overwrite(ask::like(id, scalar_type(), device().kind))); }
#define __KP_ELEMENTWISE_METHOD(name) Tensor name(__KP_ANY_ARGUMENTS) const { return elementwise(); }
#define __KP_ARITHMETIC_METHOD(name)                                  \
  Tensor name(Scalar, __kp_any = {}) const { return elementwise(); } \
  Tensor name(const Tensor &other, __kp_any = {}) const { return of(ask::common(id, other.id)).elementwise(); }
#define __KP_LOST_METHOD(name) Tensor name(__KP_ANY_ARGUMENTS) const { return of(lost::name()); }
#define __KP_PAIR_METHOD(name) __kp_pair name(__KP_ANY_ARGUMENTS) const;
#define __KP_IN_PLACE_METHOD(name) Tensor &name(__KP_ANY_ARGUMENTS) const { return ask::overwrite(id), (Tensor &)*this; }
  __KP_EACH_ELEMENTWISE(__KP_ELEMENTWISE_METHOD)
  __KP_EACH_ARITHMETIC(__KP_ARITHMETIC_METHOD)
  __KP_EACH_LOST(__KP_LOST_METHOD)
  __KP_EACH_PAIR(__KP_PAIR_METHOD)
  __KP_EACH_IN_PLACE(__KP_IN_PLACE_METHOD)
  Tensor operator-() const { return elementwise(); }
};

struct __kp_pair : Tensor, std::tuple<Tensor, Tensor> {
  __kp_pair(long id) : Tensor(of(id)), tuple(of(id), of(lost::operation())) {}
};
#define __KP_PAIR_BODY(name) \
  inline __kp_pair Tensor::name(__kp_any, __kp_any, __kp_any, __kp_any, __kp_any, __kp_any, __kp_any, __kp_any) const { return lost::name(); }
__KP_EACH_PAIR(__KP_PAIR_BODY)

using TensorBase = Tensor;
using TensorList = ArrayRef<Tensor>;
std::ostream &operator<<(std::ostream &, const Tensor &);
inline Device device_of(const Tensor &) { return kCUDA; }

#define __KP_TENSOR_OPERATOR(sign)                                                                  \
  inline Tensor operator sign(const Tensor &a, const Tensor &b) { return a.add(b); }           \
  inline Tensor operator sign(const Tensor &own, Scalar) { return own.elementwise(); }              \
  inline Tensor operator sign(Scalar, const Tensor &own) { return own.elementwise(); }              \
  inline Tensor &operator sign##=(Tensor &own, __kp_any) { return own.copy_(); }
__KP_MAP(__KP_TENSOR_OPERATOR, +, -, *, /)
} // namespace at
