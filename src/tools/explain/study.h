#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "media/image/drawing.h"
#include "tools/debug/subject.h"
#include "tools/explain/explain.h"
#include "tools/explain/page.h"

namespace gloam::explain {

using debug::Tensor;

/// A way in which Darknet goes wrong or surprises. docs/layers has them all.
struct Hazard {
  std::string_view id;
  /// The only fork that has it, or `automatic` for both.
  Dialect fork;
  std::string text;
};

/// One layer while it is explained.
class Study {
 public:
  struct Axis {
    std::string_view name;
    int extent;
  };

  Study(const SharedModel& model, const Options& options, const WarningHandler& on_warning);

  const Options& options() const { return options_; }
  const debug::Subject& subject() const { return subject_; }
  int index() const { return options_.layer; }
  const darknet::Section& net() const { return subject_.model().cfg.net; }
  const darknet::Section& section() const { return subject_.model().cfg.layers[index()]; }

  /// For all the samples and steps of the input.
  const Network& network() const { return test_ ? test_->network : subject_.spec().network; }
  const graph::Graph& graph() const { return network().graph; }
  const Layer& layer() const { return network().layers[index()]; }

  /// The layer's first node with such an op.
  template <class SomeOp>
  std::optional<graph::Value> find() const {
    for (graph::Value value = 0; value < graph().size(); ++value) {
      if (graph()[value].layer == index() && graph()[value].as<SomeOp>()) return value;
    }
    return std::nullopt;
  }

  bool has_input() const { return test_.has_value(); }
  /// The model's; or with an input, those that training starts from; or else none.
  std::span<const float> parameters() const {
    return test_ ? test_->parameters : subject_.weights();
  }
  /// For a study that `has_input`.
  std::vector<Tensor> values_of(const std::vector<graph::Value>& values) const;
  std::vector<Tensor> run(const debug::TestNetwork& test,
                          const std::vector<graph::Value>& values) const;
  /// Runs one op on the back end.
  Tensor apply(const graph::Op& op, std::vector<Tensor> inputs) const;

  /// The position that was asked for, which it also writes on the page. Throws BadRequest.
  std::vector<int> position(const std::vector<Axis>& axes);
  /// The same within a tensor, as (sample, channel, row, column).
  std::vector<int> position_in(const Shape& shape, std::string_view channel);

  template <class... Args>
  void hazard(std::string_view id, Dialect fork, fmt::format_string<Args...> text, Args&&... args) {
    hazards.push_back({id, fork, fmt::format(text, std::forward<Args>(args)...)});
  }

  Page page;
  std::vector<Hazard> hazards;
  /// The page of docs/layers that lists them.
  std::string_view manual;
  /// What the list leaves out, if anything.
  std::string_view scope;
  std::optional<media::Drawing> figure;

 private:
  const Options& options_;
  debug::Subject subject_;
  std::optional<debug::TestNetwork> test_;
};

/// Whether a layer of this many cells is shown whole.
constexpr bool is_small(const Shape& plane) {
  return plane.h <= 16 && plane.w <= 16;
}

/// One channel of one sample.
inline ConstView plane_of(const Tensor& tensor, int sample, int channel) {
  const ConstView whole = tensor.view();
  return {Layout::planar({.h = whole.shape.h, .w = whole.shape.w}), &whole(sample, channel, 0, 0)};
}

/// For each input cell along an axis, the windows that read it.
std::vector<int> reads_along(const graph::WindowAxis& axis, int input);

/// The rows and the columns at the end of an input that no window reaches, such as "row 6", or "".
std::string cut_off(const graph::Window& window, const Shape& input);

/// Each of these adds the working of one kind of layer, its hazards and its figure.

void explain_convolution(Study& study);
void explain_maxpool(Study& study);
void explain_head(Study& study, const Head& head);
void explain_rnn(Study& study);

}  // namespace gloam::explain
