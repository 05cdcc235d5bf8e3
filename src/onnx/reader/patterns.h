#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onnx/reader/filters.h"

/// Exporters spell one layer with many nodes, each in its own way. These find out what such nodes
/// compute, by giving them values and looking at what comes out.
namespace gloam::onnx::reader {

/// A tensor that is a function of one other, element by element.
struct Pointwise {
  Id source;
  /// Whether nothing else reads the source, or any tensor on the way.
  bool is_only_reader;
  /// As a cfg names it. Otherwise the function is scale · x + shift.
  std::string_view activation;
  float scale = 1;
  float shift = 0;
};

/// It takes the most nodes that it can, but looks past no tensor that `is_settled`.
std::optional<Pointwise> find_pointwise(const Flow& flow, Id id,
                                        const std::function<bool(Id)>& is_settled);

/// The keys of the [attention] that gives the tensor from the source.
std::optional<std::string> find_attention(const Flow& flow, Id id, Id source);

/// The parts of the source that the tensor is a copy of. They name no layer yet.
std::optional<Parts> find_copy(const Flow& flow, Id id, Id source);

/// Whether the tensor is what a layer that only moves values, such as [reorg], makes of the source.
/// With `is_added`, the layer is a [shortcut] from the source, and adds the tensor to its input.
bool is_moved_by(const Flow& flow, Id id, Id source, std::string_view section,
                 bool is_added = false);

/// Positions spread over so many, among them the first and the last.
std::vector<std::int64_t> sample_positions(std::int64_t size, int count);

}  // namespace gloam::onnx::reader
