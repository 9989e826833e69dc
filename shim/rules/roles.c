/* What a process or thread calls itself, less what differs between two of a kind. */
#include <string.h>

#include "rules.h"

/* How PostgreSQL's titles start, after "postgres: " and the cluster's name. */
static const struct {
    const char *title, *role;
} postgres_titles[] = {
    {"checkpointer", "checkpointer"},
    {"walwriter", "walwriter"},
    {"wal writer", "walwriter"},
    {"background writer", "bgwriter"},
    {"writer process", "bgwriter"},
    {"startup", "startup"},
    {"archiver", "archiver"},
    {"autovacuum", "autovacuum"},
    {"walsender", "walsender"},
    {"wal sender", "walsender"},
    {"walreceiver", "walreceiver"},
    {"wal receiver", "walreceiver"},
    {"walsummarizer", "walsummarizer"},
    {"logger", "logger"},
    {"stats collector", "stats_collector"},
    {"logical replication", "logical_replication"},
    {"parallel worker", "parallel_worker"},
    {"io worker", "io_worker"},
    {"slotsync worker", "slotsync_worker"},
};

static const char *after_prefix(const char *string, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

/* "USER DATABASE [local] ..." or "USER DATABASE HOST(PORT) ..." */
static bool names_a_client(const char *title)
{
    const char *port = strchr(title, '(');
    return strstr(title, " [local]") || (port && port[1] >= '0' && port[1] <= '9');
}

static const char *postgres_role(const char *title)
{
    for (const char *colon; (colon = strstr(title, ": "));)
        title = colon + 2;
    bool client = names_a_client(title);
    for (size_t i = 0; i < LENGTH_OF(postgres_titles); i++) {
        const char *role = postgres_titles[i].role;
        const char *rest = after_prefix(title, postgres_titles[i].title);
        /* A user may well be called "logger". Of the server's own, only a sender has a client. */
        if (rest && (!*rest || *rest == ' ') && (!client || strcmp(role, "walsender") == 0))
            return role;
    }
    return client ? "backend" : "bgworker";
}

static void set_role(char role[ROLE_SIZE], const char *name, size_t length)
{
    if (length >= ROLE_SIZE) {
        length = ROLE_SIZE - 1;
        while (length > ROLE_SIZE - 4 && (name[length] & 0xc0) == 0x80)
            length--;
    }
    memset(role, 0, ROLE_SIZE);
    for (size_t i = 0; i < length; i++)
        role[i] = (char)((unsigned char)name[i] <= ' ' || name[i] == 0x7f ? '_' : name[i]);
}

/* The threads of a pool are numbered: "rocksdb:high3", "io_thd_1". */
static size_t without_serial_number(const char *name)
{
    size_t whole = strlen(name), length = whole;
    while (length && strchr("0123456789 _-:#/.", name[length - 1]))
        length--;
    return length ? length : whole;
}

/* The first word's base name: "redis-aof-rewrite *:6379", "/usr/bin/redis-server *:6379". */
static bool set_role_from_title(char role[ROLE_SIZE], const char *title, const char *program)
{
    const char *slash = strrchr(title, '/');
    if (strcmp(slash ? slash + 1 : title, program) == 0)
        return false;
    size_t end = strcspn(title, " :"), start = end;
    while (start && title[start - 1] != '/')
        start--;
    set_role(role, title + start, end - start);
    return end > start;
}

void role_normalise(const char *title, const char *thread_name, const char *program,
                    char role[ROLE_SIZE])
{
    const char *name = program && *program ? program : "unknown";
    const char *postgres = title ? after_prefix(title, "postgres: ") : NULL;
    if (thread_name && *thread_name && strcmp(thread_name, name) != 0) {
        set_role(role, thread_name, without_serial_number(thread_name));
        return;
    }
    if (postgres)
        name = postgres_role(postgres);
    else if (title && set_role_from_title(role, title, name))
        return;
    set_role(role, name, strlen(name));
}
