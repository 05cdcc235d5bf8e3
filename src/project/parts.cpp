#include "project/parts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "base/text_file.h"
#include "data/draws.h"

namespace gloam::project {
namespace {

constexpr float usual_valid_share = 0.2F;

constexpr std::pair<std::string_view, Part> part_words[] = {
    {"train", Part::train}, {"training", Part::train}, {"trainval", Part::train},
    {"val", Part::valid},   {"valid", Part::valid},    {"validation", Part::valid},
    {"test", Part::test},   {"testing", Part::test}};

Part part_of_word(std::string_view word) {
  const auto* const found =
      std::ranges::find(part_words, word, &std::pair<std::string_view, Part>::first);
  return found == std::end(part_words) ? Part::unassigned : found->second;
}

/// VOC has more lists in other folders, for other tasks, and lists such as train_val.txt for its
/// class "train". So only a name that is the bare word counts, but for a year.
Part part_listed_in(const fs::path& list) {
  const fs::path folder = list.parent_path();
  if (folder.parent_path().filename() == "ImageSets" && folder.filename() != "Main") {
    return Part::unassigned;
  }
  const std::string name = to_lower(list.stem().string());
  return part_of_word(name.substr(0, name.find_last_not_of("0123456789") + 1));
}

/// Roboflow names its altered copies of one photo NAME.rf.HASH.jpg. They must share a part.
std::string original_of(const fs::path& image) {
  const std::string name = image.filename();
  const std::size_t mark = name.find(".rf.");
  return mark == std::string::npos ? image.string() : name.substr(0, mark);
}

void draw_parts(Dataset& set, float share, std::uint64_t seed) {
  std::vector<std::int64_t> counts(set.names.size());
  std::map<std::string, std::vector<Sample*>> copies;
  for (Sample& sample : set.samples) {
    if (sample.part == Part::test) continue;
    copies[original_of(sample.image)].push_back(&sample);
    for (const data::Object& object : sample.objects) ++counts[object.class_id];
  }
  // An image goes by its rarest class, so that each class is on both sides.
  constexpr int no_class = -1;
  std::map<int, std::vector<const std::vector<Sample*>*>> strata;
  for (const auto& [original, samples] : copies) {
    const std::vector<data::Object>& objects = samples.front()->objects;
    const auto rarest = std::ranges::min_element(
        objects, {}, [&](const data::Object& object) { return counts[object.class_id]; });
    strata[objects.empty() ? no_class : rarest->class_id].push_back(&samples);
  }
  for (const auto& [class_id, groups] : strata) {
    const std::int64_t count = std::ssize(groups);
    const std::int64_t least = share > 0 && class_id != no_class ? 1 : 0;
    const std::int64_t drawn = std::min(
        std::max<std::int64_t>(std::llround(share * static_cast<double>(count)), least), count - 1);
    for (std::int64_t place = 0; place < count; ++place) {
      for (Sample* const sample : *groups[data::shuffled(mix(seed) + class_id, place, count)]) {
        sample->part = place < drawn ? Part::valid : Part::train;
      }
    }
  }
}

}  // namespace

Part part_named(std::string_view name) {
  std::string words = to_lower(name);
  std::ranges::replace_if(words, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  Part named = Part::unassigned;
  for (const std::string_view word : split(words, ' ')) {
    const Part part = part_of_word(word);
    if (part == Part::unassigned) continue;
    // Such as the folder train_test_split, which holds both.
    if (named != Part::unassigned && part != named) return Part::unassigned;
    named = part;
  }
  return named;
}

Part part_of_folders(const fs::path& file, const fs::path& root) {
  for (const fs::path& name : file.parent_path().lexically_relative(root)) {
    if (const Part part = part_named(name.string()); part != Part::unassigned) return part;
  }
  return Part::unassigned;
}

void assign_listed_parts(const Inventory& files, Dataset& set, Warnings& warnings) {
  std::vector<fs::path> images;
  std::ranges::transform(set.samples, std::back_inserter(images), &Sample::image);
  const ImageIndex index(images);
  std::vector<fs::path> lists = files.with_extension(".txt");
  std::erase_if(lists, [&](const fs::path& list) {
    return part_listed_in(list) == Part::unassigned || index.has_stem(list);
  });

  std::vector<Part> parts(images.size());
  fs::path training_list;
  // The later part wins, as it must where trainval.txt holds val.txt.
  for (const Part part : {Part::test, Part::train, Part::valid}) {
    for (const fs::path& list : lists) {
      if (part_listed_in(list) != part) continue;
      const TextFile file = TextFile::read(list, "a list of images");
      for (std::size_t line = 0; line < file.lines.size(); ++line) {
        if (file.lines[line].empty()) continue;
        const std::vector<std::size_t> found = index.find(file.lines[line], list);
        for (const std::size_t image : found) parts[image] = part;
        if (found.empty()) {
          warnings.add(file.location(line),
                       "skipping '{}', which names no labelled image; correct or remove the line",
                       excerpt(file.lines[line]));
        } else if (part == Part::train) {
          training_list = list;
        }
      }
    }
  }
  // One list of everything, as CVAT writes, is no split. Nor is one that has all on both sides.
  const auto has = [&](Part part) { return std::ranges::count(parts, part) > 0; };
  if (!has(Part::valid) && !has(Part::test)) return;
  if (!training_list.empty() && !has(Part::train)) return;

  for (std::size_t image = 0; image < parts.size(); ++image) set.samples[image].part = parts[image];
  if (training_list.empty()) return;
  const std::size_t unlisted = std::erase_if(
      set.samples, [](const Sample& sample) { return sample.part == Part::unassigned; });
  if (unlisted > 0) {
    warnings.add({training_list},
                 "{} images are in no list, and are left out; add them here to train on them",
                 unlisted);
  }
}

void settle_parts(Dataset& set, std::optional<float> valid_share, std::uint64_t seed) {
  const auto has = [&](Part part) {
    return std::ranges::any_of(set.samples, [&](const Sample& sample) {
      return sample.part == part && !sample.objects.empty();
    });
  };
  const auto move_all = [&](Part from, Part to) {
    for (Sample& sample : set.samples) {
      if (sample.part == from) sample.part = to;
    }
  };
  move_all(Part::unassigned, Part::train);
  if (!has(Part::train)) {
    move_all(Part::test, Part::train);
  } else if (!valid_share) {
    if (!has(Part::valid) && has(Part::test)) move_all(Part::test, Part::valid);
    set.keeps_split = has(Part::valid);
  }
  if (set.keeps_split) return;
  draw_parts(set, valid_share.value_or(usual_valid_share), seed);
  if (!has(Part::valid)) move_all(Part::valid, Part::train);
}

}  // namespace gloam::project
