/*
 * The rules of a live run, as its segment holds them. The rules that it began with stay where they
 * are in any run. Each later set has a slot, with its text, its tallies and its policies' state.
 * A change fills a slot that nobody uses, and then takes effect by one store to `current`.
 */
#pragma once

#include "layout.h"
#include "run.h"

enum {
    LIVE_SLOTS = 32,
    LIVE_ALIGNMENT = 4096,
    LIVE_STATE_SIZE = 4 << 20,
    LIVE_HISTORY = 4096,
    LIVE_HISTORY_TEXT = 256 << 10,
    LIVE_STEPS_WITH_FILE_STATE = 2, /* of one policy in one chain */
};

union live_word {
    uint64_t word; /* 0 until the first change */
    struct {
        uint64_t slot : 5;
        uint64_t weakened : 1; /* some change so far has brought in a policy that weakens syncs */
        uint64_t forgot : 1;   /* a slot was given to other rules, so its tallies are gone */
        uint64_t changes : 57;
    };
};

_Static_assert(LIVE_SLOTS == 1 << 5, "the word's field");

struct live_slot {
    _Atomic uint64_t born; /* the change that filled it; 0 while it is empty */
    uint64_t last_set;     /* the latest change that chose it */
    struct {
        _Alignas(ARENA_UNIT) _Atomic int32_t calls;
    } busy[SHARDS]; /* calls under way, and those that were killed on the way */
    char text[MAX_RULES_TEXT + 1];
    _Alignas(LIVE_ALIGNMENT) _Atomic uint64_t matches[1 << 17];
    char state[LIVE_STATE_SIZE];
};

struct live_change {
    uint64_t elapsed_ns, time_ns; /* since the run began, and since 1970 */
    uint64_t text_end;            /* in an endless stream, of which `texts` keeps the end */
    uint32_t text_length;
};

struct live {
    _Atomic uint64_t current; /* a live_word; read by every call */
    uint64_t began_ns;        /* since 1970 */
    _Alignas(ARENA_UNIT) struct lock setting;
    struct live_change history[LIVE_HISTORY]; /* change n is at n % LIVE_HISTORY */
    char texts[LIVE_HISTORY_TEXT];
    struct live_slot slots[LIVE_SLOTS];
};

static inline union live_word live_current(const struct live *live)
{
    return (union live_word){live->current};
}

/* The bytes of an inode's entry that later steps of this policy use. */
static inline size_t live_inode_size(const struct policy *policy)
{
    return policy->owner ? 0 : LIVE_STEPS_WITH_FILE_STATE * inode_state_size(policy);
}

/*
 * Parses a slot's text, and points the rules into the slot. `first` has the run's first rules,
 * bound to the segment. False if it cannot, or if the slot is no longer the one that was `born`.
 */
bool live_read(const struct ruleset *first, struct live_slot *slot, uint64_t born,
               struct ruleset *rules);

/* Copies change `number` and its text. False if the history no longer has it. */
bool live_recall(const struct live *live, uint64_t number, struct live_change *change,
                 char text[MAX_RULES_TEXT + 1]);

/*
 * Makes `rules`, parsed with the policies of `first`, those of the run. On failure nothing has
 * changed, and `error` has one line.
 */
bool live_set(struct run *run, const struct ruleset *first, struct ruleset *rules,
              char error[RULES_ERROR_SIZE]);
