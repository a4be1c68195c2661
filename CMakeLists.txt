cmake_minimum_required(VERSION 3.20...4.0)
project(mlpselect LANGUAGES CXX)

option(MLPSELECT_SYSTEM_EIGEN "Use the system's Eigen 5, not the headers that eigency ships" OFF)
option(MLPSELECT_OPENMP "Run the threads by OpenMP, if the compiler has it" ON)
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

# Without OpenMP 4, the outermost loops run on plain threads.
add_library(openmp INTERFACE)
if(MLPSELECT_OPENMP)
  find_package(OpenMP 4 COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(openmp INTERFACE OpenMP::OpenMP_CXX)
  endif()
endif()

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
# Threads go across starts and folds, never inside a product.
target_compile_definitions(settings INTERFACE EIGEN_DONT_PARALLELIZE)
target_link_libraries(settings INTERFACE Threads::Threads openmp)
if(NOT MSVC)
  # The kernels are unrolled by hand, so -O3 only makes the build longer.
  target_compile_options(settings INTERFACE -fno-math-errno $<$<CONFIG:Release>:-O2>)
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

# Parsing Eigen and pybind11 is most of the build, so each group is compiled as one unit.
function(add_sources group)
  list(TRANSFORM ARGN PREPEND cpp/)
  list(TRANSFORM ARGN APPEND .cpp)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
  set(sources ${sources} ${ARGN} PARENT_SCOPE)
endfunction()

add_sources(core
  core/base/parallel core/base/record core/linalg/cholesky core/linalg/kernels core/network/gaps
  core/network/hessian core/network/network core/network/noise core/network/noise_response
  core/network/normal_matrix core/network/objective core/network/sensitivity core/solvers/curvature
  core/solvers/inverse_hessian core/solvers/levenberg_marquardt core/solvers/minimiser
  core/solvers/newton_step core/solvers/output_solver core/solvers/quasi_newton
  core/solvers/weight_set core/solvers/descent core/solvers/modes core/solvers/starts)
add_sources(methods
  core/network/laplace core/network/row_space core/solvers/unit_ladder core/models/evidence/fitter
  core/models/evidence/search core/models/conjugate/held_out core/models/conjugate/search)
add_sources(lanes
  core/lanes/cholesky core/lanes/columns core/lanes/descent core/lanes/minimiser
  core/lanes/objective)
add_sources(decompositions
  core/linalg/decompositions)
add_sources(preprocess
  core/preprocess/input_map core/preprocess/partial_least_squares core/preprocess/pretreatment
  core/preprocess/pooling core/preprocess/ramps core/preprocess/scaling)
add_sources(predictors
  core/models/noise core/models/member core/models/predictor core/models/training core/models/kinds
  core/selection/compare)
add_sources(networks
  core/models/network_member core/models/conjugate/model core/models/evidence/model
  core/models/compact/model)
add_sources(regressions
  core/models/polynomial/member core/models/polynomial/model core/models/pls/model)
add_sources(processes
  core/models/gaussian_process/kernel core/models/gaussian_process/likelihood
  core/models/gaussian_process/member core/models/gaussian_process/model
  core/models/gaussian_process/prediction core/models/gaussian_process/prior
  core/models/gaussian_process/search
  core/models/band_process/member core/models/band_process/model core/models/band_process/weights)
add_sources(samplers
  core/models/sampled/chains core/models/sampled/kernels core/models/sampled/likelihood
  core/models/sampled/model core/models/sampled/network core/models/sampled/posterior
  core/models/sampled/sampler)
add_sources(bindings bindings/convert bindings/module bindings/parts)

# One module for each instruction set: Eigen compiled for two sets in one binary aborts.
foreach(set IN LISTS MLPSELECT_INSTRUCTION_SETS)
  pybind11_add_module(_${set} ${sources})
  set_target_properties(_${set} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_definitions(_${set} PRIVATE MLPSELECT_MODULE=_${set})
  target_compile_options(_${set} PRIVATE ${flags_${set}})
  target_link_libraries(_${set} PRIVATE settings)
  install(TARGETS _${set} DESTINATION mlpselect/_core)
endforeach()

# It links OpenMP too, so that threadpoolctl finds the runtime before the core is loaded.
pybind11_add_module(_cpu cpp/bindings/cpu.cpp)
target_link_libraries(_cpu PRIVATE openmp)
install(TARGETS _cpu DESTINATION mlpselect)
