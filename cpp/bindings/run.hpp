// Runs the core without the GIL, answering Ctrl-C and reporting progress meanwhile.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <optional>
#include <thread>

#include "core/base/parallel.hpp"

namespace mlpselect::bindings {

namespace py = pybind11;

// While the interpreter shuts down, it ends a daemon thread that asks for the GIL by unwinding its
// stack, which would abort the process from the first destructor that needs Python. Such a thread
// waits for the exit instead. `call` must throw nothing of its own.
template <class Call>
void call_python(const Call& call) {
  try {
    call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class ReleasedGil {
 public:
  ~ReleasedGil() {
    call_python([&] { PyEval_RestoreThread(state_); });
  }

  // False if a signal handler or `progress` raised an exception, which is then still set.
  bool poll(const py::object& progress, double done) const {
    bool succeeded = false;
    call_python([&] {
      PyEval_RestoreThread(state_);
      succeeded = PyErr_CheckSignals() == 0;
      if (succeeded && !progress.is_none()) {
        PyObject* answer = PyObject_CallFunction(progress.ptr(), "d", done);
        succeeded = answer != nullptr;
        Py_XDECREF(answer);
      }
      PyEval_SaveThread();
    });
    return succeeded;
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Returns what `work` does.
template <class Work>
auto run(int threads, const py::object& progress, const Work& work) {
  struct PythonRaised {};
  std::optional<decltype(work())> result;
  try {
    const ReleasedGil released;
    run_on_team(
        threads, [&] { result = work(); },
        [&](double done) {
          if (!released.poll(progress, done)) throw PythonRaised{};
        });
  } catch (const PythonRaised&) {
    throw py::error_already_set();
  }
  return std::move(*result);
}

// With no threads asked for, the work is too short to repay starting one, and is done right here.
template <class Work>
auto run(int threads, const Work& work) {
  return threads > 0 ? run(threads, py::none(), work) : work();
}

}  // namespace mlpselect::bindings
