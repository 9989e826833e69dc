/* What follows the '@' of a rule. */
#pragma once

#include "glob.h"
#include "syntax.h"

enum { ALL_CLASSES = (1 << CLASS_COUNT) - 1 };

enum term_key { KEY_PATH, KEY_ROLE, KEY_CLASS };

struct term {
    enum term_key key;
    bool negated;
    unsigned word_count;
    struct glob *words;
};

struct selector {
    unsigned classes; /* a bit for each class that all class terms allow; they are not in `terms` */
    unsigned term_count;
    struct term *terms;
    bool has_role, selects_files, names_wal;
};

/* Returns NULL after an error. */
const struct selector *selector_parse(struct parser *parser, struct span text);

/* Classes aside: true if `wider` is sure to match whatever `narrower` does. Either may be NULL. */
bool selector_covers(const struct selector *wider, const struct selector *narrower);
