/* Collections that the program asks for, and compaction's methods. Each runs finalizers before it returns. */
#include "shim.h"

RUBY_EXPORTS void rb_gc_prepare_heap_process_object(VALUE obj);

void
shim_start(void *objspace, bool full_mark, bool immediate_mark, bool immediate_sweep, bool compact)
{
    if (compact) tally_compact(objspace, false);
    else tally_collect(objspace, full_mark, immediate_mark, immediate_sweep);
    finalizers_run(objspace);
}

static int
prepare_page(void *start, void *end, size_t stride, void *unused)
{
    (void)unused;
    for (VALUE obj = (VALUE)start; obj < (VALUE)end; obj += stride) {
        if (RBASIC(obj)->flags) rb_gc_prepare_heap_process_object(obj);
    }
    return 0;
}

void
shim_prepare_heap(void *objspace)
{
    shim_each_objects(objspace, prepare_page, NULL);
    tally_warm_up(objspace);
    finalizers_run(objspace);
}

#define TYPE_NAME(type) [RUBY_##type] = #type
static const char *const type_names[RUBY_T_MASK + 1] = {
    TYPE_NAME(T_OBJECT), TYPE_NAME(T_CLASS),  TYPE_NAME(T_MODULE), TYPE_NAME(T_FLOAT),   TYPE_NAME(T_STRING),
    TYPE_NAME(T_REGEXP), TYPE_NAME(T_ARRAY),  TYPE_NAME(T_HASH),   TYPE_NAME(T_STRUCT),  TYPE_NAME(T_BIGNUM),
    TYPE_NAME(T_FILE),   TYPE_NAME(T_DATA),   TYPE_NAME(T_MATCH),  TYPE_NAME(T_COMPLEX), TYPE_NAME(T_RATIONAL),
    TYPE_NAME(T_SYMBOL), TYPE_NAME(T_IMEMO),  TYPE_NAME(T_ICLASS),
};

static void
add_counts(VALUE info, const char *key, const uint64_t *by_type)
{
    VALUE counts = rb_hash_new();
    for (int type = 0; type <= RUBY_T_MASK; type++) {
        if (by_type[type]) rb_hash_aset(counts, ID2SYM(rb_intern(type_names[type])), ULL2NUM(by_type[type]));
    }
    rb_hash_aset(info, ID2SYM(rb_intern(key)), counts);
}

static VALUE
latest_compact_info(VALUE self)
{
    (void)self;
    TallyMoves moves;
    tally_latest_moves(tally_space(), &moves);

    VALUE info = rb_hash_new();
    add_counts(info, "considered", moves.considered);
    add_counts(info, "moved", moves.moved);
    add_counts(info, "moved_up", moves.up);
    add_counts(info, "moved_down", moves.down);
    return info;
}

static VALUE
compact(VALUE self)
{
    shim_start(tally_space(), true, true, true, true);
    return latest_compact_info(self);
}

/* The options ask for as many moves as can be arranged. Every object that can move does, whatever they say. */
static VALUE
verify_compaction_references(int argc, VALUE *argv, VALUE self)
{
    const ID names[] = {rb_intern("toward"), rb_intern("double_heap"), rb_intern("expand_heap")};
    VALUE options, values[3];
    rb_scan_args(argc, argv, ":", &options);
    rb_get_kwargs(options, names, 0, 3, values);

    /* Objects that only a finalizer refers to are freed by the second collection. */
    shim_start(tally_space(), true, true, true, false);
    tally_compact(tally_space(), true);
    finalizers_run(tally_space());
    return latest_compact_info(self);
}

static VALUE
get_auto_compact(VALUE self)
{
    (void)self;
    return tally_auto_compact(tally_space()) ? Qtrue : Qfalse;
}

static VALUE
set_auto_compact(VALUE self, VALUE on)
{
    (void)self;
    tally_set_auto_compact(tally_space(), RTEST(on));
    return on;
}

void
compaction_init(void)
{
    rb_define_singleton_method(rb_mGC, "compact", compact, 0);
    rb_define_singleton_method(rb_mGC, "auto_compact", get_auto_compact, 0);
    rb_define_singleton_method(rb_mGC, "auto_compact=", set_auto_compact, 1);
    rb_define_singleton_method(rb_mGC, "latest_compact_info", latest_compact_info, 0);
    rb_define_singleton_method(rb_mGC, "verify_compaction_references", verify_compaction_references, -1);
}
