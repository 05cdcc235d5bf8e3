// The working of a [maxpool] layer.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "tools/explain/figures.h"
#include "tools/explain/study.h"

namespace gloam::explain {
namespace {

/// How the windows cover one axis.
struct Coverage {
  Coverage(const graph::WindowAxis& axis, int input) : reads(reads_along(axis, input)) {
    for (int cell = 0; cell < input; ++cell) {
      if (reads[cell] == 0) unread.push_back(cell);
      if (reads[cell] > 1) shared.push_back(cell);
    }
    for (int window = 0; window < axis.output(input); ++window) {
      if (axis.taps_inside(window, input).count() < axis.size) outside.push_back(window);
    }
  }

  std::int64_t read() const { return std::ssize(reads) - std::ssize(unread); }
  std::int64_t read_once() const { return read() - std::ssize(shared); }

  std::vector<int> reads;
  std::vector<int> unread;
  std::vector<int> shared;
  std::vector<int> outside;  ///< Windows, and not cells.
};

class MaxpoolStudy {
 public:
  explicit MaxpoolStudy(Study& study)
      : study_(study),
        page_(study.page),
        value_(study.find<graph::Pool>().value()),  // NOLINT(bugprone-unchecked-optional-access)
        pool_(*study.graph()[value_].as<graph::Pool>()),
        window_(pool_.window),
        in_(study.graph()[study.layer().input].shape),
        out_(study.graph()[value_].shape),
        down_(window_.y, in_.h),
        across_(window_.x, in_.w) {}

  void write() {
    write_geometry();
    write_coverage();
    const std::vector<int> at = study_.position_in(out_, "channel");
    WindowFigure figure{window_, in_, at[2], at[3]};
    figure.input_title = fmt::format("Input, channel {}", at[1]);
    figure.output_title = fmt::format("Output, channel {}", at[1]);
    const std::array rows = cells_of(window_.y, at[2], in_.h);
    const std::array columns = cells_of(window_.x, at[3], in_.w);
    page_.fact("window", {{"rows", rows}, {"columns", columns}},
               "rows {}, columns {}, without the padding", fmt::join(rows, " to "),
               fmt::join(columns, " to "));

    std::vector<Tensor> values;
    if (study_.has_input()) {
      values = study_.values_of({study_.layer().input, value_});
      figure.input = plane_of(values[0], at[0], at[1]);
      figure.output = plane_of(values[1], at[0], at[1]);
      figure.winner = write_maximum(at, *figure.input, *figure.output);
    } else {
      page_.remark("Give an input to see the maximum here.");
    }
    find_hazards();
    study_.figure = draw_window(figure);
  }

 private:
  /// The first and the last that are inside.
  static std::array<int, 2> cells_of(const graph::WindowAxis& axis, int window, int input) {
    const graph::Taps taps = axis.taps_inside(window, input);
    return {axis.source(window, taps.first), axis.source(window, taps.end - 1)};
  }

  int padding() const { return window_.x.pad_before + window_.x.pad_after; }

  void write_geometry() {
    page_.heading("Size: (input + padding - size) / stride + 1, rounded down");
    const auto side = [&](std::string_view key, const graph::WindowAxis& axis, int in, int out) {
      page_.fact(key, out, "({} + {} - {}) / {} + 1 = {}", in, padding(), axis.size, axis.stride,
                 out);
    };
    side("output_width", window_.x, in_.w, out_.w);
    side("output_height", window_.y, in_.h, out_.h);
    if (study_.section().flag("antialiasing")) {
      page_.remark("With antialiasing the window moves by 1, and a blur then takes the stride.");
    }
    page_.fact("offset", window_.x.source(0),
               "windows start at -({} / 2) = {}, so the padding is {} before and {} after",
               padding(), window_.x.source(0), window_.x.pad_before, window_.x.pad_after);
  }

  void write_coverage() {
    page_.heading("Coverage, in each channel");
    const auto lines = [&](std::string_view key, std::int64_t count, std::int64_t total,
                           const std::vector<int>& rows, const std::vector<int>& columns) {
      page_.fact(
          key, {{"count", count}, {"rows", rows}, {"columns", columns}}, "{} of {}{}", count, total,
          count == 0 ? "" : fmt::format("; rows: {}; columns: {}", listed(rows), listed(columns)));
    };
    const std::int64_t windows = std::int64_t{out_.h} * out_.w;
    const std::int64_t cells = std::int64_t{in_.h} * in_.w;
    const std::int64_t inside =
        (out_.h - std::ssize(down_.outside)) * (out_.w - std::ssize(across_.outside));
    const std::int64_t read = down_.read() * across_.read();
    lines("windows_outside", windows - inside, windows, down_.outside, across_.outside);
    lines("never_read", cells - read, cells, down_.unread, across_.unread);
    lines("read_twice_or_more", read - down_.read_once() * across_.read_once(), cells, down_.shared,
          across_.shared);
    if (!is_small(in_)) return;
    Tensor reads{{.h = in_.h, .w = in_.w}};
    for_each_index(reads.shape, [&](int, int, int y, int x) {
      reads.values.push_back(static_cast<float>(down_.reads[y] * across_.reads[x]));
    });
    page_.matrix("reads", "the windows over each input", reads.view());
  }

  /// Returns the row and column of the maximum.
  std::array<int, 2> write_maximum(const std::vector<int>& at, const ConstView& input,
                                   const ConstView& output) {
    const auto [top, bottom] = cells_of(window_.y, at[2], in_.h);
    const auto [left, right] = cells_of(window_.x, at[3], in_.w);
    ConstView cells{input, &input(0, 0, top, left)};
    cells.shape = {.h = bottom - top + 1, .w = right - left + 1};
    if (is_small(cells.shape)) page_.matrix("window_values", "", cells);
    const float maximum = output(0, 0, at[2], at[3]);
    page_.fact("value", json_of(maximum), "{}", number(maximum));
    has_no_maximum_ = !(maximum > std::numeric_limits<float>::lowest());

    const Tensor taps = study_.apply(graph::ArgMax{window_}, {Tensor::copy_of(input)});
    const auto tap = static_cast<int>(taps.view()(0, 0, at[2], at[3]));
    const int y = window_.y.source(at[2], tap / window_.x.size);
    const int x = window_.x.source(at[3], tap % window_.x.size);
    const std::int64_t index = ((std::int64_t{at[0]} * in_.c + at[1]) * in_.h + y) * in_.w + x;
    page_.fact(
        "argmax", {{"row", y}, {"column", x}, {"index", index}},
        "row {}, column {}, which Darknet stores as (({} × {} + {}) × {} + {}) × {} + {} = {}", y,
        x, at[0], in_.c, at[1], in_.h, y, in_.w, x, index);

    Json ties = Json::array();
    for_each_index(cells.shape, [&](int, int, int row, int column) {
      if (cells(0, 0, row, column) != maximum || (top + row == y && left + column == x)) return;
      ties.push_back({{"row", top + row}, {"column", left + column}});
    });
    ties_ = std::ssize(ties);
    page_.fact(
        "ties", ties, "{}",
        ties.empty()
            ? "none"
            : fmt::format("{} more with that value; the first in reading order wins", ties_));

    const Tensor ones{taps.shape, std::vector<float>(taps.values.size(), 1)};
    const Tensor gradient = study_.apply(graph::PoolGradient{pool_, input.shape}, {ones, taps});
    const float wins = gradient.view()(0, 0, y, x);
    page_.fact(
        "gradient", {{"row", y}, {"column", x}, {"windows", static_cast<int>(wins)}},
        "all of this output's δ goes to row {}, column {}{}", y, x,
        wins > 1 ? fmt::format(", which adds up the δ of the {} windows that it wins", wins) : "");
    if (is_small(in_)) page_.matrix("input_gradient", "if each output's δ is 1", gradient.view());
    return {y, x};
  }

  void find_hazards() {
    using enum Dialect;
    study_.manual = "docs/layers/maxpool.md";
    if (const std::string unread = cut_off(window_, in_); !unread.empty()) {
      study_.hazard("POOL-1", automatic, "The size is rounded down, so no window reaches {}.",
                    unread);
    }
    const bool reaches_outside = !down_.outside.empty() || !across_.outside.empty();
    if (padding() % 2 == 1 && reaches_outside) {
      study_.hazard(
          "POOL-2", automatic,
          "The padding of {} is odd, so the extra cell lies to the right and below. Equal "
          "padding on both sides gives other windows.",
          padding());
    }
    if (reaches_outside) {
      study_.hazard("POOL-4", automatic,
                    "Padding never wins. Padding with zeros would change negative maxima.");
    }
    if (has_no_maximum_) {
      study_.hazard(
          "POOL-7", automatic,
          "If no cell is above -FLT_MAX, Darknet stores the index -1, and its backward pass "
          "writes there.");
    }
    if (ties_ > 0) {
      study_.hazard("POOL-8", automatic,
                    "This window has a tie, and only the first of its maxima gets a gradient.");
    }
    if (!down_.shared.empty() || !across_.shared.empty()) {
      study_.hazard("POOL-10", automatic,
                    "The windows overlap, so an input may win several, and their δ must add up.");
    }
    if (study_.index() == 0) {
      study_.hazard("POOL-11", automatic,
                    "The network's input has no δ, so Darknet crashes when it trains this layer.");
    }
    if (study_.subject().model().cfg.layers.back().flag("random")) {
      study_.hazard("POOL-12", automatic,
                    "random=1 resizes this layer, and Darknet neither checks nor clears its new "
                    "buffers.");
    }
  }

  Study& study_;
  Page& page_;
  graph::Value value_;
  const graph::Pool& pool_;
  const graph::Window& window_;
  Shape in_;
  Shape out_;
  Coverage down_;
  Coverage across_;
  std::ptrdiff_t ties_ = 0;
  bool has_no_maximum_ = false;
};

}  // namespace

void explain_maxpool(Study& study) {
  MaxpoolStudy(study).write();
}

}  // namespace gloam::explain
