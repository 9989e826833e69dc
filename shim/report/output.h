/* Buffered writing to a descriptor without stdio, and the two forms of a report. */
#pragma once

#include "shim/report/model.h"

struct output {
    int fd;
    int error; /* the first failure, as -errno; nothing is written after it */
    size_t length;
    char buffer[16 * 1024];
};

void put_bytes(struct output *out, const char *bytes, size_t count);
void put(struct output *out, const char *string);
void put_number(struct output *out, uint64_t number);
void put_spaces(struct output *out, size_t count);
void put_hex(struct output *out, unsigned char byte);

/* Returns 0 or -errno. */
int output_flush(struct output *out);

/*
 * Takes the first character of a string that is not empty, and returns its length. A byte that is
 * no valid UTF-8 has length 1 and the code NOT_A_CHARACTER.
 */
enum { NOT_A_CHARACTER = 0x110000 };
size_t utf8_decode(const char *string, uint32_t *code);

/* False for what a terminal would obey instead of showing. */
bool character_is_shown(uint32_t code);

/* Writes text from users, with \xNN for each byte that is not shown. */
void put_visible(struct output *out, const char *string);

/*
 * Writes one line of a table, with a space between the cells. Each cell is padded to its width: on
 * the left, or on the right if the width is negative, as in printf. A longer cell is never cut.
 */
void put_row(struct output *out, const int widths[], const char *const cells[]);
#define PUT_ROW(out, widths, ...) put_row(out, widths, (const char *const[]){__VA_ARGS__, NULL})

/* A figure as text. Sizes and times have three digits and a unit ("7.90 us"), or are "-" for 0. */
enum { QUANTITY_SIZE = 24 };
struct quantity {
    char text[QUANTITY_SIZE];
};
struct quantity format_count(uint64_t count);
struct quantity format_size(uint64_t bytes);
struct quantity format_duration(uint64_t ns);

/* For a time that was measured, so that 0 is "0 ns". */
struct quantity format_measured(uint64_t ns);

/* The time of day in UTC, as in "14:03:59.120"; "-" for 0. */
struct quantity format_time_of_day(uint64_t us);

/* ---- json.c and table.c ---- */

void report_write_json(struct output *out, const struct report *report);

enum { USUAL_FILE_LIMIT = 10 };
void report_write_table(struct output *out, const struct report *report, size_t file_limit);
