// The process's devices. Plugins are loaded on the first request for anything but the host.
#pragma once

#include <tenon/c/device.h>

#include <string>
#include <string_view>
#include <vector>

#include "core/runtime/device.hpp"

namespace tenon::core {

Device& host_device();

// "cpu", "cuda", "cuda:1" and so on. Throws the reason if that device cannot be used.
Device& find_device(std::string_view name);

Device& best_device();
std::vector<Device*> usable_devices();
// The usable device that DLPack calls so, or null. Opens no device that has another index.
Device* find_dlpack_device(int type, int index);

void add_plugin_path(const std::string& path);
// The folders that plugins are looked for in, in order.
std::vector<std::string> plugin_folders();
std::vector<tenon_plugin_attempt> plugin_report();

}  // namespace tenon::core
