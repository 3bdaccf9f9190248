/* What extensions do to a collector: they hold memory that Ruby does not see, mix Ruby's allocator with libc's,
 * and keep containers of their own. */
#include <ruby.h>
#include <stdlib.h>
#include <string.h>

#define MISCOUNTED_BLOCK (64 * 1024)

static void *
plain_malloc(size_t bytes)
{
    void *block = malloc(bytes);
    if (!block) rb_memerror();
    return block;
}

/* Leaves Ruby's account of malloc too high by that many bytes, or too low if they are negative. */
static VALUE
miscount(VALUE self, VALUE bytes)
{
    long error = NUM2LONG(bytes);
    for (long blocks = labs(error) / MISCOUNTED_BLOCK; blocks > 0; blocks--) {
        if (error > 0) free(ruby_xmalloc(MISCOUNTED_BLOCK));
        else ruby_xfree(plain_malloc(MISCOUNTED_BLOCK));
    }
    return Qnil;
}

struct blob {
    long serial;
    ssize_t reported_bytes;
    char bytes[];
};

static void
blob_free(void *data)
{
    struct blob *blob = data;
    if (blob->reported_bytes) rb_gc_adjust_memory_usage(-blob->reported_bytes);
    free(blob);
}

static const rb_data_type_t blob_type = {
    .wrap_struct_name = "Foreign::Blob",
    .function = {.dfree = blob_free},
    .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED,
};

/* Memory from libc's malloc. Ruby is told of it only if `reported`. */
static VALUE
blob_build(VALUE class, VALUE serial, VALUE size, VALUE reported)
{
    long number = NUM2LONG(serial);
    size_t bytes = NUM2SIZET(size);
    VALUE self = TypedData_Wrap_Struct(class, &blob_type, NULL);
    struct blob *blob = plain_malloc(sizeof *blob + bytes);
    blob->serial = number;
    blob->reported_bytes = RTEST(reported) ? (ssize_t)bytes : 0;
    memset(blob->bytes, 1, bytes);
    RTYPEDDATA_DATA(self) = blob;
    if (blob->reported_bytes) rb_gc_adjust_memory_usage(blob->reported_bytes);
    return self;
}

static VALUE
blob_serial(VALUE self)
{
    struct blob *blob = rb_check_typeddata(self, &blob_type);
    return LONG2NUM(blob->serial);
}

/* Slots that were never stored to hold false. */
struct table {
    VALUE *slots;
    size_t capacity;
};

static void
table_mark(void *data)
{
    struct table *table = data;
    for (size_t i = 0; i < table->capacity; i++) rb_gc_mark(table->slots[i]);
}

static void
table_free(void *data)
{
    struct table *table = data;
    ruby_xfree(table->slots);
    ruby_xfree(table);
}

static const rb_data_type_t table_type = {
    .wrap_struct_name = "Foreign::Table",
    .function = {.dmark = table_mark, .dfree = table_free},
    .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED,
};

static const rb_data_type_t unprotected_table_type = {
    .wrap_struct_name = "Foreign::Table, unprotected",
    .function = {.dmark = table_mark, .dfree = table_free},
    .parent = &table_type,
    .flags = RUBY_TYPED_FREE_IMMEDIATELY,
};

static VALUE
table_build(VALUE class, VALUE protected)
{
    return rb_data_typed_object_zalloc(class, sizeof(struct table),
                                       RTEST(protected) ? &table_type : &unprotected_table_type);
}

static VALUE
table_store(VALUE self, VALUE key, VALUE value)
{
    struct table *table = rb_check_typeddata(self, &table_type);
    size_t index = NUM2SIZET(key);
    if (index >= table->capacity) {
        /* Not realloc, which may collect while `slots` points at the freed block. */
        size_t capacity = 2 * (index + 1);
        VALUE *old = table->slots, *slots = ZALLOC_N(VALUE, capacity);
        if (old) MEMCPY(slots, old, VALUE, table->capacity);
        *table = (struct table){slots, capacity};
        ruby_xfree(old);
    }
    RB_OBJ_WRITE(self, &table->slots[index], value);
    return value;
}

static VALUE
table_read(VALUE self, VALUE key)
{
    struct table *table = rb_check_typeddata(self, &table_type);
    size_t index = NUM2SIZET(key);
    return index < table->capacity ? table->slots[index] : Qfalse;
}

static VALUE
table_to_a(VALUE self)
{
    struct table *table = rb_check_typeddata(self, &table_type);
    return rb_ary_new_from_values((long)table->capacity, table->slots);
}

void
Init_foreign(void)
{
    VALUE foreign = rb_define_module("Foreign");
    rb_define_module_function(foreign, "miscount", miscount, 1);

    VALUE blob = rb_define_class_under(foreign, "Blob", rb_cObject);
    rb_undef_alloc_func(blob);
    rb_define_singleton_method(blob, "build", blob_build, 3);
    rb_define_method(blob, "serial", blob_serial, 0);

    VALUE table = rb_define_class_under(foreign, "Table", rb_cObject);
    rb_undef_alloc_func(table);
    rb_define_singleton_method(table, "build", table_build, 1);
    rb_define_method(table, "[]=", table_store, 2);
    rb_define_method(table, "[]", table_read, 1);
    rb_define_method(table, "to_a", table_to_a, 0);
}
