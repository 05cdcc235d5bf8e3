#pragma once

#include <filesystem>
#include <utility>

namespace gloam::loop {

/// Keeps other training runs out of a folder. The lock is the kernel's, on the folder itself, so it
/// ends with its process and leaves no file behind.
class FolderLock {
 public:
  FolderLock() = default;
  FolderLock(FolderLock&& other) noexcept : folder_(std::exchange(other.folder_, -1)) {}
  FolderLock& operator=(FolderLock&&) = delete;
  ~FolderLock() { release(); }

  /// Takes this folder in place of any other, unless another run has it. An absent folder is free.
  bool try_lock(const std::filesystem::path& folder);
  /// The same, but throws Error if another run has it.
  void lock(const std::filesystem::path& folder);

  /// Whether the path still leads to the folder that was taken.
  bool holds(const std::filesystem::path& folder) const;

 private:
  void release();

  int folder_ = -1;
};

}  // namespace gloam::loop
