# llama-cpp-python turns on the library behind llama.cpp's own programs, which takes minutes to compile and which
# nothing here links. A plain variable outranks its cache entry.
set(LLAMA_BUILD_COMMON OFF)
