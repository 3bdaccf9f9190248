/* The Ruby-visible side of tally: statistics, the profiler, settings and GC::Tally.
 *
 * Each method takes one reading from Rust, which holds no lock once it returns, and then builds the Ruby objects. */
#ifndef TALLY_API_H
#define TALLY_API_H

#include "../shim.h"

/* Defines GC::Profiler and GC::Tally. */
void tally_api_init(void);
/* Arranges for GC.stat to take `scope:`. */
void shim_set_params(void *objspace);

/* The host's entry points of the same names. Those that take a key return Qundef if it is unknown. */
VALUE shim_stat(void *objspace, VALUE hash_or_key);
VALUE shim_stat_heap(void *objspace, VALUE heap_name, VALUE hash_or_key);
VALUE shim_latest_gc_info(void *objspace, VALUE hash_or_key);
VALUE shim_config_get(void *objspace);
void shim_config_set(void *objspace, VALUE hash);
size_t shim_gc_count(void *objspace);
unsigned long long shim_get_total_time(void *objspace);

#endif
