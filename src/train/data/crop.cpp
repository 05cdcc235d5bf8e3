#include "train/data/crop.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

namespace gloam::data {
namespace {

/// With a large jitter and resize, Darknet's edges can cross.
constexpr double narrowest_crop = 0.05;

double aspect_of(Size size) {
  return static_cast<double>(size.width) / size.height;
}

Interval widened(const Interval& interval, double by) {
  return {interval.from - by / 2, interval.to + by / 2};
}

/// How far `resize` may move an edge inwards: from a negative share of the side to a positive one.
std::pair<float, float> resize_range(float resize) {
  const float factor = std::max(resize, 1 / resize);
  return {(1 - factor) / 2, resize < 1 ? 0 : (1 - 1 / factor) / 2};
}

/// `excess` is the image's aspect ratio over the canvas's.
Crop move_edges(const CropRule& rule, double excess, Rng& framing, Rng& zoom) {
  const auto [outmost, inmost] = resize_range(rule.resize);
  const double near = zoom.uniform(outmost, inmost);
  const double far = zoom.uniform(outmost, inmost);
  const auto along = [&](double letter_boxed) {
    const Interval moved{near + framing.uniform(-rule.jitter, rule.jitter),
                         1 - far - framing.uniform(-rule.jitter, rule.jitter)};
    const double bars = rule.letter_box ? std::max(letter_boxed - 1, 0.0) : 0;
    return widened(moved, std::max(narrowest_crop - moved.length(), 0.0) + bars);
  };
  return {along(1 / excess), along(excess)};
}

/// Darknet fits the image as if the canvas were square, and so cuts it off where it is not.
Crop place_whole(const CropRule& rule, double excess, Rng& framing) {
  excess *= 1.0 + framing.uniform(-rule.jitter, rule.jitter);
  excess /= 1.0 + framing.uniform(-rule.jitter, rule.jitter);
  const auto along = [&](double length) {
    const double slack = std::max(length - 1, 0.0);
    const double before = slack * framing.uniform(0, 1);
    return Interval{-before, 1 + slack - before};
  };
  return {along(1 / excess), along(excess)};
}

/// The centre and size, in fractions of the canvas's side, of what shows of a box along one axis.
std::array<float, 2> show_along(const Interval& crop, int start, int pixels, int side,
                                double centre, double size) {
  const auto edge = [&](double point) {
    return (start + pixels * std::clamp(crop.share_at(point), 0.0, 1.0)) / side;
  };
  const double near = edge(centre - size / 2);
  const double far = edge(centre + size / 2);
  return {static_cast<float>((near + far) / 2), static_cast<float>(std::abs(far - near))};
}

/// The `share` of a crop that a tile shows along one axis, if the tile lies before the cut.
Interval window_before_cut(Interval crop, double share, bool keeps_outer_corner) {
  const double outer_edge = crop.length() > 0 ? 0 : 1;
  if (keeps_outer_corner) crop = {outer_edge, outer_edge + crop.length()};
  // Darknet measures the padding in the wrong scale. It slides too far, and so hides objects behind
  // other tiles, which is all that its `mosaic_bound` is for.
  const double end = std::clamp(crop.share_at(1 - outer_edge), share, 1.0);
  return {crop.at(end - share), crop.at(end)};
}

Interval window_along(const Interval& crop, bool is_after_cut, double share,
                      bool keeps_outer_corner) {
  if (!is_after_cut) return window_before_cut(crop, share, keeps_outer_corner);
  const Interval backwards = window_before_cut({crop.to, crop.from}, share, keeps_outer_corner);
  return {backwards.to, backwards.from};
}

/// A window of this length, which may go a little past where it shows the most of the image. If
/// it can hold the `focus`, it does.
Interval place_window(double length, const std::optional<Interval>& focus, Rng& rng) {
  const double margin = std::min(length, 1.0) / 10;
  Interval starts{std::min(1 - length, 0.0) - margin, std::max(1 - length, 0.0) + margin};
  if (focus && focus->length() < length) {
    starts = {std::max(starts.from, focus->to - length), std::min(starts.to, focus->from)};
  }
  const double start = starts.at(rng.uniform(0, 1));
  return {start, start + length};
}

Interval interval_around(double centre, double size) {
  return widened({centre, centre}, size);
}

}  // namespace

Crop WindowRule::draw(Size image, Size window, std::span<const Object> objects, Rng rng) const {
  const double excess = keeps_aspect ? aspect_of(image) / aspect_of(input) : 1;
  const double zoom = least_zoom * std::pow(most_zoom / least_zoom, rng.uniform(0, 1));
  const double stretch = std::sqrt(rng.scale(1 + jitter));
  const double across = std::max(1 / excess, 1.0) * window.width / input.width / (zoom * stretch);
  const double down = std::max(excess, 1.0) * window.height / input.height / (zoom / stretch);

  std::optional<Interval> columns;
  std::optional<Interval> rows;
  // The others teach it the background.
  constexpr float share_on_objects = 0.75F;
  if (!objects.empty() && across * down < 0.5 && rng.uniform(0, 1) < share_on_objects) {
    const engine::RelativeBox& box = objects[rng.integer(0, std::ssize(objects) - 1)].box;
    columns = interval_around(box.x, box.width);
    rows = interval_around(box.y, box.height);
  }
  Crop crop{place_window(across, columns, rng), place_window(down, rows, rng)};
  if (flip && rng.coin()) std::swap(crop.x.from, crop.x.to);
  return crop;
}

Crop CropRule::draw(Size image, Size canvas, Rng framing, Rng zoom) const {
  const double excess = aspect_of(image) / aspect_of(canvas);
  Crop crop =
      places_whole ? place_whole(*this, excess, framing) : move_edges(*this, excess, framing, zoom);
  if (flip && framing.coin()) std::swap(crop.x.from, crop.x.to);
  return crop;
}

double CropRule::magnification() const {
  if (places_whole) return 1;
  return 1 / std::max(1.0 - jitter - resize_range(resize).second, 0.5);
}

Affine Tile::to_image(int width, int height) const {
  return {.xx = crop.x.length() * width / area.width,
          .x0 = crop.x.from * width,
          .yy = crop.y.length() * height / area.height,
          .y0 = crop.y.from * height};
}

engine::RelativeBox Tile::to_canvas(const engine::RelativeBox& box, Size canvas) const {
  const auto [x, width] = show_along(crop.x, area.left, area.width, canvas.width, box.x, box.width);
  const auto [y, height] =
      show_along(crop.y, area.top, area.height, canvas.height, box.y, box.height);
  return {x, y, width, height};
}

float Tile::visible_share(const engine::RelativeBox& box) const {
  const auto along = [](const Interval& shown, double centre, double size) {
    return show_along(shown, 0, 1, 1, centre, size)[1] * std::abs(shown.length()) / size;
  };
  return static_cast<float>(along(crop.x, box.x, box.width) * along(crop.y, box.y, box.height));
}

Cut Cut::draw(Size canvas, Rng& rng) {
  const auto along = [&](int side) {
    return static_cast<int>(rng.integer(side / 5, side * 4 / 5));
  };
  return {along(canvas.width), along(canvas.height)};
}

Tile mosaic_tile(Crop crop, int quadrant, Cut cut, Size canvas, bool keeps_outer_corner) {
  const bool is_right = quadrant % 2 == 1;
  const bool is_lower = quadrant >= 2;
  const Rectangle area{is_right ? cut.x : 0, is_lower ? cut.y : 0,
                       is_right ? canvas.width - cut.x : cut.x,
                       is_lower ? canvas.height - cut.y : cut.y};
  const double across = static_cast<double>(area.width) / canvas.width;
  const double down = static_cast<double>(area.height) / canvas.height;
  return {{window_along(crop.x, is_right, across, keeps_outer_corner),
           window_along(crop.y, is_lower, down, keeps_outer_corner)},
          area};
}

}  // namespace gloam::data
