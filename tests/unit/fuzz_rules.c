/* libFuzzer's entry. The input is rules, and after a NUL a path to try them on. */
#include <stdio.h>
#include <stdlib.h>

#include "invariants.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *path;
    if (!text)
        abort();
    size_t used = strlen(text) < size ? strlen(text) + 1 : size;
    if (asprintf(&path, "/%.*s", (int)(size - used), (const char *)data + used) < 0)
        abort();
    bool accepted;
    const char *fault = parser_fault(text, path, &accepted);
    if (fault) {
        fprintf(stderr, "%s\n", fault);
        abort();
    }
    free(path);
    free(text);
    return 0;
}
