#include "onnx/reader/flow.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "core/graph/noise.h"

namespace gloam::onnx::reader {
namespace {

/// A real model takes a few million, and once more for each weight that it transposes or widens.
std::int64_t allowed_elements(const File& file) {
  std::int64_t stored = 0;
  for (const auto& [name, array] : file.initializers) stored += std::ssize(array.values);
  for (const Node& node : file.nodes) {
    for (const auto& [name, given] : node.attributes) {
      stored += given.tensor ? given.tensor->size() : 0;
    }
  }
  return (std::int64_t{1} << 25) + 8 * stored;
}

std::string name_of(const Node& node) {
  const std::string& name =
      node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return fmt::format("the {} node '{}'", excerpt(node.op), excerpt(name));
}

/// ONNX asks for each node after those that it reads, but its own converter to fp16 adds some last.
std::vector<Node> in_running_order(std::vector<Node> nodes) {
  std::map<std::string_view, std::size_t> producers;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : nodes[index].outputs) producers.emplace(name, index);
  }
  producers.erase("");
  std::vector<std::vector<std::size_t>> readers(nodes.size());
  std::vector<int> awaited(nodes.size());
  std::set<std::size_t> ready;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : nodes[index].inputs) {
      if (!producers.contains(name)) continue;
      readers[producers[name]].push_back(index);
      ++awaited[index];
    }
    if (awaited[index] == 0) ready.insert(index);
  }
  std::vector<Node> ordered;
  while (!ready.empty()) {
    const std::size_t index = ready.extract(ready.begin()).value();
    ordered.push_back(std::move(nodes[index]));
    for (const std::size_t reader : readers[index]) {
      if (--awaited[reader] == 0) ready.insert(reader);
    }
  }
  if (ordered.size() < nodes.size()) {
    fail("some of its nodes read their own results; export the model again");
  }
  return ordered;
}

}  // namespace

Flow::Flow(File file, const Dims& input)
    : opset_(file.opset), meter_(allowed_elements(file)), input_(add_tensor({.dims = input})) {
  std::map<std::string, Id> ids{{"", no_tensor}, {file.inputs.front().first, input_}};
  for (auto& [name, array] : file.initializers) ids.emplace(name, add_tensor(std::move(array)));
  for (Node& node : in_running_order(std::move(file.nodes))) {
    std::vector<Id> inputs;
    for (const std::string& name : node.inputs) {
      if (!ids.contains(name)) {
        fail("{} reads '{}', which nothing gives; export the model again", name_of(node),
             excerpt(name));
      }
      inputs.push_back(ids[name]);
    }
    const std::vector<std::string> names = node.outputs;
    std::optional<std::vector<Id>> outputs = add_quantised(node, inputs);
    if (!outputs) outputs = add_step(std::move(node), inputs);
    for (std::size_t i = 0; i < std::min(names.size(), outputs->size()); ++i) {
      if (!names[i].empty()) ids[names[i]] = (*outputs)[i];
    }
  }
  for (const std::string& name : file.outputs) {
    if (name.empty() || !ids.contains(name)) {
      fail("no node gives the output '{}'; export the model again", excerpt(name));
    }
    outputs_.push_back(ids[name]);
  }
  find_readers();
}

Id Flow::add_tensor(Array array, const Step* producer) {
  tensors_.push_back({std::move(array), producer});
  return size() - 1;
}

std::vector<Id> Flow::add_step(Node node, std::vector<Id> inputs) {
  const bool has_input = !inputs.empty() && inputs[0] != no_tensor;
  if (has_input && (node.op == "Identity" || node.op == "Dropout")) return {inputs[0]};
  Step& step = steps_.emplace_back(Step{std::move(node), std::move(inputs)});
  const Step* failed = nullptr;
  bool is_constant = true;
  for (const Id id : step.inputs) {
    if (id == no_tensor) continue;
    failed = failed ? failed : tensors_[id].failed;
    is_constant = is_constant && (*this)[id].is_constant;
  }

  std::vector<Array> results;
  try {
    if (!failed) results = outputs_of(call(step));
    for (Array& result : results) {
      const std::int64_t count = result.size();
      if (!is_constant || result.is_constant) continue;
      meter_.spend(count);
      for (std::int64_t i = 0; i < count; ++i) {
        result.values.push_back(static_cast<float>(meter_.at(result, i)));
      }
      result.is_constant = true;
    }
  } catch (const TooMuchWork&) {
    throw;
  } catch (const Error& error) {
    step.fault = error.what();
    failed = &step;
  }
  if (!failed && step.node.op.starts_with("Cast") && !is_constant && !results[0].is_integer) {
    return {step.inputs[0]};
  }
  if (failed) results.assign(std::max<std::size_t>(step.node.outputs.size(), 1), {});
  for (Array& result : results) {
    const Step* const producer = result.is_constant ? nullptr : &step;
    step.outputs.push_back(add_tensor(std::move(result), producer));
    tensors_.back().failed = failed;
  }
  return step.outputs;
}

void Flow::find_readers() {
  for (const Id output : outputs_) tensors_[output].readers.push_back(nullptr);
  for (const Step& step : steps_ | std::views::reverse) {
    const auto is_needed = [&](Id id) { return producer(id) && !readers(id).empty(); };
    if (std::ranges::none_of(step.outputs, is_needed)) continue;
    for (const Id input : step.inputs) {
      if (input != no_tensor) tensors_[input].readers.push_back(&step);
    }
  }
}

std::string_view Flow::op_of(Id id) const {
  return producer(id) ? std::string_view(producer(id)->node.op) : std::string_view();
}

std::vector<Id> Flow::operands(Id id) const {
  std::vector<Id> inputs = producer(id) ? producer(id)->inputs : std::vector<Id>();
  std::erase_if(inputs, [&](Id input) { return input == no_tensor || (*this)[input].is_constant; });
  return inputs;
}

Call Flow::call(const Step& step) const {
  Call call{step.node, {}, opset_, meter_};
  for (const Id id : step.inputs) call.inputs.push_back(id == no_tensor ? nullptr : &(*this)[id]);
  return call;
}

Shape Flow::shape(Id id) const {
  require_known(id);
  Dims dims = (*this)[id].dims;
  if (dims.size() == 2) dims.resize(4, 1);
  if (dims.size() != 4 || dims[0] != (*this)[input_].dims[0] || (*this)[id].size() == 0) {
    refuse(id, fmt::format("it gives the shape ({}), where a layer needs a batch of images",
                           fmt::join((*this)[id].dims, ", ")));
  }
  return Shape::checked(1, dims[1], dims[2], dims[3]);
}

std::vector<Id> Flow::sources(std::span<const Id> ids, const std::function<bool(Id)>& stops) const {
  std::vector<Id> found;
  for (std::set<Id> open(ids.begin(), ids.end()); !open.empty();) {
    meter_.spend(1);
    const Id id = open.extract(std::prev(open.end())).value();
    if (stops(id)) {
      found.push_back(id);
    } else {
      std::ranges::copy(operands(id), std::inserter(open, open.end()));
    }
  }
  std::ranges::reverse(found);
  return found;
}

void Flow::require_known(Id id) const {
  if (const Step* const failed = tensors_[id].failed) {
    refuse(failed->outputs.front(), failed->fault);
  }
}

void Flow::refuse(Id id, std::string_view reason) const {
  fail("cannot run {}: {}", producer(id) ? name_of(producer(id)->node) : "the graph", reason);
}

Flow::Probe::~Probe() {
  flow_.meter_.ignores_ranges = false;
  for (auto& [id, element] : replaced_) flow_.tensors_[id].array.element = std::move(element);
}

void Flow::Probe::set(Id id, Element element) {
  ++flow_.meter_.epoch;
  replaced_.try_emplace(id, std::exchange(flow_.tensors_[id].array.element, std::move(element)));
}

void Flow::Probe::set_noise(Id id) {
  set(id, [noise = graph::Noise(1, 0, id)](std::int64_t position) {
    return 4.0 * noise.draw(static_cast<std::uint32_t>(position)) - 2;
  });
}

double Flow::Probe::at(Id id, std::int64_t position) const {
  try {
    return flow_.meter_.at(flow_[id], position);
  } catch (const TooMuchWork&) {
    throw;
  } catch (const Error&) {
    return std::numeric_limits<double>::quiet_NaN();
  }
}

}  // namespace gloam::onnx::reader
