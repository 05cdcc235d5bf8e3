#pragma once

#include <fmt/core.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json.h"
#include "core/base/tensor.h"

namespace gloam::explain {

/// To four digits.
std::string number(double value);
/// Such as "0 to 3, 7", and cut short if it is long.
std::string listed(std::span<const int> sorted);

Json json_of(float value);
Json json_of(std::span<const float> values);
/// Of one sample.
Json json_of(const Shape& shape);

/// An explanation while it is written. Each call adds to the text and to the JSON, so that the two
/// say the same.
class Page {
 public:
  Page();
  Page(Page&& other) noexcept;
  Page& operator=(Page&&) = delete;
  ~Page();

  void heading(std::string_view title);
  /// Only for the text.
  void remark(std::string_view sentence);
  void line(std::string_view label, std::string_view working);

  /// The key, with spaces for underscores, labels the line that shows how the value comes about.
  template <class... Args>
  void fact(std::string_view key, const Json& value, fmt::format_string<Args...> working,
            Args&&... args) {
    set(key, value);
    line(label_of(key), fmt::format(working, std::forward<Args>(args)...));
  }
  /// Only for the JSON.
  void set(std::string_view key, const Json& value);

  /// The rows and columns of a view's first plane.
  void matrix(std::string_view key, std::string_view caption, const ConstView& plane);
  /// The rows are objects with the same keys. The text leaves out the middle of a long table.
  void table(std::string_view key, std::string_view caption, const Json& rows);

  /// Adds another page's JSON to the list at `key`, and its text if that `is_shown`.
  void append(std::string_view key, const Page& part, bool is_shown);
  /// The same for the keys of its JSON.
  void merge(const Page& part, bool is_shown);

  const std::string& text() const { return text_; }
  const Json& json() const { return *json_; }

 private:
  static std::string label_of(std::string_view key);
  void wrap(std::string start, std::string_view words);
  void align(const std::vector<std::vector<std::string>>& rows);

  std::string text_;
  std::unique_ptr<Json> json_;
};

}  // namespace gloam::explain
