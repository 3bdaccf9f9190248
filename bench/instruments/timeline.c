/* Notes when each pause begins and ends, under any collector that announces them. */
#include "instruments.h"
#include <ruby/debug.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

/* The memory is plain malloc's, so that no collector counts it. */
static struct pause {
    uint64_t start_ns, finish_ns;
} *pauses;
static size_t count, capacity;
static uint64_t start_ns;

static void
on_event(VALUE tracepoint, void *unused)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t now_ns = time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
    if (rb_tracearg_event_flag(rb_tracearg_from_tracepoint(tracepoint)) == RUBY_INTERNAL_EVENT_GC_ENTER) {
        start_ns = now_ns;
        return;
    }
    if (count == capacity) {
        capacity = capacity ? 2 * capacity : 1024;
        pauses = realloc(pauses, capacity * sizeof *pauses);
        if (!pauses) rb_bug("no memory for the timeline of pauses");
    }
    pauses[count++] = (struct pause){ start_ns, now_ns };
}

/* Yields, and returns [start, finish] for each pause meanwhile, in nanoseconds of the monotonic clock. */
static VALUE
record_pauses(VALUE self)
{
    VALUE tracepoint = rb_tracepoint_new(Qnil, RUBY_INTERNAL_EVENT_GC_ENTER | RUBY_INTERNAL_EVENT_GC_EXIT, on_event, NULL);
    count = 0;
    rb_tracepoint_enable(tracepoint);
    rb_ensure(rb_yield, Qnil, rb_tracepoint_disable, tracepoint);
    VALUE result = rb_ary_new_capa(count);
    for (size_t i = 0; i < count; i++) {
        rb_ary_push(result, rb_assoc_new(ULL2NUM(pauses[i].start_ns), ULL2NUM(pauses[i].finish_ns)));
    }
    return result;
}

void
define_timeline(VALUE module)
{
    rb_define_module_function(module, "record_pauses", record_pauses, 0);
}
