#include "internal.h"

void
tally_api_init(void)
{
    VALUE tally_module = rb_define_module_under(rb_mGC, "Tally");

    api_init_stat(tally_module);
    api_init_stat_heap();
    api_init_latest();
    api_init_leaks(tally_module);
    api_init_profiler();
    api_init_tally(tally_module);
}
