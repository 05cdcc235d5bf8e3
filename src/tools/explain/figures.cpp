#include "tools/explain/figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gloam::explain {
namespace {

using media::Color;
using media::Point;
using media::Rect;

constexpr Color ink{0.1, 0.1, 0.1};
constexpr Color grey{0.5, 0.5, 0.5};
constexpr Color light_grey{0.78, 0.78, 0.78};
constexpr Color white{1, 1, 1};
constexpr Color pale_grey{0.91, 0.91, 0.91};
constexpr Color blue{0.13, 0.40, 0.67};
constexpr Color pale_blue{0.80, 0.89, 0.97};
constexpr Color orange{0.85, 0.40, 0.0};
constexpr Color pale_orange{1, 0.82, 0.58};
constexpr Color green{0.0, 0.55, 0.30};

constexpr double margin = 20;
constexpr double font_size = 14;
constexpr double line_height = 24;

std::string short_number(double value) {
  return fmt::format("{:.3g}", value == 0 ? 0 : value);
}

/// A drawing that grows to hold its marks.
class Canvas {
 public:
  void fill(const Rect& place, const Color& color) {
    drawing_.marks.emplace_back(media::FilledRect{place, color});
    cover(place);
  }

  void line(const Point& from, const Point& to, const Color& color, double width) {
    drawing_.marks.emplace_back(media::Polyline{{from, to}, color, width});
  }

  void outline(const Rect& place, const Color& color, double width) {
    const auto [left, top, right, bottom] = place;
    drawing_.marks.emplace_back(media::Polyline{
        {{left, top}, {right, top}, {right, bottom}, {left, bottom}, {left, top}}, color, width});
    cover(place);
  }

  void arrow(const Point& from, const Point& to, const Color& color) {
    const double heading = std::atan2(to.y - from.y, to.x - from.x);
    line(from, to, color, 1.5);
    for (const double turn : {-0.45, 0.45}) {
      line(to, {to.x - 9 * std::cos(heading + turn), to.y - 9 * std::sin(heading + turn)}, color,
           1.5);
    }
  }

  /// In the middle of its place, and smaller if it is long.
  void centred(const std::string& text, const Rect& place, const Color& color) {
    // No glyph of a number is wider than this share of the font's size.
    const double fitting = place.width() / (0.64 * static_cast<double>(text.size() + 1));
    drawing_.marks.emplace_back(media::Text{text, place, color, std::min(font_size, fitting)});
    cover(place);
  }

  /// Returns where the text ends.
  double label(const std::string& text, const Point& corner, const Color& color = ink) {
    const Rect place{corner.x, corner.y, corner.x + media::text_width(text, font_size),
                     corner.y + line_height};
    drawing_.marks.emplace_back(media::Text{text, place, color, font_size});
    cover(place);
    return place.right;
  }

  /// A sample of a colour, and what it means. Returns where the next may start.
  double key(const std::string& text, const Point& corner, const Color& inside, const Color& edge) {
    const Rect sample{corner.x, corner.y + 5, corner.x + 14, corner.y + 19};
    fill(sample, inside);
    outline(sample, edge, 2);
    return label(text, {corner.x + 22, corner.y}) + margin;
  }

  double bottom() const { return drawing_.height - margin; }
  media::Drawing take() { return std::move(drawing_); }

 private:
  void cover(const Rect& place) {
    drawing_.width = std::max(drawing_.width, static_cast<int>(place.right + margin));
    drawing_.height = std::max(drawing_.height, static_cast<int>(place.bottom + margin));
  }

  media::Drawing drawing_;
};

/// Some rows or columns of a grid.
struct Stretch {
  int first;
  int end;

  /// At most `most` of these, with `middle` as near to their middle as can be.
  Stretch around(int middle, int most) const {
    const int start = std::clamp(middle - most / 2, first, std::max(end - most, first));
    return {start, std::min(start + most, end)};
  }
};

/// Draws numbered rows and columns of cells, and returns where the next grid may start.
template <class ColorAt>
double draw_grid(Canvas& canvas, double left, const std::string& title, Stretch rows,
                 Stretch columns, const std::optional<ConstView>& values, const ColorAt& color_at) {
  constexpr double side = 46;
  constexpr double gutter = 36;
  const double title_end = canvas.label(title, {left + gutter, margin});
  const Point corner{left + gutter, margin + 2 * line_height};
  for (int y = rows.first; y < rows.end; ++y) {
    const double top = corner.y + (y - rows.first) * side;
    canvas.centred(std::to_string(y), {left, top, corner.x, top + side}, grey);
    for (int x = columns.first; x < columns.end; ++x) {
      const double start = corner.x + (x - columns.first) * side;
      const Rect cell{start, top, start + side, top + side};
      if (y == rows.first) {
        canvas.centred(std::to_string(x), {start, top - line_height, cell.right, top}, grey);
      }
      canvas.fill(cell, color_at(y, x));
      canvas.outline(cell, light_grey, 1);
      if (values && y >= 0 && y < values->shape.h && x >= 0 && x < values->shape.w) {
        canvas.centred(short_number((*values)(0, 0, y, x)), cell, ink);
      }
    }
  }
  return std::max(corner.x + (columns.end - columns.first) * side, title_end) + margin;
}

bool is_tap(const graph::WindowAxis& axis, int window, int cell) {
  const int distance = cell - axis.source(window);
  return distance >= 0 && distance < axis.reach() && distance % axis.dilation == 0;
}

void draw_unrolled(Canvas& canvas, double top, std::span<const RnnStep> steps, bool has_shortcut) {
  constexpr int most_steps = 5;
  constexpr double pitch = 170;
  canvas.label(has_shortcut ? "With shortcut: state = input + self + the state before"
                            : "Without shortcut: state = input + self",
               {margin, top});
  const auto first = static_cast<int>(std::max<std::ptrdiff_t>(std::ssize(steps) - most_steps, 0));
  const auto box_at = [&](int step) {
    const double left = margin + (step - first + 1) * pitch;
    return Rect{left, top + 62, left + 70, top + 102};
  };
  const auto state = [&](int step) {
    canvas.fill(box_at(step), step < first ? pale_grey : pale_blue);
    canvas.centred(short_number(step < 0 ? 0 : steps[step].state), box_at(step), ink);
  };
  state(first - 1);
  for (int step = first; step < std::ssize(steps); ++step) {
    const Rect box = box_at(step);
    const double gap = box_at(step - 1).right;
    const double middle = (box.left + box.right) / 2;
    const auto caption = [&](const std::string& text, double y, const Color& color) {
      canvas.centred(text, {middle - pitch / 2, y, middle + pitch / 2, y + line_height}, color);
    };
    state(step);
    canvas.arrow({gap, box.top + 20}, {box.left - 2, box.top + 20}, blue);
    canvas.centred("self " + short_number(steps[step].self),
                   {gap, box.top - 4, box.left, box.top + 18}, blue);
    if (has_shortcut) canvas.arrow({gap, box.top + 33}, {box.left - 2, box.top + 33}, grey);
    canvas.arrow({middle, box.bottom + 24}, {middle, box.bottom + 2}, green);
    caption("input " + short_number(steps[step].input), box.bottom + 24, green);
    caption(fmt::format("step {}", step), box.bottom + 44, grey);
    caption("gradient " + short_number(steps[step].gradient_norm), box.top - 30, orange);
  }
}

}  // namespace

media::Drawing draw_window(const WindowFigure& figure) {
  constexpr int most_cells = 9;
  const graph::Window& window = figure.window;
  const Shape& in = figure.in;
  const auto padded = [&](const graph::WindowAxis& axis, int extent, int index) {
    return Stretch{-axis.pad_before, extent + std::max(axis.pad_after, 0)}.around(
        axis.source(index) + axis.reach() / 2, std::clamp(axis.reach() + 2, most_cells, 15));
  };
  Canvas canvas;
  double left =
      draw_grid(canvas, 0, figure.input_title, padded(window.y, in.h, figure.row),
                padded(window.x, in.w, figure.column), figure.input, [&](int y, int x) {
                  if (figure.winner == std::array{y, x}) return pale_orange;
                  const bool is_padding = y < 0 || y >= in.h || x < 0 || x >= in.w;
                  if (is_tap(window.y, figure.row, y) && is_tap(window.x, figure.column, x)) {
                    return is_padding ? Color{0.68, 0.75, 0.82} : pale_blue;
                  }
                  return is_padding ? pale_grey : white;
                });
  if (const std::optional<ConstView>& filter = figure.filter) {
    left = draw_grid(canvas, left, "Filter", {0, std::min(filter->shape.h, most_cells)},
                     {0, std::min(filter->shape.w, most_cells)}, filter,
                     [](int, int) { return pale_blue; });
  }
  draw_grid(
      canvas, left, figure.output_title,
      Stretch{0, window.y.output(in.h)}.around(figure.row, most_cells),
      Stretch{0, window.x.output(in.w)}.around(figure.column, most_cells), figure.output,
      [&](int y, int x) { return y == figure.row && x == figure.column ? pale_orange : white; });

  const double top = canvas.bottom() + margin / 2;
  left = canvas.key("the window", {margin, top}, pale_blue, light_grey);
  left = canvas.key(figure.winner ? "its maximum" : "its output", {left, top}, pale_orange,
                    light_grey);
  canvas.key("padding", {left, top}, pale_grey, light_grey);
  return canvas.take();
}

media::Drawing draw_head(const HeadFigure& figure) {
  const Shape& grid = figure.grid;
  const double side = 420.0 / std::max(grid.h, grid.w);
  const Rect frame{margin, margin, margin + side * grid.w, margin + side * grid.h};
  Canvas canvas;
  const Point corner{frame.left + side * figure.cell.column, frame.top + side * figure.cell.row};
  canvas.fill({corner.x, corner.y, corner.x + side, corner.y + side}, pale_blue);
  // Lines that are too close would be one grey.
  const int every = static_cast<int>(std::ceil(4 / side));
  for (int x = 0; x < grid.w; x += every) {
    canvas.line({frame.left + side * x, frame.top}, {frame.left + side * x, frame.bottom},
                light_grey, 1);
  }
  for (int y = 0; y < grid.h; y += every) {
    canvas.line({frame.left, frame.top + side * y}, {frame.right, frame.top + side * y}, light_grey,
                1);
  }
  canvas.outline(frame, light_grey, 1);

  const auto draw_box = [&](const engine::RelativeBox& box, const Color& color, double width) {
    const Point centre{frame.left + box.x * frame.width(), frame.top + box.y * frame.height()};
    const Point half{box.width * frame.width() / 2, box.height * frame.height() / 2};
    if (!std::isfinite(centre.x + centre.y + half.x + half.y)) return;
    const Rect place = intersection(
        frame, {centre.x - half.x, centre.y - half.y, centre.x + half.x, centre.y + half.y});
    if (place.width() < 0 || place.height() < 0) return;
    canvas.outline(place, color, width);
    canvas.line(centre, centre, color, 7);
  };
  const auto draw_anchor = [&](const Head::Anchor& anchor, const Color& color, double width) {
    draw_box({(figure.cell.column + 0.5F) / grid.w, (figure.cell.row + 0.5F) / grid.h, anchor.width,
              anchor.height},
             color, width);
  };
  for (const Head::Anchor& anchor : figure.anchors) draw_anchor(anchor, grey, 1.5);
  draw_anchor(figure.anchors[figure.cell.anchor], blue, 5);
  draw_box(figure.prediction, orange, 2);
  for (const engine::RelativeBox& label : figure.labels) draw_box(label, green, 2.5);

  Point at{frame.right + margin, frame.top};
  const auto key = [&](const std::string& text, const Color& inside, const Color& edge) {
    canvas.key(text, at, inside, edge);
    at.y += line_height + 4;
  };
  if (!figure.labels.empty()) key("a label, and its centre", white, green);
  key(fmt::format("the cell at row {}, column {}", figure.cell.row, figure.cell.column), pale_blue,
      light_grey);
  key(fmt::format("anchor {}{}", figure.cell.anchor,
                  figure.is_chosen ? ", which the label takes" : ""),
      white, blue);
  key("the box that it predicts", white, orange);
  if (figure.anchors.size() > 1) key("the other anchors", white, grey);
  return canvas.take();
}

media::Drawing draw_steps(std::span<const RnnStep> plain, std::span<const RnnStep> with_shortcut) {
  Canvas canvas;
  draw_unrolled(canvas, margin, plain, false);
  draw_unrolled(canvas, canvas.bottom() + margin, with_shortcut, true);
  return canvas.take();
}

}  // namespace gloam::explain
