/* pybind11's modules and `TORCH_LIBRARY`. Python may call a function that is bound with any arguments. */

namespace at {
enum class Tag { needs_fixed_stride_order, needs_exact_strides, flexible_layout, pt2_compliant_tag, cudagraph_unsafe };
}

namespace torch {
void __kp_export(void *function) __KP_IS("export");

struct Library {
  template <class T> static auto offer(T &&given, int) -> decltype((void)(void *)+given) {
    if constexpr (std::is_function_v<std::remove_pointer_t<decltype(+given)>>) __kp_export((void *)+given);
  }
  template <class T> static void offer(T &&, long) {}

  template <class... Given> Library &def(Given &&...given) { return (offer(given, 0), ...), *this; }
  template <class T> Library &def(T &&, std::initializer_list<Tag>) { return *this; }
  template <class... Given> Library &impl(Given &&...given) { return def(given...); }
  template <class... Given> Library &set_python_module(Given &&...) { return *this; }
  template <class... Given> Library def_submodule(Given &&...) { return {}; }
  struct Ignored {
    Ignored(const char * = "") {}
    template <class T> Ignored operator=(T &&) const { return {}; }
  };
  Ignored doc() { return {}; }
  Ignored attr(const char *) { return {}; }
};
template <class T> T wrap_pybind_function(T function) { return function; }
} // namespace torch

namespace pybind11 {
using module = torch::Library;
using module_ = module;
using arg = module::Ignored;
using gil_scoped_release = c10::__kp_guard;
template <class...> using call_guard = c10::__kp_guard;
inline std::nullptr_t none() { return nullptr; }
}
namespace py = pybind11;

#define __KP_BINDINGS(function, variable) __attribute__((used)) static void function(torch::Library &variable)
#define PYBIND11_MODULE(name, variable, ...) __KP_BINDINGS(__KP_JOIN(__kp_bindings, __COUNTER__), variable)
#define TORCH_LIBRARY PYBIND11_MODULE
#define TORCH_LIBRARY_FRAGMENT PYBIND11_MODULE
#define TORCH_LIBRARY_IMPL(name, key, variable) PYBIND11_MODULE(name, variable)
#define TORCH_FN(...) __VA_ARGS__
#define TORCH_SELECTIVE_NAME(...) __VA_ARGS__
#define TORCH_SELECTIVE_SCHEMA(...) __VA_ARGS__
