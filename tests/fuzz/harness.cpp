#include "fuzz/harness.h"

#include <array>
#include <stdexcept>

#include "core/base/error.h"

namespace gloam::fuzz {

std::span<const Harness* const> all_harnesses() {
  static constexpr std::array all{&cfg_harness,  &weights_harness, &data_harness, &labels_harness,
                                  &tree_harness, &state_harness,   &onnx_harness};
  return all;
}

std::string refusal_of(const Harness& harness, std::string_view bytes) {
  try {
    harness.feed(bytes);
    return {};
  } catch (const Error& error) {
    std::string message = error.what();
    require(message.find("fuzzed") != std::string::npos, "this names its file: " + message);
    return message;
  }
}

void require(bool is_kept, std::string_view promise) {
  if (!is_kept) throw std::logic_error(fmt::format("it is not true that {}", promise));
}

}  // namespace gloam::fuzz
