/*
 * The held pages of the whole run.
 *
 * Each file has two locks. Its lock in the store covers its held_file, slots and hash chains, and
 * is never held while the disk works. The file's lock is held while pages leave the store, by a
 * flush or a truncation, and is taken first. So others go on reading and writing a file during its
 * flush. No lock covers more than one file, since its holder may be stopped: free slots and held
 * files are claimed by atomic exchanges.
 *
 * Any process may be killed at any instruction. A page is therefore never changed in place: its new
 * version is built in a free slot, and one store into a hash chain makes it current. The chains are
 * the truth; whoever inherits the lock in the store rebuilds all else of that file from them.
 */
#pragma once

#include <limits.h>

#include "common.h"
#include "shim/base/lock.h"

enum { PAGE = 4096, PAGE_NUMBER_BITS = 40, MAX_HELD_FILES = 1024 };

/* The policy's state for each inode. */
struct sorted_file {
    _Atomic uint32_t held_file; /* 0 when nothing is held; first, for POLICY_GATES_READS */
    _Atomic uint32_t resizes;   /* odd while one is under way, or was when its process died */
    _Atomic int error;          /* of a deferred write, for the next sync */
    _Atomic bool exposed;       /* it is reached round the library, so is never held again */
    _Atomic bool unidentified;  /* it could be mistaken for another file, so is never held */
    _Atomic bool surveyed;      /* `volume` and `system` are fresh */
    _Atomic bool locks_ready;
    _Atomic uint64_t generation; /* tells the file that the above is about from a later one */
    uint64_t volume, system;     /* see identity.h */
    off_t asked_end, issued_end; /* where the last write ended, for the seek distances */
    uint32_t departures;         /* counts the pages that have left the store */
    struct lock store_lock, lock;
};

/* A file that has pages held. It stays while the file's lock is held. */
struct held_file {
    /* Where its sorted_file is, from the store; 0 in a free entry. */
    _Alignas(64) _Atomic ptrdiff_t owner;
    _Atomic uint64_t serial; /* tells it from the earlier ones in its place */
    uint64_t device, number;
    off_t size; /* the file is at least this long */
    uint32_t first, pages;
    int32_t slots, charged;        /* how many slots it has, and how many of them are in `used` */
    _Atomic uint64_t wanted_since; /* when another file needed its room; 0 after each write */
    bool direct;                   /* it was written with O_DIRECT */
    bool ragged;                   /* parts of pages are held, which O_DIRECT would refuse */
    bool shuffled;                 /* order=random */
    bool stuck;                    /* the last flush left pages behind */
    bool moved;                    /* its path is out of date, so it takes no more pages */
    bool unlinked;
    bool missed; /* a syncfs has reported that its path leads nowhere */
};

/* Bytes [from, to) of one page of a file. */
struct slot {
    uint64_t page;
    _Atomic uint32_t chain;
    uint32_t before, after; /* in the held file's list */
    uint16_t from, to;
    uint16_t rank; /* how many pages of the same write came before it */
    bool current;  /* it is in a chain */
    bool pinned;   /* a flush is giving it to the kernel, so it must not be used again yet */
};

/* Why the run holds no more writes. */
enum stop { STOP_NONE, STOP_ASYNC_IO, STOP_SIZE_LIMIT, STOP_SANDBOX, STOP_BYPASSED };

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): busy fields get cache lines apart */
struct store {
    _Alignas(64) _Atomic int32_t used; /* slots; each kill may leave it a little too low */
    _Atomic uint32_t prepared;         /* the slots below it have had their memory */
    _Atomic uint32_t next_slot;        /* where the search for a free one goes on */
    _Alignas(64) _Atomic uint64_t open[MAX_HELD_FILES / 64]; /* a bit for each held file in use */
    _Alignas(64) struct lock model;                          /* for lock_init_like() */
    uint32_t capacity;                                       /* in pages */
    _Atomic uint32_t skipped; /* flushes that were left to a stopped process */
    _Atomic bool met_unidentified, clogged, waited; /* for the dump */
    _Atomic uint32_t stop;                          /* enum stop */
    _Atomic uint64_t size_limit; /* the lowest RLIMIT_FSIZE that a program started with */
    struct held_file held_files[MAX_HELD_FILES + 1]; /* held files and slots are numbered from 1 */
    char paths[MAX_HELD_FILES + 1][PATH_MAX];
};

extern struct store *store;

size_t store_size(uint32_t capacity);
bool store_start(void *shared, uint32_t capacity, bool first);

void store_prepare_locks(struct sorted_file *file);

/* With signals blocked. */
void store_lock(struct sorted_file *file);
bool store_lock_unless_stopped(struct sorted_file *file);
void store_unlock(struct sorted_file *file);

/* ---- Without the lock in the store ---- */

/* False only if it is certain that no page of the range is held. */
bool store_may_hold(uint32_t held_file, off_t offset, size_t length);

/* NULL for a free entry. */
struct sorted_file *held_file_owner(uint32_t held_file);

/* The next held file in use, or 0. Start with 0. */
uint32_t held_file_after(uint32_t held_file);

/* Whether this process has put pages in the held file. The child of a fork starts with none. */
bool held_file_is_ours(uint32_t held_file);
void held_files_disown(void);

/* ---- With the file's lock in the store ---- */

/* A blank held_file, or 0. It becomes the file's when `owner->held_file` is set, or must be
 * released. */
uint32_t held_file_claim(struct sorted_file *owner);
void held_file_release(uint32_t held_file);

/* Returns PASS_NONE, or why it is not held in full. `absorbed` says that held bytes were
 * overwritten. */
enum sort_reason store_put(uint32_t held_file, const struct op *op, uint32_t limit, bool *absorbed);

/* How many bytes of the range are held. */
size_t store_count(uint32_t held_file, off_t offset, size_t length);

/* Whether any are. The range may be endless. */
bool store_overlaps(uint32_t held_file, off_t offset, size_t length);

/* Copies what is held of the range into the buffers, and leaves their other bytes alone. */
void store_get(uint32_t held_file, const struct iovec *iov, off_t offset, size_t length);

uint32_t store_find(uint32_t held_file, uint64_t page);
struct slot *slot_at(uint32_t slot);
char *slot_data(uint32_t slot);

/* ---- With the file's lock too ---- */

/* Ends a pin. If the kernel has the page now and no newer one has come, it is no longer held. */
void store_unpin(uint32_t held_file, uint32_t slot, bool issued);

/* Ends the pins of a flush that died. */
void store_unpin_all(uint32_t held_file);

/* Drops what lies beyond the file's new size. */
void store_trim(uint32_t held_file, off_t size);

void held_file_close_if_empty(struct sorted_file *owner);
