#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <istream>
#include <limits>
#include <map>
#include <span>
#include <string>

#include "core/base/text.h"
#include "onnx/onnx.h"
#include "onnx/reader/file.h"

/// What libgloam-onnx.so does. Only it sees libonnx and protobuf, and it runs no graph itself.
namespace gloam::onnx {

/// Protobuf neither writes nor reads a larger message.
inline void require_message_size(std::int64_t bytes, const Location& where) {
  if (bytes <= std::numeric_limits<std::int32_t>::max()) return;
  fail_at(
      where,
      "the model would take {} or more, past the limit of 2 GiB for an ONNX file; use a smaller "
      "network or input",
      format_bytes(bytes));
}

/// The values, as ONNX keeps them.
template <class T>
std::string raw_bytes(std::span<const T> values) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

struct ExportTask {
  const Network& network;
  /// The network's graph, for inference on one step of one sample. Every sample of a batch is
  /// treated as that one is.
  const graph::Graph& graph;
  /// Computes a constant of that graph, as `raw_bytes` in NCHW order.
  std::function<std::string(graph::Value)> constant_bytes;
  std::map<std::string, std::string> metadata;
  ExportOptions options;
  /// What to blame if the model is too large.
  Location where;
};

class OnnxModule {
 public:
  virtual ~OnnxModule() = default;

  /// The file's bytes. Throws Error if there would be too many, or if ONNX's checker refuses them.
  virtual std::string export_model(const ExportTask& task) const = 0;

  /// Throws Error if the bytes are no model, or if a tensor is not as large as its shape says.
  virtual reader::File parse(std::istream& bytes, const reader::ExternalData& external) const = 0;
};

/// Loads the module at the first call.
const OnnxModule& onnx_module();

}  // namespace gloam::onnx

/// The module's only symbol. The object lives as long as the process.
extern "C" __attribute__((visibility("default"))) const gloam::onnx::OnnxModule*
gloam_onnx_module();
