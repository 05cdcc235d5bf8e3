#include "loop/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace gloam::loop {

bool FolderLock::try_lock(const std::filesystem::path& folder) {
  if (holds(folder)) return true;
  release();
  folder_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Some file systems have no locks, which is no reason to refuse a run.
  if (folder_ < 0 || flock(folder_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
  release();
  return false;
}

void FolderLock::lock(const std::filesystem::path& folder) {
  if (try_lock(folder)) return;
  fail("another training run is writing to {}; wait for it to end, or choose another backup folder",
       folder.string());
}

bool FolderLock::holds(const std::filesystem::path& folder) const {
  struct stat held{};
  struct stat named{};
  return fstat(folder_, &held) == 0 && stat(folder.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void FolderLock::release() {
  if (folder_ < 0) return;
  flock(folder_, LOCK_UN);  // closing is not enough if the host program has forked
  close(std::exchange(folder_, -1));
}

}  // namespace gloam::loop
