#pragma once

#include <string>
#include <vector>

#include "darknet/section.h"
#include "gloam/options.h"

/// Checks on a section that need nothing but the tables of what Darknet's forks know.
namespace gloam::darknet {

/// The section under its full name, with Darknet's word for another tool's, and the right one for a
/// misspelt name or word. Warns of unknown keys. Each malformed value adds to `errors`, or to
/// `training_errors` if only training reads its key.
Section check_section(const Section& written, std::vector<std::string>& errors,
                      std::vector<std::string>& training_errors, Warnings& warnings);

/// The first name, key or word in the section that only `fork` knows, quoted with its place, or "".
std::string sign_of_fork(const Section& section, Dialect fork);

}  // namespace gloam::darknet
