/* What `verify` reads in place of PyTorch's headers. Nothing here runs: the functions named `tensor.*`
 * have their meaning in crates/host/src/machine/tensor. */
#pragma once
#pragma clang system_header

#include <algorithm>
#include <array>
#include <atomic>
#include <cfloat>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 8
#define TORCH_VERSION_PATCH 0

namespace c10 {
using std::make_optional, std::nullopt, std::nullopt_t, std::optional, std::string_view;
}
namespace at { using namespace c10; }
namespace torch { using namespace at; }

/* Each of these builds on those before it. */
#include "checks.h"
#include "scalars.h"
#include "dispatch.h"
#include "options.h"
#include "accessors.h"
#include "operators.h"
#include "tensor.h"
#include "factories.h"
#include "bindings.h"
#include "device.h"
