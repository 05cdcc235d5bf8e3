#pragma once

#include <string>

#include "darknet/model.h"
#include "tools/finetune/finetune.h"
#include "tools/project/cfg_editor.h"

/// How `gloam train` fine-tunes, as keys of a cfg. docs/performance.md has the experiments.
namespace gloam::finetune {

/// The root mean square of each filter before a batch norm. The rate is relative to it.
constexpr float typical_weight = 0.05F;

/// How much faster than the others the layers learn that give the classes.
constexpr int class_layer_haste = 10;

/// How many of the first layers keep their weights.
int frozen_layers(const Network& network);

/// Replaces all that the model's cfg says about training, but for what the plan decides.
void write_recipe(const darknet::Model& model, int frozen, bool flips, project::CfgEditor& editor);

/// The cfg with the plan's size, batch and length. Unless it `has_recipe`, a new length gets
/// the schedule of `gloam init`.
std::string with_plan(const TextFile& cfg, const Plan& plan, bool has_recipe);

/// The one that a cfg has, without its `training_images`.
Plan plan_in(const darknet::Section& net);

}  // namespace gloam::finetune
