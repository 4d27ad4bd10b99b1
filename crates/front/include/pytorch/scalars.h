/* The types of a tensor's elements. */

namespace c10 {
/* `Own` is a float of the vendor's with the same bits. Arithmetic is done in `float`. */
#define __KP_SMALL_FLOAT(Name, Own, Bits)                                                  \
  struct Name {                                                                            \
    Bits x;                                                                                \
    struct from_bits_t {};                                                                 \
    C10_HOST_DEVICE static constexpr from_bits_t from_bits() { return {}; }                \
    Name() = default;                                                                      \
    C10_HOST_DEVICE constexpr Name(Bits bits, from_bits_t) : x(bits) {}                    \
    C10_HOST_DEVICE Name(float value) : x(Own(value).__x) {}                               \
    C10_HOST_DEVICE Name(const Own &own) : x(own.__x) {}                                   \
    C10_HOST_DEVICE operator float() const { return (float)__builtin_bit_cast(Own, x); }   \
    C10_HOST_DEVICE operator Own() const { return __builtin_bit_cast(Own, x); }            \
  };                                                                                       \
  C10_HOST_DEVICE inline Name operator-(const Name &a) { return -(float)a; }               \
  __KP_SMALL_OPERATOR(Name, +) __KP_SMALL_OPERATOR(Name, -)                                \
  __KP_SMALL_OPERATOR(Name, *) __KP_SMALL_OPERATOR(Name, /)
#define __KP_SMALL_OPERATOR(Name, sign)                                                    \
  C10_HOST_DEVICE inline Name operator sign(const Name &a, const Name &b) { return (float)a sign (float)b; } \
  C10_HOST_DEVICE inline Name &operator sign##=(Name &a, const Name &b) { return a = a sign b; } \
  __KP_SMALL_MIXED(Name, sign, float, float) __KP_SMALL_MIXED(Name, sign, double, double)  \
  __KP_SMALL_MIXED(Name, sign, int, Name) __KP_SMALL_MIXED(Name, sign, int64_t, Name)
#define __KP_SMALL_MIXED(Name, sign, Other, Result)                                        \
  C10_HOST_DEVICE inline Result operator sign(Name a, Other b) { return (float)a sign b; } \
  C10_HOST_DEVICE inline Result operator sign(Other a, Name b) { return a sign (float)b; }

/* The vendor's header for 8-bit floats is left to the source. */
struct __kp_byte_float {
  uint8_t __x;
  C10_HOST_DEVICE static uint8_t narrow(float) __KP_IS("arbitrary.a.conversion.to.an.8-bit.float");
  C10_HOST_DEVICE static float widen(uint8_t) __KP_IS("arbitrary.a.conversion.from.an.8-bit.float");
  C10_HOST_DEVICE explicit __kp_byte_float(float value) : __x(narrow(value)) {}
  C10_HOST_DEVICE explicit operator float() const { return widen(__x); }
};

__KP_SMALL_FLOAT(Half, __half, uint16_t)
__KP_SMALL_FLOAT(BFloat16, __nv_bfloat16, uint16_t)
#define __KP_BYTE_FLOAT(Name) __KP_SMALL_FLOAT(Name, __kp_byte_float, uint8_t)
__KP_MAP(__KP_BYTE_FLOAT, Float8_e4m3fn, Float8_e4m3fnuz, Float8_e5m2, Float8_e5m2fnuz)

/* Each name, its type, and what `torch::` also calls it. */
#define __KP_EACH_DTYPE(X)                                                                        \
  X(Byte, uint8_t, UInt8) X(Char, int8_t, Int8) X(Short, int16_t, Int16) X(Int, int, Int32)       \
  X(Long, int64_t, Int64) X(Half, c10::Half, Float16) X(Float, float, Float32)                    \
  X(Double, double, Float64) X(Bool, bool, Boolean) X(BFloat16, c10::BFloat16, BF16)              \
  X(UInt16, uint16_t, U16) X(UInt32, uint32_t, U32) X(UInt64, uint64_t, U64)                      \
  X(Float8_e4m3fn, c10::Float8_e4m3fn, E4) X(Float8_e4m3fnuz, c10::Float8_e4m3fnuz, E4Z)          \
  X(Float8_e5m2, c10::Float8_e5m2, E5) X(Float8_e5m2fnuz, c10::Float8_e5m2fnuz, E5Z)

/* The lowest five bits of each value are the size of an element. */
#define __KP_DTYPE(Name, T, Other) Name = 32 * __COUNTER__ + sizeof(T),
enum class ScalarType : int {
  __KP_EACH_DTYPE(__KP_DTYPE) ComplexFloat = 1 << 20 | 8, ComplexDouble = 1 << 20 | 16, Undefined = 0
};
using Dtype = ScalarType;

template <class T> struct CppTypeToScalarType;
namespace impl {
template <ScalarType> struct ScalarTypeToCPPType;
template <ScalarType kind> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<kind>::type;
}
#define __KP_DTYPE_NAMES(Name, T, Other)                                                          \
  constexpr ScalarType k##Name = ScalarType::Name, k##Other = k##Name;                            \
  template <> struct CppTypeToScalarType<T> : std::integral_constant<ScalarType, k##Name> {};     \
  template <> struct impl::ScalarTypeToCPPType<k##Name> { using type = T; static type t; };
__KP_EACH_DTYPE(__KP_DTYPE_NAMES)
constexpr ScalarType kF16 = kHalf, kF32 = kFloat, kF64 = kDouble, kI32 = kInt, kI64 = kLong, kU8 = kByte,
                     kComplexFloat = ScalarType::ComplexFloat, kComplexDouble = ScalarType::ComplexDouble;

inline size_t elementSize(ScalarType kind) { return (int)kind & 31; }
inline bool isFloatingType(ScalarType kind) {
  return (kind == kFloat) | (kind == kDouble) | (kind == kHalf) | (kind == kBFloat16);
}
inline const char *toString(ScalarType) { return ""; }
std::ostream &operator<<(std::ostream &, ScalarType);

/* What `dtype()` gives. */
struct TypeMeta {
  ScalarType kind;
  TypeMeta(ScalarType kind = kFloat) : kind(kind) {}
  operator ScalarType() const { return kind; }
  ScalarType toScalarType() const { return kind; }
  size_t itemsize() const { return elementSize(kind); }
  const char *name() const { return ""; }
};
inline ScalarType typeMetaToScalarType(TypeMeta own) { return own; }

struct Scalar {
  double value;
  template <class T = int, class = decltype((double)T())> Scalar(T value = 0) : value(value) {}
  template <class T> T to() const { return value; }
  float toFloat() const { return value; }
  double toDouble() const { return value; }
  int toInt() const { return value; }
  int64_t toLong() const { return value; }
};
} // namespace c10

namespace caffe2 { using c10::TypeMeta; }

namespace at {
template <class T> using opmath_type = std::conditional_t<std::is_class_v<T>, float, T>;
template <class T, bool> using acc_type = std::conditional_t<std::is_integral_v<T>, int64_t, opmath_type<T>>;
}

#define __KP_LIMITS(Name, infinite, most, least, step)                                        \
  template <> struct std::numeric_limits<c10::Name> {                                         \
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false,        \
                          has_infinity = infinite != 0;                                       \
    static constexpr c10::Name infinity() { return {infinite, {}}; }                          \
    static constexpr c10::Name max() { return {most, {}}; }                                   \
    static constexpr c10::Name lowest() { return {most | 1 << (8 * sizeof(c10::Name) - 1), {}}; } \
    static constexpr c10::Name min() { return {least, {}}; }                                  \
    static constexpr c10::Name epsilon() { return {step, {}}; }                               \
  };
__KP_LIMITS(Half, 0x7c00, 0x7bff, 0x0400, 0x1400)
__KP_LIMITS(BFloat16, 0x7f80, 0x7f7f, 0x0080, 0x3c00)
__KP_LIMITS(Float8_e4m3fn, 0, 0x7e, 0x08, 0x20)
__KP_LIMITS(Float8_e4m3fnuz, 0, 0x7f, 0x08, 0x28)
__KP_LIMITS(Float8_e5m2, 0x7c, 0x7b, 0x04, 0x34)

__KP_INLINE c10::Half __ldg(const c10::Half *cell) { return *cell; }
__KP_INLINE c10::BFloat16 __ldg(const c10::BFloat16 *cell) { return *cell; }
