/* Small objects that own memory or a descriptor of which Ruby is told nothing, as wrappers of C libraries do. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct resource {
    enum { NOTHING, MAPPING, BLOCK, DESCRIPTOR } kind;
    void *memory;
    size_t bytes;
    int descriptor;
};

/* For one Ractor only. */
static size_t held, most_held;

static void release(void *data)
{
    struct resource *resource = data;
    switch (resource->kind) {
    case NOTHING: break;
    case MAPPING: munmap(resource->memory, resource->bytes); break;
    case BLOCK: free(resource->memory); break;
    case DESCRIPTOR: close(resource->descriptor); break;
    }
    held--;
    xfree(resource);
}

static const rb_data_type_t modern_type = {
    "fixture/resource", {NULL, release}, .flags = RUBY_TYPED_WB_PROTECTED | RUBY_TYPED_FREE_IMMEDIATELY};
/* With no barrier, and freed through the deferred-free queue. */
static const rb_data_type_t legacy_type = {"fixture/legacy_resource", {NULL, release}};

static VALUE allocate(VALUE klass, const rb_data_type_t *type)
{
    VALUE self = rb_data_typed_object_zalloc(klass, sizeof(struct resource), type);
    if (++held > most_held) most_held = held;
    return self;
}

static VALUE allocate_modern(VALUE klass) { return allocate(klass, &modern_type); }
static VALUE allocate_legacy(VALUE klass) { return allocate(klass, &legacy_type); }

static VALUE own(VALUE self, struct resource resource)
{
    if (resource.memory) memset(resource.memory, 1, resource.bytes);
    *(struct resource *)RTYPEDDATA_GET_DATA(self) = resource;
    return self;
}

static VALUE mapping(VALUE klass, VALUE bytes)
{
    void *memory = mmap(NULL, NUM2SIZET(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) rb_sys_fail("mmap");
    return own(rb_obj_alloc(klass), (struct resource){MAPPING, memory, NUM2SIZET(bytes)});
}

static VALUE block(VALUE klass, VALUE bytes)
{
    void *memory = malloc(NUM2SIZET(bytes));
    if (!memory) rb_sys_fail("malloc");
    return own(rb_obj_alloc(klass), (struct resource){BLOCK, memory, NUM2SIZET(bytes)});
}

/* Ruby's own `open` collects and tries again when descriptors run out. A library does not. */
static VALUE descriptor(VALUE klass)
{
    int opened = eventfd(0, EFD_CLOEXEC);
    if (opened < 0) rb_sys_fail("eventfd");
    return own(rb_obj_alloc(klass), (struct resource){DESCRIPTOR, .descriptor = opened});
}

static VALUE count_most_held(VALUE self) { return SIZET2NUM(most_held); }

static void define_resource(VALUE module, const char *name, rb_alloc_func_t allocator)
{
    VALUE klass = rb_define_class_under(module, name, rb_cObject);
    rb_define_alloc_func(klass, allocator);
    rb_define_singleton_method(klass, "mapping", mapping, 1);
    rb_define_singleton_method(klass, "block", block, 1);
    rb_define_singleton_method(klass, "descriptor", descriptor, 0);
}

void define_resources(VALUE module)
{
    define_resource(module, "Resource", allocate_modern);
    define_resource(module, "LegacyResource", allocate_legacy);
    rb_define_module_function(module, "most_resources", count_most_held, 0);
}
