#include "eval/survey.h"

#include <algorithm>

#include "darknet/names.h"
#include "media/images.h"
#include "media/read_ahead.h"
#include "vision/nms.h"
#include "vision/propose.h"

namespace gloam::eval {
namespace {

vision::RelativeBox clipped_to_image(const vision::RelativeBox& box) {
  const float left = std::clamp(box.x - box.width / 2, 0.0F, 1.0F);
  const float right = std::clamp(box.x + box.width / 2, left, 1.0F);
  const float top = std::clamp(box.y - box.height / 2, 0.0F, 1.0F);
  const float bottom = std::clamp(box.y + box.height / 2, top, 1.0F);
  return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
}

std::vector<Found> find_in(const Image& image, vision::ImageRunner& runner, const Search& search,
                           const Classes& classes) {
  vision::Candidates candidates =
      propose(runner, image, search.fit, search.mirror,
              {search.threshold, search.hierarchy_threshold, classes.map, search.is_classless});
  const std::vector<vision::Candidates::Proposal> proposals = candidates.proposals;
  if (search.is_classless) {
    suppress_by_objectness(candidates, search.nms_threshold);
  } else {
    std::erase_if(candidates.scores, [&](const vision::Candidates::Score& score) {
      return darknet::is_hidden(classes.names[score.class_id]);
    });
    if (search.in_pixels) {
      // Only the ratio of the sides matters, and suppression is fastest within the unit square.
      const auto longer = static_cast<float>(std::max(image.width, image.height));
      const float across = static_cast<float>(image.width) / longer;
      const float down = static_cast<float>(image.height) / longer;
      for (auto& [box, objectness] : candidates.proposals) {
        box = {box.x * across, box.y * down, box.width * across, box.height * down};
      }
    }
    suppress_per_class(candidates, search.nms_threshold,
                       runner.network().heads.back().nms_distance_power);
  }

  std::vector<Found> found;
  found.reserve(candidates.scores.size());
  for (const auto& [proposal, class_id, score] : candidates.scores) {
    const vision::RelativeBox& box = proposals[proposal].box;
    found.push_back({search.in_pixels ? clipped_to_image(box) : box, class_id, score});
  }
  return found;
}

/// For each scene: why its image cannot be read, or nothing.
using Faults = std::vector<std::string>;

void warn_of_skipping(const std::string& fault, Warnings& warnings) {
  warnings.add({}, "skipping {}", fault);
}

/// Gives rank 0 all the boxes, and every rank all the faults. Says whether none gave up.
bool pool_findings(ranks::Group& group, bool is_whole, std::vector<Scene>& scenes, Faults& faults,
                   Warnings& warnings) {
  ranks::Parcel own = ranks::Parcel::of(is_whole);
  for (std::size_t index = group.rank(); index < scenes.size(); index += group.size()) {
    own.put(scenes[index].found);
    own.put(faults[index]);
  }
  std::vector<ranks::Parcel> all = group.gather(own);
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    is_whole = all[rank].take<bool>() && is_whole;
    for (std::size_t index = rank; index < scenes.size(); index += all.size()) {
      scenes[index].found = all[rank].take<std::vector<Found>>();
      faults[index] = all[rank].take<std::string>();
      if (!faults[index].empty()) warn_of_skipping(faults[index], warnings);
    }
  }
  ranks::Parcel verdict = group.broadcast(ranks::Parcel::of(faults, is_whole));
  faults = verdict.take<Faults>();
  return verdict.take<bool>();
}

}  // namespace

Search map_search(const darknet::Model& model) {
  return {.fit = vision::detector_fit(model),
          .threshold = 0.005F,
          .nms_threshold = 0.45F,
          .hierarchy_threshold = 0};
}

Search valid_search(const darknet::Model& model) {
  const bool as_pjreddie = model.conventions.fork.is_explicitly(Dialect::pjreddie);
  return {.fit = vision::detector_fit(model),
          .threshold = as_pjreddie ? 0.005F : 0.001F,
          .nms_threshold = as_pjreddie ? 0.45F : 0.6F,
          .in_pixels = true};
}

Search recall_search(const darknet::Model& model) {
  // Both forks stretch here, even an image for a network that was trained on letterboxes.
  return {.fit = model.cfg.net.flag("letter_box") ? Fit::letterbox : Fit::stretch,
          .threshold = 0.001F,
          .nms_threshold = 0.4F,
          .is_classless = true};
}

bool survey(vision::ImageRunner& runner, const Search& search, TestSet& set, int threads,
            Warnings& warnings, const Progress& progress, ranks::Group& group) {
  std::vector<Scene>& scenes = set.scenes;
  std::vector<std::filesystem::path> paths;
  for (std::size_t index = group.rank(); index < scenes.size(); index += group.size()) {
    paths.emplace_back(scenes[index].image);
  }
  media::ReadAhead images(std::move(paths), threads);
  Faults faults(scenes.size());
  bool is_whole = true;
  for (std::size_t index = group.rank(); index < scenes.size(); index += group.size()) {
    is_whole = !progress || progress(index, scenes.size());
    if (!is_whole) break;
    group.poll();
    Image image;
    try {
      image = images.next();
    } catch (const media::OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      faults[index] = error.what();
      if (group.leads()) warn_of_skipping(faults[index], warnings);
      continue;
    }
    scenes[index].found = find_in(image, runner, search, set.classes);
  }
  if (group.size() > 1) is_whole = pool_findings(group, is_whole, scenes, faults, warnings);
  if (!is_whole) return false;

  const auto unreadable = std::ssize(scenes) - std::ranges::count(faults, "");
  if (unreadable == std::ssize(scenes)) {
    fail("none of the {} images can be read; copy them again", scenes.size());
  }
  if (unreadable > 0) {
    if (group.leads()) {
      warnings.add({},
                   "{} of {} images cannot be decoded, and are left out; replace them, or remove "
                   "their lines",
                   unreadable, scenes.size());
    }
    std::vector<Scene> kept;
    for (std::size_t index = 0; index < scenes.size(); ++index) {
      if (faults[index].empty()) kept.push_back(std::move(scenes[index]));
    }
    scenes = std::move(kept);
    set.skipped += unreadable;
  }
  return true;
}

}  // namespace gloam::eval
