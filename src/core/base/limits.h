#pragma once

#include <cstdint>

/// The largest input that gloam takes. docs/files.md lists these for users.
namespace gloam::limits {

constexpr std::int64_t text_file_bytes = std::int64_t{64} << 20;
constexpr std::int64_t text_file_lines = 2'000'000;
constexpr std::int64_t line_bytes = std::int64_t{1} << 20;
constexpr int layers = 10'000;
constexpr int options_per_section = 1'000;
constexpr int list_entries = 100'000;
constexpr int anchors = 1'000;
constexpr int classes = 1 << 22;
/// For a size, stride or count in a cfg. Sums and products of two of them fit in 64 bits.
constexpr int cfg_integer = 1 << 24;
constexpr int window_extent = 1 << 14;
/// How far a convolution may reach past its input. The kernels write those zeros out.
constexpr int convolution_margin = 256;
/// Keeps every index into one tensor within an int.
constexpr std::int64_t tensor_elements = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t image_file_bytes = std::int64_t{1} << 30;
constexpr std::int64_t image_pixels = std::int64_t{1} << 28;
/// Protobuf's own limit. It also holds for the sum of a model's external data.
constexpr std::int64_t onnx_file_bytes = (std::int64_t{1} << 31) - 1;
constexpr int threads = 1024;

}  // namespace gloam::limits
