/* Counts the heap slot by slot, with none of the collector's counters. */
#include "fixture.h"

/* Exported by Ruby for its objspace extension, but in no public header. */
void rb_objspace_each_objects(int (*callback)(void *start, void *end, size_t stride, void *data), void *data);
size_t rb_gc_obj_slot_size(VALUE object);

struct census {
    size_t pages, occupied_pages, slots, slot_bytes, objects, used_bytes;
};

static int count_page(void *start, void *end, size_t stride, void *data)
{
    struct census *census = data;
    size_t objects = 0;
    for (char *slot = start; slot < (char *)end; slot += stride) {
        census->slots++;
        census->slot_bytes += stride;
        if (RBASIC((VALUE)slot)->flags) objects++;
    }
    census->pages++;
    census->occupied_pages += objects > 0;
    census->objects += objects;
    census->used_bytes += objects * stride;
    return 0;
}

/* Fills the hash that it is given, so that a walk allocates no object. */
static VALUE walk(VALUE self, VALUE hash)
{
    struct census census = {0};
    Check_Type(hash, T_HASH);
    rb_objspace_each_objects(count_page, &census);
    put(hash, "pages", census.pages);
    put(hash, "occupied_pages", census.occupied_pages);
    put(hash, "slots", census.slots);
    put(hash, "slot_bytes", census.slot_bytes);
    put(hash, "objects", census.objects);
    put(hash, "used_bytes", census.used_bytes);
    return hash;
}

static VALUE slot_size(VALUE self, VALUE object)
{
    return SIZET2NUM(RB_SPECIAL_CONST_P(object) ? 0 : rb_gc_obj_slot_size(object));
}

void define_heap_walk(VALUE module)
{
    rb_define_module_function(module, "walk", walk, 1);
    rb_define_module_function(module, "slot_size", slot_size, 1);
}
