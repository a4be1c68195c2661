// Tells which builds of the core this processor can run, and how many threads OpenMP allows. It is
// a module of its own, compiled for the baseline, because merely loading a wider build could
// execute an illegal instruction.
#include <pybind11/pybind11.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#if defined(_MSC_VER) && defined(_M_X64)
#include <immintrin.h>
#include <intrin.h>
#endif

namespace {

struct Support {
  bool avx2 = false;
  bool avx512 = false;
};

Support detect() {
  Support has;
#if defined(_MSC_VER) && defined(_M_X64)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto all = [](unsigned long long value, unsigned mask) { return (value & mask) == mask; };
  if (!all(basic[2], 1u << 27)) return has;  // the system does not save the wide registers
  const auto saved = _xgetbv(0);
  has.avx2 = all(saved, 0x6) && all(basic[2], 1u << 12) && all(extended[1], 1u << 5);
  has.avx512 = has.avx2 && all(saved, 0xe6) && all(extended[1], 0xd0030000);  // F, DQ, CD, BW, VL
#elif defined(__x86_64__)
  has.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
  return has;
}

}  // namespace

PYBIND11_MODULE(_cpu, m) {
  const Support has = detect();
  m.attr("avx2") = has.avx2;
  m.attr("avx512") = has.avx512;
#ifdef _OPENMP
  m.def("openmp_threads", [] { return omp_get_max_threads(); });
#endif
}
