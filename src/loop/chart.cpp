#include "loop/chart.h"

#include <fmt/core.h>

#include <iterator>

#include "base/output.h"
#include "loop/chart_layout.h"
#include "media/images.h"

namespace gloam::loop {

void write_chart(const std::filesystem::path& path, std::span<const Record> history,
                 const ChartSubject& subject) {
  write_file(path, media::render_png(lay_out_chart(history, subject, media::text_width)));
}

void write_csv(const std::filesystem::path& path, std::span<const Record> history) {
  const auto cell = [](std::optional<float> figure) {
    return figure ? fmt::format("{}", *figure) : "";
  };
  std::string text = "iteration,loss,average_loss,rate,validation_loss,score\n";
  for (const Record& row : history) {
    text += fmt::format("{},{},{},{},{},{}\n", row.iteration, row.loss, row.average_loss, row.rate,
                        cell(row.validation_loss), cell(row.score));
  }
  write_file(path, text);
}

}  // namespace gloam::loop
