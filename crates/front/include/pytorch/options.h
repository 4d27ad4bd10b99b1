/* Devices, a new tensor's options, and lists of sizes. */

namespace c10 {
enum class DeviceType : int { CPU, CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
using DeviceIndex = int8_t;
enum class Layout { Strided };
constexpr Layout kStrided = Layout::Strided;
/* A tensor in another format is lost. */
enum class MemoryFormat { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

struct Device {
  DeviceType kind;
  Device(DeviceType kind, DeviceIndex = 0) : kind(kind) {}
  Device(const char *name) : kind((DeviceType)(name[1] == 'u')) {}
  DeviceType type() const { return kind; }
  DeviceIndex index() const { return 0; }
  bool is_cuda() const { return kind == kCUDA; }
  bool is_cpu() const { return kind == kCPU; }
  bool operator==(const Device &other) const { return kind == other.kind; }
  bool operator!=(const Device &other) const { return kind != other.kind; }
};

struct __kp_guard {
  template <class... Given> __kp_guard(const Given &...) {}
};
using DeviceGuard = __kp_guard;
using OptionalDeviceGuard = __kp_guard;
using NoGradGuard = __kp_guard;
using InferenceMode = __kp_guard;

struct TensorOptions {
  ScalarType own_dtype = kFloat;
  DeviceType own_device = kCPU;
  /* What is not given is the default, or that of the tensor that a new one is like. */
  int has_dtype = false, has_device = false, is_dense = true;
  TensorOptions() = default;
  TensorOptions(ScalarType kind) : own_dtype(kind), has_dtype(true) {}
  TensorOptions(TypeMeta kind) : TensorOptions(kind.kind) {}
  TensorOptions(DeviceType kind) : own_device(kind), has_device(true) {}
  TensorOptions(Device device) : TensorOptions(device.kind) {}
  TensorOptions(MemoryFormat format) : is_dense(format <= MemoryFormat::Preserve) {}
  TensorOptions dtype(ScalarType kind) const { auto all = *this; return all.own_dtype = kind, all.has_dtype = true, all; }
  template <class T> TensorOptions dtype() const { return dtype(CppTypeToScalarType<T>::value); }
  TensorOptions device(Device own, int = 0) const { auto all = *this; return all.own_device = own.kind, all.has_device = true, all; }
  TensorOptions memory_format(MemoryFormat own) const { auto all = *this; return all.is_dense = TensorOptions(own).is_dense, all; }
  /* A kernel can reach pinned memory. */
  TensorOptions pinned_memory(bool is_pinned) const { return is_pinned ? device(kCUDA) : *this; }
  TensorOptions layout(Layout) const { return *this; }
  TensorOptions requires_grad(bool) const { return *this; }
  TypeMeta dtype() const { return own_dtype; }
  Device device() const { return own_device; }
};
std::ostream &operator<<(std::ostream &, TensorOptions);
inline TensorOptions dtype(ScalarType kind) { return kind; }
template <class T> TensorOptions dtype() { return CppTypeToScalarType<T>::value; }
inline TensorOptions device(Device own) { return own; }

template <class T> struct ArrayRef {
  const T *first = nullptr;
  size_t count = 0;
  ArrayRef() = default;
  ArrayRef(const T &only) : first(&only), count(1) {}
  ArrayRef(const T *first, size_t count) : first(first), count(count) {}
  ArrayRef(const T *first, const T *end) : first(first), count(end - first) {}
  ArrayRef(const std::initializer_list<T> &all) : first(all.begin()), count(all.size()) {}
  ArrayRef(const std::vector<T> &all) : first(all.data()), count(all.size()) {}
  template <size_t count> ArrayRef(const std::array<T, count> &all) : ArrayRef(all.data(), count) {}
  template <size_t count> ArrayRef(const T (&all)[count]) : ArrayRef(all, count) {}
  const T &operator[](size_t index) const { return first[index]; }
  const T &at(size_t index) const { TORCH_CHECK(index < count); return first[index]; }
  const T &front() const { return at(0); }
  const T &back() const { return at(count - 1); }
  const T *data() const { return first; }
  const T *begin() const { return first; }
  const T *end() const { return first + count; }
  size_t size() const { return count; }
  bool empty() const { return count == 0; }
  ArrayRef slice(size_t start, size_t length) const { TORCH_CHECK(start + length <= count); return {first + start, length}; }
  ArrayRef slice(size_t start) const { return slice(start, count - start); }
  std::vector<T> vec() const { return {begin(), end()}; }
  bool equals(ArrayRef other) const {
    if (count != other.count) return false;
    bool is_same = true;
    for (size_t index = 0; index < other.count; index++) is_same &= first[index] == other[index];
    return is_same;
  }
};
using IntArrayRef = ArrayRef<int64_t>;
using OptionalIntArrayRef = optional<IntArrayRef>;
using DimVector = std::vector<int64_t>;
using SymInt = int64_t;
template <class T, unsigned = 0> using SmallVector = std::vector<T>;
inline bool operator==(IntArrayRef a, IntArrayRef b) { return a.equals(b); }
inline bool operator!=(IntArrayRef a, IntArrayRef b) { return !a.equals(b); }
std::ostream &operator<<(std::ostream &, IntArrayRef);

inline int64_t multiply_integers(IntArrayRef all) {
  int64_t product = 1;
  for (size_t index = 0; index < all.count; index++) product *= all[index];
  return product;
}
} // namespace c10
