// The files that a model keeps weights in.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/formats/file.hpp"
#include "core/tensor/storage.hpp"

namespace tenon::core::onnx {

// Gives one version of each file, or fails. Symbolic links are followed, wherever they lead.
class WeightsFiles {
 public:
  // Finds nothing but what is supplied.
  WeightsFiles() = default;
  static WeightsFiles beside(const std::string& model_path);

  // The contents of that model's own file, which is then kept open, as the next few are.
  Extent open_model();

  // The bytes, which must outlive this, take the place of any file at that location.
  void supply(const std::string& location, std::string_view bytes);

  Extent contents(const std::string& location);

  // What reads a part of some contents later, after this has gone. Null unless the file is kept.
  Storage::Source source_of(const Extent& part) const;

 private:
  Extent open(const std::string& path);

  std::string model_path_;                       // Empty for a model from bytes.
  std::map<std::string, Extent> supplied_;       // By location.
  std::map<std::string, Extent> kept_;           // By path.
  std::map<std::string, FileVersion> versions_;  // By path, of files that may be opened again.
};

}  // namespace tenon::core::onnx
