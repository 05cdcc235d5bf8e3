#include "base/whole_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/file.h"
#include "base/system_failure.h"
#include "base/text.h"

namespace gloam {

namespace fs = std::filesystem;

void write_whole_file(const fs::path& path, std::string_view bytes) {
  std::error_code error;
  // Renaming would put a plain file in the place of a link or a device.
  if (is_present(path) && !fs::is_regular_file(path, error)) return write_file(path, bytes);
  fs::path destination = fs::canonical(path, error);
  if (error) destination = path;
  const std::string draft = fmt::format("{}.{}.part", destination.string(), getpid());

  std::FILE* const file = std::fopen(draft.c_str(), "wb");
  const bool is_written = file != nullptr &&
                          std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
                          std::fflush(file) == 0 && fsync(fileno(file)) == 0 &&
                          std::rename(draft.c_str(), destination.c_str()) == 0;
  const int cause = errno;
  if (file) std::fclose(file);
  if (is_written) return;
  fs::remove(draft, error);
  fail("cannot write {}: {}", path.string(), explain_file_failure(cause));
}

void require_writable_folder(const fs::path& path, const Location& named_at) {
  fs::path existing = fs::current_path() / path;
  while (!is_present(existing) && existing.has_relative_path()) existing = existing.parent_path();
  // Permissions do not tell of a disk that is full or takes no files.
  std::string trial = existing / ".gloam-XXXXXX";
  const int file = mkstemp(trial.data());
  const bool is_written = file >= 0 && unlink(trial.c_str()) == 0 && write(file, "", 1) == 1;
  const int cause = errno;
  if (file >= 0) close(file);
  if (is_written) return;
  fail_at(
      named_at,
      "cannot write into the folder {}: {}; name another, or check its permissions and free space",
      path.string(), std::generic_category().message(cause));
}

void create_writable_folder(const fs::path& path) {
  create_folder(path);
  require_writable_folder(path);
}

void remove_drafts_of(const fs::path& path) {
  std::error_code ignored;
  for (const fs::path& other : fs::directory_iterator("." / path.parent_path(), ignored)) {
    const std::string process = other.stem().extension().string();
    if (other.extension() == ".part" && other.stem().stem() == path.filename() &&
        !process.empty() && parse_number(process.substr(1))) {
      fs::remove(other, ignored);
    }
  }
}

}  // namespace gloam
