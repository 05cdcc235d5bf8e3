// From gloam's graph to an ONNX model.

#include <concepts>
#include <map>
#include <stdexcept>

#include "onnx/module/ops.h"
#include "onnx/module/parse.h"

namespace gloam::onnx {
namespace {

using graph::Value;

template <class Op, class... Ops>
concept OneOf = (std::same_as<Op, Ops> || ...);

template <class Op>
concept AlwaysConstant =
    OneOf<Op, graph::Parameter, graph::Constant, graph::FoldBatchNorm, graph::Binarize>;

template <class Op>
concept OnlyForTraining =
    OneOf<Op, graph::Variable, graph::Moments, graph::Detach, graph::Dropout, graph::RandomCrop,
          graph::FilterGradient, graph::ActivateGradient, graph::ArgMax, graph::PoolGradient,
          graph::BatchNormSums, graph::BatchNormGradient, graph::SoftmaxGradient,
          graph::NormalizeChannelsGradient>;

/// One overload for each op, so that the compiler names any that is missing.
class Translator {
 public:
  explicit Translator(const ExportTask& task)
      : task_(task), graph_(task.graph), builder_(task), tensors_(graph_.size()) {}

  std::string run() && {
    for (value_ = 0; value_ < graph_.size(); ++value_) {
      if (node().is_constant) continue;
      if (node().layer >= 0) builder_.enter(node().layer);
      tensors_[value_] = std::visit(*this, node().op);
    }
    std::vector<Output> outputs;
    for (const Value output : graph_.outputs()) {
      if (graph_[output].is_constant) builder_.enter(graph_[output].layer);
      outputs.push_back({"output", for_each_sample(output), graph_[output].shape});
    }
    const std::vector<Head>& heads = task_.network.heads;
    if (heads.empty()) {
      add_output(outputs.front());
    } else if (task_.options.is_raw) {
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        add_output({fmt::format("head_{}", heads[i].layer), outputs[i].value, outputs[i].shape});
      }
    } else {
      add_detections(outputs);
    }
    for (const Output& state : next_states_) add_output(state);
    return builder_.serialize();
  }

  template <class Op>
    requires AlwaysConstant<Op> || OnlyForTraining<Op>
  Tensor operator()(const Op&) const {
    throw std::logic_error(fmt::format("inference does not compute the op '{}'", Op::name));
  }

  Tensor operator()(const graph::Input& op) {
    return builder_.input("input", extents_of(op.shape));
  }

  Tensor operator()(const graph::State& op) {
    const int layer = node().layer;
    return builder_.input(fmt::format("state_{}_{}", layer, states_in_layer_[layer]++),
                          extents_of(op.shape));
  }

  Tensor operator()(const graph::Accumulate& op) {
    using Op = graph::Accumulate;
    if (op.keep != 0 || op.gain != 1 || has_input(Op::factor)) {
      throw std::logic_error("inference only replaces a state");
    }
    next_states_.push_back({"next_" + in(Op::target), in(Op::x), node().shape});
    return next_states_.back().value;
  }

  Tensor operator()(const graph::Convolution& op) {
    using Op = graph::Convolution;
    const Shape& filters = shape(Op::weights);
    const Tensor weights = is_dense(op, shape(Op::x)) ? constant("weights", input(Op::weights),
                                                                 {filters.n, filters.sample_size()})
                                                      : constant("weights", input(Op::weights));
    const Tensor sums = convolve(builder_, op, {in(Op::x), weights, per_channel("bias", Op::bias)},
                                 shape(Op::x), node().shape);
    const Tensor total = plus_residual(activate(builder_, op.activation, sums), Op::residual);
    return activate(builder_, op.final_activation, total);
  }

  Tensor operator()(const graph::TransposedConvolution& op) {
    using Op = graph::TransposedConvolution;
    const Tensor weights = constant("weights", input(Op::weights));
    return plus_residual(convolve_transposed(builder_, op, in(Op::x), weights, shape(Op::x)),
                         Op::residual);
  }

  Tensor operator()(const graph::Pool& op) {
    return pool(builder_, op, in(0), shape(0), node().shape);
  }

  Tensor operator()(const graph::BatchNorm& op) {
    using Op = graph::BatchNorm;
    const Tensor normalized =
        builder_.add("BatchNormalization",
                     {in(Op::x), per_channel("scale", Op::scale), per_channel("shift", Op::shift),
                      per_channel("mean", Op::mean), per_channel("variance", Op::variance)},
                     {{"epsilon", op.epsilon}});
    return activate(builder_, op.activation, normalized);
  }

  Tensor operator()(const graph::Activate& op) { return activate(builder_, op.activation, in(0)); }

  Tensor operator()(const graph::Affine& op) { return builder_.affine(in(0), op.scale, op.offset); }

  Tensor operator()(const graph::Power& op) {
    return builder_.add("Pow", {in(0), builder_.floats("exponent", {}, {op.exponent})});
  }

  Tensor operator()(const graph::Sum& op) {
    const Integers kept = extents_of(op.shape);
    const Integers given = extents_of(shape(0));
    Integers axes;
    for (int axis = 0; axis < std::ssize(kept); ++axis) {
      if (kept[axis] < given[axis]) axes.push_back(axis + 1);
    }
    // With no axes, ONNX would reduce along all.
    if (axes.empty()) return in(0);
    return builder_.sum(in(0), axes, shape(0).sample_size() / op.shape.sample_size());
  }

  Tensor operator()(const graph::Arithmetic& op) {
    return builder_.add(op.kind == graph::Arithmetic::Kind::add ? "Add" : "Mul",
                        {to_broadcast(input(0)), to_broadcast(input(1))});
  }

  Tensor operator()(const graph::Softmax& op) {
    const Tensor logits = builder_.affine(in(0), 1 / op.temperature);
    return softmax_runs(builder_, logits, extents_of(node().shape), 1, op.run_lengths);
  }

  Tensor operator()(const graph::Attention& op) { return attend(builder_, op, in(0), shape(0)); }

  Tensor operator()(const graph::NormalizeChannels& op) {
    return normalize_channels(builder_, op, in(0), shape(0).c);
  }

  /// With one sample, the parts can only be channels.
  Tensor operator()(const graph::Concat&) {
    std::vector<Tensor> parts;
    for (int index = 0; has_input(index); ++index) parts.push_back(in(index));
    return builder_.concat(parts, 1);
  }

  Tensor operator()(const graph::Slice& op) { return slice(builder_, op, in(0), shape(0)); }
  Tensor operator()(const graph::Pad& op) { return pad(builder_, op, in(0), shape(0)); }
  Tensor operator()(const graph::Upsample& op) {
    return builder_.enlarge(in(0), op.factor, op.factor);
  }
  Tensor operator()(const graph::Permute& op) { return permute(builder_, op, in(0)); }

 private:
  struct Output {
    std::string name;
    Tensor value;
    Shape shape;
  };

  void add_output(const Output& output) {
    builder_.output(output.name, output.value, extents_of(output.shape));
  }

  void add_detections(const std::vector<Output>& raw) {
    const Network& network = task_.network;
    std::int64_t count = 0;
    std::vector<Tensor> boxes;
    std::vector<Tensor> scores;
    std::vector<Tensor> objectness;
    for (std::size_t i = 0; i < raw.size(); ++i) {
      const Decoded head = decode(builder_, network.heads[i], raw[i].value, raw[i].shape);
      count += head.count;
      boxes.push_back(head.boxes);
      scores.push_back(head.scores);
      objectness.push_back(head.objectness);
    }
    builder_.output("boxes", builder_.concat(boxes, 1), {count, 4});
    builder_.output("scores", builder_.concat(scores, 1), {count, network.classes()});
    builder_.output("objectness", builder_.reshape(builder_.concat(objectness, 1), {count}),
                    {count});
  }

  const graph::Node& node() const { return graph_[value_]; }
  bool has_input(int index) const { return index < std::ssize(node().inputs); }
  Value input(int index) const { return node().inputs[index]; }
  const Shape& shape(int index) const { return graph_[input(index)].shape; }
  Tensor in(int index) { return for_each_sample(input(index)); }

  Tensor constant(std::string_view label, Value value, const Integers& extents) {
    return builder_.deferred(label, extents, [this, value] { return task_.constant_bytes(value); });
  }

  Tensor constant(std::string_view label, Value value) {
    const auto [n, c, h, w] = graph_[value].shape;
    return constant(label, value, {n, c, h, w});
  }

  Tensor per_channel(std::string_view label, int index) {
    return constant(label, input(index), {shape(index).c});
  }

  /// A constant has only one sample, whatever the batch.
  Tensor to_broadcast(Value value) {
    if (tensors_[value].empty()) tensors_[value] = constant("constant", value);
    return tensors_[value];
  }

  Tensor for_each_sample(Value value) {
    const Tensor tensor = to_broadcast(value);
    return graph_[value].is_constant ? builder_.repeat_for_batch(tensor) : tensor;
  }

  Tensor plus_residual(const Tensor& x, int index) {
    return has_input(index) ? builder_.add("Add", {x, to_broadcast(input(index))}) : x;
  }

  const ExportTask& task_;
  const graph::Graph& graph_;
  Builder builder_;
  /// A constant's is empty until something reads it.
  std::vector<Tensor> tensors_;
  std::map<int, int> states_in_layer_;
  Value value_ = 0;
  /// The recurrent layers' memory, as one run leaves it for the next.
  std::vector<Output> next_states_;
};

class Module : public OnnxModule {
 public:
  std::string export_model(const ExportTask& task) const override { return Translator(task).run(); }

  reader::File parse(std::istream& bytes, const reader::ExternalData& external) const override {
    return parse_file(bytes, external);
  }
};

}  // namespace
}  // namespace gloam::onnx

const gloam::onnx::OnnxModule* gloam_onnx_module() {
  static const gloam::onnx::Module instance;
  return &instance;
}
