#include "darknet/weights_writer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/output.h"

namespace gloam::darknet {
namespace {

template <class T>
void append_bytes(std::string& bytes, std::span<const T> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

/// The revision is how a reader tells whose order the arrays have.
std::int32_t revision_for(const Model& model) {
  const Conventions& conventions = model.conventions;
  const bool has_gates = std::ranges::any_of(model.cfg.layers, [](const Section& section) {
    return section.name() == "gru" || section.name() == "lstm";
  });
  if (has_gates && !conventions.fork.is_explicit && conventions.gate_order != Dialect::automatic) {
    return conventions.gate_order == Dialect::alexeyab ? 5 : 0;
  }
  const bool is_alexeyab =
      conventions.fork.dialect == Dialect::alexeyab && !conventions.batchnorm_lacks_shift;
  return is_alexeyab ? 5 : 0;
}

}  // namespace

std::vector<float> with_filters_first(std::span<const float> stored, const Shape& shape) {
  std::vector<float> result;
  result.reserve(stored.size());
  for (int filter = 0; filter < shape.n; ++filter) {
    for (std::size_t at = filter; at < stored.size(); at += shape.n) result.push_back(stored[at]);
  }
  return result;
}

std::string weights_bytes(const std::filesystem::path& path, const Model& model,
                          std::span<const float> parameters, std::uint64_t seen,
                          Warnings& warnings) {
  std::string bytes;
  bytes.reserve(weights_header_bytes + parameters.size_bytes());
  append_bytes<std::int32_t>(bytes, std::array{0, 2, revision_for(model)});
  append_bytes<std::uint64_t>(bytes, {&seen, 1});
  for (const ParameterArray& array : model.network.parameters) {
    const Section& section = model.cfg.layers[array.layer];
    if (section.flag("dontsave")) continue;
    const std::span<const float> values = parameters.subspan(array.offset, array.shape.size());
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      fail_at(section.where(),
              "layer {} [{}] has NaN or infinite values, so {} was not written; training has "
              "diverged: lower learning_rate, or raise burn_in",
              array.layer, section.name(), path.string());
    }
    if (!array.is_transposed) {
      append_bytes(bytes, values);
      continue;
    }
    // Every fork turns such a matrix round on loading, and none turns it back.
    append_bytes<float>(bytes, with_filters_first(values, array.shape));
    if (section.flag("flipped")) {
      warnings.add(section.where("flipped"),
                   "as in Darknet, this layer is saved unflipped; remove flipped=1 to load {}",
                   path.string());
    }
  }
  return bytes;
}

void write_weights(const std::filesystem::path& path, const Model& model,
                   std::span<const float> parameters, std::uint64_t seen, Warnings& warnings) {
  write_file(path, weights_bytes(path, model, parameters, seen, warnings), Sync::yes);
}

}  // namespace gloam::darknet
