/* The page of memory that the plugin shares with the tool. syncshim/disk/control.py mirrors it. */
#pragma once

#include <stdint.h>

struct control {
    /* The tool writes these. Times are in nanoseconds. */
    _Atomic uint64_t started_at; /* by CLOCK_MONOTONIC; 0 switches the model off */
    _Atomic uint64_t probe;      /* unless 0, every request takes this long, whatever the model */
    _Atomic uint64_t transport, transport_per_mib; /* the way to the plugin and back */
    _Atomic uint64_t wake_up;                      /* how late a sleep usually ends */

    /* The plugin adds to these. */
    _Atomic uint64_t requests[4]; /* by enum request_kind */
    _Atomic uint64_t bytes_read, bytes_written;
    _Atomic uint64_t busy;     /* time with at least one request under way */
    _Atomic uint64_t modelled; /* the sum of the times that requests were to take */
    _Atomic uint64_t late;     /* and of what they took beyond that */
    _Atomic uint64_t queued;   /* the part of `modelled` for requests that stood in a queue */

    /* For recorder.c. */
    _Atomic uint64_t log_mode;   /* an enum log_mode */
    _Atomic uint64_t log_end;    /* the tool may move it back while the disk is not mounted */
    _Atomic uint64_t heard;      /* the bytes that the tool has read of the program's output */
    _Atomic uint64_t file_error; /* the errno with which the log or the image's file failed */

    /* For fault.c, which holds one write at a time, numbers it, and asks the tool about it. */
    _Atomic uint64_t fail_from; /* ask once bytes_written reaches this; 0 is never */
    _Atomic uint64_t held_offset, held_length, asked;
    _Atomic uint64_t condemned, answered; /* the tool sets them to `asked`, in this order */
};
