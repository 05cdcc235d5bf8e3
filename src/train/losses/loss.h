#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/tensor_view.h"
#include "base/thread_pool.h"
#include "darknet/cfg.h"
#include "darknet/lower.h"
#include "vision/boxes.h"

/// Losses are plain functions from a tensor and the truth to Darknet's δ: the negative gradient,
/// summed over the batch. They seed the backward graph, and run on the host for every back end.
namespace gloam::train {

/// One labelled thing in an image.
struct Object {
  vision::RelativeBox box;
  int class_id = 0;
};

/// What one mini-batch should give.
struct Truth {
  /// For detection heads: each sample's objects.
  std::span<const std::vector<Object>> objects;
  /// For the other losses: the wanted tensor, in NCHW order.
  std::span<const float> targets;
};

struct Progress {
  /// Samples so far, this mini-batch included.
  std::uint64_t seen = 0;
  /// Differs for each mini-batch, and repeats in a run with the same seed.
  std::uint64_t random_seed = 0;
};

struct LossReport {
  /// What Darknet prints. δ is not always its gradient.
  double cost = 0;
  bool is_finite = true;  ///< Whether all of δ is.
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

 private:
  Site site_;
};

/// One for each layer that has a loss, in order. Throws Error for a training option that is wrong
/// or not supported.
std::vector<std::unique_ptr<const Loss>> make_losses(const darknet::Cfg& cfg,
                                                     const darknet::Conventions& conventions,
                                                     const darknet::Network& network);

}  // namespace gloam::train
