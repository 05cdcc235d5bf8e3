#pragma once

#include "darknet/section.h"

namespace gloam::darknet {

/// A copy in which the key has this value, whether or not it had one.
inline Section with_option(const Section& section, std::string_view key, std::string_view value) {
  Section copy(section.name(), section.where());
  Warnings repeated;
  copy.add(fmt::format("{}={}", key, value), section.where(key).line, repeated);
  for (const Option& option : section.options()) {
    if (option.key != key) copy.add(option.key + '=' + option.value, option.line, repeated);
  }
  return copy;
}

}  // namespace gloam::darknet
