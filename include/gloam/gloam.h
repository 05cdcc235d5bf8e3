#pragma once

// The whole public interface. docs/library.md is its guide.

#include "gloam/check.h"
#include "gloam/classifier.h"
#include "gloam/detector.h"
#include "gloam/error.h"
#include "gloam/evaluation.h"
#include "gloam/image.h"
#include "gloam/model.h"
#include "gloam/onnx.h"
#include "gloam/suspects.h"
#include "gloam/tensor_runner.h"
#include "gloam/training.h"
