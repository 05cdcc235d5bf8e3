#include "frontends/cli/debug_arguments.h"

#include "core/base/file.h"
#include "frontends/cli/console.h"

namespace gloam::cli {

DebugArguments::DebugArguments(CommandLine& line, const Form& form)
    : choice_(line, engine::WeightsNeed::optional,
              form.side ? "random weights" : "the weights that training starts from"),
      default_batch_(form.batch),
      options_{.uses_random_weights = form.side.has_value(), .side = form.side} {
  if (form.side) {
    line.size("size", size_,
              fmt::format("The network's input (default: about {0}x{0}, if it can be that small)",
                          *form.side));
  } else {
    line.optional("INPUT", input_, "An image or a .npy file");
    declare_size(line, size_);
  }
  if (form.takes_input) {
    line.path("input", named_input_,
              form.side ? "An image or a .npy file (default: noise)" : "The same as INPUT");
    line.flag(
        "letter_box", [this] { options_.fit = Fit::letterbox; },
        "Keep the image's shape, and pad it");
  }
  line.count("batch", options_.batch,
             form.batch > 0 ? fmt::format("Samples or sequences (default: {})", form.batch)
                            : "Samples or sequences (default: 3; 8 of vectors; 1 of an image)",
             1);
  line.count("steps", options_.steps, "Time steps of a recurrent network (default: 4)", 1);
  line.seed([this](std::uint64_t seed) { options_.seed = seed; }, "For all that is random");
  declare_dialect(line, dialect_);
  declare_onnx_options(line, onnx_, form.takes_input);
  line.after_parsing([this] {
    if (!input_.empty() && !named_input_.empty()) {
      throw UsageError(fmt::format("{} and {} are both inputs; give one", input_, named_input_));
    }
    if (input_.empty()) input_ = named_input_;
  });
}

void DebugArguments::take_input_from(const std::filesystem::path& folder) {
  options_.uses_random_weights = false;
  if (!input_.empty()) return;
  input_ = folder / "input.npy";
  if (std::error_code ignored; std::filesystem::exists(input_, ignored)) return;
  throw UsageError(fmt::format(
      "there is no {}; save the network's input there, or give it with --input", input_));
}

SharedModel DebugArguments::load_model() {
  if (debug::is_npy_path(input_) && (options_.batch > 0 || options_.steps > 0)) {
    throw UsageError(fmt::format(
        "the shape of {} gives the batch and the steps; leave out --batch and --steps", input_));
  }
  if (options_.batch == 0) options_.batch = default_batch_;
  if (size_) options_.side.reset();
  options_.input = portable_path(input_);
  files_ = choice_.find();
  engine::LoadSettings settings = tensor_settings(dialect_, size_);
  settings.onnx = onnx_;
  if (!input_.empty() && !debug::is_npy_path(input_)) settings.use = engine::Use::tracing;
  return files_.weights.empty() ? engine::load_structure(files_.cfg, settings)
                                : engine::load_model(files_, settings);
}

debug::Debugger DebugArguments::load() {
  SharedModel model = load_model();
  return {std::move(model), options_, print_warning};
}

std::string DebugArguments::describe(const debug::Debugger& debugger) const {
  const Shape shape = debugger.input_shape();
  const std::string steps =
      debugger.steps() > 1 ? fmt::format("{} steps of ", debugger.steps()) : "";
  const std::string no_weights =
      options_.uses_random_weights ? "random weights" : "starting weights";
  return fmt::format("{}{} x {} from {}, with {}", steps, shape.n, to_string(shape),
                     input_.empty() ? "noise" : input_,
                     files_.weights.empty() ? no_weights : files_.weights.string());
}

}  // namespace gloam::cli
