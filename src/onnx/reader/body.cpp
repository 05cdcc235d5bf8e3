#include "onnx/reader/body.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "onnx/reader/movement.h"
#include "onnx/reader/patterns.h"

namespace gloam::onnx::reader {
namespace {

bool is_reshape(std::string_view op) {
  return op == "Reshape" || op == "Flatten" || op == "Squeeze" || op == "Unsqueeze";
}

/// Parts that continue one another become one, so that a split and a join of it cost no copy.
void append(Parts& parts, const Part& next) {
  Part* const last = parts.empty() ? nullptr : &parts.back();
  if (last && last->layer == next.layer && last->first + last->count == next.first &&
      last->step == next.step && last->row == next.row && last->column == next.column) {
    last->count += next.count;
  } else {
    parts.push_back(next);
  }
}

/// One channel of a tensor.
Part channel_of(const Parts& parts, int channel) {
  auto part = parts.begin();
  for (; channel >= part->count; ++part) channel -= part->count;
  return {part->layer, part->first + channel, 1, part->step, part->row, part->column};
}

/// The constants that are in use, and some room for biases and square windows.
std::size_t expected_parameters(const Flow& flow) {
  std::size_t count = 0;
  for (Id id = 0; id < flow.size(); ++id) count += flow.readers(id).size() * flow[id].values.size();
  constexpr std::size_t most = 1 << 26;
  return std::min(count + count / 16, most);
}

}  // namespace

Body::Body(const Flow& flow)
    : flow_(flow),
      draft_(flow.shape(flow.input()), expected_parameters(flow)),
      filters_(find_filters(flow)) {
  parts_[flow.input()] = all_of(Draft::input);
}

void Body::fix_channel(Id id, int channel, float value) {
  ChannelAffine& after = filters_.at(id).after;
  after.scales[channel] = 0;
  after.shifts[channel] = value;
}

void Body::add_filters_of(std::span<const Id> ids) {
  for (const Id id : ids) flow_.require_known(id);
  // Depth first, so that a layer follows the one that it reads while that is in the cache.
  std::set<Id> seen;
  for (std::vector<Id> open(ids.rbegin(), ids.rend()); !open.empty();) {
    const Id id = open.back();
    if (!seen.insert(id).second) {
      open.pop_back();
      if (is_from_filters(id)) parts_of(id);
      continue;
    }
    std::vector<Id> operands = flow_.operands(id);
    std::erase_if(operands, [&](Id operand) { return seen.contains(operand); });
    std::ranges::sort(operands, std::greater{});
    open.insert(open.end(), operands.begin(), operands.end());
  }
}

const Parts& Body::parts_of(Id id) {
  if (const auto known = parts_.find(id); known != parts_.end()) return known->second;
  constexpr int most_depth = 200;
  if (++depth_ > most_depth) flow_.refuse(id, "too many nodes without weights follow one another");
  flow_.shape(id);
  if (!flow_.producer(id)) flow_.refuse(id, "a constant stands where a layer's output should");
  Parts parts = translate(id);
  --depth_;
  return parts_[id] = std::move(parts);
}

int Body::layer_of(Id id, const Parts& parts) {
  std::vector<int> layers;
  for (const Part& part : parts) {
    if (part.step > 1) {
      flow_.refuse(id, "only a convolution can read every so many pixels of a layer");
    }
    layers.push_back(draft_.slice(part.layer, part.first, part.count));
  }
  return draft_.join(layers);
}

int Body::flat_layer_of(Id id) {
  flow_.require_known(id);
  // The earliest with a layer's shape, since a later one may be any view of it.
  for (Id earlier = id; is_reshape(flow_.op_of(earlier));) {
    earlier = flow_.operands(earlier).front();
    if (flow_[earlier].rank() == 2 || flow_[earlier].rank() == 4) id = earlier;
  }
  return layer_of(id);
}

Parts Body::translate(Id id) {
  if (is_from_filters(id)) return all_of(add_filters(filters_.at(id)));
  const Step& step = *flow_.producer(id);
  const std::string& op = step.node.op;
  const std::vector<Id> operands = flow_.operands(id);

  const auto is_settled = [&](Id other) {
    return parts_.contains(other) || is_from_filters(other);
  };
  if (const std::optional<Pointwise> function = find_pointwise(flow_, id, is_settled)) {
    const int source = layer_of(function->source);
    const int channels = draft_.shape(source).c;
    if (function->activation.empty()) {
      return all_of(draft_.add_affine(source, std::vector(channels, function->scale),
                                      std::vector(channels, function->shift)));
    }
    // Any other tensor may be only a view of a layer, which has other readers.
    const bool owns_layer =
        is_from_filters(function->source) || flow_.op_of(function->source) == "Add";
    return all_of(
        draft_.activate(source, function->activation, function->is_only_reader && owns_layer));
  }
  if (const std::optional<ChannelAffine> affine = channel_affine(flow_, id)) {
    return all_of(draft_.add_affine(layer_of(operands[0]), affine->scales, affine->shifts));
  }

  const bool has_no_constant = operands.size() == step.inputs.size();
  if ((op == "Add" || op == "Sum") && has_no_constant) return all_of(add_sum(id, operands));
  if (op == "Mul" && has_no_constant && operands.size() == 2) {
    return all_of(add_product(id, operands[0], operands[1]));
  }
  if (op == "Concat" && has_no_constant &&
      axis_in(flow_[id].dims, whole(step.node.number("axis", 1))) == 1) {
    Parts parts;
    for (const Id operand : operands) {
      for (const Part& part : parts_of(operand)) append(parts, part);
    }
    return parts;
  }
  return only_moves(op) ? rearranged(id) : all_of(add_other(id));
}

int Body::add_filters(const Filters& filters) {
  const Step& step = *flow_.producer(filters.product);
  if (step.node.op == "ConvTranspose") {
    return add_deconvolution(draft_, flow_, filters, layer_of(step.inputs[0]));
  }
  if (step.node.op != "Conv") {
    flow_.shape(step.inputs[0]);
    return add_connected(draft_, flow_, filters, flat_layer_of(step.inputs[0]));
  }
  const Id input = sliding_of(flow_, filters.product).input;
  const Parts& parts = parts_of(input);
  const bool is_one_lattice = std::ranges::all_of(parts, [&](const Part& part) {
    return part.step > 1 && part.step == parts[0].step && part.layer == parts[0].layer;
  });
  const bool reads_lattice = is_one_lattice && step.node.number("group", 1) == 1;
  if (reads_lattice && parts[0].layer == Draft::input) {
    has_focus_ = true;
    const int colours = draft_.shape(Draft::input).c;
    const auto has_all = [&](const Part& part) { return part.count == colours; };
    reorders_colours_ = reorders_colours_ || !std::ranges::all_of(parts, has_all);
  }
  return add_convolution(draft_, flow_, filters, reads_lattice ? parts : all_of(layer_of(input)));
}

int Body::add_sum(Id id, const std::vector<Id>& terms) {
  const Shape shape = flow_.shape(id);
  std::vector<int> others;
  for (const Id term : terms) {
    if (flow_.shape(term) != shape) flow_.refuse(id, "it adds tensors of different shapes");
    // Darknet's shortcut skips pixels, and lets the channels differ.
    const bool is_cut =
        !others.empty() && (flow_.op_of(term) == "Pad" || flow_.op_of(term) == "Slice");
    const Id source = is_cut ? source_of(term) : no_tensor;
    const bool is_uneven = source != no_tensor && flow_[source].rank() == 4 &&
                           (flow_.op_of(term) == "Pad" || flow_.shape(source).w != shape.w) &&
                           is_moved_by(flow_, term, source, "[shortcut] from=0", true);
    others.push_back(layer_of(is_uneven ? source : term));
  }
  // The latest layer needs no [route], and is the one that can do the addition itself.
  auto own = std::ranges::max_element(others);
  if (draft_.shape(*own) != shape) own = others.begin();
  const int source = *own;
  others.erase(own);
  if (others.empty()) return draft_.add("activation", "activation=linear", source, shape);
  return draft_.add("shortcut", "activation=linear", source, shape, others);
}

int Body::add_product(Id id, Id a, Id b) {
  const Shape shape = flow_.shape(id);
  if (flow_.shape(a) != shape) std::swap(a, b);
  const Shape gate = flow_.shape(b);
  const bool is_by_pixel = gate == Shape{.h = shape.h, .w = shape.w};
  if (flow_.shape(a) != shape || flow_[a].rank() != flow_[b].rank() ||
      (gate != shape && gate != Shape{.c = shape.c} && !is_by_pixel)) {
    flow_.refuse(id, "the shapes that it multiplies are not supported");
  }
  const int gated = layer_of(a);
  return draft_.add(gate == shape ? "sam" : "scale_channels",
                    gate != shape && is_by_pixel ? "scale_wh=1" : "", layer_of(b), shape, {gated});
}

int Body::add_other(Id id) {
  const Step& step = *flow_.producer(id);
  const Node& node = step.node;
  const Id input = step.inputs[0];
  const Shape out = flow_.shape(id);
  if (node.op == "MaxPool" || node.op == "AveragePool") {
    return add_pool(draft_, flow_, id, layer_of(sliding_of(flow_, id).input));
  }
  // YOLOv9 stacks tensors in order to add them.
  if (node.op == "ReduceSum" && flow_.op_of(input) == "Concat" && flow_[input].rank() == 5 &&
      flow_.call(step).integers(1, "axes") == Dims{0} &&
      flow_.producer(input)->node.number("axis", 1) == 0) {
    std::vector<Id> terms = flow_.producer(input)->inputs;
    if (std::ranges::all_of(terms, [&](Id term) { return is_reshape(flow_.op_of(term)); })) {
      for (Id& term : terms) term = flow_.operands(term).front();
      return add_sum(id, terms);
    }
  }
  if (node.op == "Softmax") {
    const int source = flat_layer_of(input);
    // With equal inputs, each output tells over how many it is taken.
    Flow::Probe probe(flow_);
    probe.set(input, [](std::int64_t) { return 0; });
    if (std::abs(probe.at(id, 0) * out.sample_size() - 1) < 1e-9) {
      return draft_.add("softmax", "", source, {.c = out.sample_size()});
    }
    flow_.refuse(id, "only a softmax over all of a sample's values is supported");
  }
  if (flow_.operands(id) != std::vector{input} || flow_[input].rank() != 4) {
    flow_.refuse(id, "no layer computes what it does here");
  }

  const Shape in = flow_.shape(input);
  if (node.op == "LRN") {
    const double size = node.number("size", 1);
    return draft_.add(
        "normalization",
        fmt::format("size={} alpha={} beta={} kappa={}", size, node.number("alpha", 1e-4) / size,
                    node.number("beta", 0.75), node.number("bias", 1)),
        layer_of(input), out);
  }
  if ((node.op == "Resize" || node.op == "Upsample") && out.c == in.c &&
      out.h / in.h == out.w / in.w) {
    return draft_.add("upsample", fmt::format("stride={}", out.w / in.w), layer_of(input), out);
  }
  Dims axes = node.op.starts_with("Reduce") ? flow_.call(step).integers(1, "axes") : Dims{2, 3};
  for (std::int64_t& axis : axes) axis = axis_in(flow_[input].dims, axis);
  const bool is_global = std::ranges::is_permutation(axes, Dims{2, 3});
  if (is_global && (node.op == "GlobalAveragePool" || node.op == "ReduceMean")) {
    return draft_.add("avgpool", "", layer_of(input), out);
  }
  if (is_global && (node.op == "GlobalMaxPool" || node.op == "ReduceMax") && in.h == in.w) {
    return draft_.add("maxpool", fmt::format("size={} stride=1 padding=0", in.w), layer_of(input),
                      out);
  }
  flow_.refuse(
      id, is_pointwise(node.op)
              ? "it is no activation that gloam has; a leaky one must have the slope 0.1 or 0.01"
              : "no layer computes what it does here");
}

Id Body::source_of(Id id) const {
  const auto is_image = [&](Id other) {
    return flow_[other].rank() == 4 && flow_[other].dims[0] == flow_[id].dims[0];
  };
  const auto is_copy = [&](Id other) {
    // A join of whole layers is a source itself.
    const std::string_view op = flow_.op_of(other);
    return other == id ||
           (only_moves(op) && !parts_.contains(other) && !(op == "Concat" && is_image(other)));
  };
  std::vector<Id> sources = flow_.sources({&id, 1}, [&](Id other) { return !is_copy(other); });
  if (sources.size() == 1 && flow_.op_of(sources[0]) == "MatMul" && !is_from_filters(sources[0])) {
    sources = flow_.sources(sources, [&](Id other) {
      const std::string_view op = flow_.op_of(other);
      const bool scales = (op == "Mul" || op == "Div") && flow_.operands(other).size() == 1;
      return is_from_filters(other) ||
             !(only_moves(op) || scales || op == "MatMul" || op == "Softmax") ||
             (op == "Concat" && is_image(other));
    });
  }
  return sources.size() == 1 ? sources[0] : no_tensor;
}

Parts Body::rearranged(Id id) {
  const Id source = source_of(id);
  if (source == no_tensor) flow_.refuse(id, "it mixes tensors in a way that no layer does");
  const Shape in = flow_.shape(source);
  const Shape out = flow_.shape(id);
  if (const std::optional<std::string> keys = find_attention(flow_, id, source)) {
    return all_of(draft_.add("attention", *keys, layer_of(source), out));
  }
  const std::optional<Parts> copied = find_copy(flow_, id, source);
  if (!copied || (in.w > out.w && out.size() == in.size() && is_reshape(flow_.op_of(id)))) {
    const std::string crop = fmt::format("crop_width={} crop_height={}", out.w, out.h);
    const std::string stride = fmt::format("stride={}", std::max(in.w / out.w, out.w / in.w));
    for (const auto& [type, keys] : {std::pair<std::string_view, std::string>{"reorg", stride},
                                     {"reorg3d", stride},
                                     {"reorg", stride + " reverse=1"},
                                     {"crop", crop + " noadjust=1"}}) {
      if (!is_moved_by(flow_, id, source, fmt::format("[{}] {}", type, keys))) continue;
      return all_of(draft_.add(type, keys, layer_of(source), out));
    }
  }
  if (!copied) flow_.refuse(id, "it moves values in a way that no layer does");

  const Parts own = in.w == out.w ? parts_of(source) : all_of(layer_of(source));
  Parts parts;
  for (const Part& copy : *copied) {
    const Part from = channel_of(own, copy.first);
    append(parts, copy.step == 1
                      ? from
                      : Part{from.layer, from.first, 1, copy.step, copy.row, copy.column});
  }
  return parts;
}

}  // namespace gloam::onnx::reader
