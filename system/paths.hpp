// Paths, which are UTF-8 on Windows and any bytes elsewhere.
#pragma once

#include <filesystem>
#include <string>

#include "system/error.hpp"

namespace tenon::system {

// Between the entries of a variable such as PATH.
extern const char kPathListSeparator;

// For joining and splitting paths; folder.hpp asks the disk. MinGW's own conversion would not read
// the text as UTF-8. Throws an Error if the system has no spelling for it.
std::filesystem::path to_path(const std::string& text);

inline std::string path_in(const std::string& folder, const std::string& name) {
  return (to_path(folder) / to_path(name)).string();
}

// The relative path `name`, taken from the folder that holds `path`.
std::string path_beside(const std::string& path, const std::string& name);

// Whether `path` is relative and has no `..`, so that only a link could lead it out of its folder.
bool stays_in_folder(const std::string& path);

// `path` as an absolute path with no `..`. A file that is a link keeps its own name and folder.
std::string full_path(const std::string& path);

// The file that a write to `path` would reach, once any missing folders on the way had been made.
std::string destination_of(const std::string& path);

}  // namespace tenon::system
