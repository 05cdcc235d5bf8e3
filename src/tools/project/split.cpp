#include "tools/project/dataset.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/mix.h"
#include "tools/project/duplicates.h"
#include "train/data/rng.h"

namespace gloam::project {
namespace {

constexpr float usual_valid_share = 0.2F;
constexpr int no_class = -1;

using Group = std::vector<Sample*>;

/// Images go by their rarest class, so that each class is on both sides.
class Strata {
 public:
  Strata(const Group& all, std::size_t classes) : counts_(classes) {
    for (const Sample* const sample : all) {
      for (const data::Object& object : sample->objects) ++counts_[object.class_id];
    }
  }

  int of(std::span<Sample* const> group) const {
    int rarest = no_class;
    for (const Sample* const sample : group) {
      for (const data::Object& object : sample->objects) {
        if (rarest == no_class || counts_[object.class_id] < counts_[rarest]) {
          rarest = object.class_id;
        }
      }
    }
    return rarest;
  }

 private:
  std::vector<std::int64_t> counts_;
};

/// Comes as near to the share as whole groups allow, and leaves at least one to train on.
void draw_stratum(std::span<const Group* const> groups, float share, std::int64_t least,
                  std::uint64_t seed) {
  std::int64_t images = 0;
  for (const Group* const group : groups) images += std::ssize(*group);
  const std::int64_t wanted =
      std::max<std::int64_t>(std::llround(share * static_cast<double>(images)), least);
  std::int64_t drawn = 0;
  const auto draw = [&](const Group& group) {
    if (drawn + std::ssize(group) == images) return;
    drawn += std::ssize(group);
    for (Sample* const sample : group) sample->subset = Subset::valid;
  };
  const Group* smallest_left = nullptr;
  for (std::int64_t index = 0; index < std::ssize(groups); ++index) {
    const Group& group = *groups[data::shuffled(seed, index, std::ssize(groups))];
    if (drawn + std::ssize(group) <= wanted) {
      draw(group);
    } else if (!smallest_left || group.size() < smallest_left->size()) {
      smallest_left = &group;
    }
  }
  if (smallest_left && (drawn < least || std::ssize(*smallest_left) < 2 * (wanted - drawn))) {
    draw(*smallest_left);
  }
}

void draw_groups(const Group& all, std::span<const int> group_of, const Strata& strata, float share,
                 std::uint64_t seed) {
  std::map<int, Group> groups;
  for (std::size_t index = 0; index < all.size(); ++index) {
    all[index]->subset = Subset::train;
    groups[group_of[index]].push_back(all[index]);
  }
  std::map<int, std::vector<const Group*>> by_class;
  for (const auto& [first, group] : groups) by_class[strata.of(group)].push_back(&group);
  for (const auto& [class_id, stratum] : by_class) {
    draw_stratum(stratum, share, class_id == no_class ? 0 : 1, mix(seed) + class_id);
  }
}

void draw_subsets(Dataset& set, float share, std::uint64_t seed, int threads) {
  Group all;
  for (Sample& sample : set.samples) {
    if (sample.subset != Subset::test) all.push_back(&sample);
  }
  const Strata strata(all, set.names.size());
  const Duplicates duplicates(all, set.images, share, threads);
  // A detector is scored on any class that it has images of, so a video is cut only if the set as a
  // whole needs that. A classifier needs every class.
  std::vector<int> pools(all.size());
  if (!set.is_for_classifier()) {
    draw_groups(all, duplicates.groups(pools), strata, share, seed);
    const auto is_scored = [](const Sample* one) {
      return one->subset == Subset::valid && !one->objects.empty();
    };
    if (std::ranges::any_of(all, is_scored)) return;
  }
  std::ranges::transform(all, pools.begin(), [&](Sample* one) { return strata.of({&one, 1}); });
  draw_groups(all, duplicates.groups(pools), strata, share, seed);
}

bool has_labels_in(const Dataset& set, Subset subset) {
  return std::ranges::any_of(set.samples, [&](const Sample& sample) {
    return sample.subset == subset && !sample.objects.empty();
  });
}

}  // namespace

bool has_own_split(const Dataset& set) {
  return (has_labels_in(set, Subset::train) || has_labels_in(set, Subset::unassigned)) &&
         (has_labels_in(set, Subset::valid) || has_labels_in(set, Subset::test));
}

void split_dataset(Dataset& set, std::optional<float> valid_share, std::uint64_t seed,
                   int threads) {
  const auto has = [&](Subset subset) { return has_labels_in(set, subset); };
  const auto move_all = [&](Subset from, Subset to) {
    for (Sample& sample : set.samples) {
      if (sample.subset == from) sample.subset = to;
    }
  };
  move_all(Subset::unassigned, Subset::train);
  if (!has(Subset::train)) {
    move_all(Subset::test, Subset::train);
  } else if (!valid_share) {
    if (!has(Subset::valid) && has(Subset::test)) move_all(Subset::test, Subset::valid);
    set.keeps_split = has(Subset::valid);
  }
  if (!set.keeps_split) {
    move_all(Subset::valid, Subset::train);
    if (valid_share != 0) draw_subsets(set, valid_share.value_or(usual_valid_share), seed, threads);
    if (!has(Subset::valid)) move_all(Subset::valid, Subset::train);
  }
  for (Sample& sample : set.samples) {
    if (sample.subset != Subset::train) continue;
    std::ranges::move(sample.difficult, std::back_inserter(sample.objects));
    sample.difficult.clear();
  }
}

}  // namespace gloam::project
