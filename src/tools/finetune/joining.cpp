// Making one data set of several, and of an earlier round.

#include <algorithm>
#include <map>
#include <set>

#include "core/base/checksum.h"
#include "core/base/text.h"
#include "core/runtime/settings.h"
#include "darknet/names.h"
#include "tools/finetune/datasets.h"
#include "tools/project/classes.h"

namespace gloam::finetune {
namespace {

using project::Dataset;
using project::Sample;
using project::Subset;

/// Gives the classes their places among `names`, and adds those that are not there yet.
std::vector<int> number_among(std::vector<std::string>& names, Dataset& set) {
  std::map<std::string, int> exact;
  std::map<std::string, int> loose;
  for (int id = 0; id < std::ssize(names); ++id) {
    exact.emplace(names[id], id);
    loose.emplace(project::folded(names[id]), id);
  }
  const std::set own(set.names.begin(), set.names.end());
  const int known = static_cast<int>(names.size());
  std::vector<int> new_ids;
  for (const std::string& name : set.names) {
    const int id = static_cast<int>(new_ids.size());
    const auto alike = loose.find(project::folded(name));
    if (!set.has_names && id < known) {
      new_ids.push_back(id);
    } else if (exact.contains(name)) {
      new_ids.push_back(exact[name]);
    } else if (alike != loose.end() && !own.contains(names[alike->second])) {
      new_ids.push_back(alike->second);
    } else {
      new_ids.push_back(static_cast<int>(names.size()));
      names.push_back(name);
    }
  }
  renumber(set, new_ids, names);
  return new_ids;
}

/// Gives files with the same bytes the same number. It reads only those whose sizes are the same.
class FileNumbers {
 public:
  int of(const fs::path& file) {
    std::error_code absent;
    SameSize& alike = by_size_[fs::file_size(file, absent)];
    if (absent) return count_++;
    if (alike.first.empty()) {
      alike = {file, count_++};
      return alike.first_number;
    }
    if (alike.by_checksum.empty()) {
      alike.by_checksum[checksum_of_file(alike.first)] = alike.first_number;
    }
    const auto [entry, is_new] = alike.by_checksum.try_emplace(checksum_of_file(file), count_);
    count_ += is_new ? 1 : 0;
    return entry->second;
  }

 private:
  struct SameSize {
    fs::path first;
    int first_number = 0;
    std::map<std::uint32_t, int> by_checksum;
  };

  std::map<std::uintmax_t, SameSize> by_size_;
  int count_ = 0;
};

/// Gives an image the labels of a later set that has it too, and keeps those of the classes that
/// that set does not know. Returns whether any others are lost.
bool take_labels(Sample& sample, const Sample& later, std::span<const int> its_classes,
                 bool classifies) {
  const auto is_repeated = [&](const data::Object& old) {
    return std::ranges::any_of(later.objects, [&](const data::Object& one) {
      return one.class_id == old.class_id && (classifies || engine::iou(one.box, old.box) > 0.9F);
    });
  };
  bool loses = false;
  std::erase_if(sample.objects, [&](const data::Object& old) {
    const bool is_replaced = classifies || std::ranges::count(its_classes, old.class_id) > 0;
    loses = loses || (is_replaced && !is_repeated(old));
    return is_replaced;
  });
  sample.objects.insert(sample.objects.end(), later.objects.begin(), later.objects.end());
  return loses;
}

/// Joins sets one after the other. An image that several have is one sample.
class Joiner {
 public:
  Joiner(Dataset& all, const Request& request, FileNumbers& numbers)
      : all_(all), request_(request), numbers_(numbers) {}

  void add(Dataset set, const fs::path& name, Diagnostics& warnings) {
    const bool keeps_split = !request_.valid_share && has_own_split(set);
    if (keeps_split) split_dataset(set, std::nullopt, 0, 1);
    const std::vector<int> classes = number_among(all_.names, set);
    all_.has_usable_labels = all_.has_usable_labels && set.has_usable_labels;
    all_.keeps_split = all_.keeps_split && keeps_split;
    if (const std::optional<SampleRange>& own = set.images.sample_range) {
      const SampleRange range = all_.images.sample_range.value_or(*own);
      all_.images.sample_range = {std::min(range.low, own->low), std::max(range.high, own->high)};
    }
    std::map<int, std::size_t> added;
    std::int64_t changed = 0;
    for (Sample& sample : set.samples) {
      const int number = request_.data.size() > 1 ? numbers_.of(sample.image) : 0;
      if (const auto known = places_.find(number); known != places_.end()) {
        Sample& first = all_.samples[known->second];
        changed += take_labels(first, sample, classes, set.is_for_classifier()) ? 1 : 0;
        all_.has_usable_labels = false;
        continue;
      }
      added.emplace(number, all_.samples.size());
      is_settled_.push_back(keeps_split);
      all_.samples.push_back(std::move(sample));
    }
    places_.merge(added);
    if (changed == 0) return;
    warnings.warn({name},
                  "taking this data set's labels for {} that an earlier one labels otherwise; to "
                  "take those, give that one last",
                  counted(changed, "image"));
  }

  /// The sets without a split of their own are split as one, so that copies stay together.
  void draw_split() {
    Dataset loose{.format = all_.format, .names = all_.names, .images = all_.images};
    std::vector<Sample> samples = std::exchange(all_.samples, {});
    for (std::size_t index = 0; index < samples.size(); ++index) {
      (is_settled_[index] ? all_ : loose).samples.push_back(std::move(samples[index]));
    }
    if (loose.samples.empty()) return;
    split_dataset(loose, request_.valid_share, 0, runtime::thread_count(request_.run.threads));
    std::ranges::move(loose.samples, std::back_inserter(all_.samples));
  }

 private:
  Dataset& all_;
  const Request& request_;
  FileNumbers& numbers_;
  /// Where the images of the earlier sets are, by their files' numbers.
  std::map<int, std::size_t> places_;
  std::vector<bool> is_settled_;
};

/// Otherwise the score would be of images that the model has already learnt.
void keep_earlier_split(Dataset& set, const EarlierRound& earlier, FileNumbers& numbers) {
  std::map<int, Subset> subsets;
  for (const Sample& sample : earlier.samples) {
    subsets.emplace(numbers.of(sample.image), sample.subset);
  }
  if (subsets.empty()) return;
  for (Sample& sample : set.samples) {
    const auto before = subsets.find(numbers.of(sample.image));
    if (before != subsets.end() && sample.subset != Subset::test) sample.subset = before->second;
  }
}

/// An earlier round's, unless those are only numbers, which the data set now gives names.
std::vector<std::string> first_names(const EarlierRound& earlier, const Dataset& set) {
  std::vector<std::string> names = earlier.names;
  if (set.format == project::DatasetFormat::yolo &&
      names == darknet::numbered_names(static_cast<int>(names.size()))) {
    std::copy_n(set.names.begin(), std::min(names.size(), set.names.size()), names.begin());
  }
  return names;
}

void warn_of_forgetting(const Dataset& set, const EarlierRound& earlier, Diagnostics& warnings) {
  std::vector<bool> is_shown(set.names.size());
  for (const Sample& sample : set.samples) {
    for (const data::Object& object : sample.objects) is_shown[object.class_id] = true;
  }
  const auto old =
      std::ranges::subrange(is_shown.begin(), is_shown.begin() + std::ssize(earlier.names));
  const auto absent = std::ranges::find(old, false);
  if (absent == old.end()) return;
  warnings.warn({},
                "these images lack {} of the model's {} classes, such as '{}', so it will forget "
                "them; give the earlier images too, as in `gloam train NEW OLD --model PROJECT`",
                std::ranges::count(old, false), old.size(),
                excerpt(set.names[absent - old.begin()]));
}

}  // namespace

Dataset join_datasets(std::vector<Dataset> sets, const Request& request,
                      const EarlierRound& earlier, Diagnostics& warnings) {
  Dataset all{.format = sets.front().format,
              .names = first_names(earlier, sets.front()),
              .images = sets.front().images,
              .has_usable_labels = true,
              .keeps_split = true,
              .has_names = sets.front().has_names};
  FileNumbers numbers;
  Joiner joiner(all, request, numbers);
  for (std::size_t index = 0; index < sets.size(); ++index) {
    joiner.add(std::move(sets[index]), request.data[index], warnings);
  }
  joiner.draw_split();
  if (!request.valid_share) keep_earlier_split(all, earlier, numbers);
  if (all.count(Subset::valid) == 0 && request.valid_share != 0) {
    fail_at({request.data.front()},
            "with {}, there are too few to keep any for validation, since copies of a photo count "
            "as one; label more, or give --valid 0 to train without a score",
            counted(all.count(Subset::train), "image"));
  }
  warn_of_forgetting(all, earlier, warnings);
  return all;
}

}  // namespace gloam::finetune
