// A chain is run by the back end's ordinary kernels, compiled for one band and one thread. Bands
// with the same shapes share them, so there are usually three sets: for the top, the middle and the
// bottom of a sample.
//
// A task is some consecutive bands. It keeps their private tensors in its scratch, and its own
// totals of each reduction in the workspace. Those are merged in order at the end.

#include "runtime/chain.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "base/buffer.h"

namespace gloam::runtime {
namespace {

using graph::Banding;
using graph::Rows;
using graph::Value;

/// Those of a batch norm's gradient.
constexpr int most_band_inputs = graph::BatchNormGradient::sums + 1;

/// Where a tensor of one band lies.
struct Address {
  /// One of the step's inputs, or else the scratch.
  std::optional<int> tensor;
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t sample_stride = 0;
  Layout layout;
};

/// One kernel's work on one band.
struct Call {
  const CompiledOp* compiled;
  std::vector<Address> inputs;
  Address output;
  /// If the output is a band's part of one: which, and over how many pixels.
  std::optional<int> reduction;
  int pixels = 0;
};

struct Reduction {
  Banding kind;
  int tensor;
  std::size_t floats;
  std::size_t offset;  ///< Among a task's totals. One more float after it counts the pixels.
};

/// Adds the result for some more pixels to that for those `seen` so far.
void merge(const Reduction& reduction, const float* part, float pixels, float* total) {
  float& seen = total[reduction.floats];
  if (seen == 0) {
    std::copy_n(part, reduction.floats, total);
  } else if (reduction.kind == Banding::sum) {
    std::transform(part, part + reduction.floats, total, total, std::plus{});
  } else {
    const std::size_t channels = reduction.floats / 2;
    const float share = pixels / (seen + pixels);
    for (std::size_t c = 0; c < channels; ++c) {
      const float gap = part[c] - total[c];
      float& variance = total[channels + c];
      variance += share * (part[channels + c] - variance + (1 - share) * gap * gap);
      total[c] += share * gap;
    }
  }
  seen += pixels;
}

/// All that a chain does in a run.
struct Schedule {
  std::map<std::vector<int>, CompiledOp> kernels;
  /// By the samples in a band, and then from the top down.
  std::map<int, std::vector<std::vector<Call>>> bands;
  std::vector<Reduction> reductions;
  std::size_t total_floats = 0;
  /// A thread's scratch has these in turn.
  std::size_t private_floats = 0, workspace_floats = 0, scratch_floats = 0;
};

class Scheduler {
 public:
  Scheduler(const graph::Chain& chain, const StepCompiler& compiler,
            const graph::MemoryPlan& memory)
      : chain_(chain), graph_(compiler.graph), compiler_(compiler), memory_(memory) {
    for (Value value = chain.first; value < chain.end; ++value) {
      const Banding kind = banding_of(graph_, value);
      if (kind == Banding::local) continue;
      const std::size_t floats = graph_[value].shape.size();
      schedule_.reductions.push_back({kind, tensor_of(value), floats, schedule_.total_floats});
      schedule_.total_floats += round_up(floats + 1, cache_line_floats);
    }
  }

  void add_bands(int samples) {
    auto& bands = schedule_.bands[samples];
    while (std::ssize(bands) < chain_.bands_down()) {
      bands.push_back(calls_for(samples, static_cast<int>(bands.size())));
    }
  }

  std::span<const Value> tensors() const { return tensors_; }
  Schedule finish() && { return std::move(schedule_); }

 private:
  /// The rows of a node that a band works out, and where it puts them.
  struct Piece {
    Rows rows;
    Address address;
  };

  bool is_private(Value value) const { return chain_.is_private[value - chain_.first]; }

  Rows own_rows(Value value, int band) const {
    return chain_.own_rows(band, banded_shape(graph_, value).h);
  }

  /// Each node works out the band's own rows, unless it is private, and all that its readers need.
  std::map<Value, Piece> rows_needed(int band) const {
    std::map<Value, Piece> pieces;
    const auto need = [&](Value value, Rows rows) {
      Rows& hull = pieces.try_emplace(value, Piece{rows}).first->second.rows;
      hull = {std::min(hull.first, rows.first), std::max(hull.end, rows.end)};
    };
    for (Value value = chain_.end - 1; value >= chain_.first; --value) {
      if (!is_private(value) || !pieces.contains(value)) need(value, own_rows(value, band));
      const std::vector<Value>& inputs = graph_[value].inputs;
      for (int i = 0; i < std::ssize(inputs); ++i) {
        if (!chain_.contains(inputs[i])) continue;
        need(inputs[i], rows_read(graph_, value, i, pieces[value].rows));
      }
    }
    return pieces;
  }

  std::vector<Call> calls_for(int samples, int band) {
    std::map<Value, Piece> pieces = rows_needed(band);
    const auto band_of = [&](Value value, Rows rows) {
      if (!chain_.contains(value)) return narrowed(in_arena(value), samples, rows);
      const auto& [all, address] = pieces[value];
      return narrowed(address, samples, {rows.first - all.first, rows.end - all.first});
    };

    std::vector<Call> calls;
    std::size_t used = 0;
    int reductions = 0;
    for (auto& [value, piece] : pieces) {
      const graph::Node& node = graph_[value];
      const bool is_local = banding_of(graph_, value) == Banding::local;
      const Rows own = own_rows(value, band);
      const Shape shape =
          is_local ? Shape{samples, node.shape.c, piece.rows.count(), node.shape.w} : node.shape;
      // Rows that are another band's to write must not be written here too.
      const bool writes_through = is_local && !is_private(value) && piece.rows == own;
      if (writes_through) {
        piece.address = narrowed(in_arena(value), samples, own);
      } else {
        piece.address = {.offset = static_cast<std::ptrdiff_t>(used),
                         .layout = Layout::channels_last(shape, shape.c)};
        used += round_up<std::size_t>(shape.size(), cache_line_floats);
      }

      Call call{.output = piece.address};
      for (int i = 0; i < std::ssize(node.inputs); ++i) {
        const Value input = node.inputs[i];
        call.inputs.push_back(takes_band_of(node, i)
                                  ? band_of(input, rows_read(graph_, value, i, piece.rows))
                                  : in_arena(input));
      }
      if (!is_local) {
        call.reduction = reductions++;
        call.pixels = call.inputs[0].layout.shape.pixels();
      }
      compile(op_for_band(graph_, value, samples, piece.rows), value, node.inputs, call);
      calls.push_back(std::move(call));

      if (is_local && !is_private(value) && !writes_through) {
        Call& copy = calls.emplace_back(Call{.inputs = {band_of(value, own)},
                                             .output = narrowed(in_arena(value), samples, own)});
        compile(graph::Slice{copy.output.layout.shape}, -1, {&value, 1}, copy);
      }
    }
    schedule_.private_floats = std::max(schedule_.private_floats, used);
    return calls;
  }

  int tensor_of(Value value) {
    if (std::ranges::count(tensors_, value) == 0) tensors_.push_back(value);
    return static_cast<int>(std::ranges::find(tensors_, value) - tensors_.begin());
  }

  Address in_arena(Value value) {
    if (graph_[value].is_constant) return {};
    return {.tensor = tensor_of(value), .layout = memory_.placements[value].layout};
  }

  static Address narrowed(const Address& whole, int samples, Rows rows) {
    const Layout& layout = whole.layout;
    const bool is_in_arena_whole = whole.tensor && whole.sample_stride == 0;
    return {whole.tensor, whole.offset + rows.first * layout.h_stride,
            is_in_arena_whole ? layout.n_stride : whole.sample_stride,
            Layout::channels_last({samples, layout.shape.c, rows.count(), layout.shape.w},
                                  layout.w_stride)};
  }

  void compile(const graph::Op& op, Value origin, std::span<const Value> inputs, Call& call) {
    std::vector<int> key{origin, graph::top_padding(op)};
    std::vector<Layout> layouts;
    for (const Address& input : call.inputs) layouts.push_back(input.layout);
    layouts.push_back(call.output.layout);
    for (const Layout& layout : layouts) {
      const Shape& shape = layout.shape;
      key.insert(key.end(),
                 {shape.n, shape.c, shape.h, shape.w, static_cast<int>(layout.w_stride)});
    }
    CompiledOp& compiled = schedule_.kernels[key];
    call.compiled = &compiled;
    if (compiled.kernel) return;

    compiled = compiler_.compile(op, inputs, layouts, {.output = call.output.layout});
    schedule_.scratch_floats =
        std::max(schedule_.scratch_floats, compiled.kernel->scratch_floats());
    schedule_.workspace_floats =
        std::max(schedule_.workspace_floats,
                 round_up(compiled.kernel->workspace_floats(), cache_line_floats));
  }

  const graph::Chain& chain_;
  const graph::Graph& graph_;
  const StepCompiler& compiler_;
  const graph::MemoryPlan& memory_;
  std::vector<Value> tensors_;
  Schedule schedule_;
};

class ChainKernel final : public backends::Kernel {
 public:
  ChainKernel(Schedule schedule, const graph::Chain& chain, int samples, int threads)
      : schedule_(std::move(schedule)),
        samples_(samples),
        band_samples_(chain.band_samples),
        bands_down_(chain.bands_down()),
        bands_(divide_up(samples, band_samples_) * bands_down_),
        tasks_(schedule_.reductions.empty()
                   ? bands_
                   : std::min(bands_, 4 * std::max(threads, graph::least_bands))) {}

  void run(const backends::Launch& launch) const override {
    launch.pool.parallel_for(tasks_, [&](int task, int thread) {
      float* const totals = totals_of(launch, task);
      for (const Reduction& sum : schedule_.reductions) totals[sum.offset + sum.floats] = 0;
      const auto first_band = [&](std::int64_t index) { return index * bands_ / tasks_; };
      for (std::int64_t band = first_band(task); band < first_band(task + 1); ++band) {
        run_band(launch, static_cast<int>(band), launch.scratch_of(thread), totals);
      }
    });
    launch.pool.parallel_for(static_cast<int>(schedule_.reductions.size()), [&](int index, int) {
      const Reduction& reduction = schedule_.reductions[index];
      float* const total = totals_of(launch, 0) + reduction.offset;
      for (int task = 1; task < tasks_; ++task) {
        const float* const part = totals_of(launch, task) + reduction.offset;
        merge(reduction, part, part[reduction.floats], total);
      }
      const Layout& result = launch.inputs[reduction.tensor];
      for (int pixel = 0; pixel < result.shape.pixels(); ++pixel) {
        std::copy_n(total + pixel * result.shape.c, result.shape.c,
                    writable(launch, reduction.tensor) + pixel * result.w_stride);
      }
    });
  }

  std::string name() const override {
    std::string name;
    for (const Call& call : schedule_.bands.rbegin()->second[bands_down_ / 2]) {
      name += (name.empty() ? "" : " + ") + call.compiled->kernel->name();
    }
    return name;
  }

  std::size_t scratch_floats() const override {
    return schedule_.private_floats + schedule_.workspace_floats + schedule_.scratch_floats;
  }
  std::size_t workspace_floats() const override { return tasks_ * schedule_.total_floats; }

 private:
  /// A step has one output, so those of a chain come among its inputs.
  static float* writable(const backends::Launch& launch, int tensor) {
    return const_cast<float*>(launch.inputs[tensor].data);
  }

  float* totals_of(const backends::Launch& launch, int task) const {
    return launch.workspace + task * schedule_.total_floats;
  }

  void run_band(const backends::Launch& launch, int band, float* scratch, float* totals) const {
    const int sample = band / bands_down_ * band_samples_;
    const auto view = [&](const Address& at) {
      float* const start = at.tensor ? writable(launch, *at.tensor) : scratch;
      return View{at.layout, start + sample * at.sample_stride + at.offset};
    };
    float* const workspace = scratch + schedule_.private_floats;

    const int samples = std::min(band_samples_, samples_ - sample);
    for (const Call& call : schedule_.bands.at(samples)[band % bands_down_]) {
      std::array<ConstView, most_band_inputs> inputs;
      for (std::size_t i = 0; i < call.inputs.size(); ++i) {
        const std::optional<ConstantOperand>& constant = call.compiled->constants[i];
        inputs[i] = constant ? ConstView{constant->layout, constant->data.data()}
                             : ConstView(view(call.inputs[i]));
      }
      const View output = view(call.output);
      call.compiled->kernel->run({std::span(inputs).first(call.inputs.size()), output, alone_,
                                  workspace + schedule_.workspace_floats, 0, workspace});
      if (!call.reduction) continue;
      const Reduction& reduction = schedule_.reductions[*call.reduction];
      merge(reduction, output.data, static_cast<float>(call.pixels), totals + reduction.offset);
    }
  }

  Schedule schedule_;
  int samples_;
  int band_samples_;
  int bands_down_;
  int bands_;
  int tasks_;
  mutable ThreadPool alone_{1};
};

}  // namespace

Step compile_chain(const graph::Chain& chain, const StepCompiler& compiler,
                   const graph::MemoryPlan& memory, int threads) {
  const graph::Graph& graph = compiler.graph;
  const int samples = banded_shape(graph, chain.first).n;
  Scheduler scheduler(chain, compiler, memory);
  scheduler.add_bands(chain.band_samples);
  if (samples % chain.band_samples > 0) scheduler.add_bands(samples % chain.band_samples);

  Step step{.output = memory.placements[chain.end - 1], .layer = graph[chain.end - 1].layer};
  for (const Value value : scheduler.tensors()) step.inputs.emplace_back(memory.placements[value]);
  // For a profile, the chain goes by the name of its largest node.
  double most_flops = 0;
  for (Value value = chain.first; value < chain.end; ++value) {
    step.flops += flops(graph, value);
    if (flops(graph, value) <= most_flops) continue;
    most_flops = flops(graph, value);
    step.layer = graph[value].layer;
  }
  step.kernel =
      std::make_unique<ChainKernel>(std::move(scheduler).finish(), chain, samples, threads);
  return step;
}

}  // namespace gloam::runtime
