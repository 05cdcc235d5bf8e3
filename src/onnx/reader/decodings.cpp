#include "onnx/reader/decodings.h"

#include <algorithm>
#include <cmath>

#include "onnx/reader/patterns.h"

namespace gloam::onnx::reader {
namespace {

using Box = std::array<double, 4>;  ///< A centre and a size, in pixels.

double squashed(double x) {
  return 1 / (1 + std::exp(-x));
}

/// To a whole number if it is near one, and otherwise to five digits.
double tidied(double value, double slack) {
  if (std::abs(value - std::round(value)) <= slack * value) return std::round(value);
  const double unit = std::pow(10, std::floor(std::log10(value)) - 4);
  return std::round(value / unit) * unit;
}

/// Some columns of a tensor that has a row for each box, or the other way round.
struct Columns {
  Id id;
  bool is_transposed;
  int first;
};

/// One guess at where a tail's results lie.
struct Reading {
  std::int64_t rows;
  Columns boxes;
  /// If it has a column of its own, the scores do not include it.
  std::optional<Columns> objectness;
  Columns scores;
  int classes;
};

/// One guess at what a box's four numbers are.
struct Form {
  bool are_corners = false;
  bool are_fractions = false;
  bool are_raw = false;
};

class Matcher {
 public:
  Matcher(const Flow& flow, const Flow::Probe& probe, const Reading& reading, Form form)
      : flow_(flow),
        probe_(probe),
        input_(flow.shape(flow.input())),
        reading_(reading),
        form_(form) {}

  /// Takes the rows from the first on, each run by whichever of the convolutions give it.
  std::optional<Decoding> match(std::vector<Id> unused) {
    Decoding decoding{.gives_corners = form_.are_corners};
    while (!unused.empty()) {
      const std::optional<Level> level = next_level(unused);
      if (!level) return std::nullopt;
      first_row_ += rows_of(*level);
      for (const Id part : level->parts) std::erase(unused, part);
      decoding.levels.push_back(*level);
    }
    if (first_row_ != reading_.rows) return std::nullopt;
    return decoding;
  }

 private:
  static std::int64_t rows_of(const Level& level) {
    return std::int64_t{level.boxes_in_cell()} * level.grid.pixels();
  }

  std::optional<Level> next_level(const std::vector<Id>& unused) const {
    for (const Id id : unused) {
      if (auto level = level_of({id})) return level;
      std::vector<Id> alike = unused;
      std::erase_if(alike, [&](Id other) {
        return flow_.shape(other).h != flow_.shape(id).h ||
               flow_.shape(other).w != flow_.shape(id).w;
      });
      // Boxes, objectness and classes.
      if (alike.size() > 3 || alike.size() == 1 || alike.front() != id) continue;
      do {
        if (auto level = level_of(alike)) return level;
      } while (std::ranges::next_permutation(alike).found);
    }
    return std::nullopt;
  }

  std::optional<Level> level_of(const std::vector<Id>& parts) const {
    using enum Level::Boxes;
    Shape grid = flow_.shape(parts.front());
    std::int64_t channels = 0;
    for (const Id part : parts) channels += flow_.shape(part).c;
    grid = Shape::checked(1, channels, grid.h, grid.w);
    const int classes = reading_.classes;

    std::vector<Level> guesses;
    for (const bool has_objectness : {false, true}) {
      const int coords = grid.c - classes - (has_objectness ? 1 : 0);
      if (coords < 4 || coords % 4 != 0) continue;
      guesses.push_back({parts, grid, distances, classes, coords, has_objectness});
      // YOLOX's objectness has a column of its own, which would pass for one more class.
      const bool hides_objectness = !has_objectness && reading_.scores.id == reading_.boxes.id;
      if (coords == 4 && !hides_objectness) {
        guesses.push_back({parts, grid, offsets, classes, coords, has_objectness});
      }
    }
    for (const bool is_by_anchor : {true, false}) {
      guesses.push_back({parts, grid, squares, classes, 4, true, false, is_by_anchor});
      guesses.push_back({parts, grid, exponentials, classes, 4, true, false, is_by_anchor});
      guesses.push_back({parts, grid, exponentials, classes, 4, true, true, is_by_anchor});
      guesses.push_back({parts, grid, gaussian, classes, 8, true, false, is_by_anchor});
    }
    for (Level& level : guesses) {
      if (grid.c % level.entries() != 0 || level.boxes_in_cell() > limits::anchors ||
          first_row_ + rows_of(level) > reading_.rows ||
          (form_.are_raw && level.boxes != offsets)) {
        continue;
      }
      if (level.boxes != distances && level.boxes != offsets && !measure_anchors(level)) continue;
      if (agrees(level)) return level;
    }
    return std::nullopt;
  }

  /// One box of a level.
  struct Slot {
    int cell;
    int anchor;
  };

  double raw(const Level& level, Slot slot, int entry) const {
    int channel = slot.anchor * level.entries() + entry;
    auto part = level.parts.begin();
    for (; channel >= flow_[*part].dims[1]; ++part) {
      channel -= static_cast<int>(flow_[*part].dims[1]);
    }
    return probe_.at(*part, std::int64_t{channel} * level.grid.pixels() + slot.cell);
  }

  double found(const Level& level, Slot slot, const Columns& columns, int column) const {
    const std::int64_t row =
        first_row_ + (level.is_by_anchor
                          ? std::int64_t{slot.anchor} * level.grid.pixels() + slot.cell
                          : std::int64_t{slot.cell} * level.boxes_in_cell() + slot.anchor);
    const std::int64_t length = flow_[columns.id].dims[2];
    column += columns.first;
    return probe_.at(columns.id,
                     columns.is_transposed ? column * length + row : row * length + column);
  }

  /// The pixels in a cell, and which cell this is, along x or y.
  std::pair<double, int> cell_along(const Level& level, Slot slot, int axis) const {
    const Shape& grid = level.grid;
    return axis == 0 ? std::pair(1.0 * input_.w / grid.w, slot.cell % grid.w)
                     : std::pair(1.0 * input_.h / grid.h, slot.cell / grid.w);
  }

  Box found_box(const Level& level, Slot slot) const {
    Box box;
    for (const int axis : {0, 1}) {
      const double unit = form_.are_fractions ? (axis == 0 ? input_.w : input_.h) : 1;
      const double a = unit * found(level, slot, reading_.boxes, axis);
      const double b = unit * found(level, slot, reading_.boxes, axis + 2);
      const auto [stride, cell] = cell_along(level, slot, axis);
      box[axis] = form_.are_raw ? (cell + a) * stride : form_.are_corners ? (a + b) / 2 : a;
      box[axis + 2] = form_.are_raw ? std::exp(b) * stride : form_.are_corners ? b - a : b;
    }
    return box;
  }

  double distance(const Level& level, Slot slot, int side) const {
    const int bins = level.coords / 4;
    if (bins == 1) return raw(level, slot, side);
    double total = 0;
    double sum = 0;
    for (int bin = 0; bin < bins; ++bin) {
      total += std::exp(raw(level, slot, side * bins + bin));
      sum += bin * std::exp(raw(level, slot, side * bins + bin));
    }
    return sum / total;
  }

  /// For the kinds with anchors: how many times its anchor's size a box has.
  double growth(const Level& level, Slot slot, int axis) const {
    const double entry = raw(level, slot, (axis + 2) * level.coords / 4);
    return level.boxes == Level::Boxes::squares ? std::pow(2 * squashed(entry), 2)
                                                : std::exp(entry);
  }

  Box expected_box(const Level& level, Slot slot) const {
    Box box;
    for (const int axis : {0, 1}) {
      const auto [stride, cell] = cell_along(level, slot, axis);
      if (level.boxes == Level::Boxes::distances) {
        const double before = distance(level, slot, axis);
        const double after = distance(level, slot, axis + 2);
        box[axis] = (cell + 0.5 + (after - before) / 2) * stride;
        box[axis + 2] = (before + after) * stride;
      } else if (level.boxes == Level::Boxes::offsets) {
        box[axis] = (cell + raw(level, slot, axis)) * stride;
        box[axis + 2] = std::exp(raw(level, slot, axis + 2)) * stride;
      } else {
        const double offset = squashed(raw(level, slot, axis * level.coords / 4)) - 0.5;
        box[axis] = (cell + 0.5 + level.scale_xy * offset) * stride;
        box[axis + 2] = growth(level, slot, axis) * level.anchors[slot.anchor][axis];
      }
    }
    return box;
  }

  /// Works the anchors and `scale_xy` back out of the boxes.
  bool measure_anchors(Level& level) const {
    const double slack = flow_.is_quantised() ? 0.02 : 1e-5;
    for (int anchor = 0; anchor < level.boxes_in_cell(); ++anchor) {
      const Box box = found_box(level, {0, anchor});
      std::array<double, 2>& size = level.anchors.emplace_back();
      for (const int axis : {0, 1}) {
        size[axis] = box[axis + 2] / growth(level, {0, anchor}, axis);
        if (std::isnan(size[axis]) || size[axis] <= 1e-3 || size[axis] >= limits::cfg_integer) {
          return false;
        }
        size[axis] = tidied(size[axis], slack);
      }
    }
    // From a box that lies far from the middle of its cell.
    const auto offset = [&](std::int64_t cell) {
      return squashed(raw(level, {static_cast<int>(cell), 0}, 0)) - 0.5;
    };
    const Slot slot{static_cast<int>(std::ranges::max(
                        sample_positions(level.grid.pixels(), 8), {},
                        [&](std::int64_t cell) { return std::abs(offset(cell)); })),
                    0};
    const auto [stride, cell] = cell_along(level, slot, 0);
    const double scale = (found_box(level, slot)[0] / stride - cell - 0.5) / offset(slot.cell);
    // A quantised grid is too rough for that, but such files have the usual scale.
    const double usual = level.boxes == Level::Boxes::squares ? 2 : 1;
    level.scale_xy = flow_.is_quantised() && level.boxes == Level::Boxes::squares
                         ? usual
                         : std::round(scale * 1000) / 1000;
    return level.scale_xy > 0 && level.scale_xy < 100 &&
           (!level.has_softmax || level.scale_xy == 1);
  }

  bool box_agrees(const Level& level, Slot slot) const {
    const Box expected = expected_box(level, slot);
    const double rough = flow_.is_quantised() ? 0.01 * std::max(input_.w, input_.h) : 0;
    const double stride = cell_along(level, slot, 0).first;
    return std::ranges::equal(found_box(level, slot), expected, [&](double a, double b) {
      return std::abs(a - b) <= (rough > 0 ? 0.03 : 2e-3) * (std::abs(b) + stride) + rough;
    });
  }

  bool scores_agree(const Level& level, Slot slot) const {
    const auto is_near = [](double a, double b) { return std::abs(a - b) <= 2e-3 * b + 1e-6; };
    const int first_class = level.entries() - level.classes;
    double factor = level.has_objectness ? squashed(raw(level, slot, level.coords)) : 1;
    if (reading_.objectness) {
      if (!is_near(found(level, slot, *reading_.objectness, 0), std::exchange(factor, 1))) {
        return false;
      }
    }
    if (level.boxes == Level::Boxes::gaussian) {
      double doubt = 0;
      for (const int entry : {1, 3, 5, 7}) doubt += squashed(raw(level, slot, entry)) / 4;
      factor *= 1 - doubt;
    }
    double total = 0;
    for (int id = 0; level.has_softmax && id < level.classes; ++id) {
      total += std::exp(raw(level, slot, first_class + id));
    }
    return std::ranges::all_of(sample_positions(level.classes, 128), [&](std::int64_t id) {
      const double entry = raw(level, slot, first_class + static_cast<int>(id));
      return is_near(found(level, slot, reading_.scores, static_cast<int>(id)),
                     factor * (level.has_softmax ? std::exp(entry) / total : squashed(entry)));
    });
  }

  bool agrees(const Level& level) const {
    for (const std::int64_t cell : sample_positions(level.grid.pixels(), 8)) {
      for (int anchor = 0; anchor < level.boxes_in_cell(); ++anchor) {
        const Slot slot{static_cast<int>(cell), anchor};
        if (!box_agrees(level, slot) || !scores_agree(level, slot)) return false;
      }
    }
    return true;
  }

  const Flow& flow_;
  const Flow::Probe& probe_;
  Shape input_;
  Reading reading_;
  Form form_;
  std::int64_t first_row_ = 0;
};

std::vector<Reading> readings_of(const Flow& flow, std::span<const Id> tables) {
  const auto extents = [&](Id id, bool is_transposed) {
    const Dims& dims = flow[id].dims;
    return std::pair(dims[is_transposed ? 2 : 1], static_cast<int>(dims[is_transposed ? 1 : 2]));
  };
  std::vector<Reading> readings;
  for (const bool is_transposed : {false, true}) {
    const Columns boxes{tables[0], is_transposed, 0};
    const auto [rows, columns] = extents(tables[0], is_transposed);
    if (tables.size() == 1) {
      const auto from = [&](int first) { return Columns{tables[0], is_transposed, first}; };
      if (columns > 4) readings.push_back({rows, boxes, std::nullopt, from(4), columns - 4});
      if (columns > 5) readings.push_back({rows, boxes, from(4), from(5), columns - 5});
      continue;
    }
    for (const bool are_scores_transposed : {false, true}) {
      const auto [scored, classes] = extents(tables[1], are_scores_transposed);
      if (columns != 4 || scored != rows || classes == 0) continue;
      readings.push_back(
          {rows, boxes, std::nullopt, {tables[1], are_scores_transposed, 0}, classes});
    }
  }
  return readings;
}

}  // namespace

std::optional<Decoding> find_decoding(const Flow& flow, std::span<const Id> tables,
                                      const std::vector<Id>& convolutions) {
  Flow::Probe probe(flow);
  probe.ignore_ranges();
  for (const Id id : convolutions) probe.set_noise(id);
  constexpr Form forms[] = {{}, {true}, {false, true}, {true, true}, {.are_raw = true}};
  for (const Reading& reading : readings_of(flow, tables)) {
    for (const Form form : forms) {
      if (auto decoding = Matcher(flow, probe, reading, form).match(convolutions)) return decoding;
    }
  }
  return std::nullopt;
}

}  // namespace gloam::onnx::reader
