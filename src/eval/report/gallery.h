#pragma once

#include <string>

#include "eval/scores.h"
#include "eval/test_set.h"

namespace gloam::eval {

/// The images with the most mistakes, embedded, with their boxes over them. One that can no longer
/// be read is a warning.
std::string worst_images(const TestSet& set, const ScoreOptions& options, Warnings& warnings);

}  // namespace gloam::eval
