/* The log of writes and flushes that crashtest replays. syncshim/disk/log.py reads it. */
#pragma once

#include "control.h"

enum record_kind { RECORD_WRITE, RECORD_ZERO, RECORD_FLUSH, RECORD_FAILED };
enum log_mode { LOG_OFF, LOG_PLACES, LOG_DATA };

/* A request is logged when it ends, before the kernel is told. */
struct record {
    uint64_t kind;
    uint64_t time;           /* by CLOCK_MONOTONIC */
    uint64_t printed;        /* the program had printed at least so many bytes by then */
    uint64_t offset, length; /* a flush's offset is where the log ended when the flush began */
    uint64_t stored;         /* the bytes of data that follow */
};

/* `output` is the reading end of the pipe that the program prints to. It is never read here. */
void recorder_start(struct control *control, int log, int output);
void recorder_add(enum record_kind kind, uint64_t offset, uint64_t length, const void *data);
