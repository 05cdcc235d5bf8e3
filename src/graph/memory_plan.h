#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor_view.h"
#include "graph/graph.h"

namespace gloam::graph {

/// Where a tensor lies in the arena.
struct Placement {
  std::int64_t offset = 0;
  Layout layout;

  /// The place of `count` channels from `first` on.
  Placement channels(int first, int count) const {
    Placement part{offset + first, layout};
    part.layout.shape.c = count;
    return part;
  }

  friend bool operator==(const Placement&, const Placement&) = default;
};

struct MemoryPlan {
  /// One for each value. Constants are not in the arena, and theirs mean nothing.
  std::vector<Placement> placements;
  std::int64_t arena_floats = 0;
};

/// Places every tensor, channels last, in one arena, where those that are never alive together
/// share memory. A Slice of whole channels is a view of its input. The inputs of a Concat are
/// placed inside it, except one that is a view or already lies in another Concat. Outputs stay
/// alive to the end; inputs do not.
MemoryPlan plan_memory(const Graph& graph);

}  // namespace gloam::graph
