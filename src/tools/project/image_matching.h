#pragma once

#include <compare>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tools/project/dataset.h"

/// Which image a name in a label file or a list stands for. Such a name is seldom a valid path: it
/// was written on another machine, or lacks the folder or the extension. And many images may share
/// it, as cam1/0.jpg and cam2/0.jpg do. All the rules for that are here, in two steps:
///
/// 1. `ImageIndex` finds the best images for one name, and rejects those in a contradicting folder.
/// 2. `resolve_claims` sees all the labels together, and gives each image at most one set of them.
///
/// A folder such as "images" or "labels" is generic: it says nothing about which image is meant.
/// The others, such as "cam1" or "train", are distinctive.
namespace gloam::project {

struct Reading;

/// An image that a name in another file may stand for.
struct Match {
  /// The evidence, with the strongest first.
  struct Strength {
    bool is_at_path = false;
    std::ptrdiff_t written_folders = 0;
    /// In letter case and accents too.
    bool has_spelling = false;
    /// The folders that its path and that of the naming file start with, and end with.
    std::ptrdiff_t shared_start = 0;
    std::ptrdiff_t shared_end = 0;
    bool is_in_folder_named_as_file = false;
    bool has_extension = false;
    bool is_in_no_other_folder = false;
    bool is_named_as_file = false;

    auto operator<=>(const Strength&) const = default;
  };

  /// How the folder that the name implies compares with the image's.
  enum class Folder { unstated, same, renamed, another };

  std::size_t image = 0;
  Strength strength;
  Folder folder = Folder::unstated;
};

class ImageIndex {
 public:
  /// The images are in order, and must outlive it.
  ImageIndex(std::span<const fs::path> images, fs::path root);

  bool has_stem(const fs::path& file) const;
  /// Whether the file has a name that lists of classes have, and is no image's labels.
  bool is_names_file(const fs::path& file) const;

  /// The images that fit best, if they fit equally. The time does not depend on how many images
  /// share the name.
  std::vector<Match> find(std::string_view written, const fs::path& naming_file) const;

  /// The same for a line of a list, whose folders start wherever the list was used.
  std::vector<Match> find_listed(std::string_view written, const fs::path& list) const;

  /// The name to `find` for a Pascal VOC file, given the three elements in which it states one.
  std::string voc_name(const fs::path& file, std::string_view filename, std::string_view path,
                       std::string_view folder) const;

  /// The first few images with exactly this one's file name.
  std::vector<std::size_t> with_same_name(std::size_t image) const;

 private:
  using Names = std::vector<std::string>;
  using Places = std::span<const std::size_t>;

  Names folders_below_root(const fs::path& file) const;
  std::string stem_key(const fs::path& written) const;
  /// The images of that stem whose distinctive folders end in most of these. None if it is not one.
  Places ending_in(const Names& folders, std::string key) const;
  /// Whether an image of this name shares a distinctive folder with the file, or lies beside it.
  bool has_image_near(const fs::path& written, const fs::path& file) const;
  Places candidates(const fs::path& written, const fs::path& naming_file) const;
  Places nearest_to(const fs::path& file, Places places) const;
  Match::Folder compare_folders(const fs::path& image, const fs::path& written,
                                const fs::path& naming_file) const;

  std::span<const fs::path> images_;
  fs::path root_;
  /// By the stem after any number of the last distinctive folders, as in "0" and "cam1/0".
  std::unordered_map<std::string, std::vector<std::size_t>> by_end_;
  std::unordered_set<std::string> folders_;
};

/// The statement of a file that its labels are those of an image.
struct Claim {
  Match match;
  Location where;
};

/// The claim on the one image that was found, or else nothing and a message at `where`.
std::optional<Claim> only_image(std::span<const Match> found, std::string_view written,
                                const Location& where, const Reading& reading);

/// The indices of the accepted claims, at most one for each image, in the images' order. The
/// strongest wins. Two that are equally strong are an error, unless their labels `agree`.
std::vector<std::size_t> resolve_claims(std::span<const Claim> claims,
                                        const std::function<bool(std::size_t, std::size_t)>& agree,
                                        const Reading& reading);

}  // namespace gloam::project
