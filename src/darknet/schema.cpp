#include "darknet/schema.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/text.h"

namespace gloam::darknet {
namespace {

using Names = std::vector<std::string_view>;

constexpr Vocabulary keys_of_every_layer{
    .both = "learning_rate stopbackward onlyforward dontload dontloadscales",
    .alexeyab = "clip dont_update burnin_update train_only_bn",
    .pjreddie = "dontsave numload truth smooth"};

// A key has the same type in every section. All that are not named here hold one number.
constexpr std::string_view list_keys =
    "steps scales seq_scales layers from mask anchors counters_per_class sample_range pixel_mean "
    "pixel_std channel_range zoom window";
constexpr std::string_view path_keys = "tree map";

struct WordKey {
  std::string_view key;
  Vocabulary words;
};

constexpr Vocabulary activation_words{
    "linear leaky relu relie ramp elu selu logistic loggy tanh hardtan lhtan plse stair "
    "h_swish h_sigmoid",
    "swish mish hard_mish relu6 gelu revleaky normalize_channels normalize_channels_softmax "
    "normalize_channels_softmax_maxval"};

/// Other tools' names for the same functions.
constexpr std::pair<std::string_view, std::string_view> activation_synonyms[] = {
    {"none", "linear"},        {"identity", "linear"},       {"sigmoid", "logistic"},
    {"silu", "swish"},         {"hswish", "h_swish"},        {"hardswish", "h_swish"},
    {"hard_swish", "h_swish"}, {"hardsigmoid", "h_sigmoid"}, {"hsigmoid", "h_sigmoid"}};

/// Other tools' functions that gloam lacks, though some of their names look like typos.
constexpr std::string_view foreign_activations =
    "prelu rrelu frelu crelu srelu celu glu emb hard_sigmoid leaky_relu leakyrelu softplus";

/// All other keys of [net] are for training.
constexpr std::string_view net_keys_of_inference =
    "width height channels inputs time_steps letter_box track sample_range fit resampling "
    "placement crop_fraction pad_value bgr pixel_mean pixel_std logits";

/// In any layer but [crop], whose keys are all checked when it is lowered.
constexpr std::string_view layer_keys_of_training =
    "learning_rate stopbackward onlyforward clip dont_update burnin_update train_only_bn truth "
    "smooth max jitter resize random ignore_thresh truth_thresh iou_thresh iou_thresh_kind "
    "iou_loss iou_normalizer obj_normalizer cls_normalizer uc_normalizer delta_normalizer "
    "max_delta objectness_smooth label_smooth_eps focal_loss counters_per_class show_details "
    "thresh rescore bias_match forced coord_scale object_scale noobject_scale class_scale "
    "mask_scale noloss probability dropblock dropblock_size_abs dropblock_size_rel grad_centr "
    "assisted_excitation sway rotate stretch stretch_sway angle contrastive_neg_max task_aligned "
    "box_gain bins_gain class_gain objectness_gain";

constexpr WordKey word_keys[] = {
    {"activation", activation_words},
    {"lstm_activation", activation_words},
    {"policy", {"constant step steps exp poly sigmoid random", "sgdr"}},
    {"type", {"sse masked smooth", "", "L1 seg wgan"}},
    {"iou_loss", {"mse iou giou diou ciou"}},
    {"iou_thresh_kind", {"iou giou diou ciou"}},
    {"nms_kind", {"default greedynms diounms cornersnms"}},
    {"yolo_point", {"center left_top right_bottom"}},
    {"fit", {"stretch letterbox centre_crop"}},
    {"resampling", {"corners edges"}},
    {"placement", {"centre top_left"}},
    {"boxes", {"distances offsets"}},
    {"weights_type", {"none per_feature per_layer per_channel"}},
    {"weights_normalization", {"none relu avg_relu softmax"}},
};

bool lists(std::string_view names, std::string_view name) {
  for (std::size_t start = 0; start < names.size();) {
    const std::size_t end = std::min(names.find(' ', start), names.size());
    if (names.substr(start, end - start) == name) return true;
    start = end + 1;
  }
  return false;
}

void append(Names& names, const Vocabulary& vocabulary) {
  for (const std::string_view part : {vocabulary.both, vocabulary.alexeyab, vocabulary.pjreddie}) {
    if (!part.empty()) std::ranges::copy(split(part, ' '), std::back_inserter(names));
  }
}

const Vocabulary* words_for(std::string_view key) {
  const auto* const found = std::ranges::find(word_keys, key, &WordKey::key);
  return found == std::end(word_keys) ? nullptr : &found->words;
}

bool is_only_for_training(std::string_view type, std::string_view key) {
  if (type == "net") return !lists(net_keys_of_inference, key);
  return type == "cost" || (type != "crop" && lists(layer_keys_of_training, key));
}

void reject_foreign_activation(const Section& section, const Option& option) {
  if (!lists(foreign_activations, to_lower(option.value))) return;
  section.reject(option.key,
                 "belongs to another tool's dialect; gloam runs the activations of Darknet, so use "
                 "the tool that this cfg was written for");
}

/// PyTorch's ports of Darknet take a height and a width where it takes one number.
void reject_pair(const Section& section, const Option& option) {
  if (option.key != "size" && option.key != "stride") return;
  const std::vector<std::string_view> parts = split(option.value, ',');
  if (parts.size() != 2 || !parse_number(parts[0]) || !parse_number(parts[1])) return;
  section.reject(option.key, "gives two numbers, which is another tool's dialect; {}",
                 option.key == "stride" ? "write them as stride_y and stride_x"
                                        : "Darknet's windows are square, so use that tool");
}

/// Throws Error for a malformed value. Even then, a word is left as one of Darknet's.
void check_value(const Section& section, const Option& option, std::string& corrected) {
  if (const Vocabulary* const words = words_for(option.key)) {
    const bool is_activation = option.key.ends_with("activation");
    for (const auto& [synonym, name] : activation_synonyms) {
      if (!is_activation || option.value != synonym) continue;
      corrected = name;
      return;
    }
    Names choices;
    append(choices, *words);
    if (std::ranges::count(choices, option.value) > 0) return;
    corrected = likely_meant(option.value, choices).value_or(choices.front());
    if (is_activation) reject_foreign_activation(section, option);
    section.word(option.key, {}, choices);
  } else if (lists(list_keys, option.key)) {
    section.numbers(option.key);
  } else if (!lists(path_keys, option.key)) {
    reject_pair(section, option);
    section.number(option.key, 0);
  }
}

Names keys_of(const SectionType& type) {
  Names keys;
  append(keys, type.keys);
  if (type.name != "net") append(keys, keys_of_every_layer);
  return keys;
}

/// For an unknown name, the type that was likely meant, if that has most of the section's keys.
const SectionType* likely_type(const Section& section, Diagnostics& diagnostics) {
  const SectionType* type = nullptr;
  if (diagnostics.attempt([&] { type = &section_type(section.name(), section.where()); })) {
    return type;
  }
  type = likely_section_type(section.name());
  if (!type) return nullptr;
  const Names keys = keys_of(*type);
  const auto known = std::ranges::count_if(section.options(), [&](const Option& option) {
    return std::ranges::count(keys, option.key) > 0;
  });
  return 3 * known >= 2 * std::ssize(section.options()) ? type : nullptr;
}

}  // namespace

Section check_section(const Section& written, Diagnostics& diagnostics,
                      std::vector<Diagnostic>& training_errors) {
  const SectionType* const type = likely_type(written, diagnostics);
  if (!type) return written;
  const Names keys = keys_of(*type);
  static const Names net_keys = keys_of(section_type("net"));
  std::vector<Option> checked;
  for (const Option& option : written.options()) {
    checked.push_back(option);
    if (std::ranges::count(keys, option.key) > 0) {
      try {
        check_value(written, option, checked.back().value);
      } catch (const Error& error) {
        if (is_only_for_training(type->name, option.key)) {
          training_errors.push_back(error.diagnostics().front());
        } else {
          diagnostics.report(error);
        }
      }
    } else if (std::ranges::count(net_keys, option.key) > 0) {
      diagnostics.warn(written.where(option.key),
                       "[{}] has no key '{}', so it is ignored; it belongs in [net]", type->name,
                       option.key);
    } else {
      const std::optional<std::string_view> meant = likely_meant(option.key, keys);
      diagnostics.warn(written.where(option.key), "[{}] has no key '{}', so it is ignored; {}",
                       type->name, excerpt(option.key),
                       meant ? fmt::format("did you mean {}?", *meant) : "remove it");
    }
  }
  return {std::string(type->name), written.where(), std::move(checked)};
}

std::string sign_of_fork(const Section& section, Dialect fork) {
  const SectionType& type = section_type(section.name());
  if (type.only_in == fork) return fmt::format("[{}] at {}", type.name, to_string(section.where()));

  const auto own = fork == Dialect::alexeyab ? &Vocabulary::alexeyab : &Vocabulary::pjreddie;
  for (const Option& option : section.options()) {
    const Vocabulary* const words = words_for(option.key);
    if (lists(type.keys.*own, option.key) ||
        (type.name != "net" && lists(keys_of_every_layer.*own, option.key)) ||
        (words && lists(words->*own, option.value))) {
      return fmt::format("{}={} at {}", option.key, excerpt(option.value),
                         to_string(section.where(option.key)));
    }
  }
  return {};
}

}  // namespace gloam::darknet
