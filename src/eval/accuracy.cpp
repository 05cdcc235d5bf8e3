#include "eval/accuracy.h"

#include <algorithm>
#include <set>
#include <utility>

#include "media/images.h"
#include "media/read_ahead.h"
#include "runtime/settings.h"

namespace gloam::eval {
namespace {

/// The classes that have no children, or those that the file of `leaves` lists.
std::vector<bool> read_leaves(const darknet::Section& data, const data::ClassLabels& labels) {
  if (!labels.tree) return {};
  std::vector<bool> is_leaf(labels.tree->size());
  const auto path = data.file("leaves");
  if (!path) {
    for (int id = 0; id < labels.tree->size(); ++id) {
      is_leaf[id] = labels.tree->child_groups[id] == darknet::Tree::none;
    }
    return is_leaf;
  }
  const TextFile file = TextFile::read(*path, "a file of class labels", data.where("leaves"));
  const std::set<std::string> listed(file.lines.begin(), file.lines.end());
  for (int id = 0; id < labels.tree->size(); ++id) is_leaf[id] = listed.contains(labels.labels[id]);
  if (std::ranges::count(is_leaf, true) == 0) {
    data.reject("leaves", "lists none of the labels in {}; write one on each line", labels.file);
  }
  return is_leaf;
}

Accuracy total_over(ranks::Group& group, const Accuracy& own) {
  Accuracy total{.top = own.top};
  for (ranks::Parcel& parcel : group.gather(ranks::Parcel::of(own))) {
    const auto part = parcel.take<Accuracy>();
    total.images += part.images;
    total.first += part.first;
    total.among_top += part.among_top;
    total.skipped += part.skipped;
  }
  return group.broadcast(ranks::Parcel::of(total)).take<Accuracy>();
}

}  // namespace

std::string darknet_line(const Accuracy& accuracy) {
  return fmt::format("{}: top 1: {:f}, top {}: {:f}", accuracy.images - 1, accuracy.top_1(),
                     accuracy.top, accuracy.top_k());
}

AccuracyTest::AccuracyTest(const darknet::Model& model, const darknet::Section& data,
                           const data::ClassLabels& labels, int default_top, const RunOptions& run,
                           Warnings& warnings)
    : model_(model),
      run_(run),
      top_(std::min(data.integer("top", default_top, darknet::positive), model.network.classes())),
      tree_(labels.tree),
      is_leaf_(read_leaves(data, labels)),
      set_(std::make_shared<data::ClassificationSet>(data::read_classification_set(
          data::validation_list_file(data, "data/train.list", warnings), labels,
          runtime::thread_count(run.threads), warnings))) {}

int AccuracyTest::rank_of(int class_id, std::span<float> scores) const {
  if (tree_) {
    for (int id = 0; id < tree_->size(); ++id) scores[id] = is_leaf_[id] ? scores[id] : 0;
  }
  // Of equal scores, the first wins.
  const float own = scores[class_id];
  return static_cast<int>(std::ranges::count(scores.first(class_id), own) +
                          std::ranges::count_if(scores, [&](float score) { return score > own; }));
}

Accuracy AccuracyTest::measure(std::span<const float> parameters, Warnings& warnings,
                               const std::function<bool(const Accuracy&)>& on_image,
                               ranks::Group& group) const {
  ViewScorer scorer(model_, parameters, run_, views_);
  const std::vector<data::ListedImage>& images = set_->list.images;
  std::vector<std::filesystem::path> paths;
  for (std::size_t index = group.rank(); index < images.size(); index += group.size()) {
    paths.emplace_back(images[index].path);
  }
  media::ReadAhead reader(std::move(paths), runtime::thread_count(run_.threads));

  Accuracy accuracy{.top = top_};
  std::vector<float> scores;
  for (std::size_t index = group.rank(); index < images.size(); index += group.size()) {
    group.poll();
    Image image;
    try {
      image = reader.next();
    } catch (const media::OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      warnings.add(set_->list.where(images[index]), "skipping {}", error.what());
      ++accuracy.skipped;
      continue;
    }

    scores = scorer.scores(image, tree_.get());
    const int rank = rank_of(set_->class_ids[index], scores);
    ++accuracy.images;
    accuracy.first += rank == 0 ? 1 : 0;
    accuracy.among_top += rank < top_ ? 1 : 0;
    if (!on_image(accuracy)) break;
  }
  accuracy = total_over(group, accuracy);
  if (accuracy.images == 0) {
    fail_at({set_->list.file}, "none of the images can be decoded; copy them again");
  }
  return accuracy;
}

}  // namespace gloam::eval
