#include "engine/npy.h"

#include <fmt/format.h>

#include <cstring>
#include <string>

#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/output.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/graph/forward_ops.h"

namespace gloam::engine {
namespace {

using namespace std::string_view_literals;

/// Version 1.0, which NumPy writes for any array of plain numbers. The header's length follows.
constexpr std::string_view magic = "\x93NUMPY\x01\x00"sv;
constexpr std::size_t preamble_bytes = magic.size() + sizeof(std::uint16_t);

constexpr OutputKind array_output{"a NumPy array",
                                  [](const std::filesystem::path&, std::string_view start) {
                                    return start.starts_with("\x93NUMPY");
                                  }};

/// The text between `before` and the next `after`, or "".
std::string_view between(std::string_view text, std::string_view before, char after) {
  const std::size_t start = text.find(before);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

template <class T>
std::vector<T> read_values(InputFile& file, std::size_t bytes) {
  std::vector<T> values(bytes / sizeof(T));
  file.read({reinterpret_cast<char*>(values.data()), bytes});
  return values;
}

std::vector<float> in_c_order(const NpyArray& array) {
  graph::Permute reversal{{array.extents.rbegin(), array.extents.rend()}};
  for (auto axis = static_cast<int>(array.extents.size()); axis > 0;) {
    reversal.order.push_back(--axis);
  }
  std::vector<float> values(array.values.size());
  for (int i = 0; i < std::ssize(values); ++i) values[i] = array.values[reversal.source(i)];
  return values;
}

}  // namespace

void NpyArray::append(const ConstView& tensor) {
  for_each_index(tensor.shape,
                 [&](int n, int c, int y, int x) { values.push_back(tensor(n, c, y, x)); });
}

NpyArray read_npy(const std::filesystem::path& path) {
  const Location where{path.string()};
  InputFile file(path);
  std::string header(preamble_bytes, '\0');
  if (file.read(header) != preamble_bytes || !header.starts_with(magic)) {
    fail_at(where, "this is not a .npy file of version 1.0; write one with numpy.save");
  }
  std::uint16_t header_bytes = 0;
  std::memcpy(&header_bytes, &header[magic.size()], sizeof(header_bytes));
  header.resize(header_bytes);
  file.read(header);
  std::erase(header, ' ');
  const std::string_view type = between(header, "'descr':'", '\'');
  if (type != "<f4" && type != "<f8") {
    fail_at(where, "the array must be float32 or float64; save a.astype('float32')");
  }

  NpyArray array;
  double count = 1;
  for (const std::string_view text : split(between(header, "'shape':(", ')'), ',')) {
    if (text.empty()) continue;
    const double extent = parse_number(text).value_or(0);
    count *= extent;
    if (extent < 1 || count > limits::tensor_elements) {
      fail_at(where, "the array is empty, or past the limit of {} elements",
              limits::tensor_elements);
    }
    array.extents.push_back(static_cast<int>(extent));
  }
  const auto bytes = static_cast<std::int64_t>(count) * (type == "<f4" ? 4 : 8);
  const std::int64_t found = file.size() - std::int64_t{preamble_bytes} - header_bytes;
  if (found != bytes) {
    fail_at(where, "its shape needs {} bytes of values, but it has {}; save or copy it again",
            bytes, found);
  }
  require_memory(bytes, "reading " + where.file);
  if (type == "<f4") {
    array.values = read_values<float>(file, bytes);
  } else {
    const std::vector<double> wide = read_values<double>(file, bytes);
    array.values.assign(wide.begin(), wide.end());
  }
  // NumPy saves a transposed array with its first axis running fastest.
  if (between(header, "'fortran_order':", ',') == "True") array.values = in_c_order(array);
  return array;
}

Frames frames_of(const NpyArray& array, const Shape& sample, const std::string& file) {
  const std::vector<int>& extents = array.extents;
  for (const int leading : {1, 2, 0}) {
    if (std::ssize(extents) <= leading) continue;
    const std::vector<int> rest(extents.begin() + leading, extents.end());
    if (rest == std::vector{sample.c, sample.h, sample.w} ||
        rest == std::vector{sample.sample_size()}) {
      return {leading == 2,
              leading == 2 ? extents[0] : 1,
              {leading == 0 ? 1 : extents[leading - 1], sample.c, sample.h, sample.w}};
    }
  }
  fail_at({file},
          "the array has the shape ({}), but the network takes (batch, {}, {}, {}), or that after "
          "an axis of time",
          fmt::join(extents, ", "), sample.c, sample.h, sample.w);
}

void write_npy(const std::filesystem::path& path, const NpyArray& array) {
  std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}",
                                   fmt::join(array.extents, ", "));
  header.resize(round_up<std::size_t>(preamble_bytes + header.size() + 1, 64) - preamble_bytes,
                ' ');
  header.back() = '\n';

  std::string bytes(magic);
  const auto header_bytes = static_cast<std::uint16_t>(header.size());
  bytes.append(reinterpret_cast<const char*>(&header_bytes), sizeof(header_bytes));
  bytes += header;
  bytes.append(reinterpret_cast<const char*>(array.values.data()),
               array.values.size() * sizeof(float));
  write_output(path, array_output, bytes);
}

void write_npy(const std::filesystem::path& path, const ConstView& tensor) {
  const Shape& shape = tensor.shape;
  NpyArray array{{shape.n, shape.c, shape.h, shape.w}};
  array.append(tensor);
  write_npy(path, array);
}

}  // namespace gloam::engine
