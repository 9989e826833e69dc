/* The books of a disk that fills: it has room for files to grow by so many bytes in all. */
#pragma once

#include <syncshim/owner.h>

/* What the files have grown by. It is negative if they have shrunk. */
typedef _Atomic int64_t quota_used;

/* The bytes by which the call would make its file longer, or minus those that it would free. */
int64_t quota_growth(const struct op *op);

/* Books as much of `wanted` as there is room for, and returns that. */
int64_t quota_claim(quota_used *used, int64_t quota, int64_t wanted);

/* What the call did take, of the growth that it asked for. */
int64_t quota_taken(const struct op *op, int64_t growth, ssize_t result);
