#pragma once

#include <memory>

#include "data/detection_set.h"
#include "data/detector_augmentation.h"
#include "data/image_cache.h"
#include "data/source.h"

namespace gloam::data {

/// Augmented samples for training, at whatever size each mini-batch has. Each pass takes every
/// image once, in a seeded order.
std::unique_ptr<const Source> make_detector_source(std::shared_ptr<const DetectionSet> set,
                                                   const DetectorAugmentation& augmentation,
                                                   const Batching& batching);

}  // namespace gloam::data
