/* GC.stat_heap. */
#include "internal.h"

#define MAX_CLASSES 16

#if TALLY_RUBY >= 40
#define SINCE_4_0(keys) keys
#else
#define SINCE_4_0(keys)
#endif

#if TALLY_RUBY >= 41
#define SINCE_4_1(keys) keys
#else
#define SINCE_4_1(keys)
#endif

/* Each key and its value, given `c`, a TallyClassStat. */
#define CLASS_KEYS(X) \
    X(slot_size, c->slot_size) \
    SINCE_4_0(X(heap_live_slots, c->live_slots) X(heap_free_slots, c->free_slots) X(heap_final_slots, c->final_slots)) \
    X(heap_eden_pages, c->eden_pages) \
    X(heap_eden_slots, c->eden_slots) \
    SINCE_4_1(X(heap_allocatable_slots, allocatable_bytes / c->slot_size)) \
    X(total_allocated_pages, c->total_allocated_pages) \
    X(force_major_gc_count, c->force_major_gc_count) \
    X(force_incremental_marking_finish_count, c->force_incremental_marking_finish_count) \
    X(total_allocated_objects, c->total_allocated_objects) \
    X(total_freed_objects, c->total_freed_objects)

#define NAME(name, value) #name,
#define VALUE_OF(name, value) (value),

static const char *const key_names[] = {CLASS_KEYS(NAME)};
static VALUE key_symbols[API_LENGTH(key_names)];

static VALUE
read_class(const TallyClassStat *c, uint64_t allocatable_bytes, VALUE hash_or_key)
{
    (void)allocatable_bytes;
    const uint64_t values[] = {CLASS_KEYS(VALUE_OF)};
    bool one_key = SYMBOL_P(hash_or_key);

    for (size_t i = 0; i < API_LENGTH(values); i++) {
        if (!one_key) rb_hash_aset(hash_or_key, key_symbols[i], ULL2NUM(values[i]));
        else if (hash_or_key == key_symbols[i]) return ULL2NUM(values[i]);
    }
    return one_key ? Qundef : hash_or_key;
}

VALUE
shim_stat_heap(void *objspace, VALUE heap_name, VALUE hash_or_key)
{
    TallyClassStat classes[MAX_CLASSES];
    int count = (int)tally_class_stats(objspace, classes);
    TallyHeapStat heap;
    heap.heap_allocatable_bytes = 0;
    SINCE_4_1(tally_heap_stat(objspace, &heap);)

    if (!NIL_P(heap_name)) {
        int index = FIX2INT(heap_name);
        if (index < 0 || index >= count) rb_raise(rb_eArgError, "size pool index out of range");
        return read_class(&classes[index], heap.heap_allocatable_bytes, hash_or_key);
    }

    for (int index = 0; index < count; index++) {
        VALUE hash = rb_hash_aref(hash_or_key, INT2FIX(index));
        if (NIL_P(hash)) hash = rb_hash_aset(hash_or_key, INT2FIX(index), rb_hash_new());
        Check_Type(hash, T_HASH);
        read_class(&classes[index], heap.heap_allocatable_bytes, hash);
    }
    return hash_or_key;
}

void
api_init_stat_heap(void)
{
    for (size_t i = 0; i < API_LENGTH(key_names); i++) key_symbols[i] = API_SYMBOL(key_names[i]);
}
