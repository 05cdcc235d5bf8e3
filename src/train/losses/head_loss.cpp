#include "train/losses/head_loss.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gloam::train {
namespace {

ObjectRules rules_of(const darknet::Section& section, const Head& head) {
  const bool is_region = head.kind == Head::Kind::region;
  return {section,
          {.classes = head.classes,
           .allows_class_only = head.tree != nullptr,
           .mask_size = is_region ? head.coords - 4 : 0},
          darknet::read_class_map(section, head.classes)};
}

/// Inference runs without an anchor that no mask names, or with an empty one. But a box is given to
/// the best of all anchors, and learns the logarithm of its size over that anchor's.
void require_all_anchors(const darknet::Section& section, const Head& head) {
  const auto& anchors = head.all_anchors.empty() ? head.anchors : head.all_anchors;
  const auto is_empty = [](const auto& anchor) { return anchor.width == 0 || anchor.height == 0; };
  if (std::ranges::none_of(anchors, is_empty)) return;
  section.reject("anchors",
                 "must all be above 0 for training, with a width and a height for each of num={}; "
                 "`gloam detector calc_anchors` works them out",
                 anchors.size());
}

std::size_t most_objects(const Truth& truth) {
  std::size_t most = 0;
  for (const auto& objects : truth.objects) most = std::max(most, objects.size());
  return most;
}

}  // namespace

using engine::RelativeBox;

Witness::Witness(std::span<const Object> objects, std::span<const Slot> watched_slots)
    : objects_(objects), working_{std::vector<HeadWorking::Choice>(objects.size())} {
  for (const Slot& slot : watched_slots) stages_.try_emplace(slot.delta);
}

void Witness::note_box(const Slot& slot, std::string_view option,
                       const engine::Coordinates& targets) {
  if (!stages_.contains(slot.delta)) return;
  stages_[slot.delta].box = {option, {targets.begin(), targets.end()}};
}

void Witness::note_objectness(const Slot& slot, std::string_view option, float target) {
  if (stages_.contains(slot.delta)) stages_[slot.delta].objectness = {option, {target}};
}

void Witness::end_pass(std::span<const Slot> slots, int entries) {
  std::vector<HeadWorking::Stage>& pass = working_.passes.emplace_back();
  for (const Slot& slot : slots) {
    if (!stages_.contains(slot.delta)) continue;
    HeadWorking::Stage& stage = pass.emplace_back(std::exchange(stages_[slot.delta], {}));
    stage.assignment = static_cast<const Assignment&>(slot);
    stage.delta.assign(slot.delta, slot.delta + entries);
  }
}

RowBlock::RowBlock(const Head& head, const ConstView& input, const View& delta,
                   const Size& capacity, float least_iou)
    : head_(head),
      coder_(head, input.shape),
      input_(input),
      delta_(delta),
      most_rows_(capacity.rows),
      least_iou_(least_iou) {
  slots_.reserve(head.anchors.size() * capacity.rows * input.shape.w);
  neighbours_.reserve(capacity.objects);
}

void RowBlock::start(int sample, int first_row, std::span<const Object> objects) {
  first_row_ = first_row;
  end_row_ = std::min(first_row + most_rows_, input_.shape.h);
  objects_ = objects;
  tally_ = {};
  slots_.clear();
  for (int row = first_row_; row < end_row_; ++row) {
    for (int column = 0; column < input_.shape.w; ++column) {
      const float* const raw = input_.pixel(sample, row, column);
      float* const delta = delta_.pixel(sample, row, column);
      std::fill_n(delta, input_.shape.c, 0.0F);
      for (int anchor = 0; anchor < std::ssize(head_.anchors); ++anchor) {
        const int first = anchor * head_.entries();
        slots_.push_back({{sample, {row, column, anchor}}, raw + first, delta + first});
        // Most boxes need only this entry, and each has it in another cache line.
        __builtin_prefetch(raw + first + head_.coords, 0, 2);
      }
    }
  }
  find_neighbours();
}

/// For an IoU above t, a box's centre must be within (1 − t) / 2t of an object's sizes from that
/// object's centre, whatever its own size.
void RowBlock::find_neighbours() {
  const float reach = (1 - least_iou_) / (2 * std::max(least_iou_, 1e-9F));
  // What scale_x_y adds to a cell on each side, and a little for rounding.
  const float overhang = std::max(std::abs(head_.scale_xy) - 1, 0.0F) / 2 + 0.01F;
  const auto cells_near = [&](float centre, float size, int cells) {
    const float distance = reach * size + overhang / cells;
    return std::pair(engine::cell_at(centre - distance, cells),
                     engine::cell_at(centre + distance, cells));
  };

  neighbours_.clear();
  for (const Object& object : objects_) {
    if (object.is_class_only) continue;
    const auto [top, bottom] = cells_near(object.box.y, object.box.height, input_.shape.h);
    if (bottom < first_row_ || top >= end_row_) continue;
    const auto [left, right] = cells_near(object.box.x, object.box.width, input_.shape.w);
    neighbours_.push_back({&object, left, right});
  }
}

bool RowBlock::is_centred_near_cell(const Slot& slot) const {
  const auto is_squashed = [&](float entry) { return entry >= 0 && entry <= 1; };
  return head_.point_shift == 0 &&
         (!head_.new_coords || (is_squashed(slot.raw[0]) && is_squashed(slot.raw[1])));
}

RowBlock::Match RowBlock::best_match(const Slot& slot) const {
  Match best;
  std::optional<RelativeBox> box;
  const auto consider = [&](const Object& object) {
    if (!box) box = prediction(slot);
    const float iou = engine::iou(*box, object.box);
    if (iou > best.iou) best = {iou, &object};
  };
  if (is_centred_near_cell(slot)) {
    for (const auto& [object, first_column, last_column] : neighbours_) {
      if (slot.place.column >= first_column && slot.place.column <= last_column) consider(*object);
    }
  } else {
    std::ranges::for_each(objects_, consider);
  }
  return best;
}

std::span<Slot> RowBlock::slots_for(const RelativeBox& box) {
  const engine::Place place = coder_.place_of(box);
  if (place.row < first_row_ || place.row >= end_row_) return {};
  const int cell = (place.row - first_row_) * input_.shape.w + place.column;
  return slots().subspan(cell * head_.anchors.size(), head_.anchors.size());
}

void RowBlock::tally_squares() {
  for (const Slot& slot : slots_) {
    const int others = slot.has_class_delta ? 1 + head_.classes : 1;
    tally_.box_squares += sum_of_squares(std::span(slot.delta, head_.coords));
    tally_.other_squares += sum_of_squares(std::span(slot.delta + head_.coords, others));
  }
}

HeadLoss::HeadLoss(const LossLayer& layer)
    : Loss({layer.index, Needs::objects, layer.head().input, layer.head().input}),
      head_(layer.head()),
      rules_(rules_of(layer.section(), head_)) {
  require_all_anchors(layer.section(), head_);
}

LossReport HeadLoss::evaluate(const ConstView& input, const Truth& truth, const Progress& progress,
                              const View& delta, ThreadPool& pool) const {
  rules_.check(truth, input.shape.n);
  const RowBlock::Size size{rows_per_block(input.shape), most_objects(truth)};
  std::vector<RowBlock> blocks;
  blocks.reserve(pool.threads());
  for (int thread = 0; thread < pool.threads(); ++thread) {
    blocks.emplace_back(head_, input, delta, size, std::clamp(least_iou(), 0.0F, 1.0F));
  }

  const int blocks_per_sample = divide_up(input.shape.h, size.rows);
  std::vector<Tally> tallies(input.shape.n * blocks_per_sample);
  pool.parallel_for(static_cast<int>(tallies.size()), [&](int task, int thread) {
    RowBlock& block = blocks[thread];
    const int sample = task / blocks_per_sample;
    block.start(sample, task % blocks_per_sample * size.rows, truth.objects[sample]);
    train(block, progress);
    tallies[task] = block.tally();
  });

  Tally total;
  for (const Tally& tally : tallies) total += tally;
  return report(total);
}

std::vector<Assignment> HeadLoss::assignments(const ConstView& input, const Truth& truth,
                                              const Progress& progress) const {
  rules_.check(truth, input.shape.n);
  std::vector<float> scratch(input.shape.sample_size());
  View delta{Layout::channels_last(input.shape, input.shape.c), scratch.data()};
  delta.n_stride = 0;
  RowBlock block(head_, input, delta, {input.shape.h, most_objects(truth)}, 0);

  std::vector<Assignment> result;
  for (int sample = 0; sample < input.shape.n; ++sample) {
    block.start(sample, 0, truth.objects[sample]);
    train(block, progress);
    result.insert(result.end(), block.slots().begin(), block.slots().end());
  }
  return result;
}

HeadWorking HeadLoss::working(const ConstView& input, const std::vector<Object>& objects,
                              const Progress& progress, const engine::Place& cell) const {
  rules_.check({{&objects, 1}}, 1);
  std::vector<float> delta(input.shape.sample_size());
  RowBlock block(head_, input, {Layout::channels_last(input.shape, input.shape.c), delta.data()},
                 {input.shape.h, objects.size()}, 0);
  block.start(0, 0, objects);

  std::vector<Slot> watched;
  std::ranges::copy_if(block.slots(), std::back_inserter(watched), [&](const Slot& slot) {
    return slot.place.row == cell.row && slot.place.column == cell.column;
  });
  for (const Object& object : objects) {
    std::ranges::copy(block.slots_for(object.box), std::back_inserter(watched));
  }
  Witness witness(objects, watched);
  block.set_witness(witness);
  train(block, progress);
  return witness.take();
}

float focal_factor(float probability) {
  const float p = probability + 1e-15F;
  return (1 - p) * (1 - p - 2 * p * std::log(p)) / 2;
}

std::optional<int> best_anchor(const Head& head, const engine::RelativeBox& box) {
  const auto best = std::ranges::max_element(
      head.all_anchors, {}, [&](const auto& anchor) { return engine::shape_iou(anchor, box); });
  const auto own = std::ranges::find(head.mask, best - head.all_anchors.begin());
  if (own == head.mask.end()) return std::nullopt;
  return static_cast<int>(own - head.mask.begin());
}

}  // namespace gloam::train
