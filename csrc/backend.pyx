"""Starts llama.cpp, lists its devices, and turns its log into `logging` records and typed errors."""

import logging
import os
from pathlib import Path

from libcpp.string cimport string
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from llama cimport *

from local_inference.core.errors import NativeLibraryError
from local_inference.system.gpus import Gpu, gpus_in_use

cdef extern from *:
    """
    #include <memory>
    #include <utility>

    // Kept per thread and handed to Python later, so that the callback needs neither a lock nor the GIL.
    // It is a pointer, since MinGW frees a thread's variables before it runs their destructors.
    using LogLines = std::vector<std::pair<int, std::string>>;
    static thread_local LogLines * pending_log = nullptr;

    static LogLines take_log() {
        std::unique_ptr<LogLines> lines(std::exchange(pending_log, nullptr));
        return lines ? std::move(*lines) : LogLines();
    }

    static void keep_log_line(ggml_log_level level, const char * text, void *) {
        if (pending_log == nullptr) {
            pending_log = new LogLines;
        }
        if (level == GGML_LOG_LEVEL_CONT && !pending_log->empty()) {
            pending_log->back().second += text;
        } else if (pending_log->size() < (level == GGML_LOG_LEVEL_ERROR ? 20000 : 10000)) {
            pending_log->emplace_back(level, text);
        }
    }

    static void capture_log() { llama_log_set(keep_log_line, nullptr); }

    #ifdef __linux__
    #include <dlfcn.h>
    // A function of the OpenMP library that the back end at `address` is linked to, whatever that library is named.
    static void * openmp_function(void * address, const char * name) {
        Dl_info found;
        void * library = dladdr(address, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
        return library ? dlsym(library, name) : nullptr;
    }
    #else
    static void * openmp_function(void *, const char *) { return nullptr; }
    #endif

    #include <cstdio>
    #include <cstdlib>
    #ifdef __GLIBC__
    #include <unistd.h>
    // Exit handlers run last first, so this one ends the process before any that it has by now.
    static void skip_exit_handlers() { on_exit([](int status, void *) { fflush(nullptr); _exit(status); }, nullptr); }
    #else
    static void skip_exit_handlers() {}
    #endif
    """
    void skip_exit_handlers()
    void* openmp_function(void*, const char*)
    vector[pair[int, string]] take_log()
    void capture_log()
    void keep_log_line()

ctypedef int (*PauseOpenMP)(int) noexcept nogil
cdef PauseOpenMP pause_openmp = NULL
cdef long starting_process = 0
cdef enum:
    OMP_PAUSE_SOFT = 1

logger = logging.getLogger("local_inference.native")
logger.addHandler(logging.NullHandler())
LIBRARY_FOLDER = Path(__file__).parent / "lib"


def flush_log(*, expected=False):
    """Log what llama.cpp has said in this thread, and return its errors unless they were `expected`."""
    cdef vector[pair[int, string]] lines = take_log()
    errors = []
    for level, data in lines:
        text = data.decode("utf-8", "replace").strip()
        if expected:
            logger.debug("%s", text)
        elif level == GGML_LOG_LEVEL_ERROR:
            errors.append(text)
            logger.error("%s", text)
        else:
            logger.log(logging.WARNING if level == GGML_LOG_LEVEL_WARN else logging.DEBUG, "%s", text)
    return errors


def log_callback_address():
    """The function that gathers the log, for a library that has a logger of its own."""
    return <size_t><void*>keep_log_line


def failure(kind, message):
    """An error of class `kind` that carries llama.cpp's own account of the cause."""
    cause = "; ".join(flush_log()[:3])
    return kind(f"{message}: {cause[:600]}" if cause else f"{message}.")


def start():
    """Load the back ends, once. It is not done on import, since it starts the GPU's driver, which a fork breaks."""
    global pause_openmp, starting_process
    # No Python code runs from this check until the flag is set, so no other thread can come between.
    folder, process = os.fsencode(LIBRARY_FOLDER), os.getpid()
    if starting_process:
        return
    # With a folder given, ggml picks this CPU's best variant there and never looks in the working directory.
    ggml_backend_load_all_from_path(folder)
    if ggml_backend_reg_by_name("CPU") == NULL:
        raise failure(NativeLibraryError, f"No CPU back end in {LIBRARY_FOLDER} could be loaded")
    pause_openmp = <PauseOpenMP>openmp_function(ggml_backend_reg_get_proc_address(
        ggml_backend_reg_by_name("CPU"), "ggml_backend_get_features"
    ), "omp_pause_resource_all")
    llama_backend_init()
    starting_process = process
    flush_log()
    if hasattr(os, "register_at_fork") and llama_supports_gpu_offload():
        # A forked child would crash or hang at its exit, in the cleanup of a GPU driver that is its parent's.
        os.register_at_fork(after_in_child=lambda: skip_exit_handlers())


def release_threads():
    """End the compute threads that the calling thread started. Its next pass starts new ones.

    libgomp counts idle threads too, and once they outnumber the cores it sleeps at every barrier.
    A second engine in the process would then slow both by a quarter.
    """
    if pause_openmp != NULL:
        with nogil:
            pause_openmp(OMP_PAUSE_SOFT)


def commit():
    return ggml_commit().decode()


def cpu_features():
    start()
    cdef ggml_backend_reg_t cpu = ggml_backend_reg_by_name("CPU")
    cdef ggml_backend_feature* feature = (
        <ggml_backend_get_features_t>ggml_backend_reg_get_proc_address(cpu, "ggml_backend_get_features")
    )(cpu)
    names = []
    while feature.name != NULL:
        names.append(feature.name.decode())
        feature += 1
    return tuple(names)


def gpus():
    """(name, description, free bytes, total bytes) of each GPU in use. A forked child has none: it would hang."""
    cdef size_t index
    cdef ggml_backend_dev_props facts
    cdef ggml_backend_dev_t device
    start()
    found = []
    for index in range(ggml_backend_dev_count() if os.getpid() == starting_process else 0):
        device = ggml_backend_dev_get(index)
        if ggml_backend_dev_type(device) in (GGML_BACKEND_DEVICE_TYPE_GPU, GGML_BACKEND_DEVICE_TYPE_IGPU):
            ggml_backend_dev_get_props(device, &facts)
            found.append(Gpu(
                name=facts.name.decode(),
                description=facts.description.decode("utf-8", "replace"),
                free=facts.memory_free,
                total=facts.memory_total,
                is_integrated=ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_IGPU,
                address=None if facts.device_id == NULL else facts.device_id.decode(),
            ))
    return [(gpu.name, gpu.description, gpu.free, gpu.total) for gpu in gpus_in_use(found)]


capture_log()
