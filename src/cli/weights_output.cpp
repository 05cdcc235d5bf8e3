#include "cli/weights_output.h"

#include "base/file.h"
#include "cli/console.h"
#include "cli/file_order.h"
#include "cli/model_arguments.h"
#include "darknet/weights_writer.h"

namespace gloam::cli {

WeightsOutput::WeightsOutput(CommandLine& line) {
  line.required("OUTPUT", path_, "The file to write");
  declare_dialect(line, dialect_);
  declare_run_options(line, unused_);
}

void WeightsOutput::refuse_to_replace(const std::vector<std::string>& inputs) const {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (!std::filesystem::equivalent(portable_path(input), portable_path(path_), absent)) continue;
    throw UsageError(fmt::format("{} is an input; give another name as OUTPUT", path_));
  }
  if (has_model_extension(path_) && !has_extension(path_, ".weights")) {
    throw UsageError(
        fmt::format("OUTPUT is {}, but gets weights; give a name such as new.weights", path_));
  }
}

void WeightsOutput::save(const darknet::Model& model) const {
  Warnings warnings(print_warning);
  print_note("Saving weights to " + path_);
  write_weights(portable_path(path_), model, model.parameters.span(), model.seen, warnings);
  warnings.summarize();
}

}  // namespace gloam::cli
