// The harnesses without libFuzzer: their seeds, seeded changes to those, and what fuzzing has
// found.

#include <gmock/gmock.h>

#include "fuzz/harness.h"
#include "support/models.h"

namespace gloam::fuzz {
namespace {

class EachHarness : public testing::TestWithParam<std::string_view> {
 protected:
  const Harness& harness_ = **std::ranges::find(all_harnesses(), GetParam(), &Harness::name);
};

TEST_P(EachHarness, AcceptsItsSeeds) {
  for (const std::string& seed : harness_.seeds()) {
    EXPECT_EQ(refusal_of(harness_, seed), "") << testing::PrintToString(seed);
  }
}

TEST_P(EachHarness, AcceptsOrExplainsWhatIsNearItsSeeds) {
  constexpr int inputs = 200;
  const std::vector<std::string> seeds = harness_.seeds();
  test::Random random(1);
  int refused = 0;
  for (int index = 0; index < inputs; ++index) {
    std::string bytes = seeds[index % seeds.size()];
    harness_.mutate(bytes, random);
    if (index % 2 == 0 && !bytes.empty()) {
      bytes[random() % bytes.size()] = test::pick(random, {'\0', '\n', '-', '9', '\x7F', '\xFF'});
    }
    SCOPED_TRACE(testing::PrintToString(bytes));
    EXPECT_NO_THROW(refused += refusal_of(harness_, bytes).empty() ? 0 : 1);
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, inputs);
}

TEST(Findings, InCfgsStayFixed) {
  for (const std::string_view words : {
           "[net] inputs=4 batch=2 [connected] output=4 [softmax] [history] train_only_bn=4",
           "[net] inputs=4 batch=2 [connected] output=4 [softmax] stopbackward=1",
           "[net] width=3 height=3 channels=3 [conv_lstm] dilation=10000 output=2 pad=1 [cost]",
       }) {
    EXPECT_NO_THROW(refusal_of(cfg_harness, test::cfg_text(words))) << words;
  }
}

INSTANTIATE_TEST_SUITE_P(Parsers, EachHarness,
                         testing::Values("cfg", "weights", "data", "labels", "tree", "state",
                                         "onnx"),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace gloam::fuzz
