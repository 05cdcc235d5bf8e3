#include "tools/finetune/transfer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/runtime/settings.h"
#include "darknet/layers/layers.h"
#include "darknet/weights_editing.h"
#include "engine/resize.h"
#include "tools/finetune/recipe.h"
#include "tools/project/project_files.h"
#include "train/data/image_cache.h"
#include "train/data/rng.h"
#include "train/trainer/batch_norms.h"

namespace gloam::finetune {
namespace {

using darknet::Section;
using Role = ParameterArray::Role;

/// A layer whose filters are `blocks` times some `others`, and then one for each class.
struct ClassLayer {
  int blocks = 1;
  int others = 0;
  /// Null for a classifier's.
  const Head* head = nullptr;
};

/// The layers that give a head's entries, in their order.
std::vector<int> layers_of(const Network& network, graph::Value entries) {
  const graph::Node& node = network.graph[entries];
  if (!node.as<graph::Concat>()) return {node.layer};
  std::vector<int> layers;
  for (const graph::Value part : node.inputs) {
    std::ranges::copy(layers_of(network, part), std::back_inserter(layers));
  }
  return layers;
}

std::map<int, ClassLayer> class_layers(const darknet::Model& model) {
  const Network& network = model.network;
  if (network.heads.empty()) {
    return {{project::deciding_layer(model, static_cast<int>(network.layers.size())), {}}};
  }
  std::map<int, ClassLayer> layers;
  for (const Head& head : network.heads) {
    const int layer = layers_of(network, head.input).back();
    const int blocks = static_cast<int>(head.anchors.size());
    const int filters = network.output_shape(layer).c;
    if (head.kind == Head::Kind::detection || model.cfg.layers[layer].name() != "convolutional" ||
        filters / blocks < head.classes || filters % blocks != 0) {
      fail_at(network.layers[head.layer].where,
              "no [convolutional] gives this head its classes, so `gloam train` cannot change "
              "them; start from another model, or use `gloam init`");
    }
    layers[layer] = {blocks, filters / blocks - head.classes, &head};
  }
  return layers;
}

std::span<float> array_of(darknet::Model& model, int layer, Role role) {
  for (const ParameterArray& array : model.network.parameters) {
    if (array.layer == layer && array.role == role) {
      return model.parameters.span().subspan(array.offset, array.shape.size());
    }
  }
  return {};
}

/// Moves the order, the gains and the offsets of the colours into the first convolution, whose
/// batch norm must be folded. An offset differs at the image's edge, which training mends.
void take_plain_colours(darknet::Model& model) {
  const InputRules rules = darknet::input_rules(model.cfg.net);
  if (rules.has_plain_colours()) return;
  const std::optional<int> first = darknet::input_filters(model.network);
  const int channels = model.network.input_shape().c;
  if (!first || model.network.parameters[*first].shape.c != channels) {
    fail_at(
        {model.cfg.net.where().file},
        "its first layer is no plain convolution, so it cannot be made to take RGB from 0 to 1, "
        "which training gives; start from another model");
  }
  const ParameterArray& array = model.network.parameters[*first];
  const std::span<float> weights = array_of(model, array.layer, Role::weights);
  const std::span<float> biases = array_of(model, array.layer, Role::bias);
  for (std::size_t at = 0; at < weights.size(); ++at) {
    const std::size_t channel = at / array.channel_run() % channels;
    biases[at / array.shape.sample_size()] += weights[at] * rules.values.offsets[channel];
    weights[at] *= 255 * rules.values.gains[channel];
  }
  Diagnostics none;
  if (rules.is_bgr) swap_red_and_blue(model, none);
}

class Transfer {
 public:
  Transfer(Pretrained& base, const project::Dataset& set)
      : old_(base.model),
        set_(set),
        classes_(static_cast<int>(set.names.size())),
        objects_per_image_(static_cast<double>(summary_of(set).boxes) /
                           static_cast<double>(set.samples.size())),
        class_layers_(class_layers(old_)),
        editor_(base.cfg) {}

  std::string write_cfg(const Request& request) {
    const Section& net = old_.cfg.net;
    for (const char* key : {"bgr", "pixel_mean", "pixel_std", "logits"}) editor_.disable(net, key);
    if (const auto& range = set_.images.sample_range; range && !net.find("sample_range")) {
      editor_.set(net, "sample_range", fmt::format("{},{}", range->low, range->high));
    }
    set_classes();
    const int frozen = std::min(frozen_layers(old_.network), class_layers_.begin()->first);
    set_batch_norms(frozen);
    write_recipe(old_, frozen, request.flips, editor_);
    const bool has_loss = !old_.network.heads.empty() ||
                          std::ranges::count(old_.cfg.layers, "softmax", &Section::name) > 0;
    return editor_.text() + (has_loss ? "" : "\n[softmax]\n");
  }

  /// Gives the model of that cfg its parameters.
  void fill(darknet::Model& model, std::span<const int> kept) {
    Diagnostics none;
    fold_batch_norms(old_, none);
    take_plain_colours(old_);
    model.parameters = Buffer(model.network.parameter_count);
    std::map<std::tuple<int, std::string_view, Role>, std::span<const float>> before;
    for (const ParameterArray& array : old_.network.parameters) {
      before[{array.layer, array.sublayer, array.role}] =
          old_.parameters.span().subspan(array.offset, array.shape.size());
    }
    for (const ParameterArray& array : model.network.parameters) {
      const std::span<float> values =
          model.parameters.span().subspan(array.offset, array.shape.size());
      const std::span<const float> from = before[{array.layer, array.sublayer, array.role}];
      if (from.empty()) {
        std::ranges::fill(values, array.role == Role::mean ? 0.0F : 1.0F);
      } else if (const auto layer = class_layers_.find(array.layer); layer != class_layers_.end()) {
        fill_classes(layer->second, array.role, from, values, kept);
      } else if (from.size() == values.size()) {
        std::ranges::copy(from, values.begin());
      } else {
        fail_at(old_.network.layers[array.layer].where,
                "this layer's weights depend on the classes or on the input's size, so `gloam "
                "train` cannot keep them; start from another model, or use `gloam init`");
      }
    }
    for (const Head& head : model.network.heads) follow_reach(model, head);
  }

 private:
  void set_classes() {
    for (const auto& [index, layer] : class_layers_) {
      const Section& section = old_.cfg.layers[index];
      editor_.set(section, section.name() == "connected" ? "output" : "filters",
                  layer.blocks * (layer.others + classes_));
      editor_.set(section, "learning_rate", class_layer_haste);
      if (layer.head) {
        editor_.set(old_.cfg.layers[layer.head->layer], "classes", classes_);
      } else {
        editor_.set(section, "activation", "linear");  // a ReLU would keep a new class at 0
      }
    }
    project::disable_class_keys(old_.cfg, editor_);
  }

  /// Frozen layers need none, and run faster without. An export has lost all of its own.
  void set_batch_norms(int frozen) {
    const Network& network = old_.network;
    const bool was_folded = std::ranges::none_of(old_.cfg.layers, [](const Section& section) {
      return section.flag("batch_normalize") || section.flag("cbn");
    });
    std::set<int> outputs;
    for (const Head& head : network.heads) {
      for (const int layer : layers_of(network, head.input)) outputs.insert(layer);
    }
    for (int index = 0; index < std::ssize(network.layers); ++index) {
      const Section& section = old_.cfg.layers[index];
      if (section.name() != "convolutional" || section.find("share_index")) continue;
      const bool is_output = outputs.contains(index) || class_layers_.contains(index);
      const bool has_map = network.output_shape(index).pixels() > 1;
      const bool wants_norm = index >= frozen && !is_output &&
                              (darknet::is_normalized(section) || (was_folded && has_map));
      if (wants_norm || section.find("batch_normalize")) {
        editor_.set(section, "batch_normalize", wants_norm ? 1 : 0);
      }
      editor_.disable(section, "cbn");
    }
  }

  /// A new class starts with no opinion, at the share of boxes that should have it.
  void fill_classes(const ClassLayer& layer, Role role, std::span<const float> from,
                    std::span<float> to, std::span<const int> kept) const {
    const std::size_t old_rows = layer.others + old_.network.classes();
    const std::size_t length = from.size() / (layer.blocks * old_rows);
    data::Rng rng({}, "new classes");
    auto out = to.begin();
    for (int block = 0; block < layer.blocks; ++block) {
      const auto row = [&](std::size_t index) {
        return &from[(block * old_rows + index) * length];
      };
      out = std::copy_n(row(0), layer.others * length, out);
      for (const int old_id : kept) {
        if (old_id >= 0) {
          out = std::copy_n(row(layer.others + old_id), length, out);
        } else if (role == Role::bias) {
          out = std::fill_n(out, length, prior(layer));
        } else {
          // A weights file that ends in zeros would pass for an unfinished download.
          out = std::generate_n(out, length, [&] { return rng.uniform(-1e-4F, 1e-4F); });
        }
      }
    }
  }

  float prior(const ClassLayer& layer) const {
    if (!layer.head) return 0;
    double share = 1.0 / classes_;
    if (!layer.head->has_objectness) {
      constexpr double boxes_per_object = 4;
      const Shape& grid = old_.network.graph[layer.head->input].shape;
      share *=
          std::min(boxes_per_object * objects_per_image_ / static_cast<double>(grid.pixels()), 0.1);
    }
    share = std::clamp(share, 1e-5, 0.99);
    return static_cast<float>(std::log(share / (1 - share)));
  }

  /// Where the recipe lets a centre go further from its cell, its entries shrink to match.
  void follow_reach(darknet::Model& model, const Head& head) const {
    const int index = layers_of(model.network, head.input).back();
    const ClassLayer& layer = class_layers_.at(index);
    const float factor = layer.head->scale_xy / head.scale_xy;
    for (const Role role : {Role::bias, Role::weights}) {
      const std::span<float> values = array_of(model, index, role);
      const std::size_t block_size = values.size() / layer.blocks;
      for (int block = 0; block < layer.blocks && factor != 1; ++block) {
        for (float& value : values.subspan(block * block_size, 2 * block_size / head.entries())) {
          value *= factor;
        }
      }
    }
  }

  darknet::Model& old_;
  const project::Dataset& set_;
  int classes_;
  double objects_per_image_;
  std::map<int, ClassLayer> class_layers_;
  project::CfgEditor editor_;
};

/// On about two million pixels of the training images.
void settle_on(const project::Dataset& set, darknet::Model& model, int threads) {
  data::ImageList list{.options = set.images};
  for (const project::Sample& sample : set.samples) {
    if (sample.subset == project::Subset::train) list.images.push_back({sample.image});
  }
  const Shape shape = model.network.input_shape();
  const auto samples =
      static_cast<int>(std::clamp<std::int64_t>(2'000'000 / shape.pixels(), 4, 32));
  const Fit fit = model.network.heads.empty() ? classifier_fit(model) : detector_fit(model);
  data::ImageCache images(list, data::image_channels(model), {shape.w, shape.h});
  ThreadPool this_thread(1);
  const auto write = [&](int index, const View& input) {
    const auto [chosen, cached] = images.get(data::shuffled(0, index, std::ssize(list.images)));
    const ImageView image = checked(cached->image);
    engine::write_input(image, engine::Framing(fit, image, shape), input, 0, this_thread);
  };
  train::settle_batch_norms(model, samples, write, typical_weight, threads);
}

}  // namespace

Transferred transfer(Pretrained base, const project::Dataset& set, std::span<const int> kept,
                     const Plan& plan, const Request& request) {
  Transfer adapter(base, set);
  const auto parsed = [&](const std::string& text) {
    return TextFile::from_bytes(text, base.cfg.name, "a cfg file");
  };
  std::string cfg = with_plan(parsed(adapter.write_cfg(request)), plan, true);
  Diagnostics said_before;
  darknet::Model model =
      load_structure(darknet::parse_cfg(parsed(cfg), said_before), Dialect::automatic, said_before);
  adapter.fill(model, kept);
  settle_on(set, model, runtime::thread_count(request.run.threads));
  return {std::move(cfg), std::move(model)};
}

}  // namespace gloam::finetune
