#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/image.h"

namespace gloam::cli {

struct UsageError : Error {
  using Error::Error;
};

/// Thrown to end the program once --help has been answered.
struct HelpShown {};

struct Flag {
  std::string name;  ///< Without dashes.
  std::string help;
  std::vector<std::string> choices;
};

/// What a command takes, besides files.
struct Usage {
  std::vector<Flag> flags;
  std::vector<std::string> words;
};

enum class FlagKind { unknown, without_value, with_value };
/// For a flag of any spelling.
using FlagLookup = std::function<FlagKind(std::string_view flag)>;

/// Only the letters and digits of a flag or command, in lower case: what hank-ai's fork compares.
std::string bare_name(std::string_view name);

/// In any letter case.
bool has_extension(std::string_view path, std::string_view extension);

/// Whether the name ends in .data, .cfg, .names or .weights.
bool has_model_extension(std::string_view path);

/// Whose command it is. A flag that gloam's own cannot honour is an error. Darknet's only warn,
/// because scripts pass them the flags of other forks.
enum class Origin { gloam, darknet };

/// Whether the program was started by Darknet's name, through a link.
bool is_called_darknet();

/// One command's arguments. A flag may have one dash or two, any letter case and any punctuation,
/// and may come anywhere. The arguments called DATA, CFG, WEIGHTS and MODEL may come in any order.
///
/// Each declaration binds a variable, which `parse` fills and whose value until then is the
/// default.
class CommandLine {
 public:
  CommandLine(std::string_view name, std::string_view summary, std::string_view example,
              Origin origin, std::vector<std::string> arguments);
  ~CommandLine();

  /// These two run the command only as far as its `parse`.
  static Usage usage_of(int (*command)(CommandLine&));
  static FlagLookup flags_of(int (*command)(CommandLine&));

  void required(const std::string& name, std::string& value, const std::string& help);
  void required(const std::string& name, std::string& value, const std::vector<std::string>& words,
                const std::string& help);
  void optional(const std::string& name, std::string& value, const std::string& help);
  /// It may be any word. The shell's completion offers these.
  void optional(const std::string& name, std::string& value, const std::vector<std::string>& words,
                const std::string& help);
  void remaining(const std::string& name, std::vector<std::string>& values,
                 const std::string& help);

  /// Declares MODEL and --model. Before the other positional arguments get their words, `take` is
  /// given the flag's value, if any, and removes the model's words. It says whether there is one.
  using ModelTaker = std::function<bool(const std::string& given, std::vector<std::string>& words)>;
  void model(const std::string& help, bool is_required, ModelTaker take);

  /// `names` has the flag's name without dashes, and any aliases after commas.
  void flag(const std::string& names, bool& value, const std::string& help);
  void flag(const std::string& names, const std::function<void()>& take, const std::string& help);
  void path(const std::string& names, std::string& value, const std::string& help);
  /// A flag that sends something to stdout, for which `value` is "-", or else to a file. It takes
  /// the next word only if that has one of the `extensions`, since it may be an input.
  void optional_path(const std::string& names, std::string& value,
                     std::vector<std::string> extensions, const std::string& help);
  /// It takes the next word, even one that starts with a dash.
  void text(const std::string& names, std::optional<std::string>& value, const std::string& help);
  void positive(const std::string& names, float& value, const std::string& help);
  void fraction(const std::string& names, float& value, const std::string& help);
  void count(const std::string& names, int& value, const std::string& help, int least = 0);
  void size(const std::string& names, std::optional<Size>& value, const std::string& help);
  void count(const std::string& names, const std::function<void(int)>& take,
             const std::string& help, int least = 0);
  void seed(const std::function<void(std::uint64_t)>& take, const std::string& help);
  void list(const std::string& names, std::vector<int>& values, const std::string& help);
  void list(const std::string& names, std::vector<float>& values, const std::string& help);
  void choice(const std::string& names, const std::vector<std::string>& choices,
              const std::function<void(std::size_t index)>& choose, const std::string& help);

  /// A flag that takes the next word only if that is one of the choices. Alone it means the first.
  void optional_choice(const std::string& names, const std::vector<std::string>& choices,
                       const std::function<void(std::size_t index)>& choose,
                       const std::string& help);

  /// A flag of Darknet's that changes nothing here.
  void ignored(const std::string& names, const std::string& help);
  /// One with a value, which the user should be told has no effect.
  void unheeded(const std::string& name, const std::string& reason);

  /// For a check that needs several flags.
  void after_parsing(std::function<void()> check) { checks_.push_back(std::move(check)); }

  /// Adds the flags that every command has. Throws UsageError or HelpShown.
  void parse();

  /// Throws UsageError, or for one of Darknet's commands warns.
  void cannot_honour(std::string_view flag, std::string_view reason) const;

  /// `cannot_honour` for the first flag, if the line has both.
  void refuse_beside(std::string_view name, std::string_view other) const;

  /// Whether the line has this flag.
  bool has(std::string_view name) const;
  Origin origin() const { return origin_; }
  bool is_verbose() const { return is_verbose_; }

 private:
  static std::shared_ptr<CommandLine> declared_by(int (*command)(CommandLine&));
  void declare_global_flags();
  std::vector<std::string> respelled(std::vector<std::size_t>& positions) const;
  std::string explain_unknown(std::string_view name) const;
  void order_files(std::vector<std::string>& arguments, std::vector<std::size_t>& positions) const;
  std::vector<std::string> without_model(const std::vector<std::string>& arguments,
                                         const std::vector<std::size_t>& positions) const;
  std::string as_typed(const std::vector<std::string>& arguments) const;

  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::string name_;
  Origin origin_;
  std::vector<std::string> arguments_;
  std::vector<std::function<void()>> checks_;
  ModelTaker take_model_;
  bool is_verbose_ = false;
  std::string log_;
};

}  // namespace gloam::cli
