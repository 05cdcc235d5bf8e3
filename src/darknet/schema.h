#pragma once

#include <string>
#include <vector>

#include "darknet/section.h"
#include "gloam/options.h"

/// Checks on a section that need nothing but the tables of what Darknet's forks know.
namespace gloam::darknet {

/// The section under its full name, with the nearest valid one for a misspelt name or word. Warns
/// of unknown keys. Adds an error for each malformed value, also of a key that only training would
/// read.
Section check_section(const Section& written, std::vector<std::string>& errors, Warnings& warnings);

/// The first name, key or word in the section that only `fork` knows, quoted with its place, or "".
std::string sign_of_fork(const Section& section, Dialect fork);

}  // namespace gloam::darknet
