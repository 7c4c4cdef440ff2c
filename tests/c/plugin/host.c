/* Loads and unloads the plug-in that its argument names. Fails unless that could open an agent. */
#include <dlfcn.h>
#include <hippodb_agent.h>

int main(int argc, char **argv) {
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    const hippo_status *opened = plugin ? dlsym(plugin, "opened") : NULL;
    return !opened || *opened != HIPPO_OK || dlclose(plugin) != 0;
}
