#include "darknet/schema.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "darknet/layer_types.h"

namespace gloam::darknet {
namespace {

using Names = std::vector<std::string_view>;

constexpr Vocabulary keys_of_every_layer{
    .both = "learning_rate stopbackward onlyforward dontload dontloadscales",
    .alexeyab = "clip dont_update burnin_update train_only_bn",
    .pjreddie = "dontsave numload truth smooth"};

// A key has the same type in every section. All that are not named here hold one number.
constexpr std::string_view list_keys =
    "steps scales seq_scales layers from mask anchors counters_per_class";
constexpr std::string_view path_keys = "tree map";

struct WordKey {
  std::string_view key;
  Vocabulary words;
};

constexpr Vocabulary activation_words{
    "linear leaky relu relie ramp elu selu logistic loggy tanh hardtan lhtan plse stair",
    "swish mish hard_mish relu6 gelu revleaky normalize_channels normalize_channels_softmax "
    "normalize_channels_softmax_maxval"};

constexpr WordKey word_keys[] = {
    {"activation", activation_words},
    {"lstm_activation", activation_words},
    {"policy", {"constant step steps exp poly sigmoid random", "sgdr"}},
    {"type", {"sse masked smooth", "", "L1 seg wgan"}},
    {"iou_loss", {"mse iou giou diou ciou"}},
    {"iou_thresh_kind", {"iou giou diou ciou"}},
    {"nms_kind", {"default greedynms diounms cornersnms"}},
    {"yolo_point", {"center left_top right_bottom"}},
    {"weights_type", {"none per_feature per_layer per_channel"}},
    {"weights_normalization", {"none relu avg_relu softmax"}},
};

bool lists(std::string_view names, std::string_view name) {
  return std::ranges::count(split(names, ' '), name) > 0;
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

void check_value(const Section& section, std::string_view key) {
  if (const Vocabulary* const words = words_for(key)) {
    Names choices;
    append(choices, *words);
    section.word(key, {}, choices);
  } else if (lists(list_keys, key)) {
    section.numbers(key);
  } else if (!lists(path_keys, key)) {
    section.number(key, 0);
  }
}

}  // namespace

void check_options(const Section& section, Warnings& warnings) {
  const SectionType& type = section_type(section.name());
  Names keys;
  append(keys, type.keys);
  if (type.name != "net") append(keys, keys_of_every_layer);
  Names net_keys;
  append(net_keys, section_type("net").keys);
  for (const Option& option : section.options()) {
    if (std::ranges::count(keys, option.key) > 0) {
      check_value(section, option.key);
    } else if (std::ranges::count(net_keys, option.key) > 0) {
      warnings.add(section.where(option.key),
                   "[{}] has no key '{}', so it is ignored; it belongs in [net]", type.name,
                   option.key);
    } else {
      warnings.add(section.where(option.key),
                   "[{}] has no key '{}', so it is ignored; did you mean {}?", type.name,
                   excerpt(option.key), nearest(option.key, keys));
    }
  }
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
