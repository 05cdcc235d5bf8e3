#include "engine/decode.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gloam::engine {
namespace {

void softmax(std::span<float> values) {
  std::ranges::transform(values, values.begin(), Softmax(values));
}

/// pjreddie's walk down the tree. It multiplies probabilities that are already absolute, which
/// stops it early; his published threshold of 0.5 is tuned to that.
int descend(const Tree& tree, std::span<const float> probabilities, float threshold) {
  int accepted = Tree::none;
  float product = 1;
  for (int group = 0; group != Tree::none; group = tree.child_groups[accepted]) {
    const auto siblings = probabilities.subspan(tree.groups[group].first, tree.groups[group].size);
    const auto best = static_cast<int>(&*std::ranges::max_element(siblings) - probabilities.data());
    product *= probabilities[best];
    if (!(product > threshold)) return accepted == Tree::none ? best : accepted;
    accepted = best;
  }
  return accepted;
}

bool are_finite(const float* values, int count) {
  return std::all_of(values, values + count, [](float x) { return std::isfinite(x); });
}

void add_score(Candidates& candidates, int class_id, float score, float threshold) {
  if (!(score > threshold)) return;
  candidates.scores.push_back({static_cast<int>(candidates.proposals.size()), class_id, score});
}

/// Whether scores wait for the next proposal.
bool has_new_scores(const Candidates& candidates) {
  return !candidates.scores.empty() &&
         candidates.scores.back().proposal == std::ssize(candidates.proposals);
}

/// Whether a box's objectness must pass the threshold as well as its scores. AlexeyAB's [region]
/// tests only the scores, which without a softmax may be the larger.
bool is_gated(const Head& head) {
  return head.kind != Head::Kind::region || head.class_scores != Head::Classes::raw;
}

/// A raw entry at or below this cannot pass the threshold. It is a little low, so that rounding
/// cannot reject what the exact test would pass.
float hopeless_entry(const Head& head, float threshold) {
  return head.new_coords ? threshold : std::log(threshold / (1 - threshold)) - 0.01F;
}

/// Whether one of a box's entries is not finite, which it also records.
bool has_overflowed(const Head& head, const float* raw, Candidates& candidates) {
  if (are_finite(raw, head.entries())) return false;
  candidates.has_overflowed = true;
  return true;
}

/// For the heads with anchors.
class Decoder {
 public:
  Decoder(const Head& head, const Shape& grid, const DecodeOptions& options, Candidates& candidates)
      : head_(head),
        coder_(head, grid),
        options_(options),
        candidates_(candidates),
        hopeless_(hopeless_entry(head, options.score)) {}

  void decode_box(const float* raw, const Place& place) {
    if (is_hopeless(raw) || has_overflowed(head_, raw, candidates_)) return;
    activate(raw, hopeless_, box_);
    propose(box_, place);
  }

  void decode_mean(const float* raw, const float* mirrored, const Place& place) {
    if (is_hopeless(raw) && is_hopeless(mirrored)) return;
    if (has_overflowed(head_, raw, candidates_)) return;
    if (has_overflowed(head_, mirrored, candidates_)) return;
    activate(raw, -INFINITY, box_);
    activate(mirrored, -INFINITY, mirrored_);
    mirrored_.coordinates[0] = 1 - mirrored_.coordinates[0];
    const auto mean = [](float a, float b) { return std::midpoint(a, b); };
    std::ranges::transform(box_.coordinates, mirrored_.coordinates, box_.coordinates.begin(), mean);
    std::ranges::transform(box_.classes, mirrored_.classes, box_.classes.begin(), mean);
    box_.objectness = mean(box_.objectness, mirrored_.objectness);
    propose(box_, place);
  }

 private:
  struct Activated {
    Coordinates coordinates{};
    float objectness = 0;
    float certainty = 1;         ///< One less the mean of [Gaussian_yolo]'s uncertainties.
    std::vector<float> classes;  ///< In a tree, each is relative to its group.
  };

  bool is_hopeless(const float* raw) const {
    return is_gated(head_) && !head_.background && raw[head_.coords] <= hopeless_;
  }

  /// A logistic class whose entry is not above `negligible` gets 0.
  void activate(const float* raw, float negligible, Activated& box) const {
    box.coordinates = coder_.coordinates(raw);
    box.objectness = head_.background ? 1 : coder_.squashed(raw[head_.coords]);
    if (head_.kind == Head::Kind::gaussian_yolo) {
      box.certainty =
          1 - (logistic(raw[1]) + logistic(raw[3]) + logistic(raw[5]) + logistic(raw[7])) / 4;
    }

    std::vector<float>& classes = box.classes;
    classes.assign(raw + head_.coords + 1, raw + head_.entries());
    if (head_.tree) {
      for (const auto& [first, size] : head_.tree->groups) {
        softmax(std::span(classes).subspan(first, size));
      }
    } else if (head_.class_scores == Head::Classes::softmax) {
      const float* const first = raw + head_.coords + (head_.background ? 0 : 1);
      std::ranges::transform(classes, classes.begin(), Softmax({first, raw + head_.entries()}));
    } else if (head_.class_scores == Head::Classes::logistic) {
      for (float& entry : classes) entry = entry > negligible ? logistic(entry) : 0;
    }
  }

  void propose(Activated& box, const Place& place) {
    if (is_gated(head_) && !(box.objectness > options_.score)) return;
    if (box.objectness < head_.least_objectness) return;
    if (head_.tree) head_.tree->make_absolute(box.classes);
    const std::span<const int> map = options_.class_map;
    if (options_.is_classless) {
      score(0, box.objectness);
    } else if (head_.tree && map.empty()) {
      score_tree(box.classes, box.objectness);
    } else {
      const int classes = map.empty() ? head_.classes : static_cast<int>(map.size());
      for (int id = 0; id < classes; ++id) {
        score(id, box.objectness * box.classes[map.empty() ? id : map[id]] * box.certainty);
      }
    }
    if (!has_new_scores(candidates_) && !options_.keeps_unscored) return;
    candidates_.proposals.push_back({coder_.box(box.coordinates, place), box.objectness});
  }

  void score_tree(std::span<const float> probabilities, float objectness) {
    if (head_.class_scores == Head::Classes::tree_descent) {
      score(descend(*head_.tree, probabilities, options_.hierarchy), objectness);
    } else {
      int id = head_.classes - 1;
      while (id >= 0 && !(probabilities[id] > 0.5F)) --id;
      if (id >= 0) score(id, probabilities[id]);
    }
  }

  void score(int class_id, float value) { add_score(candidates_, class_id, value, options_.score); }

  const Head& head_;
  BoxCoder coder_;
  DecodeOptions options_;
  Candidates& candidates_;
  float hopeless_;
  Activated box_;
  Activated mirrored_;
};

/// [detection] has no logistic, so not even a low confidence rules out a score.
void decode_cell_vector(const Head& head, const float* raw, const DecodeOptions& options,
                        Candidates& candidates) {
  const CellVector layout(head);
  if (!are_finite(raw, layout.size())) {
    candidates.has_overflowed = true;
    return;
  }
  std::vector<float> classes(head.classes);
  for_each_place({.h = head.side, .w = head.side}, head, [&](const Place& place) {
    if (place.anchor == 0) layout.read_classes(raw, place, classes);
    const float confidence = raw[layout.confidence_at(place)];
    if (options.is_classless) {
      add_score(candidates, 0, confidence, options.score);
    } else {
      for (int id = 0; id < head.classes; ++id) {
        add_score(candidates, id, confidence * classes[id], options.score);
      }
    }
    if (has_new_scores(candidates)) {
      candidates.proposals.push_back({layout.box(raw, place), confidence});
    }
  });
}

/// For [anchor_free], nearly all of whose cells are ruled out by one look at their entries.
class CellDecoder {
 public:
  CellDecoder(const Head& head, const Shape& grid, const DecodeOptions& options,
              Candidates& candidates)
      : head_(head),
        coder_(head, grid),
        options_(options),
        candidates_(candidates),
        hopeless_(hopeless_entry(head, options.score)) {}

  void decode_box(const float* raw, const Place& place) {
    const std::span classes(raw + head_.entries() - head_.classes, head_.classes);
    if (are_hopeless(head_.has_objectness ? std::span(raw + head_.coords, 1) : classes)) return;
    if (has_overflowed(head_, raw, candidates_)) return;
    const float gate = head_.has_objectness ? logistic(raw[head_.coords]) : 1;
    const float objectness = head_.has_objectness ? gate : logistic(std::ranges::max(classes));
    if (!(objectness > options_.score)) return;
    if (options_.is_classless) add_score(candidates_, 0, objectness, options_.score);
    for (int id = 0; id < head_.classes && !options_.is_classless; ++id) {
      if (classes[id] <= hopeless_) continue;
      add_score(candidates_, id, gate * logistic(classes[id]), options_.score);
    }
    if (!has_new_scores(candidates_) && !options_.keeps_unscored) return;
    candidates_.proposals.push_back({coder_.decode(raw, place), objectness});
  }

 private:
  /// It counts, and does not stop early, so that the compiler uses vectors. A NaN is not hopeless.
  bool are_hopeless(std::span<const float> entries) const {
    int count = 0;
    for (const float entry : entries) count += entry <= hopeless_ ? 1 : 0;
    return count == std::ssize(entries);
  }

  const Head& head_;
  BoxCoder coder_;
  DecodeOptions options_;
  Candidates& candidates_;
  float hopeless_;
};

const float* entries_at(const Head& head, const ConstView& raw, int sample, const Place& place) {
  return raw.pixel(sample, place.row, place.column) + place.anchor * head.entries();
}

}  // namespace

float BoxCoder::growth(float entry) const {
  if (head_.new_coords) return 4 * squashed(entry) * squashed(entry);
  return std::exp(std::min(entry, 30.0F));  // the cap keeps areas, and so IoUs, finite
}

Coordinates BoxCoder::coordinates(const float* raw) const {
  const int stride = head_.coordinate_stride();
  const auto within_cell = [&](float entry) {
    return head_.scale_xy * squashed(entry) - (head_.scale_xy - 1) / 2;
  };
  return {within_cell(raw[0]), within_cell(raw[stride]), raw[2 * stride], raw[3 * stride]};
}

RelativeBox BoxCoder::box(const Coordinates& values, const Place& place) const {
  const auto [x, y, w, h] = values;
  const float width = growth(w) * head_.anchors[place.anchor].width;
  const float height = growth(h) * head_.anchors[place.anchor].height;
  return {(place.column + x) / grid_.w - head_.point_shift * width,
          (place.row + y) / grid_.h - head_.point_shift * height, width, height};
}

float BoxCoder::distance(const float* raw, int side) const {
  const int bins = head_.coords / 4;
  if (bins == 1) return std::clamp(raw[side], -1e6F, 1e6F);  // the cap keeps areas finite
  const std::span logits(raw + side * bins, bins);
  const Softmax shares(logits);
  float mean = 0;
  for (int bin = 1; bin < bins; ++bin) mean += static_cast<float>(bin) * shares(logits[bin]);
  return mean;
}

RelativeBox BoxCoder::decode(const float* raw, const Place& place) const {
  if (head_.kind != Head::Kind::anchor_free) return box(coordinates(raw), place);
  if (!head_.gives_distances) return box({raw[0], raw[1], raw[2], raw[3]}, place);
  const auto [left, top, right, bottom] =
      Coordinates{distance(raw, 0), distance(raw, 1), distance(raw, 2), distance(raw, 3)};
  const auto [across, down] = head_.anchors.front();
  return {(static_cast<float>(place.column) + (1 + right - left) / 2) * across,
          (static_cast<float>(place.row) + (1 + bottom - top) / 2) * down, (left + right) * across,
          (top + bottom) * down};
}

Coordinates BoxCoder::encode(const RelativeBox& box, const Place& place) const {
  const auto entry = [&](float growth) {
    return head_.new_coords ? std::sqrt(growth / 4) : std::log(growth);
  };
  return {(box.x + head_.point_shift * box.width) * grid_.w - place.column,
          (box.y + head_.point_shift * box.height) * grid_.h - place.row,
          entry(box.width / head_.anchors[place.anchor].width),
          entry(box.height / head_.anchors[place.anchor].height)};
}

Place BoxCoder::place_of(const RelativeBox& box) const {
  return {.row = cell_at(box.y + head_.point_shift * box.height, grid_.h),
          .column = cell_at(box.x + head_.point_shift * box.width, grid_.w)};
}

int cell_at(float position, int cells) {
  return std::min(static_cast<int>(std::clamp(position, 0.0F, 1.0F) * cells), cells - 1);
}

void CellVector::read_classes(const float* raw, const Place& place,
                              std::span<float> classes) const {
  const std::span entries(raw + classes_at(place), head_.classes);
  if (head_.class_scores == Head::Classes::softmax) {
    std::ranges::transform(entries, classes.begin(), Softmax(entries));
  } else {
    std::ranges::copy(entries, classes.begin());
  }
}

RelativeBox CellVector::box(const float* raw, const Place& place) const {
  // The cap keeps areas, and so IoUs, finite.
  const auto entry = [&](int i) { return std::clamp(raw[coordinates_at(place) + i], -1e6F, 1e6F); };
  const auto extent = [&](int i) { return head_.squares_sizes ? entry(i) * entry(i) : entry(i); };
  return {(place.column + entry(0)) / head_.side, (place.row + entry(1)) / head_.side, extent(2),
          extent(3)};
}

Coordinates CellVector::encode(const RelativeBox& box, const Place& place) const {
  const auto entry = [&](float extent) { return head_.squares_sizes ? std::sqrt(extent) : extent; };
  return {box.x * head_.side - place.column, box.y * head_.side - place.row, entry(box.width),
          entry(box.height)};
}

void decode(const Head& head, const ConstView& raw, int sample, const DecodeOptions& options,
            Candidates& candidates) {
  if (head.kind == Head::Kind::detection) {
    decode_cell_vector(head, raw.pixel(sample, 0, 0), options, candidates);
    return;
  }
  const auto decode_with = [&](auto decoder) {
    for_each_place(raw.shape, head, [&](const Place& place) {
      decoder.decode_box(entries_at(head, raw, sample, place), place);
    });
  };
  if (head.kind == Head::Kind::anchor_free) {
    decode_with(CellDecoder(head, raw.shape, options, candidates));
  } else {
    decode_with(Decoder(head, raw.shape, options, candidates));
  }
}

std::optional<backends::OutputFilter> output_filter_for(const Head& head, float threshold) {
  if (head.kind == Head::Kind::detection || head.background || !is_gated(head) ||
      !head.has_objectness) {
    return std::nullopt;
  }
  return backends::OutputFilter{head.entries(), head.coords, hopeless_entry(head, threshold)};
}

bool can_mirror(const Head& head) {
  return head.kind == Head::Kind::yolo || head.kind == Head::Kind::region;
}

void decode_with_mirror(const Head& head, const ConstView& raw, const ConstView& mirrored,
                        int sample, const DecodeOptions& options, Candidates& candidates) {
  Decoder decoder(head, raw.shape, options, candidates);
  for_each_place(raw.shape, head, [&](const Place& place) {
    const Place opposite{place.row, raw.shape.w - 1 - place.column, place.anchor};
    decoder.decode_mean(entries_at(head, raw, sample, place),
                        entries_at(head, mirrored, sample, opposite), place);
  });
}

}  // namespace gloam::engine
