# Provides the targets `llama` and `mtmd`, and LLAMA_LIBRARIES: the shared libraries and back ends to bundle.

# LLAVA_BUILD is llama-cpp-python's switch for libmtmd, which reads images.
set(LLAMA_FLAGS GGML_NATIVE=OFF GGML_BACKEND_DL=ON GGML_CPU_ALL_VARIANTS=ON LLAVA_BUILD=ON)
if(APPLE)
  # A second copy of LLVM's OpenMP library, such as PyTorch's, ends the process.
  list(APPEND LLAMA_FLAGS GGML_OPENMP=OFF)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # The newest of llama.cpp's Arm kernels need GCC 14. Debian 12 and Ubuntu 24.04 have an older one.
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-march=armv9.2-a+sme KNOWS_EVERY_ARM_CPU)
  if(NOT KNOWS_EVERY_ARM_CPU)
    message(STATUS "This compiler is too old for some Arm CPUs, so the build will be for this machine's CPU alone")
    list(APPEND LLAMA_FLAGS GGML_CPU_ALL_VARIANTS=OFF GGML_CPU_ARM_ARCH=native)
  endif()
endif()

string(STRIP "$ENV{LOCAL_INFERENCE_VULKAN}" WITH_VULKAN)
if(NOT WITH_VULKAN STREQUAL "" AND NOT WITH_VULKAN)
  message(STATUS "The Vulkan back end is turned off")
elseif(WITH_VULKAN OR NOT APPLE)
  # Older headers, such as Debian 12's, lack VK_EXT_layer_settings, and fail minutes into the build.
  set(VULKAN_FLOOR 1.3.272)
  find_package(Vulkan QUIET)
  find_package(SPIRV-Headers QUIET CONFIG HINTS "$ENV{VULKAN_SDK}")
  if(Vulkan_FOUND AND Vulkan_VERSION VERSION_GREATER_EQUAL VULKAN_FLOOR AND Vulkan_GLSLC_EXECUTABLE AND SPIRV-Headers_FOUND)
    list(APPEND LLAMA_FLAGS GGML_VULKAN=ON)
  elseif(WITH_VULKAN)
    message(FATAL_ERROR "The Vulkan back end needs glslc, the SPIR-V headers, the Vulkan loader and its headers at "
                        "${VULKAN_FLOOR} or newer (found: '${Vulkan_VERSION}'). VULKAN_SDK can name their folder.")
  else()
    message(STATUS "No Vulkan SDK at ${VULKAN_FLOOR} or newer, so there will be no Vulkan back end")
  endif()
endif()

separate_arguments(USER_FLAGS NATIVE_COMMAND "$ENV{LOCAL_INFERENCE_LLAMA_FLAGS}")
foreach(flag IN LISTS USER_FLAGS)
  if(NOT flag MATCHES "^(-D)?([A-Za-z0-9_]+=[^;]*)$")
    message(FATAL_ERROR "LOCAL_INFERENCE_LLAMA_FLAGS takes NAME=VALUE words with no ';', not '${flag}'.")
  endif()
  list(APPEND LLAMA_FLAGS "${CMAKE_MATCH_2}")
endforeach()

# Only a llama.cpp that the user names: one found by chance would have another API or slower kernels.
file(TO_CMAKE_PATH "$ENV{LOCAL_INFERENCE_LLAMA_PREFIX}" LLAMA_PREFIX)

# Unrun with the real submodule.
if(NOT LLAMA_PREFIX AND EXISTS "${PROJECT_SOURCE_DIR}/vendor/llama.cpp/CMakeLists.txt")
  # Plain variables outrank llama.cpp's options and cache entries, and a kept build folder does not remember them.
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  foreach(flag BUILD_SHARED_LIBS=ON LLAMA_BUILD_MTMD=ON ${LLAMA_FLAGS})
    string(REGEX MATCH "^([^=]+)=(.*)$" _ "${flag}")
    set(${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
  endforeach()
  # ggml adds each back end to this cached list, and makes the target `ggml` depend on it.
  unset(GGML_AVAILABLE_BACKENDS CACHE)
  add_subdirectory(vendor/llama.cpp EXCLUDE_FROM_ALL)
  foreach(library llama mtmd ggml ggml-base ${GGML_AVAILABLE_BACKENDS})
    list(APPEND LLAMA_LIBRARIES "$<TARGET_FILE:${library}>")
    if(WIN32 AND NOT library IN_LIST GGML_AVAILABLE_BACKENDS)
      # bundle_llama.py cannot rename a DLL once it is linked.
      set_target_properties(${library} PROPERTIES OUTPUT_NAME ${library}_local_inference)
    endif()
  endforeach()
  return()
endif()

if(NOT LLAMA_PREFIX)
  list(TRANSFORM LLAMA_FLAGS PREPEND -D)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -X utf8 "${CMAKE_CURRENT_LIST_DIR}/provide_llama.py" ${LLAMA_FLAGS}
    OUTPUT_VARIABLE LLAMA_PREFIX OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8 COMMAND_ERROR_IS_FATAL ANY)
endif()
# A kept build folder would hold on to the llama.cpp of its first build.
foreach(entry llama_DIR llama_LIBRARY ggml_DIR)
  unset(${entry} CACHE)
endforeach()
list(PREPEND CMAKE_PREFIX_PATH "${LLAMA_PREFIX}")
find_package(llama REQUIRED CONFIG PATHS "${LLAMA_PREFIX}" NO_DEFAULT_PATH)
set(STEM "${CMAKE_SHARED_LIBRARY_PREFIX}")
file(GLOB LLAMA_LIBRARIES
  "${LLAMA_LIB_DIR}/${STEM}llama${CMAKE_SHARED_LIBRARY_SUFFIX}" "${LLAMA_BIN_DIR}/${STEM}llama${CMAKE_SHARED_LIBRARY_SUFFIX}"
  "${LLAMA_LIB_DIR}/${STEM}mtmd${CMAKE_SHARED_LIBRARY_SUFFIX}" "${LLAMA_BIN_DIR}/${STEM}mtmd${CMAKE_SHARED_LIBRARY_SUFFIX}"
  "${LLAMA_LIB_DIR}/${STEM}ggml*${CMAKE_SHARED_LIBRARY_SUFFIX}" "${LLAMA_BIN_DIR}/*ggml*${CMAKE_SHARED_MODULE_SUFFIX}")
if(NOT GGML_BACKEND_DL OR NOT LLAMA_LIBRARIES MATCHES "ggml-cpu")
  message(FATAL_ERROR "The llama.cpp in ${LLAMA_PREFIX} must be built with GGML_BACKEND_DL=ON and its back ends in bin.")
endif()
# llama.cpp's CMake package leaves mtmd out.
find_library(MTMD_LIBRARY mtmd PATHS "${LLAMA_LIB_DIR}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
if(NOT MTMD_LIBRARY)
  message(FATAL_ERROR "The llama.cpp in ${LLAMA_PREFIX} has no libmtmd. Build it with LLAMA_BUILD_MTMD=ON.")
endif()
add_library(mtmd UNKNOWN IMPORTED)
set_target_properties(mtmd PROPERTIES IMPORTED_LOCATION "${MTMD_LIBRARY}" INTERFACE_LINK_LIBRARIES llama)
