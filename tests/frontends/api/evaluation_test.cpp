#include <gmock/gmock.h>

#include <filesystem>
#include <stdexcept>

#include "gloam/gloam.h"
#include "support/files.h"
#include "support/models.h"

namespace gloam {
namespace {

/// Whatever the image, it finds one box, half as wide and a quarter as high, as a cat and a dog.
Model cat_and_dog_finder(const std::vector<std::string>& names = {"cat", "dog"}) {
  std::vector<float> parameters(28);
  parameters[4] = 40;
  const std::string weights = test::weights_file(parameters);
  return Model::from_memory(
      test::cfg_text("[net] width=8 height=8 channels=3 [avgpool] [conv] filters=7 "
                     "activation=linear [yolo] classes=2 anchors=4,2"),
      std::as_bytes(std::span(weights)), {.class_names = names});
}

TEST(Evaluation, ScoresAListByEitherProtocol) {
  const test::ScratchFolder folder;
  folder.write("a.pgm", "P5 2 2 255\nabcd");
  folder.write("a.txt", "1 0.5 0.5 0.36 0.25\n");  // an IoU of 0.72
  const std::filesystem::path list = folder.write("list.txt", "a.pgm\ngone.pgm\n");
  const Model model = cat_and_dog_finder();

  test::WarningLog log;
  const Evaluation result = evaluate_detector(model, list, {.on_warning = log.handler});
  EXPECT_EQ(result.mean_average_precision, 0.5);
  EXPECT_EQ(result.precision, 0.5);
  EXPECT_EQ(result.recall, 1);
  EXPECT_EQ(result.images, 1);
  EXPECT_EQ(result.listed_images, 2);
  EXPECT_EQ(result.mean_of_present_classes, 1);
  EXPECT_THAT(result.classes, testing::ElementsAre(testing::FieldsAre(0, "cat", 0, 0, 1, 0, 0),
                                                   testing::FieldsAre(1, "dog", 1, 1, 0, 0, 1)));
  EXPECT_THAT(log.messages.at(0), testing::HasSubstr("list.txt:2"));

  EXPECT_EQ(evaluate_detector(model, list, {.iou_threshold = 0.75F}).mean_average_precision, 0);
  const Evaluation coco = evaluate_detector(model, list, {.protocol = EvaluationProtocol::coco});
  EXPECT_NEAR(coco.classes[1].average_precision, 0.5, 1e-12);
  EXPECT_THAT(test::error_of([&] { evaluate_detector(model, list, {.threshold = 25}); }),
              testing::HasSubstr("from 0 to 1"));
}

TEST(Evaluation, HeedsADataFileAsTheCommandDoes) {
  const test::ScratchFolder folder;
  folder.write("a.pgm", "P5 2 2 255\nabcd");
  folder.write("b.pgm", "P5 2 2 255\nabce");
  for (const char* const labels : {"b.txt", "hard_a.txt"}) {
    folder.write(labels, "1 0.5 0.5 0.5 0.25\n");
  }
  for (const char* const labels : {"a.txt", "hard_b.txt"}) folder.write(labels, "");
  folder.write("hard.txt", "hard_a.pgm\nhard_b.pgm\n");
  folder.write("train.txt", "b.pgm\n");
  const Model model = cat_and_dog_finder();
  EXPECT_EQ(
      evaluate_detector(model, folder.write("list.txt", "a.pgm\nb.pgm\n")).mean_average_precision,
      0.25);
  const Evaluation result = evaluate_detector(
      model, folder.write("a.data", "train=train.txt\nvalid=list.txt\ndifficult=hard.txt\n"));
  EXPECT_EQ(result.mean_average_precision, 0.5);
  EXPECT_EQ(result.training_images, 1);
}

/// A list of two images, each twice as wide as high, with a dog where a letterbox finds one.
std::filesystem::path write_wide_images(const test::ScratchFolder& folder) {
  for (const std::string name : {"a", "b"}) {
    folder.write(name + ".pgm", "P5 4 2 255\nabcdefg" + name);
    folder.write(name + ".txt", "1 0.5 0.5 0.5 0.5\n");
  }
  return folder.write("list.txt", "a.pgm\nb.pgm\n");
}

TEST(Evaluation, FitsImagesAsItIsTold) {
  const test::ScratchFolder folder;
  const std::filesystem::path list = write_wide_images(folder);
  const auto map_with = [&](Fit fit) {
    return evaluate_detector(cat_and_dog_finder(), list, {.iou_threshold = 0.75F, .fit = fit})
        .mean_average_precision;
  };
  EXPECT_EQ(map_with(Fit::automatic), 0);
  EXPECT_EQ(map_with(Fit::letterbox), 0.5);
}

TEST(Evaluation, AModelWithoutNamesTakesThoseOfTheDataFile) {
  const test::ScratchFolder folder;
  write_wide_images(folder);
  folder.write("a.names", "dont_show cat\ndog\n");
  const std::filesystem::path data = folder.write("a.data", "valid=list.txt\nnames=a.names\n");
  EXPECT_EQ(evaluate_detector(cat_and_dog_finder({}), data, {.fit = Fit::letterbox})
                .mean_average_precision,
            1);
  EXPECT_EQ(
      evaluate_detector(cat_and_dog_finder(), data, {.fit = Fit::letterbox}).mean_average_precision,
      0.5);
}

TEST(Evaluation, MatchesTheClassesOfAFolderByName) {
  const test::ScratchFolder folder;
  folder.write("a.pgm", "P5 2 2 255\nabcd");
  folder.write("a.txt", "0 0.5 0.5 0.36 0.25\n1 0.2 0.2 0.1 0.1\n");  // an IoU of 0.72
  const std::filesystem::path data = folder.write("classes.txt", "Dog\nfox\n").parent_path();

  test::WarningLog log;
  const Evaluation result =
      evaluate_detector(cat_and_dog_finder(), data,
                        {.protocol = EvaluationProtocol::coco, .on_warning = log.handler});
  EXPECT_EQ(result.map50, 1);
  EXPECT_NEAR(result.map50_95.value_or(0), 0.5, 1e-12);
  EXPECT_EQ(result.precision, 1);
  EXPECT_EQ(result.split, Split::all);
  ASSERT_EQ(result.classes.size(), 1);
  EXPECT_EQ(result.classes[0].class_id, 1);
  EXPECT_THAT(result.unmatched_classes, testing::ElementsAre("fox"));
  EXPECT_THAT(log.messages, testing::ElementsAre(testing::HasSubstr("'fox'")));

  EXPECT_EQ(evaluate_detector(cat_and_dog_finder(), data).mean_average_precision, 1);
  EXPECT_THAT(test::error_of([&] { evaluate_detector(cat_and_dog_finder({"ant", "bee"}), data); }),
              testing::HasSubstr("none of these classes"));
}

TEST(Evaluation, ADataFileKeepsItsNumbersUnlessItsNamesContradictThem) {
  const test::ScratchFolder folder;
  write_wide_images(folder);
  const std::filesystem::path data = folder.write("a.data", "valid=list.txt\nnames=a.names\n");
  const auto class_with_objects = [&](std::string_view names) {
    folder.write("a.names", names);
    const Evaluation result =
        evaluate_detector(cat_and_dog_finder(), data, {.fit = Fit::letterbox});
    return result.classes.back().true_positives > 0 ? result.classes.back().name : "";
  };
  EXPECT_EQ(class_with_objects("chat\nchien\n"), "dog");
  EXPECT_EQ(class_with_objects("dog\ncat\n"), "cat");
}

/// Class folders, in which dark/b.pgm is bright.
std::filesystem::path write_shades(const test::ScratchFolder& folder) {
  std::filesystem::path data = folder.write("notes.md", "").parent_path();
  for (const char* const name : {"bright", "dark"}) std::filesystem::create_directory(data / name);
  folder.write("bright/a.pgm", "P5 1 1 255\n\xf0");
  folder.write("dark/a.pgm", "P5 1 1 255\n\x01");
  folder.write("dark/b.pgm", "P5 1 1 255\n\xf1");
  return data;
}

TEST(Evaluation, ScoresAClassifierOnClassFolders) {
  const test::ScratchFolder folder;
  const std::filesystem::path data = write_shades(folder);
  const std::string weights = test::weights_file(std::vector<float>{1, 0, 0, 2});
  const Model model = Model::from_memory(
      test::cfg_text("[net] width=1 height=1 channels=1 [conv] filters=2 activation=linear"),
      std::as_bytes(std::span(weights)), {.class_names = {"dark", "bright"}});

  const ClassifierEvaluation result = evaluate_classifier(model, data);
  EXPECT_EQ(result.top1, 2.0 / 3);
  EXPECT_EQ(result.top5, 1);
  EXPECT_THAT(result.classes, testing::ElementsAre(testing::FieldsAre(0, "dark", 2, 0.5, 1),
                                                   testing::FieldsAre(1, "bright", 1, 1, 1)));
  EXPECT_THROW(evaluate_classifier(cat_and_dog_finder(), data), Error);
}

TEST(Check, ReturnsTheProblemsAsData) {
  const test::ScratchFolder folder;
  write_wide_images(folder);
  folder.write("a.names", "cat\ndog\n");
  const std::filesystem::path data =
      folder.write("a.data", "classes=2\nvalid=list.txt\nnames=a.names\n");
  EXPECT_TRUE(check({data}).ok());

  const std::filesystem::path labels = folder.write("b.txt", "1 0.5 0.5 0.5 0.5\n1 0.5 half\n");
  const CheckReport report = check({data});
  ASSERT_FALSE(report.ok());
  EXPECT_EQ(report.problems.front().where, (Location{labels, 2}));
  EXPECT_TRUE(report.contact_sheet.empty());
  EXPECT_THROW(check({}), Error);
}

TEST(Check, RanksTheLabelsThatAModelContradicts) {
  const test::ScratchFolder folder;
  const std::filesystem::path data = write_shades(folder);
  const std::string weights = test::weights_file(std::vector<float>{2, 0, 0, 5});
  const Model model = Model::from_memory(
      test::cfg_text(
          "[net] width=1 height=1 channels=1 [conv] filters=2 activation=linear [softmax]"),
      std::as_bytes(std::span(weights)), {.class_names = {"dark", "bright"}});

  const CheckReport report = check_labels(model, data, {.page = data / "page.html"});
  EXPECT_TRUE(report.ok());
  ASSERT_EQ(report.suspects.size(), 1);
  EXPECT_TRUE(std::filesystem::equivalent(report.suspects[0].image, data / "dark/b.pgm"));
  EXPECT_EQ(report.suspects[0].found, "bright");
  EXPECT_TRUE(std::filesystem::exists(data / "page.html"));

  folder.write("dark/c.pgm", "P5 1 1 255\n");
  EXPECT_FALSE(check_labels(model, data).ok());
}

TEST(Export, RefusesAnotherFormatAndAFileOfAnotherKind) {
  const test::ScratchFolder folder;
  const std::filesystem::path notes = folder.write("notes.onnx", "no model");
  EXPECT_THAT(test::error_of([&] { export_onnx(cat_and_dog_finder(), notes); }),
              testing::HasSubstr("not an ONNX model"));
  EXPECT_THAT(
      test::error_of([&] { export_onnx(cat_and_dog_finder(), notes.parent_path() / "a.pt"); }),
      testing::HasSubstr("only format"));
}

TEST(Evaluation, ReportsProgressAndIsCancelledByAnException) {
  const test::ScratchFolder folder;
  std::vector<std::size_t> seen;
  const auto cancel_at_second = [&](std::size_t done, std::size_t total) {
    seen.insert(seen.end(), {done, total});
    if (done == 1) throw std::domain_error("cancelled");
  };
  EXPECT_THROW(evaluate_detector(cat_and_dog_finder(), write_wide_images(folder),
                                 {.on_progress = cancel_at_second}),
               std::domain_error);
  EXPECT_THAT(seen, testing::ElementsAre(0, 2, 1, 2));
}

}  // namespace
}  // namespace gloam
