#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <new>

#include "base/run_files.h"
#include "cli/command_line.h"
#include "cli/console.h"
#include "cli/dispatch.h"

namespace {

/// Otherwise the first file to be opened would take a closed stream's number, and get its text.
/// Read-only, so that writing to a closed stdout still fails.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace gloam::cli;
  occupy_closed_streams();
  std::signal(SIGXFSZ, SIG_IGN);  // a file past the size limit is an error to report
  gloam::record_run_files();
  gloam::note_input("/dev/stdin");
  try {
    const int status = dispatch({argv + 1, argv + argc});
    flush_output();
    return status;
  } catch (const HelpShown&) {
    return 0;
  } catch (const UsageError& error) {
    print_error(error.what());
    return usage_status;
  } catch (const std::bad_alloc&) {
    print_error(
        "out of memory; close other programs, or use a smaller batch, size or number of threads");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return failure_status;
}
