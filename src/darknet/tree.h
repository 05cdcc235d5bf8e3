#pragma once

#include <span>
#include <vector>

#include "base/text_file.h"

namespace gloam::darknet {

class Section;

/// A hierarchy of classes. Those with one parent are adjacent, and share a softmax.
struct Tree {
  static constexpr int none = -1;

  struct Group {
    int first;
    int size;
  };

  std::vector<int> parents;  ///< Each comes before its children.
  std::vector<Group> groups;
  std::vector<int> own_groups;    ///< For each class, the group that it is in.
  std::vector<int> child_groups;  ///< For each class, its children's group.

  int size() const { return static_cast<int>(parents.size()); }
  std::vector<int> group_sizes() const;

  /// Turns probabilities within groups into absolute ones, the product along each class's path.
  void make_absolute(std::span<float> probabilities) const;
};

/// Reads lines of `name parent`, where the parent is a line's index, or -1.
Tree parse_tree(const TextFile& file);

/// Reads the file that `map` names in a head or a .data file; empty if there is no such key. Its
/// line j says which of a head's `classes` a data set's class j is.
std::vector<int> read_class_map(const Section& section, int classes);

/// For detection, which runs without the file that `map` names, but not with a wrong one.
std::vector<int> read_class_map_if_present(const Section& section, int classes);

}  // namespace gloam::darknet
