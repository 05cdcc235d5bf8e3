#include "frontends/cli/model_arguments.h"

#include "core/base/file.h"
#include "core/base/text.h"
#include "darknet/data_files.h"
#include "engine/devices.h"
#include "frontends/cli/command_line.h"
#include "frontends/cli/console.h"
#include "onnx/reader.h"

namespace gloam::cli {
namespace {

/// Where the cfg says how many classes there are.
Location classes_location(const darknet::Model& model) {
  const Network& network = model.network;
  if (network.heads.empty()) return network.layers.back().where;
  return model.cfg.layers[network.heads.back().layer].where("classes");
}

/// The names of the .data file that Darknet's `detect` or `classify` reads, if their count fits.
std::filesystem::path darknets_names(int classes, bool classifies, Diagnostics& warnings) {
  const char* const data_path = classifies ? "cfg/imagenet1k.data" : "cfg/coco.data";
  if (!is_present(data_path)) return {};
  const darknet::Section data = darknet::read_data_file(data_path, warnings);
  if (data.integer("classes", 0) != classes) return {};
  std::filesystem::path names = darknet::names_file(data, classifies);
  print_note(fmt::format("Taking the class names from {}, as {} says", names.string(), data_path));
  return names;
}

void describe_run(const ModelSpec& model, const RunOptions& run) {
  const Network& network = model.network;
  const darknet::DialectChoice& fork = engine::darknet_model(model).conventions.fork;
  print_note(fmt::format("Network: {} layers, {} parameters, {} classes, an input of {}",
                         network.layers.size(), network.parameter_count, network.classes(),
                         to_string(network.input_shape())));
  print_note(fmt::format("Dialect: {}{}", darknet::name_of(fork.dialect),
                         fork.is_explicit ? "" : ", because " + fork.reason));
  if (!model.classes.file.empty()) print_note("Names: " + model.classes.file.string());
  print_note(fmt::format("Back end: {}, {} thread(s)", engine::backend_name(run),
                         engine::thread_count(run.threads)));
}

}  // namespace

void declare_dialect(CommandLine& line, Dialect& dialect) {
  line.choice(
      "dialect", {"alexeyab", "pjreddie"},
      [&dialect](std::size_t index) {
        dialect = index == 0 ? Dialect::alexeyab : Dialect::pjreddie;
      },
      "The fork of Darknet to follow (default: told from the files)");
}

void declare_size(CommandLine& line, std::optional<Size>& size) {
  line.size("size,imgsz", size,
            "The network's input, such as 640 or 608x352, in place of the cfg's");
}

void declare_onnx_options(CommandLine& line, OnnxOptions& options, bool takes_images) {
  if (takes_images) {
    line.choice(
        "preprocessing", onnx::preprocessing_names(),
        [&options](std::size_t index) {
          options.preprocessing = onnx::preprocessing_names()[index];
        },
        "How images are prepared, for an ONNX file that does not say");
  }
  line.list("anchors", options.anchors,
            "Widths and heights, for an ONNX file that decodes no boxes");
}

void declare_loading(CommandLine& line, engine::LoadSettings& settings) {
  declare_dialect(line, settings.dialect);
  declare_size(line, settings.size);
  declare_onnx_options(line, settings.onnx, settings.use != engine::Use::tensors);
}

std::vector<std::string> backend_names() {
  return {"cpu", "reference", "cuda", "cuda-host"};
}

std::optional<Backend> backend_called(std::string_view name) {
  constexpr Backend backends[] = {Backend::cpu, Backend::reference, Backend::cuda,
                                  Backend::cuda_host};
  const std::vector<std::string> names = backend_names();
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(backends[found - names.begin()]);
}

void declare_backend(CommandLine& line, const std::string& name, Backend& backend,
                     const std::string& help) {
  line.choice(
      name, backend_names(),
      [&backend](std::size_t index) { backend = *backend_called(backend_names()[index]); }, help);
}

void declare_run_options(CommandLine& line, RunOptions& options) {
  line.count("threads", options.threads, "Threads to run on (default: one for each physical core)");
  const auto asks_for_gpu = std::make_shared<bool>(false);
  // Flags take effect in the order of their declarations, so --backend has the last word.
  line.count(
      "i",
      [&options, asks_for_gpu](int gpu) {
        *asks_for_gpu = gpu >= 0;
        options.backend = gpu < 0 ? Backend::cpu : Backend::cuda;
        options.gpu = std::max(gpu, 0);
      },
      "Run on this GPU, as `gloam devices` numbers them", -1);
  line.flag("nogpu", [&options] { options.backend = Backend::cpu; }, "Run on the CPU");
  declare_backend(line, "backend", options.backend,
                  "cpu is the default; reference is plain and slow; cuda-host is for tests");
  line.after_parsing([&line, &options, asks_for_gpu] {
    if (*asks_for_gpu && !engine::is_gpu(options.backend)) {
      line.cannot_honour("-i", "another flag asks for the CPU");
    }
  });
  line.choice(
      "precision", {"fp32", "fp16", "bf16"},
      [&options](std::size_t index) { options.precision = static_cast<Precision>(index); },
      "Of activations on a GPU (default: fp32)");
  line.flag(
      "tune",
      [&line, &options] {
        if (!engine::is_gpu(options.backend) && !line.has("gpus")) {
          line.cannot_honour("--tune", "it is for a GPU, such as -i 0");
        }
        options.tune = true;
      },
      "On a GPU, time several ways to do each convolution first");
}

void require_layer(const Network& network, const std::string& cfg, std::string_view flag,
                   int layer) {
  const auto count = std::ssize(network.layers);
  if (layer >= 0 && layer < count) return;
  throw UsageError(
      fmt::format("--{} has {}, but {} has layers 0 to {}", flag, layer, cfg, count - 1));
}

engine::LoadSettings tensor_settings(Dialect dialect, std::optional<Size> size) {
  return {
      .use = engine::Use::tensors, .dialect = dialect, .size = size, .on_warning = print_warning};
}

void warn_of_numbered_classes(const std::string& cfg) {
  print_warning(fmt::format(
      "classes are shown by number; to name them give --names FILE, or put {} beside the model",
      portable_path(cfg).filename().replace_extension(".names").string()));
}

ModelArguments::ModelArguments(CommandLine& line, Task task, bool takes_data_file)
    : line_(line), task_(task) {
  if (takes_data_file) {
    line.required("DATA", data_path_, "The .data file, which gives the class names");
  }
  if (line.origin() == Origin::gloam && !takes_data_file) {
    using enum engine::CatalogueTask;
    choice_.emplace(line, engine::WeightsNeed::required, "",
                    task == Task::detection ? detect : classify);
  } else {
    line.required("CFG", cfg_, "The network");
    line.required("WEIGHTS", weights_, "Its weights");
  }
  declare_flags(line, takes_data_file);
}

ModelArguments::ModelArguments(CommandLine& line) : line_(line), choice_(std::in_place, line) {
  declare_flags(line, false);
}

void ModelArguments::declare_flags(CommandLine& line, bool takes_data_file) {
  line.path("names", names_,
            takes_data_file ? "Class names, in place of the .data file's"
                            : "Class names, in place of the model's own");
  declare_dialect(line, dialect_);
  declare_size(line, size_);
  if (choice_) declare_onnx_options(line, onnx_);
  declare_run_options(line, run_);
  line.flag("dont_show", dont_show_, "Open no window for a video; images never get one");
}

void ModelArguments::check_order() const {
  if (has_extension(cfg_, ".data") && has_extension(weights_, ".cfg")) {
    throw UsageError(
        fmt::format("this command takes no .data file; `gloam {}` does",
                    task_ == Task::detection ? "detector test" : "classifier predict"));
  }
  if (has_extension(data_path_, ".cfg") && has_extension(cfg_, ".weights")) {
    throw UsageError(fmt::format("a .data file must come before {}; `gloam {}` needs none",
                                 data_path_, task_ == Task::detection ? "detect" : "classify"));
  }
}

void ModelArguments::use(const BuiltInSet& set, std::string_view list) {
  built_in_names_ = set.class_names();
  data_ = set.as_data(list);
}

engine::NameSources ModelArguments::name_sources(Diagnostics& warnings) const {
  const bool classifies = task_ == Task::classification;
  if (!names_.empty()) return {.file = names_};
  if (!built_in_names_.empty() || !needs_names_) return {.names = built_in_names_};
  if (data_) return {.file = darknet::names_file(*data_, classifies)};
  if (choice_ || !is_called_darknet()) return {};
  return {.fallback = [classifies, &warnings](int classes) {
    return darknets_names(classes, classifies, warnings);
  }};
}

SharedModel ModelArguments::load_model() {
  check_order();
  Diagnostics warnings(print_warning);
  if (!data_path_.empty()) data_ = darknet::read_data_file(portable_path(data_path_), warnings);
  if (choice_) files_ = choice_->find();
  const engine::LoadSettings settings{.dialect = dialect_,
                                      .size = size_,
                                      .names = name_sources(warnings),
                                      .on_warning = print_warning,
                                      .onnx = onnx_};
  SharedModel model =
      choice_ ? engine::load_model(files_, settings) : engine::load_model(cfg_, weights_, settings);
  if (data_) {
    check_classes(*data_, model->network.classes(), classes_location(engine::darknet_model(*model)),
                  warnings);
  }
  if (model->classes.are_numbers && needs_names_) warn_of_numbered_classes(model->file);
  warnings.summarize();
  if (line_.is_verbose()) describe_run(*model, run_);
  return model;
}

ClassifyOptions ModelArguments::classify_options(int top) const {
  ClassifyOptions options;
  if (data_) options.top = data_->integer("top", 1, darknet::positive);
  if (top > 0) options.top = top;
  return options;
}

}  // namespace gloam::cli
