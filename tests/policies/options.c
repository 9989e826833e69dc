/* Prints a line for each policy: its name, then "option=default" for each option. */
#include <stdio.h>

#include "policies/registry.h"

int main(void)
{
    for (const struct policy *const *policy = policies; *policy; policy++) {
        printf("%s", (*policy)->name);
        for (const struct policy_option *each = (*policy)->options; each && each->name; each++)
            printf(" %s=%s", each->name, each->preset ? each->preset : "");
        printf("\n");
    }
    return 0;
}
