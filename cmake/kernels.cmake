# Provides the target `cpu_kernels`. Each instruction set has a file of its own, which only that set's CPUs ever run.
add_library(cpu_kernels STATIC
  csrc/kernels/packed_weights.cpp csrc/kernels/pages.cpp csrc/kernels/takeover.cpp csrc/kernels/takeover_recurrent.cpp)
set_target_properties(cpu_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_compile_features(cpu_kernels PUBLIC cxx_std_17)
target_include_directories(cpu_kernels PUBLIC csrc)
find_package(Threads REQUIRED)
target_link_libraries(cpu_kernels PUBLIC llama Threads::Threads)

if(MSVC AND NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(avx2_FLAGS /arch:AVX2)
  set(avx_vnni_FLAGS /arch:AVX2)
  set(avx512_vnni_FLAGS /arch:AVX512)
else()
  set(avx2_FLAGS -mavx2 -mfma -mf16c)
  set(avx_vnni_FLAGS ${avx2_FLAGS} -mavxvnni)
  set(avx512_vnni_FLAGS ${avx2_FLAGS} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
endif()

# This fails for any other processor, and with a compiler too old for AVX-VNNI.
include(CheckCXXSourceCompiles)
list(JOIN avx_vnni_FLAGS " " CMAKE_REQUIRED_FLAGS)
check_cxx_source_compiles("
  #include <immintrin.h>
  int main() { __m256i a = _mm256_setzero_si256(); return _mm256_movemask_epi8(_mm256_dpbusd_avx_epi32(a, a, a)); }
" HAS_X86_KERNELS)
unset(CMAKE_REQUIRED_FLAGS)

if(HAS_X86_KERNELS)
  target_compile_definitions(cpu_kernels PRIVATE HAS_X86_KERNELS)
  foreach(set avx2 avx_vnni avx512_vnni)
    target_sources(cpu_kernels PRIVATE csrc/kernels/${set}.cpp)
    set_source_files_properties(csrc/kernels/${set}.cpp PROPERTIES COMPILE_OPTIONS "${${set}_FLAGS}")
  endforeach()
endif()
