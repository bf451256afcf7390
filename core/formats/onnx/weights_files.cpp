#include "core/formats/onnx/weights_files.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <future>
#include <system_error>
#include <vector>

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
void read_with_helpers(const Extent& bytes, std::span<std::byte> target) {
  constexpr std::size_t kPiece = 2 << 20;  // A huge page, which one thread then clears alone.
  constexpr std::size_t kPiecesPerThread = 2;
  const Device& host = host_device();
  const std::size_t threads = std::min<std::size_t>(host.backend().thread_count(host.handle()),
                                                    target.size() / (kPiecesPerThread * kPiece));
  if (threads < 2) return bytes.read(target);

  std::atomic<std::size_t> next = 0;
  const auto read_pieces = [&] {
    for (std::size_t at = next.fetch_add(kPiece); at < target.size(); at = next.fetch_add(kPiece)) {
      const std::size_t count = std::min(kPiece, target.size() - at);
      bytes.part(at, count).read(target.subspan(at, count));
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

Extent WeightsFiles::open_model() {
  return open(model_path_);
}

void WeightsFiles::supply(const std::string& location, std::string_view bytes) {
  supplied_[location] = Extent(bytes);
}

Extent WeightsFiles::contents(const std::string& location) {
  if (const auto found = supplied_.find(location); found != supplied_.end()) return found->second;
  check_location(location);
  if (model_path_.empty()) {
    fail(TENON_ERROR_IO, "its weights file '", location,
         "' is missing: a model loaded from bytes needs it among the options' weights_files");
  }
  return about("its weights file is missing or unreadable",
               [&] { return open(path_beside(model_path_, location)); });
}

Extent WeightsFiles::open(const std::string& path) {
  if (const auto found = kept_.find(path); found != kept_.end()) return found->second;
  Extent contents = Extent::of_file(path);
  const FileVersion& version = contents.file()->version();
  const FileVersion& first_version = versions_.try_emplace(path, version).first->second;
  if (version != first_version) {
    fail(TENON_ERROR_IO, path, ": this changed while it was being loaded. Load it again");
  }
  const bool keeps_files = !kept_.empty() || path == model_path_;
  if (keeps_files && kept_.size() < kMostKeptFiles) kept_.emplace(path, contents);
  return contents;
}

Storage::Source WeightsFiles::source_of(const Extent& part) const {
  if (!part.file() || !kept_.contains(part.file()->path())) return nullptr;
  return [part](std::span<std::byte> target) {
    about(part.file()->path(), [&] { read_with_helpers(part, target); });
  };
}

}  // namespace tenon::core::onnx
