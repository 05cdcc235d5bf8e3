#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/base/text_file.h"
#include "tools/project/dataset.h"

/// A data set's classes: how their names compare, and which numbers they get.
namespace gloam::project {

/// In Unicode's NFC, with a plain space for each space of another kind.
std::string normalized(std::string_view name);

/// The same for all spellings of a name that differ only in letter case, or in what `normalized`
/// removes.
std::string folded(std::string_view name);

/// How often a class occurs, and the first place where it does.
struct ClassUse {
  std::int64_t count = 0;
  Location first;
};

/// Warns of each rare name that is one letter from a common one, or spells it in another way.
void warn_of_misspellings(std::span<const std::string> names, std::span<const ClassUse> uses,
                          Diagnostics& warnings);

/// Numbers the classes of a format that gives them by name, in the order in which they are met.
class ClassList {
 public:
  /// With a names file, the classes are its lines and no others, in any spelling that is
  /// equal when `folded`.
  explicit ClassList(const std::optional<TextFile>& given);

  /// Nothing, and an error, for a name that cannot be a class.
  std::optional<int> number_of(const std::string& name, const Location& where,
                               Diagnostics& diagnostics);

  const std::vector<std::string>& names() const { return names_; }

 private:
  std::string given_file_;
  std::vector<std::string> names_;
  std::map<std::string, int> numbers_;
  std::map<std::string, int> given_numbers_;  ///< By folded name.
};

/// A names file from which exactly these classes are read back. A name that it cannot hold as it
/// is, such as one with a line break, is spelt otherwise, with a warning.
std::string names_file_text(std::vector<std::string> names, Diagnostics& warnings);

/// Makes one class of the names that are equal when `folded`, with the commonest spelling.
void merge_spellings(Dataset& set, Diagnostics& warnings);

/// Gives class c the number `new_ids[c]`, among these names.
void renumber(Dataset& set, std::span<const int> new_ids, std::vector<std::string> names);

void sort_classes(Dataset& set);

/// If the data set has all these classes of a model, they get its numbers and the others come last.
void keep_numbers_of(std::span<const std::string> model_names, Dataset& set);

/// Warns of classes that no image has, and of those that seem misspelt.
void review_classes(const Dataset& set, const Location& where, Diagnostics& warnings);

}  // namespace gloam::project
