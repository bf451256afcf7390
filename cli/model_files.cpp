#include "cli/model_files.hpp"

#include <algorithm>
#include <cctype>
#include <span>
#include <string>
#include <string_view>

#include "system/folder.hpp"

namespace tenon::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kModelExtensions[] = {
    ".onnx",   ".onnx_data", ".onnx.data", ".ort",    ".safetensors", ".gguf",
    ".ggml",   ".pt",        ".pt2",       ".pth",    ".ckpt",        ".pb",
    ".tflite", ".h5",        ".keras",     ".engine", ".mlmodel",
};

struct Magic {
  std::size_t offset;
  std::string_view bytes;
};

constexpr Magic kModelMagics[] = {
    {4, "\0\0\0\0{"sv},  // safetensors: the top of a 64-bit length, and then JSON.
    {0, "GGUF"},
    {4, "ORTM"},                              // ONNX Runtime.
    {4, "TFL3"},                              // TensorFlow Lite.
    {0, "PK\x03\x04"},                        // Zip, as PyTorch and Keras write.
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"},  // PyTorch before 1.6.
    {0, "\x89HDF"},
};

// ONNX has no magic number, but writers start with ir_version and go on to another ModelProto
// field.
bool starts_like_onnx(std::string_view start) {
  constexpr char kIrVersionKey = 0x08;
  constexpr std::string_view kLaterKeys = "\x12\x1a\x22\x28\x32\x3a\x42\x72";
  return start.size() > 2 && start[0] == kIrVersionKey &&
         kLaterKeys.find(start[2]) != std::string_view::npos;
}

// Empty unless `path` is a regular file that can be read.
std::string first_bytes(const std::string& path) {
  constexpr std::uint64_t kCount = 4096;
  if (system::kind_at(path) != system::FileKind::regular) return {};
  try {
    const system::Descriptor file = system::open_for_reading(path);
    std::string bytes(std::min(kCount, system::status_of(file).version.size), '\0');
    system::read_at(file, 0, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  } catch (const system::Error&) {
    return {};
  }
}

}  // namespace

bool has_model_name(const std::string& path) {
  std::string name = path;
  for (char& letter : name) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return std::ranges::any_of(kModelExtensions,
                             [&](std::string_view extension) { return name.ends_with(extension); });
}

bool has_model_contents(const std::string& path) {
  const std::string start = first_bytes(path);
  const auto is_there = [&](const Magic& magic) {
    return start.find(magic.bytes, magic.offset) == magic.offset;
  };
  return starts_like_onnx(start) || std::ranges::any_of(kModelMagics, is_there);
}

bool has_binary_contents(const std::string& path) {
  const auto is_binary = [](unsigned char byte) {
    return std::iscntrl(byte) != 0 && std::isspace(byte) == 0;
  };
  return std::ranges::any_of(first_bytes(path), is_binary);
}

}  // namespace tenon::cli
