#include "train/batching.h"

#include <algorithm>

namespace gloam::train {

Batching read_batching(const darknet::Section& net, Warnings& warnings) {
  const int batch = net.integer("batch", 1, darknet::positive);
  const int subdivisions = net.integer("subdivisions", 1, darknet::positive);
  const int passes = std::min(subdivisions, batch);
  if (batch % subdivisions != 0) {
    warnings.add(net.where("subdivisions"),
                 "subdivisions={} does not divide batch={}, so the batch is {} mini-batches of {}",
                 subdivisions, batch, passes, batch / passes);
  }
  return {batch / passes, net.integer("time_steps", 1, darknet::positive), passes};
}

}  // namespace gloam::train
