#include "frontends/cli/help.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "core/base/file.h"
#include "core/base/text.h"
#include "darknet/model_search.h"
#include "engine/catalogue.h"
#include "media/image/images.h"
#include "media/video/video.h"

namespace gloam::cli {
namespace {

using Words = std::vector<std::string>;

/// What other tools call gloam's commands.
constexpr std::pair<std::string_view, std::string_view> command_counterparts[] = {
    {"valid validate eval evaluate map", "val"},
    {"infer inference run track demo", "detect"},
    {"fit finetune", "train"},
    {"benchmark", "bench"},
    {"onnx", "export"},
    {"summary", "info"},
    {"list download", "models"},
    {"checks settings", "--version"},
    {"anchors calcanchors", "detector calc_anchors"}};

/// Ultralytics' settings and YOLOv5's flags, by their bare names, that are one flag of gloam's.
constexpr std::pair<std::string_view, std::string_view> setting_counterparts[] = {
    {"dynamic", "dynamic_batch"}, {"nosave", "no_pictures"}, {"project savedir", "output"},
    {"augment", "mirror"},        {"workers", "threads"},    {"confthres", "conf"},
    {"iouthres", "iou"},          {"img imgsize", "imgsz"}};

/// Their flags that gloam lacks, by whether a value follows.
constexpr std::string_view foreign_switches =
    "dynamic save nosave savetxt show viewimg augment half fp16";
constexpr std::string_view foreign_options =
    "name source weights data device gpu project savedir workers vidstride confthres iouthres img "
    "imgsize format include";

void print_names(std::FILE* stream, std::span<const Command> commands) {
  std::string row = " ";
  for (const Command& command : commands) {
    if (row.size() + command.name.size() > 78) fmt::print(stream, "{}\n", std::exchange(row, " "));
    row += fmt::format(" {}{}", command.name, &command == &commands.back() ? "" : ",");
  }
  fmt::print(stream, "{}\n", row);
}

std::string as_command(std::string_view name, const Words& words) {
  std::string line = fmt::format("gloam {}", name);
  for (const std::string& word : words) line += ' ' + shell_quoted(word);
  return line;
}

const std::string& default_detector() {
  return engine::default_model(engine::CatalogueTask::detect).name;
}

/// A line in Ultralytics' form, taken apart.
struct ForeignLine {
  /// Such as "val", from `detect val` or `mode=val`.
  std::string mode;
  std::string model;
  /// The sources or the data.
  Words inputs;
  std::vector<std::pair<std::string, std::string>> settings;
  /// The words that need no change.
  Words others;

  bool is_foreign() const {
    return !mode.empty() || !model.empty() || !inputs.empty() || !settings.empty();
  }

  void add(const std::string& key, const std::string& value) {
    const std::string bare = bare_name(key);
    if (is_among(bare, "model weights")) {
      model = value;
    } else if (is_among(bare, "source data")) {
      inputs.push_back(value);
    } else if (bare == "mode") {
      mode = value;
    } else if (bare != "task") {
      settings.emplace_back(key, value);
    }
  }
};

bool is_setting(const std::string& word) {
  const std::size_t equals = word.find('=');
  const auto is_of_name = [](unsigned char c) { return std::islower(c) != 0 || c == '_'; };
  return equals > 0 && equals < word.size() && !is_present(word) &&
         std::all_of(word.data(), word.data() + equals, is_of_name);
}

/// `flags` says which of them the command has. Their values are left alone.
ForeignLine take_apart(const Words& arguments, const FlagLookup& flags) {
  ForeignLine line;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    const std::size_t equals = word->find('=');
    const std::string key = word->substr(0, equals);
    const std::string value = equals == std::string::npos ? "" : word->substr(equals + 1);
    const bool has_next = equals == std::string::npos && word + 1 != arguments.end();
    if (*word == "--") {
      line.others.insert(line.others.end(), word, arguments.end());
      break;
    }
    if (word->starts_with('-')) {
      const FlagKind kind = flags(key);
      if (kind == FlagKind::unknown && is_among(bare_name(key), foreign_switches)) {
        line.add(key, "true");
      } else if (kind == FlagKind::unknown && is_among(bare_name(key), foreign_options)) {
        line.add(key, has_next ? *++word : value);
      } else {
        line.others.push_back(*word);
        if (kind == FlagKind::with_value && has_next) line.others.push_back(*++word);
      }
    } else if (is_setting(*word)) {
      line.add(key, value);
    } else if (word == arguments.begin() && !is_present(*word) &&
               is_among(*word, "predict train val export track benchmark")) {
      line.mode = *word;
    } else {
      line.others.push_back(*word);
    }
  }
  return line;
}

/// Such as yolo11n.pt and yolov8n.yaml.
bool is_pytorch_model(const std::string& model) {
  return has_extension(model, ".pt") || has_extension(model, ".yaml");
}

/// gloam's words for one setting, which may be none. Empty if gloam has no such setting.
std::optional<Words> translate_setting(const std::string& key, std::string value, bool has_gpu,
                                       const FlagLookup& flags) {
  const std::string bare = bare_name(key);
  const bool is_off = is_among(to_lower(value), "false none");
  if (bare == "save" && is_off && flags("no_pictures") != FlagKind::unknown) {
    return Words{"--no_pictures"};
  }
  if (is_off || is_among(bare, "save show viewimg verbose") || value == "onnx") return Words{};
  if (is_among(bare, "device gpu")) {
    if (!has_gpu) return Words{};
    return Words{"-i", value == "cuda" ? "0" : value.substr(value.find(':') + 1, 1)};
  }
  if (is_among(bare, "half fp16") && has_gpu) return Words{"--precision", "fp16"};
  // Not --save_labels, which would put predictions among the user's own labels.
  if (bare == "savetxt" && flags("csv") != FlagKind::unknown) return Words{"--csv", "found.csv"};
  if (const auto stride = parse_number(value); stride && bare == "vidstride") {
    return Words{"--skip", fmt::format("{}", *stride - 1)};
  }

  if (bare == "time" && flags("time") != FlagKind::unknown && parse_number(value)) value += 'h';

  std::string name = key.substr(key.find_first_not_of('-'));
  for (const auto& [theirs, ours] : setting_counterparts) {
    if (is_among(bare, theirs)) name = ours;
  }
  const FlagKind kind = bare == "format" ? FlagKind::unknown : flags(name);
  if (kind == FlagKind::unknown) return std::nullopt;
  if (kind == FlagKind::without_value) return Words{"--" + name};
  std::erase_if(value, [](char c) { return c == '[' || c == ']' || c == '(' || c == ')'; });
  // Their sizes have the height first.
  if (const auto sides = split(value, ','); name == "imgsz" && sides.size() == 2) {
    value = fmt::format("{}x{}", sides[1], sides[0]);
  }
  return Words{"--" + name, value};
}

bool names_darknet_project(const Words& words) {
  const auto has = [&](std::string_view extension) {
    return std::ranges::any_of(words, [&](auto& word) { return has_extension(word, extension); });
  };
  return has(".data") && has(".cfg");
}

std::string rewriting_hint(const Command& command, const ForeignLine& line) {
  const FlagLookup flags = CommandLine::flags_of(command.run);
  Words words;
  Words left_out;
  const bool trains = command.name == "train";
  if (trains && names_darknet_project(line.others)) {
    return fmt::format("did you mean `{}`?", as_command("detector train", line.others));
  }
  if (trains && line.inputs.empty() && line.others.empty()) words.emplace_back("FOLDER");
  if (is_pytorch_model(line.model)) {
    left_out.push_back(line.model + " (gloam does not read PyTorch's files)");
    if (command.name != "classify" && !trains) words.push_back(default_detector());
  } else if (!line.model.empty()) {
    if (trains) words.emplace_back("--model");
    words.push_back(line.model);
  } else if (line.others.empty() && is_among(command.name, "val export bench info")) {
    words.push_back(default_detector());
  }
  words.insert(words.end(), line.others.begin(), line.others.end());
  for (const std::string& input : line.inputs) {
    if (parse_number(input) && !is_present(input)) words.emplace_back("--camera");
    words.push_back(input);
  }
  const bool has_gpu = std::ranges::any_of(line.settings, [](const auto& setting) {
    const auto& [key, value] = setting;
    return is_among(bare_name(key), "device gpu") &&
           (value.starts_with("cuda") || std::isdigit(static_cast<unsigned char>(value[0])) != 0);
  });
  for (const auto& [key, value] : line.settings) {
    if (const std::optional<Words> ours = translate_setting(key, value, has_gpu, flags)) {
      words.insert(words.end(), ours->begin(), ours->end());
    } else {
      left_out.push_back(key.starts_with('-') ? key : fmt::format("{}={}", key, value));
    }
  }
  return fmt::format(
      "in gloam, write this as `{}`{}", as_command(command.name, words),
      left_out.empty() ? "" : fmt::format("; that leaves out {}", fmt::join(left_out, ", ")));
}

std::optional<std::string_view> command_meant_by(const std::string& name) {
  for (const auto& [theirs, ours] : command_counterparts) {
    if (is_among(bare_name(name), theirs)) return ours;
  }
  std::vector<std::string_view> names;
  for (const Command& command : all_commands()) names.push_back(command.name);
  return likely_meant(name, names);
}

/// For a line that has a mode, or that is meant for `usual`.
std::string hint_for_line(const ForeignLine& line, const Command& usual) {
  std::optional<Command> command = line.mode == "predict" ? usual : find_command(line.mode);
  if (!command && !line.mode.empty()) {
    command = find_command(command_meant_by(line.mode).value_or(""));
  }
  return rewriting_hint(command.value_or(usual), line);
}

std::string hint_for_command(const std::string& name, Words arguments) {
  const Command& detect = command_groups().front().commands.front();
  const FlagLookup flags = CommandLine::flags_of(detect.run);
  if (is_among(bare_name(name), "segment pose obb")) {
    return "gloam only finds boxes and classes, with `gloam detect` and `gloam classify`";
  }
  if (is_setting(name) || media::has_image_extension(name) || media::has_video_extension(name)) {
    arguments.insert(arguments.begin(), name);
    return hint_for_line(take_apart(arguments, flags), detect);
  }
  if (const std::optional<std::string_view> meant = command_meant_by(name)) {
    const std::optional<Command> command = find_command(*meant);
    const ForeignLine line =
        take_apart(arguments, command ? CommandLine::flags_of(command->run) : flags);
    if (command && line.is_foreign()) return hint_for_line(line, *command);
    if (command) return fmt::format("did you mean `{}`?", as_command(*meant, arguments));
    return fmt::format("did you mean `gloam {}`?", *meant);
  }
  std::vector<std::string_view> second_words;
  for (const Command& known : all_commands()) {
    if (known.name.starts_with(name.substr(0, name.find(' ')) + ' ')) {
      second_words.push_back(words_in(known.name).back());
    }
  }
  if (second_words.empty()) return "`gloam --help` lists the commands";
  return fmt::format("its second word is one of: {}", fmt::join(second_words, ", "));
}

}  // namespace

void print_commands(std::FILE* stream, Origin origin) {
  const bool is_own = origin == Origin::gloam;
  fmt::print(stream, "{}\nUsage: gloam COMMAND [ARGUMENTS], such as: gloam {}\n",
             is_own ? "gloam runs and trains Darknet's YOLO models, and later ones from ONNX."
                    : "These commands have Darknet's arguments, defaults and output.",
             is_own ? "detect dog.jpg" : "ops yolov4-tiny.cfg");
  for (const CommandGroup& group : command_groups()) {
    if (group.origin != origin) continue;
    fmt::print(stream, "\n{}:\n", group.title);
    if (group.lists_only_names) {
      print_names(stream, group.commands);
      continue;
    }
    for (const Command& command : group.commands) {
      fmt::print(stream, "  {:<{}}{}\n", command.name, is_own ? 10 : 23, command.summary);
    }
  }
  fmt::print(stream, "\nSee also `gloam COMMAND --help`, `gloam help {}` and `gloam --version`.\n",
             is_own ? "darknet" : "gloam");
}

void fail_unknown_command(const std::string& name, const Words& arguments) {
  if (std::ranges::count(experiments(), bare_name(name)) > 0) {
    throw UsageError(
        fmt::format("'{}' is one of Darknet's experiments, and is not supported", name));
  }
  throw UsageError(fmt::format("there is no command '{}'; {}", excerpt(name),
                               hint_for_command(name, arguments)));
}

void refuse_foreign_arguments(const Command& command, const Words& arguments) {
  const ForeignLine line = take_apart(arguments, CommandLine::flags_of(command.run));
  if (line.is_foreign() || (command.name == "train" && names_darknet_project(line.others))) {
    throw UsageError(hint_for_line(line, command));
  }
}

}  // namespace gloam::cli
