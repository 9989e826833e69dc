/* A library whose constructor and destructor use files, before and after syncshim's own. */
#include "scenario.h"

__attribute__((constructor(101))) static void before(void)
{
    commit(create_file("early"));
}

__attribute__((destructor(101))) static void after(void)
{
    commit(create_file("late"));
}
