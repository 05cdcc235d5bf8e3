#pragma once

#include <vector>

#include "base/text_file.h"
#include "darknet/section.h"

namespace gloam::darknet {

/// A cfg file whose sections, keys and values are known to be well formed. Sections have their
/// full names, such as "convolutional" for [conv].
struct Cfg {
  Section net;
  std::vector<Section> layers;
};

/// Reads the union of the grammars of Darknet's forks.
Cfg parse_cfg(const TextFile& file, Warnings& warnings);

Cfg read_cfg(const std::filesystem::path& path, Warnings& warnings);

}  // namespace gloam::darknet
