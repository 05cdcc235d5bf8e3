#include "train/data/detector_source.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/image.h"
#include "engine/resize.h"
#include "train/data/canvas.h"
#include "train/data/crop.h"
#include "train/data/rng.h"

namespace gloam::data {
namespace {

using Mixing = DetectorAugmentation::Mixing;

constexpr int background_blur = 17;

/// The whole pixels that a box of the canvas touches, within one of its rectangles.
Rectangle pixels_of(const engine::RelativeBox& box, Size canvas, const Rectangle& area) {
  const auto along = [](float centre, float size, int side, int start, int length) {
    const auto edge = [&](float pixel) {
      return std::clamp(static_cast<int>(pixel) - start, 0, length);
    };
    const int first = edge(std::floor((centre - size / 2) * side));
    return std::pair(first, edge(std::ceil((centre + size / 2) * side)) - first);
  };
  const auto [left, width] = along(box.x, box.width, canvas.width, area.left, area.width);
  const auto [top, height] = along(box.y, box.height, canvas.height, area.top, area.height);
  return {left, top, width, height};
}

class DetectorSource final : public Source {
 public:
  DetectorSource(std::shared_ptr<const DetectionSet> set, DetectorAugmentation augmentation,
                 const Batching& batching)
      : set_(std::move(set)),
        options_(std::move(augmentation)),
        batching_(batching),
        cache_(set_->list, options_.channels, options_.enough) {
    int identity = 0;
    for (const std::vector<Object>& objects : set_->objects) {
      first_identities_.push_back(identity);
      identity += static_cast<int>(objects.size());
    }
  }

  std::int64_t epoch() const override { return std::ssize(set_->objects); }
  ImageCache* images() const override { return &cache_; }

  void load(const Position& position, const MiniBatch& into) const override {
    const int clip_length = options_.tracking ? options_.tracking->clip_length(
                                                    position.iteration, batching_.subdivisions)
                                              : 1;
    const int earlier = position.subdivision % clip_length;
    Position start = position;
    start.subdivision -= earlier;
    into.starts_afresh[position.sequence] = earlier == 0 ? 1 : 0;
    for (int step = 0; step < batching_.time_steps; ++step) {
      const int sample = step * batching_.sequences + position.sequence;
      const std::int64_t frame = std::int64_t{earlier} * batching_.time_steps + step;
      into.objects[sample] = compose(start, frame, Canvas::of(into.input, sample));
    }
  }

 private:
  /// One of the images of a sample, with the draws for it.
  struct InputImage {
    std::int64_t image;
    std::shared_ptr<const CachedImage> cached;
    Rng own;
    /// The same for both sequences of a contrastive pair.
    Rng shared;
  };

  enum Purpose { for_framing, for_zoom, for_colour, for_corner, for_blur, for_noise };

  /// One image, or with equal chance the two of a mixup or the four of a mosaic.
  std::vector<InputImage> choose(const Position& start, std::int64_t frame) const {
    Position leader = start;
    Batching leaders = batching_;
    if (options_.pairing) {
      leader.sequence /= 2;
      leaders.sequences = divide_up(leaders.sequences, 2);
    }
    // The frames of a clip share all draws.
    const std::int64_t scene = options_.tracking ? 0 : frame;
    const Rng own = Rng(start, "detector").part(scene);
    Rng shared = Rng(leader, "detector's images").part(scene);
    const std::int64_t ordinal = options_.tracking
                                     ? leaders.ordinal(leader)
                                     : leaders.ordinal(leader) * leaders.time_steps + frame;
    const std::int64_t played =
        options_.tracking ? frame * shared.integer(1, options_.tracking->fastest) : 0;

    int count = 1;
    if (options_.mixing != Mixing::none && shared.coin()) {
      count = options_.mixing == Mixing::mosaic ? 4 : 2;
    }
    std::vector<InputImage> chosen;
    for (int i = 0; i < count; ++i) {
      const std::int64_t first =
          i == 0 ? shuffled(start.seed, ordinal, epoch()) : shared.integer(0, epoch() - 1);
      auto [image, cached] = cache_.get((first + played) % epoch());
      chosen.push_back({image, std::move(cached), own.part(i), shared.part(i)});
    }
    // A class without a box would switch off the loss of all the boxes in its sample.
    const auto has_class_only = [&](const InputImage& one) {
      return std::ranges::any_of(set_->objects[one.image], &Object::is_class_only);
    };
    if (std::ranges::any_of(chosen, has_class_only)) chosen.erase(chosen.begin() + 1, chosen.end());
    return chosen;
  }

  std::vector<Object> compose(const Position& start, std::int64_t frame,
                              const Canvas& canvas) const {
    const std::vector<InputImage> chosen = choose(start, frame);
    const Size size{canvas.width, canvas.height};
    Rng rng = Rng(start, "detector's layout").part(options_.tracking ? 0 : frame);
    const Cut cut = Cut::draw(size, rng);
    std::vector<Object> objects;
    std::vector<float> second;
    for (int i = 0; i < std::ssize(chosen); ++i) {
      Tile tile{crop_of(chosen[i], size), {0, 0, size.width, size.height}};
      if (chosen.size() == 4) {
        tile = mosaic_tile(tile.crop, i, cut, size, rng_for(chosen[i], for_corner).coin());
      }
      // On a canvas of a few pixels.
      if (tile.area.width == 0 || tile.area.height == 0) continue;
      if (options_.window) tile.crop = window_on(chosen[i], *options_.window, tile.area);
      const bool is_blended = chosen.size() == 2 && i == 1;
      const Canvas target = is_blended ? canvas.same_size_in(second) : canvas;
      std::vector<Object> shown = objects_in(chosen[i].image, tile, size);
      paint(chosen[i], tile, target);
      blur_and_add_noise(chosen[i], frame, tile.area, shown, target);
      if (is_blended) average_with(canvas, target);
      objects.insert(objects.end(), shown.begin(), shown.end());
    }
    // Where two objects want the same cell and anchor, their order decides.
    for (std::int64_t last = std::ssize(objects) - 1; last > 0; --last) {
      std::swap(objects[last], objects[rng.integer(0, last)]);
    }
    return objects;
  }

  Rng rng_for(const InputImage& one, Purpose purpose) const {
    const std::optional<Pairing>& pairing = options_.pairing;
    const bool is_shared = pairing && ((purpose == for_framing && !pairing->framing) ||
                                       (purpose == for_colour && !pairing->colour));
    return (is_shared ? one.shared : one.own).part(purpose);
  }

  Crop crop_of(const InputImage& one, Size canvas) const {
    const ListedImage& listed = set_->list.images[one.image];
    return options_.crop.draw({listed.width, listed.height}, canvas, rng_for(one, for_framing),
                              rng_for(one, for_zoom));
  }

  Crop window_on(const InputImage& one, const WindowRule& rule, const Rectangle& area) const {
    const ListedImage& listed = set_->list.images[one.image];
    return rule.draw({listed.width, listed.height}, {area.width, area.height},
                     set_->objects[one.image], rng_for(one, for_framing));
  }

  std::vector<Object> objects_in(std::int64_t image, const Tile& tile, Size canvas) const {
    const float narrowest = options_.smallest_box.value_or(1.0F / canvas.width);
    const float lowest = options_.smallest_box.value_or(1.0F / canvas.height);
    std::vector<Object> shown;
    int identity = first_identities_[image];
    for (Object object : set_->objects[image]) {
      object.identity = identity++;
      if (!object.is_class_only) {
        if (tile.visible_share(object.box) < options_.least_visible) continue;
        object.box = tile.to_canvas(object.box, canvas);
        if (object.box.width < narrowest || object.box.height < lowest) continue;
      }
      shown.push_back(std::move(object));
    }
    return shown;
  }

  void paint(const InputImage& one, const Tile& tile, const Canvas& canvas) const {
    using enum DetectorAugmentation::Padding;
    Border border;
    if (options_.padding == mean_colour) border = one.cached->mean;
    if (options_.padding == grey) border = {0.5F, 0.5F, 0.5F, 0.5F};
    Rng rng = rng_for(one, for_colour);
    const Image& image = one.cached->image;
    warp(image, tile.to_image(image.width, image.height), border, options_.colours.draw(rng),
         canvas.window(tile.area));
  }

  void blur_and_add_noise(const InputImage& one, std::int64_t frame, const Rectangle& area,
                          std::span<const Object> objects, const Canvas& canvas) const {
    enum Blurred { nothing, background, everything };
    const std::int64_t blurred = rng_for(one, for_blur).integer(nothing, everything);
    if (options_.blur > 0 && blurred != nothing) {
      std::vector<Rectangle> boxes;
      int size = options_.blur;
      for (const Object& object : objects) {
        if (object.is_class_only) continue;
        boxes.push_back(pixels_of(object.box, {canvas.width, canvas.height}, area));
        size = std::min({size, boxes.back().width / 8, boxes.back().height / 8});
      }
      if (blurred == background || options_.blur == 1) {
        blur(canvas.window(area), background_blur, boxes);
      } else {
        blur(canvas.window(area), size);
      }
    }
    if (Rng rng = rng_for(one, for_noise); options_.noise > 0 && rng.coin()) {
      add_noise(canvas.window(area), options_.noise, rng.part(frame));
    }
  }

  std::shared_ptr<const DetectionSet> set_;
  DetectorAugmentation options_;
  Batching batching_;
  mutable ImageCache cache_;
  /// For each image: the identity of its first object.
  std::vector<int> first_identities_;
};

class FittedSource final : public Source {
 public:
  FittedSource(std::shared_ptr<const DetectionSet> set, const darknet::Model& model, Fit fit,
               const Batching& batching)
      : set_(std::move(set)),
        fit_(fit),
        rules_(darknet::input_rules(model.cfg.net)),
        batching_(batching),
        cache_(set_->list, image_channels(model),
               {model.network.input_shape().w, model.network.input_shape().h}) {}

  std::int64_t epoch() const override { return std::ssize(set_->objects); }
  ImageCache* images() const override { return &cache_; }

  void load(const Position& position, const MiniBatch& into) const override {
    into.starts_afresh[position.sequence] = 1;
    const std::int64_t first = shuffled(0, batching_.ordinal(position), epoch());
    ThreadPool this_thread(1);
    for (int step = 0; step < batching_.time_steps; ++step) {
      const int sample = step * batching_.sequences + position.sequence;
      const auto [index, cached] = cache_.get((first + step) % epoch());
      const ImageView image = checked(cached->image);
      const engine::Framing framing(fit_, image, into.input.shape, rules_);
      engine::write_input(image, framing, into.input, sample, this_thread);
      into.objects[sample] = set_->objects[index];
      for (Object& object : into.objects[sample]) {
        object.box = framing.to_input(object.box, into.input.shape);
      }
    }
  }

 private:
  std::shared_ptr<const DetectionSet> set_;
  Fit fit_;
  InputRules rules_;
  Batching batching_;
  mutable ImageCache cache_;
};

}  // namespace

std::unique_ptr<const Source> make_detector_source(std::shared_ptr<const DetectionSet> set,
                                                   const DetectorAugmentation& augmentation,
                                                   const Batching& batching) {
  return std::make_unique<DetectorSource>(std::move(set), augmentation, batching);
}

std::unique_ptr<const Source> make_fitted_source(std::shared_ptr<const DetectionSet> set,
                                                 const darknet::Model& model, Fit fit,
                                                 const Batching& batching) {
  return std::make_unique<FittedSource>(std::move(set), model, fit, batching);
}

}  // namespace gloam::data
