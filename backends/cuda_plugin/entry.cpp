// The plugin's one export, and the table that it fills: C on one side, the runtime on the other.
#include <algorithm>
#include <cstring>

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/dispatch.hpp"
#include "backends/cuda_plugin/runtime/executable.hpp"
#include "backends/cuda_plugin/runtime/graph_chain.hpp"
#include "backends/cuda_plugin/runtime/ranges.hpp"

namespace tenon::cuda {
namespace {

using backend::guard;

// An instance is a copy of what one core offers.
const tenon_host& unwrap(tenon_backend_instance* handle) {
  return *reinterpret_cast<const tenon_host*>(handle);
}
Device& unwrap(tenon_backend_device* handle) {
  return *reinterpret_cast<Device*>(handle);
}
Stream& unwrap(tenon_backend_stream* handle) {
  return *reinterpret_cast<Stream*>(handle);
}
Event& unwrap(tenon_backend_event* handle) {
  return *reinterpret_cast<Event*>(handle);
}
Executable& unwrap(tenon_backend_executable* handle) {
  return *reinterpret_cast<Executable*>(handle);
}

Device& device_of(tenon_backend_device* handle) {
  return unwrap(handle);
}
template <class Handle>
Device& device_of(Handle* handle) {
  return unwrap(handle).device();
}

// Runs `body` in the context of the handle's device.
template <class Handle, class Body>
tenon_status enter(Handle* handle, tenon_message* error, Body&& body) {
  return guard(error, [&] { device_of(handle).context().run(body); });
}

template <class Object, class Handle, class... Arguments>
void create(Handle** handle, Arguments&&... arguments) {
  *handle = reinterpret_cast<Handle*>(new Object(std::forward<Arguments>(arguments)...));
}

template <class Handle>
void destroy(Handle* handle) {
  enter(handle, nullptr, [&] { delete &unwrap(handle); });
}

void fill_devices(tenon_backend& table) {
  table.start = [](tenon_backend_instance*, int32_t* count, tenon_message* error) {
    return guard(error, [&] { *count = start_driver(); });
  };
  table.device_open = [](tenon_backend_instance* instance, int32_t index,
                         tenon_backend_device** device, tenon_device_properties* properties,
                         tenon_message* error) {
    return guard(error, [&] {
      *device = reinterpret_cast<tenon_backend_device*>(
          Device::open(unwrap(instance), index, *properties).release());
    });
  };
}

void fill_memory(tenon_backend& table) {
  table.allocate = [](auto* device, auto* stream, uint64_t bytes, void** data, auto* error) {
    return enter(device, error,
                 [&] { *data = unwrap(device).memory().allocate(unwrap(stream).handle(), bytes); });
  };
  table.deallocate = [](auto* device, auto* stream, void* data) {
    enter(device, nullptr,
          [&] { unwrap(device).memory().deallocate(unwrap(stream).handle(), data); });
  };
  table.pinned_allocate = [](auto* device, uint64_t bytes, void** data, auto* error) {
    return enter(device, error, [&] { *data = unwrap(device).pinned().allocate(bytes); });
  };
  table.pinned_deallocate = [](auto* device, void* data) {
    enter(device, nullptr, [&] { unwrap(device).pinned().deallocate(data); });
  };
  table.memory_reserved = [](auto* device) {
    uint64_t bytes = 0;
    enter(device, nullptr, [&] { bytes = unwrap(device).memory().reserved(); });
    return bytes;
  };
  table.memory_trim = [](auto* device, auto* error) {
    return enter(device, error, [&] {
      unwrap(device).memory().trim();
      unwrap(device).pinned().trim();
    });
  };
}

void fill_work(tenon_backend& table) {
  table.query = [](auto* device, const tenon_node* node, tenon_needs* needs) {
    bool accepted = false;
    const tenon_status status = guard(nullptr, [&] {
      accepted = node->kind == TENON_NODE_CONDITIONAL
                     ? has_conditional_nodes()
                     : query_node(unwrap(device).launcher().gpu(), *node, *needs);
    });
    return status != TENON_OK || accepted ? status : tenon_status{TENON_ERROR_UNSUPPORTED};
  };
  table.launch = [](auto* device, auto* stream, const tenon_node* node, auto* error) {
    return enter(device, error, [&] {
      CommandList commands(&unwrap(device).jit());
      emit_node(unwrap(device).launcher().gpu(), *node, commands);
      unwrap(stream).issue(commands);
    });
  };
}

void fill_streams(tenon_backend& table) {
  table.stream_create = [](auto* device, auto** stream, auto* error) {
    return enter(device, error, [&] { create<Stream>(stream, unwrap(device)); });
  };
  table.stream_borrow = [](auto* device, void* native, auto** stream, auto* error) {
    return enter(device, error,
                 [&] { create<Stream>(stream, unwrap(device), static_cast<CUstream>(native)); });
  };
  table.stream_destroy = destroy;
  table.stream_native = [](auto* stream) -> void* { return unwrap(stream).handle(); };
  table.stream_synchronize = [](auto* stream, auto* error) {
    return enter(stream, error, [&] { unwrap(stream).synchronize(); });
  };
  table.stream_wait = [](auto* stream, auto* event, auto* error) {
    return enter(stream, error, [&] { unwrap(event).hold_up(unwrap(stream)); });
  };
}

void fill_events(tenon_backend& table) {
  table.event_record = [](auto* stream, int32_t timed, auto** event, auto* error) {
    return enter(stream, error, [&] { create<Event>(event, unwrap(stream), timed != 0); });
  };
  table.event_destroy = destroy;
  table.event_query = [](auto* event, int32_t* done, auto* error) {
    return enter(event, error, [&] { *done = unwrap(event).is_done() ? 1 : 0; });
  };
  table.event_synchronize = [](auto* event, auto* error) {
    return enter(event, error, [&] { unwrap(event).synchronize(); });
  };
  table.event_elapsed = [](auto* start, auto* end, double* seconds, auto* error) {
    return enter(end, error, [&] { *seconds = unwrap(end).seconds_since(unwrap(start)); });
  };
}

void fill_executables(tenon_backend& table) {
  table.executable_create = [](auto* device, auto* nodes, int32_t count, uint64_t flags,
                               auto** executable, auto* error) {
    return enter(device, error, [&] {
      create<Executable>(executable, unwrap(device), Nodes(nodes, count), flags);
    });
  };
  table.executable_update = [](auto* executable, auto* nodes, int32_t count, uint64_t flags,
                               auto* error) {
    return enter(executable, error, [&] { unwrap(executable).update(Nodes(nodes, count), flags); });
  };
  table.executable_launch = [](auto* executable, auto* stream, auto* error) {
    return enter(stream, error, [&] { unwrap(executable).launch(unwrap(stream)); });
  };
  table.executable_destroy = destroy;
}

tenon_backend make_table(const tenon_host& host) {
  tenon_backend table{};
  table.abi_version = TENON_PLUGIN_ABI_VERSION;
  table.name = "cuda";
  table.description = TENON_DESCRIPTION;
  table.priority = CUDA_VERSION / 1000;
  create<tenon_host>(&table.instance, host);
  fill_devices(table);
  fill_memory(table);
  fill_work(table);
  fill_streams(table);
  fill_events(table);
  fill_executables(table);
#ifdef TENON_HAS_NVTX
  table.range_push = [](tenon_backend_instance*, const char* name) { push_range(name); };
  table.range_pop = [](tenon_backend_instance*) { pop_range(); };
#endif
  return table;
}

}  // namespace
}  // namespace tenon::cuda

tenon_status tenon_plugin_entry(const tenon_host* host, tenon_backend* backend,
                                tenon_message* error) {
  return tenon::backend::guard(error, [&] {
    tenon_backend table = tenon::cuda::make_table(*host);
    table.size = std::min<uint32_t>(backend->size, sizeof table);
    std::memcpy(backend, &table, table.size);
  });
}
