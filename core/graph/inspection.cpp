#include "core/graph/inspection.hpp"

#include <algorithm>
#include <deque>

#include "core/node/describe.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

Listing list_kernels(const Program& program, const Instance& instance, const ArenaLayout& layout) {
  Listing listing{&program.device(), layout.bytes()};
  for (const Program::Part& part : program.parts()) {
    for (std::size_t position = part.first_node; position < part.end_node; ++position) {
      const Node& node = instance.node(position);
      ListedKernel kernel{kernel_name(node), operand_summary(node)};
      const Tensor& output = node.outputs.front();
      const auto block = program.block_of(output.storage.get());
      if (block && layout.holds(*block)) {
        kernel.arena_offset = (byte_range(output).begin + layout.offset(*block)).fixed();
      }
      for (const std::int32_t earlier : layout.dependencies(position))
        kernel.dependencies.push_back(static_cast<std::int32_t>(part.first_node) + earlier);
      kernel.is_in_loop = part.is_repeated;
      listing.kernels.push_back(std::move(kernel));
    }
  }
  return listing;
}

}  // namespace

void Inspection::begin(const Schedule& schedule, const Instance& instance,
                       const ArenaLayout& layout) {
  current_ = std::ranges::find(programs_, schedule.program, &Watched::program) - programs_.begin();
  if (current_ < programs_.size()) return;
  const Program& program = *schedule.program;
  programs_.push_back({schedule.program, list_kernels(program, instance, layout),
                       std::vector<double>(program.nodes().size())});
}

void Inspection::launch(const Program::Part& part, std::span<const tenon_node* const> nodes,
                        const Stream& stream) {
  const Device& device = stream.device();
  std::deque<Event> marks;
  marks.emplace_back(stream, Event::Timing::on);
  for (const tenon_node* node : nodes) {
    call_backend(device.backend().launch, device.handle(), stream.handle(), node);
    marks.emplace_back(stream, Event::Timing::on);
  }
  stream.synchronize();
  for (std::size_t i = 0; i < nodes.size(); ++i)
    programs_[current_].seconds[part.first_node + i] += marks[i].seconds_until(marks[i + 1]);
}

std::string Inspection::describe(tenon_plan_format format) const {
  std::vector<std::string> texts;
  texts.reserve(programs_.size());
  for (const Watched& watched : programs_)
    texts.push_back(watched.listing.describe(format));
  return join(texts, format == TENON_PLAN_TEXT ? "\n\n" : "");
}

std::vector<tenon_kernel_time> Inspection::times() const {
  std::vector<tenon_kernel_time> times;
  for (const auto& [program, listing, seconds] : programs_) {
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      const ListedKernel& kernel = listing.kernels[i];
      times.push_back({kernel.name.c_str(), kernel.operands.c_str(), seconds[i]});
    }
  }
  return times;
}

}  // namespace tenon::core
