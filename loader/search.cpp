#include "loader/search.hpp"

#include <filesystem>
#include <sstream>

#include "system/folder.hpp"
#include "system/library.hpp"
#include "system/paths.hpp"
#include "system/process.hpp"

namespace tenon::loader {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPluginPrefix = "tenon-";

// The shared library that holds this code; empty if the executable does.
std::string find_own_library() {
  const std::string path = system::library_holding(reinterpret_cast<void*>(&find_own_library));
  return path.empty() ? path : system::full_path(path);
}

const std::string& own_library() {
  static const std::string& path = *new std::string(find_own_library());
  return path;
}

// The dynamic loader's name for the library may be relative, so it must be resolved before the
// program can change its working directory.
[[gnu::constructor]] void remember_own_library() {
  own_library();
}

}  // namespace

std::vector<std::string> standard_places() {
  std::vector<std::string> places;
  std::istringstream list(system::trusted_environment_variable("TENON_PLUGIN_PATH").value_or(""));
  for (std::string entry; std::getline(list, entry, system::kPathListSeparator);) {
    if (!entry.empty()) places.push_back(entry);
  }

  const fs::path library_folder = system::to_path(own_library()).parent_path();
  const fs::path program_folder = system::to_path(system::executable_path()).parent_path();
  if (!library_folder.empty()) places.push_back(library_folder.string());
  if (!program_folder.empty()) places.push_back(program_folder.string());
  // Beside the tenon command, that name is the command itself.
  const std::string subfolder = (library_folder / "tenon").string();
  if (!library_folder.empty() && system::kind_at(subfolder) != system::FileKind::regular) {
    places.push_back(subfolder);
  }
  // Elsewhere the folder above the program need not be the user's own: it may be /tmp.
  if (program_folder.filename() == TENON_BINDIR_NAME) {
    places.push_back((program_folder / TENON_PLUGIN_DIR_FROM_BINDIR).string());
  }
  return places;
}

std::string plugin_pattern(const std::string& backend) {
  return system::library_file_name(kPluginPrefix + backend + '*');
}

std::vector<std::string> plugins_in(const std::string& place) {
  if (system::kind_at(place) == system::FileKind::regular) return {place};

  std::vector<std::string> files;
  for (const std::string& name : system::names_in(place)) {
    if (system::is_library_file_name(name, kPluginPrefix)) {
      files.push_back(system::path_in(place, name));
    }
  }
  return files;
}

}  // namespace tenon::loader
