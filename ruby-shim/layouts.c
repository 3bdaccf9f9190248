/* Proves the layouts that src/ruby/layout.rs relies on: at build time where Ruby's headers give them, and otherwise
 * at boot, on samples. If a sample fails, all scanning and freeing is left to the host. */
#include "shim.h"

#define AT_WORD(type, member, word) _Static_assert(offsetof(type, member) == (word) * sizeof(VALUE), #member)
_Static_assert(sizeof(VALUE) == 8 && Qfalse == 0 && RUBY_IMMEDIATE_MASK == 7 && RUBY_FL_USHIFT == 12, "tagging");
AT_WORD(struct RBasic, klass, 1);
AT_WORD(struct RArray, as.ary, 2);
AT_WORD(struct RArray, as.heap.len, 2);
AT_WORD(struct RArray, as.heap.aux.shared_root, 3);
AT_WORD(struct RArray, as.heap.ptr, 4);
AT_WORD(struct RString, as.heap.aux.shared, 4);
AT_WORD(struct RObject, as.ary, 2);
AT_WORD(struct RTypedData, data, 4);
_Static_assert(RARRAY_EMBED_FLAG == 1 << 13 && RARRAY_EMBED_LEN_MASK == 0x7f << 15, "array flags");
_Static_assert(RSTRING_NOEMBED == 1 << 13 && RSTRING_FSTR == 1 << 29, "string flags");

/* Too many for any slot. */
#define MANY 200

static VALUE
element(void)
{
    return rb_str_new(NULL, 0);
}

static VALUE
array_of(long count)
{
    VALUE array = rb_ary_new_capa(count), one = element();
    while (count-- > 0) rb_ary_push(array, count % 2 ? one : rb_cObject);
    return array;
}

/* With a default, and a hole where its second key was. */
static VALUE
hash_of(int count)
{
    VALUE hash = rb_hash_new();
    rb_hash_set_ifnone(hash, element());
    for (int key = 0; key < count; key++) rb_hash_aset(hash, INT2FIX(key), element());
    rb_hash_aset(hash, rb_obj_freeze(element()), element());
    rb_hash_delete(hash, INT2FIX(1));
    return hash;
}

static VALUE
with_variables(VALUE obj)
{
    rb_ivar_set(obj, rb_intern("first"), element());
    rb_ivar_set(obj, rb_intern("last"), element());
    return obj;
}

/* A class learns from an instance how many variables to make room for, and its subclasses add that to their own. So
 * this is an exception like one that the VM makes anyway. */
static VALUE
plain_object(void)
{
    VALUE error = rb_obj_alloc(rb_eNoMemError);
    rb_ivar_set(error, rb_intern("mesg"), element());
    rb_ivar_set(error, rb_intern("bt"), rb_ary_new());
    return error;
}

static VALUE
with_id(VALUE obj)
{
    rb_obj_id(obj);
    return obj;
}

/* A preview has the number of the release that follows it. On 4.1, loading has already checked the exact build. */
static bool
is_verified(void)
{
    return tally_is_verified(ruby_version) && (TALLY_RUBY >= 41 || ruby_patchlevel >= 0);
}

#define PLAIN(sample) {.obj = (sample), .plain = true}
#define LEFT_TO_RUBY(sample) {.obj = (sample)}

void
layouts_probe(TallySpace *space)
{
    static const char constant[MANY * sizeof(VALUE)];
    VALUE long_array = array_of(MANY), long_string = rb_obj_freeze(rb_str_buf_new(MANY * sizeof(VALUE)));
    VALUE text = rb_str_new(NULL, MANY * sizeof(VALUE)), own_array = array_of(MANY);
    /* Before 4.0 an id is ours to record, and from 4.1 it needs no clean-up. Elsewhere it would use up an id. */
    bool try_id = TALLY_RUBY == 40 && !is_verified();
    const TallySample samples[] = {
        PLAIN(element()),
        {.obj = long_string, .lone_buffer = RSTRING_PTR(long_string)},
        PLAIN(rb_str_dup(text)),
        LEFT_TO_RUBY((rb_str_new_static)(constant, sizeof(constant) - 1)),
        LEFT_TO_RUBY(rb_interned_str_cstr("USE_RGENGC")),
        LEFT_TO_RUBY(with_variables(element())),
        LEFT_TO_RUBY(with_variables(rb_str_buf_new(MANY * sizeof(VALUE)))),
        PLAIN(array_of(2)),
        {.obj = own_array, .lone_buffer = RARRAY_CONST_PTR(own_array)},
        PLAIN(rb_ary_subseq(long_array, 1, MANY - 2)),
        LEFT_TO_RUBY(with_variables(array_of(2))),
        LEFT_TO_RUBY(with_variables(array_of(MANY))),
        PLAIN(hash_of(3)),
        LEFT_TO_RUBY(hash_of(10)),
        PLAIN(plain_object()),
        PLAIN(rb_range_new(element(), Qnil, 0)),
        PLAIN(rb_float_new_in_heap(1e300)),
        PLAIN(rb_dbl2big(1e20)),
        LEFT_TO_RUBY(rb_big_lshift(rb_dbl2big(1e20), INT2FIX(MANY * 64))),
        LEFT_TO_RUBY(try_id ? with_id(rb_obj_alloc(rb_cObject)) : hash_of(10)),
    };

    tally_probe_layouts(space, is_verified(), samples, sizeof(samples) / sizeof(*samples));
}
