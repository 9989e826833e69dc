#include "settings.h"

#include <string.h>
#include <unistd.h>

#include "shim/base/messages.h"
#include "shim/base/paths.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"

static char entry[2 * PATH_MAX + 160];

static char *const *environment_find(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return environment;
    return NULL;
}

const char *environment_get(char *const *environment, const char *name)
{
    char *const *place = environment_find(environment, name);
    return place ? *place + strlen(name) + 1 : NULL;
}

static const char *setting(const char *name)
{
    const char *value = environment_get(environ, name);
    return value ? value : "";
}

static const char *absolute_plugins(void)
{
    static char directory[PATH_MAX];
    const char *list = setting(PLUGINS_VARIABLE);
    if (!list[0])
        return list;
    size_t size = sizeof PLUGINS_VARIABLE "=" + (strlen(list) + 1) * (PATH_MAX / 2 + 1);
    char *fixed = pages_take(size);
    if (!fixed)
        refuse("no memory for " PLUGINS_VARIABLE);
    struct text text = text_in(fixed, size);
    text_add(&text, PLUGINS_VARIABLE "=");
    for (const char *lead = ""; *(list += strspn(list, ":")); lead = ":") {
        text_add(&text, lead);
        if (list[0] != '/') {
            if (!path_absolute(AT_FDCWD, ".", directory) || strchr(directory, ':'))
                refuse(PLUGINS_VARIABLE " is relative, and the current directory is gone or has "
                                        "a ':' in its path");
            text_add(&text, directory);
            text_add(&text, "/");
        }
        text_add_bytes(&text, list, strcspn(list, ":"));
        list += strcspn(list, ":");
    }
    char **place = (char **)environment_find(environ, PLUGINS_VARIABLE);
    if (strcmp(*place, fixed) == 0)
        pages_give(fixed, size);
    else
        *place = fixed;
    return setting(PLUGINS_VARIABLE);
}

static void read_live(struct settings *settings)
{
    const char *value = setting("SYNCSHIM_LIVE");
    settings->live = strcmp(value, "1") == 0;
    if (value[0] && !settings->live && strcmp(value, "0") != 0)
        refuse("SYNCSHIM_LIVE must be 1 or 0, not '", value, "'");
    settings->hash += settings->live;
}

static void read_async_io(struct settings *settings)
{
    const char *value = setting("SYNCSHIM_ASYNC_IO");
    settings->refuses_async = strcmp(value, "refuse") == 0;
    if (value[0] && !settings->refuses_async && strcmp(value, "allow") != 0)
        refuse("SYNCSHIM_ASYNC_IO must be refuse or allow, not '", value, "'");
}

static void read_slower_than(struct settings *settings)
{
    static const char variable[] = "SYNCSHIM_TRACE_SLOWER_THAN";
    char error[RULES_ERROR_SIZE];
    const char *value = setting(variable);
    if (value[0] && !time_parse(variable, value, &settings->trace_slower_than_ns, error))
        refuse(error);
    settings->hash += 2 * settings->trace_slower_than_ns;
}

struct settings settings_read(void)
{
    struct settings settings = {setting("SYNCSHIM_POLICY"), setting("SYNCSHIM_STATS"),
                                setting("SYNCSHIM_TRACE"), absolute_plugins(), .hash = 0};
    settings.hash = (text_hash(settings.policy) * 31 + text_hash(settings.stats)) * 31 +
                    text_hash(settings.trace);
    if (settings.plugins[0])
        settings.hash = settings.hash * 31 + text_hash(settings.plugins);
    const char *classes = setting(CLASSES_VARIABLE);
    char error[RULES_ERROR_SIZE];
    if (!user_classes_define(classes, error))
        refuse(error);
    if (classes[0])
        settings.hash = settings.hash * 31 + text_hash(classes);
    read_live(&settings);
    read_async_io(&settings);
    read_slower_than(&settings);
    return settings;
}

void settings_fix_path(const char *variable, const char *value, char path[PATH_MAX])
{
    struct text text = text_in(path, PATH_MAX);
    if (value[0] && value[0] != '/') {
        if (!path_absolute(AT_FDCWD, ".", path))
            refuse(variable, " is relative, and the current directory is gone");
        text.length = strlen(path);
        text_add(&text, text.length > 1 ? "/" : "");
    }
    for (; *value; value++) {
        if (value[0] == '%' && value[1] == 'p') {
            text_add_signed(&text, sys(SYS_getpid));
            value++;
        } else {
            text_add_bytes(&text, value, 1);
        }
    }
    if (text.cut)
        refuse(variable, " is too long for a path");
}

/* ---- The reference: id:cookie:hash:namespace:length of the dump's path:both paths ---- */

bool reference_read(struct run_reference *reference)
{
    const char *cursor = environment_get(environ, RUN_VARIABLE);
    uint64_t numbers[5];
    for (size_t i = 0; i < LENGTH_OF(numbers); i++) {
        if (!cursor)
            return false;
        numbers[i] = text_take_number(&cursor);
        if (*cursor++ != ':')
            return false;
    }
    if (numbers[4] > strlen(cursor))
        return false;
    reference->id = (int)numbers[0];
    reference->cookie = numbers[1];
    reference->settings_hash = numbers[2];
    reference->ipc_namespace = numbers[3];
    struct text dump = text_in(reference->dump_path, PATH_MAX);
    struct text trace = text_in(reference->trace_path, PATH_MAX);
    text_add_bytes(&dump, cursor, numbers[4]);
    text_add(&trace, cursor + numbers[4]);
    return true;
}

/* Not setenv: it calls malloc, and bash has its own. libc copes with another's array. */
static void environment_append(char *added)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **longer = pages_take((count + 2) * sizeof *longer);
    if (!longer)
        return; /* the exec wrappers add it too */
    memcpy(longer, environ, count * sizeof *longer);
    longer[count] = added;
    environ = longer;
}

void reference_publish(const struct run_reference *reference)
{
    char **place = (char **)environment_find(environ, RUN_VARIABLE);
    if (!reference) {
        /* Emptied, not removed: on the first stack, the auxiliary vector follows the array. */
        if (place)
            *place = RUN_VARIABLE "=";
        return;
    }
    struct text text = text_in(entry, sizeof entry);
    text_add(&text, RUN_VARIABLE "=");
    const uint64_t numbers[] = {(uint64_t)reference->id, reference->cookie,
                                reference->settings_hash, reference->ipc_namespace,
                                strlen(reference->dump_path)};
    for (size_t i = 0; i < LENGTH_OF(numbers); i++) {
        text_add_number(&text, numbers[i]);
        text_add(&text, ":");
    }
    text_add(&text, reference->dump_path);
    text_add(&text, reference->trace_path);
    if (!place)
        environment_append(entry);
    else if (strcmp(*place, entry) != 0)
        *place = entry;
}

char *reference_entry(void)
{
    return entry[0] ? entry : NULL;
}
