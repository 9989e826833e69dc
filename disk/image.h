/*
 * The disk's contents. They are in memory and not in a file, so that the server never waits for
 * the writeback that it serves. Only pages that hold something other than zeros take room.
 *
 * For crashtest they are in a file after all, which the tool rewrites for each cut.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool image_create(uint64_t size);
void image_use_file(int fd);
int image_error(void); /* the errno of the file's latest failure, or 0 */
void image_read(void *data, uint64_t offset, uint64_t length);
void image_write(void *data, uint64_t offset, uint64_t length);
void image_zero(void *unused, uint64_t offset, uint64_t length);

bool write_whole(int fd, const void *data, uint64_t offset, uint64_t length);
