# The rest of llama.cpp is compiled with -O1, which is quicker. The arithmetic is compiled as in a release.
add_compile_options(-O3)
