#include "core/base/parallel.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <future>
#include <mutex>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace mlpselect {
namespace {

struct Interrupted {};
thread_local const std::atomic<bool>* stop_signal = nullptr;

}  // namespace

bool has_threads() {
#ifdef _OPENMP
  return true;
#else
  return false;
#endif
}

int openmp_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

void stop_if_interrupted() {
  if (stop_signal && stop_signal->load(std::memory_order_relaxed)) throw Interrupted{};
}

void wait_until(const std::function<bool()>& is_ready) {
  while (!is_ready()) {
    stop_if_interrupted();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

void Team::run(const std::function<void()>& work, const std::function<void(double)>& poll) {
  std::future<void> result = std::async(std::launch::async, work);
  try {
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) poll(done_);
  } catch (...) {
    stopping_ = true;
    result.wait();
    throw;
  }
  result.get();
}

void Team::for_each(Index count, double share, const std::function<void(Index)>& task) {
  std::mutex mutex;
  std::exception_ptr failure;
  [[maybe_unused]] const int threads = static_cast<int>(std::clamp<Index>(count, 1, threads_));
  // OpenMP's own dynamic schedule does not promise to hand tasks out in order.
  std::atomic<Index> next{0};
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
  for (Index i = next++; i < count && !stopping_; i = next++) {
    stop_signal = &stopping_;
    // No exception may leave a parallel region: keep the first, and stop the other tasks.
    try {
      task(i);
      const std::lock_guard lock(mutex);
      done_ = done_ + share / static_cast<double>(count);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
      stopping_ = true;
    }
    stop_signal = nullptr;
  }
  if (failure) std::rethrow_exception(failure);
  if (stopping_) throw Interrupted{};
}

}  // namespace mlpselect
