#pragma once

#include <string>

#include "darknet/section.h"
#include "gloam/options.h"

/// Checks on a section that need nothing but the tables of what Darknet's forks know.
namespace gloam::darknet {

/// Warns of unknown keys, and throws Error for a malformed value, also of a key that only training
/// would read.
void check_options(const Section& section, Warnings& warnings);

/// The first name, key or word in the section that only `fork` knows, quoted with its place, or "".
std::string sign_of_fork(const Section& section, Dialect fork);

}  // namespace gloam::darknet
