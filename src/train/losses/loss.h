#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/tensor.h"
#include "core/base/thread_pool.h"
#include "darknet/cfg.h"
#include "darknet/lower.h"
#include "engine/boxes.h"
#include "train/data/source.h"
#include "train/training.h"

/// Losses are plain functions from a tensor and the truth to Darknet's δ: the negative gradient,
/// summed over the batch. They seed the backward graph, and run on the host for every back end.
namespace gloam::train {

using data::Object;

/// Darknet's target for an entry that is not to be learned.
constexpr float masked_target = -1234;

/// Until this many samples are seen, [region] draws every box towards its anchor.
constexpr std::uint64_t region_prior_samples = 12800;

class AlignedHead;
struct Matching;

/// What one mini-batch should give.
struct Truth {
  /// For detection heads: each sample's objects.
  std::span<const std::vector<Object>> objects;
  /// For the other losses: the wanted tensor, in NCHW order.
  std::span<const float> targets;
  /// For task-aligned heads: what `match_objects` has made of the objects.
  const Matching* matching = nullptr;
};

struct Progress {
  /// Samples so far, this mini-batch included.
  std::uint64_t seen = 0;
  /// Differs for each mini-batch, and repeats in a run with the same seed.
  std::uint64_t random_seed = 0;
};

/// What a head makes of one predicted box.
struct Assignment {
  enum class Role {
    negative,
    ignored,  ///< It overlaps an object too well to be negative, but is not the one chosen for it.
    positive,
  };

  int sample = 0;
  engine::Place place;
  Role role = Role::negative;
  float objectness = 0;
  float best_iou = 0;  ///< With any of the sample's objects.
  /// The objectness's δ before objects choose their boxes, and before any logistic's derivative.
  float first_delta = 0;
};

/// How a head's loss comes to the δ of some boxes of one sample.
struct HeadWorking {
  /// The option that decided some entries' δ, and what those should be. Empty if none did.
  struct Rule {
    std::string_view option;
    std::vector<float> targets;
  };

  /// A box at the end of a pass.
  struct Stage {
    Assignment assignment;
    Rule box;
    Rule objectness;
    std::vector<float> delta;
  };

  struct Choice {
    /// With each anchor that competes for the object. For [yolo], those of every head do.
    std::vector<float> ious;
    std::vector<engine::Place> boxes;
  };

  /// For each object.
  std::vector<Choice> choices;
  /// The boxes of the watched cells: after the first pass, after the second, and as δ is sent back.
  std::vector<std::vector<Stage>> passes;
};

struct LossReport {
  /// What Darknet prints. δ is not always its gradient.
  double cost = 0;
  bool is_finite = true;  ///< Whether all of δ is.
  std::optional<HeadStatistics> head;
};

class Loss {
 public:
  enum class Needs { objects, targets };

  struct Site {
    int layer = 0;
    Needs needs = Needs::targets;
    /// The tensor that `evaluate` reads.
    graph::Value input = 0;
    /// The tensor that receives δ, which has the same shape.
    graph::Value seeded = 0;
  };

  explicit Loss(const Site& site) : site_(site) {}
  virtual ~Loss() = default;

  const Site& site() const { return site_; }

  /// Writes every element of `delta`. Both tensors are channels last, with any pixel stride. The
  /// result does not depend on the number of threads. Throws Error for a truth that is invalid.
  virtual LossReport evaluate(const ConstView& input, const Truth& truth, const Progress& progress,
                              const View& delta, ThreadPool& pool) const = 0;

  /// Whether δ is the negative gradient of some scalar, with assignments and targets held fixed.
  /// If not, finite differences cannot check it.
  virtual bool is_gradient() const = 0;

  /// Null unless the loss is task-aligned, and so needs the truth's `matching`.
  virtual const AlignedHead* aligned_head() const { return nullptr; }

  /// Every box of a detection head, by sample, row, column and anchor. Other losses have none.
  virtual std::vector<Assignment> assignments(const ConstView& /*input*/, const Truth& /*truth*/,
                                              const Progress& /*progress*/) const {
    return {};
  }

  /// For one sample of a head with anchors. It watches this cell, and that of each object.
  virtual HeadWorking working(const ConstView& /*input*/, const std::vector<Object>& /*objects*/,
                              const Progress& /*progress*/, const engine::Place& /*cell*/) const {
    return {};
  }

 private:
  Site site_;
};

using Losses = std::vector<std::shared_ptr<const Loss>>;

/// One for each layer that has a loss, in order; two may seed the same tensor. Throws Error for a
/// training option that is wrong or not supported.
Losses make_losses(const darknet::Cfg& cfg, const darknet::Conventions& conventions,
                   const Network& network);

}  // namespace gloam::train
