// From the inputs of the heads to boxes and scores.

#include <algorithm>
#include <array>
#include <numeric>

#include "onnx/module/ops.h"

namespace gloam::onnx {
namespace {

/// The same caps as the engine's, which keep areas finite.
constexpr float largest_entry = 1e6F;
constexpr float largest_log_size = 30;

Tensor capped(Builder& builder, const Tensor& x) {
  return builder.at_most(builder.at_least(x, -largest_entry), largest_entry);
}

/// Two constants for each box, `pair(row, column, anchor)`. The head must outlive the builder.
template <class Pair>
Tensor pair_for_each_box(Builder& builder, std::string_view label, const Head& head,
                         const Shape& grid, Pair pair) {
  const std::int64_t count = std::ssize(head.anchors) * grid.h * grid.w;
  return builder.deferred(label, {count, 2}, [&head, grid, pair] {
    std::vector<float> values;
    for (int cell = 0; cell < grid.h * grid.w; ++cell) {
      for (const Head::Anchor& anchor : head.anchors) {
        std::ranges::copy(pair(cell / grid.w, cell % grid.w, anchor), std::back_inserter(values));
      }
    }
    return raw_bytes<float>(values);
  });
}

/// From positions within cells to fractions of the input.
Tensor centres_on(Builder& builder, const Head& head, const Shape& grid, const Tensor& positions) {
  const Tensor cells =
      pair_for_each_box(builder, "cells", head, grid, [](int row, int column, Head::Anchor) {
        return std::array{static_cast<float>(column), static_cast<float>(row)};
      });
  const Tensor sides =
      builder.rows_of("grid", {static_cast<float>(grid.w), static_cast<float>(grid.h)}, positions);
  return builder.add("Div", {builder.add("Add", {positions, cells}), sides});
}

constexpr int class_axis = 2;

/// The product along each class's path from its root. Each round doubles the length that is
/// covered, so a deep tree needs few.
Tensor path_products(Builder& builder, const Tree& tree, const Tensor& factors) {
  // One more class, of the value 1, stands above the roots and itself.
  const int top = tree.size();
  Integers ancestors;
  for (const int parent : tree.parents) ancestors.push_back(parent == Tree::none ? top : parent);
  ancestors.push_back(top);

  Tensor products = builder.pad(factors, {0, 0}, {0, 1}, 1);
  while (std::ranges::min(ancestors) < top) {
    products = builder.add("Mul", {products, builder.gather(products, class_axis, ancestors)});
    for (int id = top - 1; id >= 0; --id) ancestors[id] = ancestors[ancestors[id]];
  }
  return builder.slice(products, {{class_axis, 0, top}});
}

/// Scores one class of each box at most, as the engine's decoder does at its default threshold for
/// descending a tree. `relative` is boxes × classes, with a softmax over each group.
Tensor tree_scores(Builder& builder, const Head& head, int boxes, const Tensor& relative,
                   const Tensor& objectness) {
  const Tree& tree = *head.tree;
  // Classes count from 1 here, so that 0 is none.
  std::vector<float> counting(tree.size());
  std::iota(counting.begin(), counting.end(), 1.0F);
  const Tensor numbers = builder.rows_of("numbers", counting, relative);
  const auto for_each_class = [&](const Tensor& one) {
    return builder.widen(one, boxes, tree.size());
  };
  const auto last_likely = [&](const Tensor& probabilities) {
    const Tensor is_likely = builder.is_positive(builder.affine(probabilities, 1, -0.5F));
    // OpenCV 4.6 gives the maximum of a batch an axis too many.
    return builder.reshape(builder.maximum(builder.add("Mul", {is_likely, numbers}), class_axis),
                           {boxes, 1});
  };
  const auto only = [&](const Tensor& number, const Tensor& score) {
    const Tensor distance =
        builder.add("Abs", {builder.add("Sub", {for_each_class(number), numbers})});
    return builder.add("Mul", {builder.add("Relu", {builder.affine(distance, -1, 1)}), score});
  };

  const Tensor absolute = path_products(builder, tree, relative);
  if (head.class_scores == Head::Classes::tree_deepest) {
    return only(last_likely(absolute), absolute);
  }

  // pjreddie's descent takes the best of each group while the product of their absolute
  // probabilities is above one half. A class with such a product is the best anyway, and children
  // come after their parents, so it ends at the last such class, or else at the best root.
  const Tensor deepest = last_likely(path_products(builder, tree, absolute));
  const Tensor roots = builder.slice(relative, {{class_axis, 0, tree.groups.front().size}});
  const Tensor best_root = builder.arg_max(roots, class_axis);
  return only(builder.add("Max", {deepest, builder.affine(best_root, 1, 1)}),
              for_each_class(objectness));
}

/// For the heads with anchors.
class AnchorDecoder {
 public:
  AnchorDecoder(Builder& builder, const Head& head, const Tensor& raw, const Shape& grid)
      : builder_(builder),
        head_(head),
        grid_(grid),
        count_(grid.sample_size() / head.entries()),
        rows_(builder.reshape(builder.add("Transpose", {raw}, {{"perm", Integers{0, 2, 3, 1}}}),
                              {count_, head.entries()})) {}

  Decoded decode() {
    const Tensor entry = entries(head_.coords, 1);
    const Tensor objectness = head_.background ? builder_.affine(entry, 0, 1) : squashed(entry);
    return {count_, boxes(), scores(objectness), objectness};
  }

 private:
  Tensor entries(int first, int count, int step = 1) {
    return builder_.slice(rows_, {{2, first, first + count * step, step}});
  }

  Tensor squashed(const Tensor& x) {
    return head_.new_coords ? capped(builder_, x) : builder_.add("Sigmoid", {x});
  }

  Tensor growth(const Tensor& x) {
    if (!head_.new_coords) {
      return builder_.add("Exp", {builder_.at_most(x, largest_log_size)});
    }
    const Tensor root = builder_.affine(squashed(x), 2);
    return builder_.add("Mul", {root, root});
  }

  Tensor boxes() {
    const int stride = head_.coordinate_stride();
    const Tensor positions =
        builder_.affine(squashed(entries(0, 2, stride)), head_.scale_xy, (1 - head_.scale_xy) / 2);
    Tensor centres = centres_on(builder_, head_, grid_, positions);
    const Tensor anchors = pair_for_each_box(
        builder_, "anchors", head_, grid_,
        [](int, int, Head::Anchor anchor) { return std::array{anchor.width, anchor.height}; });
    const Tensor sizes = builder_.add("Mul", {growth(entries(2 * stride, 2, stride)), anchors});
    if (head_.point_shift != 0) {
      centres = builder_.add("Sub", {centres, builder_.affine(sizes, head_.point_shift)});
    }
    return builder_.concat({centres, sizes}, 2);
  }

  Tensor class_probabilities() {
    const bool is_softmax = head_.class_scores == Head::Classes::softmax;
    if (is_softmax && head_.background) {
      const Tensor all =
          builder_.add("Softmax", {entries(head_.coords, head_.classes + 1)}, {{"axis", 2}});
      return builder_.slice(all, {{2, 1, head_.classes + 1}});
    }
    const Tensor logits = entries(head_.coords + 1, head_.classes);
    if (head_.tree) {
      return softmax_runs(builder_, logits, {count_, head_.classes}, 2, head_.tree->group_sizes());
    }
    if (is_softmax) return builder_.add("Softmax", {logits}, {{"axis", 2}});
    return head_.class_scores == Head::Classes::raw ? logits : builder_.add("Sigmoid", {logits});
  }

  Tensor certainty() {
    const Tensor uncertainties = builder_.add("Sigmoid", {entries(1, 4, 2)});
    return builder_.affine(builder_.add("ReduceMean", {uncertainties}, {{"axes", Integers{2}}}), -1,
                           1);
  }

  Tensor scaled(const Tensor& scores, const Tensor& factor) {
    return builder_.add("Mul", {scores, builder_.widen(factor, count_, head_.classes)});
  }

  Tensor scores(const Tensor& objectness) {
    const Tensor classes = class_probabilities();
    Tensor all = head_.tree ? tree_scores(builder_, head_, count_, classes, objectness)
                            : scaled(classes, objectness);
    if (head_.kind == Head::Kind::gaussian_yolo) all = scaled(all, certainty());
    if (head_.least_objectness == 0) return all;
    const Tensor is_too_low =
        builder_.is_positive(builder_.affine(objectness, -1, head_.least_objectness));
    return scaled(all, builder_.affine(is_too_low, -1, 1));
  }

  Builder& builder_;
  const Head& head_;
  Shape grid_;
  int count_;
  Tensor rows_;  ///< One of entries for each box.
};

/// YOLOv1's vector has every cell's classes, then every box's confidence, then its coordinates.
Decoded decode_cell_vector(Builder& builder, const Head& head, const Tensor& raw) {
  const int cells = head.side * head.side;
  const auto anchors = static_cast<int>(head.anchors.size());
  const int count = cells * anchors;
  int end = 0;
  const auto next_part = [&](int size, const Integers& extents) {
    end += size;
    return builder.reshape(builder.slice(raw, {{1, end - size, end}}), extents);
  };
  Tensor classes = next_part(cells * head.classes, {cells, head.classes});
  const Tensor confidence = next_part(count, {count, 1});
  const Tensor coordinates = capped(builder, next_part(4 * count, {count, 4}));

  if (head.class_scores == Head::Classes::softmax) {
    classes = builder.add("Softmax", {classes}, {{"axis", 2}});
  }
  classes = builder.reshape(builder.repeat(classes, 2, anchors), {count, head.classes});
  const Tensor centres = centres_on(builder, head, {.h = head.side, .w = head.side},
                                    builder.slice(coordinates, {{2, 0, 2}}));
  Tensor sizes = builder.slice(coordinates, {{2, 2, 4}});
  if (head.squares_sizes) sizes = builder.add("Mul", {sizes, sizes});
  return {count, builder.concat({centres, sizes}, 2),
          builder.add("Mul", {classes, builder.widen(confidence, count, head.classes)}),
          confidence};
}

/// From the entries of all four sides to how far each lies from its cell's centre.
Tensor distances_of(Builder& builder, const Tensor& entries, int count, int bins) {
  if (bins == 1) return capped(builder, entries);
  std::vector<float> lengths(bins);
  std::iota(lengths.begin(), lengths.end(), 0.0F);
  const Tensor shares =
      builder.add("Softmax", {builder.reshape(entries, {4 * count, bins})}, {{"axis", 2}});
  const Tensor terms = builder.add("Mul", {shares, builder.rows_of("bins", lengths, shares)});
  return builder.reshape(builder.sum(terms, {2}, bins), {count, 4});
}

Decoded decode_anchor_free(Builder& builder, const Head& head, const Tensor& raw,
                           const Shape& grid) {
  const int count = grid.h * grid.w;
  const Tensor rows = builder.reshape(
      builder.add("Transpose", {raw}, {{"perm", Integers{0, 2, 3, 1}}}), {count, head.entries()});
  const auto columns = [&](const Tensor& x, int first, int end) {
    return builder.slice(x, {{2, first, end}});
  };
  Tensor positions;
  Tensor cells;  // that the box covers
  if (head.gives_distances) {
    const Tensor sides =
        distances_of(builder, columns(rows, 0, head.coords), count, head.coords / 4);
    const Tensor before = columns(sides, 0, 2);
    const Tensor after = columns(sides, 2, 4);
    positions = builder.affine(builder.add("Sub", {after, before}), 0.5F, 0.5F);
    cells = builder.add("Add", {before, after});
  } else {
    positions = columns(rows, 0, 2);
    cells = builder.add("Exp", {builder.at_most(columns(rows, 2, 4), largest_log_size)});
  }
  const Tensor centres = centres_on(builder, head, grid, positions);
  const auto [across, down] = head.anchors.front();
  const Tensor sizes = builder.add("Mul", {cells, builder.rows_of("cell", {across, down}, cells)});
  const Tensor boxes = builder.concat({centres, sizes}, 2);

  const Tensor classes =
      builder.add("Sigmoid", {columns(rows, head.entries() - head.classes, head.entries())});
  if (!head.has_objectness) {
    return {count, boxes, classes, builder.reshape(builder.maximum(classes, 2), {count, 1})};
  }
  const Tensor objectness = builder.add("Sigmoid", {columns(rows, head.coords, head.coords + 1)});
  return {count, boxes,
          builder.add("Mul", {classes, builder.widen(objectness, count, head.classes)}),
          objectness};
}

}  // namespace

Decoded decode(Builder& builder, const Head& head, const Tensor& raw, const Shape& shape) {
  builder.enter(head.layer);
  if (head.kind == Head::Kind::detection) return decode_cell_vector(builder, head, raw);
  if (head.kind == Head::Kind::anchor_free) return decode_anchor_free(builder, head, raw, shape);
  return AnchorDecoder(builder, head, raw, shape).decode();
}

}  // namespace gloam::onnx
