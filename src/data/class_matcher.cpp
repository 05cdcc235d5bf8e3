#include "data/class_matcher.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace gloam::data {
namespace {

std::string with_slashes(std::string_view written) {
  std::string text(written);
  std::ranges::replace(text, '\\', '/');
  return text;
}

}  // namespace

ClassMatcher::ClassMatcher(const std::vector<std::string>& labels) {
  for (int id = 0; id < std::ssize(labels); ++id) {
    if (labels[id].empty()) continue;
    classes_.emplace(with_slashes(labels[id]), id);
    lengths_.insert(labels[id].size());
  }
}

std::vector<int> ClassMatcher::candidates(std::string_view path) const {
  const std::string whole = with_slashes(path);
  const std::string_view text = whole;
  const std::size_t dot = text.find_last_of("./");
  const std::size_t stem_end =
      dot != std::string_view::npos && text[dot] == '.' ? dot : text.size();

  std::set<int> found;
  auto nearest = std::numeric_limits<std::ptrdiff_t>::max();
  std::size_t covered = 0;
  for (std::size_t start = 0; start < stem_end; ++start) {
    for (const std::size_t length : lengths_) {
      const std::size_t end = start + length;
      if (end > text.size() || end <= covered) continue;
      const auto [first, last] = classes_.equal_range(text.substr(start, length));
      if (first == last) continue;
      covered = end;
      // A label such as "/cat/" is as near as the folder that it spells.
      const auto folders_up = std::ranges::count(text.substr(end - 1), '/');
      if (folders_up < std::exchange(nearest, folders_up)) found.clear();
      for (auto match = first; match != last; ++match) found.insert(match->second);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace gloam::data
