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

/* Writes text from users, with \xNN for each byte that is not shown. Returns the characters. */
size_t put_visible(struct output *out, const char *string);

/* ---- json.c and table.c ---- */

void report_write_json(struct output *out, const struct report *report);

enum { USUAL_FILE_LIMIT = 10 };
void report_write_table(struct output *out, const struct report *report, size_t file_limit);

/* Three digits and a unit: "7.90 us", "1.25 GiB". */
enum { QUANTITY_SIZE = 24 };
const char *format_duration(char buffer[QUANTITY_SIZE], uint64_t ns);
const char *format_size(char buffer[QUANTITY_SIZE], uint64_t bytes);
