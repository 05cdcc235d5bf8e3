#include "debug/labels.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/text_file.h"

namespace gloam::debug {
namespace {

train::Object parse_label(std::string line, int classes, const Location& where) {
  std::ranges::replace(line, '\t', ' ');
  std::vector<double> numbers;
  for (const std::string_view word : split(line, ' ')) {
    if (word.empty()) continue;
    const std::optional<double> number = parse_number(word);
    if (!number) fail_at(where, "'{}' is not a number", excerpt(word));
    numbers.push_back(*number);
  }
  if (numbers.size() != 5) {
    fail_at(where, "this has {} numbers, but a label is class, x, y, width and height",
            numbers.size());
  }
  if (numbers[0] < 0 || numbers[0] >= classes || numbers[0] != std::floor(numbers[0])) {
    fail_at(where, "the class is {}, but the network has classes 0 to {}", numbers[0], classes - 1);
  }
  const auto fraction = [&](int index) {
    if (numbers[index] >= 0 && numbers[index] <= 1) return static_cast<float>(numbers[index]);
    fail_at(where, "{} is not from 0 to 1; divide pixels by the image's width or height",
            numbers[index]);
  };
  return {{fraction(1), fraction(2), fraction(3), fraction(4)}, static_cast<int>(numbers[0])};
}

}  // namespace

std::vector<train::Object> read_labels(const std::filesystem::path& path, int classes) {
  const TextFile file = TextFile::read(path, "a label file");
  std::vector<train::Object> objects;
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    if (file.lines[index].empty()) continue;
    objects.push_back(parse_label(file.lines[index], classes, file.location(index)));
  }
  return objects;
}

}  // namespace gloam::debug
