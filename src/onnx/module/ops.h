#pragma once

#include <span>
#include <vector>

#include "core/graph/forward_ops.h"
#include "model/network.h"
#include "onnx/module/builder.h"

/// gloam's ops and heads, where one takes several of ONNX's ops.
namespace gloam::onnx {

// Activations and normalisations. Each is written as PyTorch exports it, where PyTorch has it,
// because those are the patterns that runtimes fuse.

Tensor activate(Builder& builder, graph::Activation activation, const Tensor& x);

Tensor normalize_channels(Builder& builder, const graph::NormalizeChannels& op, const Tensor& x,
                          int channels);
Tensor attend(Builder& builder, const graph::Attention& op, const Tensor& x, const Shape& in);

/// A softmax over each run along `axis`, which counts the batch's. A sample of x has `extents`.
Tensor softmax_runs(Builder& builder, const Tensor& x, const Integers& extents, int axis,
                    std::span<const int> run_lengths);

// The ops that slide a window or move cells. `in` is the shape of x.

/// Whether the convolution is a product of matrices, as [connected]'s is.
bool is_dense(const graph::Convolution& op, const Shape& in);

/// `operands` are x, the weights and the bias. The weights are a matrix if the op `is_dense`.
Tensor convolve(Builder& builder, const graph::Convolution& op, std::vector<Tensor> operands,
                const Shape& in, const Shape& out);

Tensor convolve_transposed(Builder& builder, const graph::TransposedConvolution& op,
                           const Tensor& x, const Tensor& weights, const Shape& in);

Tensor pool(Builder& builder, const graph::Pool& op, const Tensor& x, const Shape& in,
            const Shape& out);

Tensor slice(Builder& builder, const graph::Slice& op, const Tensor& x, const Shape& in);

Tensor pad(Builder& builder, const graph::Pad& op, Tensor x, Shape in);

Tensor permute(Builder& builder, const graph::Permute& op, Tensor x);

/// A head's boxes, by row, column and anchor. The extents are those after the batch's.
struct Decoded {
  int count;
  Tensor boxes;       ///< count × 4: the centre and the size, in fractions of the input.
  Tensor scores;      ///< count × classes.
  Tensor objectness;  ///< count × 1.
};

/// What the engine's decoder gives, without its threshold. `raw` is the head's input, of this
/// shape.
Decoded decode(Builder& builder, const Head& head, const Tensor& raw, const Shape& shape);

}  // namespace gloam::onnx
