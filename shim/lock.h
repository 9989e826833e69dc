/*
 * Locks between processes. They are taken only while signals are blocked, so a handler never meets
 * a lock that its own thread holds, never jumps out of one, and no cancellation arrives.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum lock_result { LOCK_TAKEN, LOCK_INHERITED /* from a holder that died */, LOCK_BUSY };

/* Returns the mask to restore. */
uint64_t signals_block(void);
void signals_restore(uint64_t mask);

bool lock_init(pthread_mutex_t *lock);
enum lock_result lock_try(pthread_mutex_t *lock);
enum lock_result lock_take(pthread_mutex_t *lock);
