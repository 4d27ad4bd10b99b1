// Stands in for PyTorch's CUDA back end. A tensor on the device is host memory that is tagged as CUDA.
// Each of PyTorch's own operators runs its CPU kernel on untagged aliases of its tensors. The runtime is
// told of each storage, and of what an operator writes; crates/runtime/src/tensors.rs is the other end.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <deque>
#include <mutex>
#include <set>

extern "C" uint64_t __kp_request(const char *, const uint64_t *, uint64_t, const void *, uint64_t, int);

namespace {
using at::Tensor;
using c10::Device, c10::DeviceIndex, c10::DispatchKey, c10::IValue, c10::Storage, c10::Stream;

const Device GPU(c10::kCUDA, 0);

void tell(const char *name, const std::vector<uint64_t> &words) {
  __kp_request(name, words.data(), words.size(), nullptr, 0, false);
}

// A storage's bytes. They stay for a while after it is freed, so that a late use is not taken for a
// use of the next storage.
struct Block {
  c10::DataPtr data;
  size_t bytes;
};
constexpr size_t KEPT_BLOCKS = 256, KEPT_BYTES = 1 << 20;

void release(void *context) {
  static auto &lock = *new std::mutex;
  static auto &kept = *new std::deque<std::unique_ptr<Block>>;
  std::unique_ptr<Block> block(static_cast<Block *>(context));
  if (block->bytes == 0) return;
  tell("torch free", {(uint64_t)block->data.get()});
  std::lock_guard guard(lock);
  if (block->bytes <= KEPT_BYTES) kept.push_back(std::move(block));
  if (kept.size() > KEPT_BLOCKS) kept.pop_front();
}

c10::DataPtr announced(c10::DataPtr data, size_t bytes, bool is_unset, Device device = GPU) {
  void *address = data.get();
  if (bytes) tell(device.is_cuda() ? "torch storage" : "torch pinned storage", {(uint64_t)address, bytes, is_unset});
  return {address, new Block{std::move(data), bytes}, release, device};
}

struct Allocator : c10::Allocator {
  Device device;
  explicit Allocator(Device device) : device(device) {}
  c10::DataPtr allocate(size_t bytes) override {
    return announced(c10::GetDefaultCPUAllocator()->allocate(bytes), bytes, device.is_cuda(), device);
  }
  void copy_data(void *to, const void *from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} &on_device = *new Allocator(GPU), &pinned = *new Allocator(c10::kCPU);

// A view of `base` is an inference tensor just if that is one.
Tensor view(Storage storage, const Tensor &like, const Tensor *base = nullptr) {
  c10::DispatchKeySet keys(storage.device().is_cuda() ? DispatchKey::CUDA : DispatchKey::CPU);
  Tensor made = base ? at::detail::make_tensor<c10::TensorImpl>(c10::TensorImpl::VIEW, std::move(storage),
                                                                base->key_set() - c10::python_ks, like.dtype())
                     : at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, like.dtype());
  made.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  made._set_conj(like.is_conj());
  made._set_neg(like.is_neg());
  return made;
}

// Applies `change` to each value that is no list.
template <class Change> void rewrite(IValue &value, const Change &change) {
  if (!value.isList()) return change(value);
  auto kind = value.toList().elementType()->kind();
  if (kind != c10::TypeKind::TensorType && kind != c10::TypeKind::OptionalType) return;
  auto list = value.toList().copy();
  for (size_t index = 0; index < list.size(); index++) {
    IValue element = list.get(index);
    change(element);
    list.set(index, std::move(element));
  }
  value = list;
}

bool is_tensor(const IValue &value) { return value.isTensor() && value.toTensor().defined(); }

// One call of an operator: what is on the device, and its aliases on the host.
class Aliases {
  struct Pair {
    Tensor own, alias;
    bool is_written;
  };
  std::vector<std::pair<Storage, Storage>> storages;
  std::vector<Pair> tensors;

  Storage on_host(const Storage &own) {
    for (auto &[known, alias] : storages)
      if (known.is_alias_of(own)) return alias;
    c10::DataPtr data(const_cast<void *>(own.data()), c10::kCPU);
    Storage alias(Storage::use_byte_size_t(), own.nbytes(), std::move(data), c10::GetDefaultCPUAllocator(), true);
    return storages.emplace_back(own, alias).second;
  }

  // A storage that only `alias` has is moved to the device.
  Storage of_device(const Tensor &alias, bool is_unset) {
    const Storage &storage = alias.storage();
    for (auto &[own, known] : storages)
      if (known.is_alias_of(storage)) return own;
    size_t bytes = storage.nbytes();
    auto data = storage.unique() && alias.use_count() == 1 ? storage.set_data_ptr({nullptr, c10::kCPU})
                                                           : c10::GetDefaultCPUAllocator()->clone(storage.data(), bytes);
    Storage own(Storage::use_byte_size_t(), bytes, announced(std::move(data), bytes, is_unset), &on_device, true);
    storages.emplace_back(own, storage);
    return own;
  }

public:
  void enter(IValue &value, bool is_written) {
    if (value.isStorage() && value.toStorage().device().is_cuda()) value = on_host(value.toStorage());
    if (!is_tensor(value)) return;
    Tensor own = value.toTensor();
    auto known = std::find_if(tensors.begin(), tensors.end(), [&](Pair &it) { return it.own.is_same(own); });
    if (known == tensors.end())
      known = tensors.insert(known, {own, own.is_cuda() ? view(on_host(own.storage()), own) : own, false});
    known->is_written |= is_written;
    value = known->alias;
  }

  // The operator may have resized what it writes. `writes_cells` unless it changes only the shape.
  void pass_on_changes(bool writes_cells) {
    for (auto &[own, alias] : storages) {
      if (alias.data() == own.data()) continue;
      bool is_unset = own.nbytes() == 0;
      own.set_data_ptr_noswap(announced(alias.set_data_ptr({nullptr, c10::kCPU}), alias.nbytes(), is_unset));
      own.set_nbytes(alias.nbytes());
    }
    for (auto &[own, alias, is_written] : tensors) {
      if (!is_written || !own.is_cuda()) continue;
      Storage storage = of_device(alias, false);
      auto *changed = own.unsafeGetTensorImpl();
      if (!storage.is_alias_of(own.storage())) changed->set_storage_keep_dtype(storage);
      if (own.sizes() != alias.sizes() || own.strides() != alias.strides() || own.storage_offset() != alias.storage_offset())
        changed->set_sizes_and_strides(alias.sizes(), alias.strides(), alias.storage_offset());
      uint64_t bytes = own.element_size();
      std::vector<uint64_t> words{(uint64_t)storage.data(), own.storage_offset() * bytes, bytes, (uint64_t)own.dim()};
      for (int64_t d = 0; d < own.dim(); d++) words.insert(words.end(), {(uint64_t)own.size(d), own.stride(d) * bytes});
      if (writes_cells && storage.nbytes()) tell("torch write", words);
    }
  }

  void leave(IValue &value, bool is_for_device, bool is_unset) {
    if (!is_tensor(value)) return;
    for (auto &it : tensors)
      if (it.alias.is_same(value.toTensor()) && (it.is_written || it.own.is_cuda() == is_for_device)) return void(value = it.own);
    const Tensor &result = value.toTensor();
    if (!is_for_device || !result.has_storage()) return;
    Storage storage = of_device(result, is_unset);
    auto base = std::find_if(tensors.begin(), tensors.end(), [&](Pair &it) { return it.own.is_cuda() && it.own.storage().is_alias_of(storage); });
    value = view(storage, result, base == tensors.end() ? nullptr : &base->own);
  }
};

void run_on_host(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  static const auto &RESHAPING = *new std::set<std::string>{"aten::resize_", "aten::resize_as_", "aten::set_"};
  const auto &schema = op.schema();
  Aliases aliases;
  bool is_for_device = true, is_move = schema.name() == "aten::_to_copy";
  auto given = stack->end() - schema.arguments().size();
  // A fake tensor has no bytes.
  auto is_fake = [](const IValue &it) { return is_tensor(it) && it.toTensor().has_storage() && it.toTensor().storage().device().is_meta(); };
  if (std::any_of(given, stack->end(), is_fake)) return op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::Meta), stack);
  for (const auto &parameter : schema.arguments()) {
    IValue &value = *given++;
    if (value.isDevice()) {
      is_for_device = value.toDevice().is_cuda();
      TORCH_CHECK(!is_for_device || value.toDevice().index() <= 0, "CUDA error: invalid device ordinal");
      if (is_for_device) value = Device(c10::kCPU);
    }
    if (is_move && parameter.name() == "non_blocking") value = false;
    bool is_written = parameter.alias_info() && parameter.alias_info()->isWrite();
    rewrite(value, [&](IValue &it) { aliases.enter(it, is_written); });
  }
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
  aliases.pass_on_changes(!op.hasTag(at::Tag::inplace_view) && !RESHAPING.count(schema.name()));
  bool is_unset = schema.name().find("empty") != std::string::npos;
  for (auto result = stack->end() - schema.returns().size(); result != stack->end(); result++)
    rewrite(*result, [&](IValue &it) { aliases.leave(it, is_for_device, is_unset); });
}

// For an operator that picks kernels of its own for CUDA, above autograd.
void run_on_copies(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  auto move = [&](size_t count, Device device) {
    for (auto value = stack->end() - count; value != stack->end(); value++)
      rewrite(*value, [&](IValue &it) { if (is_tensor(it)) it = it.toTensor().to(device); });
  };
  move(op.schema().arguments().size(), c10::kCPU);
  op.callBoxed(stack);
  move(op.schema().returns().size(), GPU);
}

// Work is done when it is submitted, so nothing waits.
struct Guard : c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::CUDA> {
  Device exchangeDevice(Device) const override { return GPU; }
  Device getDevice() const override { return GPU; }
  Stream getStream(Device) const noexcept override { return Stream(Stream::DEFAULT, GPU); }
  Stream getDefaultStream(Device) const override { return getStream(GPU); }
  Stream exchangeStream(Stream) const noexcept override { return getStream(GPU); }
  void record(void **, const Stream &, DeviceIndex, c10::EventFlag) const override {}
  void block(void *, const Stream &) const override {}
  bool queryEvent(void *) const override { return true; }
  void synchronizeDevice(DeviceIndex) const override {}
};

struct Hooks : at::CUDAHooksInterface {
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  DeviceIndex deviceCount() const override { return 1; }
  DeviceIndex current_device() const override { return 0; }
  DeviceIndex getCurrentDevice() const override { return 0; }
  int getNumGPUs() const override { return 1; }
  void deviceSynchronize(DeviceIndex) const override {}
  Device getDeviceFromPtr(void *) const override { return GPU; }
  c10::Allocator *getCUDADeviceAllocator() const override { return &on_device; }
  c10::Allocator *getPinnedMemoryAllocator() const override { return &pinned; }
  const at::Generator &getDefaultGenerator(DeviceIndex) const override { return at::detail::getDefaultCPUGenerator(); }
  at::Generator getNewGenerator(DeviceIndex) const override { return at::detail::createCPUGenerator(); }
};

// PyTorch asks for these while it is imported, and keeps the answers.
__attribute__((constructor)) void become_the_device() {
  at::CUDAHooksRegistry()->Register("CUDAHooks", [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); }, c10::REGISTRY_PREFERRED);
  c10::impl::DeviceGuardImplRegistrar(c10::DeviceType::CUDA, new Guard);
}

struct Quiet : c10::WarningHandler {
  void process(const c10::Warning &) override {}
};
} // namespace

extern "C" void take_over_operators() {
  static const std::set<std::string> ON_COPIES{"aten::scaled_dot_product_attention", "aten::rms_norm", "aten::lstm",
      "aten::gru", "aten::rnn_tanh", "aten::rnn_relu", "aten::lstm_cell", "aten::gru_cell", "aten::ctc_loss"};
  Quiet quiet;
  c10::WarningUtils::WarningHandlerGuard no_warnings(&quiet);
  c10::SetAllocator(c10::kCUDA, &on_device, UINT8_MAX);
  auto &dispatcher = c10::Dispatcher::singleton();
  auto &registrations = *new std::vector<c10::RegistrationHandleRAII>;
  for (const auto &name : dispatcher.getAllOpNames()) {
    auto op = dispatcher.findSchema(name);
    if (!op || name.getNamespace() != "aten") continue;
    auto has = [&](DispatchKey key) { return op->hasKernelForDispatchKey(key); };
    auto take = [&](DispatchKey key, c10::KernelFunction kernel) {
      registrations.push_back(dispatcher.registerImpl(name, key, kernel, std::nullopt, nullptr, "kernelproof"));
    };
    if (ON_COPIES.count(name.name)) {
      for (auto key : {DispatchKey::AutogradCUDA, DispatchKey::CUDA})
        take(key, c10::KernelFunction::makeFromBoxedFunction<run_on_copies>());
    } else if (has(DispatchKey::CPU) || has(DispatchKey::CUDA) || has(DispatchKey::CompositeExplicitAutograd) ||
               has(DispatchKey::CompositeExplicitAutogradNonFunctional)) {
      take(DispatchKey::CUDA, c10::KernelFunction::makeFromBoxedFunction<run_on_host>());
    }
  }
}
