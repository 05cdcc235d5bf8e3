#include "cli/command_line.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "cli/console.h"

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
    {"chart", "precision", "gpus", "http_post_host", "input", "json_file_output", "layers", "log",
     "names", "out", "out_filename", "output", "prefix", "size", "truth"});

std::string refuse_empty(const std::string& argument) {
  return argument.empty() ? "the argument is empty, as from a shell variable that is not set" : "";
}

std::string shell_quoted(const std::string& argument) {
  if (argument.find_first_of(" \t\"'\\$`&|;<>()*?[]#~!{}") == std::string::npos) return argument;
  return fmt::format("'{}'", CLI::detail::find_and_replace(argument, "'", "'\\''"));
}

}  // namespace

struct CommandLine::Parser : CLI::App {
  using CLI::App::App;
};

CommandLine::CommandLine(std::string_view name, std::string_view summary, std::string_view example,
                         std::vector<std::string> arguments)
    : parser_(std::make_unique<Parser>(std::string(summary), fmt::format("gloam {}", name))),
      name_(name),
      arguments_(std::move(arguments)) {
  parser_->footer(fmt::format("Every flag works as -flag and --flag.\n\nExample:\n  gloam {} {}",
                              name, example));
  parser_->option_defaults()->take_first();
}

CommandLine::~CommandLine() = default;

void CommandLine::required(const std::string& name, std::string& value, const std::string& help) {
  parser_->add_option(name, value, help)->type_name("")->check(refuse_empty)->required();
}

void CommandLine::optional(const std::string& name, std::string& value, const std::string& help) {
  parser_->add_option(name, value, help)->type_name("")->check(refuse_empty);
}

void CommandLine::remaining(const std::string& name, std::vector<std::string>& values,
                            const std::string& help) {
  parser_->add_option(name, values, help)->type_name("")->check(refuse_empty)->take_all();
}

void CommandLine::flag(const std::string& names, bool& value, const std::string& help) {
  parser_->add_flag(dashed(names), value, help);
}

void CommandLine::path(const std::string& names, std::string& value, const std::string& help) {
  parser_->add_option(dashed(names), value, help)->type_name("PATH");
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
  const auto assign = [&value, name = dashed(names)](const std::string& text) {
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
  parser_->add_option(dashed(names), values, help)
      ->type_name("N,N")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->take_all();
}

void CommandLine::choice(const std::string& names, const std::vector<std::string>& choices,
                         const std::function<void(std::size_t)>& choose, const std::string& help) {
  const auto assign = [=](const std::string& word) {
    choose(std::ranges::find(choices, word) - choices.begin());
  };
  parser_->add_option_function<std::string>(dashed(names), assign, help)
      ->type_name("")
      ->check(CLI::IsMember(choices));
}

void CommandLine::flag(const std::string& names, const std::function<void()>& take,
                       const std::string& help) {
  parser_->add_flag_callback(dashed(names), take, help);
}

void CommandLine::ignored(const std::string& names, const std::string& help) {
  parser_->add_flag(dashed(names), help);
}

void CommandLine::unheeded(const std::string& name, const std::string& reason) {
  const auto warn = [=](const std::string&) {
    print_warning(fmt::format("ignoring -{}: {}", name, reason));
  };
  parser_->add_option_function<std::string>(dashed(name), warn)->type_name("")->group("");
}

void CommandLine::refused(const std::string& names, const std::string& reason) {
  const auto refuse = [=] { throw CLI::ValidationError(dashed(names), reason); };
  parser_->add_flag_callback(dashed(names), refuse)->group("");
}

/// CLI11 knows only --flag, so every flag is spelt that way, and unknown ones are taken out.
std::vector<std::string> CommandLine::respelled() const {
  std::vector<std::string> result;
  for (auto argument = arguments_.begin(); argument != arguments_.end(); ++argument) {
    if (*argument == "--") {
      result.insert(result.end(), argument, arguments_.end());
      break;
    }
    if (!is_flag(*argument)) {
      // CLI11 would read a folder called [2024] as a list.
      const bool is_bracketed = argument->starts_with('[') && argument->ends_with(']');
      result.push_back(is_bracketed ? "./" + *argument : *argument);
      continue;
    }
    const std::size_t equals = std::min(argument->find('='), argument->size());
    std::string name = argument->substr(0, equals).substr(argument->starts_with("--") ? 2 : 1);
    std::ranges::replace(name, '-', '_');
    if (name == "h") name = "help";

    const CLI::Option* const option = parser_->get_option_no_throw("--" + name);
    const bool has_next = equals == argument->size() && argument + 1 != arguments_.end();
    if (option) {
      result.push_back("--" + name + argument->substr(equals));
      if (has_next && option->get_expected_min() > 0) {
        if (is_flag(argument[1]) && option->get_type_name() != text_type) {
          throw UsageError(fmt::format("{} needs a value", *argument));
        }
        result.push_back(*++argument);
      }
      continue;
    }
    std::vector<std::string_view> known;
    for (const CLI::Option* const other : parser_->get_options()) {
      const bool is_refused = other->get_group().empty();
      if (!is_refused) std::ranges::copy(other->get_lnames(), std::back_inserter(known));
    }
    std::string ignored = *argument;
    if (has_next && !is_flag(argument[1]) &&
        (parse_number(argument[1]) || std::ranges::count(flags_with_text_values, name) > 0)) {
      ignored += " " + *++argument;
    }
    print_warning(fmt::format("ignoring the unknown flag {}; the nearest is --{}", excerpt(ignored),
                              nearest(name, known)));
  }
  return result;
}

void CommandLine::parse() {
  std::vector<std::string> reversed = respelled();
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
      print_warning(fmt::format("{} is given again; as in Darknet, the first value, {}, is used",
                                option->get_name(), excerpt(values.front())));
    }
  }
}

void CommandLine::refuse_swapped(const std::string& one, std::string_view its_ending,
                                 const std::string& other, std::string_view others_ending) const {
  if (!to_lower(one).ends_with(its_ending) || !to_lower(other).ends_with(others_ending)) return;
  std::string command = "gloam " + name_;
  for (const std::string& argument : arguments_) {
    command += ' ';
    command += shell_quoted(argument == one ? other : argument == other ? one : argument);
  }
  throw UsageError(
      fmt::format("{} and {} are in each other's places; run: {}", one, other, command));
}

}  // namespace gloam::cli
