#include "engine/loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "darknet/cfg.h"
#include "darknet/model_search.h"
#include "darknet/names.h"
#include "darknet/weights.h"
#include "darknet/weights_editing.h"
#include "engine/model_cache.h"
#include "onnx/reader.h"

namespace gloam::engine {
namespace {

namespace fs = std::filesystem;

using DarknetSource = std::shared_ptr<const darknet::Model>;

/// Lowers the model again for the size and the temperature that the settings ask for.
void apply_settings(darknet::Model& model, const LoadSettings& settings) {
  if (!settings.size && !settings.temperature) return;
  for (darknet::Section& section : model.cfg.layers) {
    if (!settings.temperature || section.name() != "softmax") continue;
    section.set("temperature", fmt::format("{}", *settings.temperature));
  }
  const Shape input = settings.size
                          ? model.input_of_size(settings.size->width, settings.size->height)
                          : model.network.input_shape();
  // Without weights, even a layer whose parameters depend on the size can follow it.
  Diagnostics repeated;
  model.network = model.parameters.size() == 0
                      ? lower(model.cfg, input, model.conventions, repeated)
                      : model.network_for(input);
}

onnx::Translation read_onnx(const fs::path& file, const LoadSettings& settings) {
  const fs::path path = portable_path(file.native());
  if (settings.dialect != Dialect::automatic) {
    fail_at({path.string()}, "a dialect is for Darknet's files; leave it out for an ONNX model");
  }
  onnx::Translation read = onnx::read_model(path, settings.onnx, settings.use != Use::tensors);
  if (read.model.own_names.empty() && is_published_file(path)) {
    for (const std::string_view name : split(coco_classes, ',')) {
      read.model.own_names.emplace_back(name);
    }
  }
  apply_settings(read.model, settings);
  return read;
}

void reject_onnx_options(const std::string& cfg, const OnnxOptions& options) {
  if (options.preprocessing.empty() && options.anchors.empty()) return;
  fail_at({cfg},
          "a cfg states its own preprocessing and anchors; give those only for an ONNX model");
}

/// `build(cfg, warnings)` gives the model.
template <class Build>
darknet::Model read_with(const fs::path& cfg, const LoadSettings& settings, const Build& build) {
  if (onnx::has_onnx_name(cfg)) return read_onnx(cfg, settings).model;
  reject_onnx_options(cfg, settings.onnx);
  Diagnostics warnings(settings.on_warning);
  darknet::Model model = build(darknet::read_cfg(portable_path(cfg.native()), warnings), warnings);
  warnings.summarize();
  apply_settings(model, settings);
  return model;
}

darknet::Model read_trained(const fs::path& cfg, const fs::path& weights,
                            const LoadSettings& settings) {
  return read_with(cfg, settings, [&](darknet::Cfg parsed, Diagnostics& warnings) {
    return darknet::load_model(std::move(parsed),
                               darknet::WeightsFile(portable_path(weights.native())),
                               settings.dialect, warnings);
  });
}

ClassNames class_names_of(std::vector<std::string> names, bool are_numbers, fs::path file = {}) {
  std::vector<bool> hidden(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) hidden[i] = darknet::is_hidden(names[i]);
  return {std::move(names), std::move(hidden), std::move(file), are_numbers};
}

void require_few_classes(const Network& network) {
  if (network.classes() <= limits::classes) return;
  fail_at(network.layers.back().where,
          "the network has {} outputs, more than the limit of {} classes", network.classes(),
          limits::classes);
}

/// `own_file` is the names file that lies beside the model, if one does.
ClassNames find_names(const darknet::Model& model, const fs::path& own_file,
                      const LoadSettings& settings, Diagnostics& warnings) {
  const NameSources& sources = settings.names;
  const int classes = model.network.classes();
  const bool may_lack_classes =
      settings.use == Use::exporting && model.network.heads.empty() && sources.file.empty();
  if (settings.use == Use::tensors || settings.use == Use::tracing ||
      (may_lack_classes && classes > limits::classes)) {
    return {};
  }
  require_few_classes(model.network);

  fs::path file;
  if (sources.names.empty()) {
    file = sources.file.empty() ? own_file : portable_path(sources.file.native());
    if (file.empty() && std::ssize(model.own_names) == classes) {
      return class_names_of(model.own_names, false);
    }
    if (file.empty() && !model.own_names.empty()) {
      warnings.warn({model.cfg.net.where().file},
                    "its metadata has {} for {}, so they are not used",
                    counted(std::ssize(model.own_names), "name"), counted(classes, "class"));
    }
    if (file.empty() && sources.fallback) file = sources.fallback(classes);
    if (file.empty()) return class_names_of(darknet::numbered_names(classes), true);
  }
  const auto read = [&](int count, Diagnostics& said) {
    return file.empty() ? darknet::parse_names({"<class_names>", sources.names}, count, said)
                        : darknet::read_names(file, count, said);
  };
  return class_names_of(darknet::model_names(model, read, warnings), false, file);
}

void report_guessed_dialect(const darknet::Model& model, Diagnostics& warnings) {
  if (!model.network.heads.empty() || model.conventions.is_trained_by_gloam) return;
  const darknet::DialectChoice& fork = model.conventions.fork;
  if (!model.cfg.net.find("inputs") && !model.cfg.net.find("fit") &&
      !model.cfg.net.flag("letter_box")) {
    report_assumed_dialect(fork, "how they fit an image to a classifier", warnings);
  }
  if (model.network.tree) {
    report_assumed_dialect(fork, "which classes of a tree they report", warnings);
  }
}

/// Everything that depends on the dialect or on a key of the cfg is decided here.
SharedModel make_spec(darknet::Model model, std::shared_ptr<Parameters> parameters,
                      ClassNames classes) {
  const auto source = std::make_shared<const darknet::Model>(std::move(model));
  const darknet::Section& net = source->cfg.net;
  const darknet::Conventions& conventions = source->conventions;
  const std::vector<Head>& heads = source->network.heads;
  std::map<std::string, std::string> stated_rules;
  for (const std::string_view key : darknet::input_rule_keys) {
    if (const darknet::Option* const option = net.find(key)) {
      stated_rules.emplace(key, option->value);
    }
  }
  const darknet::Section& last = source->cfg.layers[heads.empty() ? 0 : heads.back().layer];
  const bool needs_nms =
      heads.empty() || heads.back().kind != Head::Kind::anchor_free || !last.find("top_k");
  return std::make_shared<const ModelSpec>(ModelSpec{
      .file = net.where().file,
      .network = source->network,
      .lower = [source](const Shape& input) { return source->network_for(input); },
      .parameters = std::move(parameters),
      .preprocessing = {.fit = heads.empty() ? classifier_fit(*source) : detector_fit(*source),
                        .rules = darknet::input_rules(net),
                        .stated_rules = std::move(stated_rules),
                        .images = darknet::image_options(net),
                        .is_spatial = net.flag("width"),
                        .channels_at = net.where("channels"),
                        .width_at = net.where("width"),
                        .inputs_at = net.where("inputs")},
      // Only the leaves of a tree are validated, and pjreddie reports only those.
      .selection = {.nms_distance_power = heads.empty() ? 0 : heads.back().nms_distance_power,
                    .reports_inner_classes = conventions.fork.dialect == Dialect::alexeyab &&
                                             !conventions.is_trained_by_gloam,
                    .gives_logits = net.flag("logits"),
                    .needs_nms = needs_nms,
                    .most_detections = needs_nms ? 0 : last.integer("top_k", 0)},
      .classes = std::move(classes),
      .tracks = net.flag("track"),
      .source = DarknetSource(source)});
}

SharedModel finish_loading(darknet::Model model, const fs::path& own_names,
                           const LoadSettings& settings, const fs::path& weights = {}) {
  // A model of the catalogue is known to run rightly, even if its list of names has more than its
  // classes, as Redmon's for ImageNet has.
  const bool is_published = is_place_in_cache(weights);
  const fs::path& names = settings.names.file.empty() ? own_names : settings.names.file;
  const bool has_published_names = is_published && settings.names.names.empty() &&
                                   names == fs::path(weights).replace_extension(".names");
  Diagnostics warnings(settings.on_warning);
  Diagnostics unsaid;
  ClassNames classes =
      find_names(model, own_names, settings, has_published_names ? unsaid : warnings);
  if (settings.use == Use::results && !is_published) report_guessed_dialect(model, warnings);
  warnings.summarize();
  auto parameters = std::make_shared<Parameters>(std::exchange(model.parameters, {}));
  return make_spec(std::move(model), std::move(parameters), std::move(classes));
}

fs::path own_names(const fs::path& cfg, const fs::path& weights) {
  return darknet::names_beside(portable_path(cfg.native()), portable_path(weights.native()));
}

}  // namespace

SharedModel load_model(const fs::path& cfg, const fs::path& weights, const LoadSettings& settings) {
  darknet::Model model = read_trained(cfg, weights, settings);
  return finish_loading(std::move(model), own_names(cfg, weights), settings, weights);
}

SharedModel load_model(const ModelFiles& files, const LoadSettings& settings) {
  return finish_loading(read_trained(files.cfg, files.weights, settings), files.names, settings,
                        files.weights);
}

SharedModel load_from_memory(std::string_view cfg, std::span<const std::byte> weights,
                             const LoadSettings& settings) {
  reject_onnx_options("<cfg>", settings.onnx);
  Diagnostics warnings(settings.on_warning);
  darknet::Cfg parsed =
      darknet::parse_cfg(TextFile::from_bytes(cfg, "<cfg>", "a cfg file"), warnings);
  darknet::Model model = darknet::load_model(std::move(parsed), darknet::WeightsFile(weights),
                                             settings.dialect, warnings);
  warnings.summarize();
  apply_settings(model, settings);
  return finish_loading(std::move(model), {}, settings);
}

SharedModel load_structure(const fs::path& cfg, const LoadSettings& settings) {
  darknet::Model model = read_darknet_model(cfg, {}, settings);
  return finish_loading(std::move(model), own_names(cfg, {}), settings);
}

SharedModel load_untrained(const fs::path& cfg, const LoadSettings& settings) {
  darknet::Model model = read_darknet_model(cfg, {}, settings);
  model.parameters = darknet::initial_parameters(model.network);
  return finish_loading(std::move(model), own_names(cfg, {}), settings);
}

SharedModel with_input_size(const ModelSpec& model, Size size) {
  const darknet::Model& source = darknet_model(model);
  Network network = source.network_for(source.input_of_size(size.width, size.height));
  ClassNames classes = model.classes;
  // A network without global pooling has more outputs at a larger size.
  if (!classes.names.empty() && network.classes() != std::ssize(classes.names)) {
    require_few_classes(network);
    std::vector<std::string> names = darknet::numbered_names(network.classes());
    std::copy_n(classes.names.begin(), std::min(names.size(), classes.names.size()), names.begin());
    classes = class_names_of(std::move(names), classes.are_numbers, classes.file);
  }
  return make_spec({source.cfg, source.conventions, std::move(network), {}, source.seen},
                   model.parameters, std::move(classes));
}

SharedModel spec_of(const darknet::Model& model, std::span<const float> parameters,
                    std::vector<std::string> names) {
  const bool are_numbers = names.empty();
  return make_spec({model.cfg, model.conventions, model.network, {}, model.seen},
                   std::make_shared<Parameters>(parameters),
                   class_names_of(std::move(names), are_numbers));
}

TextFile cfg_text(const ModelFiles& files, const LoadSettings& settings) {
  if (!onnx::has_onnx_name(files.cfg)) return darknet::read_cfg_text(files.cfg);
  return TextFile::from_bytes(read_onnx(files.cfg, settings).cfg, files.cfg, "a cfg file");
}

std::vector<fs::path> convert_onnx(const fs::path& model, const fs::path& stem,
                                   const LoadSettings& settings) {
  const onnx::Translation read = read_onnx(model, settings);
  Diagnostics warnings(settings.on_warning);
  const auto named = [&](const char* ending) { return portable_path(stem.native() + ending); };
  std::vector<std::pair<fs::path, std::string>> files{{named(".cfg"), read.cfg}};
  files.emplace_back(named(".weights"), weights_bytes(named(".weights"), read.model,
                                                      read.model.parameters.span(), 0, warnings));
  const ClassNames classes = find_names(read.model, own_names(model, model), settings, warnings);
  if (!classes.are_numbers && !classes.names.empty()) {
    files.emplace_back(named(".names"), fmt::format("{}\n", fmt::join(classes.names, "\n")));
  }
  // They may have been edited or trained since an earlier run wrote them.
  for (const auto& [path, bytes] : files) {
    if (!is_present(path)) continue;
    if (InputFile(path).size() == std::ssize(bytes) &&
        read_file(path, std::ssize(bytes)) == bytes) {
      continue;
    }
    fail_at({path.string()},
            "this file exists, and differs; remove it, or choose another --output");
  }
  if (const fs::path folder = named("").parent_path(); !folder.empty()) {
    create_writable_folder(folder);
  }
  std::vector<fs::path> written;
  for (const auto& [path, bytes] : files) write_file(written.emplace_back(path), bytes);
  warnings.summarize();
  return written;
}

const darknet::Model& darknet_model(const ModelSpec& model) {
  return *std::any_cast<const DarknetSource&>(model.source);
}

darknet::Model read_darknet_model(const fs::path& cfg, const fs::path& weights,
                                  const LoadSettings& settings) {
  if (!weights.empty()) return read_trained(cfg, weights, settings);
  return read_with(cfg, settings, [&](darknet::Cfg parsed, Diagnostics& warnings) {
    return darknet::load_structure(std::move(parsed), settings.dialect, warnings);
  });
}

darknet::Model read_darknet_model_to_train(const fs::path& cfg, const fs::path& weights,
                                           const LoadSettings& settings, std::uint64_t seed) {
  if (weights.empty()) {
    darknet::Model model = read_darknet_model(cfg, weights, settings);
    model.parameters = parameters_to_train(model, seed);
    return model;
  }
  return read_with(cfg, settings, [&](darknet::Cfg parsed, Diagnostics& warnings) {
    return load_to_train(std::move(parsed), darknet::WeightsFile(portable_path(weights.native())),
                         settings.dialect, seed, warnings);
  });
}

}  // namespace gloam::engine
