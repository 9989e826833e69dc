/* The databases whose file has any name, and is told by its first bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { DATABASE_PAGE_SIZE = 4096 };

/* The short marks count only in a whole page, so that a line of text does not pass for one. */
static inline bool header_is_database(const void *bytes, size_t size)
{
    static const char sqlite[] = "SQLite format 3";
    if (size >= sizeof sqlite && memcmp(bytes, sqlite, sizeof sqlite) == 0)
        return true;
    const uint32_t bbolt = 0xed0cdaed;
    const char *page = bytes;
    /* DuckDB's mark is followed by a 64-bit version, which is small. */
    return size >= DATABASE_PAGE_SIZE && ((memcmp(page + 8, "DUCK", 4) == 0 && !page[19]) ||
                                          memcmp(page + 16, &bbolt, sizeof bbolt) == 0);
}
