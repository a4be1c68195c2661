// Threads, interruption and progress. No thread outlives the call that started it, so a fork is
// safe.
#pragma once

#include <atomic>
#include <functional>

#include "core/base/types.hpp"

namespace mlpselect {

// At least one, and fewer than wanted only where the address space is limited.
int affordable_threads(int wanted);

class Team {
 public:
  explicit Team(int threads) : threads_(affordable_threads(threads)) {}

  int threads() const { return threads_; }

  // Runs `work` on a thread of its own while the caller's thread calls `poll` with the share done.
  // If `poll` throws, the work stops and the exception goes on to the caller.
  void run(const std::function<void()>& work, const std::function<void(double)>& poll);

  // task(0) ... task(count - 1), handed out in order. Each must write only its own results.
  // They make up `share` of the whole work.
  void for_each(Index count, double share, const std::function<void(Index)>& task);

 private:
  int threads_;
  std::atomic<bool> stopping_{false};
  std::atomic<double> done_{0};
};

// Long loops call this. It throws, inside a task, once the team has been told to stop.
void stop_if_interrupted();

// For a task that needs the result of an earlier one, which some thread is sure to have begun.
void wait_until(const std::function<bool()>& is_ready);

}  // namespace mlpselect
