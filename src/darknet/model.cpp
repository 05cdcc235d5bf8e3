#include "darknet/model.h"

#include <algorithm>

#include "darknet/weights.h"

namespace gloam::darknet {
namespace {

Model lower_model(Cfg cfg, Conventions conventions, Diagnostics& warnings) {
  conventions.batchnorm_lacks_shift = conventions.fork.is_explicitly(Dialect::pjreddie);
  // These refuse a malformed key before any image is read.
  image_options(cfg.net);
  input_rules(cfg.net);
  Network network = lower(cfg, input_shape(cfg), conventions, warnings);
  return {std::move(cfg), std::move(conventions), std::move(network)};
}

/// The forks store different arrays for [batchnorm] and [rnn], so the file's size tells which
/// wrote it.
void fit_conventions(Model& model, const WeightsFile& weights) {
  const Dialect writer = Provenance::of_revision(weights.revision()).fork;
  Conventions conventions = model.conventions;
  for (const Dialect hidden : {Dialect::automatic, Dialect::pjreddie, Dialect::alexeyab}) {
    for (const bool lacks_shift : {false, true}) {
      if (lacks_shift && writer == Dialect::alexeyab) continue;
      conventions.rnn_hidden = hidden;
      conventions.batchnorm_lacks_shift = lacks_shift;
      Diagnostics repeated;
      Network network = lower(model.cfg, input_shape(model.cfg), conventions, repeated);
      if (!weights.fits(network)) continue;
      model.conventions = std::move(conventions);
      model.network = std::move(network);
      return;
    }
  }
}

/// The structure that the file is most likely meant for. A new run chooses its own dialect, whereas
/// any other use keeps the one that the weights were trained in.
Model lower_for(Cfg cfg, const WeightsFile& weights, Dialect dialect, bool is_for_run,
                Diagnostics& warnings) {
  const Provenance provenance = Provenance::of_revision(weights.revision());
  const bool keeps_dialect = dialect == Dialect::automatic && provenance.is_explicit && !is_for_run;
  Conventions conventions{
      .fork = choose_dialect(keeps_dialect ? provenance.fork : dialect, cfg, weights.revision()),
      .connected_is_transposed = weights.is_transposed(),
      .gate_order = provenance.fork,
      .is_trained_by_gloam = provenance.is_trained_by_gloam || is_for_run};
  Model model = lower_model(std::move(cfg), std::move(conventions), warnings);
  if (!weights.fits(model.network) && dialect == Dialect::automatic) {
    fit_conventions(model, weights);
  }
  model.seen = weights.seen(model.network);
  return model;
}

/// Calls `visit(section, key)` for each key which says that the file lacks some of a layer.
template <class Visit>
void for_each_omission(const Model& model, Visit visit) {
  for (std::size_t layer = 0; layer < model.cfg.layers.size(); ++layer) {
    if (model.network.layers[layer].parameters == 0) continue;
    for (const std::string_view key : {"dontload", "dontloadscales", "numload"}) {
      if (model.cfg.layers[layer].flag(key)) visit(model.cfg.layers[layer], key);
    }
  }
}

/// How many of the array's values the cfg expects in the file. They are its first.
std::int64_t stored_floats(const Section& section, const ParameterArray& array) {
  using Role = ParameterArray::Role;
  const bool has_filters = section.name() == "convolutional" || section.name() == "deconvolutional";
  const bool is_norm = array.role != Role::bias && array.role != Role::weights;
  if (section.flag("dontload")) return 0;
  if (section.flag("dontloadscales") && is_norm && (has_filters || section.name() == "connected")) {
    return 0;
  }
  if (!has_filters || !section.flag("numload")) return array.shape.size();
  if (array.is_flipped) {
    section.reject("numload", "cannot be used with flipped=1; remove one of them");
  }
  const int filters = section.integer("filters", 1);
  return array.shape.size() / filters * section.integer("numload", 0, {1, filters});
}

void read_starting_weights(Model& model, WeightsFile& weights, std::uint64_t seed,
                           Diagnostics& warnings) {
  if (weights.fits(model.network)) {
    // Such is a checkpoint of this very cfg, which Darknet would read out of step.
    for_each_omission(model, [&](const Section& section, std::string_view key) {
      warnings.warn(section.where(key),
                    "{} does not apply, since the file has every array; remove it", key);
    });
    model.parameters = weights.read(model.network);
    return;
  }
  std::vector<std::int64_t> stored;
  stored.reserve(model.network.parameters.size());
  for (const ParameterArray& array : model.network.parameters) {
    stored.push_back(stored_floats(model.cfg.layers[array.layer], array));
  }
  model.parameters = parameters_to_train(model, seed);
  weights.read_part(model.network, stored, model.parameters.span(), warnings);
}

/// A running sum that nothing pulls back hits its limit at once, and no gradient frees it. Darknet
/// cannot train one, so such weights come from a cfg without `shortcut`, or have learnt nothing.
void restart_unbounded_sums(Model& model, std::uint64_t seed, Diagnostics& warnings) {
  const std::span<float> values = model.parameters.span();
  Buffer fresh;
  for (const ParameterArray& feedback : model.network.parameters) {
    if (feedback.start.diagonal == 0 ||
        has_negative_diagonal(feedback.shape,
                              values.subspan(feedback.offset, feedback.shape.size()))) {
      continue;
    }
    if (fresh.size() == 0) fresh = parameters_to_train(model, seed);
    for (const ParameterArray& array : model.network.parameters) {
      if (array.layer != feedback.layer) continue;
      std::copy_n(fresh.data() + array.offset, array.shape.size(), &values[array.offset]);
    }
    warnings.warn(model.cfg.layers[feedback.layer].where("shortcut"),
                  "with the starting weights, the state of layer {} would grow without bound and "
                  "never learn, so that layer starts afresh",
                  feedback.layer);
  }
}

std::optional<Fit> stated_fit(const Section& net) {
  const Option* const fit = net.find("fit");
  if (!fit) return std::nullopt;
  if (fit->value == "letterbox") return Fit::letterbox;
  return fit->value == "stretch" ? Fit::stretch : Fit::centre_crop;
}

/// One for each of three channels.
std::vector<float> per_colour(const Section& net, std::string_view key, float fallback) {
  std::vector<float> values = net.numbers(key);
  if (values.size() == 2 || values.size() > 3) {
    net.reject(key, "must give one number, or one for each of three colours");
  }
  values.resize(3, values.empty() ? fallback : values.front());
  return values;
}

}  // namespace

Network Model::network_for(const Shape& input, const Regime& regime) const {
  Diagnostics repeated;
  Network other = lower(cfg, input, conventions, repeated, regime);
  const auto changed = std::ranges::mismatch(network.parameters, other.parameters, {},
                                             &ParameterArray::shape, &ParameterArray::shape);
  if (changed.in1 != network.parameters.end()) {
    const int index = changed.in1->layer;
    fail_at(network.layers[index].where,
            "the weights of layer {} [{}] fit only a network input of {}, not {}; keep the size "
            "that the cfg has",
            index, network.layers[index].type, to_string(network.input_shape()), to_string(input));
  }
  return other;
}

Shape Model::input_of_size(int width, int height) const {
  if (!cfg.net.flag("width")) {
    cfg.net.reject(
        "inputs",
        "makes the input a vector, which has no width and height to change; give no size");
  }
  if (std::min(width, height) < 1 || std::max(width, height) > limits::cfg_integer) {
    fail("the input size is {}x{}, but each side must be from 1 to {}", width, height,
         limits::cfg_integer);
  }
  return Shape::checked(1, network.input_shape().c, height, width);
}

ImageOptions image_options(const Section& net) {
  ImageOptions options{.channels = net.integer("channels", 3)};
  if (!net.find("sample_range")) return options;
  const std::vector<float> ends = net.numbers("sample_range");
  if (ends.size() != 2 || ends[0] >= ends[1]) {
    net.reject("sample_range",
               "must give the value of black and then a higher one for white, such as "
               "sample_range=0,4095 for a 12-bit camera");
  }
  options.sample_range = SampleRange{ends[0], ends[1]};
  return options;
}

InputRules input_rules(const Section& net) {
  const auto is = [&](std::string_view key, std::string_view word) {
    return net.find(key) && net.find(key)->value == word;
  };
  InputRules rules{.aligns_edges = is("resampling", "edges"),
                   .is_at_top_left = is("placement", "top_left"),
                   .crop_fraction = net.number("crop_fraction", 1),
                   .is_bgr = net.flag("bgr") && net.integer("channels", 3) >= 3};
  if (rules.crop_fraction < 0.1F || rules.crop_fraction > 1) {
    net.reject("crop_fraction", "must be from 0.1 to 1");
  }
  const std::vector<float> means = per_colour(net, "pixel_mean", 0);
  const std::vector<float> deviations = per_colour(net, "pixel_std", 255);
  for (int c = 0; c < 3; ++c) {
    if (deviations[c] <= 0) net.reject("pixel_std", "must be above 0");
    rules.values.gains[c] = 1 / deviations[c];
    rules.values.offsets[c] = -means[c] / deviations[c];
    rules.values.canvas[c] = (net.number("pad_value", 127.5F) - means[c]) / deviations[c];
  }
  return rules;
}

Fit detector_fit(const Model& model) {
  if (const std::optional<Fit> stated = stated_fit(model.cfg.net)) return *stated;
  // YOLOv1 is older than pjreddie's letterbox.
  const std::vector<Head>& heads = model.network.heads;
  const bool is_v1 = !heads.empty() && heads.back().kind == Head::Kind::detection;
  const bool letterbox = model.cfg.net.flag("letter_box") ||
                         (model.conventions.fork.is_explicitly(Dialect::pjreddie) && !is_v1);
  return letterbox ? Fit::letterbox : Fit::stretch;
}

Fit classifier_fit(const Model& model) {
  if (const std::optional<Fit> stated = stated_fit(model.cfg.net)) return *stated;
  // pjreddie trains on crops, and yet predicts on a letterbox. Only his own weights keep that.
  const Conventions& conventions = model.conventions;
  const bool is_pjreddies =
      conventions.fork.dialect == Dialect::pjreddie && !conventions.is_trained_by_gloam;
  return is_pjreddies || model.cfg.net.flag("letter_box") ? Fit::letterbox : Fit::centre_crop;
}

Model load_structure(Cfg cfg, Dialect dialect, Diagnostics& warnings) {
  Conventions conventions{.fork = choose_dialect(dialect, cfg, std::nullopt)};
  return lower_model(std::move(cfg), std::move(conventions), warnings);
}

Model load_model(Cfg cfg, WeightsFile weights, Dialect dialect, Diagnostics& warnings) {
  Model model = lower_for(std::move(cfg), weights, dialect, false, warnings);
  if (!weights.fits(model.network)) {
    for_each_omission(model, [](const Section& section, std::string_view key) {
      section.reject(key,
                     "leaves part of the layer untrained, so it cannot be run; train it first, "
                     "and use the weights that training saves");
    });
  }
  model.parameters = weights.read(model.network);
  return model;
}

Buffer parameters_to_train(const Model& model, std::uint64_t seed) {
  const Regime first_iteration{.is_training = true, .iteration = 1};
  return initial_parameters(model.network_for(model.network.input_shape(), first_iteration), seed);
}

Model load_to_train(Cfg cfg, WeightsFile weights, Dialect dialect, std::uint64_t seed,
                    Diagnostics& warnings) {
  Model model = lower_for(std::move(cfg), weights, dialect, false, warnings);
  read_starting_weights(model, weights, seed, warnings);
  return model;
}

Model load_for_run(Cfg cfg, const std::filesystem::path& weights, Dialect dialect,
                   std::uint64_t seed, Diagnostics& warnings) {
  if (!input_rules(cfg.net).has_plain_colours()) {
    fail_at(cfg.net.where(),
            "training gives a network RGB from 0 to 1, so it cannot follow bgr, pixel_mean or "
            "pixel_std; remove them, or fine-tune the model with `gloam train`, which converts it");
  }
  if (weights.empty()) {
    Conventions conventions{.fork = choose_dialect(dialect, cfg, std::nullopt),
                            .is_trained_by_gloam = true};
    Model model = lower_model(std::move(cfg), std::move(conventions), warnings);
    model.parameters = parameters_to_train(model, seed);
    return model;
  }
  WeightsFile file(weights);
  Model model = lower_for(std::move(cfg), file, dialect, true, warnings);
  read_starting_weights(model, file, seed, warnings);
  if (!Provenance::of_revision(file.revision()).is_trained_by_gloam) {
    restart_unbounded_sums(model, seed, warnings);
  }
  return model;
}

}  // namespace gloam::darknet
