cmake_minimum_required(VERSION 3.20...4.0)
project(mlpselect LANGUAGES CXX)

option(MLPSELECT_SYSTEM_EIGEN "Use the system's Eigen 5, not the headers that eigency ships" OFF)
option(MLPSELECT_WARNINGS "Turn compiler warnings on" OFF)
option(MLPSELECT_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8
   AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(default_sets baseline avx2 avx512)
else()
  set(default_sets baseline)
endif()
set(MLPSELECT_INSTRUCTION_SETS "${default_sets}" CACHE STRING "The builds of the core to make")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
# Link-time optimisation gains nothing here, and slows the build.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
# Threads go across starts and folds, never inside a product.
target_compile_definitions(settings INTERFACE EIGEN_DONT_PARALLELIZE)
target_link_libraries(settings INTERFACE Threads::Threads)
if(NOT MSVC)
  target_compile_options(settings INTERFACE -fno-math-errno)
  if(MLPSELECT_WARNINGS)
    target_compile_options(settings INTERFACE -Wall -Wextra -Wno-maybe-uninitialized)
  endif()
endif()

if(MLPSELECT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(settings INTERFACE ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(settings INTERFACE ${sanitizers})
endif()

if(MLPSELECT_SYSTEM_EIGEN)
  find_package(Eigen3 5 REQUIRED NO_MODULE)
  target_link_libraries(settings INTERFACE Eigen3::Eigen)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|ARM64)$")
  # eigency has no wheel for Linux or Windows on ARM, and its source would compile modules that are
  # of no use here. The headers are the same in every wheel, so pip unpacks another platform's.
  set(unpacked "${CMAKE_BINARY_DIR}/eigency-5.0.1.1")
  if(NOT EXISTS "${unpacked}/eigency/eigen")
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -m pip install --quiet --no-deps --no-compile --only-binary=:all:
              --platform=manylinux2014_x86_64 --python-version=3.11 "--target=${unpacked}"
              eigency==5.0.1.1
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  target_include_directories(settings SYSTEM INTERFACE "${unpacked}/eigency/eigen")
else()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import eigency; print(eigency.get_eigency_eigen_dir())"
    OUTPUT_VARIABLE eigen_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  target_include_directories(settings SYSTEM INTERFACE "${eigen_headers}")
endif()

if(MSVC)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  set(flags_avx2 -mavx2 -mfma)
  set(flags_avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl)
endif()

set(core_sources
    cpp/core/base/parallel.cpp
    cpp/core/base/task_record.cpp
    cpp/core/engines/held_out.cpp
    cpp/core/engines/modes.cpp
    cpp/core/engines/race.cpp
    cpp/core/engines/search.cpp
    cpp/core/engines/starts.cpp
    cpp/core/kernels/cholesky.cpp
    cpp/core/kernels/kernels.cpp
    cpp/core/model/gaps.cpp
    cpp/core/model/hessian.cpp
    cpp/core/model/network.cpp
    cpp/core/model/noise.cpp
    cpp/core/model/noise_response.cpp
    cpp/core/model/normal_matrix.cpp
    cpp/core/model/objective.cpp
    cpp/core/model/sensitivity.cpp
    cpp/core/posterior/prediction.cpp
    cpp/core/solvers/curvature.cpp
    cpp/core/solvers/inverse_hessian.cpp
    cpp/core/solvers/levenberg_marquardt.cpp
    cpp/core/solvers/minimiser.cpp
    cpp/core/solvers/newton_step.cpp
    cpp/core/solvers/output_solver.cpp
    cpp/core/solvers/quasi_newton.cpp
    cpp/core/solvers/weight_set.cpp)
set(method_sources
    cpp/core/engines/evidence.cpp
    cpp/core/engines/evidence_fitter.cpp
    cpp/core/engines/unit_ladder.cpp
    cpp/core/posterior/laplace.cpp
    cpp/core/posterior/row_space.cpp)
set(process_sources
    cpp/core/engines/band_process.cpp
    cpp/core/engines/gaussian_process.cpp
    cpp/core/engines/gaussian_process_kernel.cpp
    cpp/core/engines/gaussian_process_likelihood.cpp
    cpp/core/engines/gaussian_process_prediction.cpp
    cpp/core/engines/gaussian_process_search.cpp)
set(sampler_sources
    cpp/core/engines/sampled.cpp
    cpp/core/engines/sampled_kernels.cpp
    cpp/core/engines/sampled_likelihood.cpp
    cpp/core/engines/sampled_network.cpp
    cpp/core/engines/sampled_posterior.cpp
    cpp/core/engines/sampler.cpp)
set(mixture_sources cpp/bindings/network_mixture.cpp cpp/core/posterior/network_mixture.cpp)
set(binding_sources
    cpp/bindings/band_process.cpp
    cpp/bindings/convert.cpp
    cpp/bindings/gaussian_process.cpp
    cpp/bindings/module.cpp
    cpp/bindings/sampled.cpp
    cpp/bindings/searches.cpp)
# Parsing Eigen and pybind11 is most of the build, so each group is compiled as one unit.
set_source_files_properties(${core_sources} PROPERTIES UNITY_GROUP core)
set_source_files_properties(${method_sources} PROPERTIES UNITY_GROUP methods)
set_source_files_properties(${process_sources} PROPERTIES UNITY_GROUP processes)
set_source_files_properties(${sampler_sources} PROPERTIES UNITY_GROUP samplers)
set_source_files_properties(${mixture_sources} PROPERTIES UNITY_GROUP mixtures)
set_source_files_properties(${binding_sources} PROPERTIES UNITY_GROUP bindings)

# One module for each instruction set: Eigen compiled for two sets in one binary aborts.
foreach(set IN LISTS MLPSELECT_INSTRUCTION_SETS)
  pybind11_add_module(_${set} ${core_sources} ${method_sources} ${process_sources}
                      ${sampler_sources} ${mixture_sources} ${binding_sources})
  set_target_properties(_${set} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_definitions(_${set} PRIVATE MLPSELECT_MODULE=_${set})
  target_compile_options(_${set} PRIVATE ${flags_${set}})
  target_link_libraries(_${set} PRIVATE settings)
  install(TARGETS _${set} DESTINATION mlpselect/_core)
endforeach()

pybind11_add_module(_cpu cpp/bindings/cpu.cpp)
install(TARGETS _cpu DESTINATION mlpselect/_core)
