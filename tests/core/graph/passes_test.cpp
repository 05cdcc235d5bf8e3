#include "core/graph/passes.h"

#include <gmock/gmock.h>

#include "support/models.h"

namespace gloam::graph {
namespace {

using testing::ElementsAre;

const std::string net = "[net] width=5 height=4 channels=4 ";
const std::string conv = "[conv] filters=4 size=3 pad=1 groups=2 batch_normalize=1 ";

/// The ops that a run executes once the graph is optimised, which must not change its results.
std::vector<std::string_view> optimized_ops(const std::string& layers,
                                            const std::vector<int>& also_wanted = {}) {
  Network network = test::lower_words(net + layers).network;
  std::vector<Value> outputs{network.layers.back().output};
  for (const int layer : also_wanted) outputs.push_back(network.layers[layer].output);
  network.graph.set_outputs(outputs);

  test::Random random(1);
  const std::vector<float> parameters = test::random_parameters(network, random);
  const std::vector<float> input = test::random_values(random, network.input_shape().size());
  const auto expected = test::interpret(network.graph, parameters, input);
  for (const auto pass : {prune, fold_batch_norms, fuse_convolutions, merge_linear_convolutions,
                          defer_upsampling, optimize}) {
    const auto actual = test::interpret(pass(network.graph), parameters, input);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(is_close(actual.at(i), expected[i], 1e-12));
    }
  }

  const Graph graph = optimize(network.graph);
  std::vector<std::string_view> ops;
  for (Value value = 1; value < graph.size(); ++value) {
    if (!graph[value].is_constant) ops.push_back(name_of(graph[value].op));
  }
  return ops;
}

TEST(Passes, BatchNormAndActivationJoinTheConvolution) {
  EXPECT_THAT(optimized_ops(conv + "activation=mish"), ElementsAre("convolution"));
}

TEST(Passes, AConvolutionOfAJoinComesBeforeTheUpsamplingOfItsPart) {
  for (const std::string order : {"-1,1", "1,-1"}) {
    const std::string join =
        "[conv] filters=3 [upsample] [conv] filters=32 stride=2 [upsample] [route] layers=" + order;
    EXPECT_THAT(optimized_ops(join + " [conv] filters=5 batch_normalize=1 activation=swish"),
                ElementsAre("convolution", "upsample", "convolution", "convolution", "upsample",
                            "convolution"));
    EXPECT_THAT(
        optimized_ops(join + " [conv] filters=5 size=3"),
        ElementsAre("convolution", "upsample", "convolution", "upsample", "concat", "convolution"));
  }
}

TEST(Passes, ASeparateBatchNormFoldsIntoAConvolutionWithABias) {
  EXPECT_THAT(optimized_ops("[conv] filters=3 activation=linear [batchnorm]"),
              ElementsAre("convolution"));
}

TEST(Passes, ABatchNormDoesNotCrossAnActivation) {
  EXPECT_THAT(optimized_ops("[conv] filters=3 activation=leaky [batchnorm]"),
              ElementsAre("convolution", "batch norm"));
}

TEST(Passes, AShortcutAndItsActivationJoinTheConvolution) {
  EXPECT_THAT(
      optimized_ops(conv + conv + "activation=leaky [dropout] [shortcut] from=0 activation=relu"),
      ElementsAre("convolution", "convolution"));
}

TEST(Passes, AShortcutJoinsAConvolutionThatCameBeforeItsOtherOperand) {
  EXPECT_THAT(optimized_ops(conv + conv + "[route] layers=0 [maxpool] size=3 [shortcut] from=1"),
              ElementsAre("convolution", "pool", "convolution"));
}

TEST(Passes, ASecondActivationStaysApart) {
  EXPECT_THAT(optimized_ops(conv + "activation=tanh [activation] activation=relu"),
              ElementsAre("convolution", "activate"));
}

TEST(Passes, AValueThatIsWantedElsewhereIsNotFusedAway) {
  EXPECT_THAT(optimized_ops(conv + conv + "[shortcut] from=0", {1}),
              ElementsAre("convolution", "convolution", "arithmetic"));
  EXPECT_THAT(optimized_ops(conv + "[shortcut] from=0"), ElementsAre("convolution", "arithmetic"));
}

TEST(Passes, ALinearConvolutionJoinsThePointwiseOneAfterIt) {
  const std::string linear =
      "[conv] filters=6 size=3 stride=2 pad=1 batch_normalize=1 activation=linear ";
  EXPECT_THAT(optimized_ops(linear + "[conv] filters=5 activation=leaky"),
              ElementsAre("convolution"));
  EXPECT_THAT(optimized_ops("[conv] filters=6 activation=linear [conv] filters=5 activation=linear "
                            "[conv] filters=4 [route] layers=-1"),
              ElementsAre("convolution"));
}

TEST(Passes, ConvolutionsStayApartUnlessJoiningThemIsRightAndCheaper) {
  for (const char* const layers :
       {"[conv] filters=1 activation=linear [conv] filters=8",
        "[conv] filters=6 activation=leaky [conv] filters=2",
        "[conv] filters=6 groups=2 activation=linear [conv] filters=2",
        "[conv] filters=6 activation=linear [conv] filters=2 groups=2",
        "[conv] filters=6 activation=linear [conv] filters=2 stride=2",
        "[conv] filters=6 activation=linear [conv] filters=2 size=3 pad=1"}) {
    EXPECT_THAT(optimized_ops(layers), ElementsAre("convolution", "convolution")) << layers;
  }
  EXPECT_THAT(optimized_ops("[conv] filters=6 activation=linear [conv] filters=2", {0}),
              ElementsAre("convolution", "convolution"));
}

TEST(Passes, LayersThatNothingNeedsAreDropped) {
  EXPECT_THAT(optimized_ops("[maxpool] " + conv + "[route] layers=0"), ElementsAre("pool"));
}

}  // namespace
}  // namespace gloam::graph
