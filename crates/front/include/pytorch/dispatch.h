/* The `AT_DISPATCH` macros: a `switch` with an instance of the caller's lambda for each type. */

#define AT_DISPATCH_SWITCH(kind, name, ...)      \
  [&] {                                          \
    switch (static_cast<c10::ScalarType>(kind)) { \
      __VA_ARGS__                                \
    default: __builtin_unreachable();            \
    }                                            \
  }()
#define AT_PRIVATE_CASE_TYPE_USING_HINT(kind, alias, ...)  \
  case kind: {                                             \
    using alias = c10::impl::ScalarTypeToCPPTypeT<kind>;   \
    return __VA_ARGS__();                                  \
  }
#define AT_DISPATCH_CASE(kind, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(kind, scalar_t, __VA_ARGS__)
#define AT_DISPATCH_INDEX_TYPES(kind, name, ...)                                                 \
  AT_DISPATCH_SWITCH(kind, name, AT_PRIVATE_CASE_TYPE_USING_HINT(at::kInt, index_t, __VA_ARGS__) \
                                 AT_PRIVATE_CASE_TYPE_USING_HINT(at::kLong, index_t, __VA_ARGS__))

#define __KP_CASES_2(a, b, ...) AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__)
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) __KP_CASES_2(at::kDouble, at::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) __KP_CASES_2(at::kHalf, at::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)                                                     \
  __KP_CASES_2(at::kByte, at::kChar, __VA_ARGS__) __KP_CASES_2(at::kInt, at::kLong, __VA_ARGS__) \
  AT_DISPATCH_CASE(at::kShort, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

/* A family of types, and up to three more. */
#define __KP_AND0(family, kind, name, ...) AT_DISPATCH_SWITCH(kind, name, AT_DISPATCH_CASE_##family(__VA_ARGS__))
#define __KP_AND1(family, a, kind, name, ...) \
  AT_DISPATCH_SWITCH(kind, name, AT_DISPATCH_CASE_##family(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define __KP_AND2(family, a, b, kind, name, ...) \
  AT_DISPATCH_SWITCH(kind, name, AT_DISPATCH_CASE_##family(__VA_ARGS__) __KP_CASES_2(a, b, __VA_ARGS__))
#define __KP_AND3(family, a, b, c, kind, name, ...)                                                      \
  AT_DISPATCH_SWITCH(kind, name, AT_DISPATCH_CASE_##family(__VA_ARGS__) __KP_CASES_2(a, b, __VA_ARGS__) \
                                 AT_DISPATCH_CASE(c, __VA_ARGS__))
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) __KP_AND0(REDUCED_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) __KP_AND1(FLOATING_TYPES, at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND_HALF(...) __KP_AND1(ALL_TYPES, at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES(...) __KP_AND0(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) __KP_AND1(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) __KP_AND2(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) __KP_AND3(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) __KP_AND0(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) __KP_AND1(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND2(...) __KP_AND2(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND3(...) __KP_AND3(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) __KP_AND0(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) __KP_AND1(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) __KP_AND2(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) __KP_AND3(ALL_TYPES, __VA_ARGS__)
