#pragma once

#include <string_view>

#include "darknet/section.h"

/// Numbers of a cfg that mean something only within a range. Each throws Error outside it.
namespace gloam::darknet {

/// 0 or more.
inline float amount(const Section& section, std::string_view key, float fallback) {
  const float value = section.number(key, fallback);
  if (value < 0) section.reject(key, "must not be negative");
  return value;
}

inline float positive_amount(const Section& section, std::string_view key, float fallback) {
  const float value = section.number(key, fallback);
  if (value <= 0) section.reject(key, "must be above 0");
  return value;
}

/// The share of a running value that each iteration keeps.
inline float kept_share(const Section& section, std::string_view key, float fallback) {
  const float value = section.number(key, fallback);
  if (value < 0 || value >= 1) section.reject(key, "must be at least 0 and below 1");
  return value;
}

}  // namespace gloam::darknet
