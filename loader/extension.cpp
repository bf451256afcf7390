#include "loader/extension.hpp"

#include "loader/open.hpp"
#include "system/folder.hpp"
#include "system/library.hpp"
#include "system/paths.hpp"

namespace tenon::loader {
namespace {

std::string find_file(const std::vector<std::string>& folders, const std::string& file) {
  std::string searched;
  for (const std::string& folder : folders) {
    std::string path = system::path_in(folder, file);
    if (system::kind_at(path)) return path;
    searched += (searched.empty() ? "" : ", ") + folder;
  }
  throw Rejection("put " + file +
                  " beside the program or in a folder in TENON_PLUGIN_PATH. Searched: " + searched);
}

system::Library open_extension(const std::string& path) {
  try {
    system::check_library_file(path);
  } catch (const system::Error& error) {
    throw Rejection(path + ' ' + error.what());
  }
  try {
    return system::Library::open(path);
  } catch (const system::Error& error) {
    throw Rejection(error.what());
  }
}

}  // namespace

tenon_kernel load_extension_kernel(const std::vector<std::string>& folders, const std::string& file,
                                   const std::string& op) {
  const std::string path = find_file(folders, file);
  const auto entry =
      open_extension(path).find<tenon_extension_entry_function>("tenon_extension_entry");
  if (!entry) throw Rejection(path + " is not an extension: it lacks tenon_extension_entry");

  tenon_kernel kernel{};
  tenon_message message{};
  if (entry(op.c_str(), &kernel, &message) != TENON_OK || !kernel.function) {
    throw Rejection(path + ": " + text_of(message));
  }
  return kernel;
}

}  // namespace tenon::loader
