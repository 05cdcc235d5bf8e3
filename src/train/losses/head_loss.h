#pragma once

#include <map>

#include "engine/decode.h"
#include "train/losses/loss_layer.h"

namespace gloam::train {

/// One predicted box while its δ is worked out.
struct Slot : Assignment {
  const float* raw = nullptr;
  float* delta = nullptr;
  /// Few boxes have a δ for their classes, and nobody needs to look at the others' zeros.
  bool has_class_delta = false;
};

/// Records a HeadWorking while a loss goes through one sample.
class Witness {
 public:
  Witness(std::span<const Object> objects, std::span<const Slot> watched_slots);

  void note_box(const Slot& slot, std::string_view option, const engine::Coordinates& targets);
  void note_objectness(const Slot& slot, std::string_view option, float target);
  HeadWorking::Choice& choice_for(const Object& object) {
    return working_.choices[&object - objects_.data()];
  }
  void end_pass(std::span<const Slot> slots, int entries);

  HeadWorking take() { return std::move(working_); }

 private:
  std::span<const Object> objects_;
  /// By the slots' δ, which are in the order of the slots.
  std::map<const float*, HeadWorking::Stage> stages_;
  HeadWorking working_;
};

/// Some rows of one sample of a head. An object only ever changes the δ of its own cell, so a block
/// goes through all of a loss's passes at once, while it is in the cache. Each thread has one, and
/// moves it about without allocating.
class alignas(64) RowBlock {
 public:
  struct Size {
    int rows;
    std::size_t objects;
  };

  struct Match {
    float iou = 0;
    const Object* object = nullptr;
  };

  /// `least_iou` is the lowest that matters: `best_match` may miss one that is not above it.
  RowBlock(const Head& head, const ConstView& input, const View& delta, const Size& capacity,
           float least_iou);

  /// Moves to these rows and zeroes their δ.
  void start(int sample, int first_row, std::span<const Object> objects);

  const engine::BoxCoder& coder() const { return coder_; }
  std::span<const Object> objects() const { return objects_; }
  std::span<Slot> slots() { return slots_; }
  /// The slots of the cell that should predict the box, one for each anchor; none if that cell is
  /// in another block.
  std::span<Slot> slots_for(const engine::RelativeBox& box);

  engine::RelativeBox prediction(const Slot& slot) const {
    return coder_.box(coder_.coordinates(slot.raw), slot.place);
  }
  /// The first of the objects that the slot's prediction overlaps best.
  Match best_match(const Slot& slot) const;

  /// Null in training.
  Witness* witness() const { return witness_; }
  void set_witness(Witness& witness) { witness_ = &witness; }
  void end_pass() const {
    if (witness_) witness_->end_pass(slots_, head_.entries());
  }

  Tally& tally() { return tally_; }
  /// Adds δ² as it now stands to the tally.
  void tally_squares();

 private:
  /// An object, and the columns from which a box may overlap it well enough.
  struct Neighbour {
    const Object* object;
    int first_column;
    int last_column;
  };

  void find_neighbours();
  bool is_centred_near_cell(const Slot& slot) const;

  const Head& head_;
  engine::BoxCoder coder_;
  ConstView input_;
  View delta_;
  int most_rows_;
  float least_iou_;

  int first_row_ = 0;
  int end_row_ = 0;
  std::span<const Object> objects_;
  std::vector<Slot> slots_;
  std::vector<Neighbour> neighbours_;
  Tally tally_;
  Witness* witness_ = nullptr;
};

/// What the losses of heads with anchors share: checking the truth, and spreading blocks over
/// threads.
class HeadLoss : public Loss {
 public:
  LossReport evaluate(const ConstView& input, const Truth& truth, const Progress& progress,
                      const View& delta, ThreadPool& pool) const final;
  std::vector<Assignment> assignments(const ConstView& input, const Truth& truth,
                                      const Progress& progress) const final;
  HeadWorking working(const ConstView& input, const std::vector<Object>& objects,
                      const Progress& progress, const engine::Place& cell) const final;

 protected:
  explicit HeadLoss(const LossLayer& layer);

  const Head& head() const { return head_; }
  int class_of(const Object& object) const { return rules_.class_of(object); }

 private:
  virtual int rows_per_block(const Shape& grid) const = 0;
  /// A box's best IoU plays no part unless it is above this.
  virtual float least_iou() const = 0;
  /// Fills in the block's δ, slots and tally. It must not throw.
  virtual void train(RowBlock& block, const Progress& progress) const = 0;
  virtual LossReport report(const Tally& tally) const { return tally.report(); }

  Head head_;
  ObjectRules rules_;
};

/// AlexeyAB's focal loss is −½(1 − p)² ln p of the true class's probability. Its δ is this many
/// times the cross-entropy's.
float focal_factor(float probability);

/// Which of the head's own anchors fits the box's shape better than all others, those of other
/// heads included; none if the best is another head's.
std::optional<int> best_anchor(const Head& head, const engine::RelativeBox& box);

/// AlexeyAB's family of IoU measures.
enum class IouKind { iou, giou, diou, ciou };

/// The measure itself, by which `iou_thresh` picks anchors.
float overlap_measure(IouKind kind, const engine::RelativeBox& a, const engine::RelativeBox& b);

/// The direction in which AlexeyAB's fork moves a box's x, y, width and height. It is not quite the
/// measure's gradient, but the published rates and normalizers are tuned to it.
engine::Coordinates iou_delta(IouKind kind, const engine::RelativeBox& box,
                              const engine::RelativeBox& truth);

}  // namespace gloam::train
