/* Watches the collector as profilers do: from inside GC events, and from a signal handler. */
#include "fixture.h"

#include <pthread.h>
#include <ruby/debug.h>
#include <signal.h>
#include <sys/time.h>

static VALUE key_state, key_major_by, key_gc_by, state_none, state_marking, state_sweeping;

static struct events {
    size_t start, end_mark, end_sweep, enter, exit, newobj, freeobj, majors_finished, misplaced, bad_info;
} events;

static void on_event(VALUE tracepoint, void *data)
{
    rb_event_flag_t event = rb_tracearg_event_flag(rb_tracearg_from_tracepoint(tracepoint));
    bool in_pause = events.enter > events.exit;
    switch (event) {
    case RUBY_INTERNAL_EVENT_NEWOBJ: events.newobj++; return;
    case RUBY_INTERNAL_EVENT_FREEOBJ: events.freeobj++; return;
    case RUBY_INTERNAL_EVENT_GC_START: events.start++; break;
    case RUBY_INTERNAL_EVENT_GC_END_MARK: events.end_mark++; break;
    case RUBY_INTERNAL_EVENT_GC_END_SWEEP: events.end_sweep++; break;
    case RUBY_INTERNAL_EVENT_GC_ENTER: events.enter++; break;
    case RUBY_INTERNAL_EVENT_GC_EXIT: events.exit++; break;
    }
    if (in_pause == (event == RUBY_INTERNAL_EVENT_GC_ENTER)) events.misplaced++;
    if (events.end_sweep > events.end_mark || events.end_mark > events.start) events.misplaced++;

    VALUE state = rb_gc_latest_gc_info(key_state);
    if (state != state_none && state != state_marking && state != state_sweeping) events.bad_info++;
    if (event != RUBY_INTERNAL_EVENT_GC_EXIT) return;
    if (!RB_SYMBOL_P(rb_gc_latest_gc_info(key_gc_by))) events.bad_info++;
    if (state == state_none && !NIL_P(rb_gc_latest_gc_info(key_major_by))) events.majors_finished++;
}

static VALUE yield(VALUE unused) { return rb_yield(Qnil); }

/* Counts the GC events while the block runs, and the object events too if asked. */
static VALUE count_events(VALUE self, VALUE objects)
{
    rb_event_flag_t mask = RUBY_INTERNAL_EVENT_GC_START | RUBY_INTERNAL_EVENT_GC_END_MARK |
                           RUBY_INTERNAL_EVENT_GC_END_SWEEP | RUBY_INTERNAL_EVENT_GC_ENTER |
                           RUBY_INTERNAL_EVENT_GC_EXIT;
    if (RTEST(objects)) mask |= RUBY_INTERNAL_EVENT_NEWOBJ | RUBY_INTERNAL_EVENT_FREEOBJ;
    VALUE tracepoint = rb_tracepoint_new(Qnil, mask, on_event, NULL);
    rb_gc_latest_gc_info(key_state); /* The default interns its symbols at the first call. */
    rb_gc();                         /* No cycle is open when counting begins. */
    events = (struct events){0};
    rb_tracepoint_enable(tracepoint);
    VALUE allocated = ID2SYM(rb_intern("total_allocated_objects")), freed = ID2SYM(rb_intern("total_freed_objects"));
    size_t allocated_before = rb_gc_stat(allocated) - events.newobj, freed_before = rb_gc_stat(freed);
    size_t count_before = rb_gc_count();
    rb_ensure(yield, Qnil, rb_tracepoint_disable, tracepoint);
    size_t allocated_after = rb_gc_stat(allocated), freed_after = rb_gc_stat(freed), count_after = rb_gc_count();

    VALUE hash = rb_hash_new();
    put(hash, "collections", count_after - count_before);
    put(hash, "allocated", allocated_after - allocated_before);
    put(hash, "freed", freed_after - freed_before);
#define PUT(name) put(hash, #name, events.name)
    PUT(start), PUT(end_mark), PUT(end_sweep), PUT(enter), PUT(exit), PUT(newobj), PUT(freeobj);
    PUT(majors_finished), PUT(misplaced), PUT(bad_info);
    return hash;
}

static pthread_t sampled_thread;
static volatile sig_atomic_t outside_gc, while_marking, while_sweeping, bad_samples;

static void on_signal(int signal)
{
    if (!pthread_equal(pthread_self(), sampled_thread)) return;
    VALUE state = rb_gc_latest_gc_info(key_state);
    if (state != state_none && state != state_marking && state != state_sweeping) bad_samples++;
    else if (!rb_during_gc()) outside_gc++;
    else if (state == state_marking) while_marking++;
    else if (state == state_sweeping) while_sweeping++;
}

static void set_timer(long microseconds)
{
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static VALUE stop_timer(VALUE unused)
{
    set_timer(0);
    return Qnil;
}

/* Reads the collector's state from a SIGALRM handler, every 200 microseconds while the block runs. */
static VALUE sample_states(VALUE self)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    rb_gc_latest_gc_info(key_state);
    sampled_thread = pthread_self();
    sigaction(SIGALRM, &action, NULL);
    set_timer(200);
    rb_ensure(yield, Qnil, stop_timer, Qnil);

    VALUE hash = rb_hash_new();
    put(hash, "outside", outside_gc);
    put(hash, "marking", while_marking);
    put(hash, "sweeping", while_sweeping);
    put(hash, "bad", bad_samples);
    return hash;
}

void define_events(VALUE module)
{
    key_state = ID2SYM(rb_intern("state"));
    key_major_by = ID2SYM(rb_intern("major_by"));
    key_gc_by = ID2SYM(rb_intern("gc_by"));
    state_none = ID2SYM(rb_intern("none"));
    state_marking = ID2SYM(rb_intern("marking"));
    state_sweeping = ID2SYM(rb_intern("sweeping"));
    rb_define_module_function(module, "count_events", count_events, 1);
    rb_define_module_function(module, "sample_states", sample_states, 0);
}
