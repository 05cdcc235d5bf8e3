#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/cli/command_line.h"

namespace gloam::cli {

struct Command {
  std::string_view name;  ///< One word or two.
  std::string_view summary;
  std::string_view example;  ///< Its arguments alone.
  int (*run)(CommandLine&);
};

/// Commands that the help lists under one heading.
struct CommandGroup {
  Origin origin;
  std::string_view title;
  std::span<const Command> commands;
  bool lists_only_names = false;
};

std::span<const CommandGroup> command_groups();
std::vector<Command> all_commands();

/// `detect` and `classify` are Darknet's when the program has its name.
Origin origin_of(const Command& command);

/// However it is spelt, or by its alias.
std::optional<Command> find_command(std::string_view name);

/// Whether `word` is one of `words`, which have spaces between them.
bool is_among(std::string_view word, std::string_view words);

/// The commands of Darknet's forks that gloam does not have.
std::vector<std::string_view> experiments();

/// "gloam 0.1.0".
std::string version_line();

/// That line, the SIMD target, and for each module whether it loads or why not.
void print_version();

// Each command declares its arguments, parses them, and returns the exit status.

int detect(CommandLine& line);
int detector_test(CommandLine& line);
int classify(CommandLine& line);
int classifier_predict(CommandLine& line);
int detector_demo(CommandLine& line);
int yolo_demo(CommandLine& line);
int coco_demo(CommandLine& line);
int classifier_demo(CommandLine& line);
int classifier_train(CommandLine& line);
int classifier_valid(CommandLine& line);
int rnn_train(CommandLine& line);
int rnn_generate(CommandLine& line);
int rnn_valid(CommandLine& line);
int detector_train(CommandLine& line);
int detector_map(CommandLine& line);
int detector_valid(CommandLine& line);
int detector_valid2(CommandLine& line);
int detector_recall(CommandLine& line);
int detector_calc_anchors(CommandLine& line);
int train_project(CommandLine& line);
int init(CommandLine& line);
int check_files(CommandLine& line);
int val(CommandLine& line);
int partial(CommandLine& line);
int export_onnx(CommandLine& line);
int convert(CommandLine& line);
int info(CommandLine& line);
int forward(CommandLine& line);
int step(CommandLine& line);
int bench(CommandLine& line);
int gradcheck(CommandLine& line);
int explain_layer(CommandLine& line);
int trace(CommandLine& line);
int compare(CommandLine& line);
int visualize(CommandLine& line);
int models(CommandLine& line);
int devices(CommandLine& line);
int completion(CommandLine& line);
int classifier_valid10(CommandLine& line);
int classifier_validmulti(CommandLine& line);
int classifier_validcrop(CommandLine& line);
int classifier_validfull(CommandLine& line);
int classifier_label(CommandLine& line);
int classifier_test(CommandLine& line);
int yolo_test(CommandLine& line);
int yolo_train(CommandLine& line);
int yolo_valid(CommandLine& line);
int yolo_recall(CommandLine& line);
int coco_test(CommandLine& line);
int coco_train(CommandLine& line);
int coco_valid(CommandLine& line);
int coco_recall(CommandLine& line);
int denormalize(CommandLine& line);
int reset(CommandLine& line);
int normalize(CommandLine& line);
int rgbgr(CommandLine& line);
int rescale(CommandLine& line);
int average(CommandLine& line);
int ops(CommandLine& line);
int speed(CommandLine& line);

}  // namespace gloam::cli
