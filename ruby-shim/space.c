/* The current Ractor's heap, for methods, which are not given it. */
#include "shim.h"

RUBY_EXPORTS void *rb_gc_get_objspace(void);

static TallySpace *first_space;

TallySpace *
space_create(void)
{
    return first_space = tally_space_new();
}

TallySpace *
tally_space(void)
{
    return SHIM_HAS_LOCAL_HEAPS && first_space ? rb_gc_get_objspace() : first_space;
}
