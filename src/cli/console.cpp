#include "cli/console.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/error.h"
#include "base/system_failure.h"
#include "base/text.h"

namespace gloam::cli {
namespace {

void print_to_stderr(const std::string& text) {
  std::fflush(stdout);  // keeps the order where both go to one place
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void print_error(std::string_view message) {
  for (const std::string_view line : split(message, '\n')) {
    print_to_stderr(fmt::format("error: {}\n", printable(line)));
  }
}

void print_warning(std::string_view message) {
  print_to_stderr(fmt::format("warning: {}\n", printable(message)));
}

void print_note(std::string_view message) {
  print_to_stderr(printable(message) + '\n');
}

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    fail("cannot write the output: {}", explain_file_failure(errno));
  }
}

void send_output_to(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666);
  if (file < 0 || dup2(file, STDOUT_FILENO) < 0) {
    fail("cannot write {}: {}", path, explain_file_failure(errno));
  }
  close(file);
}

ProgressBar::ProgressBar(std::size_t total)
    : total_(total), enabled_(total > 1 && isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(std::size_t done) const {
  if (!enabled_) return;
  constexpr std::size_t width = 30;
  std::string pace;
  if (done > 0) {
    const double rate = 1e3 * static_cast<double>(done) / stopwatch_.milliseconds();
    pace = fmt::format(", {:.1f} images/s, {:.0f} s left", rate,
                       static_cast<double>(total_ - done) / rate);
  }
  print_to_stderr(fmt::format("\r[{:<{}}] {}/{}{}", std::string(width * done / total_, '#'), width,
                              done, total_, pace));
}

void ProgressBar::hide() const {
  if (enabled_) std::fputs("\r\033[K", stderr);
}

}  // namespace gloam::cli
