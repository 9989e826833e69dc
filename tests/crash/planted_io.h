/* How the engine with planted bugs reaches the kernel. On failure, each sets errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool put(int fd, const void *bytes, size_t size, off_t offset);
bool flush(int fd);
