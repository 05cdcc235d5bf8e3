#include "graph/memory_plan.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>

#include "base/buffer.h"

namespace gloam::graph {
namespace {

/// Says that a tensor is the channels of `owner` from `first_channel` on.
struct Alias {
  Value owner;
  int first_channel;
};

/// The memory of a tensor and of all that lie in it, and the nodes during which it is in use.
struct Block {
  Value owner;
  std::int64_t floats;
  Value first_use = std::numeric_limits<Value>::max();
  Value last_use = 0;
  std::int64_t offset = 0;

  bool is_alive_with(const Block& other) const {
    return first_use <= other.last_use && other.first_use <= last_use;
  }
};

/// For each value, the outermost tensor that holds it, which may be itself.
std::vector<Alias> find_aliases(const Graph& graph) {
  std::vector<std::optional<Alias>> parents(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.is_constant) continue;
    if (const auto* const slice = node.as<Slice>()) {
      const Value source = node.inputs[0];
      if (slice->is_channel_range(graph[source].shape)) {
        parents[value] = {source, slice->lattice.first_channel};
      }
    } else if (node.as<Concat>()) {
      int channel = 0;
      for (const Value part : node.inputs) {
        if (!parents[part] && !graph[part].is_constant) parents[part] = {value, channel};
        channel += graph[part].shape.c;
      }
    }
  }

  std::vector<Alias> aliases;
  for (Value value = 0; value < graph.size(); ++value) {
    Alias alias{value, 0};
    while (const std::optional<Alias> parent = parents[alias.owner]) {
      alias = {parent->owner, alias.first_channel + parent->first_channel};
    }
    aliases.push_back(alias);
  }
  return aliases;
}

/// One block for each value; those of constants and of aliases are empty.
std::vector<Block> find_blocks(const Graph& graph, const std::vector<Alias>& aliases) {
  std::vector<Block> blocks;
  for (Value value = 0; value < graph.size(); ++value) {
    const bool owns_memory = aliases[value].owner == value && !graph[value].is_constant;
    const std::int64_t floats = owns_memory ? graph[value].shape.size() : 0;
    blocks.push_back({value, round_up<std::int64_t>(floats, cache_line_floats)});
  }
  const auto use = [&](Value value, Value when) {
    Block& block = blocks[aliases[value].owner];
    block.first_use = std::min(block.first_use, when);
    block.last_use = std::max(block.last_use, when);
  };
  for (Value value = 0; value < graph.size(); ++value) {
    use(value, value);
    for (const Value input : graph[value].inputs) use(input, value);
  }
  for (const Value input : graph.inputs()) use(input, 0);
  for (const Value output : graph.outputs()) use(output, graph.size());
  return blocks;
}

/// Largest first, each block takes the lowest gap among those that are alive with it.
std::int64_t assign_offsets(std::vector<Block>& blocks) {
  std::vector<Block*> by_size;
  for (Block& block : blocks) {
    if (block.floats > 0) by_size.push_back(&block);
  }
  std::ranges::stable_sort(by_size, std::greater{}, &Block::floats);

  std::int64_t end = 0;
  std::vector<const Block*> by_offset;
  for (Block* const block : by_size) {
    for (const Block* const other : by_offset) {
      if (!block->is_alive_with(*other)) continue;
      if (block->offset + block->floats <= other->offset) break;
      block->offset = std::max(block->offset, other->offset + other->floats);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, block->offset, {}, &Block::offset), block);
    end = std::max(end, block->offset + block->floats);
  }
  return end;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph) {
  const std::vector<Alias> aliases = find_aliases(graph);
  std::vector<Block> blocks = find_blocks(graph, aliases);

  MemoryPlan plan{.arena_floats = assign_offsets(blocks)};
  for (Value value = 0; value < graph.size(); ++value) {
    const auto [owner, first_channel] = aliases[value];
    plan.placements.push_back({blocks[owner].offset + first_channel,
                               Layout::channels_last(graph[value].shape, graph[owner].shape.c)});
  }
  return plan;
}

}  // namespace gloam::graph
