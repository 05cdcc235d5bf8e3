// Weights as training starts, loads and writes them.

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "darknet/initialize.h"
#include "darknet/weights_writer.h"
#include "support/files.h"
#include "support/models.h"

namespace gloam::darknet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Values = std::vector<float>;

Values copy_of(const Buffer& buffer) {
  return {buffer.span().begin(), buffer.span().end()};
}

/// 101, 102, …, which no starting value is.
Values marked(std::int64_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 101.0F);
  return values;
}

struct LoadedPart {
  /// For each parameter, its place in the file counting from 1, or 0 if it starts afresh.
  std::vector<int> places;
  std::vector<std::string> warnings;
};

LoadedPart load_part(const std::string& words, std::int64_t floats) {
  const std::string bytes = test::weights_file(marked(floats));
  test::WarningLog log;
  const Model model =
      load_to_train(test::lower_words(words).cfg, WeightsFile(std::as_bytes(std::span(bytes))),
                    Dialect::automatic, 3, log.warnings);
  const Values fresh = copy_of(parameters_to_train(model, 3));
  LoadedPart part{.warnings = log.messages};
  for (const float value : model.parameters.span()) {
    part.places.push_back(value == fresh[part.places.size()] ? 0 : static_cast<int>(value) - 100);
  }
  return part;
}

/// Its layers have 5 and 2 parameters.
std::string two_layers(std::string_view first = "") {
  return fmt::format("[net] inputs=1 [conv] batch_normalize=1 {} [conv]", first);
}

TEST(StartingWeights, OnlyWeightsAreRandom) {
  const Model model =
      test::lower_words(two_layers() + " [shortcut] from=0 weights_type=per_feature");
  const auto drawn =
      testing::AllOf(testing::Ne(0), testing::FloatNear(0, std::numbers::sqrt2_v<float>));
  EXPECT_THAT(copy_of(parameters_to_train(model, 1)),
              ElementsAre(0, 1, 0, 0, drawn, 0, drawn, 1, 1));
  // Inference divides by the variance.
  EXPECT_EQ(initial_parameters(model.network).span()[3], 1);
}

TEST(StartingWeights, AreTheSameOnEveryPlatform) {
  // With two inputs the spread is 1. The standard gives the generator's first words for this seed.
  constexpr std::uint64_t seed = 5489;
  const auto first_weight = [](Dialect fork) {
    return initial_parameters(test::lower_words("[net] inputs=2 [conv]", fork).network, seed)
        .span()[1];
  };
  EXPECT_EQ(first_weight(Dialect::alexeyab), 0.573641956F);
  EXPECT_EQ(first_weight(Dialect::pjreddie), 0.142410278F);
}

TEST(PartialWeights, ABackboneSaysWhichLayersStartAfresh) {
  const LoadedPart part = load_part(two_layers(), 5);
  EXPECT_THAT(part.places, ElementsAre(1, 2, 3, 4, 5, 0, 0));
  EXPECT_THAT(part.warnings,
              ElementsAre(HasSubstr("loaded the weights up to layer 0; those from layer 1")));
  EXPECT_THAT(load_part("[net] inputs=1 [conv] [activation] [activation] [conv]", 2).warnings,
              ElementsAre(HasSubstr("up to layer 0; those from layer 3")));
  EXPECT_THAT(load_part(two_layers(), 7).warnings, ElementsAre());
  EXPECT_THAT(load_part(two_layers(), 0).places, testing::Each(0));
}

TEST(PartialWeights, ACutOrOverlongFileIsAWarning) {
  const std::string cfg = "[net] inputs=1 [activation] [conv] batch_normalize=1 [conv]";
  const LoadedPart cut = load_part(cfg, 6);
  EXPECT_THAT(cut.places, ElementsAre(1, 2, 3, 4, 5, 0, 0));
  EXPECT_THAT(cut.warnings, ElementsAre(HasSubstr("ends inside layer 2")));
  const LoadedPart overlong = load_part(cfg, 12);
  EXPECT_THAT(overlong.places, ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(overlong.warnings, ElementsAre(HasSubstr("its last 20 bytes belong to no layer")));
}

TEST(PartialWeights, NothingIsReadOutOfStep) {
  const auto detector = [](int classes) {
    return fmt::format(
        "[net] width=1 height=1 channels=1 [conv] [conv] filters={} [yolo] classes={} anchors=1,1",
        5 + classes, classes);
  };
  const LoadedPart part =
      load_part(detector(1), test::lower_words(detector(9)).network.parameter_count);
  EXPECT_THAT(part.places, ElementsAre(1, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(part.warnings,
              ElementsAre(HasSubstr("classes=9, not 1, so the layers from layer 1")));

  const std::string grey = "[net] width=3 height=3 channels=1 [conv] size=3 [conv] filters=50";
  EXPECT_THAT(test::error_of([&] { load_part(grey, 1 + 27); }),
              HasSubstr("are for channels=3, not 1"));
}

TEST(PartialWeights, WhatIsNotLoadedTakesNoBytes) {
  EXPECT_THAT(load_part(two_layers("dontload=1"), 2).places, ElementsAre(0, 0, 0, 0, 0, 1, 2));
  EXPECT_THAT(load_part(two_layers("dontloadscales=1"), 4).places,
              ElementsAre(1, 0, 0, 0, 2, 3, 4));
  EXPECT_THAT(load_part("[net] inputs=2 [conv] filters=2 numload=1", 3).places,
              ElementsAre(1, 0, 2, 3, 0, 0));
  EXPECT_THAT(test::error_of([] { load_part(two_layers("numload=2"), 5); }),
              HasSubstr("numload=2"));

  const LoadedPart checkpoint = load_part(two_layers("dontload=1"), 7);
  EXPECT_THAT(checkpoint.places, ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(checkpoint.warnings, ElementsAre(HasSubstr("dontload does not apply")));
}

Model load_bytes(const std::string& words, const std::string& bytes,
                 Dialect fork = Dialect::automatic) {
  Warnings ignored;
  return load_model(test::lower_words(words).cfg, WeightsFile(std::as_bytes(std::span(bytes))),
                    fork, ignored);
}

TEST(PartialWeights, InferenceNeedsEveryArray) {
  const std::string cfg = two_layers("dontload=1");
  EXPECT_THAT(test::error_of([&] { load_bytes(cfg, test::weights_file(marked(2))); }),
              HasSubstr("t.cfg:5: dontload=1 leaves part of the layer untrained"));
  EXPECT_EQ(copy_of(load_bytes(cfg, test::weights_file(marked(7))).parameters), marked(7));
}

std::string written(const Model& model, std::uint64_t seen = 0,
                    const WarningHandler& on_warning = {}) {
  const test::ScratchFolder folder;
  Warnings warnings(on_warning);
  write_weights(folder.path() / "w", model, model.parameters.span(), seen, warnings);
  return read_file(folder.path() / "w", 1 << 20);
}

TEST(WritingWeights, TheHeaderNamesTheForkAndCountsWhatWasSeen) {
  const std::string alexeyab = test::weights_file(marked(7));
  std::string old = test::weights_file(marked(7), {0, 1, 0}, 16);
  old[12] = 42;
  EXPECT_EQ(written(load_bytes(two_layers(), alexeyab)), alexeyab);
  EXPECT_EQ(written(load_bytes(two_layers(), old)), test::weights_file(marked(7), {0, 2, 0}));
  EXPECT_EQ(written(load_bytes(two_layers(), old, Dialect::alexeyab)), alexeyab);

  EXPECT_EQ(load_bytes(two_layers(), old).seen, 42U);
  constexpr std::uint64_t many = 5'000'000'000;
  EXPECT_EQ(load_bytes(two_layers(), written(load_bytes(two_layers(), old), many)).seen, many);
}

TEST(WritingWeights, TheHeaderKeepsTellingTheOrderOfGates) {
  const std::string cfg = "[net] inputs=1 mosaic=0 [lstm]";  // A key that only AlexeyAB has.
  const std::string pjreddie = test::weights_file(marked(16), {0, 2, 0});
  EXPECT_EQ(written(load_bytes(cfg, pjreddie)), pjreddie);
}

TEST(WritingWeights, TransposedMatricesAreSavedTheUsualWayRound) {
  const Values stored{0, 0, 1, 2, 3, 4, 5, 6};
  const Values usual{0, 0, 1, 3, 5, 2, 4, 6};
  test::WarningLog log;
  EXPECT_EQ(written(load_bytes("[net] inputs=3 [connected] output=2",
                               test::weights_file(stored, {1001, 0, 0}, 16)),
                    0, log.handler),
            test::weights_file(usual, {0, 2, 0}));
  EXPECT_EQ(
      written(load_bytes("[net] inputs=3 [conv] filters=2 flipped=1", test::weights_file(stored)),
              0, log.handler),
      test::weights_file(usual));
  EXPECT_THAT(log.messages, ElementsAre(HasSubstr("remove flipped=1")));
}

TEST(WritingWeights, DontsaveLeavesALayerOut) {
  EXPECT_EQ(written(load_bytes(two_layers("dontsave=1"), test::weights_file(marked(7)))),
            test::weights_file(Values{106, 107}, {0, 2, 0}));
}

TEST(WritingWeights, AFailureLeavesTheOldFileAndNothingElse) {
  const Model model = test::lower_words(two_layers());
  const test::ScratchFolder folder;
  const std::filesystem::path path = folder.write("last.weights", "good");
  Values diverged = marked(7);
  diverged.back() = NAN;
  Warnings ignored;
  EXPECT_THAT(test::error_of([&] { write_weights(path, model, diverged, 0, ignored); }),
              HasSubstr("layer 1 [convolutional] has NaN or infinite values"));
  EXPECT_EQ(read_file(path, 100), "good");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  for (const std::filesystem::path& bad : {folder.path(), folder.path() / "absent/w"}) {
    EXPECT_THAT(test::error_of([&] { write_weights(bad, model, marked(7), 0, ignored); }),
                HasSubstr("cannot write " + bad.string()));
  }
}

TEST(WritingWeights, ALinkStaysALink) {
  const test::ScratchFolder folder;
  const std::filesystem::path real = folder.write("real", "old");
  std::filesystem::create_symlink(real, folder.path() / "link");
  Warnings ignored;
  write_weights(folder.path() / "link", test::lower_words(two_layers()), marked(7), 0, ignored);
  EXPECT_EQ(read_file(real, 100), test::weights_file(marked(7)));
}

}  // namespace
}  // namespace gloam::darknet
