#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "loop/state_file.h"

/// A checkpoint is a weights file and, beside it, the state file that belongs to it.
namespace gloam::loop {

/// Such as a_last.weights.state.
std::filesystem::path state_path(const std::filesystem::path& weights);

/// Replaces both files, and sets the state's checksum of the weights. Wherever this fails or is
/// killed, `find_state` finds the state that belongs to the weights that are on the disk.
void write_checkpoint(const std::filesystem::path& path, std::string_view weights, RunState& state);

/// Nothing if no state file lies beside the weights, or if it belongs to other weights. Throws
/// Error if it is damaged.
std::optional<RunState> find_state(const std::filesystem::path& weights);

}  // namespace gloam::loop
