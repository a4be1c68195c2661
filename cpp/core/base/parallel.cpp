#include "core/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif
#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

// Tasks came with OpenMP 3, and groups of them with 4.
#if defined(_OPENMP) && _OPENMP >= 201307
#define MLPSELECT_OPENMP
#endif

namespace mlpselect {
namespace {

struct Interrupted {};

struct Team {
  int threads;
  std::atomic<bool> stopping{false};
  std::mutex mutex = {};
  std::exception_ptr failure = nullptr;  // the first
  double done = 0;
};

// The task that this thread is running.
struct Context {
  Team* team;
  double share_left;  // of the whole work
  int depth;
};
thread_local Context* context = nullptr;

std::optional<Trace> trace;

void note(Event event) {
  if (trace) trace->emplace_back(event, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}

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

// Runs `work` on up to that many new threads and on this one. Returns how many there were in all.
int on_plain_threads(int more, const std::function<void(bool is_caller)>& work) {
  std::vector<std::thread> helpers;
  try {
    while (static_cast<int>(helpers.size()) < more) helpers.emplace_back(work, false);
  } catch (const std::exception&) {
    // The system allows no more threads. Those that it gave reach the same results.
  }
  work(true);
  for (std::thread& helper : helpers) helper.join();
  return 1 + static_cast<int>(helpers.size());
}

// OpenMP ends the process if it cannot start a thread, so they are tried out first.
int affordable_threads(int wanted) {
  while (wanted > 1 && !has_room_for(wanted)) wanted = wanted * 3 / 4;
  if (wanted <= 1) return 1;
  std::promise<void> all_started;
  const std::shared_future<void> signal = all_started.get_future();
  return on_plain_threads(
      wanted - 1, [&](bool is_caller) { is_caller ? all_started.set_value() : signal.wait(); });
}

long process_id() {
#ifdef _POSIX_VERSION
  return getpid();
#else
  return 0;  // there is no fork
#endif
}

// The thread that leads a caller's teams, since GNU OpenMP hangs in a forked child if the forking
// thread has ever led one. It outlives a call: the threads of a new team often start on one core,
// where each spins for milliseconds while it waits for the other.
class Leader {
 public:
  // Throws std::system_error if no thread is to be had.
  static std::shared_ptr<Leader> start() {
    auto leader = std::make_shared<Leader>();
    std::thread(&Leader::serve, leader).detach();
    return leader;
  }

  // False if the thread has ended, or was left behind by a fork.
  bool accept(std::packaged_task<void()>& job) {
    if (process_ != process_id()) return false;
    std::unique_lock lock(mutex_);
    if (has_ended_) return false;
    job_ = std::move(job);
    lock.unlock();
    wake_.notify_one();
    return true;
  }

 private:
  // Long enough to bridge Python's work between two calls. Then the team's memory goes back.
  static constexpr std::chrono::milliseconds kPatience{200};

  void serve() {
    std::unique_lock lock(mutex_);
    const auto has_job = [&] { return job_.valid(); };
    wake_.wait(lock, has_job);
    do {
      std::packaged_task<void()> job = std::move(job_);
      lock.unlock();
      job();
      lock.lock();
    } while (wake_.wait_for(lock, kPatience, has_job));
    has_ended_ = true;
  }

  const long process_ = process_id();
  std::mutex mutex_;
  std::condition_variable wake_;
  std::packaged_task<void()> job_;
  bool has_ended_ = false;
};
thread_local std::shared_ptr<Leader> idle_leader;
thread_local int threads_at_hand = 1;  // of a leader: those that OpenMP keeps from its last team

// No exception may leave a thread: the first is kept, and stops the other tasks.
void run_task(Context own, const std::function<void()>& task) {
  Context* outer = std::exchange(context, &own);
  std::exception_ptr failure;
  try {
    task();
  } catch (...) {
    failure = std::current_exception();
  }
  context = outer;
  if (!failure && own.share_left == 0) return;
  const std::lock_guard lock(own.team->mutex);
  own.team->done += own.share_left;
  if (failure && !own.team->stopping.exchange(true)) own.team->failure = failure;
}

// Runs `take_tasks` here, and on up to `helpers` threads as they come free.
void share_out(int helpers, const std::function<void()>& take_tasks) {
#ifdef MLPSELECT_OPENMP
#pragma omp taskgroup
  {
    for (int t = 0; t < helpers; ++t) {
#pragma omp task shared(take_tasks)
      take_tasks();
    }
    take_tasks();
  }
#else
  on_plain_threads(context->depth == 0 ? helpers : 0, [&](bool) { take_tasks(); });
#endif
}

}  // namespace

void run_on_team(int threads, const std::function<void()>& work,
                 const std::function<void(double)>& poll) {
  Team team{threads};
  std::packaged_task<void()> job([&] {
    if (!trace && team.threads > threads_at_hand) team.threads = affordable_threads(team.threads);
    if (team.threads == 1 || trace) return run_task({&team, 1, 0}, work);
#ifdef MLPSELECT_OPENMP
    threads_at_hand = team.threads;
#pragma omp parallel num_threads(team.threads)
#pragma omp single
#endif
    run_task({&team, 1, 0}, work);
  });
  std::future<void> result = job.get_future();
  // Taken while it works, since `poll` may call the core again.
  std::shared_ptr<Leader> leader = std::exchange(idle_leader, nullptr);
  try {
    if (!leader || !leader->accept(job)) (leader = Leader::start())->accept(job);
  } catch (const std::system_error&) {
    team.threads = 1;
    job();  // no thread is to be had, so Ctrl-C must wait
  }
  try {
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      std::unique_lock lock(team.mutex);
      const double done = team.done;
      lock.unlock();
      poll(std::min(done, 1.0));
    }
  } catch (...) {
    team.stopping = true;
    result.wait();
    throw;
  }
  idle_leader = std::move(leader);
  result.get();
  if (team.failure) std::rethrow_exception(team.failure);
}

void for_each(Index count, const std::function<void(Index)>& task, double share) {
  if (!context) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }
  if (count == 0) return;
  const Context each{context->team, context->share_left * share / static_cast<double>(count),
                     context->depth + (count > 1)};
  context->share_left *= 1 - share;
  std::atomic<Index> next{0};
  const auto take_tasks = [&] {
    for (Index i = next++; i < count && !each.team->stopping; i = next++) {
      note(Event::kTaskBegins);
      run_task(each, [&] { task(i); });
      note(Event::kTaskEnds);
    }
  };
  const auto helpers = static_cast<int>(std::min<Index>(count, each.team->threads) - 1);
  note(Event::kLoopBegins);
  helpers > 0 && !trace ? share_out(helpers, take_tasks) : take_tasks();
  note(Event::kLoopEnds);
  stop_if_interrupted();
}

int team_size() { return context ? context->team->threads : 1; }

void stop_if_interrupted() {
  if (context && context->team->stopping.load(std::memory_order_relaxed)) throw Interrupted{};
}

void start_trace() { trace.emplace(); }

Trace finish_trace() { return std::exchange(trace, std::nullopt).value_or(Trace()); }

}  // namespace mlpselect
