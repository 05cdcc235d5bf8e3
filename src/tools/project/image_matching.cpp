#include "tools/project/image_matching.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "media/image/images.h"
#include "tools/project/classes.h"
#include "tools/project/formats.h"

namespace gloam::project {
namespace {

/// More images than this in the best place cannot be told apart anyway.
constexpr std::size_t most_compared = 32;

constexpr auto generic_names = std::to_array<std::string_view>(
    {"",     "/",          ".",    "..",      "ann",    "anno",   "annotation", "annotations",
     "anns", "coco",       "data", "dataset", "frames", "image",  "images",     "img",
     "imgs", "jpegimages", "jpg",  "json",    "label",  "labels", "obj",        "photos",
     "pics", "pictures",   "raw",  "txt",     "voc",    "xml",    "xmls",       "yolo"});

std::vector<std::string> distinctive_names(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::path& name : folder) {
    std::string key = folded(name.native());
    if (std::ranges::count(generic_names, key) == 0) names.push_back(std::move(key));
  }
  return names;
}

std::ptrdiff_t shared_end(const fs::path& a, const fs::path& b) {
  std::ptrdiff_t count = 0;
  for (auto one = a.end(), other = b.end(); one != a.begin() && other != b.begin(); ++count) {
    if (*--one != *--other) break;
  }
  return count;
}

std::ptrdiff_t shared_start(const fs::path& a, const fs::path& b) {
  return std::distance(a.begin(), std::ranges::mismatch(a, b).in1);
}

/// The folders of a file below the last one that it shares with another.
fs::path branch_of(const fs::path& file, const fs::path& other) {
  const fs::path folder = file.parent_path();
  const fs::path other_folder = other.parent_path();
  fs::path branch;
  for (auto name = std::ranges::mismatch(folder, other_folder).in1; name != folder.end(); ++name) {
    branch /= *name;
  }
  return branch;
}

/// Such as "cam1" and "cam2", or "train" and "val", of which neither is the other renamed.
bool are_siblings(std::string one, std::string other) {
  const Subset subset = subset_named(one);
  const Subset other_subset = subset_named(other);
  if (subset != Subset::unassigned && other_subset != Subset::unassigned) {
    return subset != other_subset;
  }
  for (std::string* const name : {&one, &other}) {
    std::erase_if(*name, [](char letter) { return letter >= '0' && letter <= '9'; });
  }
  return one == other;
}

/// An absolute path, a Windows drive or a URL, whose folders may have been renamed since.
bool is_from_elsewhere(const fs::path& written) {
  return written.is_absolute() || written.native().find(":/") != std::string::npos;
}

Match::Strength strength_of(const fs::path& image, const fs::path& written,
                            const fs::path& naming_file) {
  const fs::path folder = image.parent_path();
  const fs::path naming_folder = naming_file.parent_path();
  const std::vector<std::string> branch = distinctive_names(branch_of(image, naming_file));
  const std::string naming_stem = folded(naming_file.stem().native());
  const Subset subset = subset_named(naming_stem);
  const auto is_named_as_file = [&](const std::string& name) {
    return name == naming_stem || (subset != Subset::unassigned && subset_named(name) == subset);
  };
  return {image == (naming_folder / written).lexically_normal(),
          shared_end(folder, written.parent_path()),
          image.stem() == written.stem() || image.stem() == written.filename(),
          shared_start(folder, naming_folder),
          shared_end(folder, naming_folder),
          std::ranges::any_of(branch, is_named_as_file),
          image.extension() == written.extension(),
          branch.size() <= distinctive_names(written.parent_path()).size(),
          image.stem() == naming_file.stem()};
}

/// A JSON file speaks for many images, and so does a folder with a file for each.
std::string source_of(const Claim& claim) {
  const fs::path file = claim.where.file;
  return to_lower(file.extension().native()) == ".json" ? file : file.parent_path();
}

/// For each claim: whether it names no folder, and its source has skipped images in this folder for
/// others of the same name. Its own image is then missing from the folder of those others.
std::vector<bool> find_strays(std::span<const Claim> claims, const Reading& reading) {
  const std::span images(reading.files.images);
  const auto is_unstated = [](const Claim& claim) {
    return claim.match.folder == Match::Folder::unstated;
  };
  if (std::ranges::none_of(claims, is_unstated)) return std::vector<bool>(claims.size());
  std::map<std::string, std::set<std::size_t>> claimed;
  for (const Claim& claim : claims) claimed[source_of(claim)].insert(claim.match.image);

  std::map<std::string, std::set<std::string>> skipped;
  for (const auto& [source, own] : claimed) {
    const fs::path first_folder = images[*own.begin()].parent_path();
    const auto is_elsewhere = [&](std::size_t image) {
      return images[image].parent_path() != first_folder;
    };
    if (std::ranges::none_of(own, is_elsewhere)) continue;
    for (const std::size_t image : own) {
      for (const std::size_t other : reading.images.with_same_name(image)) {
        if (!own.contains(other)) skipped[source].insert(images[other].parent_path());
      }
    }
  }
  std::vector<bool> is_stray;
  is_stray.reserve(claims.size());
  for (const Claim& claim : claims) {
    is_stray.push_back(is_unstated(claim) &&
                       skipped[source_of(claim)].contains(images[claim.match.image].parent_path()));
  }
  return is_stray;
}

}  // namespace

ImageIndex::ImageIndex(std::span<const fs::path> images, fs::path root)
    : images_(images), root_(std::move(root)) {
  for (std::size_t index = 0; index < images.size(); ++index) {
    std::string key = folded(images[index].stem().native());
    by_end_[key].push_back(index);
    const Names folders = folders_below_root(images[index]);
    for (const std::string& name : std::views::reverse(folders)) {
      by_end_[key.insert(0, name + '/')].push_back(index);
      folders_.insert(name);
    }
  }
}

bool ImageIndex::is_names_file(const fs::path& file) const {
  const std::string name = to_lower(file.filename().native());
  if (name.ends_with(".names") || name == "_darknet.labels") return true;
  return (name == "classes.txt" || name == "labels.txt" || name == "names.txt") && !has_stem(file);
}

bool ImageIndex::has_stem(const fs::path& file) const {
  return by_end_.contains(folded(file.stem().native()));
}

bool ImageIndex::has_image_near(const fs::path& written, const fs::path& file) const {
  const std::string key = stem_key(written);
  if (!ending_in(folders_below_root(file), key).empty()) return true;
  const auto same_stem = by_end_.find(key);
  if (same_stem == by_end_.end()) return false;
  const Places near = nearest_to(file, same_stem->second);
  return std::ranges::any_of(near | std::views::take(most_compared), [&](std::size_t index) {
    return images_[index].parent_path() == file.parent_path();
  });
}

std::vector<Match> ImageIndex::find(std::string_view written, const fs::path& naming_file) const {
  const fs::path path = written_path(written);
  const fs::path exact = (naming_file.parent_path() / path).lexically_normal();
  const auto at = std::ranges::lower_bound(images_, exact.native(), {}, &fs::path::native);
  if (at != images_.end() && *at == exact) {
    return {{static_cast<std::size_t>(at - images_.begin()), strength_of(exact, path, naming_file),
             Match::Folder::same}};
  }

  const Places places = candidates(path, naming_file);
  if (places.size() > most_compared) return {{places[0]}, {places[1]}};
  std::vector<Match> best;
  for (const std::size_t index : places) {
    const fs::path& image = images_[index];
    const Match match{index, strength_of(image, path, naming_file),
                      compare_folders(image, path, naming_file)};
    // A photo may have been converted, but another format in another folder is a mask or the like.
    const bool is_other_file =
        media::has_image_extension(path) &&
        folded(path.extension().native()) != folded(image.extension().native()) &&
        !match.strength.is_in_no_other_folder;
    if (match.folder == Match::Folder::another || is_other_file) continue;
    if (!best.empty() && match.strength > best.front().strength) best.clear();
    if (best.empty() || match.strength == best.front().strength) best.push_back(match);
  }
  return best;
}

std::vector<Match> ImageIndex::find_listed(std::string_view written, const fs::path& list) const {
  const std::vector<Match> found = find(written, list);
  return found.empty() ? find("/" + std::string(written), list) : found;
}

/// Files are often renamed and moved in pairs, so the name and folder within come second.
std::string ImageIndex::voc_name(const fs::path& file, std::string_view filename,
                                 std::string_view path, std::string_view folder) const {
  const fs::path name = written_path(filename);
  if (name.empty() || (name.stem() != file.stem() && has_stem(file))) return file.stem();
  if (has_image_near(name, file)) return name.filename();
  if (name.has_parent_path()) return name;
  const fs::path whole = written_path(path);
  if (whole.has_parent_path() && whole.filename() == name) return whole;
  // The folder is one of the machine where the labels were made.
  return folder.empty() ? name : "/" / written_path(folder) / name;
}

std::vector<std::size_t> ImageIndex::with_same_name(std::size_t image) const {
  std::vector<std::size_t> found;
  for (const std::size_t other : by_end_.at(folded(images_[image].stem().native()))) {
    if (images_[other].filename() == images_[image].filename()) found.push_back(other);
    if (found.size() == most_compared) break;
  }
  return found;
}

ImageIndex::Names ImageIndex::folders_below_root(const fs::path& file) const {
  return distinctive_names(file.parent_path().lexically_relative(root_));
}

std::string ImageIndex::stem_key(const fs::path& written) const {
  std::string whole = folded(written.filename().native());
  std::string stem = folded(written.stem().native());
  return media::has_image_extension(written) && by_end_.contains(stem) ? stem : whole;
}

ImageIndex::Places ImageIndex::ending_in(const Names& folders, std::string key) const {
  Places places;
  for (const std::string& name : std::views::reverse(folders)) {
    const auto found = by_end_.find(key.insert(0, name + '/'));
    if (found == by_end_.end()) break;
    places = found->second;
  }
  return places;
}

ImageIndex::Places ImageIndex::candidates(const fs::path& written,
                                          const fs::path& naming_file) const {
  const std::string key = stem_key(written);
  const auto same_stem = by_end_.find(key);
  if (same_stem == by_end_.end()) return {};
  // The folder may be written, or be that of the naming file, or be its name, as for clip1.json.
  const Names naming_folders = folders_below_root(naming_file);
  Names naming_path = naming_folders;
  naming_path.push_back(folded(naming_file.stem().native()));
  for (const Names& folders :
       {distinctive_names(written.parent_path()), naming_path, naming_folders}) {
    const Places places = ending_in(folders, key);
    if (!places.empty()) return nearest_to(naming_file, places);
  }
  return nearest_to(naming_file, same_stem->second);
}

ImageIndex::Places ImageIndex::nearest_to(const fs::path& file, Places places) const {
  for (fs::path folder = file.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    const std::string start = folder.native() + '/';
    const auto within =
        std::ranges::equal_range(places, std::string_view(start), {}, [&](std::size_t index) {
          return std::string_view(images_[index].native()).substr(0, start.size());
        });
    if (!within.empty()) return {within.begin(), within.end()};
  }
  return places;
}

Match::Folder ImageIndex::compare_folders(const fs::path& image, const fs::path& written,
                                          const fs::path& naming_file) const {
  using enum Match::Folder;
  // Validation may be split off the training images, but a contest's test images are others.
  if (!written.has_parent_path() && image.stem() != naming_file.stem() &&
      subset_of_folders(image, root_) == Subset::test &&
      subset_of_folders(naming_file, root_) != Subset::test &&
      subset_named(naming_file.stem().string()) == Subset::train) {
    return another;
  }
  const Names own = folders_below_root(image);
  const fs::path branch = branch_of(image, naming_file);
  const std::ptrdiff_t own_in_branch = std::ssize(distinctive_names(branch));
  const auto holds_others = [&](const std::string& name) {
    return folders_.contains(name) && std::ranges::count(own, name) == 0;
  };

  Names stated = distinctive_names(written.parent_path());
  // Whether a folder of another name is certain to be another folder.
  bool is_binding = !is_from_elsewhere(written);
  if (stated.empty()) {
    const std::string stem = folded(naming_file.stem().native());
    if (own_in_branch > 0 && stem != stem_key(written) && holds_others(stem)) return another;
    // boxes/ may well label shots/, but labels/day/ does not label images/night/.
    const fs::path naming_branch = branch_of(naming_file, image);
    stated = distinctive_names(naming_branch);
    is_binding = naming_branch.has_parent_path() && branch.has_parent_path();
  }
  if (stated.empty()) return unstated;

  const auto [name, own_name] =
      std::ranges::mismatch(stated.crbegin(), stated.crend(), own.rbegin(), own.rend());
  const std::ptrdiff_t agreed = name - stated.crbegin();
  if (name == stated.crend()) return same;
  const Match::Folder otherwise = agreed > 0 ? same : unstated;
  if (std::ranges::count(own, *name) > 0) return otherwise;
  if (holds_others(*name)) return another;
  if (agreed == 0 && own_in_branch == 0) {
    // The labels lie in the images' own folder, whose name may be that of the data set.
    const std::string holder = folded(image.parent_path().filename().native());
    return *name == holder ? same : are_siblings(*name, holder) ? renamed : unstated;
  }
  if (agreed >= own_in_branch) return otherwise;
  return (is_binding && agreed == 0) || are_siblings(*name, *own_name) ? another : renamed;
}

std::optional<Claim> only_image(std::span<const Match> found, std::string_view written,
                                const Location& where, const Reading& reading) {
  const Inventory& files = reading.files;
  if (found.size() == 1) return Claim{found.front(), where};
  if (found.empty()) {
    reading.diagnostics.warn(
        where,
        "skipping '{}': there is no such image in {}, or only one of that name in "
        "another folder; put it there, or correct the name",
        excerpt(written), files.root.string());
  } else {
    reading.diagnostics.error(
        where, "'{}' may be {} or {}; rename one, or move it out of the folder", excerpt(written),
        files.images[found[0].image].string(), files.images[found[1].image].string());
  }
  return std::nullopt;
}

std::vector<std::size_t> resolve_claims(std::span<const Claim> claims,
                                        const std::function<bool(std::size_t, std::size_t)>& agree,
                                        const Reading& reading) {
  const auto image_of = [&](const Claim& claim) -> const fs::path& {
    return reading.files.images[claim.match.image];
  };
  // A folder that some labels call by its name has not been renamed.
  std::set<fs::path> confirmed;
  for (const Claim& claim : claims) {
    if (claim.match.folder == Match::Folder::same) confirmed.insert(image_of(claim).parent_path());
  }
  std::vector<std::size_t> order(claims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
    const Match& one = claims[a].match;
    const Match& other = claims[b].match;
    return one.image != other.image ? one.image < other.image : one.strength > other.strength;
  });

  const std::vector<bool> is_stray = find_strays(claims, reading);
  std::vector<std::size_t> accepted;
  for (const std::size_t place : order) {
    const Claim& claim = claims[place];
    const fs::path& image = image_of(claim);
    if (accepted.empty() || claims[accepted.back()].match.image != claim.match.image) {
      const bool is_misnamed =
          claim.match.folder == Match::Folder::renamed && confirmed.contains(image.parent_path());
      if (!is_misnamed && !is_stray[place]) {
        accepted.push_back(place);
      } else {
        reading.diagnostics.warn(claim.where,
                                 "skipping these labels, which are for another folder than that of "
                                 "{}; put their image there, or correct the folder's name",
                                 image.string());
      }
    } else if (const Claim& first = claims[accepted.back()]; agree(accepted.back(), place)) {
      continue;
    } else if (first.match.strength > claim.match.strength) {
      reading.diagnostics.warn(
          claim.where,
          "skipping these labels, since those at {} name {} more exactly; if they "
          "are for another image of that name, put it into the folder",
          to_string(first.where), image.string());
    } else {
      reading.diagnostics.error(claim.where,
                                "these labels and those at {} differ, but both name {}; remove the "
                                "wrong ones, or give each its image",
                                to_string(first.where), image.string());
    }
  }
  return accepted;
}

}  // namespace gloam::project
