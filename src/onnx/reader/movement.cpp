#include "onnx/reader/movement.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <ranges>
#include <unordered_map>

namespace gloam::onnx::reader {
namespace {

/// The first input's elements, each from the position that `source` gives.
template <class Source>
Array gathered(const Call& call, const Dims& dims, const Source& source) {
  const Array& x = call.in(0);
  checked_size(dims);
  return {.dims = dims,
          .element = [&meter = call.meter, &x,
                      source](std::int64_t i) { return meter.at(x, source(i)); },
          .is_integer = x.is_integer};
}

Array in_shape(const Call& call, const Dims& dims) {
  require(checked_size(dims) == call.in(0).size(), call);
  return gathered(call, dims, std::identity{});
}

/// `source(axis, index)` gives the first input's index along an axis, or −1 for the `fill`.
template <class Source>
Array by_axes(const Call& call, const Dims& dims, const Source& source, double fill = 0) {
  const Array& x = call.in(0);
  checked_size(dims);
  require(x.size() > 0, call);
  return {.dims = dims,
          .element =
              [=, &meter = call.meter, &x](std::int64_t i) {
                std::int64_t position = 0;
                std::int64_t stride = 1;
                for (int axis = x.rank() - 1; axis >= 0;
                     i /= dims[axis], stride *= x.dims[axis--]) {
                  const std::int64_t index = source(axis, i % dims[axis]);
                  if (index < 0 || index >= x.dims[axis]) return fill;
                  position += index * stride;
                }
                return meter.at(x, position);
              },
          .is_integer = x.is_integer};
}

Array listing(Dims dims, const auto& values, bool is_integer) {
  return {std::move(dims), true, {values.begin(), values.end()}, {}, is_integer};
}

Array reshape(const Call& call) {
  const Array& x = call.in(0);
  Dims dims = call.integers(1, "shape");
  for (int axis = 0; axis < std::min<std::int64_t>(x.rank(), std::ssize(dims)); ++axis) {
    if (dims[axis] == 0 && call.node.number("allowzero", 0) == 0) dims[axis] = x.dims[axis];
  }
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    *open = x.size() / std::max<std::int64_t>(checked_size(dims), 1);
  }
  return in_shape(call, dims);
}

Array flatten(const Call& call) {
  const Dims& x = call.in(0).dims;
  const std::int64_t given = whole(call.node.number("axis", 1));
  const int axis = given == std::ssize(x) ? static_cast<int>(given) : axis_in(x, given);
  return in_shape(call, {checked_size({x.begin(), x.begin() + axis}), size_from(x, axis)});
}

Array squeeze(const Call& call) {
  Dims dims = call.in(0).dims;
  const Dims axes = call.integers(1, "axes");
  for (const std::int64_t axis : axes) dims[axis_in(dims, axis)] = -1;
  std::erase(dims, axes.empty() ? 1 : -1);
  return in_shape(call, dims);
}

Array unsqueeze(const Call& call) {
  const Dims axes = call.integers(1, "axes");
  Dims dims(call.in(0).dims.size() + axes.size(), -1);
  for (const std::int64_t axis : axes) dims[axis_in(dims, axis)] = 1;
  for (const std::int64_t extent : call.in(0).dims) *std::ranges::find(dims, -1) = extent;
  return in_shape(call, dims);
}

Array transpose(const Call& call) {
  const Dims& x = call.in(0).dims;
  Dims reversed(x.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Dims order = call.node.integers("perm", reversed);
  require(std::ranges::is_permutation(order, reversed), call);
  Dims dims;
  Walk walk;
  for (const std::int64_t axis : order) {
    walk.add(dims.emplace_back(x[axis]), size_from(x, static_cast<int>(axis) + 1));
  }
  return gathered(call, dims, walk);
}

/// Along each axis, `dims` elements from `starts` on.
Array strided(const Call& call, const Dims& dims, const Dims& starts, const Dims& steps) {
  const Dims& x = call.in(0).dims;
  std::int64_t first = 0;
  for (int axis = 0; axis < std::ssize(x); ++axis) first += starts[axis] * size_from(x, axis + 1);
  Walk walk(first);
  for (int axis = 0; axis < std::ssize(x); ++axis) {
    if (dims[axis] > 1) walk.add(dims[axis], steps[axis] * size_from(x, axis + 1));
  }
  return gathered(call, dims, walk);
}

Array slice(const Call& call) {
  const Dims& x = call.in(0).dims;
  const Dims from = call.integers(1, "starts");
  const Dims to = call.integers(2, "ends");
  const Dims axes = call.integers(3, "axes");
  const Dims by = call.integers(4, "steps");
  require(to.size() == from.size() && (axes.empty() || axes.size() == from.size()) &&
              (by.empty() || by.size() == from.size()) && std::ranges::count(by, 0) == 0,
          call);
  Dims dims = x;
  Dims starts(x.size(), 0);
  Dims steps(x.size(), 1);
  for (int i = 0; i < std::ssize(from); ++i) {
    const int axis = axis_in(x, axes.empty() ? i : axes[i]);
    const std::int64_t step = steps[axis] = by.empty() ? 1 : by[i];
    const auto within = [&](std::int64_t index) {
      const std::int64_t back = step < 0 ? 1 : 0;
      return std::clamp(index < 0 ? index + x[axis] : index, -back, x[axis] - back);
    };
    starts[axis] = within(from[i]);
    const std::int64_t length = (within(to[i]) - starts[axis]) * (step < 0 ? -1 : 1);
    dims[axis] = divide_up(std::max<std::int64_t>(length, 0), std::abs(step));
  }
  return strided(call, dims, starts, steps);
}

std::vector<Array> split(const Call& call) {
  Dims dims = call.in(0).dims;
  const int axis = axis_in(dims, whole(call.node.number("axis", 0)));
  const std::int64_t total = dims[axis];
  const std::int64_t parts = std::ssize(call.node.outputs);
  const Dims lengths = call.integers(1, "split");
  require(parts > 0 && (lengths.empty() || std::ssize(lengths) == parts), call);
  std::vector<Array> outputs;
  Dims starts(dims.size(), 0);
  for (int part = 0; part < parts; ++part, starts[axis] += dims[axis]) {
    const std::int64_t left = total - starts[axis];
    dims[axis] = lengths.empty() ? std::min(divide_up(total, parts), left) : lengths[part];
    require(dims[axis] >= 0 && dims[axis] <= left, call);
    outputs.push_back(strided(call, dims, starts, Dims(dims.size(), 1)));
  }
  return outputs;
}

Array concat(const Call& call) {
  Dims dims = call.in(0).dims;
  const int axis = axis_in(dims, whole(call.node.number("axis", 1)));
  const std::int64_t inner = size_from(dims, axis + 1);
  Dims starts{0};  // of each part within a run of the result
  std::int64_t total = 0;
  for (int i = 0; i < std::ssize(call.inputs); ++i) {
    require(call.in(i).rank() == std::ssize(dims), call);
    dims[axis] = call.in(i).dims[axis];
    require(dims == call.in(i).dims, call);
    total += dims[axis];
    starts.push_back(starts.back() + dims[axis] * inner);
  }
  dims[axis] = total;
  return {.dims = dims,
          .element =
              [&meter = call.meter, parts = call.inputs, starts](std::int64_t i) {
                const std::int64_t place = i % starts.back();
                const auto start = std::ranges::upper_bound(starts, place) - 1;
                return meter.at(*parts[start - starts.begin()],
                                i / starts.back() * (start[1] - start[0]) + place - start[0]);
              },
          .is_integer = call.in(0).is_integer};
}

Array expand(const Call& call) {
  const Dims shape = call.integers(1, "shape");
  checked_size(shape);
  const Dims dims = broadcast(call.in(0).dims, shape);
  return gathered(call, dims, repetition(call.in(0).dims, dims));
}

Array tile(const Call& call) {
  const Dims& x = call.in(0).dims;
  Dims dims = call.integers(1, "repeats");
  require(dims.size() == x.size(), call);
  checked_size(dims);
  std::ranges::transform(dims, x, dims.begin(), std::multiplies{});
  return by_axes(call, dims, [&x](int axis, std::int64_t index) { return index % x[axis]; });
}

Array gather(const Call& call) {
  const Dims& x = call.in(0).dims;
  const int axis = axis_in(x, whole(call.node.number("axis", 0)));
  Dims indices = call.integers(1, "indices");
  for (std::int64_t& index : indices) {
    if (index < 0) index += x[axis];
    require(index >= 0 && index < x[axis], call);
  }
  Dims dims = x;
  dims.insert(dims.erase(dims.begin() + axis), call.in(1).dims.begin(), call.in(1).dims.end());
  return gathered(
      call, dims, [indices, inner = size_from(x, axis + 1), extent = x[axis]](std::int64_t i) {
        const std::int64_t row = i / inner;
        return (row / std::ssize(indices) * extent + indices[row % std::ssize(indices)]) * inner +
               i % inner;
      });
}

/// PyTorch writes `x[..., :2] = y` with one.
Array scatter(const Call& call) {
  const Array& x = call.in(0);
  const Array& updates = call.in(2);
  const Dims indices = call.integers(1, "indices");
  const auto depth = static_cast<int>(call.in(1).rank() > 0 ? call.in(1).dims.back() : 0);
  require(depth > 0 && depth <= x.rank() && call.node.text("reduction", "none") == "none", call);
  const std::int64_t inner = size_from(x.dims, depth);
  require(updates.size() == std::ssize(indices) / depth * inner, call);
  call.meter.spend(std::ssize(indices));
  const auto written = std::make_shared<std::unordered_map<std::int64_t, std::int64_t>>();
  for (std::int64_t update = 0; update * depth < std::ssize(indices); ++update) {
    std::int64_t row = 0;
    for (int axis = 0; axis < depth; ++axis) {
      const std::int64_t index = indices[update * depth + axis];
      require(index >= -x.dims[axis] && index < x.dims[axis], call);
      row = row * x.dims[axis] + (index < 0 ? index + x.dims[axis] : index);
    }
    (*written)[row] = update;
  }
  return {.dims = x.dims, .element = [=, &meter = call.meter, &x, &updates](std::int64_t i) {
            const auto found = written->find(i / inner);
            return found == written->end() ? meter.at(x, i)
                                           : meter.at(updates, found->second * inner + i % inner);
          }};
}

Array pad(const Call& call) {
  const Dims margins = margins_of(call);
  Dims dims = call.in(0).dims;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] += margins[axis] + margins[axis + dims.size()];
  }
  if (call.node.text("mode", "constant") != "constant") fail("only constant padding is supported");
  return by_axes(
      call, dims, [margins](int axis, std::int64_t index) { return index - margins[axis]; },
      call.has(2) ? call.scalar(2) : call.node.number("value", 0));
}

/// Only by whole factors, with each element repeated.
Array resize(const Call& call) {
  const Node& node = call.node;
  const Dims& x = call.in(0).dims;
  const bool is_old = call.opset < 11;
  Dims dims = call.has(3) ? call.integers(3, "sizes") : Dims{};
  if (dims.empty()) {
    const int input = is_old ? 1 : 2;
    std::vector<double> scales;
    if (call.has(input)) scales.assign(call.constant(input).begin(), call.constant(input).end());
    if (node.has("scales")) scales = node.attributes.at("scales").numbers;
    require(scales.size() == x.size(), call);
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      dims.push_back(whole(scales[axis] * static_cast<double>(x[axis])));
    }
  }
  require(dims.size() == x.size() && call.in(0).size() > 0 && checked_size(dims) > 0, call);

  const std::string places =
      is_old ? "asymmetric" : node.text("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = is_old ? "floor" : node.text("nearest_mode", "round_prefer_floor");
  Dims factors(x.size());
  std::ranges::transform(dims, x, factors.begin(), std::divides{});
  const bool is_doubling = std::ranges::all_of(factors, [](std::int64_t by) { return by <= 2; });
  const bool repeats =
      places == "asymmetric"
          ? rounding == "floor" || (rounding == "round_prefer_floor" && is_doubling)
      : places == "tf_half_pixel_for_nn"
          ? rounding == "floor"
          : (places == "half_pixel" || places == "pytorch_half_pixel") &&
                rounding.starts_with("round");
  if (node.text("mode", "nearest") != "nearest" || !repeats ||
      !std::ranges::equal(dims, x,
                          [](std::int64_t to, std::int64_t from) { return to % from == 0; })) {
    fail("only a resize that repeats each pixel a whole number of times is supported");
  }
  return by_axes(call, dims,
                 [factors](int axis, std::int64_t index) { return index / factors[axis]; });
}

Array space_to_depth(const Call& call) {
  const Dims& x = call.in(0).dims;
  const std::int64_t side = whole(call.node.number("blocksize", 0));
  require(
      x.size() == 4 && side > 0 && call.in(0).size() > 0 && x[2] % side == 0 && x[3] % side == 0,
      call);
  Walk walk;
  walk.add(x[0], size_from(x, 1));
  walk.add(side, x[3]);
  walk.add(side, 1);
  walk.add(x[1], size_from(x, 2));
  walk.add(x[2] / side, side * x[3]);
  walk.add(x[3] / side, side);
  return gathered(call, {x[0], x[1] * side * side, x[2] / side, x[3] / side}, walk);
}

Array constant(const Call& call) {
  if (call.node.attributes.size() != 1) fail("it has no value");
  const auto& [key, value] = *call.node.attributes.begin();
  if (value.tensor) return *value.tensor;
  const Dims dims = key.ends_with('s') ? Dims{std::ssize(value.numbers)} : Dims{};
  require(checked_size(dims) == std::ssize(value.numbers), call);
  return listing(dims, value.numbers, key.starts_with("value_int"));
}

Array shape(const Call& call) {
  const Array& x = call.in(0);
  const auto within = [&](const std::string& key, int fallback) {
    const std::int64_t axis = whole(call.node.number(key, fallback));
    return std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const std::int64_t first = within("start", 0);
  const std::int64_t count = std::max<std::int64_t>(within("end", x.rank()) - first, 0);
  return listing({count}, std::span(x.dims).subspan(first, count), true);
}

Array size(const Call& call) {
  return listing({}, Dims{call.in(0).size()}, true);
}

Array filled(const Call& call) {
  const auto given = call.node.attributes.find("value");
  const Array one =
      given == call.node.attributes.end() ? Array{} : given->second.tensor.value_or(Array{});
  const double value = one.values.empty() ? 0 : one.values.front();
  return {.dims = call.integers(0, "shape"),
          .element = [value](std::int64_t) { return value; },
          .is_integer = one.is_integer};
}

Array range(const Call& call) {
  const double first = call.scalar(0);
  const double step = call.scalar(2);
  return {.dims = {std::max<std::int64_t>(whole(std::ceil((call.scalar(1) - first) / step)), 0)},
          .element = [=](std::int64_t i) { return first + static_cast<double>(i) * step; },
          .is_integer = call.in(0).is_integer};
}

using Rule = Array (*)(const Call&);

const auto& moving_ops() {
  static const std::map<std::string_view, Rule> ops{{"Concat", concat},
                                                    {"Expand", expand},
                                                    {"Flatten", flatten},
                                                    {"Gather", gather},
                                                    {"Pad", pad},
                                                    {"Reshape", reshape},
                                                    {"Slice", slice},
                                                    {"SpaceToDepth", space_to_depth},
                                                    {"Squeeze", squeeze},
                                                    {"Tile", tile},
                                                    {"Transpose", transpose},
                                                    {"Unsqueeze", unsqueeze}};
  return ops;
}

const auto& making_ops() {
  static const std::map<std::string_view, Rule> ops{
      {"Constant", constant}, {"ConstantOfShape", filled}, {"Range", range},
      {"Resize", resize},     {"ScatterND", scatter},      {"Shape", shape},
      {"Size", size},         {"Upsample", resize}};
  return ops;
}

}  // namespace

void require(bool suit, const Call& call) {
  if (suit) return;
  std::vector<std::string> shapes;
  for (const Array* const input : call.inputs | std::views::take(4)) {
    if (input) shapes.push_back(fmt::format("({})", fmt::join(input->dims, ", ")));
  }
  fail("its attributes and the shapes of its inputs, {}, do not fit together",
       fmt::join(shapes, ", "));
}

int axis_in(const Dims& dims, std::int64_t axis) {
  const std::int64_t rank = std::ssize(dims);
  if (axis < -rank || axis >= rank) fail("it names axis {} of a tensor that has {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::int64_t size_from(const Dims& dims, int axis) {
  return std::accumulate(dims.begin() + axis, dims.end(), std::int64_t{1}, std::multiplies{});
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims both = a.size() >= b.size() ? a : b;
  auto extent = both.rbegin();
  for (const std::int64_t other : (a.size() >= b.size() ? b : a) | std::views::reverse) {
    if (*extent != other && *extent != 1 && other != 1) {
      fail("the shapes ({}) and ({}) do not fit together", fmt::join(a, ", "), fmt::join(b, ", "));
    }
    if (*extent == 1) *extent = other;
    ++extent;
  }
  checked_size(both);
  return both;
}

void Walk::add(std::int64_t extent, std::int64_t stride) {
  size_ *= extent;
  if (extent == 1) return;
  if (!axes_.empty() && axes_.back().second == extent * stride) {
    axes_.back() = {axes_.back().first * extent, stride};
  } else {
    axes_.emplace_back(extent, stride);
  }
}

std::int64_t Walk::operator()(std::int64_t position) const {
  std::int64_t source = first_;
  for (const auto& [extent, stride] : axes_ | std::views::reverse) {
    source += position % extent * stride;
    position /= extent;
  }
  return source;
}

Walk repetition(const Dims& from, const Dims& to) {
  Walk walk;
  for (int axis = 0; axis < std::ssize(to); ++axis) {
    const auto own = static_cast<int>(axis + std::ssize(from) - std::ssize(to));
    walk.add(to[axis], own < 0 || from[own] == 1 ? 0 : size_from(from, own + 1));
  }
  return walk;
}

Element repeated(Meter& meter, const Array& array, const Dims& to) {
  return [&meter, &array, walk = repetition(array.dims, to)](std::int64_t i) {
    return meter.at(array, walk(i));
  };
}

std::vector<Array> moved_or_made(const Call& call) {
  const std::string& op = call.node.op;
  if (op == "Split") return split(call);
  if (moving_ops().contains(op)) return {moving_ops().at(op)(call)};
  if (making_ops().contains(op)) return {making_ops().at(op)(call)};
  fail("gloam does not support this op");
}

bool only_moves(std::string_view op) {
  return op == "Split" || moving_ops().contains(op);
}

Dims margins_of(const Call& call) {
  const Dims& x = call.in(0).dims;
  Dims pads = call.integers(1, "pads");
  const Dims axes = call.integers(3, "axes");
  require(pads.size() == 2 * (axes.empty() ? x : axes).size(), call);
  if (axes.empty()) return pads;
  Dims margins(2 * x.size());
  for (std::size_t i = 0; i < pads.size(); ++i) {
    margins[axis_in(x, axes[i % axes.size()]) + i / axes.size() * x.size()] = pads[i];
  }
  return margins;
}

}  // namespace gloam::onnx::reader
