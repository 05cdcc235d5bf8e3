#include "train/losses/truth.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gloam::train {

ObjectRules::ObjectRules(const darknet::Section& section, const Needs& needs,
                         std::vector<int> class_map)
    : type_(section.name()),
      where_(section.where()),
      needs_(needs),
      class_map_(std::move(class_map)) {
  if (!class_map_.empty()) needs_.classes = static_cast<int>(class_map_.size());
}

void ObjectRules::check(const Truth& truth, int samples) const {
  if (std::ssize(truth.objects) != samples) {
    fail_at(where_, "[{}] needs a list of objects for each of its {} samples, but got {} lists",
            type_, samples, truth.objects.size());
  }
  for (int sample = 0; sample < samples; ++sample) {
    for (std::size_t index = 0; index < truth.objects[sample].size(); ++index) {
      const std::string fault = fault_of(truth.objects[sample][index]);
      if (fault.empty()) continue;
      fail_at(where_, "[{}] cannot learn from object {} of sample {}: {}", type_, index, sample,
              fault);
    }
  }
}

std::string ObjectRules::fault_of(const Object& object) const {
  if (object.class_id < 0 || object.class_id >= needs_.classes) {
    return fmt::format("its class is {}, but {} allows 0 to {}", object.class_id,
                       class_map_.empty() ? "classes=" + std::to_string(needs_.classes) : "the map",
                       needs_.classes - 1);
  }
  if (object.is_class_only) {
    return needs_.allows_class_only ? ""
                                    : "it has no box, which only a [region] with a tree allows";
  }
  const auto [x, y, width, height] = object.box;
  if (needs_.boxes && (!std::isfinite(x + y + width + height) || width <= 0 || height <= 0)) {
    return fmt::format("its box is {} {} {} {}, but must be finite and have an area", x, y, width,
                       height);
  }
  if (needs_.mask_size == 0) return {};
  if (std::ssize(object.mask) != needs_.mask_size) {
    return fmt::format("its mask has {} values, but the layer needs {}", object.mask.size(),
                       needs_.mask_size);
  }
  const bool is_finite = std::ranges::all_of(object.mask, [](float v) { return std::isfinite(v); });
  return is_finite ? "" : "its mask is not finite";
}

}  // namespace gloam::train
