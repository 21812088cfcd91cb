set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
# GCC spills AVX registers with aligned moves, to a stack that it does not align on Windows.
set(UNALIGNED_MOVES -Wa,-muse-unaligned-vector-move)
set(CMAKE_CXX_FLAGS_INIT "${UNALIGNED_MOVES} -Wa,-mbig-obj")
# MinGW-w64 10 lacks the declarations for power throttling, which ggml's C code uses on anything newer than Windows 7.
set(CMAKE_C_FLAGS_INIT "${UNALIGNED_MOVES} -D_WIN32_WINNT=0x0601")
# Python's headers define this only for MSVC.
add_compile_definitions(MS_WIN64)
