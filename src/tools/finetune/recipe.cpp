#include "tools/finetune/recipe.h"

#include <algorithm>
#include <cmath>

#include "tools/project/project_files.h"

namespace gloam::finetune {
namespace {

using darknet::Section;
using project::CfgEditor;

/// Larger models have more to lose, and need less change.
double learning_rate_for(const Network& network) {
  const double millions = static_cast<double>(network.parameter_count) / 1e6;
  return std::clamp(0.0006 / std::sqrt(millions), 0.0001, 0.001);
}

void write_optimiser(const Section& net, double rate, CfgEditor& editor) {
  for (const char* key : {"momentum", "steps", "scales", "seq_scales", "sgdr_cycle", "ema_alpha",
                          "loss_scale", "dynamic_minibatch", "adversarial_lr"}) {
    editor.disable(net, key);
  }
  editor.set(net, "adam", 1);
  editor.set(net, "B2", 0.99);
  editor.set(net, "learning_rate", fmt::format("{:.5f}", rate));
  editor.set(net, "learning_rate_min", fmt::format("{:.7f}", rate / 100));
  editor.set(net, "decay", 0);
  editor.set(net, "policy", "sgdr");
  editor.set(net, "power", 1);
}

void write_augmentation(const darknet::Model& model, bool flips, CfgEditor& editor) {
  const Section& net = model.cfg.net;
  for (const char* key : {"angle", "mosaic", "mixup", "cutmix", "blur", "gaussian_noise", "random",
                          "min_ratio", "max_ratio", "center"}) {
    editor.disable(net, key);
  }
  const bool has_colour = model.network.input_shape().c >= 3;
  const bool detects = !model.network.heads.empty();
  editor.set(net, "flip", flips ? 1 : 0);
  editor.set(net, "hue", has_colour ? 0.015 : 0);
  editor.set(net, "saturation", has_colour ? 1.4 : 1);
  editor.set(net, "exposure", 1.3);
  editor.set(net, "aspect", detects ? 1 : 1.2);
  if (!detects) {
    // Darknet's forks differ in this, and the cfg's other keys might suggest either.
    if (!net.find("fit") && !net.flag("letter_box")) editor.set(net, "fit", "centre_crop");
    return;
  }
  editor.disable(net, "min_crop");
  editor.disable(net, "max_crop");
  editor.set(net, "zoom", "0.7,1.3");
  editor.set(net, "least_visible", 0.25);
}

void write_head(const Head& head, const Section& section, CfgEditor& editor) {
  // With top_k, only one box would learn each object, which takes several times as long.
  for (const char* key : {"random", "resize", "top_k"}) editor.disable(section, key);
  editor.set(section, "jitter", 0.1);
  if (head.kind == Head::Kind::yolo) {
    editor.set(section, "task_aligned", 1);
    editor.set(section, "scale_x_y", 2);  // so that four cells can reach each centre
  }
  if (head.kind == Head::Kind::yolo || head.kind == Head::Kind::anchor_free) {
    editor.set(section, "class_gain", 2);
  }
}

/// What the recipe derives from the plan.
void write_schedule(const Section& net, const Plan& plan, CfgEditor& editor) {
  editor.set(net, "burn_in", std::min(plan.iterations / 20, 1000));
  // The statistics then come from the last tenth of the run, however short that is.
  const double mini_batches = static_cast<double>(plan.iterations) * plan.subdivisions;
  editor.set(net, "rolling_rate", fmt::format("{:.3f}", std::clamp(30 / mini_batches, 0.01, 0.2)));
  if (net.find("zoom")) return;
  editor.set(net, "min_crop", plan.size.width);
  editor.set(net, "max_crop", plan.size.width + plan.size.width / 4);
}

/// For a cfg that `gloam init` has written.
void follow_plan(const Section& net, const Plan& plan, CfgEditor& editor) {
  const Plan before = plan_in(net);
  if (plan.iterations != before.iterations) project::fit_schedule(net, plan.iterations, editor);
  project::scale_crops(net, plan.size.width, editor);
}

}  // namespace

/// The layers up to a stride of 4 have much of the work and few of the weights, and the edges and
/// colours that they find suit any image.
int frozen_layers(const Network& network) {
  std::int64_t parameters = 0;
  for (int layer = 0; layer < std::ssize(network.layers); ++layer) {
    parameters += network.layers[layer].parameters;
    if (4 * network.output_shape(layer).w < network.input_shape().w ||
        20 * parameters > network.parameter_count) {
      return layer;
    }
  }
  return 0;
}

void write_recipe(const darknet::Model& model, int frozen, bool flips, CfgEditor& editor) {
  write_optimiser(model.cfg.net, learning_rate_for(model.network), editor);
  write_augmentation(model, flips, editor);
  for (const Head& head : model.network.heads) {
    write_head(head, model.cfg.layers[head.layer], editor);
  }
  for (int index = 0; index < std::ssize(model.cfg.layers); ++index) {
    const Section& section = model.cfg.layers[index];
    if (index == frozen - 1) {
      editor.set(section, "stopbackward", 1);
    } else {
      editor.disable(section, "stopbackward");
    }
    if (section.name() == "dropout") editor.set(section, "probability", 0);
  }
}

std::string with_plan(const TextFile& cfg, const Plan& plan, bool has_recipe) {
  Diagnostics said_by_the_run;
  const Section net = darknet::parse_cfg(cfg, said_by_the_run).net;
  CfgEditor editor(cfg);
  has_recipe ? write_schedule(net, plan, editor) : follow_plan(net, plan, editor);
  editor.set(net, "max_batches", plan.iterations);
  editor.set(net, "width", plan.size.width);
  editor.set(net, "height", plan.size.height);
  editor.set(net, "batch", plan.batch);
  editor.set(net, "subdivisions", plan.subdivisions);
  if (plan.window) {
    editor.set(net, "window", fmt::format("{},{}", plan.window->width, plan.window->height));
  } else {
    editor.disable(net, "window");
  }
  return editor.text();
}

Plan plan_in(const Section& net) {
  Plan plan{.size = {net.integer("width", 1, darknet::positive),
                     net.integer("height", 1, darknet::positive)},
            .batch = net.integer("batch", 1, darknet::positive),
            .subdivisions = net.integer("subdivisions", 1, darknet::positive),
            .iterations = net.integer("max_batches", 0, darknet::not_negative)};
  if (const std::vector<int> window = net.integers("window"); window.size() == 2) {
    plan.window = {window[0], window[1]};
  }
  return plan;
}

}  // namespace gloam::finetune
