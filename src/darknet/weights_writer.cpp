#include "darknet/weights_writer.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <system_error>
#include <vector>

namespace gloam::darknet {
namespace {

namespace fs = std::filesystem;

/// Written under another name, and renamed once it is all on the disk.
class WholeFile {
 public:
  explicit WholeFile(const fs::path& path) : name_(path.string()) {
    std::error_code error;
    // Renaming would put a plain file in the place of a link or a device.
    const bool is_special = is_present(path) && !fs::is_regular_file(path, error);
    destination_ = fs::canonical(path, error);
    if (error) destination_ = path;
    if (!is_special) draft_ = fmt::format("{}.{}.part", destination_.string(), getpid());
    file_ = std::fopen((is_special ? path : draft_).c_str(), "wb");
    check(file_ != nullptr);
  }
  WholeFile(const WholeFile&) = delete;
  WholeFile& operator=(const WholeFile&) = delete;
  ~WholeFile() {
    std::fclose(file_);
    std::error_code ignored;
    fs::remove(draft_, ignored);
  }

  template <class T>
  void write(std::span<const T> values) {
    check(std::fwrite(values.data(), sizeof(T), values.size(), file_) == values.size());
  }

  void commit() {
    check(std::fflush(file_) == 0);
    if (draft_.empty()) return;
    check(fsync(fileno(file_)) == 0 && std::rename(draft_.c_str(), destination_.c_str()) == 0);
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail("cannot write {}: {}", name_, std::generic_category().message(errno));
  }

  std::string name_;
  fs::path destination_;
  fs::path draft_;
  std::FILE* file_ = nullptr;
};

std::vector<float> with_filters_first(std::span<const float> stored, const Shape& shape) {
  std::vector<float> result;
  result.reserve(stored.size());
  for (int filter = 0; filter < shape.n; ++filter) {
    for (std::size_t at = filter; at < stored.size(); at += shape.n) result.push_back(stored[at]);
  }
  return result;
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

void write_weights(const fs::path& path, const Model& model, std::span<const float> parameters,
                   std::uint64_t seen, Warnings& warnings) {
  WholeFile file(path);
  file.write<std::int32_t>(std::array{0, 2, revision_for(model)});
  file.write<std::uint64_t>({&seen, 1});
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
      file.write(values);
      continue;
    }
    // Every fork turns such a matrix round on loading, and none turns it back.
    file.write<float>(with_filters_first(values, array.shape));
    if (section.flag("flipped")) {
      warnings.add(section.where("flipped"),
                   "as in Darknet, this layer is saved unflipped; remove flipped=1 to load {}",
                   path.string());
    }
  }
  file.commit();
}

}  // namespace gloam::darknet
