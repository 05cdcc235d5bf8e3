// Where a detector and the labels disagree, and how much each disagreement counts.

#include <algorithm>
#include <cmath>

#include "tools/audit/reliability.h"
#include "tools/audit/suspects.h"

namespace gloam::audit {
namespace {

using engine::RelativeBox;
using score::ScoredBox;
using score::TestImage;
using score::Truth;

/// Two boxes are of one object from this IoU on.
constexpr float matching_iou = 0.5F;
/// Below that, they may still be if one is badly placed.
constexpr float near_iou = 0.1F;
/// A model misses an object more often than it invents one, so a miss is weaker evidence.
constexpr double absence_weight = 0.6;

/// The share of `part` that lies in `whole`.
double share_within(const RelativeBox& part, const RelativeBox& whole) {
  const double overlap = iou(part, whole);
  const double area = part.width * part.height;
  return area > 0 ? overlap / (1 + overlap) * (area + whole.width * whole.height) / area : 0;
}

/// It is 0 for a tenth of the image's width and height.
double size_evidence(const RelativeBox& box) {
  return std::log(std::max(box.width * box.height, 1e-8F) * 100) / 2;
}

bool is_plain(const Truth& truth) {
  return truth.kind == Truth::Kind::plain;
}

bool covers(const Truth& truth, const ScoredBox& found) {
  return truth.kind == Truth::Kind::crowd ? share_within(found.box, truth.box) >= matching_iou
                                          : iou(truth.box, found.box) >= matching_iou;
}

/// A detection, and what the labels say of it.
struct Finding : ScoredBox {
  bool has_label = false;
  bool has_label_of_class = false;
  /// Whether a better detection is of the same object.
  bool is_runner_up = false;
};

/// The best detections on a label's box.
struct Witnesses {
  const Finding* own = nullptr;
  /// Of another class, and not accounted for by another label.
  const Finding* rival = nullptr;
  /// Of the label's class, but only near its box, and with no label.
  const Finding* near = nullptr;

  bool confirm() const { return own && (!rival || rival->score <= own->score); }
};

std::vector<Finding> findings_in(const TestImage& image) {
  // A young network proposes thousands, of which only the best can lead a ranking.
  const std::size_t count = std::min(image.detections.size(), 100 + 4 * image.truths.size());
  std::vector<Finding> findings;
  for (const ScoredBox& detection : std::span(image.detections).first(count)) {
    Finding found{detection};
    for (const Truth& truth : image.truths) {
      if (!covers(truth, found)) continue;
      found.has_label = true;
      found.has_label_of_class |= truth.class_id == found.class_id;
    }
    found.is_runner_up = std::ranges::any_of(findings, [&](const Finding& better) {
      return iou(better.box, found.box) >= matching_iou;
    });
    findings.push_back(found);
  }
  return findings;
}

Witnesses witnesses_of(const Truth& label, std::span<const Finding> findings) {
  Witnesses best;
  for (const Finding& found : findings) {
    const float overlap = iou(label.box, found.box);
    if (found.class_id != label.class_id) {
      if (!best.rival && overlap >= matching_iou && !found.has_label_of_class) best.rival = &found;
    } else if (overlap >= matching_iou) {
      if (!best.own) best.own = &found;
    } else if (!best.near && overlap >= near_iou && !found.has_label) {
      best.near = &found;
    }
  }
  return best;
}

/// What the whole data set shows of the model.
struct Record {
  /// That a detection with this score is on an object, and on one of its class.
  Reliability of_objects;
  Reliability of_classes;
  /// That the model notices an object of this size.
  Reliability of_noticing;
};

Record record_on(std::span<const TestImage> images) {
  std::vector<Trial> objects;
  std::vector<Trial> classes;
  std::vector<Trial> noticing;
  for (const TestImage& image : images) {
    const std::vector<Finding> findings = findings_in(image);
    for (const Finding& found : findings) {
      const double evidence = logit(found.score);
      if (!found.is_runner_up) objects.push_back({found.class_id, evidence, found.has_label});
      if (found.has_label) classes.push_back({found.class_id, evidence, found.has_label_of_class});
    }
    for (const Truth& label : image.truths) {
      if (!is_plain(label)) continue;
      const Witnesses seen = witnesses_of(label, findings);
      noticing.push_back({label.class_id, size_evidence(label.box), seen.own || seen.rival});
    }
  }
  return {Reliability(objects), Reliability(classes), Reliability(noticing)};
}

class ImageAudit {
 public:
  ImageAudit(const TestImage& image, std::span<const std::string> names, const Record& record,
             Ranking& ranking)
      : image_(image),
        names_(names),
        record_(record),
        ranking_(ranking),
        findings_(findings_in(image)) {}

  void run() {
    const std::size_t earlier = ranking_.suspects.size();
    for (const Truth& label : image_.truths) {
      if (is_plain(label)) examine(label);
    }
    for (const Finding& found : findings_) {
      if (found.has_label || found.is_runner_up || std::ranges::count(moved_, &found) > 0) continue;
      add(SuspectKind::missing, object_chance(found) * (1 - share_labelled(found)), nullptr,
          &found);
    }
    if (ranking_.suspects.size() == earlier) return;
    std::vector<Box>& boxes = ranking_.boxes[image_.path];
    for (const Truth& truth : image_.truths) boxes.push_back(in_pixels(truth.box));
  }

 private:
  void examine(const Truth& label) {
    const Witnesses seen = witnesses_of(label, findings_);
    const auto [own, rival, near] = seen;
    ++ranking_.labels;
    ranking_.confirmed += seen.confirm() ? 1 : 0;
    const double own_score = own ? own->score : 0;
    // How much it means that the model does not find the label's box.
    const double absence =
        absence_weight * record_.of_noticing.chance(label.class_id, size_evidence(label.box));
    const double wrong_class =
        rival ? contradiction(record_.of_classes.chance(rival->class_id, logit(rival->score)),
                              rival->score, own_score)
              : 0;
    const double misplaced =
        near ? absence * contradiction(object_chance(*near), near->score, own_score) : 0;
    const double nothing_seen =
        own || near ? 0 : absence * (1 - (rival ? object_chance(*rival) : 0));
    if (wrong_class >= std::max(misplaced, nothing_seen)) {
      add(SuspectKind::wrong_class, wrong_class, &label, rival);
    } else if (misplaced > nothing_seen) {
      if (near->score > own_score) moved_.push_back(near);
      add(SuspectKind::misplaced, misplaced, &label, near);
    } else {
      add(SuspectKind::nothing_seen, nothing_seen, &label, nullptr);
    }
  }

  double object_chance(const Finding& found) const {
    return record_.of_objects.chance(found.class_id, logit(found.score));
  }

  /// A detection within a label of its class is usually a part of that object, and one around such
  /// a label is usually a group.
  double share_labelled(const Finding& found) const {
    double most = 0;
    for (const Truth& truth : image_.truths) {
      if (truth.class_id != found.class_id) continue;
      most =
          std::max({most, share_within(found.box, truth.box), share_within(truth.box, found.box)});
    }
    return most * most;
  }

  Box in_pixels(const RelativeBox& box) const {
    const auto width = static_cast<float>(image_.width);
    const auto height = static_cast<float>(image_.height);
    return {(box.x - box.width / 2) * width, (box.y - box.height / 2) * height, box.width * width,
            box.height * height};
  }

  void add(SuspectKind kind, double suspicion, const Truth* label, const Finding* found) {
    if (suspicion < least_suspicion) return;
    Suspect suspect{kind, static_cast<float>(suspicion), image_.path};
    if (label) {
      suspect.label = names_[label->class_id];
      suspect.label_box = in_pixels(label->box);
    }
    if (found) {
      suspect.found = names_[found->class_id];
      suspect.found_box = in_pixels(found->box);
      suspect.found_score = found->score;
    }
    ranking_.suspects.push_back(std::move(suspect));
  }

  const TestImage& image_;
  std::span<const std::string> names_;
  const Record& record_;
  Ranking& ranking_;
  std::vector<Finding> findings_;
  /// Those that stand for a badly placed label, and so for no missing one.
  std::vector<const Finding*> moved_;
};

}  // namespace

Ranking find_suspects(const validate::DetectorResult& result) {
  const score::TestSet& set = result.details.set;
  Ranking ranking{.coverage = set.coverage(), .image_options = set.image_options};
  const Record record = record_on(set.images);
  for (const TestImage& image : set.images) {
    ImageAudit(image, set.classes.names, record, ranking).run();
  }
  return ranking;
}

}  // namespace gloam::audit
