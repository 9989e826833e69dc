/* Usage: probe [LIBRARY]. Loads it, and prints the outcome of each search for liburing or libaio.
 */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int io_uring_queue_init(void), io_uring_submit(void), io_submit(void);

int main(int argc, char **argv)
{
    void *program = dlopen(NULL, RTLD_NOW);
    if (argc > 1 && !dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL))
        return 1;
    printf("%d%d%d", !!io_uring_queue_init, !!io_uring_submit, !!io_submit);
    printf("%d", !!dlsym(RTLD_DEFAULT, "io_uring_queue_init"));
    printf("%d", !!dlsym(program, "io_uring_submit"));
    printf("%d", !!dlerror());
#ifdef __GLIBC__
    printf("%d", !!dlvsym(RTLD_DEFAULT, "io_uring_submit", "LIBURING_2.0"));
#endif
    return 0;
}
