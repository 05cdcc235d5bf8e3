#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

#include "gloam/export.h"

namespace gloam {

/// What the library throws for bad input. The message names the file, line, cause and fix.
class GLOAM_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Receives a message whenever gloam carries on under an assumption. The library never prints.
using WarningHandler = std::function<void(std::string_view message)>;

}  // namespace gloam
