/* Linking each rule's steps into a chain. */
#pragma once

#include "shim/rules/rules.h"

/* Comes after the rules are bound to the segment. False if there is no memory. */
bool chain_link(struct ruleset *rules);

/* Frees what chain_link() took, before rules_free(). */
void chain_unlink(struct ruleset *rules);

/* The first step of that policy in any rule, or NULL. */
const struct step *first_step(const struct ruleset *rules, const struct policy *policy);
