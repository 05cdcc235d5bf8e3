// The working of a [convolutional] layer.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/backends/cpu/backend.h"
#include "core/base/text.h"
#include "core/runtime/plan.h"
#include "tools/explain/figures.h"
#include "tools/explain/study.h"

namespace gloam::explain {
namespace {

using graph::Convolution;
using graph::Value;

/// Along one axis, in pixels of the network's input: what a cell sees, and how far the next lies.
struct Field {
  double size = 1;
  double jump = 1;
};

Field receptive_field(const graph::Graph& graph, Value last, int Shape::* extent,
                      graph::WindowAxis graph::Window::* axis) {
  std::vector<Field> fields(last + 1);
  for (Value value = 0; value <= last; ++value) {
    const graph::Node& node = graph[value];
    if (node.inputs.empty() || node.is_constant) continue;
    Field& field = fields[value] = fields[node.inputs.front()];
    for (const Value input : node.inputs) field.size = std::max(field.size, fields[input].size);

    const double shrinking = 1.0 * graph[node.inputs.front()].shape.*extent / node.shape.*extent;
    const auto* const convolution = node.as<Convolution>();
    if (convolution || node.as<graph::Pool>()) {
      const graph::WindowAxis& window =
          (convolution ? convolution->window : node.as<graph::Pool>()->window).*axis;
      field.size += (window.reach() - 1) * field.jump;
      field.jump *= window.stride;
    } else if (const auto* const transposed = node.as<graph::TransposedConvolution>()) {
      const graph::WindowAxis& window = transposed->window.*axis;
      field.size += (divide_up(window.size, window.stride) - 1) * field.jump;
      field.jump /= window.stride;
    } else if (const auto* const slice = node.as<graph::Slice>()) {
      field.jump *= slice->lattice.step;
    } else if (node.as<graph::Upsample>() || node.as<graph::Permute>() || node.as<graph::Sum>()) {
      field.size += std::max(shrinking - 1, 0.0) * field.jump;
      field.jump *= shrinking;
    }
  }
  return fields[last];
}

Tensor filled(const Shape& shape, float value) {
  return {shape, std::vector(shape.size(), value)};
}

class ConvolutionStudy {
 public:
  explicit ConvolutionStudy(Study& study)
      : study_(study),
        page_(study.page),
        graph_(study.graph()),
        value_(study.find<Convolution>().value()),  // NOLINT(bugprone-unchecked-optional-access)
        node_(graph_[value_]),
        op_(*node_.as<Convolution>()),
        window_(op_.window),
        in_(graph_[study.layer().input].shape),
        out_(node_.shape),
        filters_(graph_[node_.inputs[Convolution::weights]].shape),
        norm_(study.find<graph::BatchNorm>()),
        m_(filters_.n / op_.groups),
        k_(filters_.sample_size()),
        n_(out_.h * out_.w) {
    // AlexeyAB's xnor pads with −1, which is an op of its own.
    const int margin = (graph_[node_.inputs[Convolution::x]].shape.w - in_.w) / 2;
    for (graph::WindowAxis* const axis : {&window_.y, &window_.x}) {
      axis->pad_before += margin;
      axis->pad_after += margin;
    }
  }

  void write() {
    write_geometry();
    write_products();
    at_ = study_.position_in(out_, "filter");
    if (study_.has_input()) {
      values_ =
          study_.values_of({node_.inputs[Convolution::x], node_.inputs[Convolution::weights],
                            value_, norm_.value_or(value_), activated(), study_.layer().input});
    }
    write_position();
    write_folding();
    if (k_ <= 64 && n_ <= 36 && k_ * n_ <= 1024 && is_small(in_)) write_columns();
    find_hazards();
    draw();
  }

 private:
  enum Observed { operand, weights, product, normalized, result, input };

  int filter() const { return at_[1]; }
  int first_channel() const { return filter() / m_ * filters_.c; }
  float value_at(Observed which) const {
    return values_[which].view()(at_[0], at_[1], at_[2], at_[3]);
  }

  /// The layer's output, before any blurring.
  Value activated() const {
    for (Value value = value_ + 1; value < graph_.size(); ++value) {
      const graph::Node& blur = graph_[value];
      if (blur.layer == study_.index() && blur.as<Convolution>()) {
        return blur.inputs[Convolution::x];
      }
    }
    return study_.layer().output;
  }

  void write_side(std::string_view key, const graph::WindowAxis& axis, int in, int out) {
    if (axis.dilation == 1) {
      page_.fact(key, out, "({} + 2 × {} - {}) / {} + 1 = {}", in, axis.pad_before, axis.size,
                 axis.stride, out);
    } else {
      page_.fact(key, out,
                 "({} + {} + {} - {}) / {} + 1 = {}, as dilation={} spreads {} taps over {}", in,
                 axis.pad_before, axis.pad_after, axis.reach(), axis.stride, out, axis.dilation,
                 axis.size, axis.reach());
    }
  }

  void write_geometry() {
    page_.heading("Size: (input + 2 × padding - size) / stride + 1, rounded down");
    write_side("output_width", window_.x, in_.w, out_.w);
    write_side("output_height", window_.y, in_.h, out_.h);
    if (study_.section().flag("antialiasing")) {
      page_.remark("With antialiasing the filters move by 1, and a blur then takes the stride.");
    }
    if (study_.section().flag("coordconv")) {
      page_.remark("With coordconv, each cell's place then replaces the first three channels.");
    }
    page_.fact("weights", filters_.size(), "{} × {} × {} × {} = {}", counted(filters_.n, "filter"),
               counted(filters_.c, "channel"), filters_.h, filters_.w, filters_.size());
    page_.fact("groups", {{"count", op_.groups}, {"channels", filters_.c}, {"filters", m_}},
               "{}{} with {} and {}", op_.groups, op_.groups == 1 ? "," : ", each",
               counted(filters_.c, "channel"), counted(m_, "filter"));
    if (op_.groups > 1) {
      page_.line("", fmt::format("Group g reads from channel {0} × g on, and has the filters from "
                                 "{1} × g on.",
                                 filters_.c, m_));
    }

    const Field across = receptive_field(graph_, value_, &Shape::w, &graph::Window::x);
    const Field down = receptive_field(graph_, value_, &Shape::h, &graph::Window::y);
    const auto width = static_cast<std::int64_t>(std::ceil(std::min(across.size, 1e15)));
    const auto height = static_cast<std::int64_t>(std::ceil(std::min(down.size, 1e15)));
    page_.fact(
        "receptive_field",
        {{"width", width}, {"height", height}, {"step_x", across.jump}, {"step_y", down.jump}},
        "{}x{} pixels of the network's input, which move by {} for each output", width, height,
        across.jump == down.jump ? number(across.jump)
                                 : number(across.jump) + " and " + number(down.jump));
  }

  void write_products() {
    namespace cpu = backends::cpu;
    page_.heading("Matrix products, for each sample and group");
    page_.fact("gemm", {{"m", m_}, {"k", k_}, {"n", n_}},
               "m = {}, k = {} × {} × {} = {} weights in a filter, n = {} × {} = {}",
               counted(m_, "filter"), filters_.c, filters_.h, filters_.w, k_, out_.h, out_.w,
               counted(n_, "position"));
    const auto write_product = [&](std::string_view key, std::array<std::string_view, 3> names,
                                   int rows, int depth, int columns) {
      const auto shape = [](int a, int b) { return Json::array({a, b}); };
      page_.fact(key,
                 {{"result", shape(rows, columns)},
                  {"left", shape(rows, depth)},
                  {"right", shape(depth, columns)}},
                 "{0} ({3} × {5}) = {1} ({3} × {4}) · {2} ({4} × {5})", names[0], names[1],
                 names[2], rows, depth, columns);
    };
    write_product("forward", {"Y", "W", "Xcol"}, m_, k_, n_);
    write_product("weights_gradient", {"dW", "dY", "Xcolᵀ"}, m_, n_, k_);
    write_product("input_gradient", {"dXcol", "Wᵀ", "dY"}, k_, m_, n_);
    const std::int64_t floats = std::int64_t{k_} * n_;
    page_.fact("workspace", {{"floats", floats}, {"bytes", 4 * floats}},
               "Darknet needs k × n = {} floats ({}) for Xcol; gloam never forms it", floats,
               format_bytes(4 * floats));

    const cpu::AlgorithmChoice choice =
        cpu::algorithms_for(op_, graph_[node_.inputs[Convolution::x]].shape, filters_);
    const auto name = [](cpu::Algorithm algorithm) {
      return cpu::algorithm_names[static_cast<int>(algorithm)];
    };
    std::vector<std::string_view> names(choice.applicable.size());
    std::ranges::transform(choice.applicable, names.begin(), name);
    page_.fact("algorithm", name(choice.chosen), "{} on this CPU, out of {}", name(choice.chosen),
               fmt::join(names, ", "));
    page_.set("algorithms", names);
  }

  void write_position() {
    const auto span = [](const graph::WindowAxis& axis, int window) {
      return std::array{axis.source(window), axis.source(window, axis.size - 1)};
    };
    const std::array channels{first_channel(), first_channel() + filters_.c - 1};
    const std::array rows = span(window_.y, at_[2]);
    const std::array columns = span(window_.x, at_[3]);
    page_.fact("window", {{"channels", channels}, {"rows", rows}, {"columns", columns}},
               "channels {}, rows {}, columns {}", fmt::join(channels, " to "),
               fmt::join(rows, " to "), fmt::join(columns, " to "));
    if (values_.empty()) return page_.remark("Give an input to see the values here.");

    if (std::max(filters_.h, filters_.w) <= 11) {
      const std::string which = fmt::format("of channel {}", first_channel());
      page_.matrix("window_values", which, patch().view());
      page_.matrix("filter_values", which, plane_of(values_[weights], filter(), 0));
    }
    page_.fact("sum", json_of(value_at(product)), "{}, of the {} products{}",
               number(value_at(product)), k_, norm_ ? "" : " and the bias");
    if (norm_) {
      page_.fact("normalized", json_of(value_at(normalized)), "{}, after the batch norm",
                 number(value_at(normalized)));
    }
    const darknet::Option* const activation = study_.section().find("activation");
    page_.fact("value", json_of(value_at(result)), "{}, after the {} activation",
               number(value_at(result)), activation ? activation->value : "logistic");
  }

  /// What the window covers in the first channel of its group.
  Tensor patch() const {
    const ConstView plane = plane_of(values_[operand], at_[0], first_channel());
    Tensor cells{{.h = filters_.h, .w = filters_.w}};
    for_each_index(cells.shape, [&](int, int, int row, int column) {
      const int y = op_.window.y.source(at_[2], row);
      const int x = op_.window.x.source(at_[3], column);
      const bool is_inside = y >= 0 && y < plane.shape.h && x >= 0 && x < plane.shape.w;
      cells.values.push_back(is_inside ? plane(0, 0, y, x) : 0);
    });
    return cells;
  }

  /// A constant's value for the filter.
  float constant(const graph::Graph& graph, Value value) const {
    const runtime::Evaluated values = runtime::evaluate_constant(graph, value, study_.parameters());
    return values.view.shape.n > 1 ? values.view(filter(), 0, 0, 0)
                                   : values.view(0, filter(), 0, 0);
  }

  void write_folding() {
    const bool has_weights = !study_.parameters().empty();
    if (const std::optional<Value> binary = study_.find<graph::Binarize>()) {
      if (has_weights) {
        const runtime::Evaluated signs =
            runtime::evaluate_constant(graph_, *binary, study_.parameters());
        std::vector<float> scales(filters_.n);
        for (int f = 0; f < filters_.n; ++f) scales[f] = std::abs(signs.view(f, 0, 0, 0));
        page_.set("binary_scales", json_of(scales));
        page_.line("binary scale", fmt::format("each weight becomes ±{}, the filter's mean |w|",
                                               number(scales[filter()])));
      } else {
        page_.line("binary scale", "each weight becomes ± the filter's mean |w|");
      }
    }
    if (!norm_) return;
    using graph::BatchNorm;
    const graph::Node& norm = graph_[*norm_];
    const float epsilon = norm.as<BatchNorm>()->epsilon;
    if (!has_weights) {
      page_.line(
          "folded batch norm",
          fmt::format("the weights are multiplied by s = scale / √(variance + {:g}), and the "
                      "bias becomes bias - s × mean",
                      epsilon));
      return;
    }

    // The ops with which a plan folds it, on weights of 1 and a bias of 0.
    graph::Graph folding = graph_;
    std::vector<Value> operands = norm.inputs;
    const Value ones = folding.add(graph::Constant{{.n = filters_.n}, {1}});
    const Value factor =
        folding.add(graph::FoldBatchNorm{epsilon},
                    {ones, operands[BatchNorm::scale], operands[BatchNorm::variance]});
    operands[BatchNorm::x] = node_.inputs[Convolution::bias];
    const float s = constant(folding, factor);
    const float bias = constant(folding, folding.add(norm.op, operands));
    const auto stored = [&](int which) { return number(constant(folding, operands[which])); };
    page_.fact(
        "folded_batch_norm", {{"scale", json_of(s)}, {"bias", json_of(bias)}},
        "the weights are multiplied by s = {} / √({} + {:g}) = {}, and the bias becomes {} - "
        "s × {} = {}",
        stored(BatchNorm::scale), stored(BatchNorm::variance), epsilon, number(s),
        stored(BatchNorm::shift), stored(BatchNorm::mean), number(bias));
  }

  /// A convolution whose filters each pick one tap gives Xcol, and its adjoint is col2im.
  void write_columns() {
    page_.heading(fmt::format("im2col and col2im, for group {}", filter() / m_));
    Tensor group = filled({1, filters_.c, in_.h, in_.w}, 0);
    std::iota(group.values.begin(), group.values.end(), 1.0F);
    if (!values_.empty()) {
      const ConstView start = plane_of(values_[operand], at_[0], first_channel());
      group = Tensor::copy_of(
          {Layout::planar({1, filters_.c, start.shape.h, start.shape.w}), start.data});
    }
    Tensor picks = filled({k_, filters_.c, filters_.h, filters_.w}, 0);
    for (int tap = 0; tap < k_; ++tap) picks.values[tap * k_ + tap] = 1;
    Tensor columns = study_.apply(Convolution{values_.empty() ? window_ : op_.window},
                                  {group, picks, filled({.c = k_}, 0)});
    columns.shape = {.h = k_, .w = n_};
    page_.matrix(
        "im2col",
        fmt::format("Xcol has a row for each weight, and a column for each position.{}",
                    values_.empty() ? " Inputs are numbered from 1, and padding is 0." : ""),
        columns.view());

    const Tensor sums = study_.apply(
        graph::TransposedConvolution{window_, 1, {.h = in_.h, .w = in_.w}},
        {filled({.h = out_.h, .w = out_.w}, 1), filled({.h = filters_.h, .w = filters_.w}, 1)});
    page_.matrix("col2im", "Each input's gradient is the sum of this many entries of dXcol.",
                 sums.view());
  }

  /// The first later layer that reads this one's input too.
  std::optional<int> other_reader() const {
    const Value shared = study_.layer().input;
    for (Value value = value_; value < graph_.size(); ++value) {
      const graph::Node& node = graph_[value];
      if (node.layer > study_.index() && std::ranges::count(node.inputs, shared) > 0) {
        return node.layer;
      }
    }
    return std::nullopt;
  }

  void find_hazards() {
    using enum Dialect;
    study_.manual = "docs/layers/convolution.md";
    const darknet::Section& section = study_.section();
    if (const std::string unread = cut_off(window_, in_); !unread.empty()) {
      study_.hazard("CONV-1", automatic, "The size is rounded down, so no window reaches {}.",
                    unread);
    }
    if (op_.groups > 1) {
      study_.hazard(filters_.c == 1 ? "CONV-7" : "CONV-6", automatic,
                    "A filter has weights only for its group's {}, and not for all {}.",
                    counted(filters_.c, "channel"), in_.c);
    }
    const bool is_1x1 = window_.area() == 1;
    if (is_1x1 && (window_.x.stride > 1 || window_.y.stride > 1 || window_.x.pad_before > 0)) {
      study_.hazard("CONV-8", window_.x.stride > 1 ? pjreddie : automatic,
                    "{} takes the input itself for Xcol, whatever the stride and padding, and so "
                    "reads the wrong cells.",
                    window_.x.stride > 1 ? "pjreddie's fork" : "Darknet");
    }
    if (norm_) {
      study_.hazard("CONV-11", alexeyab,
                    "On a CPU, AlexeyAB's fork gives the bias of a batch norm no gradient.");
    }
    if (const std::optional<int> reader = other_reader(); reader && is_1x1 && study_.index() > 0) {
      study_.hazard(
          "CONV-12", pjreddie,
          "Layer {} reads the same input, and in pjreddie's fork this 1×1 layer overwrites "
          "the gradient that it sends there.",
          *reader);
    }
    if (study_.net().flag("adam")) {
      study_.hazard("CONV-14", automatic, "On a CPU, Darknet updates with SGD despite adam=1.");
    }
    if (norm_) {
      study_.hazard("CONV-15", pjreddie,
                    "On a CPU, pjreddie's fork divides by √variance + 1e-06, so folding the batch "
                    "norm changes its output.");
    }
    if (op_.is_binary) {
      study_.hazard("CONV-16", automatic, "An input or a weight of 0 counts as negative{}.",
                    window_.x.pad_before > 0
                        ? ", and the padding is 0 in pjreddie's fork but -1 in AlexeyAB's"
                        : "");
    }
    if (op_.is_binary || section.flag("binary")) {
      study_.hazard(
          "CONV-17", automatic,
          "Darknet swaps the real and the binary weights for each pass, and a missed swap "
          "trains the binary copy.");
    }
    if (op_.is_binary) {
      study_.hazard("CONV-18", pjreddie,
                    "pjreddie's fork still multiplies floats, so it is no faster.");
    }
  }

  void draw() {
    WindowFigure figure{window_, in_, at_[2], at_[3]};
    figure.input_title = fmt::format("Input, channel {}", first_channel());
    figure.output_title = fmt::format("Output, channel {}", filter());
    if (!values_.empty()) {
      figure.input = plane_of(values_[input], at_[0], first_channel());
      figure.filter = plane_of(values_[weights], filter(), 0);
      figure.output = plane_of(values_[result], at_[0], filter());
    }
    study_.figure = draw_window(figure);
  }

  Study& study_;
  Page& page_;
  const graph::Graph& graph_;
  Value value_;
  const graph::Node& node_;
  const Convolution& op_;
  graph::Window window_;
  Shape in_;
  Shape out_;
  Shape filters_;
  std::optional<Value> norm_;
  int m_;
  int k_;
  int n_;
  std::vector<int> at_;
  std::vector<Tensor> values_;  ///< By `Observed`, if there is an input.
};

}  // namespace

void explain_convolution(Study& study) {
  ConvolutionStudy(study).write();
}

}  // namespace gloam::explain
