#include "onnx/reader/filters.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "onnx/reader/movement.h"

namespace gloam::onnx::reader {
namespace {

bool has_filters(const Flow& flow, Id id) {
  const std::string_view op = flow.op_of(id);
  if (!flow.is_known(id) || flow.readers(id).empty() ||
      (op != "Conv" && op != "ConvTranspose" && op != "Gemm" && op != "MatMul")) {
    return false;
  }
  const std::vector<Id> operands = flow.operands(id);
  if (operands != std::vector{flow.producer(id)->inputs[0]} ||
      (op == "MatMul" && (flow[id].rank() != 2 || flow[operands[0]].rank() != 2))) {
    return false;
  }
  Id source = operands[0];
  for (int moves = 0; moves < 8 && only_moves(flow.op_of(source)); ++moves) {
    source = flow.operands(source).front();
  }
  return flow.op_of(source) != "Softmax" || flow[id].dims[1] > 1;
}

std::vector<float> biases_of(const Flow& flow, const Filters& filters) {
  const Call call = flow.call(*flow.producer(filters.product));
  std::vector<float> biases = filters.after.shifts;
  if (!call.has(2)) return biases;
  const std::span given = call.constant(2);
  if (given.size() != 1 && given.size() != biases.size()) {
    flow.refuse(filters.product, "it does not have one bias for each output");
  }
  const auto beta = static_cast<float>(call.node.number("beta", 1));
  for (std::size_t f = 0; f < biases.size(); ++f) {
    biases[f] += filters.after.scales[f] * beta * given[f % given.size()];
  }
  return biases;
}

std::string stride_keys(int down, int across) {
  return down == across ? fmt::format("stride={}", down)
                        : fmt::format("stride_x={} stride_y={}", across, down);
}

/// Darknet's windows are square and padded alike on all sides. Any other becomes such a one, with
/// weights of 0 where it has no taps.
class SquareWindow {
 public:
  /// The window slides over every `step`th pixel of the layer.
  SquareWindow(const Flow& flow, Id id, const graph::Window& window, int step)
      : window_(window), step_(step) {
    const auto& [y, x] = window;
    const int half = x.size / 2 * x.dilation;
    const graph::WindowAxis centred{x.size, x.stride, x.dilation, half, half};
    is_dilated_ = step == 1 && x.dilation > 1 && x.size % 2 == 1 && x == centred && y == centred;
    padding_ = std::max({y.pad_before, y.pad_after, x.pad_before, x.pad_after});
    const auto side = [&](const graph::WindowAxis& axis) {
      return (std::int64_t{axis.reach()} + 2 * padding_ - axis.pad_before - axis.pad_after) * step;
    };
    constexpr int most_growth = 8;
    if (!is_dilated_ && (side(y) != side(x) || side(x) > most_growth * std::max(y.size, x.size))) {
      flow.refuse(id, "its window and padding cannot be made square");
    }
    size_ = is_dilated_ ? x.size : static_cast<int>(side(x));
  }

  int size() const { return size_; }

  /// Where a tap lies in the square, for the pixels of a part.
  int place(int tap_y, int tap_x, const Part& part) const {
    const auto along = [&](const graph::WindowAxis& axis, int tap) {
      return is_dilated_ ? tap : (axis.source(0, tap) + padding_) * step_;
    };
    return (along(window_.y, tap_y) + part.row) * size_ + along(window_.x, tap_x) + part.column;
  }

  std::string keys() const {
    const std::string strides = stride_keys(window_.y.stride * step_, window_.x.stride * step_);
    const int padding = padding_ * step_;
    if (is_dilated_) {
      return fmt::format("size={} {} pad=1 dilation={}", size_, strides, window_.x.dilation);
    }
    return fmt::format("size={} {} {}", size_, strides,
                       padding == size_ / 2 ? "pad=1" : fmt::format("padding={}", padding));
  }

 private:
  graph::Window window_;
  int step_;
  bool is_dilated_;
  int padding_;
  int size_;
};

/// `weight(filter, channel, tap)` counts the channels within a group.
template <class Weight>
int add_square_convolution(Draft& draft, const Flow& flow, Id id, const Parts& input, int groups,
                           std::span<const float> biases, const Weight& weight) {
  const graph::Window window = sliding_of(flow, id).window;
  const SquareWindow square(flow, id, window, input.front().step);
  const Shape out = flow.shape(id);
  const int layer = input.front().layer;
  const Shape shape =
      Shape::checked(out.c, draft.shape(layer).c / groups, square.size(), square.size());
  flow.call(*flow.producer(id)).meter.spend(shape.size());
  std::vector<float> weights(shape.size());
  std::vector<int> places;  // in a filter, of each of the node's own weights
  for (const Part& part : input) {
    for_each_index(
        {1, part.count / groups, window.y.size, window.x.size}, [&](int, int c, int y, int x) {
          places.push_back((part.first + c) * shape.h * shape.w + square.place(y, x, part));
        });
  }
  for (int f = 0; f < out.c; ++f) {
    float* const filter = &weights[std::size_t{1} * f * shape.sample_size()];
    for (std::size_t i = 0; i < places.size(); ++i) {
      filter[places[i]] += weight(f, f * places.size() + i);
    }
  }
  draft.add_parameters(biases);
  draft.add_parameters(weights);
  return draft.add("convolutional",
                   fmt::format("filters={} {} {} activation=linear", out.c, square.keys(),
                               groups > 1 ? fmt::format("groups={}", groups) : ""),
                   layer, out);
}

}  // namespace

std::optional<ChannelAffine> channel_affine(const Flow& flow, Id id) {
  const std::vector<Id> operands = flow.operands(id);
  const std::string_view op = flow.op_of(id);
  if (!flow.is_known(id) || operands.size() != 1 || flow[id].rank() < 2 || flow[id].size() == 0 ||
      flow[id].dims != flow[operands[0]].dims ||
      std::ranges::count(words_in("Add Sub Mul Div BatchNormalization"), op) == 0 ||
      (op == "Div" && flow.producer(id)->inputs[0] != operands[0])) {
    return std::nullopt;
  }
  const Dims& dims = flow[id].dims;
  for (const Id input : flow.producer(id)->inputs) {
    if (op == "BatchNormalization" || input == operands[0] || flow[input].size() == 1) continue;
    const int channel_axis = flow[input].rank() - flow[id].rank() + 1;
    if (channel_axis < 0 || flow[input].size() != flow[input].dims[channel_axis]) {
      return std::nullopt;
    }
  }

  ChannelAffine affine;
  double x = 0;
  Flow::Probe probe(flow);
  probe.set(operands[0], [&x](std::int64_t) { return x; });
  for (std::int64_t c = 0; c < dims[1]; ++c) {
    x = 0;
    const double shift = probe.at(id, c * size_from(dims, 2));
    x = 1;
    affine.scales.push_back(static_cast<float>(probe.at(id, c * size_from(dims, 2)) - shift));
    affine.shifts.push_back(static_cast<float>(shift));
  }
  return affine;
}

std::map<Id, Filters> find_filters(const Flow& flow) {
  std::map<Id, Filters> found;
  for (Id id = 0; id < flow.size(); ++id) {
    if (!has_filters(flow, id)) continue;
    const std::size_t count = flow[id].dims[1];
    Filters filters{id, {std::vector(count, 1.0F), std::vector(count, 0.0F)}};
    Id end = id;
    while (flow.readers(end).size() == 1 && flow.readers(end)[0]) {
      const Id next = flow.readers(end)[0]->outputs.front();
      const std::optional<ChannelAffine> affine = channel_affine(flow, next);
      if (!affine) break;
      for (std::size_t f = 0; f < count; ++f) {
        filters.after.scales[f] *= affine->scales[f];
        filters.after.shifts[f] = filters.after.shifts[f] * affine->scales[f] + affine->shifts[f];
      }
      end = next;
    }
    found.emplace(end, std::move(filters));
  }
  return found;
}

Sliding sliding_of(const Flow& flow, Id id) {
  const Step& step = *flow.producer(id);
  Sliding sliding{step.inputs[0], window_of(flow.call(step))};
  const bool pads_with_zeros =
      step.node.op == "Conv" || (step.node.op == "AveragePool" && sliding.window.x.pad_after == 0 &&
                                 sliding.window.y.pad_after == 0);
  if (!pads_with_zeros || flow.op_of(sliding.input) != "Pad") return sliding;
  const Call pad = flow.call(*flow.producer(sliding.input));
  const Dims margins = margins_of(pad);
  if ((pad.has(2) ? pad.scalar(2) : pad.node.number("value", 0)) != 0 ||
      std::ranges::min(margins) < 0 || std::ranges::max(margins) > limits::convolution_margin ||
      margins[0] + margins[1] + margins[4] + margins[5] > 0) {
    return sliding;
  }
  for (const auto& [axis, index] : {std::pair{&sliding.window.y, 2}, {&sliding.window.x, 3}}) {
    axis->pad_before += static_cast<int>(margins[index]);
    axis->pad_after += static_cast<int>(margins[index + 4]);
  }
  sliding.input = flow.producer(sliding.input)->inputs[0];
  return sliding;
}

int add_convolution(Draft& draft, const Flow& flow, const Filters& filters, const Parts& input) {
  const Call call = flow.call(*flow.producer(filters.product));
  return add_square_convolution(
      draft, flow, filters.product, input, static_cast<int>(call.node.number("group", 1)),
      biases_of(flow, filters), [&, weights = call.constant(1)](int f, std::size_t i) {
        return filters.after.scales[f] * weights[i];
      });
}

int add_deconvolution(Draft& draft, const Flow& flow, const Filters& filters, int input) {
  const Call call = flow.call(*flow.producer(filters.product));
  const auto [y, x] = window_of(call);
  if (y != x || x.dilation > 1 || x.pad_before != x.pad_after ||
      call.node.number("group", 1) != 1 ||
      call.node.integers("output_padding", {0, 0}) != Dims{0, 0} || call.node.has("output_shape") ||
      call.node.text("auto_pad", "NOTSET").starts_with("SAME")) {
    flow.refuse(filters.product,
                "only a square window in one group, padded alike all round, is supported");
  }
  const Shape out = flow.shape(filters.product);
  std::vector<float> weights = call.in(1).values;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] *= filters.after.scales[i / x.size / x.size % out.c];
  }
  draft.add_parameters(biases_of(flow, filters));
  draft.add_parameters(weights);
  return draft.add("deconvolutional",
                   fmt::format("filters={} size={} stride={} padding={} activation=linear", out.c,
                               x.size, x.stride, x.pad_before),
                   input, out);
}

int add_connected(Draft& draft, const Flow& flow, const Filters& filters, int input) {
  const Call call = flow.call(*flow.producer(filters.product));
  const std::span given = call.constant(1);
  const std::size_t outputs = flow.shape(filters.product).c;
  const std::size_t inputs = given.size() / outputs;
  const bool has_rows = call.node.number("transB", 0) != 0;
  const auto alpha = static_cast<float>(call.node.number("alpha", 1));
  std::vector<float> weights(given.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::size_t f = i / inputs;
    weights[i] = filters.after.scales[f] * alpha * given[has_rows ? i : i % inputs * outputs + f];
  }
  draft.add_parameters(biases_of(flow, filters));
  draft.add_parameters(weights);
  return draft.add("connected", fmt::format("output={} activation=linear", outputs), input,
                   flow.shape(filters.product));
}

int add_pool(Draft& draft, const Flow& flow, Id id, int input) {
  const Step& step = *flow.producer(id);
  const Sliding sliding = sliding_of(flow, id);
  const auto [y, x] = sliding.window;
  const Shape in = draft.shape(input);
  const Shape out = flow.shape(id);
  const bool is_mean = step.node.op == "AveragePool";
  const Dims pads = step.node.integers("pads", {0});
  const bool is_padded =
      sliding.input != step.inputs[0]
          ? flow[sliding.input].dims != flow[step.inputs[0]].dims
          : step.node.number("count_include_pad", 0) != 0 &&
                (std::ranges::max(pads) > 0 || step.node.text("auto_pad", "").starts_with("SAME"));
  if (is_mean && is_padded && step.node.number("ceil_mode", 0) == 0) {
    // Its zeros count, as a convolution's do.
    const float share = 1 / static_cast<float>(sliding.window.area());
    return add_square_convolution(draft, flow, id, {{input, 0, in.c}}, in.c,
                                  std::vector(in.c, 0.0F),
                                  [share](int, std::size_t) { return share; });
  }
  if (is_mean && sliding.window == graph::Window{{in.h, y.stride}, {in.w, x.stride}}) {
    return draft.add("avgpool", "", input, out);
  }

  // Darknet pads by half its `padding` before, and by the rest after. The first is right at any
  // size.
  for (const int padding : {x.pad_before + x.pad_after, 2 * x.pad_before, 2 * x.pad_before + 1}) {
    const auto fits = [&](const graph::WindowAxis& axis, int extent, int windows) {
      return axis.size == x.size && axis.dilation == 1 && axis.pad_before == padding / 2 &&
             extent + padding >= x.size && (extent + padding - x.size) / axis.stride + 1 == windows;
    };
    if ((is_mean && is_padded) || !fits(y, in.h, out.h) || !fits(x, in.w, out.w)) continue;
    return draft.add(
        is_mean ? "local_avgpool" : "maxpool",
        fmt::format("size={} {} padding={}", x.size, stride_keys(y.stride, x.stride), padding),
        input, out);
  }
  flow.refuse(id, "only a square window, with about the same padding all round, is supported");
}

}  // namespace gloam::onnx::reader
