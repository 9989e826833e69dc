/* The classes that the user gives to files. */
#include <stdlib.h>

#include "cli/tool.h"
#include "shim/rules/rules.h"

static const char *given;

void class_add(const char *entry)
{
    char message[RULES_ERROR_SIZE];
    if (!*entry)
        fail("--class needs CLASS=GLOB");
    /* On its own, so that a backslash at its end cannot join it to the next. */
    if (!user_classes_define(entry, message))
        fail("%s", message);
    given = given ? string_of("%s;%s", given, entry) : entry;
}

void classes_export(void)
{
    char message[RULES_ERROR_SIZE];
    const char *others = getenv(CLASSES_VARIABLE);
    if (given)
        setenv(CLASSES_VARIABLE, others && *others ? string_of("%s;%s", given, others) : given, 1);
    if (!user_classes_define(getenv(CLASSES_VARIABLE), message))
        fail("%s", message);
}
