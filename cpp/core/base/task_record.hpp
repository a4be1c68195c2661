// Each task's time and what it waits for, from which bench/scale.py works out the speed-up on any
// number of cores. While the record is on, work is cut up as usual but runs on one thread.
#pragma once

#include <functional>
#include <vector>

#include "core/base/types.hpp"

namespace mlpselect {

// One call of Team::for_each. It begins when the one before has ended.
struct RecordedStage {
  int threads;
  std::vector<double> seconds;
  std::vector<std::vector<Index>> waits;  // for each task, earlier ones whose results it needs
};

void start_task_record();
std::vector<RecordedStage> finish_task_record();
bool is_recording_tasks();

// Times the tasks that are run through it, and joins the record at the end of its life.
class StageRecorder {
 public:
  explicit StageRecorder(int threads) : stage_{threads, {}, {}} {}
  ~StageRecorder();

  void run(const std::function<void()>& task);

 private:
  RecordedStage stage_;
};

// A task that calls wait_until says here which of the earlier tasks it waits for.
void record_wait(const std::function<bool(Index)>& is_needed);

}  // namespace mlpselect
