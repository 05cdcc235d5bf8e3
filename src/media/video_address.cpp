#include "media/video_address.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/file.h"
#include "base/text.h"
#include "media/file_format.h"

namespace gloam::media {
namespace {

constexpr auto video_extensions = std::to_array<std::string_view>(
    {".mp4",  ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts",   ".mts",
     ".m2ts", ".wmv", ".asf", ".flv", ".3gp", ".ogv",  ".vob", ".y4m",  ".h264", ".h265",
     ".hevc", ".264", ".265", ".mxf", ".dav", ".mjpg", ".sdp", ".m3u8", ".mjpeg"});

/// Parts of the names under which cameras and GStreamer's elements take what must stay private.
constexpr auto secret_words =
    std::to_array<std::string_view>({"pas", "pw", "token", "secret", "key", "auth", "sig"});

constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";

bool is_url(std::string_view text) {
  const std::size_t end = text.find("://");
  return end != std::string_view::npos && end > 1 &&
         to_lower(text.substr(0, end)).find_first_not_of(std::string(letters) + "+") ==
             std::string::npos;
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Up to the last @, because people leave those within a password unescaped.
void hide_user(std::string& text) {
  const std::size_t scheme = text.find("://");
  const std::size_t at = text.rfind('@');
  if (scheme < at && at != std::string::npos) text.replace(scheme + 3, at - scheme - 3, "***");
}

void hide_secret_values(std::string& text) {
  for (std::size_t equals = 0; (equals = text.find('=', equals + 1)) != std::string::npos;) {
    const std::size_t start = text.find_last_of("?&/; =", equals - 1) + 1;
    const std::string name = to_lower(text.substr(start, equals - start));
    const auto is_in_name = [&](std::string_view word) {
      return name.find(word) != std::string::npos;
    };
    if (std::ranges::none_of(secret_words, is_in_name)) continue;
    const std::size_t end = std::min(text.find('&', equals), text.find(" !", equals));
    text.replace(equals + 1, end - equals - 1, "***");
  }
}

}  // namespace

VideoAddress VideoAddress::parse(std::string_view written) {
  if (!is_present(portable_path(written))) {
    if (is_number(written)) return {Kind::camera, "/dev/video" + std::string(written)};
    if (written.starts_with("file://")) return parse(written.substr(7));
    if (is_url(written)) return {Kind::url, std::string(written)};
    if (written.find('!') != std::string_view::npos &&
        written.find("appsink") != std::string_view::npos) {
      return {Kind::pipeline, std::string(written)};
    }
  }
  const std::filesystem::path path = portable_path(written);
  const bool is_camera = written.starts_with("/dev/video") || written.starts_with("/dev/v4l/");
  return {is_camera ? Kind::camera : Kind::file, path.string()};
}

std::string VideoAddress::shown() const {
  // A mistyped URL counts as a missing file.
  return is_present(text) ? text : without_secrets(text);
}

bool VideoAddress::reads(const std::filesystem::path& path) const {
  const auto is_path = [&](std::string_view other) {
    std::error_code absent;
    return std::filesystem::equivalent(other, path, absent);
  };
  if (kind != Kind::pipeline) return is_path(text);
  return std::ranges::any_of(split(text, '='), [&](std::string_view value) {
    if (value.starts_with('"')) return is_path(split(value, '"')[1]);
    return is_path(parse(value.substr(0, value.find_first_of(" !"))).text);
  });
}

bool is_video(std::string_view written) {
  const VideoAddress address = VideoAddress::parse(written);
  if (address.kind != VideoAddress::Kind::file) return true;
  std::error_code absent;
  if (std::filesystem::is_directory(address.text, absent)) return false;
  // Reading the start of a pipe would lose it.
  if (std::filesystem::is_regular_file(address.text, absent)) {
    std::string start(16, '\0');
    std::ifstream(address.text, std::ios::binary).read(start.data(), std::ssize(start));
    if (starts_as_video(start)) return true;
  }
  return has_video_extension(address.text);
}

bool has_video_extension(const std::filesystem::path& path) {
  return std::ranges::count(video_extensions, to_lower(path.extension().string())) > 0;
}

std::string without_secrets(std::string_view text) {
  std::string result(text);
  // A value may hold an @, and a password an =, so neither order alone is safe.
  const bool has_user = result.find('@') < result.find('?');
  if (has_user) hide_user(result);
  hide_secret_values(result);
  hide_user(result);
  return result;
}

}  // namespace gloam::media
