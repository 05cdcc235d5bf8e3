#pragma once

#include <functional>

#include "darknet/model.h"

namespace gloam::train {

/// Makes each batch norm's statistics those of some samples, and changes its scale and shift so
/// that the model computes what it did. So training, which normalises by each batch's own
/// statistics, starts from that function too. It is how a folded batch norm is unfolded.
///
/// The length of a filter before a batch norm changes nothing but how fast it learns, so each gets
/// weights whose root mean square is `typical_weight`, or more if it varies little.
///
/// `write(index, input)` writes one of the `samples` into an input of the model's size.
void settle_batch_norms(darknet::Model& model, int samples,
                        const std::function<void(int index, const View& input)>& write,
                        float typical_weight, int threads);

}  // namespace gloam::train
