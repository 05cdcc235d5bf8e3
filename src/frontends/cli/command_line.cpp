#include "frontends/cli/command_line.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "core/base/file.h"
#include "core/base/text.h"
#include "engine/catalogue.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "media/image/images.h"
#include "media/video/video.h"

namespace gloam::cli {
namespace {

/// "thresh,threshold" as "--thresh,--threshold".
std::string dashed(std::string_view names) {
  std::string result;
  for (const std::string_view name : split(names, ',')) {
    result += fmt::format("{}--{}", result.empty() ? "" : ",", name);
  }
  return result;
}

constexpr const char* text_type = "TEXT";

bool is_flag(const std::string& argument) {
  return argument.size() > 1 && argument[0] == '-' && !parse_number(argument);
}

/// Flags, of Darknet and of gloam, whose value must not be taken for an image by a command that
/// does not know them.
constexpr auto flags_with_text_values = std::to_array<std::string_view>(
    {"backend", "chart", "dialect", "format", "precision", "gpus", "httpposthost", "input",
     "jsonfileoutput", "layers", "model", "names", "out", "outfilename", "output", "prefix", "size",
     "skipclasses", "truth"});

/// hank-ai's second names for flags, and Ultralytics' names.
constexpr std::pair<std::string_view, std::string_view> flag_synonyms[] = {
    {"noshow", "dontshow"},  {"showdetails", "verbose"}, {"trace", "verbose"}, {"camera", "c"},
    {"nocolor", "nocolour"}, {"color", "colour"},        {"h", "help"},        {"conf", "thresh"},
    {"iou", "nms"},          {"imgsz", "size"}};

/// hank-ai's fork tells a model's files by their extensions, and so takes them in any order.
/// `places` are the names of a command's positional arguments. Moves the words for its leading
/// DATA, CFG and WEIGHTS to the front, and returns whether any moved. Where the extensions do not
/// tell, the words stay as they are; so does an OUTPUT, and whatever follows it.
bool put_files_in_order(std::span<const std::string> places, std::span<std::string> words) {
  std::vector<std::string> extensions;
  for (const std::string& place : places) {
    if (place != "DATA" && place != "CFG" && place != "WEIGHTS") break;
    extensions.push_back('.' + to_lower(place));
  }
  // Otherwise `partial tiny.cfg tiny.conv.29 new.weights` would write over its input.
  if (std::ranges::count(places, "OUTPUT") > 0) {
    words = words.first(std::min(words.size(), extensions.size()));
  }
  const auto is_data = [](const std::string& word) { return has_extension(word, ".data"); };
  if (std::ranges::count(places, "DATA") == 0 && std::ranges::any_of(words, is_data)) return false;

  std::vector<std::string> ordered(words.begin(), words.end());
  auto next = ordered.begin();
  for (const std::string& extension : extensions) {
    const auto found = std::find_if(next, ordered.end(), [&](const std::string& word) {
      return has_extension(word, extension);
    });
    // Weights also go by such names as tiny.conv.29 and tiny.backup.
    if (found == ordered.end() && extension == ".weights") break;
    if (found == ordered.end()) return false;
    std::rotate(next++, found, found + 1);
  }
  if (std::ranges::equal(ordered, words)) return false;
  std::ranges::move(ordered, words.begin());
  return true;
}

/// Whether the word can be neither a flag, a model nor an input.
bool is_stray(const std::string& word) {
  return !is_flag(word) && !is_present(portable_path(word)) && !media::is_video(word) &&
         !media::has_image_extension(word) && !has_model_extension(word) &&
         engine::find_in_catalogue(word) == nullptr;
}

std::string refuse_empty(const std::string& argument) {
  return argument.empty() ? "the argument is empty, as from a shell variable that is not set" : "";
}

/// As in hank-ai's fork, the file gets what stdout would. Errors stay in view.
void start_log(const std::string& path) {
  if (has_model_extension(path) || media::has_image_extension(path) ||
      media::has_video_extension(path)) {
    throw UsageError(fmt::format("--log would write over {}; give a name such as run.log", path));
  }
  add_output_to(portable_path(path));
}

void take_list(CLI::Option* option) {
  option->type_name("N,N")->delimiter(',')->allow_extra_args(false)->take_all();
}

}  // namespace

bool has_extension(std::string_view path, std::string_view extension) {
  return to_lower(path).ends_with(extension);
}

bool has_model_extension(std::string_view path) {
  return has_extension(path, ".data") || has_extension(path, ".cfg") ||
         has_extension(path, ".names") || has_extension(path, ".weights");
}

bool is_called_darknet() {
  return std::string_view(program_invocation_short_name) == "darknet";
}

std::string bare_name(std::string_view name) {
  std::string bare = to_lower(name);
  std::erase_if(bare, [](unsigned char letter) { return std::ispunct(letter) != 0; });
  return bare;
}

struct CommandLine::Parser : CLI::App {
  using CLI::App::App;

  /// Null if there is none of this name, however it is spelt.
  const CLI::Option* find_flag(std::string_view name) const {
    const std::string bare = bare_name(name);
    for (const CLI::Option* const option : get_options()) {
      if (std::ranges::count(option->get_lnames(), bare, bare_name) > 0) return option;
    }
    for (const auto& [synonym, meaning] : flag_synonyms) {
      if (synonym == bare) return find_flag(meaning);
    }
    return nullptr;
  }

  std::map<const CLI::Option*, std::vector<std::string>> choices;
  /// For each `optional_path`, the extensions by which its value is known.
  std::map<const CLI::Option*, std::vector<std::string>> value_extensions;
  std::set<const CLI::Option*> optional_choices;
  bool stops_at_parse = false;
};

CommandLine::CommandLine(std::string_view name, std::string_view summary, std::string_view example,
                         Origin origin, std::vector<std::string> arguments)
    : parser_(std::make_unique<Parser>(std::string(summary), fmt::format("gloam {}", name))),
      name_(name),
      origin_(origin),
      arguments_(std::move(arguments)) {
  parser_->footer(fmt::format("Every flag works as -flag and --flag.\n\nExample:\n  gloam {} {}",
                              name, example));
  parser_->set_help_flag("--help", "Print this help");
  parser_->option_defaults()->take_first();
}

CommandLine::~CommandLine() = default;

std::shared_ptr<CommandLine> CommandLine::declared_by(int (*command)(CommandLine&)) {
  auto line = std::make_shared<CommandLine>("", "", "", Origin::gloam, std::vector<std::string>());
  line->parser_->stops_at_parse = true;
  try {
    command(*line);
  } catch (const HelpShown&) {  // NOLINT(bugprone-empty-catch): that is how it stops.
  }
  return line;
}

FlagLookup CommandLine::flags_of(int (*command)(CommandLine&)) {
  return [line = declared_by(command)](std::string_view flag) {
    const CLI::Option* const option = line->parser_->find_flag(flag);
    if (option == nullptr) return FlagKind::unknown;
    if (line->parser_->value_extensions.contains(option)) return FlagKind::without_value;
    if (line->parser_->optional_choices.contains(option)) return FlagKind::without_value;
    return option->get_expected_min() > 0 ? FlagKind::with_value : FlagKind::without_value;
  };
}

Usage CommandLine::usage_of(int (*command)(CommandLine&)) {
  const std::shared_ptr<CommandLine> line = declared_by(command);
  Parser& parser = *line->parser_;
  Usage usage;
  for (const CLI::Option* const option : parser.get_options()) {
    if (option->get_lnames().empty()) {
      std::ranges::copy(parser.choices[option], std::back_inserter(usage.words));
    } else if (!option->get_group().empty()) {
      usage.flags.push_back(
          {option->get_lnames().front(), option->get_description(), parser.choices[option]});
    }
  }
  return usage;
}

void CommandLine::required(const std::string& name, std::string& value, const std::string& help) {
  parser_->add_option(name, value, help)->type_name("")->check(refuse_empty)->required();
}

void CommandLine::required(const std::string& name, std::string& value,
                           const std::vector<std::string>& words, const std::string& help) {
  CLI::Option* const option = parser_->add_option(name, value, help);
  parser_->choices[option->type_name("")->check(CLI::IsMember(words))->required()] = words;
}

void CommandLine::optional(const std::string& name, std::string& value, const std::string& help) {
  parser_->add_option(name, value, help)->type_name("")->check(refuse_empty);
}

void CommandLine::optional(const std::string& name, std::string& value,
                           const std::vector<std::string>& words, const std::string& help) {
  optional(name, value, help);
  parser_->choices[parser_->get_option(name)] = words;
}

void CommandLine::remaining(const std::string& name, std::vector<std::string>& values,
                            const std::string& help) {
  parser_->add_option(name, values, help)->type_name("")->check(refuse_empty)->take_all();
}

void CommandLine::model(const std::string& help, bool is_required, ModelTaker take) {
  take_model_ = std::move(take);
  parser_->add_option("MODEL", help)->type_name("")->required(is_required);
  parser_->add_option("--model,--weights", "The same as MODEL, but never taken for an input")
      ->type_name("MODEL")
      ->check(refuse_empty);
}

void CommandLine::flag(const std::string& names, bool& value, const std::string& help) {
  parser_->add_flag(dashed(names), value, help);
}

void CommandLine::path(const std::string& names, std::string& value, const std::string& help) {
  parser_->add_option(dashed(names), value, help)->type_name("PATH");
}

void CommandLine::optional_path(const std::string& names, std::string& value,
                                std::vector<std::string> extensions, const std::string& help) {
  CLI::Option* const option = parser_->add_option(dashed(names), value, help);
  parser_->value_extensions[option->type_name("[FILE]")] = std::move(extensions);
}

void CommandLine::text(const std::string& names, std::optional<std::string>& value,
                       const std::string& help) {
  const auto assign = [&value](const std::string& text) { value = text; };
  parser_->add_option_function<std::string>(dashed(names), assign, help)->type_name(text_type);
}

void CommandLine::positive(const std::string& names, float& value, const std::string& help) {
  const auto check = [](const std::string& text) {
    const double number = parse_number(text).value_or(0);
    if (number >= 1e-9 && number <= 1e9) return std::string();
    return fmt::format("'{}' is not a number from 1e-9 to 1e9, such as 0.7", excerpt(text));
  };
  parser_->add_option(dashed(names), value, help)
      ->type_name("X")
      ->check(check)
      ->default_str(fmt::format("{}", value));
}

void CommandLine::fraction(const std::string& names, float& value, const std::string& help) {
  const auto check = [](const std::string& text) {
    const std::optional<double> number = parse_number(text);
    if (number && *number >= 0 && *number <= 1) return std::string();
    return fmt::format("'{}' is not a number from 0 to 1, such as 0.25", excerpt(text));
  };
  parser_->add_option(dashed(names), value, help)
      ->type_name("X")
      ->check(check)
      ->default_str(value >= 0 ? fmt::format("{}", value) : "");
}

void CommandLine::count(const std::string& names, int& value, const std::string& help, int least) {
  count(names, [&value](int number) { value = number; }, help, least);
  if (value > 0) parser_->get_options().back()->default_str(std::to_string(value));
}

void CommandLine::count(const std::string& names, const std::function<void(int)>& take,
                        const std::string& help, int least) {
  const auto assign = [take, least,
                       name = dashed(split(names, ',').front())](const std::string& text) {
    const double number = parse_number(text).value_or(least - 1);
    if (number < least || number > 1e9 || number != std::floor(number)) {
      throw CLI::ValidationError(name,
                                 fmt::format("'{}' is not a count, such as 2", excerpt(text)));
    }
    take(static_cast<int>(number));
  };
  parser_->add_option_function<std::string>(dashed(names), assign, help)->type_name("N");
}

void CommandLine::size(const std::string& names, std::optional<Size>& value,
                       const std::string& help) {
  const auto assign = [&value, name = dashed(split(names, ',').front())](const std::string& text) {
    const std::string lowered = to_lower(text);
    const std::vector<std::string_view> sides = split(lowered, 'x');
    const auto side = [&](std::string_view digits) {
      const double number = parse_number(digits).value_or(0);
      if (sides.size() > 2 || number < 1 || number > 1e9 || number != std::floor(number)) {
        throw CLI::ValidationError(
            name, fmt::format("'{}' is not a width and height, such as 608x352", excerpt(text)));
      }
      return static_cast<int>(number);
    };
    value = {side(sides.front()), side(sides.back())};
  };
  parser_->add_option_function<std::string>(dashed(names), assign, help)->type_name("WxH");
}

void CommandLine::seed(const std::function<void(std::uint64_t)>& take, const std::string& help) {
  const auto assign = [take](const std::string& text) {
    std::uint64_t number = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, fault] = std::from_chars(text.data(), end, number);
    if (fault != std::errc() || stop != end) {
      throw CLI::ValidationError(
          "--seed", fmt::format("'{}' is not a whole number from 0 to 2^64 - 1", excerpt(text)));
    }
    take(number);
  };
  parser_->add_option_function<std::string>("--seed", assign, help)->type_name("N");
}

void CommandLine::list(const std::string& names, std::vector<int>& values,
                       const std::string& help) {
  take_list(parser_->add_option(dashed(names), values, help));
}

void CommandLine::list(const std::string& names, std::vector<float>& values,
                       const std::string& help) {
  take_list(parser_->add_option(dashed(names), values, help));
}

void CommandLine::choice(const std::string& names, const std::vector<std::string>& choices,
                         const std::function<void(std::size_t)>& choose, const std::string& help) {
  const auto assign = [=](const std::string& word) {
    choose(std::ranges::find(choices, word) - choices.begin());
  };
  parser_->add_option_function<std::string>(dashed(names), assign, help)
      ->type_name("")
      ->check(CLI::IsMember(choices));
  parser_->choices[parser_->get_options().back()] = choices;
}

void CommandLine::optional_choice(const std::string& names, const std::vector<std::string>& choices,
                                  const std::function<void(std::size_t)>& choose,
                                  const std::string& help) {
  choice(names, choices, choose, help);
  parser_->optional_choices.insert(parser_->get_options().back());
}

void CommandLine::flag(const std::string& names, const std::function<void()>& take,
                       const std::string& help) {
  parser_->add_flag_callback(dashed(names), take, help);
}

void CommandLine::ignored(const std::string& names, const std::string& help) {
  parser_->add_flag(dashed(names), help);
}

void CommandLine::unheeded(const std::string& name, const std::string& reason) {
  const auto refuse = [this, name, reason](const std::string&) {
    cannot_honour('-' + name, reason);
  };
  parser_->add_option_function<std::string>(dashed(name), refuse)->type_name("")->group("");
}

void CommandLine::cannot_honour(std::string_view flag, std::string_view reason) const {
  if (origin_ == Origin::gloam) throw UsageError(fmt::format("cannot use {}: {}", flag, reason));
  print_warning(fmt::format("ignoring {}: {}", flag, reason));
}

void CommandLine::refuse_beside(std::string_view name, std::string_view other) const {
  if (!has(name) || !has(other)) return;
  cannot_honour(fmt::format("--{}", name), fmt::format("--{} is given too", other));
}

bool CommandLine::has(std::string_view name) const {
  const CLI::Option* const option = parser_->find_flag(name);
  return option != nullptr && option->count() > 0;
}

void CommandLine::declare_global_flags() {
  flag("verbose", is_verbose_, "Say on stderr how this line and the model were understood");
  path("log", log_, "Add to this file what would go to stdout");
  // Darknet takes these with any command. Here they are for those that have no use for them.
  for (const char* const name : {"nogpu", "dont_show", "colour", "no_colour"}) {
    if (!parser_->find_flag(name)) parser_->add_flag(dashed(name))->group("");
  }
  if (!parser_->find_flag("i")) parser_->add_option("--i")->group("");
  // The other commands use one thread, which no limit is below.
  if (!parser_->find_flag("threads")) {
    count("threads", [](int) {}, "");
    parser_->get_options().back()->group("");
  }
}

std::string CommandLine::as_typed(const std::vector<std::string>& arguments) const {
  std::string command = "gloam " + name_;
  for (const std::string& argument : arguments) command += ' ' + shell_quoted(argument);
  return command;
}

/// `positions` are those of the arguments that are neither flags nor their values.
void CommandLine::order_files(std::vector<std::string>& arguments,
                              std::vector<std::size_t>& positions) const {
  std::vector<std::string> places;
  for (const CLI::Option* const option : parser_->get_options()) {
    if (option->get_positional()) places.push_back(option->get_name());
  }
  if (take_model_) {
    places.front() = "WEIGHTS";
    places.insert(places.begin(), "CFG");
  }
  std::erase_if(positions, [&](std::size_t position) {
    std::string& word = arguments[position];
    if (!has_extension(word, ".names") || !parser_->find_flag("names")) return false;
    word.insert(0, "--names=");
    return true;
  });
  std::vector<std::string> words;
  std::ranges::transform(positions, std::back_inserter(words),
                         [&](std::size_t position) { return arguments[position]; });
  // A model of one word needs no order.
  const auto is_weights = [](const std::string& word) { return has_extension(word, ".weights"); };
  if (take_model_ &&
      (std::ranges::none_of(words, is_weights) || engine::find_in_catalogue(words.front()))) {
    return;
  }
  if (!put_files_in_order(places, words)) return;
  for (std::size_t i = 0; i < words.size(); ++i) arguments[positions[i]] = words[i];
  print_note("Taking the files by their extensions, as: " + as_typed(arguments));
}

/// The model's words give way to one word at the front, which fills the place of MODEL.
std::vector<std::string> CommandLine::without_model(
    const std::vector<std::string>& arguments, const std::vector<std::size_t>& positions) const {
  std::vector<std::string> words;
  std::vector<std::string> flags;
  std::string given;
  const auto end_of_flags = std::ranges::find(arguments, "--");
  for (auto argument = arguments.begin(); argument != end_of_flags; ++argument) {
    const bool is_word = std::ranges::binary_search(
        positions, static_cast<std::size_t>(argument - arguments.begin()));
    (is_word ? words : flags).push_back(*argument);
    if (is_word || !given.empty()) continue;
    if (*argument == "--model" && argument + 1 != end_of_flags) given = argument[1];
    if (argument->starts_with("--model=")) given = argument->substr(argument->find('=') + 1);
  }
  if (end_of_flags != arguments.end()) words.insert(words.end(), end_of_flags + 1, arguments.end());

  if (std::ranges::count(words, "") > 0) throw UsageError(refuse_empty(""));
  const bool has_model = take_model_(given, words);
  if (has_model || !words.empty()) words.insert(words.begin(), "MODEL");
  // A flag that lacks its value must not get a word for one, so the words come first if they can.
  if (std::ranges::none_of(words, is_flag)) {
    flags.insert(flags.begin(), words.begin(), words.end());
  } else {
    flags.emplace_back("--");
    flags.insert(flags.end(), words.begin(), words.end());
  }
  return flags;
}

std::string CommandLine::explain_unknown(std::string_view name) const {
  std::vector<std::string_view> known;
  for (const CLI::Option* const option : parser_->get_options()) {
    const bool is_hidden = option->get_group().empty();
    if (!is_hidden) std::ranges::copy(option->get_lnames(), std::back_inserter(known));
  }
  const std::optional<std::string_view> meant = likely_meant(name, known);
  return fmt::format("{}`gloam {} --help` lists this command's flags",
                     meant ? fmt::format("did you mean --{}? ", *meant) : "", name_);
}

/// CLI11 knows only --flag, so every flag is spelt that way, and unknown ones are taken out.
std::vector<std::string> CommandLine::respelled(std::vector<std::size_t>& positions) const {
  std::vector<std::string> result;
  for (auto argument = arguments_.begin(); argument != arguments_.end(); ++argument) {
    if (*argument == "--") {
      result.insert(result.end(), argument, arguments_.end());
      break;
    }
    if (!is_flag(*argument)) {
      if ((argument->starts_with("–") || argument->starts_with("—")) && !is_present(*argument)) {
        throw UsageError(fmt::format(
            "{} starts with a typographic dash, as from a web page; type a plain -", *argument));
      }
      // CLI11 would read a folder called [2024] as a list.
      const bool is_bracketed = argument->starts_with('[') && argument->ends_with(']');
      positions.push_back(result.size());
      result.push_back(is_bracketed ? "./" + *argument : *argument);
      continue;
    }
    const std::size_t equals = std::min(argument->find('='), argument->size());
    const std::string name =
        argument->substr(0, equals).substr(argument->starts_with("--") ? 2 : 1);
    const CLI::Option* const option = parser_->find_flag(name);
    const bool has_next = equals == argument->size() && argument + 1 != arguments_.end();
    if (option) {
      result.push_back("--" + option->get_lnames().front() + argument->substr(equals));
      if (const auto file = parser_->value_extensions.find(option);
          file != parser_->value_extensions.end()) {
        const auto names_file = [&](const std::string& extension) {
          return has_next && (argument[1] == "-" ||
                              (!is_flag(argument[1]) && has_extension(argument[1], extension)));
        };
        if (equals + 1 == argument->size()) throw UsageError(*argument + " needs a file's name");
        if (equals < argument->size()) continue;
        const bool has_file = std::ranges::any_of(file->second, names_file);
        if (!has_file && has_next && origin_ == Origin::gloam && is_stray(argument[1])) {
          throw UsageError(fmt::format("there is no input called {0}; to write to it, give {1}={0}",
                                       shell_quoted(argument[1]), *argument));
        }
        result.back() += '=';
        result.back() += has_file ? *++argument : "-";
      } else if (parser_->optional_choices.contains(option)) {
        if (equals < argument->size()) continue;
        const std::vector<std::string>& choices = parser_->choices.at(option);
        const bool has_choice = has_next && std::ranges::count(choices, to_lower(argument[1])) > 0;
        if (has_choice && is_present(argument[1])) {
          throw UsageError(fmt::format(
              "{0} is both a value of {1} and an input; write {1}={0}, or for the input ./{0}",
              argument[1], *argument));
        }
        result.back() += '=' + (has_choice ? to_lower(*++argument) : choices.front());
      } else if (has_next && option->get_expected_min() > 0) {
        if (is_flag(argument[1]) && option->get_type_name() != text_type) {
          throw UsageError(fmt::format("{} needs a value", *argument));
        }
        result.push_back(*++argument);
      }
      continue;
    }
    std::string ignored = *argument;
    if (has_next && !is_flag(argument[1]) &&
        (parse_number(argument[1]) ||
         std::ranges::count(flags_with_text_values, bare_name(name)) > 0)) {
      ignored += " " + *++argument;
    }
    cannot_honour("the unknown flag " + excerpt(ignored), explain_unknown(name));
  }
  return result;
}

void CommandLine::parse() {
  declare_global_flags();
  if (parser_->stops_at_parse) throw HelpShown{};
  std::vector<std::size_t> positions;
  std::vector<std::string> arguments = respelled(positions);
  order_files(arguments, positions);
  std::vector<std::string> reversed = take_model_ ? without_model(arguments, positions) : arguments;
  std::ranges::reverse(reversed);
  try {
    parser_->parse(reversed);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", parser_->help());
    throw HelpShown{};
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see `gloam {} --help`", error.what(), name_));
  }
  for (const CLI::Option* const option : parser_->get_options()) {
    const std::vector<std::string>& values = option->results();
    if (option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeFirst &&
        std::ranges::adjacent_find(values, std::not_equal_to()) != values.end()) {
      cannot_honour("the second --" + option->get_single_name(),
                    fmt::format("it is already given, as {}", excerpt(values.front())));
    }
  }
  for (const std::function<void()>& check : checks_) check();
  if (is_verbose_) print_note(fmt::format("{} runs: {}", version_line(), as_typed(arguments)));
  if (!log_.empty()) start_log(log_);
}

}  // namespace gloam::cli
