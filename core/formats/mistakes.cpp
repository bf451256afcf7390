#include "core/formats/mistakes.hpp"

#include "core/support/error.hpp"

namespace tenon::core {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view what;
  std::string_view advice;
};

constexpr Signature kMistakes[] = {
    {"version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    {"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint or a .npz file",
     "export a model with torch.onnx.export, or save an array with numpy.save"},
    {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"sv, "a PyTorch checkpoint",
     "export a model with torch.onnx.export, or save an array with numpy.save"},
    {"<!DOCTYPE html", "a web page", "download the file that it links to"},
    {"<!doctype html", "a web page", "download the file that it links to"},
    {"\x1f\x8b\x08", "a gzip archive", "unpack it first"},
};

}  // namespace

void refuse_common_mistakes(const Extent& bytes, std::string_view wanted) {
  if (bytes.empty()) malformed("this is empty, not ", wanted);
  for (const Signature& mistake : kMistakes) {
    if (bytes.starts_with(mistake.start)) {
      malformed("this is ", mistake.what, ", not ", wanted, ": ", mistake.advice);
    }
  }
}

}  // namespace tenon::core
