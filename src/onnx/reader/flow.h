#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/tensor.h"
#include "onnx/reader/formulas.h"

namespace gloam::onnx::reader {

/// A tensor's number in its flow. Each is above those of the tensors that it is made from.
using Id = int;
constexpr Id no_tensor = -1;

/// A node that depends on the image.
struct Step {
  Node node;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  /// Why its outputs are not known, if they are not. That matters only once they are needed.
  std::string fault;
};

/// A file's graph at one size of input. Its constants are worked out, and all is in floats.
class Flow {
 public:
  /// The file must have one input.
  Flow(File file, const Dims& input);
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  Id input() const { return input_; }
  std::span<const Id> outputs() const { return outputs_; }
  int size() const { return static_cast<int>(tensors_.size()); }
  /// Whether constants other than weights may have been rounded to 8 bits.
  bool is_quantised() const { return is_quantised_; }

  const Array& operator[](Id id) const { return tensors_[id].array; }
  /// Null for a constant and for the input.
  const Step* producer(Id id) const { return tensors_[id].producer; }
  /// Empty if there is no producer.
  std::string_view op_of(Id id) const;
  /// The steps on which an output depends. The graph's own output counts as a null one.
  std::span<const Step* const> readers(Id id) const { return tensors_[id].readers; }
  bool is_known(Id id) const { return !tensors_[id].failed; }

  /// The inputs of its producer that depend on the image.
  std::vector<Id> operands(Id id) const;
  Call call(const Step& step) const;
  /// One sample. Throws Error unless the tensor is a batch of images or of vectors.
  Shape shape(Id id) const;

  /// Walks back from these tensors, and returns those at which it `stops`, in order.
  std::vector<Id> sources(std::span<const Id> ids, const std::function<bool(Id)>& stops) const;

  /// These throw an Error that names a node.
  void require_known(Id id) const;
  [[noreturn]] void refuse(Id id, std::string_view reason) const;

  /// For as long as it lives, some tensors hold given values, from which others can be worked out.
  class Probe {
   public:
    explicit Probe(const Flow& flow) : flow_(flow) {}
    Probe(const Probe&) = delete;
    Probe& operator=(const Probe&) = delete;
    ~Probe();

    void set(Id id, Element element);
    /// Values from −2 to 2, which are the same each time.
    void set_noise(Id id);
    /// A tail has no Relu, though its values may have been positive in all of the calibration.
    void ignore_ranges() { flow_.meter_.ignores_ranges = true; }
    /// NaN if it also depends on something that was not set.
    double at(Id id, std::int64_t position) const;

   private:
    const Flow& flow_;
    std::map<Id, Element> replaced_;
  };

 private:
  struct Tensor {
    mutable Array array;  ///< A probe replaces its formula.
    const Step* producer = nullptr;
    std::vector<const Step*> readers;
    /// The step whose fault it inherits.
    const Step* failed = nullptr;
  };

  Id add_tensor(Array array, const Step* producer = nullptr);
  Id add_constant(float value) { return add_tensor({.is_constant = true, .values = {value}}); }
  std::vector<Id> add_step(Node node, std::vector<Id> inputs);
  void find_readers();

  // quantisation.cpp
  /// Nothing unless the node is one of a quantised graph.
  std::optional<std::vector<Id>> add_quantised(Node& node, std::vector<Id> inputs);
  Id dequantised(Id id, Id scale, Id zero, std::int64_t axis);
  Id clipped_as_quantised(Id id, Id scale, Id zero);
  Id add_quantised_op(Node& node, const std::vector<Id>& inputs);

  std::int64_t opset_;
  mutable Meter meter_;
  std::deque<Tensor> tensors_;
  std::deque<Step> steps_;
  Id input_;
  std::vector<Id> outputs_;
  bool is_quantised_ = false;
};

}  // namespace gloam::onnx::reader
