#include "gloam/model.h"

#include "api/model_data.h"
#include "darknet/names.h"
#include "runtime/settings.h"

namespace gloam {
namespace {

using detail::ModelData;

std::shared_ptr<ModelData> assemble(darknet::Cfg cfg, darknet::WeightsFile weights,
                                    const std::filesystem::path& names, Dialect dialect,
                                    Warnings& warnings) {
  auto data = std::make_shared<ModelData>(
      load_model(std::move(cfg), std::move(weights), dialect, warnings));
  const darknet::Network& network = data->darknet.network;
  if (network.classes() > limits::classes) {
    fail_at(network.layers.back().where,
            "the network has {} outputs, more than the limit of {} classes", network.classes(),
            limits::classes);
  }
  data->names = names.empty() ? darknet::numbered_names(network.classes())
                              : darknet::read_names(names, network.classes(), warnings);
  if (network.heads.empty() && !data->darknet.cfg.net.flag("letter_box")) {
    report_assumed_dialect(data->darknet.conventions.fork, "how they fit an image to a classifier",
                           warnings);
  }
  return data;
}

}  // namespace

Model::Model(std::shared_ptr<const ModelData> data) : data_(std::move(data)) {}

Model Model::load(const std::filesystem::path& cfg, const std::filesystem::path& weights,
                  const LoadOptions& options) {
  Warnings warnings(options.on_warning);
  darknet::Cfg parsed = darknet::read_cfg(cfg, warnings);
  const auto names =
      options.names.empty() ? darknet::names_beside(cfg).value_or("") : options.names;
  auto data =
      assemble(std::move(parsed), darknet::WeightsFile(weights), names, options.dialect, warnings);
  warnings.summarize();
  return Model(std::move(data));
}

Model Model::from_memory(std::string_view cfg, std::span<const std::byte> weights,
                         std::string_view names, const LoadOptions& options) {
  Warnings warnings(options.on_warning);
  darknet::Cfg parsed =
      darknet::parse_cfg(TextFile::from_bytes(cfg, "<cfg>", "a cfg file"), warnings);
  auto data = assemble(std::move(parsed), darknet::WeightsFile(weights), options.names,
                       options.dialect, warnings);
  if (!names.empty()) {
    data->names = darknet::parse_names(TextFile::from_bytes(names, "<names>", "a names file"),
                                       data->darknet.network.classes(), warnings);
  }
  warnings.summarize();
  return Model(std::move(data));
}

int Model::input_width() const {
  return data_->darknet.network.input_shape().w;
}

int Model::input_height() const {
  return data_->darknet.network.input_shape().h;
}

int Model::input_channels() const {
  return data_->darknet.network.input_shape().c;
}

std::span<const std::string> Model::class_names() const {
  return data_->names;
}

std::shared_ptr<const runtime::Plan> ModelData::plan(const RunOptions& options) const {
  const int threads = runtime::thread_count(options.threads);
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<const runtime::Plan>& cached = plans_[{options.backend, threads}];
  std::shared_ptr<const runtime::Plan> plan = cached.lock();
  if (!plan) {
    cached = plan = runtime::make_plan(darknet.network.graph, darknet.parameters.span(),
                                       *runtime::make_backend(options.backend), threads);
  }
  return plan;
}

}  // namespace gloam
