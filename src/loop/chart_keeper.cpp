#include "loop/chart_keeper.h"

#include <algorithm>
#include <utility>

#include "base/file.h"
#include "media/images.h"

namespace gloam::loop {
namespace {

constexpr std::chrono::seconds least_chart_interval{5};

}  // namespace

ChartKeeper::ChartKeeper(std::filesystem::path folder, ChartSubject subject, Warnings& warnings)
    : folder_(std::move(folder)),
      subject_(std::move(subject)),
      warnings_(warnings),
      due_(Clock::now() + least_chart_interval) {}

void ChartKeeper::write(std::span<const Record> history) {
  if (folder_.empty() || history.empty()) return;
  const Clock::time_point began = Clock::now();
  try {
    create_folder(folder_);
    write_csv(folder_ / "chart.csv", history);
    if (!media::has_images_module()) {
      fail("chart.png needs libgloam-images.so, which is absent; install it, or plot chart.csv");
    }
    // As in Darknet, the second outlasts the next model that is trained in this folder.
    write_chart(folder_ / "chart.png", history, subject_);
    write_chart(folder_ / fmt::format("chart_{}.png", subject_.title), history, subject_);
  } catch (const Error& error) {
    warnings_.add({}, "{}; training is not affected", error.what());
  }
  const Clock::time_point now = Clock::now();
  due_ = now + std::max<Clock::duration>(least_chart_interval, 100 * (now - began));
}

void ChartKeeper::write_if_due(std::span<const Record> history) {
  if (Clock::now() >= due_) write(history);
}

}  // namespace gloam::loop
