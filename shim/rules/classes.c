/* What a file is to its database, told by its name. */
#include <string.h>

#include "rules.h"

/*
 * An ending is matched from the right, so that most fail at their first letter. '%' is a number,
 * '=' one decimal digit, '^' one upper-case hexadecimal digit, and '*' any part of a name. A star
 * follows a literal, and no pattern ends in a literal digit.
 */
struct ending {
    const char *pattern;
    unsigned char length, class;
    char last; /* what a name must end in: that letter, '0' for any digit, or '*' for anything */
};

// clang-format off
#define LAST(letter) ((letter) == '%' || (letter) == '=' ? '0' : (letter) == '^' ? '*' : (letter))
#define ENDING(pattern, class) \
    {pattern, sizeof(pattern) - 1, CLASS_##class, LAST((pattern)[sizeof(pattern) - 2])}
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
    /* MariaDB and MySQL */
    ENDING("/#sql-temptable-*", TEMP),
    ENDING("/ibtmp%", TEMP),
    ENDING(".ibt", TEMP),
    ENDING("/ib_logfile%", WAL),
    ENDING("/#ib_redo%", WAL),
    ENDING("/#ib_redo%_tmp", WAL),
    ENDING("/binlog-%.ibb", WAL),
    ENDING("/aria_log.%", WAL),
    ENDING(".======", WAL),
    ENDING(".ibd", DATA),
    ENDING("/ibdata%", DATA),
    ENDING("/undo===", DATA),
    ENDING("/undo_===", DATA),
    ENDING(".ibu", DATA),
    ENDING(".dblwr", DATA),
    ENDING(".bdblwr", DATA),
    ENDING(".MAD", DATA),
    ENDING(".MAI", DATA),
    ENDING(".MYD", DATA),
    ENDING(".MYI", DATA),
    /* Redis and Valkey */
    ENDING(".%.incr.aof", WAL),
    ENDING(".aof.incr", WAL),
    ENDING("/appendonly.aof", WAL),
    ENDING(".base.rdb", DATA),
    ENDING(".base.aof", DATA),
    ENDING("/dump.rdb", DATA),
    ENDING("/temp-%.rdb", DATA),
    ENDING("/temp-%.%.rdb", DATA),
    ENDING("/temp-rewriteaof-*.aof", DATA),
    /* SQLite, whose database has any name */
    ENDING("/etilqs_*", TEMP),
    ENDING("-wal", WAL),
    ENDING("-journal", WAL),
    /* RocksDB, LevelDB and Pebble, which pad a file's number to six digits */
    ENDING("/======.log", WAL),
    ENDING("/=======.log", WAL),
    ENDING("/20======.log", OTHER), /* a date; longer numbers are times */
    ENDING("/========.log", WAL),
    ENDING("/%===================.log", WAL), /* Kafka pads to twenty */
    ENDING("/0=====-===.log", WAL), /* Pebble's, after a change of disk */
    ENDING("/MANIFEST-%", WAL),
    ENDING("/%.sst", DATA),
    ENDING("/%.ldb", DATA),
    ENDING("/%.blob", DATA),
    /* LMDB */
    ENDING("/data.mdb", DATA),
    /* MongoDB */
    ENDING("/_tmp/extsort.%-%", TEMP),
    ENDING("/_tmp/spilldb/*.wt", TEMP),
    ENDING("/WiredTigerLog.%", WAL),
    ENDING("/WiredTigerPreplog.%", WAL),
    ENDING("/WiredTigerTmplog.%", WAL),
    ENDING(".wt", DATA),
    /* DuckDB, whose database has any name */
    ENDING("/duckdb_temp_storage*.tmp", TEMP),
    ENDING("/duckdb_temp_block-%.block", TEMP),
    ENDING(".wal", WAL), /* and etcd's */
    ENDING(".wal.checkpoint", WAL),
    ENDING(".wal.recovery", WAL),
    ENDING(".duckdb", DATA),
    /* etcd */
    ENDING("/wal/=.tmp", WAL),
    ENDING("/member/snap/db", DATA),
    ENDING("/member/snap/db.tmp.%", DATA),
    ENDING("/member/snap/tmp%", DATA),
    ENDING("/member/snap/*.snap", DATA),
    ENDING("/member/snap/*.snap.db", DATA),
    /* bbolt, whose database has any name */
    ENDING(".bolt", DATA),
    ENDING(".boltdb", DATA),
    ENDING("bolt.db", DATA),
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

/* Moves a star's start to the left within its name, until the literal `before` precedes it. */
static bool widen_star(const char *path, size_t *start, char before)
{
    size_t at = *start;
    while (path[at - 1] != '/' && --at)
        if (path[at - 1] == before) {
            *start = at;
            return true;
        }
    return false;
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
        } else if (star_length && widen_star(path, &star_length, ending->pattern[star_left - 1])) {
            left = star_left;
            length = star_length;
        } else {
            return false;
        }
    }
    return true;
}

static const struct ending *first_match(const char *path, size_t length, const struct ending *table,
                                        size_t count)
{
    if (!length)
        return NULL;
    int last = is_digit(path[length - 1]) ? '0' : path[length - 1];
    for (const struct ending *ending = table; ending < table + count; ending++)
        if ((ending->last == last || ending->last == '*') && ends_with(path, length, ending))
            return ending;
    return NULL;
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
    const struct ending *fork = first_match(path, length, forks, LENGTH_OF(forks));
    return fork ? length - fork->length : length;
}

enum file_class class_of_path(const char *path)
{
    if (strstr(path, "/pgsql_tmp/"))
        return CLASS_TEMP;
    size_t length = strlen(path);
    const struct ending *found =
        first_match(path, without_fork_and_segment(path, length), relations, LENGTH_OF(relations));
    if (!found)
        found = first_match(path, length, endings, LENGTH_OF(endings));
    return found ? found->class : CLASS_OTHER;
}

const char *class_name(enum file_class class)
{
    static const char *const names[CLASS_COUNT] = {
        [CLASS_WAL] = "wal", [CLASS_DATA] = "data",   [CLASS_TEMP] = "temp",
        [CLASS_DIR] = "dir", [CLASS_OTHER] = "other",
    };
    return names[class < CLASS_COUNT ? class : CLASS_OTHER];
}
