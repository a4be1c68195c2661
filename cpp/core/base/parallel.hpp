// Threads, interruption and progress. All loops of one call share one OpenMP team.
#pragma once

#include <functional>
#include <vector>

#include "core/base/types.hpp"

namespace mlpselect {

// Runs `work` with a team of that many threads, or as many as the system allows. Meanwhile the
// caller's thread calls `poll` with the share done. If that throws, the work stops and the
// exception goes on to the caller.
void run_on_team(int threads, const std::function<void()>& work,
                 const std::function<void(double)>& poll);

// task(0) ... task(count - 1), handed out in order. Each must write only its own results, and may
// run loops of its own. They make up `share` of what is left of the enclosing task's work.
void for_each(Index count, const std::function<void(Index)>& task, double share = 1);

// Of the enclosing team, or 1.
int team_size();

// Long loops call this. It throws once the team has been told to stop.
void stop_if_interrupted();

// A trace of the loops, from which bench/scale.py works out the speed-up on any number of cores.
// While it is on, work is cut up as usual but runs on one thread.
enum class Event { kLoopBegins, kTaskBegins, kTaskEnds, kLoopEnds };
using Trace = std::vector<std::pair<Event, double>>;  // with the processor's seconds
void start_trace();
Trace finish_trace();

}  // namespace mlpselect
