#pragma once

#include <sys/types.h>

/* Root is about to become `user`, who must still reach the segment, the dump and the trace. */
void run_hand_over(uid_t user);
