#pragma once

#include <chrono>

#include "binding.h"

namespace gloam::python {

/// Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, and
/// that aborts the process at the first destructor or `catch (...)`. So such a thread sleeps until
/// the process is gone, as it does by itself from Python 3.14 on.
template <class Take>
auto take_gil_or_sleep(const Take& take) noexcept {
  try {
    return take();
  } catch (...) {
    while (true) pause();
  }
}

/// Other Python threads run while this exists.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    take_gil_or_sleep([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Within a WithoutGil, for calling Python.
class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = take_gil_or_sleep(PyGILState_Ensure);
};

template <class Action>
auto without_gil(const Action& action) {
  const WithoutGil released;
  return action();
}

using Warn = nb::typed<nb::callable, void(nb::str)>;

/// `warn` must outlive the handler, which throws if Python's filters make the warning an error.
inline WarningHandler warning_handler(const Warn& warn) {
  return [&warn](std::string_view message) {
    const WithGil held;
    warn(to_str(message));
  };
}

/// Runs Python's signal handlers, and throws what they raise, such as KeyboardInterrupt. It does so
/// only now and then, because a busy thread keeps the GIL for 5 ms.
class SignalCheck {
 public:
  void operator()() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + std::chrono::milliseconds(100);
    const WithGil held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

 private:
  std::chrono::steady_clock::time_point next_;
};

}  // namespace gloam::python
