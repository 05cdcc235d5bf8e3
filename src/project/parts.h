#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "project/dataset.h"
#include "project/inventory.h"

/// Which images are trained on, and which are kept for scoring.
namespace gloam::project {

/// The part that a name such as "valid", "train2017" or "obj_train_data" stands for, if any.
Part part_named(std::string_view name);

/// That of the first folder below `root` whose name stands for one.
Part part_of_folders(const fs::path& file, const fs::path& root);

/// Takes the parts from lists such as train.txt or ImageSets/Main/val.txt, if there are any. An
/// image that they lack is left out.
void assign_listed_parts(const Inventory& files, Dataset& set, Warnings& warnings);

/// Keeps the data set's own split, if it has one and no share is asked for. Otherwise that share
/// of each class, by default a fifth, is drawn for validation.
void settle_parts(Dataset& set, std::optional<float> valid_share, std::uint64_t seed);

}  // namespace gloam::project
