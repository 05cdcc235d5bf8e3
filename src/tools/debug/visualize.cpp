// Draws a layer's filters or feature maps, and the boxes that each head is trained on.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/limits.h"
#include "tools/debug/test_network.h"
#include "train/losses/task_aligned.h"

namespace gloam::debug {
namespace {

using Colour = std::array<float, 3>;
using BoxRole = train::Assignment::Role;

constexpr Colour white{1, 1, 1};
constexpr Colour black{0, 0, 0};

Colour mixed(const Colour& from, const Colour& to, float share) {
  return {std::lerp(from[0], to[0], share), std::lerp(from[1], to[1], share),
          std::lerp(from[2], to[2], share)};
}

/// Equal tiles in rows and columns, with lines between them.
struct Grid {
  int rows;
  int columns;
  int tile_height;
  int tile_width;
  int gap;

  /// `colour_at(row, column, y, x)` gives each pixel of each tile.
  template <class ColourAt>
  Image draw(ColourAt colour_at) const {
    const std::int64_t width = std::int64_t{columns} * (tile_width + gap) + gap;
    const std::int64_t height = std::int64_t{rows} * (tile_height + gap) + gap;
    if (width * height > limits::image_pixels) {
      fail("the image would have {}x{} pixels, which is too many; use a smaller --size", width,
           height);
    }
    constexpr std::uint8_t line_grey = 96;
    Image image{std::vector(width * height * 3, line_grey), static_cast<int>(width),
                static_cast<int>(height)};
    for_each_index(
        {rows, columns, tile_height, tile_width}, [&](int row, int column, int y, int x) {
          const std::int64_t top = row * (tile_height + gap) + gap;
          std::int64_t at = ((top + y) * width + column * (tile_width + gap) + gap + x) * 3;
          for (const float part : colour_at(row, column, y, x)) {
            image.pixels[at++] = part > 0 ? std::lround(std::min(part, 1.0F) * 255) : 0;
          }
        });
    return image;
  }
};

/// A magnitude that few values exceed, so that an outlier does not wash out the rest.
float colour_limit(const ConstView& view) {
  std::vector<float> magnitudes{0};
  for_each_index(view.shape, [&](int n, int c, int y, int x) {
    const float value = view(n, c, y, x);
    if (value != 0 && std::isfinite(value)) magnitudes.push_back(std::abs(value));
  });
  const auto limit = magnitudes.end() - 1 - std::ssize(magnitudes) / 100;
  std::ranges::nth_element(magnitudes, limit);
  return *limit;
}

Colour diverging(float value, float limit) {
  if (!std::isfinite(value)) return black;
  if (value == 0) return white;
  const Colour extreme = value > 0 ? Colour{0.70F, 0.09F, 0.17F} : Colour{0.13F, 0.40F, 0.67F};
  return mixed(white, extreme, std::min(std::abs(value) / limit, 1.0F));
}

/// Magnifies tiles of `shape`'s height and width, so that the image is about a screen across.
template <class ColourAt>
Mosaic magnified(int rows, int columns, const Shape& shape, float limit, ColourAt colour_at) {
  const int zoom = std::clamp(900 / std::max(rows * shape.h, columns * shape.w), 1, 32);
  const Grid grid{rows, columns, shape.h * zoom, shape.w * zoom,
                  shape.h * shape.w > 1 ? std::max(zoom / 3, 2) : 0};
  const auto magnify = [&](int row, int column, int y, int x) {
    return colour_at(row, column, y / zoom, x / zoom);
  };
  return {grid.draw(magnify), rows, columns, limit};
}

/// `count` tiles in reading order, in a grid that is nearly square.
template <class ColourAt>
Mosaic in_reading_order(int count, const Shape& shape, float limit, ColourAt colour_at) {
  const int columns = static_cast<int>(std::ceil(std::sqrt(count)));
  return magnified(divide_up(count, columns), columns, shape, limit,
                   [&](int row, int column, int y, int x) {
                     const int tile = row * columns + column;
                     return tile < count ? colour_at(tile, y, x) : Colour{0.38F, 0.38F, 0.38F};
                   });
}

Mosaic channel_tiles(const ConstView& maps) {
  const float limit = colour_limit(maps);
  return in_reading_order(maps.shape.c, maps.shape, limit, [&](int channel, int y, int x) {
    return diverging(maps(0, channel, y, x), limit);
  });
}

Mosaic filter_channel_tiles(const ConstView& weights) {
  const Shape& shape = weights.shape;
  const int most = std::max(512 / std::max({shape.h, shape.w, 2}), 1);
  const float limit = colour_limit(weights);
  return magnified(std::min(shape.n, most), std::min(shape.c, most), shape, limit,
                   [&](int filter, int channel, int y, int x) {
                     return diverging(weights(filter, channel, y, x), limit);
                   });
}

Mosaic colour_filter_tiles(const ConstView& weights) {
  const float limit = colour_limit(weights);
  return in_reading_order(weights.shape.n, weights.shape, limit, [&](int filter, int y, int x) {
    const auto part = [&](int c) {
      return 0.5F + (limit > 0 ? weights(filter, c, y, x) / limit / 2 : 0);
    };
    return Colour{part(0), part(1), part(2)};
  });
}

Mosaic described(Mosaic mosaic, Mosaic::Tiles tiles, const Shape& shape) {
  mosaic.tiles = tiles;
  mosaic.shape = shape;
  return mosaic;
}

/// One head's boxes in the first sample, by row, column and anchor.
struct HeadBoxes {
  int layer;
  std::vector<train::Assignment> boxes;

  /// With the anchors as channels.
  Shape grid() const {
    const auto& last = boxes.back().place;
    return {1, last.anchor + 1, last.row + 1, last.column + 1};
  }
};

std::vector<HeadBoxes> assign_boxes(const darknet::Model& model, const TestNetwork& test,
                                    const std::vector<train::Object>& objects,
                                    const Target& target) {
  const auto losses = train::make_losses(model.cfg, model.conventions, test.network);
  std::vector<graph::Value> inputs(losses.size());
  std::ranges::transform(losses, inputs.begin(),
                         [](const auto& loss) { return loss->site().input; });
  const PassResult result = run_forward(test, inputs, target);

  std::vector<std::vector<float>> storage(losses.size());
  std::vector<ConstView> views;
  for (std::size_t index = 0; index < losses.size(); ++index) {
    Shape first = result.values[index].shape;
    first.n = 1;
    storage[index].resize(first.size());
    const View input{Layout::channels_last(first, first.c), storage[index].data()};
    copy_tensor(ConstView{Layout::planar(first), result.values[index].values.data()}, input);
    views.emplace_back(input);
  }
  ThreadPool this_thread(1);
  const train::Matching matching = match_objects(losses, views, {{&objects, 1}}, this_thread);

  std::vector<HeadBoxes> heads;
  for (std::size_t index = 0; index < losses.size(); ++index) {
    auto boxes = losses[index]->assignments(views[index], {{&objects, 1}, {}, &matching},
                                            {long_trained, test.seed});
    if (!boxes.empty()) heads.push_back({losses[index]->site().layer, std::move(boxes)});
  }
  return heads;
}

Assignments::Head summary_of(const HeadBoxes& head) {
  Assignments::Head summary{head.layer};
  for (const train::Assignment& box : head.boxes) {
    if (box.role == BoxRole::positive) {
      summary.positives.push_back(
          {box.place.anchor, box.place.column, box.place.row, box.objectness, box.best_iou});
    } else {
      ++(box.role == BoxRole::ignored ? summary.ignored : summary.negative);
    }
  }
  return summary;
}

bool is_on_border(const engine::RelativeBox& box, int y, int x, int height, int width) {
  const auto inside_by = [](int at, int extent, float centre, float size) {
    const auto scale = static_cast<float>(extent);
    return size * scale / 2 - std::abs(static_cast<float>(at) + 0.5F - centre * scale);
  };
  const float depth =
      std::min(inside_by(x, width, box.x, box.width), inside_by(y, height, box.y, box.height));
  return depth >= 0 && depth < 1;
}

Image draw_boxes(const ConstView& input, std::span<const HeadBoxes> heads,
                 std::span<const train::Object> objects) {
  int anchors = 0;
  for (const HeadBoxes& head : heads) anchors = std::max(anchors, head.grid().c);
  const int zoom = divide_up(256, std::max(input.shape.h, input.shape.w));
  const int height = input.shape.h * zoom;
  const int width = input.shape.w * zoom;

  const Grid grid{static_cast<int>(heads.size()), anchors, height, width, 4};
  return grid.draw([&](int head, int anchor, int y, int x) {
    const Shape cells = heads[head].grid();
    if (anchor >= cells.c) return black;
    const auto is_border = [&](const train::Object& object) {
      return is_on_border(object.box, y, x, height, width);
    };
    if (std::ranges::any_of(objects, is_border)) return white;

    const auto part = [&](int c) {
      return input(0, input.shape.c < 3 ? 0 : c, y / zoom, x / zoom);
    };
    const Colour photo{part(0), part(1), part(2)};
    const int cell = y * cells.h / height * cells.w + x * cells.w / width;
    switch (heads[head].boxes[cell * cells.c + anchor].role) {
      case BoxRole::positive: return mixed(photo, {0, 1, 0.6F}, 0.85F);
      case BoxRole::ignored: return mixed(photo, {0.9F, 0.45F, 0}, 0.75F);
      case BoxRole::negative: break;
    }
    const bool starts_cell = y * cells.h % height < cells.h || x * cells.w % width < cells.w;
    return mixed(photo, black, starts_cell ? 0.7F : 0.45F);
  });
}

}  // namespace

Mosaic draw_filters(const TestNetwork& test, int layer, const Target& target) {
  using enum Mosaic::Tiles;
  const graph::Graph& graph = test.network.graph;
  const graph::Value input = test.network.layers[layer].input;
  // From the graph, where weights that are shared, flipped or binary are as the layer uses them.
  graph::Value convolution = input;
  while (graph[convolution].layer != layer || !graph[convolution].as<graph::Convolution>()) {
    ++convolution;
  }
  const graph::Value used = graph[convolution].inputs[graph::Convolution::weights];
  const Tensor weights = run_forward(test, {&used, 1}, target).values.front();
  const Shape& shape = weights.shape;
  if (shape.c == 3 && input == graph.inputs().front()) {
    return described(colour_filter_tiles(weights.view()), colour_filters, shape);
  }
  if (shape.c > 1) return described(filter_channel_tiles(weights.view()), filter_channels, shape);
  const Layout as_channels = Layout::planar({1, shape.n, shape.h, shape.w});
  return described(channel_tiles({as_channels, weights.values.data()}), filters, shape);
}

Mosaic draw_feature_maps(const TestNetwork& test, int layer, const Target& target) {
  const graph::Value output = test.network.layers[layer].output;
  const Tensor maps = run_forward(test, {&output, 1}, target).values.front();
  return described(channel_tiles(maps.view()), Mosaic::Tiles::channels, maps.shape);
}

Assignments draw_assignments(const darknet::Model& model, const TestNetwork& test,
                             const std::vector<train::Object>& objects, const Target& target) {
  const std::vector<HeadBoxes> heads = assign_boxes(model, test, objects, target);
  if (heads.empty()) {
    fail("every head has onlyforward=1, so none of them is trained; remove that from one");
  }
  const ConstView input{Layout::planar(test.network.input_shape()), test.input.data()};
  Assignments assignments{.image = draw_boxes(input, heads, objects)};
  std::ranges::transform(heads, std::back_inserter(assignments.heads), summary_of);
  return assignments;
}

}  // namespace gloam::debug
