/* The rule language: text to chains of steps, and files to rules. Nothing here calls malloc. */
#pragma once

#include <syncshim/owner.h>

#include "shim/base/sys.h"

enum { MAX_RULES_TEXT = 16 * 1024, MAX_ROLE_RULES = 64, RULES_ERROR_SIZE = 512, ROLE_SIZE = 32 };

struct selector;

/* The set of (rule, path) pairs behind a rule's figure for files, and the rule's number in it. */
struct matches {
    _Atomic uint64_t *keys;
    uint32_t size, rule;
};

struct rule {
    const char *text;   /* as written, trimmed */
    struct step *steps; /* an array; the parser fills policy, option, calls and class_wal_named */
    unsigned step_count;
    const struct selector *selector; /* NULL matches everything */

    /* Set by chain_link(). */
    const struct step *chain;
    call_set calls;               /* what some step of the chain wants to see */
    call_set weakened;            /* what a step with POLICY_WEAKENS rewrites */
    const struct step *read_gate; /* the only step that wants reads, if it has POLICY_GATES_READS */
    struct tallies *tallies;
    struct matches matches;
};

struct ruleset {
    const char *text;                     /* "pass" when none was given */
    const struct policy *const *policies; /* those that it could choose from */
    /* rules[count] exists too: it has no steps, and governs what no rule matches. */
    struct rule *rules;
    unsigned count;
    unsigned whole_system;               /* the first rule without a selector, or `count` */
    bool selects_files;                  /* some selector has a path or class term */
    unsigned role_rule_count;            /* how many rules have a role term */
    uint16_t role_rules[MAX_ROLE_RULES]; /* their indexes, ascending: bit i of a mask is entry i */
    void *memory;
    size_t memory_size;

    /* Of the rules that a run begins with. run_bind() sets the last two if they can be changed. */
    bool changeable;
    struct live *live;
    uint32_t live_inode_offset; /* where later rules keep their state in an inode's entry */
};

/*
 * `text` may be NULL, and is copied. `policies` ends with NULL, and must outlast the set. On
 * failure `error` holds one line, without "syncshim: ".
 */
bool rules_parse(const char *text, const struct policy *const *policies, struct ruleset *set,
                 char error[RULES_ERROR_SIZE]);
void rules_free(struct ruleset *set);

/* True if some step has POLICY_WEAKENS. */
bool rules_weaken(const struct ruleset *set);

/* Reads a time as in an option. `name` is what the message calls it. */
bool time_parse(const char *name, const char *text, uint64_t *ns, char error[RULES_ERROR_SIZE]);

/*
 * Returns the first rule without a role term that matches, or set->count. `role_rules` gets the
 * role rules before it whose other terms hold. The paths are absolute, and may be the same pointer.
 */
unsigned rules_match_file(const struct ruleset *set, const char *opened, const char *resolved,
                          enum file_class class, uint64_t *role_rules);

/* The role rules whose role terms hold. */
uint64_t rules_match_role(const struct ruleset *set, const char *role);

/* The class that an absolute path has by its name. Never CLASS_DIR. */
enum file_class class_of_path(const char *path);
const char *class_name(enum file_class class);

#define CLASSES_VARIABLE "SYNCSHIM_CLASSES"

/* Sets the user's classes for this process, before it has threads. `text` may be NULL. */
bool user_classes_define(const char *text, char error[RULES_ERROR_SIZE]);

/*
 * The user's class for either path, or else the built-in one, or else `unnamed`. The paths may be
 * the same pointer.
 */
enum file_class class_of_file(const char *opened, const char *resolved, enum file_class unnamed);

/*
 * The role of a thread. `title` is argv[0] as it is now, which servers overwrite; `thread_name` is
 * NULL unless the thread was given a name; `program` is the base name that argv[0] had at start-up.
 */
void role_normalise(const char *title, const char *thread_name, const char *program,
                    char role[ROLE_SIZE]);
