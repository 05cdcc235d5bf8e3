#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "frontends/cli/command_line.h"
#include "gloam/options.h"
#include "train/ranks.h"

namespace gloam::cli {

/// Makes a command one rank of several, if a launcher started it so or -gpus asks for that.
class RankArguments {
 public:
  /// Runs a command that can be shared, as `train::Ranks::run` does.
  /// `gpus` is for a command that has parsed its line already.
  static int run(const std::function<int(RankArguments&)>& command, std::vector<int> gpus = {}) {
    return train::Ranks::run([&](train::Ranks& ranks) {
      RankArguments arguments(ranks);
      arguments.gpus_ = std::move(gpus);
      return command(arguments);
    });
  }

  void declare(CommandLine& line) { declare(line, gpus_); }
  static void declare(CommandLine& line, std::vector<int>& gpus) {
    line.list("gpus", gpus, "Share the work among these GPUs, as in 0,1");
  }

  /// Call it once the line is parsed, before any thread is started. It starts the ranks of -gpus,
  /// and gives this one its GPU and its part of the cores.
  distributed::Group& share(RunOptions& options) {
    check_gpus();
    if (!gpus_.empty() && options.backend == Backend::automatic) options.backend = Backend::cuda;
    ranks_.fork(static_cast<int>(gpus_.size()));
    const train::HostShare own = ranks_.share_host();
    if (!gpus_.empty() && std::ssize(gpus_) < own.gpu_ranks) {
      throw UsageError(
          fmt::format("{} ranks run on {}, and each needs a GPU, but --gpus names {}; name more, "
                      "or start fewer ranks",
                      own.gpu_ranks, own.host, gpus_.size()));
    }
    options.gpu = gpus_.empty() ? options.gpu + own.gpu_index : gpus_[own.gpu_index];
    if (options.threads == 0) options.threads = own.cores;
    host_ranks_ = own.host_ranks;
    return ranks_.group();
  }

  /// After `share`: the number of ranks on this host.
  int host_ranks() const { return host_ranks_; }
  train::Ranks& ranks() const { return ranks_; }

 private:
  explicit RankArguments(train::Ranks& ranks) : ranks_(ranks) {}

  void check_gpus() const {
    constexpr std::size_t most_gpus = 16;
    const auto is_wrong = [&](int gpu) { return gpu < 0 || std::ranges::count(gpus_, gpu) > 1; };
    if (gpus_.size() > most_gpus || std::ranges::any_of(gpus_, is_wrong)) {
      throw UsageError(fmt::format(
          "--gpus takes up to {} different GPUs, as `gloam devices` numbers them, such as 0,1",
          most_gpus));
    }
  }

  train::Ranks& ranks_;
  std::vector<int> gpus_;
  int host_ranks_ = 1;
};

}  // namespace gloam::cli
