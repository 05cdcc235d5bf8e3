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

/// The value to go on with.
std::string_view check_value(const Section& section, const Option& option,
                             std::vector<std::string>& errors) {
  Names choices;
  try {
    if (const Vocabulary* const words = words_for(option.key)) {
      append(choices, *words);
      section.word(option.key, {}, choices);
    } else if (lists(list_keys, option.key)) {
      section.numbers(option.key);
    } else if (!lists(path_keys, option.key)) {
      section.number(option.key, 0);
    }
  } catch (const Error& error) {
    errors.emplace_back(error.what());
    if (!choices.empty()) return nearest(option.value, choices);
  }
  return option.value;
}

Names keys_of(const SectionType& type) {
  Names keys;
  append(keys, type.keys);
  if (type.name != "net") append(keys, keys_of_every_layer);
  return keys;
}

/// For an unknown name, the type with the nearest one, if that has most of the section's keys.
const SectionType* likely_type(const Section& section, std::vector<std::string>& errors) {
  try {
    return &section_type(section.name(), section.where());
  } catch (const Error& error) {
    errors.emplace_back(error.what());
  }
  Names names;
  for (const SectionType& type : all_section_types()) names.push_back(type.name);
  const SectionType& type = section_type(nearest(section.name(), names));
  const Names keys = keys_of(type);
  const auto known = std::ranges::count_if(section.options(), [&](const Option& option) {
    return std::ranges::count(keys, option.key) > 0;
  });
  return 3 * known >= 2 * std::ssize(section.options()) ? &type : nullptr;
}

}  // namespace

Section check_section(const Section& written, std::vector<std::string>& errors,
                      Warnings& warnings) {
  const SectionType* const type = likely_type(written, errors);
  if (!type) return written;
  const Names keys = keys_of(*type);
  static const Names net_keys = keys_of(section_type("net"));
  Section section(std::string(type->name), written.where());
  for (const Option& option : written.options()) {
    std::string_view value = option.value;
    if (std::ranges::count(keys, option.key) > 0) {
      value = check_value(written, option, errors);
    } else if (std::ranges::count(net_keys, option.key) > 0) {
      warnings.add(written.where(option.key),
                   "[{}] has no key '{}', so it is ignored; it belongs in [net]", type->name,
                   option.key);
    } else {
      warnings.add(written.where(option.key),
                   "[{}] has no key '{}', so it is ignored; did you mean {}?", type->name,
                   excerpt(option.key), nearest(option.key, keys));
    }
    section.add(fmt::format("{}={}", option.key, value), option.line, warnings);
  }
  return section;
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
