cmake_minimum_required(VERSION 3.21)
project(local_inference LANGUAGES C CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
set(NATIVE_DIR local_inference/_native)
include(cmake/llama.cmake)
# GCC 12 optimizes the AMX kernels' tile setup away, and a quantized model then ends the process with an illegal
# instruction. Without this variant, such CPUs load the AVX-512 one.
list(FILTER LLAMA_LIBRARIES EXCLUDE REGEX "ggml-cpu-sapphirerapids")

include(cmake/kernels.cmake)

# Cython finds `local_inference._native.model` by its path, so the shared declarations are laid out as a package.
set(DECLARATIONS "${CMAKE_CURRENT_BINARY_DIR}/declarations")
foreach(module model context)
  configure_file(csrc/${module}.pxd "${DECLARATIONS}/${NATIVE_DIR}/${module}.pxd" COPYONLY)
endforeach()
file(GLOB PXD_FILES csrc/*.pxd)

foreach(module backend model context sampler kernels projector)
  add_custom_command(
    OUTPUT ${module}.cpp
    COMMAND Python::Interpreter -m cython -3 --cplus -I "${DECLARATIONS}" -I "${CMAKE_CURRENT_SOURCE_DIR}/csrc"
            --module-name local_inference._native.${module}
            -o ${module}.cpp "${CMAKE_CURRENT_SOURCE_DIR}/csrc/${module}.pyx"
    DEPENDS csrc/${module}.pyx ${PXD_FILES}
    VERBATIM)
  python_add_library(${module} MODULE WITH_SOABI ${module}.cpp)
  target_compile_features(${module} PRIVATE cxx_std_17)
  target_link_libraries(${module} PRIVATE cpu_kernels)
  install(TARGETS ${module} DESTINATION ${NATIVE_DIR})
  list(APPEND EXTENSIONS "$<TARGET_FILE_NAME:${module}>")
endforeach()
target_link_libraries(projector PRIVATE mtmd)

list(JOIN LLAMA_LIBRARIES "\" \"" LIBRARY_ARGUMENTS)
list(JOIN EXTENSIONS "\" \"" EXTENSION_ARGUMENTS)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
  \"${Python_EXECUTABLE}\" \"${CMAKE_CURRENT_SOURCE_DIR}/cmake/bundle_llama.py\" \"\${CMAKE_INSTALL_PREFIX}/${NATIVE_DIR}\"
  --libraries \"${LIBRARY_ARGUMENTS}\" --extensions \"${EXTENSION_ARGUMENTS}\")")
