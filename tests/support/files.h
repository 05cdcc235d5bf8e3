#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace gloam::test {

/// The folder of others' models and data: GLOAM_SHARED, or ../shared. A test that needs it skips
/// itself where it is absent.
std::filesystem::path shared_folder();

/// A new folder, removed with its contents at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace gloam::test
