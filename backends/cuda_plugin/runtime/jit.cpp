#include "backends/cuda_plugin/runtime/jit.hpp"

#include <array>
#include <cstddef>
#include <string>

#include "backends/cuda_plugin/kernels/generated/source.hpp"
#include "backends/cuda_plugin/runtime/explain.hpp"
#include "backends/cuda_plugin/runtime/platform.hpp"
#include "backends/cuda_plugin/runtime/workers.hpp"
#include "system/process.hpp"

namespace tenon::cuda {
namespace {

using KernelState = GeneratedKernel::State;

// What is launched once or twice, as in loading a model, would never repay its compilation.
constexpr int kLaunchesToCompile = 3;
constexpr int kMostAttempts = 4096;
// Kernels that are only being counted fill the rest of the table.
constexpr std::size_t kMostKernels = 2 * kMostAttempts;

class CompileFailure : public Failure {
 public:
  CompileFailure(CUresult result, const char* log)
      : Failure(status_of(result),
                "cannot compile a generated kernel: " + explain(result) + "\n" + log),
        result_(result) {}

  // Whether no other kernel would fare better.
  bool is_general() const {
    return result_ == CUDA_ERROR_JIT_COMPILATION_DISABLED ||
           result_ == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
           result_ == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  }

 private:
  CUresult result_;
};

// The linker compiles the text, since cuModuleLoadData would hold a lock all the while, for which
// every launch on another thread would wait.
std::string compile_to_cubin(std::string text) {
  constexpr std::size_t kLogBytes = 512;
  std::array<char, kLogBytes> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, options.size()> values = {log.data(), reinterpret_cast<void*>(kLogBytes - 1)};
  const auto require = [&](CUresult result) {
    if (result != CUDA_SUCCESS) throw CompileFailure(result, log.data());
  };

  CUlinkState linker = nullptr;
  require(driver().cuLinkCreate(options.size(), options.data(), values.data(), &linker));
  const Owned<CUlinkState> owner(linker);
  require(driver().cuLinkAddData(linker, CU_JIT_INPUT_PTX, text.data(), text.size() + 1,
                                 "generated", 0, nullptr, nullptr));
  void* cubin = nullptr;
  std::size_t bytes = 0;
  require(driver().cuLinkComplete(linker, &cubin, &bytes));
  return {static_cast<const char*>(cubin), bytes};
}

JitMode jit_mode() {
  const std::string name = system::environment_variable("TENON_CUDA_JIT").value_or("");
  if (name.empty() || name == "background") return JitMode::kBackground;
  if (name == "off") return JitMode::kOff;
  if (name == "wait") return JitMode::kWait;
  throw Failure(TENON_ERROR_INVALID_ARGUMENT,
                "TENON_CUDA_JIT is \"" + name + "\", but must be background, wait or off");
}

}  // namespace

Jit::Jit(const tenon_host& host, Context& context, const GpuInfo& gpu)
    : host_(host),
      context_(context),
      architecture_(gpu.architecture),
      mode_(jit_mode()),
      is_available_(mode_ != JitMode::kOff) {
  if (mode_ == JitMode::kBackground) preload_ptx_compiler();
}

std::shared_ptr<GeneratedKernel> Jit::find(const KernelSpec& spec) {
  report_failure();
  if (!is_available_) return nullptr;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<GeneratedKernel> kernel = find_or_add(spec);
  if (kernel == nullptr || kernel->state == KernelState::kFailed) return nullptr;
  if (mode_ == JitMode::kWait && !kernel->is_compiled()) {
    if (attempts_ >= kMostAttempts) return nullptr;
    ++attempts_;
    compile(*kernel);
  }
  return kernel;
}

std::shared_ptr<GeneratedKernel> Jit::find_or_add(const KernelSpec& spec) {
  if (const auto known = kernels_.find(spec.key()); known != kernels_.end()) return known->second;
  if (attempts_ >= kMostAttempts) return nullptr;
  if (kernels_.size() == kMostKernels) {
    std::erase_if(kernels_, [](const auto& entry) {
      return entry.second.use_count() == 1 && entry.second->state == KernelState::kUncompiled;
    });
    if (kernels_.size() == kMostKernels) return nullptr;
  }
  auto kernel = std::make_shared<GeneratedKernel>(spec);
  kernels_.emplace(kernel->spec.key(), kernel);
  return kernel;
}

void Jit::note_launch(const std::shared_ptr<GeneratedKernel>& kernel) {
  report_failure();
  KernelState uncompiled = KernelState::kUncompiled;
  if (kernel->state != uncompiled || ++kernel->launches < kLaunchesToCompile) return;
  if (!kernel->state.compare_exchange_strong(uncompiled, KernelState::kQueued)) return;
  if (run_in_background([this, kernel] { try_to_compile(*kernel); })) return;
  kernel->launches = 0;
  KernelState queued = KernelState::kQueued;
  kernel->state.compare_exchange_strong(queued, KernelState::kUncompiled);
}

void Jit::note_launches(const CommandList& commands) {
  for (const std::size_t index : commands.awaiting()) {
    note_launch(commands.items()[index].generated.kernel);
  }
}

void Jit::finish_compiling(GeneratedKernel& kernel) {
  try_to_compile(kernel);
  kernel.state.wait(KernelState::kCompiling);
  report_failure();
}

void Jit::finish_compiling(const CommandList& commands) {
  for (const std::size_t index : commands.awaiting()) {
    finish_compiling(*commands.items()[index].generated.kernel);
  }
}

// Context::run makes the thread's capture mode relaxed, so no capture is disturbed. The second one
// fails if the program has reset the GPU meanwhile.
void Jit::compile(GeneratedKernel& kernel) {
  std::string cubin;
  context_.run([&] { cubin = compile_to_cubin(write_module(kernel.spec, architecture_)); });
  context_.run([&] {
    CUmodule module = nullptr;
    check(driver().cuModuleLoadData(&module, cubin.data()), "load a generated kernel");
    check(driver().cuModuleGetFunction(&kernel.function, module, kernel_name(kernel.spec)),
          "load a generated kernel");
    prefer_shared_memory(kernel.function);
  });
  kernel.state = KernelState::kCompiled;
  ++compiled_count_;
}

// Does nothing if another thread has begun.
void Jit::try_to_compile(GeneratedKernel& kernel) noexcept {
  KernelState state = kernel.state;
  do {
    if (state != KernelState::kUncompiled && state != KernelState::kQueued) return;
  } while (!kernel.state.compare_exchange_weak(state, KernelState::kCompiling));

  tenon_message error{};
  const tenon_status status = backend::guard(&error, [&] {
    if (!is_available_ || attempts_++ >= kMostAttempts) return;
    try {
      compile(kernel);
    } catch (const CompileFailure& failure) {
      if (failure.is_general()) is_available_ = false;
      throw;
    }
  });
  if (status == TENON_ERROR_OUT_OF_MEMORY) {
    kernel.launches = 0;
    kernel.state = KernelState::kUncompiled;
  } else if (!kernel.is_compiled()) {
    if (status != TENON_OK && !has_failed_.exchange(true)) {
      first_failure_ = error;
      has_news_ = true;
    }
    kernel.state = KernelState::kFailed;
  }
  kernel.state.notify_all();
}

// The core's log can only be used during its calls, and so not by a worker.
void Jit::report_failure() {
  if (!has_news_ || !has_news_.exchange(false)) return;
  const std::string text = std::string("slower kernels will serve: ") + first_failure_.text;
  host_.log(host_.context, TENON_LOG_WARNING, text.c_str());
}

}  // namespace tenon::cuda
