#include "detours.h"

#include <stdatomic.h>
#include <string.h>

#include "shim/sys.h"
#include "shim/text.h"

static struct detour {
    _Atomic bool ready;
    char opened[256], resolved[256]; /* each ends with a slash */
} detours[32];

static _Atomic unsigned claimed;

static size_t directory_length(const char *path)
{
    return (size_t)(path_base_name(path) - path);
}

static bool is_in(const char *path, const char *directory)
{
    size_t length = directory_length(path);
    return strncmp(path, directory, length) == 0 && !directory[length];
}

uint16_t detour_note(const char *opened, const char *resolved)
{
    size_t opened_length = directory_length(opened), resolved_length = directory_length(resolved);
    if (opened_length >= sizeof detours->opened || resolved_length >= sizeof detours->resolved ||
        (opened_length == resolved_length && strncmp(opened, resolved, opened_length) == 0))
        return 0;
    for (unsigned i = 0; i < claimed && i < LENGTH_OF(detours); i++)
        if (detours[i].ready && is_in(opened, detours[i].opened) &&
            is_in(resolved, detours[i].resolved))
            return (uint16_t)(i + 1);

    unsigned index = claimed < LENGTH_OF(detours) ? claimed++ : UINT_MAX;
    if (index >= LENGTH_OF(detours))
        return 0;
    memcpy(detours[index].opened, opened, opened_length);
    memcpy(detours[index].resolved, resolved, resolved_length);
    detours[index].ready = true;
    return (uint16_t)(index + 1);
}

const char *detour_retrace(uint16_t number, struct paths *paths)
{
    if (!number || !is_in(paths->resolved, detours[number - 1].resolved))
        return paths->resolved;
    struct text text = text_in(paths->opened, sizeof paths->opened);
    text_add(&text, detours[number - 1].opened);
    text_add(&text, path_base_name(paths->resolved));
    return paths->opened;
}
