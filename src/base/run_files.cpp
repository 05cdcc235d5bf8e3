#include "base/run_files.h"

#include <sys/stat.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

namespace gloam {
namespace {

enum class Role { input, output };

/// The time tells a file from a later one that is given the same inode.
using FileIdentity = std::tuple<dev_t, ino_t, time_t, long>;

struct RunFiles {
  std::atomic<bool> is_recording = false;
  std::mutex mutex;
  std::map<FileIdentity, Role> roles;
};

RunFiles& run_files() {
  static RunFiles files;
  return files;
}

std::optional<FileIdentity> identity_to_record(const std::filesystem::path& path) {
  struct stat file{};
  if (!run_files().is_recording || stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) {
    return std::nullopt;
  }
  return FileIdentity(file.st_dev, file.st_ino, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

void note_role(const std::filesystem::path& path, Role role) {
  const std::optional<FileIdentity> identity = identity_to_record(path);
  if (!identity) return;
  const std::scoped_lock lock(run_files().mutex);
  Role& known = run_files().roles.try_emplace(*identity, role).first->second;
  if (known != role) {
    // A reader may skip what it cannot open. The file must not be written then either.
    known = Role::input;
    throw InputIsOutput(fmt::format(
        "{} is an input of this run, so it cannot be an output too; choose another name",
        path.string()));
  }
}

}  // namespace

void record_run_files() {
  run_files().is_recording = true;
}

void note_input(const std::filesystem::path& path) {
  note_role(path, Role::input);
}

void note_output(const std::filesystem::path& path) {
  note_role(path, Role::output);
}

bool is_input_of_run(const std::filesystem::path& path) {
  const std::optional<FileIdentity> identity = identity_to_record(path);
  if (!identity) return false;
  const std::scoped_lock lock(run_files().mutex);
  const auto known = run_files().roles.find(*identity);
  return known != run_files().roles.end() && known->second == Role::input;
}

}  // namespace gloam
