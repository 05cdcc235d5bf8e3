#include "cli/image_run.h"

#include <algorithm>
#include <array>
#include <iostream>

#include "base/file.h"
#include "base/text.h"
#include "cli/console.h"
#include "gloam/image.h"

namespace gloam::cli {
namespace {

namespace fs = std::filesystem;

constexpr auto image_extensions = std::to_array<std::string_view>(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm",
     ".pnm", ".jp2", ".gif", ".heic", ".avif"});

/// In order of name. Hidden files are left out, such as the ._ twins that macOS makes.
std::vector<std::string> images_in(const fs::path& folder) {
  std::vector<std::string> images;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    if (std::ranges::count(image_extensions, to_lower(path.extension().string())) > 0 &&
        !path.filename().string().starts_with('.')) {
      images.push_back(path);
    }
  }
  if (error) fail("cannot list the folder {}: {}", folder.string(), error.message());
  if (images.empty()) {
    fail("the folder {} has no images, such as .jpg or .png; folders within it are not searched",
         folder.string());
  }
  std::ranges::sort(images);
  return images;
}

/// A line of a list as Notepad saves it, or as a file manager pastes a path.
std::string path_in(std::string_view line) {
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  line = trim(line);
  if (line.size() > 2 && (line.front() == '"' || line.front() == '\'') &&
      line.back() == line.front()) {
    line = line.substr(1, line.size() - 2);
  }
  return std::string(line);
}

fs::path identity_of(const fs::path& path) {
  std::error_code unreachable;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, unreachable), unreachable);
  // A relative path can be opened even where a folder above may not be searched.
  return unreachable ? path.lexically_normal() : resolved;
}

}  // namespace

ImageRun::ImageRun(CommandLine& line, bool draws) : draws_(draws) {
  line.remaining("IMAGE", arguments_, "Images and folders of images (default: paths on stdin)");
  if (!draws) return;
  line.path(
      "output", picture_folder_,
      "The folder for pictures (default: predictions.jpg for one image, predictions/ for more)");
  line.flag("no_pictures", no_pictures_, "Write no pictures");
}

std::vector<std::string> ImageRun::list_images() {
  std::vector<std::string> images;
  bool has_folder = false;
  for (const std::string& argument : arguments_) {
    std::error_code unreachable;
    if (const fs::path path = portable_path(argument); fs::is_directory(path, unreachable)) {
      std::ranges::move(images_in(path), std::back_inserter(images));
      has_folder = true;
    } else {
      images.push_back(argument);
    }
  }
  is_alone_ = images.size() == 1 && !has_folder;
  if (!is_alone_ && !images.empty() && picture_folder_.empty()) picture_folder_ = "predictions";
  return images;
}

/// As in Darknet, paths from stdin take turns in predictions.jpg, where scripts collect them.
fs::path ImageRun::picture_for(const fs::path& image) {
  taken_.insert(identity_of(image));
  const bool in_folder = !picture_folder_.empty();
  const fs::path stem = in_folder ? portable_path(picture_folder_) / image.stem() : "predictions";
  fs::path picture = stem.string() + ".jpg";
  // What lies among the user's images may be one of them.
  const bool is_among_images =
      in_folder && identity_of(stem.parent_path() / ".") == identity_of(image.parent_path() / ".");
  for (int copy = 2;
       taken_.contains(identity_of(picture)) || (is_among_images && is_present(picture)); ++copy) {
    picture = fmt::format("{}-{}.jpg", stem.string(), copy);
  }
  if (in_folder) taken_.insert(identity_of(picture));
  return picture;
}

void ImageRun::process(const std::string& path, const Handler& handle,
                       const std::function<void()>& before_printing) {
  const fs::path file = portable_path(path);
  Image image;
  try {
    image = read_image(file);
  } catch (const Error& error) {
    if (is_alone_) throw;
    before_printing();
    print_warning(fmt::format("skipped: {}", error.what()));
    ++skipped_;
    return;
  }

  if (draws()) last_picture_ = picture_for(file);
  const ImageResult result = handle(path, image, last_picture_);
  before_printing();
  fmt::print("{}", result.text);
  if (draws()) write_image(last_picture_, result.picture);
  flush_output();
  ++handled_;
}

int ImageRun::run(bool prompts, const Handler& handle) {
  const std::vector<std::string> images = list_images();
  if (draws() && !picture_folder_.empty()) {
    create_folder(portable_path(picture_folder_));
    for (const std::string& image : images) taken_.insert(identity_of(portable_path(image)));
  }

  const ProgressBar progress(images.size());
  for (std::size_t done = 0; done < images.size(); ++done) {
    progress.show(done);
    process(images[done], handle, [&] { progress.hide(); });
  }
  for (std::string line; images.empty();) {
    if (prompts) fmt::print("Enter Image Path: ");
    flush_output();
    std::string path;
    while (path.empty() && std::getline(std::cin, line)) path = path_in(line);
    if (path.empty()) break;
    if (path.find('\0') != std::string::npos) {
      fail("the paths on stdin are not UTF-8 text; save the list as UTF-8");
    }
    process(path, handle, [] {});
  }

  if (draws() && handled_ > 0) {
    print_note(handled_ == 1 || picture_folder_.empty()
                   ? fmt::format("Wrote {}", last_picture_.string())
                   : fmt::format("Wrote {} pictures to {}", handled_, picture_folder_));
  }
  if (skipped_ == 0) return 0;
  print_error(fmt::format("{} of {} images could not be read", skipped_, skipped_ + handled_));
  return failure_status;
}

}  // namespace gloam::cli
