#include "media/label_text.h"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

namespace gloam::media {
namespace {

/// Longer than any real name. It bounds the time spent on shortening one.
constexpr int max_name_characters = 128;

/// The first characters of a name. Cairo draws nothing more once it has met invalid UTF-8 or a
/// noncharacter, so these become U+FFFD.
std::string printable(const std::string& name, int max_characters) {
  const auto decoded = icu::UnicodeString::fromUTF8(name);
  const int end = decoded.moveIndex32(0, max_characters);
  icu::UnicodeString kept;
  for (int i = 0; i < end; i = decoded.moveIndex32(i, 1)) {
    const UChar32 character = decoded.char32At(i);
    if (u_charType(character) == U_CONTROL_CHAR) {
      kept.append(u' ');
    } else {
      kept.append(U_IS_UNICODE_CHAR(character) ? character : 0xFFFD);
    }
  }
  if (end < decoded.length()) kept.append(u'…');
  std::string encoded;
  kept.toUTF8String(encoded);
  return encoded;
}

std::string name_and_score(const Detection& detection, int max_characters = max_name_characters) {
  const std::string name = detection.name.empty() ? std::to_string(detection.class_id)
                                                  : printable(detection.name, max_characters);
  return fmt::format("{} {:.0f}%", name, detection.score * 100);
}

}  // namespace

std::string label_text(std::span<const Detection> detections,
                       const std::function<bool(const std::string&)>& fits) {
  std::string text = name_and_score(detections.front());
  for (int length = max_name_characters - 1; length > 0 && !fits(text); --length) {
    text = name_and_score(detections.front(), length);
  }
  for (const Detection& detection : detections.subspan(1)) {
    std::string longer = text + ", " + name_and_score(detection);
    if (!fits(longer)) return fits(text + ", …") ? text + ", …" : text;
    text = std::move(longer);
  }
  return text;
}

}  // namespace gloam::media
