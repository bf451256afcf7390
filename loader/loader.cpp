#include "loader/loader.hpp"

#include <algorithm>
#include <utility>

#include "loader/open.hpp"
#include "loader/search.hpp"
#include "system/folder.hpp"
#include "system/paths.hpp"

namespace tenon::loader {

void Loader::add_place(const std::string& place) {
  const std::string& path = pending_places_.emplace_back(system::full_path(place));
  const bool is_file = system::kind_at(path) == system::FileKind::regular;
  const std::string folder = is_file ? system::to_path(path).parent_path().string() : path;
  if (std::count(folders_.begin(), folders_.end(), folder) == 0) folders_.push_back(folder);
}

void Loader::load() {
  if (!std::exchange(searched_standard_places_, true)) {
    for (const std::string& place : standard_places())
      add_place(place);
  }

  for (const std::string& place : std::exchange(pending_places_, {})) {
    for (Plugin* plugin : open_all_in(place))
      start(*plugin);
  }
}

void Loader::report_failure(const Plugin& plugin, const std::string& message) {
  const Attempt failure{TENON_PLUGIN_REJECTED, plugin.path, plugin.table.name, message};
  if (std::find(attempts_.begin(), attempts_.end(), failure) == attempts_.end()) {
    attempts_.push_back(failure);
  }
}

const Plugin* Loader::in_use(const std::string& backend) const {
  for (const Plugin& plugin : plugins_) {
    if (plugin.device_count > 0 && plugin.table.name == backend) return &plugin;
  }
  return nullptr;
}

std::vector<Plugin*> Loader::open_all_in(const std::string& place) {
  const std::vector<std::string> files = plugins_in(place);
  if (tried_places_.insert(place).second && files.empty()) {
    attempts_.push_back(
        {TENON_PLUGIN_ABSENT, place, "", "no plugin (" + plugin_pattern("") + ") is here"});
  }
  std::vector<Plugin*> opened;
  for (const std::string& file : files) {
    if (!tried_files_.insert(file).second) continue;
    try {
      plugins_.push_back({file, open_plugin(file, host_)});
      opened.push_back(&plugins_.back());
    } catch (const Rejection& rejection) {
      attempts_.push_back({TENON_PLUGIN_REJECTED, file, "", rejection.what()});
    }
  }
  std::stable_sort(opened.begin(), opened.end(), [](const Plugin* a, const Plugin* b) {
    return a->table.priority > b->table.priority;
  });
  return opened;
}

void Loader::start(Plugin& plugin) {
  const tenon_backend& table = plugin.table;
  if (const Plugin* rival = in_use(table.name)) {
    attempts_.push_back(
        {TENON_PLUGIN_SUPERSEDED, plugin.path, table.name, rival->path + " is used instead"});
    return;
  }

  std::int32_t device_count = 0;
  tenon_message message{};
  if (table.start(table.instance, &device_count, &message) != TENON_OK) {
    report_failure(plugin, text_of(message));
  } else if (device_count <= 0) {
    report_failure(plugin, "found no devices");
  } else {
    plugin.device_count = device_count;
    attempts_.push_back({TENON_PLUGIN_IN_USE, plugin.path, table.name,
                         table.description ? table.description : "in use"});
  }
}

}  // namespace tenon::loader
