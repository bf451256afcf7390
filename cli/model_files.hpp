// Recognising the files of models and their weights, in the common frameworks' formats.
#pragma once

#include <string>

namespace tenon::cli {

// By its extension, in either case. The file need not exist.
bool has_model_name(const std::string& path);

// By its first bytes, so a model that is cut off or unsupported counts too.
bool has_model_contents(const std::string& path);

// Whether the file exists and is not text. Raw weights have nothing else to be known by.
bool has_binary_contents(const std::string& path);

}  // namespace tenon::cli
