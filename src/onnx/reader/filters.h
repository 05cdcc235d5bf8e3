#pragma once

#include <map>
#include <optional>
#include <vector>

#include "onnx/reader/draft.h"
#include "onnx/reader/flow.h"

/// The nodes that have windows or weights, and their sections.
namespace gloam::onnx::reader {

/// y = scale · x + shift, for each channel.
struct ChannelAffine {
  std::vector<float> scales;
  std::vector<float> shifts;
};

/// If that is all that the tensor's producer does to its one operand.
std::optional<ChannelAffine> channel_affine(const Flow& flow, Id id);

/// A Conv, ConvTranspose, Gemm or MatMul with weights, and the scaling and shifting that follow it.
struct Filters {
  Id product;
  ChannelAffine after;
};

/// By the tensor that each gives in the end. One that only takes the mean of a softmax is left out,
/// since that is part of a detector's tail.
std::map<Id, Filters> find_filters(const Flow& flow);

/// Some channels of a layer. With a `step`, only every so many of its pixels, from a row and
/// column.
struct Part {
  int layer;
  int first;
  int count;
  int step = 1;
  int row = 0;
  int column = 0;
};

/// A tensor is the channels of its parts, one after another.
using Parts = std::vector<Part>;

/// A window, and the tensor that it slides over once any padding before it is its own.
struct Sliding {
  Id input;
  graph::Window window;
};

Sliding sliding_of(const Flow& flow, Id id);

/// These add the section for a tensor, and return its layer. A convolution takes parts of one layer
/// that have a step, and then reads that layer itself.
int add_convolution(Draft& draft, const Flow& flow, const Filters& filters, const Parts& input);
int add_deconvolution(Draft& draft, const Flow& flow, const Filters& filters, int input);
int add_connected(Draft& draft, const Flow& flow, const Filters& filters, int input);
int add_pool(Draft& draft, const Flow& flow, Id id, int input);

}  // namespace gloam::onnx::reader
