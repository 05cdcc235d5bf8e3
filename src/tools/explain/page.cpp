#include "tools/explain/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace gloam::explain {
namespace {

constexpr std::size_t page_width = 100;
constexpr int label_width = 20;
constexpr std::size_t most_table_rows = 20;

/// In characters, of UTF-8.
std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string cell_text(const Json& value) {
  if (value.is_number_float()) return number(value.get<double>());
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "";
  return value.is_null() ? "" : value.dump();
}

}  // namespace

std::string number(double value) {
  return fmt::format("{:.4g}", value == 0 ? 0 : value);  // and not -0
}

std::string listed(std::span<const int> sorted) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
    while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
    if (last == first + 1) last = first;
    runs.push_back(first == last ? std::to_string(sorted[first])
                                 : fmt::format("{} to {}", sorted[first], sorted[last]));
  }
  constexpr std::size_t most_runs = 8;
  if (runs.size() > most_runs) {
    runs.erase(runs.begin() + 4, runs.end() - 1);
    runs[3] = "...";
  }
  return runs.empty() ? "none" : fmt::to_string(fmt::join(runs, ", "));
}

Json json_of(float value) {
  return shortest(value);
}

Json json_of(std::span<const float> values) {
  Json list = Json::array();
  for (const float value : values) list.push_back(shortest(value));
  return list;
}

Json json_of(const Shape& shape) {
  return {{"width", shape.w}, {"height", shape.h}, {"channels", shape.c}};
}

Page::Page() : json_(std::make_unique<Json>(Json::object())) {}
Page::Page(Page&& other) noexcept = default;
Page::~Page() = default;

void Page::heading(std::string_view title) {
  text_ += fmt::format("\n{}\n", title);
}

void Page::remark(std::string_view sentence) {
  wrap("  ", sentence);
}

void Page::line(std::string_view label, std::string_view working) {
  wrap(fmt::format("  {:<{}} ", label, label_width), working);
}

void Page::set(std::string_view key, const Json& value) {
  (*json_)[std::string(key)] = value;
}

void Page::matrix(std::string_view key, std::string_view caption, const ConstView& plane) {
  Json values = Json::array();
  std::vector<std::vector<std::string>> cells(plane.shape.h);
  for_each_index({.h = plane.shape.h, .w = plane.shape.w}, [&](int, int, int y, int x) {
    values[y].push_back(shortest(plane(0, 0, y, x)));
    cells[y].push_back(number(plane(0, 0, y, x)));
  });
  fact(key, values, "{}", caption);
  align(cells);
}

void Page::table(std::string_view key, std::string_view caption, const Json& rows) {
  fact(key, rows, "{}", caption);
  std::vector<std::vector<std::string>> cells(1);
  for (const auto& column : rows.front().items()) cells[0].push_back(label_of(column.key()));
  for (const Json& row : rows) {
    std::ranges::transform(row, std::back_inserter(cells.emplace_back()), cell_text);
  }
  if (rows.size() > most_table_rows) {
    cells.erase(cells.begin() + most_table_rows / 2 + 1, cells.end() - most_table_rows / 2);
    cells[most_table_rows / 2] = {"..."};
  }
  align(cells);
}

void Page::append(std::string_view key, const Page& part, bool is_shown) {
  (*json_)[std::string(key)].push_back(part.json());
  if (is_shown) text_ += part.text_;
}

void Page::merge(const Page& part, bool is_shown) {
  json_->update(part.json());
  if (is_shown) text_ += part.text_;
}

std::string Page::label_of(std::string_view key) {
  std::string label(key);
  std::ranges::replace(label, '_', ' ');
  return label;
}

void Page::wrap(std::string start, std::string_view words) {
  const std::string indent(width_of(start), ' ');
  for (const std::string_view word : words_in(words)) {
    if (width_of(start) > indent.size() && width_of(start) + width_of(word) > page_width) {
      start.back() = '\n';
      text_ += std::exchange(start, indent);
    }
    start += fmt::format("{} ", word);
  }
  text_ += start.erase(start.find_last_not_of(' ') + 1) + '\n';
}

void Page::align(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const std::vector<std::string>& row : rows) {
    std::string cells = "    ";
    for (std::size_t i = 0; i < row.size(); ++i) {
      cells += fmt::format("  {:>{}}", row[i], widths[i]);
    }
    text_ += cells.erase(cells.find_last_not_of(' ') + 1) + '\n';
  }
}

}  // namespace gloam::explain
