#include "darknet/model_names.h"

#include "darknet/names.h"
#include "darknet/tree.h"

namespace gloam::darknet {

std::vector<std::string> model_names(const Model& model, const NameReader& read,
                                     Warnings& warnings) {
  const int classes = model.network.classes();
  const std::vector<Head>& heads = model.network.heads;
  if (heads.empty()) return read(classes, warnings);
  const std::vector<int> map =
      read_class_map_if_present(model.cfg.layers[heads.back().layer], classes);
  if (map.empty() || std::ssize(map) == classes) return read(classes, warnings);

  bool fits_labels = true;
  Warnings misfits([&](std::string_view) { fits_labels = false; });
  const std::vector<std::string> labels = read(static_cast<int>(map.size()), misfits);
  if (!fits_labels) return read(classes, warnings);
  std::vector<std::string> names = numbered_names(classes);
  for (std::size_t label = 0; label < map.size(); ++label) names[map[label]] = labels[label];
  return names;
}

}  // namespace gloam::darknet
