#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "core/base/text.h"
#include "engine/loader.h"
#include "support/files.h"
#include "tools/explain/explain.h"

namespace gloam::explain {
namespace {

using testing::StartsWith;

TEST(Explain, RunsOnEveryLayerOfEveryValidStockCfg) {
  const std::filesystem::path folder = absolute(test::shared_folder()) / "data/cfg";
  std::ifstream table(folder / "expected.tsv");
  if (!table) GTEST_SKIP() << "the shared folder is absent";
  const test::ScratchFolder scratch;
  const std::filesystem::path labels = scratch.write("a.txt", "0 0.3 0.6 0.2 0.4\n");
  // The cfgs name their trees from here.
  const std::filesystem::path before = std::filesystem::current_path();
  current_path(folder);

  int explained = 0;
  std::string row;
  for (std::getline(table, row); std::getline(table, row);) {
    const std::vector<std::string_view> cells = split(row, '\t');
    if (cells[1] == "-") continue;
    const SharedModel model = engine::load_structure(cells[0], {.use = engine::Use::tensors});
    for (int layer = 0; layer < std::ssize(model->network.layers); ++layer, ++explained) {
      SCOPED_TRACE(fmt::format("{}, layer {}", cells[0], layer));
      const std::string& type = model->network.layers[layer].type;
      Options options{layer, {.batch = 1}};
      if (type == "region" || type.ends_with("yolo")) options.labels = labels;
      const Explanation explanation = explain(model, options, {});
      EXPECT_THAT(explanation.text, StartsWith(fmt::format("Layer {} [{}]", layer, type)));
      EXPECT_LT(std::ranges::count(explanation.text, '\n'), 120);
    }
  }
  current_path(before);
  EXPECT_GT(explained, 1000);
}

}  // namespace
}  // namespace gloam::explain
