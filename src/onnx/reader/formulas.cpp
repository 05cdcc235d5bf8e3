// The ops that do arithmetic, and the table of all.

#include "onnx/reader/formulas.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numbers>

#include "core/base/text.h"
#include "onnx/reader/movement.h"

namespace gloam::onnx::reader {
namespace {

using Unary = double (*)(double);
using Binary = double (*)(double, double);

double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

const auto& unary_ops() {
  static const std::map<std::string_view, Unary> ops{
      {"Abs", [](double x) { return std::abs(x); }},
      {"Ceil", [](double x) { return std::ceil(x); }},
      {"Erf", [](double x) { return std::erf(x); }},
      {"Exp", [](double x) { return std::exp(x); }},
      {"Floor", [](double x) { return std::floor(x); }},
      {"Gelu", [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }},
      {"HardSwish", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
      {"Log", [](double x) { return std::log(x); }},
      {"Mish", [](double x) { return x * std::tanh(softplus(x)); }},
      {"Neg", [](double x) { return -x; }},
      {"Not", [](double x) { return x == 0 ? 1.0 : 0.0; }},
      {"Reciprocal", [](double x) { return 1 / x; }},
      {"Relu", [](double x) { return std::max(x, 0.0); }},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"Softplus", softplus},
      {"Sqrt", [](double x) { return std::sqrt(x); }},
      {"Tanh", [](double x) { return std::tanh(x); }}};
  return ops;
}

const auto& binary_ops() {
  static const std::map<std::string_view, Binary> ops{
      {"Add", [](double a, double b) { return a + b; }},
      {"And", [](double a, double b) { return a * b; }},
      {"Div", [](double a, double b) { return a / b; }},
      {"Equal", [](double a, double b) { return a == b ? 1.0 : 0.0; }},
      {"Greater", [](double a, double b) { return a > b ? 1.0 : 0.0; }},
      {"Less", [](double a, double b) { return a < b ? 1.0 : 0.0; }},
      {"Max", [](double a, double b) { return std::max(a, b); }},
      {"Min", [](double a, double b) { return std::min(a, b); }},
      {"Mod", [](double a, double b) { return a - b * std::floor(a / b); }},
      {"Mul", [](double a, double b) { return a * b; }},
      {"Pow", [](double a, double b) { return std::pow(a, b); }},
      {"PRelu", [](double a, double b) { return a < 0 ? a * b : a; }},
      {"Sub", [](double a, double b) { return a - b; }},
      {"Sum", [](double a, double b) { return a + b; }}};
  return ops;
}

/// Empty unless the op is a function of its first input alone.
std::function<double(double)> function_of(const Call& call) {
  const Node& node = call.node;
  const std::string& op = node.op;
  if (unary_ops().contains(op)) return unary_ops().at(op);
  if (op == "LeakyRelu") {
    return [slope = node.number("alpha", 0.01)](double x) { return x < 0 ? slope * x : x; };
  }
  if (op == "Swish") {
    return [rate = node.number("alpha", 1)](double x) { return x / (1 + std::exp(-rate * x)); };
  }
  if (op == "Elu" || op == "Selu") {
    const double alpha = node.number("alpha", op == "Elu" ? 1 : 1.6732632);
    const double gamma = node.number("gamma", op == "Elu" ? 1 : 1.050701);
    return [=](double x) { return gamma * (x < 0 ? alpha * std::expm1(x) : x); };
  }
  if (op == "HardSigmoid") {
    return [alpha = node.number("alpha", 0.2), beta = node.number("beta", 0.5)](double x) {
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    };
  }
  if (op != "Clip") return {};
  constexpr double none = std::numeric_limits<double>::infinity();
  const double least = call.has(1) ? call.scalar(1) : node.number("min", -none);
  const double most = call.has(2) ? call.scalar(2) : node.number("max", none);
  return [=, &meter = call.meter, is_range = node.has(range_attribute)](double x) {
    return is_range && meter.ignores_ranges ? x : std::min(std::max(x, least), most);
  };
}

/// The inputs' elements at each position of their common shape.
std::vector<Element> broadcast_inputs(const Call& call, Dims& dims) {
  for (int i = 0; i < std::ssize(call.inputs); ++i) dims = broadcast(dims, call.in(i).dims);
  std::vector<Element> elements;
  elements.reserve(call.inputs.size());
  for (const Array* const input : call.inputs) {
    elements.push_back(repeated(call.meter, *input, dims));
  }
  return elements;
}

Array combined(const Call& call, Binary function) {
  Array result{.is_integer = call.in(0).is_integer};
  result.element = [function, truncates = result.is_integer,
                    operands = broadcast_inputs(call, result.dims)](std::int64_t i) {
    double value = operands[0](i);
    for (const Element& other : std::span(operands).subspan(1)) value = function(value, other(i));
    return truncates ? std::trunc(value) : value;
  };
  return result;
}

Array chosen(const Call& call) {
  Array result{.is_integer = call.in(2).is_integer};
  result.element = [operands = broadcast_inputs(call, result.dims)](std::int64_t i) {
    return operands[operands[0](i) != 0 ? 1 : 2](i);
  };
  return result;
}

Array cast(const Call& call) {
  constexpr double float_types[] = {1, 10, 11, 16};
  const bool is_integer = call.has(1)
                              ? call.in(1).is_integer
                              : std::ranges::count(float_types, call.node.number("to", 1)) == 0;
  const Element from = repeated(call.meter, call.in(0), call.in(0).dims);
  return {.dims = call.in(0).dims,
          .element = [=](std::int64_t i) { return is_integer ? std::trunc(from(i)) : from(i); },
          .is_integer = is_integer};
}

Array normalized(const Call& call) {
  const Array& x = call.in(0);
  for (const int index : {1, 2, 3, 4}) {
    require(x.rank() >= 2 && std::ssize(call.constant(index)) == x.dims[1], call);
  }
  const std::int64_t plane = size_from(x.dims, 2);
  return {
      .dims = x.dims,
      .element = [&meter = call.meter, &x, plane, scale = call.constant(1),
                  shift = call.constant(2), mean = call.constant(3), variance = call.constant(4),
                  epsilon = call.node.number("epsilon", 1e-5)](std::int64_t i) {
        const std::int64_t c = i / plane % x.dims[1];
        return scale[c] * (meter.at(x, i) - mean[c]) / std::sqrt(variance[c] + epsilon) + shift[c];
      }};
}

Array softmax(const Call& call) {
  const Array& x = call.in(0);
  const bool flattens = call.opset < 13;
  const int axis = axis_in(x.dims, whole(call.node.number("axis", flattens ? 1 : -1)));
  const std::int64_t step = flattens ? 1 : size_from(x.dims, axis + 1);
  const std::int64_t length = flattens ? size_from(x.dims, axis) : x.dims[axis];
  // The elements of a row are mostly asked for together.
  struct Row {
    std::pair<int, std::int64_t> key{-1, 0};
    std::vector<double> shares;
  };
  return {.dims = x.dims,
          .element = [&meter = call.meter, &x, step, length,
                      row = std::make_shared<Row>()](std::int64_t i) {
            const std::int64_t place = i / step % length;
            const std::int64_t first = i - place * step;
            if (row->key != std::pair(meter.epoch, first)) {
              std::vector<double> shares;
              meter.spend(length);  // before the memory is taken
              shares.reserve(length);
              for (std::int64_t k = 0; k < length; ++k) {
                shares.push_back(meter.at(x, first + k * step));
              }
              const double largest = std::ranges::max(shares);
              double total = 0;
              for (double& share : shares) total += share = std::exp(share - largest);
              for (double& share : shares) share /= total;
              *row = {{meter.epoch, first}, std::move(shares)};
            }
            return row->shares[place];
          }};
}

Array reduced(const Call& call) {
  const Array& x = call.in(0);
  const std::string& op = call.node.op;
  const bool is_pool = op.starts_with("Global");
  const Dims axes = is_pool ? Dims{2, 3} : call.integers(1, "axes");
  std::vector<bool> is_reduced(x.rank(), axes.empty());
  for (const std::int64_t axis : axes) is_reduced[axis_in(x.dims, axis)] = true;

  Array result{.is_integer = x.is_integer};
  Walk kept;
  Walk gone;
  for (int axis = 0; axis < x.rank(); ++axis) {
    (is_reduced[axis] ? gone : kept).add(x.dims[axis], size_from(x.dims, axis + 1));
    if (!is_reduced[axis] || call.node.number("keepdims", 1) != 0) {
      result.dims.push_back(is_reduced[axis] ? 1 : x.dims[axis]);
    }
  }
  require(gone.size() > 0, call);
  const Binary function = binary_ops().at(op.find("Max") != std::string::npos ? "Max"
                                          : op == "ReduceProd"                ? "Mul"
                                                                              : "Add");
  const double divisor =
      op == "ReduceMean" || op == "GlobalAveragePool" ? static_cast<double>(gone.size()) : 1;
  result.element = [=, &meter = call.meter, &x](std::int64_t i) {
    const std::int64_t first = kept(i);
    double value = meter.at(x, first);
    for (std::int64_t k = 1; k < gone.size(); ++k) {
      value = function(value, meter.at(x, first + gone(k)));
    }
    return value / divisor;
  };
  return result;
}

Array matrix_product(const Call& call) {
  Dims left = call.in(0).dims;
  Dims right = call.in(1).dims;
  const bool is_vector = right.size() == 1;
  if (is_vector) right.push_back(1);
  require(left.size() >= 2 && right.size() >= 2 && left.back() == right.end()[-2], call);
  const std::int64_t rows = left.end()[-2];
  const std::int64_t depth = left.back();
  const std::int64_t columns = right.back();
  left.resize(left.size() - 2);
  right.resize(right.size() - 2);
  Array result{.dims = broadcast(left, right)};
  result.element = [=, &meter = call.meter, &a = call.in(0), &b = call.in(1),
                    of_a = repetition(left, result.dims),
                    of_b = repetition(right, result.dims)](std::int64_t i) {
    const std::int64_t matrix = i / (rows * columns);
    const std::int64_t row = (of_a(matrix) * rows + i / columns % rows) * depth;
    const std::int64_t column = of_b(matrix) * depth * columns + i % columns;
    double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      sum += meter.at(a, row + k) * meter.at(b, column + k * columns);
    }
    return sum;
  };
  result.dims.push_back(rows);
  if (!is_vector) result.dims.push_back(columns);
  return result;
}

Array dense(const Call& call) {
  const Dims& x = call.in(0).dims;
  const Dims& weights = call.in(1).dims;
  const int outputs = call.node.number("transB", 0) != 0 ? 0 : 1;
  require(x.size() == 2 && weights.size() == 2 && call.node.number("transA", 0) == 0 &&
              x[1] == weights[1 - outputs],
          call);
  return {.dims = {x[0], weights[outputs]}};
}

Array slid(const Call& call, std::int64_t channels) {
  const graph::Window window = window_of(call);
  const Dims& x = call.in(0).dims;
  return {.dims = {x[0], channels, window.y.output(static_cast<int>(x[2])),
                   window.x.output(static_cast<int>(x[3]))}};
}

Array convolved(const Call& call) {
  const Array& x = call.in(0);
  const Array& weights = call.in(1);
  const double groups = call.node.number("group", 1);
  require(x.rank() == 4 && weights.rank() == 4 && groups >= 1 && weights.size() > 0 &&
              x.dims[1] % whole(groups) == 0 && x.dims[1] / whole(groups) == weights.dims[1] &&
              weights.dims[0] % whole(groups) == 0 &&
              (!call.has(2) || std::ssize(call.constant(2)) == weights.dims[0]),
          call);
  Array result = slid(call, weights.dims[0]);
  // A detector takes the mean of its bins with one.
  if (window_of(call) != graph::Window{} || groups > 1 || call.has(2)) return result;
  const std::int64_t plane = size_from(x.dims, 2);
  result.element = [&meter = call.meter, &x, &weights, plane](std::int64_t i) {
    const std::int64_t sample = i / plane / weights.dims[0];
    const std::int64_t filter = i / plane % weights.dims[0];
    double sum = 0;
    for (std::int64_t c = 0; c < x.dims[1]; ++c) {
      sum += meter.at(weights, filter * x.dims[1] + c) *
             meter.at(x, (sample * x.dims[1] + c) * plane + i % plane);
    }
    return sum;
  };
  return result;
}

Array spread(const Call& call) {
  const Dims& x = call.in(0).dims;
  const Dims& weights = call.in(1).dims;
  require(x.size() == 4 && weights.size() == 4 && x[1] == weights[0] && call.in(1).size() > 0 &&
              (!call.has(2) || std::ssize(call.constant(2)) == weights[1]),
          call);
  const graph::Window window = window_of(call);
  const auto extent = [](const graph::WindowAxis& axis, std::int64_t input) {
    return (input - 1) * axis.stride + axis.reach() - axis.pad_before - axis.pad_after;
  };
  return {.dims = {x[0], weights[1], extent(window.y, x[2]), extent(window.x, x[3])}};
}

Array pooled(const Call& call) {
  require(call.in(0).rank() == 4, call);
  return slid(call, call.in(0).dims[1]);
}

Array same_shape(const Call& call) {
  return {.dims = call.in(0).dims};
}

const auto& other_ops() {
  static const std::map<std::string_view, Array (*)(const Call&)> ops{
      {"AveragePool", pooled},
      {"BatchNormalization", normalized},
      {"Cast", cast},
      {"CastLike", cast},
      {"Conv", convolved},
      {"ConvTranspose", spread},
      {"Gemm", dense},
      {"GlobalAveragePool", reduced},
      {"GlobalMaxPool", reduced},
      {"LRN", same_shape},
      {"LogSoftmax", same_shape},
      {"MatMul", matrix_product},
      {"MaxPool", pooled},
      {"ReduceMax", reduced},
      {"ReduceMean", reduced},
      {"ReduceProd", reduced},
      {"ReduceSum", reduced},
      {"Softmax", softmax},
      {"Where", chosen}};
  return ops;
}

}  // namespace

void Meter::spend(std::int64_t elements) {
  left_ -= elements;
  if (left_ >= 0) return;
  throw TooMuchWork("the graph's constants and its tail take more work than the limit allows");
}

double Meter::at(const Array& array, std::int64_t position) {
  spend(1);
  if (array.is_constant) return array.values[position];
  constexpr int most_depth = 200;
  if (!array.element || depth_ >= most_depth) fail("an element cannot be worked out by itself");
  const std::unique_ptr<int, void (*)(int*)> deeper(&++depth_, [](int* depth) { --*depth; });
  return array.element(position);
}

const Array& Call::in(int index) const {
  if (!has(index)) fail("it lacks its input number {}", index);
  return *inputs[index];
}

std::span<const float> Call::constant(int index) const {
  if (!in(index).is_constant) fail("its input number {} depends on the image", index);
  return in(index).values;
}

float Call::scalar(int index) const {
  if (constant(index).size() != 1) fail("its input number {} is not one number", index);
  return constant(index).front();
}

Dims Call::integers(int index, const std::string& attribute) const {
  if (!has(index)) return node.integers(attribute);
  Dims values(constant(index).size());
  std::ranges::transform(constant(index), values.begin(), whole);
  return values;
}

std::vector<Array> outputs_of(const Call& call) {
  const std::string& op = call.node.op;
  if (const auto function = function_of(call)) {
    const Array& x = call.in(0);
    return {{.dims = x.dims,
             .element = [function, &meter = call.meter,
                         &x](std::int64_t i) { return function(meter.at(x, i)); },
             .is_integer = x.is_integer}};
  }
  if (binary_ops().contains(op)) return {combined(call, binary_ops().at(op))};
  if (other_ops().contains(op)) return {other_ops().at(op)(call)};
  return moved_or_made(call);
}

bool is_pointwise(std::string_view op) {
  return unary_ops().contains(op) || binary_ops().contains(op) ||
         std::ranges::count(words_in("LeakyRelu Swish Elu Selu HardSigmoid Clip Where"), op) > 0;
}

graph::Window window_of(const Call& call) {
  const Node& node = call.node;
  const Dims& x = call.in(0).dims;
  const bool is_pool = node.op.ends_with("Pool");
  const Dims sizes = is_pool ? node.integers("kernel_shape")
                             : Dims(call.in(1).dims.begin() + 2, call.in(1).dims.end());
  const auto listed = [&](const Dims& values, std::size_t count, int least) {
    if (values.size() != count || std::ranges::min(values) < least ||
        std::ranges::max(values) > limits::window_extent) {
      fail("its window is not 2D, or has a size, stride or padding past the limit of {}",
           limits::window_extent);
    }
    return std::vector<int>(values.begin(), values.end());
  };
  const std::vector<int> size = listed(sizes, 2, 1);
  const std::vector<int> stride = listed(node.integers("strides", {1, 1}), 2, 1);
  const std::vector<int> dilation = listed(node.integers("dilations", {1, 1}), 2, 1);
  const std::vector<int> pads = listed(node.integers("pads", {0, 0, 0, 0}), 4, 0);
  const std::string padding = node.text("auto_pad", "NOTSET");

  const auto axis_at = [&](int index) {
    graph::WindowAxis axis{size[index], stride[index], dilation[index], pads[index],
                           pads[index + 2]};
    const std::int64_t input = x[index + 2];
    require(input > 0 && input <= limits::cfg_integer, call);
    if (padding.starts_with("SAME")) {
      const auto total = static_cast<int>(std::max<std::int64_t>(
          (input - 1) / axis.stride * axis.stride + axis.reach() - input, 0));
      axis.pad_before = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      axis.pad_after = total - axis.pad_before;
    } else if (node.number("ceil_mode", 0) != 0) {
      // The last window must still start before the padding.
      axis.pad_after = std::min(axis.pad_after + axis.stride, axis.reach()) - 1;
    }
    return axis;
  };
  return {axis_at(0), axis_at(1)};
}

}  // namespace gloam::onnx::reader
