#include "gloam/model.h"

#include "binding.h"
#include "engine/devices.h"
#include "engine/model_files.h"
#include "model/model_spec.h"
#include "tools/explain/explain.h"

namespace gloam::python {
namespace {

const ModelSpec& spec(const Model& model) {
  return *detail::ModelAccess::spec(model);
}

std::optional<std::tuple<double, double>> sample_range(const Model& model) {
  const std::optional<SampleRange>& range = spec(model).preprocessing.images.sample_range;
  if (!range) return std::nullopt;
  return std::tuple(range->low, range->high);
}

/// A download runs Python's signal handlers, so that Ctrl-C cancels it.
void check_signals(std::int64_t /*done*/, std::int64_t /*total*/) {
  const WithGil held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

using OptionalPath = std::optional<Path>;
/// The cfg, the weights, the names file, the catalogue's name, and the project's .data file.
using FoundFiles = std::tuple<Path, Path, OptionalPath, std::string, OptionalPath>;

engine::FindSettings find_settings(const Warn& note, const Warn& warn, bool progress_bar) {
  return {.fetch = {.progress_bar = progress_bar,
                    .on_progress = check_signals,
                    .on_note = warning_handler(note),
                    .on_warning = warning_handler(warn)}};
}

/// A model that cannot be found or downloaded is an OSError, and any other fault a ValueError.
FoundFiles found_files(const std::function<engine::ModelFiles()>& find, bool is_download) {
  try {
    const engine::ModelFiles files = without_gil(find);
    const auto if_any = [](const Path& path) { return path.empty() ? OptionalPath() : path; };
    return {files.cfg, files.weights, if_any(files.names), files.name, if_any(files.data)};
  } catch (const engine::ModelNotFound& error) {
    PyErr_SetObject(PyExc_FileNotFoundError, to_str(error.what()).ptr());
  } catch (const Error& error) {
    PyErr_SetObject(is_download ? PyExc_OSError : PyExc_ValueError, to_str(error.what()).ptr());
  }
  throw nb::python_error();
}

FoundFiles find_model(const Path& model, const Path& weights, const Warn& note, const Warn& warn,
                      bool progress_bar) {
  return found_files(
      [&] { return engine::find_model(model, weights, find_settings(note, warn, progress_bar)); },
      engine::catalogue_entry_for(model) != nullptr);
}

/// The catalogue's model, whatever the working folder holds. No name stands for the default.
FoundFiles fetch_model(const std::string& name, const Warn& note, const Warn& warn,
                       bool progress_bar) {
  const auto fetch = [&] {
    const engine::CatalogueEntry* const entry =
        name.empty() ? &engine::default_model(engine::CatalogueTask::detect)
                     : engine::find_in_catalogue(name);
    if (!entry) engine::fail_no_such_model(name);
    return engine::fetch_model(*entry, find_settings(note, warn, progress_bar));
  };
  return found_files(fetch, true);
}

Model load(const Path& cfg, const Path& weights, const Path& names_file,
           const std::vector<std::string>& names, const std::optional<std::tuple<int, int>>& size,
           Dialect dialect, const std::string& preprocessing, const std::vector<float>& anchors,
           const Warn& warn) {
  return blaming_arguments([&] {
    const WithoutGil released;
    const Model model = Model::load(cfg, weights,
                                    {.names_file = names_file,
                                     .class_names = names,
                                     .dialect = dialect,
                                     .on_warning = warning_handler(warn),
                                     .on_progress = check_signals,
                                     .onnx = {preprocessing, anchors}});
    return size ? model.with_input_size(std::get<0>(*size), std::get<1>(*size)) : model;
  });
}

using Floats = nb::ndarray<nb::numpy, const float, nb::c_contig>;

/// The text and the JSON.
std::tuple<nb::str, nb::str> explain_layer(const Model& model, const RunOptions& run, int layer,
                                           const Path& input, const std::optional<Floats>& array,
                                           const Path& labels, const std::vector<int>& at,
                                           std::optional<std::uint64_t> seen, Fit fit,
                                           const Path& figure, const Warn& warn) {
  explain::Options options{
      layer, {.input = input, .fit = fit, .batch = 1}, labels, at, seen, figure, run};
  if (array) {
    options.subject.array = {{array->shape_ptr(), array->shape_ptr() + array->ndim()},
                             {array->data(), array->data() + array->size()}};
  }
  const auto [text, json] = blaming_arguments([&] {
    const WithoutGil released;
    std::vector<std::string> warnings;
    const explain::Explanation explanation = [&] {
      const WithoutFork planning;
      return explain::explain(detail::ModelAccess::spec(model), options,
                              [&](std::string_view message) { warnings.emplace_back(message); });
    }();
    std::ranges::for_each(warnings, warning_handler(warn));
    return explanation;
  });
  return {to_str(text), to_str(json)};
}

void bind_options(nb::module_& module) {
  nb::enum_<Dialect>(module, "Dialect")
      .value("auto", Dialect::automatic)
      .value("alexeyab", Dialect::alexeyab)
      .value("pjreddie", Dialect::pjreddie);
  nb::enum_<Backend>(module, "Backend")
      .value("auto", Backend::automatic)
      .value("cpu", Backend::cpu)
      .value("reference", Backend::reference)
      .value("cuda", Backend::cuda)
      .value("cuda_host", Backend::cuda_host);
  nb::enum_<Precision>(module, "Precision")
      .value("fp32", Precision::fp32)
      .value("fp16", Precision::fp16)
      .value("bf16", Precision::bf16);
  nb::enum_<Fit>(module, "Fit")
      .value("auto", Fit::automatic)
      .value("stretch", Fit::stretch)
      .value("letterbox", Fit::letterbox)
      .value("crop", Fit::centre_crop);
  nb::class_<RunOptions>(module, "RunOptions")
      .def(
          "__init__",
          [](RunOptions* self, int threads, Backend backend, Precision precision, int gpu) {
            threads = blaming_arguments([&] { return engine::thread_count(threads); });
            new (self) RunOptions{threads, backend, precision, gpu};
          },
          "threads"_a, "backend"_a, "precision"_a, "gpu"_a)
      .def_ro("threads", &RunOptions::threads);
  module.def("cores", physical_cores);
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_options(module);
  nb::class_<Model>(module, "Model")
      .def_prop_ro("names",
                   [](const Model& model) {
                     std::vector<nb::str> names;
                     std::ranges::transform(model.class_names(), std::back_inserter(names), to_str);
                     return names;
                   })
      .def_prop_ro("input_shape",
                   [](const Model& model) {
                     return std::tuple(model.input_channels(), model.input_height(),
                                       model.input_width());
                   })
      .def_prop_ro("sample_range", sample_range)
      .def_prop_ro("layers", [](const Model& model) { return spec(model).network.layers.size(); })
      .def_prop_ro("is_detector", [](const Model& model) { return spec(model).is_detector(); })
      .def_prop_ro("is_recurrent", [](const Model& model) { return spec(model).is_recurrent(); });
  module.def("find_model", find_model, "model"_a, "weights"_a, "note"_a, "warn"_a,
             "progress_bar"_a);
  module.def("fetch_model", fetch_model, "name"_a, "note"_a, "warn"_a, "progress_bar"_a);
  module.def("explain", explain_layer, "model"_a, "run"_a, "layer"_a, "file"_a, "array"_a.none(),
             "labels"_a, "at"_a, "seen"_a.none(), "fit"_a, "figure"_a, "warn"_a);
  module.def("load", load, "cfg"_a, "weights"_a, "names_file"_a, "names"_a, "size"_a.none(),
             "dialect"_a, "preprocessing"_a, "anchors"_a, "warn"_a);
}

}  // namespace gloam::python
