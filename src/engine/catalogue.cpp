#include "engine/catalogue.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "engine/catalogue.json.h"

namespace gloam::engine {
namespace {

CatalogueEntry entry_from(const Json& json) {
  CatalogueEntry entry{
      .name = json.at("name"),
      .task = json.at("task") == "classify" ? CatalogueTask::classify : CatalogueTask::detect,
      .is_default = json.value("default", false),
      .is_for_fine_tuning = json.value("fine_tune", false),
      .classes = json.at("classes"),
      .licence = json.at("licence")};
  if (const auto accuracy = json.find("accuracy"); accuracy != json.end()) {
    entry.accuracy = PublishedAccuracy{accuracy->at("percent"), accuracy->at("metric"),
                                       accuracy->at("data"), accuracy->at("source")};
  }
  for (const Json& file : json.at("files")) {
    entry.files.push_back({file.at("part"), file.at("address"), file.at("bytes"), file.at("sha256"),
                           file.at("hash") == "reported"});
  }
  return entry;
}

}  // namespace

std::string_view task_word(CatalogueTask task) {
  return task == CatalogueTask::classify ? "classify" : "detect";
}

std::int64_t CatalogueEntry::bytes() const {
  std::int64_t sum = 0;
  for (const CatalogueFile& file : files) sum += file.bytes;
  return sum;
}

std::span<const CatalogueEntry> catalogue() {
  static const std::vector<CatalogueEntry> entries = [] {
    std::vector<CatalogueEntry> read;
    for (const Json& json : Json::parse(embedded::catalogue_json)) read.push_back(entry_from(json));
    return read;
  }();
  return entries;
}

const CatalogueEntry* find_in_catalogue(std::string_view name) {
  const auto found = std::ranges::find(catalogue(), to_lower(name), &CatalogueEntry::name);
  return found == catalogue().end() ? nullptr : &*found;
}

std::string catalogue_hint(std::string_view name) {
  std::vector<std::string_view> names;
  for (const CatalogueEntry& entry : catalogue()) names.push_back(entry.name);
  const std::optional<std::string_view> meant = likely_meant(to_lower(name), names);
  return fmt::format("{}`gloam models` lists the models that have a name",
                     meant ? fmt::format("did you mean {}? ", *meant) : "");
}

const CatalogueEntry& default_model(CatalogueTask task) {
  return *std::ranges::find_if(catalogue(), [&](const CatalogueEntry& entry) {
    return entry.is_default && entry.task == task;
  });
}

const CatalogueEntry& model_to_fine_tune(CatalogueTask task) {
  return *std::ranges::find_if(catalogue(), [&](const CatalogueEntry& entry) {
    return entry.is_for_fine_tuning && entry.task == task;
  });
}

}  // namespace gloam::engine
