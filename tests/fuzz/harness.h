#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/tensors.h"

namespace gloam::fuzz {

/// One of gloam's parsers, with the code that trusts what it accepts.
struct Harness {
  std::string_view name;
  /// Throws Error for input that gloam refuses. Any other failure is a result.
  void (*feed)(std::string_view bytes);
  /// Small inputs that it accepts, which between them use the whole format.
  std::vector<std::string> (*seeds)();
  /// Makes a change that chance is unlikely to make byte by byte.
  void (*mutate)(std::string& bytes, test::Random& random);
};

extern const Harness cfg_harness;
extern const Harness weights_harness;
extern const Harness data_harness;
extern const Harness labels_harness;
extern const Harness tree_harness;
extern const Harness state_harness;
extern const Harness onnx_harness;

std::span<const Harness* const> all_harnesses();

/// The message with which the input is refused, or "" if it is accepted. Every file that a harness
/// makes is called "fuzzed" and an ending, and it is a finding if the message names none of them.
std::string refusal_of(const Harness& harness, std::string_view bytes);

/// Throws std::logic_error, which is a finding, unless the `promise` is kept.
void require(bool is_kept, std::string_view promise);

}  // namespace gloam::fuzz
