/* `syncshim timeline` is written in Python. It comes back here for the classes of old traces. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tool.h"
#include "shim/rules/rules.h"

int timeline_command(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "--classify") != 0)
        return python_command(argc, argv);
    char *path = NULL;
    for (size_t room = 0; getdelim(&path, &room, '\0', stdin) > 0;)
        print("%s", class_name(*path == '/' ? class_of_path(path) : CLASS_OTHER));
    free(path);
    return 0;
}
