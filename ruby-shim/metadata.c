/* What ObjectSpace.dump shows of the collector's view of an object, and 3.4's object ids. */
#include "shim.h"

enum { WB_PROTECTED, AGE, OLD, UNCOLLECTIBLE, MARKED, REMEMBERED, OBJECT_ID, SHAREABLE, NAMES };
static ID names[NAMES];

void
metadata_init(void)
{
    static const char *const spellings[NAMES] = {"wb_protected", "age",        "old",       "uncollectible",
                                                 "marked",       "remembered", "object_id", "shareable"};
    for (int i = 0; i < NAMES; i++) names[i] = rb_intern(spellings[i]);
}

/* Each name's value, or Qfalse where it is left out. */
static void
describe(TallySpace *space, VALUE obj, VALUE values[NAMES])
{
    TallyObjectInfo info = tally_object_info(space, obj);

    values[WB_PROTECTED] = info.unprotected ? Qfalse : Qtrue;
    /* Ruby calls an object old only if minors skip it. */
    values[OLD] = info.old && !info.unprotected ? Qtrue : Qfalse;
    values[UNCOLLECTIBLE] = info.old ? Qtrue : Qfalse;
    values[MARKED] = info.old || info.age ? Qtrue : Qfalse;
    values[AGE] = values[REMEMBERED] = values[OBJECT_ID] = values[SHAREABLE] = Qfalse;
#if TALLY_RUBY >= 40
    RUBY_EXPORTS bool rb_obj_id_p(VALUE obj);

    values[AGE] = INT2FIX(info.unprotected ? 0 : info.old ? 3 : info.age);
    values[REMEMBERED] = info.remembered ? Qtrue : Qfalse;
    if (rb_obj_id_p(obj)) values[OBJECT_ID] = rb_obj_id(obj);
    if (RB_FL_TEST_RAW(obj, RUBY_FL_SHAREABLE)) values[SHAREABLE] = Qtrue;
#endif
}

#if TALLY_RUBY >= 40
struct entry {
    ID name;
    VALUE value;
};

/* The list ends with a name of 0, and is good until this thread's next call. */
struct entry *
shim_object_metadata(void *objspace, VALUE obj)
{
    static _Thread_local struct entry entries[NAMES + 1];
    VALUE values[NAMES];
    describe(objspace, obj, values);

    struct entry *next = entries;
    for (int i = 0; i < NAMES; i++) {
        if (values[i] != Qfalse) *next++ = (struct entry){names[i], values[i]};
    }
    *next = (struct entry){0};
    return entries;
}
#else
size_t
shim_obj_flags(void *objspace, VALUE obj, ID *flags, size_t room)
{
    VALUE values[NAMES];
    describe(objspace, obj, values);

    size_t count = 0;
    for (int i = 0; i < NAMES && count < room; i++) {
        if (values[i] != Qfalse) flags[count++] = names[i];
    }
    return count;
}

/* These are in src/ruby/abi/v3_4.rs. An id is a Fixnum; 0 means no memory, or no such object. */
VALUE tally_id_of(TallySpace *space, VALUE obj);
VALUE tally_object_with_id(TallySpace *space, VALUE id, VALUE *next_id);

VALUE
shim_object_id(void *objspace, VALUE obj)
{
    VALUE id = tally_id_of(objspace, obj);
    if (!id) rb_memerror();
    return id;
}

VALUE
shim_object_id_to_ref(void *objspace, VALUE id)
{
    VALUE next_id, obj = tally_object_with_id(objspace, id, &next_id);
    if (obj) return obj;

    bool never_given = RTEST(rb_funcall(id, rb_intern(">="), 1, next_id));
    rb_raise(rb_eRangeError, "%+" PRIsVALUE " is %s", rb_obj_as_string(id),
             never_given ? "not id value" : "recycled object");
}
#endif
