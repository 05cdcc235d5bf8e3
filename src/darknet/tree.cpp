#include "darknet/tree.h"

#include <cmath>

#include "base/text.h"
#include "darknet/section.h"

namespace gloam::darknet {

std::vector<int> Tree::group_sizes() const {
  std::vector<int> sizes(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) sizes[i] = groups[i].size;
  return sizes;
}

void Tree::make_absolute(std::span<float> probabilities) const {
  for (int node = 0; node < size(); ++node) {
    if (parents[node] != none) probabilities[node] *= probabilities[parents[node]];
  }
}

Tree parse_tree(const TextFile& file) {
  Tree tree;
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    const std::string_view line = file.lines[index];
    if (line.empty()) continue;
    const std::size_t gap = line.find_last_of(" \t");
    const auto number =
        gap == std::string_view::npos ? std::nullopt : parse_number(line.substr(gap + 1));
    if (!number || *number != std::floor(*number) || *number < Tree::none ||
        *number >= tree.size()) {
      fail_at(file.location(index),
              "'{}' must be a name and then the number of an earlier class, or -1 for a root",
              excerpt(line));
    }
    const int parent = static_cast<int>(*number);
    if (tree.parents.empty() || parent != tree.parents.back()) {
      if (parent != Tree::none) tree.child_groups[parent] = static_cast<int>(tree.groups.size());
      tree.groups.push_back({tree.size(), 0});
    }
    ++tree.groups.back().size;
    tree.parents.push_back(parent);
    tree.own_groups.push_back(static_cast<int>(tree.groups.size()) - 1);
    tree.child_groups.push_back(Tree::none);
  }
  return tree;
}

std::vector<int> read_class_map(const Section& section, int classes) {
  const auto path = section.file("map");
  if (!path) return {};
  const TextFile file = TextFile::read(*path, "a map file", section.where("map"));
  if (file.lines.empty()) fail_at({file.name}, "this map is empty; give one class on each line");
  std::vector<int> map;
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    const auto number = parse_number(file.lines[index]);
    if (!number || *number != std::floor(*number) || *number < 0 || *number >= classes) {
      fail_at(file.location(index), "'{}' must be the number of a class, from 0 to {}",
              excerpt(file.lines[index]), classes - 1);
    }
    map.push_back(static_cast<int>(*number));
  }
  return map;
}

}  // namespace gloam::darknet
