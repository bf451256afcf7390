#include "core/formats/onnx/weights_files.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <future>
#include <system_error>

#include "core/runtime/registry.hpp"

namespace tenon::core::onnx {
namespace {

// Some exporters write a file for each weight, and a process can open only so many.
constexpr std::size_t kMostKeptFiles = 8;

void check_location(const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    malformed("the location of its weights file is no file name");
  }
  const std::filesystem::path path(location);
  if (path.is_absolute() || std::find(path.begin(), path.end(), "..") != path.end()) {
    malformed("its weights file '", location,
              "' is outside the model's folder: a location must be relative, with no '..'");
  }
}

// Threads started in its scope leave the program's signals to the program's own threads.
class SignalsWithheld {
 public:
  SignalsWithheld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~SignalsWithheld() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_;
};

// Clearing new pages and copying into them is more than one processor can do at memory's speed.
void read_with_helpers(const OpenFile& file, std::uint64_t offset, std::span<std::byte> target) {
  constexpr std::size_t kPiece = 2 << 20;  // A huge page, which one thread then clears alone.
  constexpr std::size_t kPiecesPerThread = 2;
  const Device& host = host_device();
  const std::size_t threads = std::min<std::size_t>(host.backend().thread_count(host.handle()),
                                                    target.size() / (kPiecesPerThread * kPiece));
  if (threads < 2) return file.read(offset, target);

  std::atomic<std::size_t> next = 0;
  const auto read_pieces = [&] {
    for (std::size_t at = next.fetch_add(kPiece); at < target.size(); at = next.fetch_add(kPiece)) {
      file.read(offset + at, target.subspan(at, std::min(kPiece, target.size() - at)));
    }
  };
  std::vector<std::future<void>> helpers;  // Each waits for its thread when it is destroyed.
  try {
    const SignalsWithheld withheld;
    while (helpers.size() + 1 < threads) {
      helpers.push_back(std::async(std::launch::async, read_pieces));
    }
  } catch (const std::system_error&) {
    // The threads that did start read the rest.
  }
  read_pieces();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
}

}  // namespace

WeightsFiles WeightsFiles::beside(const std::string& model_path) {
  WeightsFiles files;
  files.model_path_ = model_path;
  return files;
}

std::string_view WeightsFiles::open_model() {
  return open(model_path_);
}

void WeightsFiles::supply(const std::string& location, std::string_view bytes) {
  supplied_[location] = bytes;
}

std::string_view WeightsFiles::contents(const std::string& location) {
  if (const auto found = supplied_.find(location); found != supplied_.end()) return found->second;
  check_location(location);
  if (model_path_.empty()) {
    fail(TENON_ERROR_IO, "its weights file '", location,
         "' is missing: a model loaded from bytes needs it among the options' weights_files");
  }
  return about("its weights file is missing or unreadable",
               [&] { return open(path_beside(model_path_, location)); });
}

std::string_view WeightsFiles::open(const std::string& path) {
  if (const auto found = mapped_.find(path); found != mapped_.end()) return found->second.bytes();
  const auto file = std::make_shared<const OpenFile>(path);
  const std::string_view contents = mapped_.try_emplace(path, *file).first->second.bytes();
  const bool keeps_files = !kept_.empty() || path == model_path_;
  if (keeps_files && kept_.size() < kMostKeptFiles) kept_.push_back({file, contents});
  return contents;
}

Storage::Source WeightsFiles::source_of(std::string_view part) const {
  for (const Kept& kept : kept_) {
    const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(part.data()) -
                                 reinterpret_cast<std::uintptr_t>(kept.contents.data());
    if (offset >= kept.contents.size()) continue;
    return [file = kept.file, offset](std::span<std::byte> target) {
      read_with_helpers(*file, offset, target);
    };
  }
  return nullptr;
}

}  // namespace tenon::core::onnx
