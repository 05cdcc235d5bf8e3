// The cfg of a project: gloam's templates, and how any cfg is adapted to a data set.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "tools/project/cfg_editor.h"
#include "tools/project/project_files.h"
#include "tools/project/templates/classifier.cfg.h"
#include "tools/project/templates/classifier_stage.cfg.h"
#include "tools/project/templates/detector.cfg.h"
#include "train/score/anchors.h"

namespace gloam::project {
namespace {

using darknet::Section;

std::string detector_text(int width, int height) {
  std::vector<std::string> anchors;
  for (const int sixteenths : {1, 2, 3, 4, 8, 12}) {
    anchors.push_back(fmt::format("{0},{0}", std::max(width, height) * sixteenths / 16));
  }
  return fmt::format(fmt::runtime(embedded::detector_cfg), fmt::arg("width", width),
                     fmt::arg("height", height), fmt::arg("anchors", fmt::join(anchors, ", ")));
}

/// Each stage halves the image, until it is at most 8 cells across.
std::string classifier_text(int side) {
  int filters = 16;
  std::vector<std::string> stages;
  for (int cells = side; cells > 8; cells /= 2) {
    filters = std::min(2 * filters, 128);
    stages.push_back(
        fmt::format(fmt::runtime(embedded::classifier_stage_cfg), fmt::arg("filters", filters)));
  }
  return fmt::format(fmt::runtime(embedded::classifier_cfg), fmt::arg("side", side),
                     fmt::arg("max_crop", side * 9 / 8), fmt::arg("filters", filters),
                     fmt::arg("stages", fmt::join(stages, "\n")));
}

/// A cfg that was left at batch=1, for testing, does not tell how many images fit in memory.
constexpr int usual_mini_batch = 8;

/// Published cfgs are set for hundreds of thousands of iterations. These are the values of the
/// short reference runs in docs/performance.md.
void set_fine_tuning(const darknet::Model& model, CfgEditor& editor) {
  constexpr float detector_rate = 0.001F;
  constexpr float classifier_rate = 0.005F;
  constexpr float momentum = 0.9F;
  constexpr float box_weight = 0.5F;

  const Section& net = model.cfg.net;
  const float rate = model.network.heads.empty() ? classifier_rate : detector_rate;
  if (net.number("learning_rate", 0) > rate) editor.set(net, "learning_rate", rate);
  if (net.number("momentum", 0) > momentum) editor.set(net, "momentum", momentum);
  for (const Head& head : model.network.heads) {
    const Section& section = model.cfg.layers[head.layer];
    // The loss of a head with new_coords is on another scale.
    if (!head.new_coords && section.number("iou_normalizer", box_weight) < box_weight) {
      editor.set(section, "iou_normalizer", box_weight);
    }
  }
}

/// Sets the batch and the schedule, and for fine-tuning a gentler optimiser.
void write_schedule(const Schedule& schedule, const darknet::Model& model, CfgEditor& editor) {
  const Section& net = model.cfg.net;
  const int own_batch = net.integer("batch", 1, darknet::positive);
  const int fitting = own_batch == 1
                          ? usual_mini_batch
                          : own_batch / net.integer("subdivisions", 1, darknet::positive);
  const auto mini_batch = std::bit_floor<unsigned>(std::clamp(fitting, 1, schedule.batch));
  editor.set(net, "batch", schedule.batch);
  editor.set(net, "subdivisions", schedule.batch / mini_batch);

  editor.set(net, "max_batches", schedule.iterations);
  fit_schedule(net, schedule.iterations, editor);
  editor.disable(net, "seq_scales");
  if (schedule.fine_tunes) set_fine_tuning(model, editor);
}

class Adapter {
 public:
  Adapter(const TextFile& cfg, const darknet::Model& model, const Dataset& set)
      : model_(model),
        set_(set),
        classes_(static_cast<int>(set.names.size())),
        editor_(cfg),
        network_(model.network),
        first_changed_(static_cast<int>(model.cfg.layers.size())) {}

  void resize(Size size) {
    const Section& net = model_.cfg.net;
    // Only shapes are wanted: a [connected] layer may well get other weights.
    Diagnostics repeated;
    network_ = lower(model_.cfg, model_.input_of_size(size.width, size.height), model_.conventions,
                     repeated);
    editor_.set(net, "width", size.width);
    editor_.set(net, "height", size.height);
    scale_crops(net, size.width, editor_);
    const auto changed = std::ranges::mismatch(network_.parameters, model_.network.parameters, {},
                                               &ParameterArray::shape, &ParameterArray::shape);
    if (changed.in1 != network_.parameters.end()) first_changed_ = changed.in1->layer;
  }

  void set_classes() {
    if (network_.heads.empty()) set_outputs(static_cast<int>(network_.layers.size()), classes_);
    for (Head head : network_.heads) {
      head.classes = classes_;
      editor_.set(model_.cfg.layers[head.layer], "classes", classes_);
      set_outputs(head.layer, head.input_channels());
    }
    disable_class_keys(model_.cfg, editor_);
  }

  std::optional<double> set_anchors(std::uint64_t seed, Diagnostics& warnings) {
    std::optional<double> iou;
    std::vector<Slot> slots;
    for (const Head& head : network_.heads) {
      const Shape& grid = network_.graph[head.input].shape;
      if (head.kind == Head::Kind::region) {
        const auto anchors = cluster(grid, head.anchors.size(), seed, warnings);
        if (!anchors) continue;
        editor_.set(model_.cfg.layers[head.layer], "anchors", anchor_text(*anchors, 2));
        iou = anchors->average_iou;
      } else if (head.kind != Head::Kind::detection) {
        for (std::size_t place = 0; place < head.anchors.size(); ++place) {
          const Head::Anchor& own = head.anchors[place];
          slots.push_back({own.width * own.height, -grid.w, head.layer});
        }
      }
    }
    if (slots.empty()) return iou;
    const auto anchors = cluster(network_.input_shape(), slots.size(), seed, warnings);
    if (!anchors) return iou;
    assign_masks(*anchors, std::move(slots));
    return anchors->average_iou;
  }

  AdaptedCfg finish(const Schedule& schedule) {
    write_schedule(schedule, model_, editor_);
    if (const auto& range = set_.images.sample_range;
        range && !model_.cfg.net.find("sample_range")) {
      editor_.set(model_.cfg.net, "sample_range", fmt::format("{},{}", range->low, range->high));
    }
    const Shape& input = network_.input_shape();
    return {editor_.text(), {input.w, input.h}, first_changed_};
  }

 private:
  /// One entry of a head's mask, ordered so that the finest grid gets the smallest anchors.
  struct Slot {
    float old_area;
    int coarseness;
    int layer;

    friend auto operator<=>(const Slot&, const Slot&) = default;
  };

  void set_outputs(int end, std::int64_t count) {
    const int layer = deciding_layer(model_, end);
    const Section& section = model_.cfg.layers[layer];
    editor_.set(section, section.name() == "connected" ? "output" : "filters", count);
    first_changed_ = std::min(first_changed_, layer);
  }

  std::optional<score::Anchors> cluster(const Shape& units, std::size_t count, std::uint64_t seed,
                                        Diagnostics& warnings) const {
    data::DetectionSet training;
    for (const Sample& sample : set_.samples) {
      if (sample.subset != Subset::train) continue;
      training.list.images.push_back(
          {.width = sample.header.width, .height = sample.header.height});
      training.objects.push_back(sample.objects);
    }
    const std::vector<score::Extent> boxes =
        score::box_extents(training, {static_cast<float>(units.w), static_cast<float>(units.h)},
                           detector_fit(model_) == Fit::letterbox);
    if (const std::size_t sizes = std::set(boxes.begin(), boxes.end()).size(); sizes < count) {
      warnings.warn({model_.cfg.net.where().file},
                    "keeping its anchors: the training boxes have only {} different sizes, too few "
                    "to work out {}; after labelling more, run `gloam detector calc_anchors`",
                    sizes, count);
      return std::nullopt;
    }
    return score::cluster_anchors(boxes, static_cast<int>(count), seed);
  }

  static std::string anchor_text(const score::Anchors& anchors, int decimals) {
    // A cfg cannot have an anchor of 0.
    const double least = std::pow(10, -decimals);
    std::vector<std::string> pairs;
    pairs.reserve(anchors.extents.size());
    for (const auto& [width, height] : anchors.extents) {
      pairs.push_back(fmt::format("{0:.{2}f},{1:.{2}f}", std::max<double>(width, least),
                                  std::max<double>(height, least), decimals));
    }
    return fmt::format("{}", fmt::join(pairs, ", "));
  }

  /// The masks are rewritten, since some published ones skip an anchor, and with it the boxes
  /// that it fits best.
  void assign_masks(const score::Anchors& anchors, std::vector<Slot> slots) {
    std::ranges::sort(slots, std::less());
    std::map<int, std::vector<std::size_t>> masks;
    for (std::size_t rank = 0; rank < slots.size(); ++rank) {
      masks[slots[rank].layer].push_back(rank);
    }
    for (const auto& [layer, mask] : masks) {
      const Section& section = model_.cfg.layers[layer];
      editor_.set(section, "mask", fmt::format("{}", fmt::join(mask, ",")));
      editor_.set(section, "anchors", anchor_text(anchors, 0));
      editor_.set(section, "num", slots.size());
    }
  }

  const darknet::Model& model_;
  const Dataset& set_;
  int classes_;
  CfgEditor editor_;
  /// With the model's own classes, at the new size.
  Network network_;
  int first_changed_;
};

/// Throws Error, which names the original, unless the new cfg has the data set's classes.
void verify_adapted(const std::string& text, const std::string& original, std::size_t classes) {
  Diagnostics repeated;
  try {
    const TextFile file = TextFile::from_bytes(text, "the new cfg", "a cfg file");
    const int found =
        load_structure(darknet::parse_cfg(file, repeated), Dialect::automatic, repeated)
            .network.classes();
    if (std::cmp_not_equal(found, classes)) fail("it would have {} outputs", found);
  } catch (const Error& error) {
    fail_at({original}, "this cannot be adapted to {} classes, so start from another cfg: {}",
            classes, error.what());
  }
}

}  // namespace

double median_side(const Dataset& set, int media::ImageHeader::* side) {
  std::vector<int> sides;
  sides.reserve(set.samples.size());
  for (const Sample& sample : set.samples) sides.push_back(sample.header.*side);
  const auto middle = sides.begin() + std::ssize(sides) / 2;
  std::ranges::nth_element(sides, middle);
  return *middle;
}

int nearest_multiple(double side, int step, int least) {
  return std::max(least, step * static_cast<int>(std::lround(side / step)));
}

int deciding_layer(const darknet::Model& model, int end) {
  for (int layer = end - 1; layer >= 0; --layer) {
    const std::string& type = model.cfg.layers[layer].name();
    if (type == "convolutional" || type == "connected") return layer;
    if (type == "route" || type == "shortcut") break;
  }
  fail_at(model.cfg.layers[end - 1].where(),
          "the number of classes cannot be changed here; put a [convolutional] or [connected] "
          "after this layer, or start from another cfg");
}

void fit_schedule(const Section& net, int iterations, CfgEditor& editor) {
  const int tenth = iterations / 10;
  editor.set(net, "burn_in", std::min(tenth, 1000));
  editor.set(net, "policy", "steps");
  editor.set(net, "steps", fmt::format("{},{}", iterations - 2 * tenth, iterations - tenth));
  editor.set(net, "scales", ".1,.1");
}

void scale_crops(const Section& net, int width, CfgEditor& editor) {
  for (const std::string_view key : {"min_crop", "max_crop"}) {
    if (!net.find(key)) continue;
    editor.set(net, key, std::int64_t{net.integer(key, 0)} * width / net.integer("width", 1));
  }
}

void disable_class_keys(const darknet::Cfg& cfg, CfgEditor& editor) {
  for (const Section& section : cfg.layers) {
    for (const std::string_view key : {"tree", "map", "counters_per_class"}) {
      editor.disable(section, key);
    }
  }
}

TextFile template_for(const Dataset& set) {
  constexpr double largest_detector = 320;
  constexpr double largest_classifier = 96;
  const double width = median_side(set, &media::ImageHeader::width);
  const double height = median_side(set, &media::ImageHeader::height);
  const double scale = std::min(1.0, largest_detector / std::max(width, height));
  const std::string text =
      set.is_for_classifier()
          ? classifier_text(nearest_multiple(std::min({width, height, largest_classifier}), 4, 16))
          : detector_text(nearest_multiple(width * scale, 32, 64),
                          nearest_multiple(height * scale, 32, 64));
  return TextFile::from_bytes(text, "gloam's template", "a cfg file");
}

Schedule schedule_for(const Dataset& set, bool fine_tunes) {
  const auto images = static_cast<double>(set.count(Subset::train));
  const int batch = images < 2000 ? 16 : images < 20'000 ? 32 : 64;
  // A larger set needs fewer epochs, but a small one still needs its batch norms to settle.
  const double epochs = std::clamp(60 * std::sqrt(1000 / images), 10.0, 60.0);
  const double least = 500 + 100 * static_cast<double>(std::min<std::size_t>(set.names.size(), 20));
  const double iterations = std::max(epochs * images / batch, least) * (fine_tunes ? 1 : 3);
  return {batch, 100 * static_cast<int>(std::ceil(iterations / 100)), fine_tunes};
}

AdaptedCfg adapt_cfg(const TextFile& cfg, const darknet::Model& model, const Dataset& set,
                     std::optional<Size> size, const Schedule& schedule, std::uint64_t seed,
                     Diagnostics& warnings) {
  Adapter adapter(cfg, model, set);
  if (size) adapter.resize(*size);
  adapter.set_classes();
  const std::optional<double> anchor_iou = adapter.set_anchors(seed, warnings);
  AdaptedCfg adapted = adapter.finish(schedule);
  adapted.anchor_iou = anchor_iou;
  verify_adapted(adapted.text, cfg.name, set.names.size());
  return adapted;
}

}  // namespace gloam::project
