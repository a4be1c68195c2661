#include "core/models/sampled/chains.hpp"

namespace mlpselect::sampled {
namespace {

// Steers the step's length so that the squared energy error averages its target.
class StepLength {
 public:
  explicit StepLength(double target) : target_(target) {}

  double value() const { return length_; }

  // False if the step met a wall and must be undone.
  bool accepts(double energy_error, bool is_warming_up) {
    const double excess = energy_error * energy_error / target_;
    if (!(excess < kWall)) {
      length_ *= 0.8;
      return false;
    }
    // The cap keeps one large error from shortening many steps.
    length_ *= std::exp((is_warming_up ? 0.02 : 0.005) * (1 - std::min(excess, 10.0)));
    return true;
  }

 private:
  static constexpr double kWall = 1000;
  double target_, length_ = 0.1;
};

Index blocks_at(Index step, const Schedule& schedule, Index rows) {
  double seen = static_cast<double>(rows);
  if (step < schedule.release && schedule.first_rows < rows) {
    seen *= std::pow(static_cast<double>(schedule.first_rows) / seen,
                     1 - static_cast<double>(step) / static_cast<double>(schedule.release));
  }
  return static_cast<Index>(std::ceil(seen / kBlockRows));
}

void run_chain(const Job& job, const Blocks& blocks, Index chain, Matrix& draws) {
  const Schedule& schedule = job.schedule;
  Random random(job.seed, static_cast<std::uint64_t>(chain));
  Posterior posterior(job.layout, job.prior, job.data, blocks);
  Floats start = Floats::Zero(posterior.size());
  for (Index k = 0; k < job.layout.size; ++k)
    start[k] = static_cast<float>(job.start_spreads[k] * random.normal());
  for (Index k : job.held) start[k] = 0;

  Index seen = blocks_at(0, schedule, blocks.rows);
  posterior.use_blocks(seen);
  Sampler sampler(posterior, start, schedule.memory, random);
  StepLength length(schedule.energy_error * static_cast<double>(posterior.model_size()));
  // In equilibrium the mean squared gradient is the mean curvature.
  Floats curvature = sampler.state().gradient.square(), scales;
  constexpr float kForgetting = 0.01f;

  for (Index step = 0, kept = 0; step < schedule.steps; ++step) {
    const bool is_warming_up = step < schedule.warm_up;
    if (const Index now = blocks_at(step, schedule, blocks.rows); now != seen) {
      posterior.use_blocks(seen = now);
      sampler.evaluate();
    }
    if (step <= schedule.warm_up) {
      curvature += kForgetting * (sampler.state().gradient.square() - curvature);
      scales = (1 + curvature).sqrt().inverse();
      if (step < schedule.release) {
        for (Index k : job.held) scales[k] = 0;
      }
    }
    if (!length.accepts(sampler.step(length.value(), scales), is_warming_up)) sampler.undo();
    const Index sampled = step + 1 - schedule.warm_up;
    if (sampled * schedule.draws >= (kept + 1) * (schedule.steps - schedule.warm_up)) {
      draws.col(chain * schedule.draws + kept++) =
          posterior.weights_at(sampler.state().theta).cast<double>();
    }
  }
}

}  // namespace

Matrix sample(const Job& job) {
  const Blocks blocks(job.data);
  Matrix draws(job.layout.size, job.chains * job.schedule.draws);
  for_each(job.chains, [&](Index chain) { run_chain(job, blocks, chain, draws); });
  return draws;
}

}  // namespace mlpselect::sampled
