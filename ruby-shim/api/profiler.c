/* GC::Profiler, as Ruby 4.1 has it, on every host. */
#include "internal.h"

static double
seconds(uint64_t ns)
{
    return (double)ns / 1e9;
}

static double
total_seconds(TallyPhases ns)
{
    return seconds(ns.mark + ns.sweep + ns.compact);
}

static size_t
read_records(struct api_window window, void *out, size_t room)
{
    return tally_profiler_read(tally_space(), window.first, window.limit, out, room);
}

static VALUE
record_hash(const TallyProfileRecord *record, bool detail)
{
    double stop = seconds(record->stop_ns), stopped = seconds(record->stopped_ns);
    VALUE hash = rb_hash_new();

    API_SET(hash, "GC_FLAGS", api_record_flags(record));
    API_SET(hash, "GC_SEQUENCE", ULL2NUM(record->sequence));
    API_SET(hash, "GC_TIME", DBL2NUM(total_seconds(record->cpu_ns)));
    API_SET(hash, "GC_INVOKE_TIME", DBL2NUM(seconds(record->process_cpu_ns)));
    API_SET(hash, "GC_WALL_TIME", DBL2NUM(total_seconds(record->wall_ns)));
    API_SET(hash, "GC_INVOKE_WALL_TIME", DBL2NUM(seconds(record->uptime_ns)));
    /* Added as Floats, so that Ruby's own sum of the next two is equal to it. */
    API_SET(hash, "GC_PAUSE_TIME", DBL2NUM(stop + stopped));
    API_SET(hash, "GC_STOP_TIME", DBL2NUM(stop));
    API_SET(hash, "GC_STW_TIME", DBL2NUM(stopped));
    API_SET(hash, "GC_MARK_WALL_TIME", DBL2NUM(seconds(record->wall_ns.mark)));
    API_SET(hash, "GC_SWEEP_WALL_TIME", DBL2NUM(seconds(record->wall_ns.sweep)));
    API_SET(hash, "GC_COMPACT_WALL_TIME", DBL2NUM(seconds(record->wall_ns.compact)));
    API_SET(hash, "HEAP_USE_SIZE", ULL2NUM(record->live_bytes));
    API_SET(hash, "HEAP_TOTAL_SIZE", ULL2NUM(record->capacity_bytes));
    API_SET(hash, "HEAP_TOTAL_OBJECTS", ULL2NUM(record->slots));
    API_SET(hash, "MOVED_OBJECTS", ULL2NUM(record->moved_objects));
    API_SET(hash, "GC_IS_MARKED", Qtrue);
    if (!detail) return hash;

    API_SET(hash, "GC_MARK_TIME", DBL2NUM(seconds(record->cpu_ns.mark)));
    API_SET(hash, "GC_SWEEP_TIME", DBL2NUM(seconds(record->cpu_ns.sweep)));
    API_SET(hash, "ALLOCATE_INCREASE", ULL2NUM(record->malloc_increase));
    API_SET(hash, "ALLOCATE_LIMIT", ULL2NUM(record->malloc_limit));
    API_SET(hash, "HEAP_USE_PAGES", ULL2NUM(record->pages));
    API_SET(hash, "HEAP_LIVE_OBJECTS", ULL2NUM(record->live_objects));
    API_SET(hash, "HEAP_FREE_OBJECTS", ULL2NUM(record->slots - record->live_objects));
    API_SET(hash, "HAVE_FINALIZE", API_BOOL(record->have_finalizer));
    return hash;
}

static VALUE
profiler_raw_data(int argc, VALUE *argv, VALUE self)
{
    (void)self;
    struct api_window window = api_scan_window(argc, argv);
    if (!tally_profiler_enabled(tally_space())) return Qnil;

    bool detail = tally_profiler_detail(tally_space());
    volatile VALUE store = 0;
    size_t count;
    const TallyProfileRecord *records = api_snapshot(read_records, window, sizeof(*records), &store, &count);
    VALUE list = rb_ary_new_capa((long)count);
    for (size_t i = 0; i < count; i++) rb_ary_push(list, record_hash(&records[i], detail));
    rb_free_tmp_buffer(&store);
    return list;
}

/* The columns are the default collector's, since scripts parse them. */
static void
print_table(VALUE out, VALUE (*print)(VALUE, VALUE))
{
    if (!tally_profiler_enabled(tally_space())) return;

    const struct api_window all = {.first = 0, .limit = SIZE_MAX};
    volatile VALUE store = 0;
    size_t count;
    const TallyProfileRecord *records = api_snapshot(read_records, all, sizeof(*records), &store, &count);
    if (count > 0) {
        print(out, rb_sprintf("GC %" PRIuSIZE " invokes.\n", shim_gc_count(tally_space())));
        print(out, rb_sprintf("%5s %19s %20s %20s %20s %30s\n", "Index", "Invoke Time(sec)", "Use Size(byte)",
                              "Total Size(byte)", "Total Object", "GC Time(ms)"));
    }
    for (size_t i = 0; i < count; i++) {
        const TallyProfileRecord *record = &records[i];
        print(out, rb_sprintf("%5" PRIuSIZE " %19.3f %20" PRIu64 " %20" PRIu64 " %20" PRIu64 " %30.20f\n", i + 1,
                              seconds(record->process_cpu_ns), record->live_bytes, record->capacity_bytes,
                              record->slots, total_seconds(record->cpu_ns) * 1000));
    }
    rb_free_tmp_buffer(&store);
}

static VALUE
profiler_result(VALUE self)
{
    (void)self;
    VALUE text = rb_str_buf_new(0);
    print_table(text, rb_str_buf_append);
    return text;
}

static VALUE
profiler_report(int argc, VALUE *argv, VALUE self)
{
    (void)self;
    print_table(rb_check_arity(argc, 0, 1) ? argv[0] : rb_gv_get("$stdout"), rb_io_write);
    return Qnil;
}

static VALUE
profiler_configure(int argc, VALUE *argv, VALUE self)
{
    (void)self;
    const ID names[] = {rb_intern("max_records"), rb_intern("detail")};
    VALUE options, values[API_LENGTH(names)];
    rb_scan_args(argc, argv, ":", &options);
    rb_get_kwargs(options, names, 0, API_LENGTH(names), values);

    if (values[0] != Qundef) {
        long max_records = NIL_P(values[0]) ? LONG_MAX : NUM2LONG(values[0]);
        if (max_records <= 0) rb_raise(rb_eArgError, "max_records must be positive or nil");
        tally_profiler_set_max_records(tally_space(), (size_t)max_records);
    }
    if (values[1] != Qundef) tally_profiler_set_detail(tally_space(), RTEST(values[1]));
    return Qnil;
}

static VALUE
profiler_enabled(VALUE self)
{
    (void)self;
    return API_BOOL(tally_profiler_enabled(tally_space()));
}

static VALUE
profiler_enable(VALUE self)
{
    (void)self;
    tally_profiler_set_enabled(tally_space(), true);
    return Qnil;
}

static VALUE
profiler_disable(VALUE self)
{
    (void)self;
    tally_profiler_set_enabled(tally_space(), false);
    return Qnil;
}

static VALUE
profiler_clear(VALUE self)
{
    (void)self;
    tally_profiler_clear(tally_space());
    return Qnil;
}

static VALUE
profiler_total_time(VALUE self)
{
    (void)self;
    return DBL2NUM(tally_profiler_total_time(tally_space()));
}

void
api_init_profiler(void)
{
    VALUE profiler = rb_define_module_under(rb_mGC, "Profiler");

    rb_define_singleton_method(profiler, "enabled?", profiler_enabled, 0);
    rb_define_singleton_method(profiler, "enable", profiler_enable, 0);
    rb_define_singleton_method(profiler, "raw_data", profiler_raw_data, -1);
    rb_define_singleton_method(profiler, "disable", profiler_disable, 0);
    rb_define_singleton_method(profiler, "clear", profiler_clear, 0);
    rb_define_singleton_method(profiler, "configure", profiler_configure, -1);
    rb_define_singleton_method(profiler, "result", profiler_result, 0);
    rb_define_singleton_method(profiler, "report", profiler_report, -1);
    rb_define_singleton_method(profiler, "total_time", profiler_total_time, 0);
}
