#include "train/data/detector_source.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <future>
#include <set>

#include "core/base/thread_pool.h"
#include "media/image/images.h"
#include "support/files.h"
#include "support/models.h"
#include "train/data/canvas.h"

namespace gloam::data {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A mini-batch that owns its memory.
struct Loaded {
  Shape shape;
  std::vector<float> pixels = std::vector<float>(shape.size(), -1);
  std::vector<std::vector<Object>> objects = std::vector<std::vector<Object>>(shape.n);
  std::vector<std::uint8_t> starts_afresh = std::vector<std::uint8_t>(shape.n);

  MiniBatch view() {
    return {{Layout::channels_last(shape, shape.c), pixels.data()}, objects, {}, starts_afresh};
  }

  std::vector<float> pixels_of(int sample) const {
    const auto first = pixels.begin() + sample * shape.sample_size();
    return {first, first + shape.sample_size()};
  }

  /// Class, identity and box of each object of a sample, by identity.
  std::set<std::vector<float>> labels_of(int sample) const {
    std::set<std::vector<float>> labels;
    for (const auto& [box, class_id, is_class_only, identity, mask] : objects[sample]) {
      labels.insert({static_cast<float>(identity.value_or(-1)), static_cast<float>(class_id), box.x,
                     box.y, box.width, box.height});
    }
    return labels;
  }

  /// Each image has three objects.
  int image_of(int sample) const { return objects[sample].at(0).identity.value_or(-3) / 3; }
};

/// Black images of several shapes, each with a red, a green and a blue rectangle: classes 0 to 2.
class PaintedSet : public testing::Test {
 protected:
  static constexpr int image_count = 6;

  PaintedSet() {
    const Size sizes[image_count] = {{80, 60}, {60, 100},  {140, 60},
                                     {80, 80}, {320, 280}, {100, 60}};
    for (int index = 0; index < image_count; ++index) paint(sizes[index], index);
  }

  void paint(Size size, int index) {
    // In twentieths.
    const Rectangle parts[] = {{index, 1, 6, 6}, {14, index, 6, 7}, {2 * index, 13, 7, 6}};
    Image image{std::vector<std::uint8_t>(size.width * size.height * 3), size.width, size.height};
    std::vector<Object>& objects = set->objects.emplace_back();
    for (int c = 0; c < 3; ++c) {
      const auto [left, top, width, height] = parts[c];
      for (int y = top * size.height / 20; y < (top + height) * size.height / 20; ++y) {
        for (int x = left * size.width / 20; x < (left + width) * size.width / 20; ++x) {
          image.pixels[(y * size.width + x) * 3 + c] = 255;
        }
      }
      objects.push_back(
          {{(left + width / 2.0F) / 20, (top + height / 2.0F) / 20, width / 20.0F, height / 20.0F},
           c});
    }
    const std::string path = folder.path() / fmt::format("{}.png", index);
    media::write_image(path, image);
    set->list.images.push_back({path, index + 1, size.width, size.height});
  }

  /// Earlier keys win over the defaults here.
  static darknet::Model model_with(std::string_view net, std::string_view head = "",
                                   Dialect dialect = Dialect::automatic) {
    return test::lower_words(
        fmt::format("[net] {} width=48 height=40 channels=3 [conv] filters=8 size=1 "
                    "activation=linear [yolo] {} classes=3 num=1 anchors=4,4",
                    net, head),
        dialect);
  }

  std::unique_ptr<const Source> source_for(const darknet::Model& model,
                                           std::int64_t cache = 1 << 20) {
    shape = model.network.input_shape();
    auto source = make_detector_source(set, {model, batching, log.warnings}, batching);
    source->images()->set_budget(cache);
    return source;
  }

  Loaded load(const Source& source, std::int64_t iteration, int subdivision = 0) const {
    Loaded loaded{{static_cast<int>(batching.mini_batch()), shape.c, shape.h, shape.w}};
    for (int sequence = 0; sequence < batching.sequences; ++sequence) {
      source.load({1, iteration, subdivision, sequence}, loaded.view());
    }
    return loaded;
  }

  test::ScratchFolder folder;
  test::WarningLog log;
  std::shared_ptr<DetectionSet> set = std::make_shared<DetectionSet>();
  Batching batching{.sequences = 6};
  Shape shape{1, 3, 40, 48};
};

/// The pixels whose centre lies in a box of this class that has grown by `margin` pixels.
std::vector<bool> covered(const Loaded& loaded, int sample, int class_id, float margin) {
  const int width = loaded.shape.w;
  const int height = loaded.shape.h;
  std::vector<bool> mask(width * height);
  for (const Object& object : loaded.objects[sample]) {
    if (object.class_id != class_id) continue;
    const engine::RelativeBox& box = object.box;
    for (int y = 0; y < height; ++y) {
      if (std::abs(y + 0.5F - box.y * height) > box.height * height / 2 + margin) continue;
      for (int x = 0; x < width; ++x) {
        if (std::abs(x + 0.5F - box.x * width) <= box.width * width / 2 + margin) {
          mask[y * width + x] = true;
        }
      }
    }
  }
  return mask;
}

/// Each box is full of its colour, and there is none of it more than `bleed` pixels outside.
void expect_framed(const Loaded& loaded, float bleed) {
  const int width = loaded.shape.w;
  const int area = width * loaded.shape.h;
  for (int sample = 0; sample < loaded.shape.n; ++sample) {
    for (int c = 0; c < 3; ++c) {
      const auto has_colour = [&](int index) {
        const float* const pixel = &loaded.pixels[(sample * area + index) * 3];
        return pixel[c] - std::min({pixel[0], pixel[1], pixel[2]}) > 0.26F;
      };
      const std::vector<bool> inner = covered(loaded, sample, c, -1);
      const std::vector<bool> outer = covered(loaded, sample, c, bleed);
      int wrong = 0;
      for (int i = 0; i + width + 1 < area; ++i) {
        // A sliver under a pixel wide has no box.
        const bool is_stray = !outer[i] && has_colour(i) && has_colour(i + width + 1) &&
                              !outer[i + width + 1] && (i + 1) % width != 0;
        wrong += is_stray || (inner[i] && !has_colour(i)) ? 1 : 0;
      }
      EXPECT_EQ(wrong, 0) << "sample " << sample << ", class " << c;
    }
  }
  const auto [darkest, brightest] = std::ranges::minmax(loaded.pixels);
  EXPECT_TRUE(darkest >= 0 && brightest <= 1);
}

class Augmented : public PaintedSet, public testing::WithParamInterface<const char*> {};

TEST_P(Augmented, BoxesFrameTheirObjects) {
  const std::pair<Dialect, const char*> loaders[] = {{Dialect::alexeyab, "jitter=.3"},
                                                     {Dialect::alexeyab, "jitter=.1 resize=1.5"},
                                                     {Dialect::alexeyab, "jitter=0 resize=.6"},
                                                     {Dialect::pjreddie, "jitter=.3"}};
  int iteration = 0;
  for (const auto& [dialect, head] : loaders) {
    for (const std::string_view fit : {"letter_box=0", "letter_box=1"}) {
      for (const bool is_spoilt : {false, true}) {
        const std::string net =
            fmt::format("{} {} hue=.01 saturation=1.1 exposure=1.1 {}", GetParam(), fit,
                        is_spoilt ? "blur=3 gaussian_noise=3" : "");
        SCOPED_TRACE(fmt::format("{} {} {}", darknet::name_of(dialect), net, head));
        const auto source = source_for(model_with(net, head, dialect));
        // As with random=1.
        shape.w += iteration % 3 * 7;
        expect_framed(load(*source, ++iteration), is_spoilt ? 4 : 0.5F);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Mixes, Augmented,
                         testing::Values("flip=1", "mixup=1", "mosaic=1", "mosaic=1 mosaic_bound=1",
                                         "mosaic=1 track=1 contrastive=1"));

TEST_F(PaintedSet, WindowsFrameTheirObjects) {
  for (const char* net : {"zoom=.5,2", "zoom=.5,2 letter_box=1", "zoom=1,1 mosaic=1"}) {
    const auto source = source_for(model_with(net, "jitter=.3"));
    for (int iteration = 1; iteration <= 20; ++iteration) {
      expect_framed(load(*source, iteration), 2);
    }
  }
}

TEST_F(PaintedSet, ASmallWindowKeepsTheScaleAndMostlyShowsAWholeObject) {
  const auto source = source_for(model_with("zoom=1,1 window=24,20 least_visible=.99", "jitter=0"));
  shape.w = 24;
  shape.h = 20;
  int samples = 0;
  int with_objects = 0;
  for (int iteration = 1; iteration <= 50; ++iteration) {
    for (const std::vector<Object>& objects : load(*source, iteration).objects) {
      ++samples;
      with_objects += objects.empty() ? 0 : 1;
      for (const Object& object : objects) {
        EXPECT_NEAR(object.box.width, object.class_id == 2 ? 0.7 : 0.6, 0.01);
      }
    }
  }
  EXPECT_GT(with_objects, 0.7 * samples);
  EXPECT_LT(with_objects, samples);
}

TEST_F(PaintedSet, EachOptionChangesSomeSamples) {
  batching.sequences = 18;
  const Loaded plain = load(*source_for(model_with("flip=0", "jitter=0")), 1);
  for (int sample = 0; sample < 6; ++sample) EXPECT_EQ(plain.objects[sample].size(), 3U);
  for (const std::string net : {"flip=1", "hue=.1", "saturation=2", "exposure=2", "letter_box=1",
                                "mosaic=1", "mixup=1", "blur=1", "gaussian_noise=9"}) {
    EXPECT_NE(load(*source_for(model_with(net + " flip=0", "jitter=0")), 1).pixels, plain.pixels)
        << net;
  }
  for (const char* head : {"jitter=.1", "jitter=0 resize=1.5"}) {
    EXPECT_NE(load(*source_for(model_with("flip=0", head)), 1).pixels, plain.pixels) << head;
  }
  EXPECT_THAT(log.messages, testing::IsEmpty());
}

TEST_F(PaintedSet, HalfOfTheSamplesAreMixed) {
  const auto source = source_for(model_with("mixup=1 width=8 height=8", "jitter=0"));
  int mixed = 0;
  for (int iteration = 1; iteration <= 50; ++iteration) {
    for (const auto& objects : load(*source, iteration).objects) {
      mixed += objects.size() == 6 ? 1 : 0;
    }
  }
  EXPECT_NEAR(mixed, 150, 30);
}

TEST_F(PaintedSet, LetterBoxKeepsTheShapeOfObjects) {
  const Loaded loaded = load(*source_for(model_with("letter_box=1", "jitter=0")), 1);
  for (int sample = 0; sample < 6; ++sample) {
    const ListedImage& image = set->list.images[loaded.image_of(sample)];
    const auto red = std::ranges::find(loaded.objects[sample], 0, &Object::class_id);
    EXPECT_NEAR(red->box.width * 48 / (red->box.height * 40), 1.0 * image.width / image.height,
                1e-4);
  }
}

TEST_F(PaintedSet, ASampleDependsOnItsPositionAlone) {
  const darknet::Model model = model_with("mosaic=1 blur=3 gaussian_noise=9 hue=.1 exposure=2");
  const auto in_order = source_for(model);
  load(*in_order, 1);
  const Loaded wanted = load(*in_order, 2);
  EXPECT_NE(load(*in_order, 3).pixels, wanted.pixels);
  ThreadPool pool(3);
  for (const std::int64_t budget : {0, 40'000, 1 << 20}) {
    const auto source = source_for(model, budget);
    Loaded loaded{wanted.shape};
    pool.parallel_for(6, [&](int task, int) { source->load({1, 2, 0, 5 - task}, loaded.view()); });
    EXPECT_EQ(loaded.pixels, wanted.pixels) << budget;
    for (int sample = 0; sample < 6; ++sample) {
      EXPECT_EQ(loaded.labels_of(sample), wanted.labels_of(sample));
    }
  }
}

TEST_F(PaintedSet, EachPassShowsEveryImage) {
  batching = {.sequences = 1, .time_steps = 3, .subdivisions = 2};
  const auto source = source_for(model_with("flip=1", "jitter=0"));
  std::set<int> images;
  for (int subdivision = 0; subdivision < 2; ++subdivision) {
    const Loaded loaded = load(*source, 4, subdivision);
    for (int sample = 0; sample < 3; ++sample) images.insert(loaded.image_of(sample));
  }
  EXPECT_EQ(std::ssize(images), source->epoch());
}

TEST_F(PaintedSet, TrackReadsTheListAsVideo) {
  batching = {.sequences = 2, .time_steps = 2, .subdivisions = 4};
  const auto source = source_for(
      model_with("track=1 augment_speed=3 sequential_subdivisions=2 steps=20 scales=1 seq_scales=2",
                 "jitter=0"));
  std::set<int> speeds;
  for (int iteration = 1; iteration <= 20; ++iteration) {
    const Loaded first = load(*source, iteration, 2);
    const Loaded second = load(*source, iteration, 3);
    EXPECT_EQ(first.starts_afresh[1], 1);
    EXPECT_EQ(second.starts_afresh[1], 0);
    const int speed = (first.image_of(3) - first.image_of(1) + image_count) % image_count;
    speeds.insert(speed);
    EXPECT_EQ(second.image_of(1), (first.image_of(3) + speed) % image_count);
    // Green is at the right of every image, so it shows whether all frames are flipped alike.
    const auto green_x = [](const std::vector<Object>& objects) {
      return std::ranges::find(objects, 1, &Object::class_id)->box.x;
    };
    EXPECT_EQ(green_x(first.objects[1]), green_x(second.objects[3]));
  }
  EXPECT_THAT(speeds, ElementsAre(1, 2, 3));
  EXPECT_EQ(load(*source, 21, 3).starts_afresh[1], 1);
}

TEST_F(PaintedSet, ContrastivePairsShowTheSameThings) {
  const auto pairs_with = [&](const std::string& net) {
    return load(*source_for(model_with("contrastive=1 hue=.2 " + net)), 1);
  };
  const Loaded twins = pairs_with("");
  const Loaded recoloured = pairs_with("contrastive_color=1");
  const Loaded moved = pairs_with("contrastive_jit_flip=1");
  EXPECT_NE(twins.image_of(0), twins.image_of(2));
  for (int sample = 0; sample < 6; sample += 2) {
    EXPECT_EQ(twins.pixels_of(sample), twins.pixels_of(sample + 1));
    EXPECT_NE(recoloured.pixels_of(sample), recoloured.pixels_of(sample + 1));
    EXPECT_EQ(recoloured.labels_of(sample), recoloured.labels_of(sample + 1));
    EXPECT_NE(moved.labels_of(sample), moved.labels_of(sample + 1));
    EXPECT_EQ(moved.image_of(sample), moved.image_of(sample + 1));
  }
}

TEST_F(PaintedSet, AClassWithoutABoxIsNeverMixed) {
  set->objects[0] = {{.class_id = 2, .is_class_only = true}};
  const auto source = source_for(model_with("mosaic=1 blur=3"));
  for (int iteration = 1; iteration <= 8; ++iteration) {
    int found = 0;
    for (const auto& objects : load(*source, iteration).objects) {
      if (std::ranges::none_of(objects, &Object::is_class_only)) continue;
      EXPECT_EQ(objects.size(), 1U);
      ++found;
    }
    EXPECT_EQ(found, 1);
  }
}

TEST_F(PaintedSet, GreyAndAlphaAreAsDetectionSeesThem) {
  const Loaded colour = load(*source_for(model_with("channels=3")), 1);
  const Loaded grey = load(*source_for(model_with("channels=1")), 1);
  const Loaded alpha = load(*source_for(model_with("channels=4")), 1);
  for (std::size_t i = 0; i < grey.pixels.size(); ++i) {
    const float* const rgb = &colour.pixels[3 * i];
    ASSERT_NEAR(grey.pixels[i], 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2], 0.003);
    ASSERT_EQ(alpha.pixels[4 * i + 2], rgb[2]);
    ASSERT_EQ(alpha.pixels[4 * i + 3], 1);
  }
}

TEST_F(PaintedSet, ExtremeOptionsStillGiveValidSamples) {
  for (const std::string size : {"width=1 height=1", "width=3 height=90"}) {
    const auto source =
        source_for(model_with(size + " mosaic=1 blur=99999 gaussian_noise=999 exposure=1000 hue=9",
                              "jitter=.99 resize=100"));
    for (int iteration = 1; iteration <= 4; ++iteration) {
      for (const float value : load(*source, iteration).pixels) {
        ASSERT_TRUE(value >= 0 && value <= 1);
      }
    }
  }
}

TEST_F(PaintedSet, WrongAndNeutralOptionsAreNamed) {
  for (const std::string net : {"exposure=0", "hue=-1", "blur=-1", "mixup=5", "channels=2"}) {
    EXPECT_THAT(test::error_of([&] { source_for(model_with(net)); }), HasSubstr("t.cfg:2: " + net));
  }
  for (const std::string head : {"jitter=1", "resize=0", "random=-1"}) {
    EXPECT_THAT(test::error_of([&] { source_for(model_with("flip=1", head)); }), HasSubstr(head));
  }
  source_for(model_with("angle=7 aspect=1 cutmix=1 channels=1 hue=.1"));
  EXPECT_THAT(log.messages, ElementsAre(HasSubstr("t.cfg:2: angle=7 has no effect"),
                                        HasSubstr("cutmix=1"), HasSubstr("hue=0.1")));
}

TEST_F(PaintedSet, ADamagedImageGivesWayToAnotherWithItsLabels) {
  const darknet::Model model = model_with("flip=1");
  const auto augmented = source_for(model, 0);
  const auto fitted = make_fitted_source(set, model, Fit::stretch, batching);
  folder.write("3.png", "");
  for (const Source* const source : {augmented.get(), fitted.get()}) {
    const Loaded loaded = load(*source, 1);
    expect_framed(loaded, 1);
    EXPECT_EQ(load(*source, 1).pixels, loaded.pixels);
    log.messages.clear();
    source->images()->report_damage(log.warnings);
    source->images()->summarize_damage(log.warnings);
    source->images()->report_damage(log.warnings);
    EXPECT_THAT(log.messages,
                ElementsAre(HasSubstr("3.png: the file is empty"), HasSubstr("1 of ")));
    log.warnings.summarize();
  }
  for (const ListedImage& image : set->list.images) std::filesystem::remove(image.path);
  EXPECT_THAT(test::error_of([&] { load(*augmented, 1); }), HasSubstr("none of the"));
}

TEST_F(PaintedSet, AnImageThatWasAwayIsUsedOnceItIsBack) {
  ImageCache cache(set->list, 3, {60, 60});
  const std::string path = set->list.images[2].path;
  std::filesystem::rename(path, path + ".away");
  EXPECT_NE(cache.get(2).index, 2);
  std::filesystem::rename(path + ".away", path);
  EXPECT_EQ(cache.get(2).index, 2);
}

TEST_F(PaintedSet, TheCacheWaitsWhileAllImagesAreAway) {
  ImageCache cache(set->list, 3, {60, 60});
  cache.set_timeout(std::chrono::minutes(1));
  const std::string images = std::filesystem::path(set->list.images[2].path).parent_path();
  std::filesystem::rename(images, images + ".away");
  auto entry = std::async(std::launch::async, [&] { return cache.get(2); });
  EXPECT_EQ(entry.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  std::filesystem::rename(images + ".away", images);
  EXPECT_NE(entry.get().cached, nullptr);
}

TEST_F(PaintedSet, TheCacheKeepsToItsBudgetAndReducesLargeImages) {
  ImageCache cache(set->list, 3, {60, 60});
  cache.set_budget(40'000);
  for (int index = 0; index < std::ssize(set->list.images); ++index) cache.get(index);
  EXPECT_THAT(cache.bytes_held(), testing::AllOf(testing::Gt(30'000), testing::Le(40'000)));
  const auto get = [&](int index) { return cache.get(index).cached; };
  EXPECT_EQ(get(0), get(0));
  EXPECT_NE(get(4), get(4));
  EXPECT_EQ(get(4)->image.width, 80);
  EXPECT_NEAR(get(4)->mean[0], 0.09, 1e-3);
}

TEST_F(PaintedSet, ValidationSamplesAreFittedAndNotAugmented) {
  const darknet::Model model = model_with("hue=.5 mosaic=1");
  for (const Fit fit : {Fit::stretch, Fit::letterbox}) {
    const Loaded loaded = load(*make_fitted_source(set, model, fit, batching), 1);
    expect_framed(loaded, 1);
    std::set<std::set<std::vector<float>>> distinct;
    for (int sample = 0; sample < 6; ++sample) distinct.insert(loaded.labels_of(sample));
    EXPECT_EQ(distinct.size(), 6U);
    EXPECT_EQ(std::ranges::count(loaded.pixels, 0.5F) > 1000, fit == Fit::letterbox);
  }
}

}  // namespace
}  // namespace gloam::data
