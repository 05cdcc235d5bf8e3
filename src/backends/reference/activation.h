#pragma once

#include <algorithm>
#include <cmath>

#include "graph/activation.h"

namespace gloam::backends::reference {

template <class T>
T logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

/// The constants have as many digits as Darknet gives them.
template <class T>
T activate(graph::Activation activation, T x) {
  using enum graph::Activation;
  switch (activation) {
    case linear: break;
    case relu: return std::max<T>(x, 0);
    case leaky: return x > 0 ? x : T(0.1) * x;
    case relie: return x > 0 ? x : T(0.01) * x;
    case ramp: return std::max<T>(x, 0) + T(0.1) * x;
    case relu6: return std::clamp<T>(x, 0, 6);
    case hardtan: return std::clamp<T>(x, -1, 1);
    case lhtan: {
      const T inside = std::clamp<T>(x, 0, 1);
      return inside + T(0.001) * (x - inside);
    }
    case plse: {
      const T inside = std::clamp<T>(x, -4, 4);
      return inside / 8 + T(0.5) + T(0.01) * (x - inside);
    }
    case stair: {
      const T steps = std::floor(x / 2);
      return steps + std::max<T>(x - 2 * steps - 1, 0);
    }
    case sign: return x > 0 ? 1 : -1;
    case elu: return x >= 0 ? x : std::expm1(x);
    case selu: return T(1.0507) * (x >= 0 ? x : T(1.6732) * std::expm1(x));
    case logistic: return reference::logistic(x);
    case loggy: return 2 * reference::logistic(x) - 1;
    case tanh: return std::tanh(x);
    case swish: return x * reference::logistic(x);
    case gelu: return x / 2 * (1 + std::tanh(T(0.797885) * x + T(0.035677) * x * x * x));
    case mish: return x * std::tanh(x > 20 ? x : std::log1p(std::exp(x)));
    case hard_mish: return x > 0 ? x : x > -2 ? x + x * x / 2 : 0;
  }
  return x;
}

}  // namespace gloam::backends::reference
