/* The chains of steps that operations and notices travel down. */
#pragma once

#include "governing.h"
#include "links.h"

ssize_t chain_run(const struct step *step, struct op *op);

/* All leave errno alone. notify() returns the first error that a step gave. */
int notify(enum notice notice, const struct file *file);
void notify_all(enum notice notice);
void notify_of_lock(const struct file *file, const struct flock *lock);
