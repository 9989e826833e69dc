#pragma once

#include <stdint.h>

/* statfs's f_type for the descriptor, whose st_dev is `device`, or 0. It asks once for a device. */
uint32_t file_system_type(int fd, uint64_t device);
