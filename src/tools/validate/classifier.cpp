// Scoring a classifier: each image's class is read as the data calls it, and then matched.

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "darknet/data_files.h"
#include "darknet/names.h"
#include "engine/loader.h"
#include "tools/validate/class_matching.h"
#include "tools/validate/source.h"
#include "train/data/classification_set.h"

namespace gloam::validate {
namespace {

constexpr int top_count = 5;

struct ClassedImages {
  data::ClassificationSet set;
  std::vector<bool> is_trained_on;
  std::int64_t skipped = 0;
  /// What `set.class_ids` stand for, until they are matched.
  NamedClasses classes;
  Scope scope;

  void add(const data::ListedImage& image, int class_id, bool is_training) {
    set.list.images.push_back(image);
    set.class_ids.push_back(class_id);
    is_trained_on.push_back(is_training);
  }
};

std::shared_ptr<const Tree> tree_of(const Network& network) {
  return network.tree && network.tree->size() == network.classes() ? network.tree : nullptr;
}

ClassedImages read_class_folders(const engine::Session& session, const Source& source,
                                 const EvaluateOptions& options, Diagnostics& warnings) {
  const auto [split, dataset, skipped] = choose_samples(source, session, options, warnings);
  ClassedImages images{.skipped = skipped,
                       .classes = {dataset.names},
                       .scope = {std::string(describe(dataset.format)), split}};
  for (const project::Sample& sample : dataset.samples) {
    images.add({sample.image}, sample.objects.front().class_id, is_for_training(sample));
  }
  return images;
}

/// A list has no file of labels. Its folders are its classes if any is one of the model's, and
/// otherwise the model's names are sought in its paths.
data::ClassLabels labels_of_list(const ModelSpec& model, const std::filesystem::path& list,
                                 NamedClasses& classes) {
  std::set<std::string> folders;
  for (const std::string& line : data::read_list_text(list).lines) {
    if (!line.empty()) folders.insert(plain_path(line).parent_path().filename());
  }
  classes.names.assign(folders.begin(), folders.end());
  const std::vector<int> ids = match_names(classes.names, model.classes.names);
  const bool has_class_folders = std::ranges::count(ids, no_match) < std::ssize(ids);
  if (!has_class_folders) classes.names = model.classes.names;
  return {"the model's names", classes.names, has_class_folders ? nullptr : tree_of(model.network),
          model.preprocessing.images};
}

data::ClassLabels labels_of_data_file(const ModelSpec& model, const darknet::Section& data,
                                      NamedClasses& classes, Diagnostics& warnings) {
  // The data may have other classes than the model, and more.
  Diagnostics misfits;
  data::ClassLabels labels = data::read_class_labels(data, engine::darknet_model(model), misfits);
  if (!labels.tree) labels.labels = TextFile::read(labels.file, "a file of class labels").lines;
  classes.names = labels.labels;
  if (const auto file = data.file("names")) {
    classes.names = darknet::read_names(*file, static_cast<int>(labels.labels.size()),
                                        labels.tree ? misfits : warnings);
  } else {
    // Labels such as n01440764 or /3/ are no names.
    const std::vector<int> ids = match_names(classes.names, model.classes.names);
    classes.has_names = std::ranges::count(ids, no_match) < std::ssize(ids) ||
                        std::ssize(ids) < model.network.classes();
  }
  return labels;
}

ClassedImages read_class_lists(const engine::Session& session, const Source& source, Split split,
                               Diagnostics& warnings) {
  const ChosenLists chosen = choose_lists(source, split);
  const bool is_list = source.kind == Source::Kind::list;
  ClassedImages images{.scope = {is_list ? "a list of images" : "Darknet's lists", chosen.split}};
  const data::ClassLabels labels =
      is_list ? labels_of_list(session.model(), source.path, images.classes)
              : labels_of_data_file(session.model(), source.data, images.classes, warnings);
  SeenImages seen;
  for (const score::TestFiles& files : chosen.lists) {
    const data::ClassificationSet part =
        read_classification_set(files.list, labels, session.threads(), warnings);
    const std::vector<bool> is_training =
        find_training_images(part.list, source.data, "data/train.list", session.threads());
    const auto class_of = [&](std::size_t index) { return std::to_string(part.class_ids[index]); };
    seen.begin_list();
    for (const std::size_t index : distinct_images(part.list, class_of, warnings)) {
      const data::ListedImage& image = part.list.images[index];
      if (seen.is_new(image.path)) {
        images.add({image.path}, part.class_ids[index], is_training[index]);
      }
    }
    images.skipped += part.list.distinct_skipped;
  }
  return images;
}

/// The images of the classes that the model has, with its numbers and names.
ClassedImages with_model_classes(const ClassedImages& read, const ModelSpec& model,
                                 const Source& source, Diagnostics& warnings) {
  std::vector<std::int64_t> counts(read.classes.names.size());
  for (const int id : read.set.class_ids) ++counts[id];
  const NamedClasses own{model.classes.names, !model.classes.are_numbers};
  const Matching matching =
      match_classes(read.classes, own, counts, "image", {source.path}, warnings);
  const bool takes_names = !own.has_names && !matching.pairing.is_by_name &&
                           read.classes.names.size() == own.names.size();
  ClassedImages kept{.skipped = read.skipped,
                     .classes = takes_names ? read.classes : own,
                     .scope = {read.scope.layout, read.scope.split, matching.pairing}};
  kept.set.list.options = model.preprocessing.images;
  for (std::size_t index = 0; index < read.set.class_ids.size(); ++index) {
    const int id = matching.model_ids[read.set.class_ids[index]];
    if (id != no_match) kept.add(read.set.list.images[index], id, read.is_trained_on[index]);
  }
  return kept;
}

std::vector<float> scores_of_image(engine::Session& session, const Image& image, Fit fit,
                                   const std::vector<bool>& is_leaf) {
  session.reset_state();
  session.run(image, fit);
  std::vector<float> scores = session.scores();
  if (const auto tree = tree_of(session.model().network)) tree->make_absolute(scores);
  for (std::size_t id = 0; id < is_leaf.size(); ++id) scores[id] = is_leaf[id] ? scores[id] : 0;
  return scores;
}

std::string describe_view(const ModelSpec& model, Fit fit) {
  fit = model.resolve(fit);
  return fmt::format("top-1 and top-{} among all {} of the model, on {}", top_count,
                     counted(model.network.classes(), "class"),
                     fit == Fit::centre_crop ? "each image's centre crop"
                     : fit == Fit::letterbox ? "letterboxed images"
                                             : "stretched images");
}

/// `classes` have counts in place of shares.
ClassifierEvaluation accuracy_of(const std::map<int, ClassAccuracy>& classes,
                                 const ClassifierResult& result) {
  ClassifierEvaluation total{.images = result.coverage.scored,
                             .listed_images = result.coverage.listed(),
                             .training_images = result.coverage.trained_on,
                             .split = result.scope.split,
                             .unmatched_classes = unmatched_names(result.scope.classes)};
  for (const auto& [id, one] : classes) {
    total.top1 += one.top1;
    total.top5 += one.top5;
    const auto images = static_cast<double>(one.images);
    total.classes.push_back(
        {id, result.names[id], one.images, one.top1 / images, one.top5 / images});
  }
  total.top1 /= static_cast<double>(total.images);
  total.top5 /= static_cast<double>(total.images);
  return total;
}

}  // namespace

ClassifierResult score_classifier(engine::Session& session, const Request& request) {
  const ModelSpec& model = session.model();
  const EvaluateOptions& options = request.options;
  model.require_classifier();
  check_options(model, options);
  std::vector<bool> is_leaf;
  const ClassedImages images = with_summary(options.on_warning, [&](Diagnostics& warnings) {
    const Source source = Source::find(request.data, options, warnings);
    const ClassedImages read = source.is_listed()
                                   ? read_class_lists(session, source, options.split, warnings)
                                   : read_class_folders(session, source, options, warnings);
    Diagnostics misfits;
    is_leaf = score::read_leaves(
        source.data,
        source.data.find("leaves")
            ? data::read_class_labels(source.data, engine::darknet_model(model), misfits)
            : data::ClassLabels{.tree = tree_of(model.network)});
    return with_model_classes(read, model, source, warnings);
  });

  const data::ImageList& list = images.set.list;
  ClassifierResult result{.scope = images.scope,
                          .protocol = describe_view(model, options.fit),
                          .names = images.classes.names,
                          .image_options = list.options};
  std::map<int, ClassAccuracy> classes;
  const auto score_image = [&](std::size_t index, const Image& image) {
    if (options.on_progress) options.on_progress(index, list.images.size());
    const std::vector<float> scores = scores_of_image(session, image, options.fit, is_leaf);
    const int truth = images.set.class_ids[index];
    const int rank = score::rank_of(truth, scores);
    ClassAccuracy& own = classes[truth];
    ++own.images;
    own.top1 += rank == 0 ? 1 : 0;
    own.top5 += rank < top_count ? 1 : 0;
    ++result.coverage.scored;
    result.coverage.trained_on += images.is_trained_on[index] ? 1 : 0;
    const auto best = std::ranges::max_element(scores);
    result.answers.push_back({list.images[index].path, truth,
                              static_cast<int>(best - scores.begin()), *best, scores[truth]});
    return true;
  };
  if (request.on_start) request.on_start(list.images.size());
  result.coverage.skipped =
      images.skipped + with_summary(options.on_warning, [&](Diagnostics& warnings) {
        return score::for_each_image(list, session.threads(), warnings, score_image);
      });
  if (result.coverage.scored == 0) {
    fail_at({request.data}, "none of the images can be decoded; copy them again");
  }
  result.evaluation = accuracy_of(classes, result);
  return result;
}

}  // namespace gloam::validate
