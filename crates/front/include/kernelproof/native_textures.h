/* For host code that is compiled to run: the formats of textures, and binding references. */
#pragma once

#include "native.h"

#define __KP_CLAMP __KP_API(AddressModeClamp)
template <bool> struct __kp_unless {};
template <> struct __kp_unless<false> { typedef void type; };

#ifndef __KP_TOOLKIT
typedef __KP_API(ChannelFormatDesc) __kp_format;
inline __kp_format __KP_API(CreateChannelDesc)(int x, int y, int z, int w, int kind) {
  return {x, y, z, w, (__KP_API(ChannelFormatKind))kind};
}
template <class T> auto __kp_channel(int) -> decltype(T::x);
template <class T> T __kp_channel(long);
template <class T> __kp_format __KP_API(CreateChannelDesc)() {
  typedef decltype(__kp_channel<T>(0)) Channel;
  int bits = 8 * sizeof(Channel), count = sizeof(T) / sizeof(Channel);
  int kind = __is_integral(Channel) ? __is_unsigned(Channel) : 2;
  return __KP_API(CreateChannelDesc)(bits, bits * (count > 1), bits * (count > 2), bits * (count > 3), kind);
}
#endif

/* A reference, and a format, may be given as they are or by their addresses. Without a format, the
 * runtime takes the reference's own. */
#define __KP_BIND(name, ...) __kp_forward<__KP_API(Error_t)>("cuda" #name, __VA_ARGS__)
template <class Offset, class Texture>
__KP_API(Error_t) __KP_API(BindTexture)(Offset offset, Texture &&texture, const void *start, size_t bytes = ~0u) {
  return __KP_BIND(BindTexture, offset, texture, start, 0, bytes);
}
template <class Offset, class Texture, class Format, class = typename __kp_unless<__is_arithmetic(Format)>::type>
__KP_API(Error_t) __KP_API(BindTexture)(Offset offset, Texture &&texture, const void *start, Format format,
                                        size_t bytes = ~0u) {
  return __KP_BIND(BindTexture, offset, texture, start, format, bytes);
}
template <class Offset, class Texture, class... Format>
__KP_API(Error_t) __KP_API(BindTexture2D)(Offset offset, Texture &&texture, const void *start, Format... rest) {
  if constexpr (sizeof...(rest) == 3) return __KP_BIND(BindTexture2D, offset, texture, start, 0, rest...);
  else return __KP_BIND(BindTexture2D, offset, texture, start, rest...);
}
template <class Texture, class... Format>
__KP_API(Error_t) __KP_API(BindTextureToArray)(Texture &&texture, const void *array, Format...) {
  return __KP_BIND(BindTextureToArray, texture, array);
}
template <class Texture> __KP_API(Error_t) __KP_API(UnbindTexture)(Texture &&texture) {
  return __KP_BIND(UnbindTexture, texture);
}
