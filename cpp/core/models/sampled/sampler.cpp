#include "core/models/sampled/sampler.hpp"

#include <algorithm>

namespace mlpselect::sampled {

Sampler::Sampler(Density& density, const Floats& start, double memory, Random& random)
    : density_(density),
      now_{start, Floats::Zero(start.size()), Floats(start.size()), 0},
      before_(now_),
      jostle_(static_cast<float>(
          std::sqrt(std::expm1(2 / memory) / static_cast<double>(start.size())))) {
  const auto lanes = static_cast<Index>(streams_.size());
  noise_.resize((start.size() + lanes - 1) / lanes * lanes);
  for (std::uint32_t& stream : streams_)
    stream = static_cast<std::uint32_t>(1 + random.below(INT32_MAX));
  jostle(1);
  evaluate();
}

double Sampler::step(double length, const Floats& scales) {
  before_ = now_;
  double kinetic = kick(length / 2, scales);
  now_.theta += static_cast<float>(length) * scales * now_.velocity;
  evaluate();
  kinetic += kick(length / 2, scales);
  jostle(jostle_);
  return kinetic - (now_.log_density - before_.log_density);
}

void Sampler::undo() {
  now_ = before_;
  now_.velocity = -now_.velocity;
  jostle(jostle_);
}

// The exact turn under a constant force, written in exp(-delta) so that nothing overflows.
double Sampler::kick(double length, const Floats& scales) {
  force_ = scales * now_.gradient;
  const double size = std::max<double>(std::sqrt(force_.square().sum()), 1e-20);
  const double cosine = std::clamp((force_ * now_.velocity).sum() / size, -1.0, 1.0);
  const double freedom = static_cast<double>(force_.size() - 1);
  const double delta = length * size / freedom, zeta = std::exp(-delta);
  const double norm = 1 + cosine + (1 - cosine) * zeta * zeta;
  const double along = (1 - zeta) * (1 + zeta + cosine * (1 - zeta)) / size;
  now_.velocity = static_cast<float>(along / norm) * force_ +
                  static_cast<float>(2 * zeta / norm) * now_.velocity;
  return freedom * (delta + std::log(norm / 2));
}

// The velocity sums many small pushes, so uniform ones do as well as Gaussian ones. Those would
// cost more than the gradient of a small table. Marsaglia's xorshift runs in the compiler's
// vectors.
void Sampler::jostle(float size) {
  auto streams = streams_;
  for (float* to = noise_.data(); to < noise_.data() + noise_.size(); to += streams.size()) {
    for (size_t i = 0; i < streams.size(); ++i) {
      std::uint32_t bits = streams[i];
      bits ^= bits << 13;
      bits ^= bits >> 17;
      streams[i] = bits ^= bits << 5;
      to[i] = static_cast<float>(static_cast<std::int32_t>(bits));
    }
  }
  streams_ = streams;
  constexpr float kToUnitVariance = 1.7320508f * 0x1p-31f;
  now_.velocity += size * kToUnitVariance * noise_.head(now_.velocity.size());
  now_.velocity *= 1 / std::sqrt(now_.velocity.square().sum());
}

}  // namespace mlpselect::sampled
