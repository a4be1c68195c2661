#include "core/base/task_record.hpp"

#include <atomic>
#include <ctime>
#include <mutex>
#include <utility>

namespace mlpselect {
namespace {

std::atomic<bool> is_recording{false};
std::mutex record_mutex;
std::vector<RecordedStage> recorded_stages;
thread_local RecordedStage* stage_in_hand = nullptr;

// Time on the processor, so that other programs do not disturb the record.
double thread_seconds() {
#ifdef CLOCK_THREAD_CPUTIME_ID
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
#else
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
#endif
}

}  // namespace

void start_task_record() {
  const std::lock_guard lock(record_mutex);
  recorded_stages.clear();
  is_recording = true;
}

std::vector<RecordedStage> finish_task_record() {
  const std::lock_guard lock(record_mutex);
  is_recording = false;
  return std::exchange(recorded_stages, {});
}

bool is_recording_tasks() { return is_recording; }

StageRecorder::~StageRecorder() {
  stage_in_hand = nullptr;
  const std::lock_guard lock(record_mutex);
  recorded_stages.push_back(std::move(stage_));
}

void StageRecorder::run(const std::function<void()>& task) {
  stage_in_hand = &stage_;
  stage_.waits.emplace_back();
  stage_.seconds.push_back(-thread_seconds());
  task();
  stage_.seconds.back() += thread_seconds();
}

void record_wait(const std::function<bool(Index)>& is_needed) {
  if (!stage_in_hand) return;
  const Index earlier = static_cast<Index>(stage_in_hand->waits.size()) - 1;
  for (Index task = 0; task < earlier; ++task) {
    if (is_needed(task)) stage_in_hand->waits.back().push_back(task);
  }
}

}  // namespace mlpselect
