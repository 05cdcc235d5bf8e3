#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <new>
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace gloam::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view example;
  int (*run)(CommandLine&);
};

constexpr Command commands[] = {
    {"detect", "Find objects in images, and draw them",
     "yolov4-tiny.cfg yolov4-tiny.weights dog.jpg photos/", detect},
    {"classify", "Name what images show", "darknet19.cfg darknet19.weights dog.jpg --top 3",
     classify},
    {"detector test", "Detect as Darknet does, with a .data file",
     "coco.data yolov4-tiny.cfg yolov4-tiny.weights -ext_output -out result.json < list.txt",
     detector_test},
    {"classifier predict", "Classify as Darknet does, with a .data file",
     "imagenet1k.data darknet19.cfg darknet19.weights dog.jpg", classifier_predict},
    {"classifier train", "Train a classifier on images whose paths name their class",
     "pets.data pets.cfg -topk", classifier_train},
    {"classifier valid", "Measure a classifier's top-1 and top-k accuracy",
     "pets.data pets.cfg backup/pets_final.weights", classifier_valid},
    {"rnn train", "Train a character RNN on a text", "rnn.cfg -file shakespeare.txt", rnn_train},
    {"rnn generate", "Write text with a character RNN",
     "rnn.cfg rnn_final.weights -seed ROMEO: -len 500 -temp 0.7", rnn_generate},
    {"rnn valid", "Measure a character RNN's perplexity on stdin",
     "rnn.cfg rnn_final.weights < valid.txt", rnn_valid},
    {"detector train", "Train a detector on labelled images",
     "obj.data obj.cfg yolov4-tiny.conv.29 -map", detector_train},
    {"detector map", "Measure how well a detector does on labelled images",
     "obj.data obj.cfg backup/obj_best.weights --report report", detector_map},
    {"detector valid", "Write a detector's results for COCO's or VOC's own scorer",
     "coco.data yolov4-tiny.cfg yolov4-tiny.weights -out tiny", detector_valid},
    {"detector valid2", "The same, averaged with each image's mirror",
     "voc.data yolov2-voc.cfg yolov2-voc.weights", detector_valid2},
    {"detector recall", "Measure how many objects get a box, of whatever class",
     "obj.data obj.cfg backup/obj_best.weights", detector_recall},
    {"detector calc_anchors", "Find the anchors that suit a data set's boxes",
     "obj.data -num_of_clusters 6 -width 416 -height 416", detector_calc_anchors},
    {"partial", "Save a model's first layers, for another to start from",
     "yolov4-tiny.cfg yolov4-tiny.weights yolov4-tiny.conv.29 29", partial},
    {"info", "Show a cfg's layers, parameters, FLOPs and memory", "yolov4-tiny.cfg", info},
    {"forward", "Run a tensor through a network, and save layers' outputs",
     "tiny.cfg tiny.weights --input input.npy --layers 3,7 --output results", forward},
    {"step", "Train on one batch of tensors, and save the weights",
     "tiny.cfg tiny.weights --input input.npy --truth truth.npy --steps 2 --output new.weights",
     step},
    {"bench", "Time a network, as a whole or layer by layer",
     "yolov4-tiny.cfg yolov4-tiny.weights --threads 2 --profile", bench},
    {"trace", "Show what flows through each layer, and where a NaN begins",
     "yolov4-tiny.cfg yolov4-tiny.weights dog.jpg --backward --truth dog.txt", trace},
    {"gradcheck", "Check a network's gradients against finite differences",
     "yolov4-tiny.cfg --layers 0,29", gradcheck},
    {"compare", "Compare two back ends layer by layer, forward and backward",
     "yolov4-tiny.cfg yolov4-tiny.weights --backend cpu --against reference", compare},
    {"visualize", "Draw a layer's filters or feature maps, or what each head trains on",
     "yolov4-tiny.cfg yolov4-tiny.weights dog.jpg --labels dog.txt", visualize},
    {"devices", "List what gloam can run on, or say why there is no GPU", "", devices},
};

using Arguments = std::vector<std::string>;

void print_usage(std::FILE* stream) {
  fmt::print(stream,
             "gloam runs Darknet models.\n\nUsage: gloam COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const Command& command : commands) {
    fmt::print(stream, "  {:<23}{}\n", command.name, command.summary);
  }
  fmt::print(stream,
             "\n`gloam COMMAND --help` describes one. Every flag works as -flag and --flag.\n\n"
             "Example:\n  gloam {} {}\n",
             commands[0].name, commands[0].example);
}

/// The first argument that is neither a flag nor a flag's value. Darknet takes flags anywhere.
Arguments::iterator first_word(Arguments& arguments) {
  const auto is_command_word = [](const std::string& word) {
    return std::ranges::any_of(commands, [&](const Command& command) {
      return std::ranges::count(split(command.name, ' '), word) > 0;
    });
  };
  bool may_be_value = false;
  return std::ranges::find_if(arguments, [&](const std::string& argument) {
    const bool follows_flag = std::exchange(may_be_value, argument.starts_with('-'));
    return !may_be_value && (!follows_flag || is_command_word(argument));
  });
}

/// Removes the command's one or two words from the arguments, and returns them.
std::string take_command_name(Arguments& arguments) {
  std::string name;
  const auto is_unfinished = [&](const Command& command) {
    return command.name.starts_with(name + ' ');
  };
  while (name.empty() || std::ranges::any_of(commands, is_unfinished)) {
    const auto word = first_word(arguments);
    if (word == arguments.end()) break;
    name += (name.empty() ? "" : " ") + *word;
    arguments.erase(word);
  }
  return name;
}

bool has_flag(const Arguments& arguments, const std::string& name) {
  return std::ranges::count(arguments, "-" + name) + std::ranges::count(arguments, "--" + name) > 0;
}

/// Otherwise the first file to be opened would take a closed stream's number, and get its text.
/// Read-only, so that writing to a closed stdout still fails.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int run(Arguments arguments) {
  std::string name = take_command_name(arguments);
  if (name == "help") {
    name = take_command_name(arguments);
    arguments.emplace_back("--help");
  }
  const auto* const command = std::ranges::find(commands, name, &Command::name);
  if (command != std::end(commands)) {
    CommandLine line(command->name, command->summary, command->example, std::move(arguments));
    return command->run(line);
  }

  if (name == "version" || has_flag(arguments, "version")) {
    fmt::print("gloam {}\n", GLOAM_VERSION);
    return 0;
  }
  if (has_flag(arguments, "help") || has_flag(arguments, "h")) {
    print_usage(stdout);
    return 0;
  }
  if (name.empty()) {
    print_usage(stderr);
    return usage_status;
  }
  std::vector<std::string_view> names;
  for (const Command& known : commands) {
    if (known.name.starts_with(name.substr(0, name.find(' ')) + ' ')) names.push_back(known.name);
  }
  if (names.empty()) std::ranges::transform(commands, std::back_inserter(names), &Command::name);
  throw UsageError(
      fmt::format("there is no command '{}'; the nearest is '{}', and `gloam --help` lists all",
                  excerpt(name), nearest(name, names)));
}

}  // namespace
}  // namespace gloam::cli

int main(int argc, char** argv) {
  using namespace gloam::cli;
  occupy_closed_streams();
  try {
    const int status = run({argv + 1, argv + argc});
    flush_output();
    return status;
  } catch (const HelpShown&) {
    return 0;
  } catch (const UsageError& error) {
    print_error(error.what());
    return usage_status;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return failure_status;
}
