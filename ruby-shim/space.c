/* The process's one heap, for methods, which are not given it. */
#include "shim.h"

static TallySpace *the_space;

TallySpace *
space_create(void)
{
    return the_space = tally_space_new();
}

TallySpace *
tally_space(void)
{
    return the_space;
}
