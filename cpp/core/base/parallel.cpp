#include "core/base/parallel.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <future>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/task_record.hpp"

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace mlpselect {
namespace {

struct Interrupted {};
thread_local const std::atomic<bool>* stop_signal = nullptr;

// Whether a limit on the address space (ulimit -v) leaves room for this many threads. glibc gives
// each 72 MiB for its stack and its heap, and ends the process if one cannot allocate its
// thread-local data. The rest is for the work.
bool has_room_for([[maybe_unused]] int threads) {
#ifdef MAP_NORESERVE
  const std::size_t bytes = std::size_t(threads) << 27;
  void* room = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) return false;
  munmap(room, bytes);
#endif
  return true;
}

}  // namespace

int affordable_threads(int wanted) {
  while (wanted > 1 && !has_room_for(wanted)) wanted = wanted * 3 / 4;
  return std::max(wanted, 1);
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
  std::future<void> result;
  try {
    result = std::async(std::launch::async, work);
  } catch (const std::system_error&) {
    return work();  // no thread is to be had, so Ctrl-C must wait
  }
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
  std::atomic<Index> next{0};
  // Inside a task, all the team's threads are at work already.
  const bool is_nested = stop_signal != nullptr;
  std::optional<StageRecorder> recorder;
  if (!is_nested && is_recording_tasks()) recorder.emplace(threads_);
  const auto take_tasks = [&] {
    const std::atomic<bool>* outer = std::exchange(stop_signal, &stopping_);
    for (Index i = next++; i < count && !stopping_; i = next++) {
      // No exception may leave a thread: keep the first, and stop the other tasks.
      try {
        recorder ? recorder->run([&] { task(i); }) : task(i);
        const std::lock_guard lock(mutex);
        done_ = done_ + share / static_cast<double>(count);
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (!failure) failure = std::current_exception();
        stopping_ = true;
      }
    }
    stop_signal = outer;
  };
  const Index threads = is_nested || recorder ? 1 : std::min<Index>(count, threads_);
  std::vector<std::thread> helpers;
  try {
    for (Index t = 1; t < threads && next < count; ++t) helpers.emplace_back(take_tasks);
  } catch (const std::exception&) {
    // The system allows no more threads. Those that it gave reach the same results.
  }
  take_tasks();
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
  if (stopping_) throw Interrupted{};
}

}  // namespace mlpselect
