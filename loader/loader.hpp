// Finds, opens and starts plugins, and keeps the report of what came of each.
#pragma once

#include <tenon/c/device.h>
#include <tenon/plugin.h>

#include <deque>
#include <set>
#include <string>
#include <vector>

namespace tenon::loader {

struct Attempt {
  tenon_plugin_state state;
  std::string path;
  std::string backend;
  std::string message;

  bool operator==(const Attempt&) const = default;
};

struct Plugin {
  std::string path;
  tenon_backend table;
  int device_count = 0;  // Positive only if the plugin is in use.
};

// Not thread-safe. Plugins and attempts are only ever appended, so references to them stay valid.
class Loader {
 public:
  explicit Loader(const tenon_host& host) : host_(host) {}

  void add_place(const std::string& place);

  // Tries every place and file that has not been tried yet.
  void load();

  // Adds a failure that came to light after a plugin had started.
  void report_failure(const Plugin& plugin, const std::string& message);

  // Of every place that has been added, in order; a file stands for its folder.
  const std::vector<std::string>& folders() const { return folders_; }

  // All that were opened, whether or not they have devices.
  const std::deque<Plugin>& plugins() const { return plugins_; }
  const Plugin* in_use(const std::string& backend) const;
  const std::deque<Attempt>& attempts() const { return attempts_; }

 private:
  // The plugins that are new in this place, highest priority first.
  std::vector<Plugin*> open_all_in(const std::string& place);
  void start(Plugin& plugin);

  const tenon_host& host_;
  std::vector<std::string> pending_places_;
  std::vector<std::string> folders_;
  bool searched_standard_places_ = false;
  std::set<std::string> tried_places_;
  std::set<std::string> tried_files_;
  std::deque<Plugin> plugins_;
  std::deque<Attempt> attempts_;
};

}  // namespace tenon::loader
