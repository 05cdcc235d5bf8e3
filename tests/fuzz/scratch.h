#pragma once

#include <string_view>

#include "darknet/cfg.h"
#include "support/files.h"

namespace gloam::fuzz {

/// Where the fuzzed files lie. It also has what they may name: "t.tree" with three classes,
/// "t.map" into those, "t.names" and "t.txt".
const test::ScratchFolder& scratch();

/// Parses the text as the file "fuzzed.cfg" there.
darknet::Cfg parse_fuzzed_cfg(std::string_view text);

/// Whether the key names a file outside that folder, which a harness must not open.
bool leads_elsewhere(const darknet::Section& section, std::string_view key);

}  // namespace gloam::fuzz
