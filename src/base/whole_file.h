#pragma once

#include <filesystem>
#include <string_view>

#include "base/error.h"

namespace gloam {

/// Writes under another name, and renames the file once it is all on the disk. If that fails it
/// throws Error, and the old file stays. A link is followed, and a device is simply written to.
void write_whole_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws Error unless files can be written into the folder, once that has been made. It leaves
/// nothing behind. `named_at` is the line that gave the path, if one did.
void require_writable_folder(const std::filesystem::path& path, const Location& named_at = {});

/// Creates the folder if it is missing, and throws Error unless files can be made in it.
void create_writable_folder(const std::filesystem::path& path);

/// Removes what processes left behind that were killed while they wrote this file.
void remove_drafts_of(const std::filesystem::path& path);

}  // namespace gloam
