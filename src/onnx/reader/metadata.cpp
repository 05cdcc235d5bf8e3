#include "onnx/reader/metadata.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/base/json.h"
#include "core/base/text.h"
#include "darknet/model.h"
#include "onnx/reader.h"

namespace gloam::onnx {
namespace {

constexpr std::pair<std::string_view, std::string_view> preprocessings[] = {
    {"ultralytics", "fit=letterbox resampling=edges pad_value=114"},
    {"yolox", "fit=letterbox resampling=edges placement=top_left pad_value=114 bgr=1 pixel_std=1"},
    {"yolox-legacy",
     "fit=letterbox resampling=edges placement=top_left pad_value=114 "
     "pixel_mean=123.675,116.28,103.53 pixel_std=58.395,57.12,57.375"},
    {"libreyolo", "fit=letterbox resampling=edges placement=top_left pad_value=114"},
    {"bytes", "fit=letterbox resampling=edges pad_value=114 pixel_std=1"},
    {"bgr-bytes", "fit=letterbox resampling=edges pad_value=114 bgr=1 pixel_std=1"},
    {"imagenet",
     "fit=centre_crop crop_fraction=0.875 resampling=edges pixel_mean=123.675,116.28,103.53 "
     "pixel_std=58.395,57.12,57.375"},
    {"caffe", "fit=stretch resampling=edges bgr=1 pixel_mean=104,117,123 pixel_std=1"},
    {"crop", "fit=centre_crop resampling=edges"},
    {"stretch", "fit=stretch resampling=edges"}};

std::string value_in(const reader::Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : found->second;
}

/// Python writes a dict with bare numbers for keys, and strings in either kind of quotes.
std::string python_as_json(std::string_view text) {
  std::string json;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && letter >= '0' && letter <= '9') {
      const std::size_t end = std::min(text.find_first_not_of("0123456789", i), text.size());
      json += fmt::format("\"{}\"", text.substr(i, end - i));
      i = end - 1;
    } else if (quote == 0 ? letter == '\'' || letter == '"' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
      json += '"';
    } else if (letter == '\\' && i + 1 < text.size()) {
      const char next = text[++i];
      json += next == '\'' ? "'" : next == 'x' ? "\\u00" : std::string{'\\', next};
    } else {
      json += letter == '"' ? "\\\"" : std::string{letter};
    }
  }
  return json;
}

/// Null unless the text is a list or a dict, with none inside it.
Json flat_literal(const std::string& text) {
  bool is_flat = true;
  const auto only_one_level = [&](int depth, nlohmann::json::parse_event_t, const auto&) {
    return is_flat = is_flat && depth <= 1;
  };
  const auto parsed = nlohmann::json::parse(python_as_json(text), only_one_level, false);
  return is_flat && parsed.is_structured() ? Json(parsed) : Json();
}

/// A value that goes into a cfg must be one word of it.
std::string as_key(std::string_view key, std::string_view value) {
  std::string word(value);
  std::erase_if(word, [](char letter) { return letter == '[' || letter == ']' || letter == ' '; });
  if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.,+-E") != std::string::npos) {
    fail("the metadata's {} is '{}', which is no value of that key", key, excerpt(value));
  }
  return word.empty() ? "" : fmt::format(" {}={}", key, word);
}

}  // namespace

std::vector<std::string> preprocessing_names() {
  std::vector<std::string> names;
  for (const auto& [name, keys] : preprocessings) names.emplace_back(name);
  return names;
}

namespace reader {

bool is_from_gloam(const Metadata& metadata) {
  return metadata.contains("metadata_version") && metadata.contains("fit");
}

std::vector<std::string> class_names_in(const Metadata& metadata) {
  const std::string text =
      value_in(metadata, metadata.contains("class_names") ? "class_names" : "names");
  const auto listed = flat_literal(text);
  std::vector<std::string> names(listed.size());
  std::size_t place = 0;
  for (const auto& entry : listed.items()) {
    const double id =
        listed.is_array() ? static_cast<double>(place++) : parse_number(entry.key()).value_or(-1);
    if (!entry.value().is_string() || id < 0 || id >= static_cast<double>(names.size())) return {};
    // A name is one line of a file.
    names[whole(id)] = printable(entry.value().get<std::string>());
  }
  return names;
}

std::optional<Size> usual_size_in(const Metadata& metadata) {
  const auto both = flat_literal(value_in(metadata, "imgsz"));
  const auto side = [&](int index, const std::string& key) {
    const bool is_listed = both.is_array() && both.size() == 2 && both[index].is_string();
    const double extent =
        parse_number(is_listed ? both[index].get<std::string>() : value_in(metadata, key))
            .value_or(0);
    return extent >= 1 && extent <= limits::window_extent ? static_cast<int>(extent) : 0;
  };
  const Size size{side(1, "imgsz_w"), side(0, "imgsz_h")};
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

std::string other_task_in(const Metadata& metadata) {
  const std::string task = value_in(metadata, "task");
  return task == "detect" || task == "classify" ? "" : task;
}

TailOptions tail_options_in(const Metadata& metadata) {
  TailOptions options;
  if (value_in(metadata, "end2end") == "True") options.top_k = 0;
  options.may_be_end_to_end = value_in(metadata, "end2end") != "False";
  if (!is_from_gloam(metadata)) return options;
  if (const std::optional<double> count = parse_number(value_in(metadata, "top_k"))) {
    options.top_k = static_cast<int>(std::clamp<double>(*count, 0, limits::cfg_integer));
  }
  options.nms_distance_power =
      static_cast<float>(parse_number(value_in(metadata, "nms_distance_power")).value_or(0));
  return options;
}

std::string named_preprocessing(std::string_view name) {
  for (const auto& [known, keys] : preprocessings) {
    if (known == name) return std::string(keys);
  }
  fail("the preprocessing is '{}', but must be one of {}", excerpt(name),
       fmt::join(preprocessing_names(), ", "));
}

std::optional<std::string> preprocessing_in(const Metadata& metadata,
                                            std::optional<Family> detector) {
  if (is_from_gloam(metadata)) {
    std::string keys = as_key("fit", metadata.at("fit")) +
                       as_key("sample_range", value_in(metadata, "sample_range"));
    for (const std::string_view key : darknet::input_rule_keys) {
      keys += as_key(key, value_in(metadata, std::string(key)));
    }
    return keys;
  }
  if (metadata.contains("model_family")) {
    const std::string family = to_lower(metadata.at("model_family"));
    if (family == "yolox") return named_preprocessing("yolox");
    if (!family.starts_with("yolo9") && !family.starts_with("yolov9")) return std::nullopt;
    return named_preprocessing(value_in(metadata, "letterbox_pad") == "center" ? "ultralytics"
                                                                               : "libreyolo");
  }
  const bool is_ultralytics = value_in(metadata, "author").starts_with("Ultralytics") ||
                              (metadata.contains("task") && metadata.contains("imgsz"));
  if (!detector) return is_ultralytics ? std::optional(named_preprocessing("crop")) : std::nullopt;
  if (*detector == Family::yolox) return named_preprocessing("yolox");
  // YOLOv5 and v9 write only these two keys.
  const bool has_their_keys = metadata.contains("stride") && metadata.contains("names");
  if (is_ultralytics || has_their_keys || *detector == Family::ultralytics) {
    return named_preprocessing("ultralytics");
  }
  return std::nullopt;
}

}  // namespace reader
}  // namespace gloam::onnx
