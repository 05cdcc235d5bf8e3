// From images to detections and to classes: the one path that every front end and all scoring take.

#include <algorithm>
#include <functional>

#include "engine/class_choice.h"
#include "engine/session.h"

namespace gloam::engine {
namespace {

/// Leaves the scores that are to be reported, best first.
void select_boxes(Candidates& found, const ModelSpec& model, const BoxSearch& search,
                  const ImageView& image) {
  const float asked = search.detect.nms_threshold;
  const float threshold = search.detect.agnostic_nms ? asked : model.selection.nms_threshold(asked);
  if (search.is_classless) return suppress_by_objectness(found, threshold);
  // Before suppression, so that a class that is not reported removes none that is.
  const std::vector<int>& wanted = search.detect.classes;
  std::erase_if(found.scores, [&](const Candidates::Score& score) {
    const int id = search.class_map.empty() ? score.class_id : search.class_map[score.class_id];
    return model.classes.is_hidden(id) ||
           (!wanted.empty() && std::ranges::find(wanted, id) == wanted.end());
  });
  const auto suppress = search.detect.agnostic_nms ? suppress_across_classes : suppress_per_class;
  const float distance_power = model.selection.nms_distance_power;
  if (!search.in_pixels) return suppress(found, threshold, distance_power);

  // Only the ratio of the sides matters, and suppression is fastest within the unit square.
  const auto longer = static_cast<float>(std::max(image.width, image.height));
  const float across = static_cast<float>(image.width) / longer;
  const float down = static_cast<float>(image.height) / longer;
  std::vector<Candidates::Proposal> in_fractions = found.proposals;
  for (auto& [box, objectness] : found.proposals) {
    box = {box.x * across, box.y * down, box.width * across, box.height * down};
  }
  suppress(found, threshold, distance_power);
  found.proposals = std::move(in_fractions);
}

RelativeBox clipped_to_image(const RelativeBox& box) {
  const float left = std::clamp(box.x - box.width / 2, 0.0F, 1.0F);
  const float right = std::clamp(box.x + box.width / 2, left, 1.0F);
  const float top = std::clamp(box.y - box.height / 2, 0.0F, 1.0F);
  const float bottom = std::clamp(box.y + box.height / 2, top, 1.0F);
  return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
}

std::string name_of_class(const ModelSpec& model, int class_id) {
  const std::vector<std::string>& names = model.classes.names;
  return class_id < std::ssize(names) ? names[class_id] : std::to_string(class_id);
}

std::vector<Detection> to_detections(const Candidates& found, const ModelSpec& model,
                                     const ImageView& image) {
  const auto width = static_cast<float>(image.width);
  const auto height = static_cast<float>(image.height);
  std::vector<Detection> detections;
  detections.reserve(found.scores.size());
  for (const auto& [proposal, class_id, score] : found.scores) {
    const auto& [box, objectness] = found.proposals[proposal];
    const Box in_pixels{(box.x - box.width / 2) * width, (box.y - box.height / 2) * height,
                        box.width * width, box.height * height};
    detections.push_back({class_id, name_of_class(model, class_id), score, in_pixels, objectness});
  }
  return detections;
}

std::vector<Prediction> best_classes(std::vector<float> scores, const ModelSpec& model, int top) {
  if (const auto& tree = model.network.tree; tree && tree->size() == std::ssize(scores)) {
    tree->make_absolute(scores);
    for (const int parent : tree->parents) {
      if (parent != Tree::none && !model.selection.reports_inner_classes) scores[parent] = 0;
    }
  }
  std::vector<int> ranked;
  for (int id = 0; id < std::ssize(scores); ++id) {
    if (!model.classes.is_hidden(id)) ranked.push_back(id);
  }
  std::ranges::stable_sort(ranked, std::greater{}, [&](int id) { return scores[id]; });
  ranked.resize(std::min<std::size_t>(ranked.size(), top));

  std::vector<Prediction> predictions;
  predictions.reserve(ranked.size());
  for (const int id : ranked) predictions.push_back({id, name_of_class(model, id), scores[id]});
  return predictions;
}

}  // namespace

/// Each box is the mean with its twin in the mirrored image. So even a box that is hopeless in one
/// of the two counts, and a device must send all.
Candidates Session::propose_with_mirror(ImageView image, Fit fit, const DecodeOptions& options) {
  const std::vector<Head>& heads = model_->network.heads;
  if (const auto head = std::ranges::find_if_not(heads, can_mirror); head != heads.end()) {
    const Layer& layer = model_->network.layers[head->layer];
    fail_at(layer.where,
            "[{}] cannot be averaged with a mirrored image; only [yolo] and [region] can, so do "
            "without the mirror",
            layer.type);
  }
  run(image, fit, Facing::mirrored);
  std::vector<Buffer> mirrored;
  for (int head = 0; head < std::ssize(heads); ++head) {
    const ConstView raw = result(head);
    float* next = mirrored.emplace_back(raw.shape.size()).data();
    for (int y = 0; y < raw.shape.h; ++y) {
      for (int x = 0; x < raw.shape.w; ++x) {
        next = std::copy_n(raw.pixel(0, y, x), raw.shape.c, next);
      }
    }
  }

  const Framing framing = run(image, fit);
  Candidates found;
  for (int head = 0; head < std::ssize(heads); ++head) {
    const ConstView raw = result(head);
    const ConstView twin{Layout::channels_last(raw.shape, raw.shape.c), mirrored[head].data()};
    decode_with_mirror(heads[head], raw, twin, 0, options, found);
  }
  finish_decoding(found, framing);
  return found;
}

template <class Take>
void Session::search_images(std::span<const ImageView> images, const BoxSearch& search,
                            const Take& take) {
  const DetectOptions& options = search.detect;
  model_->require_detector();
  require_fraction(options.threshold, "threshold");
  require_fraction(options.nms_threshold, "NMS threshold");
  require_fraction(options.hierarchy_threshold, "hierarchy threshold");
  for (const int id : options.classes) require_class(*model_, id);
  const DecodeOptions decoding{options.threshold, options.hierarchy_threshold, search.class_map,
                               search.is_classless};
  while (!images.empty()) {
    const auto batch = images.first(options.mirror ? 1 : next_batch(images.size()));
    images = images.subspan(batch.size());
    if (!options.keeps_state) reset_image_state();
    if (!options.mirror) run_images(batch, options.fit, Facing::as_given, options.threshold);
    for (int sample = 0; sample < std::ssize(batch); ++sample) {
      const ImageView& image = batch[sample];
      // Suppression comes after this, because the distance of two boxes depends on the framing.
      Candidates found = options.mirror ? propose_with_mirror(image, options.fit, decoding)
                                        : decode(sample, decoding, framing_of(image, options.fit));
      select_boxes(found, *model_, search, image);
      if (const int most = model_->selection.most_detections;
          most > 0 && std::ssize(found.scores) > most) {
        found.scores.resize(most);
      }
      take(image, found);
    }
  }
}

std::vector<ScoredBox> Session::find_boxes(ImageView image, const BoxSearch& search) {
  std::vector<ScoredBox> boxes;
  search_images({&image, 1}, search, [&](const ImageView&, const Candidates& found) {
    boxes.reserve(found.scores.size());
    for (const auto& [proposal, class_id, score] : found.scores) {
      const RelativeBox& box = found.proposals[proposal].box;
      boxes.push_back({search.in_pixels ? clipped_to_image(box) : box, class_id, score});
    }
  });
  return boxes;
}

std::vector<Detection> Session::detect(ImageView image, const DetectOptions& options) {
  std::vector<Detection> detections;
  search_images({&image, 1}, {options}, [&](const ImageView&, const Candidates& found) {
    detections = to_detections(found, *model_, image);
  });
  return detections;
}

std::vector<std::vector<Detection>> Session::detect(std::span<const ImageView> images,
                                                    const DetectOptions& options) {
  std::vector<std::vector<Detection>> results;
  results.reserve(images.size());
  search_images(images, {options}, [&](const ImageView& image, const Candidates& found) {
    results.push_back(to_detections(found, *model_, image));
  });
  return results;
}

std::vector<Prediction> Session::classify(ImageView image, const ClassifyOptions& options) {
  return std::move(classify(std::span<const ImageView>(&image, 1), options).front());
}

std::vector<std::vector<Prediction>> Session::classify(std::span<const ImageView> images,
                                                       const ClassifyOptions& options) {
  model_->require_classifier();
  if (options.top < 1) fail("top is {}, but must be at least 1", options.top);
  std::vector<std::vector<Prediction>> results;
  results.reserve(images.size());
  while (!images.empty()) {
    const auto batch = images.first(next_batch(images.size()));
    images = images.subspan(batch.size());
    if (!options.keeps_state) reset_image_state();
    run_images(batch, options.fit);
    for (int sample = 0; sample < std::ssize(batch); ++sample) {
      results.push_back(best_classes(scores(sample), *model_, options.top));
    }
  }
  return results;
}

}  // namespace gloam::engine
