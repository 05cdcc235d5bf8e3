#pragma once

#include "graph/graph.h"

/// Each pass returns a new graph with the same inputs and outputs, in the same order.
namespace gloam::graph {

/// Drops the nodes that no output depends on.
Graph prune(const Graph& graph);

/// Moves a batch norm into the weights and bias of the convolution before it.
Graph fold_batch_norms(const Graph& graph);

/// Moves the activation, the addition of a shortcut and the activation after that into the
/// convolution before them, which then stores its result once.
Graph fuse_convolutions(const Graph& graph);

/// All of the above.
Graph optimize(const Graph& graph);

}  // namespace gloam::graph
