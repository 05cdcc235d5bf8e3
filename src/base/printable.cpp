#include "base/printable.h"

#include <fmt/core.h>

namespace gloam {

std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char byte : text) {
    if ((byte < ' ' && byte != '\t') || byte == 0x7F) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += static_cast<char>(byte);
    }
  }
  return result;
}

}  // namespace gloam
