#include "base/device/plugin.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/core/files.h"

/* Never closed: CUDA's runtime keeps threads and exit handlers in it. */
static void *library;

static void raise_error(bool unavailable, const char *message)
{
    nn_raise(unavailable ? NN_BAD_INPUT : NN_FAILED, "%s", message);
}

static Path plugin_path(void)
{
    const char *chosen = getenv("TRELLIS_CUDA_PLUGIN");
    Path program = {""};
    if (chosen || readlink("/proc/self/exe", program.text, sizeof program.text - 1) < 0)
        return nn_path("%s", chosen ? chosen : NN_CUDA_PLUGIN);
    Path folder = nn_parent_path(program.text);
    Path installed = nn_path("%s/../lib/trellis/" NN_CUDA_PLUGIN, folder.text);
    Path beside = nn_path("%s/" NN_CUDA_PLUGIN, folder.text);
    return !nn_exists(beside.text) && nn_exists(installed.text) ? installed : beside;
}

Device *nn_open_cuda(CudaOptions options)
{
    Path path = plugin_path();
    if (!nn_exists(path.text)) {
        nn_bad_input("no CUDA toolkit was found when Trellis was built, so %s is missing; install "
                     "the toolkit, put nvcc on PATH, and run make",
                     path.text);
        return NULL;
    }
    library = dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
    union {
        void *address;
        PluginEntry *open;
    } entry = {library ? dlsym(library, NN_CUDA_ENTRY) : NULL};
    if (entry.open)
        return entry.open(&(PluginHost){sizeof(Device), options, raise_error});
    nn_bad_input("the CUDA toolkit's libraries could not be loaded: %s", dlerror());
    return NULL;
}

void nn_leave_cuda(void)
{
    union {
        void *address;
        void (*leave)(void);
    } entry = {library ? dlsym(library, NN_CUDA_LEAVE) : NULL};
    if (entry.leave)
        entry.leave();
}
