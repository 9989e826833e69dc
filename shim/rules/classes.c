/* What a file is to its database, told by its name. */
#include <string.h>

#include "rules.h"

/*
 * An ending is matched from the right, so that most fail at their first letter. '%' is a number,
 * '=' one decimal digit, '^' one upper-case hexadecimal digit, and '*' any part of a name.
 */
struct ending {
    const char *pattern;
    unsigned char length, class;
};

// clang-format off
#define ENDING(pattern, class) {pattern, sizeof(pattern) - 1, CLASS_##class}
#define SEGMENT "^^^^^^^^^^^^^^^^^^^^^^^^"

/* PostgreSQL's relations, without the fork and the segment number. PG_* is a tablespace. */
static const struct ending relations[] = {
    ENDING("/base/%/%", DATA),
    ENDING("/global/%", DATA),
    ENDING("/PG_*_%/%/%", DATA),
    ENDING("/base/%/t%_%", TEMP),
    ENDING("/PG_*_%/%/t%_%", TEMP),
};

/* The first match wins. A file that is renamed into place is never temp: its sync matters. */
static const struct ending endings[] = {
    /* PostgreSQL */
    ENDING("/pg_wal/" SEGMENT, WAL),
    ENDING("/pg_wal/" SEGMENT ".partial", WAL),
    ENDING("/pg_wal/xlogtemp.%", WAL),
    ENDING("/pg_xlog/" SEGMENT, WAL),
    ENDING("/pg_xlog/xlogtemp.%", WAL),
    ENDING("/pg_xact/*", DATA),
    ENDING("/pg_multixact/*/*", DATA),
    ENDING("/pg_internal.init.%", OTHER), /* these two can look like a binary log */
    ENDING("/PostgreSQL.%", OTHER),
    /* MariaDB */
    ENDING("/#sql-temptable-*", TEMP),
    ENDING("/ibtmp%", TEMP),
    ENDING("/ib_logfile%", WAL),
    ENDING("/aria_log.%", WAL),
    ENDING(".======", WAL),
    ENDING(".ibd", DATA),
    ENDING("/ibdata%", DATA),
    ENDING("/undo===", DATA),
    ENDING(".MAD", DATA),
    ENDING(".MAI", DATA),
    /* Redis */
    ENDING(".%.incr.aof", WAL),
    ENDING(".aof.incr", WAL),
    ENDING("/appendonly.aof", WAL),
    ENDING(".base.rdb", DATA),
    ENDING(".base.aof", DATA),
    ENDING("/dump.rdb", DATA),
    ENDING("/temp-%.rdb", DATA),
    ENDING("/temp-rewriteaof-*.aof", DATA),
    /* SQLite, whose database has any name */
    ENDING("/etilqs_*", TEMP),
    ENDING("-wal", WAL),
    ENDING("-journal", WAL),
    /* RocksDB */
    ENDING("/%.log", WAL),
    ENDING("/MANIFEST-%", WAL),
    ENDING("/%.sst", DATA),
    ENDING("/%.blob", DATA),
    /* LMDB */
    ENDING("/data.mdb", DATA),
};
// clang-format on

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static size_t without_number(const char *path, size_t length)
{
    while (length && is_digit(path[length - 1]))
        length--;
    return length;
}

static bool letter_fits(char wanted, char letter)
{
    if (wanted == '%' || wanted == '=')
        return is_digit(letter);
    if (wanted == '^')
        return is_digit(letter) || (letter >= 'A' && letter <= 'F');
    return wanted == letter;
}

static bool ends_with(const char *path, size_t length, const struct ending *ending)
{
    size_t left = ending->length, star_left = 0, star_length = 0;
    while (left) {
        char wanted = ending->pattern[left - 1];
        if (wanted == '*') {
            star_left = --left;
            star_length = length;
        } else if (length && letter_fits(wanted, path[length - 1])) {
            length = wanted == '%' ? without_number(path, length) : length - 1;
            left--;
        } else if (star_length && path[star_length - 1] != '/') {
            left = star_left;
            length = --star_length;
        } else {
            return false;
        }
    }
    return true;
}

static size_t without_fork_and_segment(const char *path, size_t length)
{
    static const struct ending forks[] = {
        ENDING("_fsm", DATA),
        ENDING("_vm", DATA),
        ENDING("_init", DATA),
    };
    size_t stem = without_number(path, length);
    if (stem && stem < length && path[stem - 1] == '.')
        length = stem - 1;
    for (size_t i = 0; i < LENGTH_OF(forks); i++)
        if (ends_with(path, length, &forks[i]))
            return length - forks[i].length;
    return length;
}

enum file_class class_of_path(const char *path)
{
    if (strstr(path, "/pgsql_tmp/"))
        return CLASS_TEMP;
    size_t length = strlen(path);
    size_t stem = without_fork_and_segment(path, length);
    for (size_t i = 0; i < LENGTH_OF(relations); i++)
        if (ends_with(path, stem, &relations[i]))
            return relations[i].class;
    for (size_t i = 0; i < LENGTH_OF(endings); i++)
        if (ends_with(path, length, &endings[i]))
            return endings[i].class;
    return CLASS_OTHER;
}

const char *class_name(enum file_class class)
{
    static const char *const names[CLASS_COUNT] = {
        [CLASS_WAL] = "wal", [CLASS_DATA] = "data",   [CLASS_TEMP] = "temp",
        [CLASS_DIR] = "dir", [CLASS_OTHER] = "other",
    };
    return names[class < CLASS_COUNT ? class : CLASS_OTHER];
}
