#include "tests/formats/folder.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include "system/folder.hpp"
#include "system/paths.hpp"
#include "tests/support/system.hpp"

namespace tenon::test {

namespace fs = std::filesystem;

// Every test that uses one thereby covers paths with spaces, and letters of no one code page.
Folder::Folder() : path_(make_temporary_folder("tenon tëst 模型 ")) {}

Folder::~Folder() {
  constexpr std::size_t kLongName = 200;
  std::error_code ignored;
  // MinGW's remove_all cannot enter a folder whose path is longer than MAX_PATH.
  for (const std::string& name : system::names_in(path_)) {
    if (name.size() <= kLongName) continue;
    fs::rename(system::to_path(path(name)), system::to_path(path("shortened")), ignored);
  }
  fs::remove_all(system::to_path(path_), ignored);
}

std::string Folder::path(const std::string& name) const {
  return system::to_path(path_ + "/" + name).make_preferred().string();
}

std::string Folder::write(const std::string& name, std::string_view bytes) const {
  fs::create_directories(system::to_path(path(name)).parent_path());
  std::ofstream(system::to_path(path(name)), std::ios::binary) << bytes;
  return path(name);
}

std::string Folder::read(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(system::to_path(path(name)), std::ios::binary).rdbuf();
  return bytes.str();
}

std::vector<std::string> Folder::list(const std::string& folder) const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(system::to_path(path(folder)))) {
    names.push_back(entry.path().filename().string());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace tenon::test
