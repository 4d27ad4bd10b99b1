/* Textures, which a launch can only read, and surfaces. Both come as references and as objects. */
#pragma once

/* A toolkit before CUDA 12 declares the references itself. */
#if !defined(__KP_TOOLKIT) || CUDART_VERSION >= 12000
#ifdef __KP_NATIVE
#include "native_textures.h"
#else
#define __KP_BINDING(name) __KP_API(Error_t) __KP_API(name)(...);
__KP_MAP(__KP_BINDING, BindTexture, BindTexture2D, BindTextureToArray, UnbindTexture)
#endif

struct textureReference {
  int normalized;
  __KP_API(TextureFilterMode) filterMode;
  __KP_API(TextureAddressMode) addressMode[3];
  __KP_API(ChannelFormatDesc) channelDesc;
};
struct surfaceReference { __KP_API(ChannelFormatDesc) channelDesc; };
template <class T, int Geometry = 1, __KP_API(TextureReadMode) Mode = __KP_API(ReadModeElementType)>
struct __attribute__((device_builtin_texture_type)) texture : textureReference {
#ifdef __KP_NATIVE
  texture() : textureReference{0, {}, {__KP_CLAMP, __KP_CLAMP, __KP_CLAMP}, __KP_API(CreateChannelDesc)<T>()} {}
#endif
};
template <class T, int Geometry = 1>
struct __attribute__((device_builtin_surface_type)) surface : surfaceReference {};
#endif

/* A normalised read gives floats, as many as the texel has components. */
template <class T, int Mode> struct __kp_texel { typedef T type; };
template <class T> struct __kp_texel<T, 1> { typedef float type; };
#define __KP_NORMALISED(name, T)                                     \
  template <> struct __kp_texel<name##1, 1> { typedef float1 type; }; \
  template <> struct __kp_texel<name##2, 1> { typedef float2 type; }; \
  template <> struct __kp_texel<name##4, 1> { typedef float4 type; };
__KP_EACH_ELEMENT(__KP_NORMALISED)

#define __KP_FETCH(name, ...)                                                                 \
  template <class T, int Geometry, __KP_API(TextureReadMode) Mode>                            \
  __device__ typename __kp_texel<T, Mode>::type name(texture<T, Geometry, Mode>, __VA_ARGS__) \
      __KP_IS("read_texture");                                                                \
  template <class T>                                                                          \
  __device__ T name(__KP_API(TextureObject_t), __VA_ARGS__) __KP_IS("read_texture");
__KP_FETCH(tex1Dfetch, int)
__KP_FETCH(tex1D, float)
__KP_FETCH(tex2D, float, float)
__KP_FETCH(tex3D, float, float, float)
__KP_FETCH(tex1DLod, float, float)
__KP_FETCH(tex2DLod, float, float, float)
__KP_FETCH(tex3DLod, float, float, float, float)
__KP_FETCH(tex1DLayered, float, int)
__KP_FETCH(tex2DLayered, float, float, int)
__KP_FETCH(texCubemap, float, float, float)
__KP_FETCH(texCubemapLayered, float, float, float, int)

#define __KP_SURFACE(name, ...)                                                                    \
  template <class T, class Surface>                                                                \
  __device__ void name##write(T, Surface, __VA_ARGS__, int = 0)                                    \
      __KP_IS("unmodelled.a.write.to.a.surface");                                                  \
  template <class T, class Surface>                                                                \
  __device__ T name##read(Surface, __VA_ARGS__, int = 0) __KP_IS("arbitrary.a.read.of.a.surface"); \
  template <class T, class Surface, class... Place>                                                \
  __KP_INLINE void name##read(T *to, Surface from, Place... place) {                               \
    *to = name##read<T>(from, place...);                                                           \
  }
__KP_SURFACE(surf1D, int)
__KP_SURFACE(surf2D, int, int)
__KP_SURFACE(surf3D, int, int, int)
__KP_SURFACE(surf1DLayered, int, int)
__KP_SURFACE(surf2DLayered, int, int, int)
