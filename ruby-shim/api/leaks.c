/* GC::Tally's heap_profile, census and why. */
#include "internal.h"

static VALUE
free_answer(VALUE answer)
{
    tally_answer_free((TallyAnswer *)answer);
    return Qnil;
}

static VALUE
convert(TallyAnswer *answer, VALUE (*to_ruby)(VALUE))
{
    return answer ? rb_ensure(to_ruby, (VALUE)answer, free_answer, (VALUE)answer) : Qnil;
}

static VALUE
as_bytes(VALUE answer)
{
    TallyAnswerRow row = {0};
    tally_answer_row((TallyAnswer *)answer, 0, &row);
    return rb_str_new((const char *)row.text, (long)row.len);
}

static VALUE
as_text(VALUE answer)
{
    TallyAnswerRow row = {0};
    tally_answer_row((TallyAnswer *)answer, 0, &row);
    return rb_utf8_str_new((const char *)row.text, (long)row.len);
}

static VALUE
as_census(VALUE answer)
{
    VALUE census = rb_hash_new();
    TallyAnswerRow row = {0};
    for (size_t i = 0; tally_answer_row((TallyAnswer *)answer, i, &row); i++) {
        VALUE amount = rb_hash_new();
        API_SET(amount, "count", ULL2NUM(row.count));
        API_SET(amount, "bytes", ULL2NUM(row.bytes));
        rb_hash_aset(census, rb_utf8_str_new((const char *)row.text, (long)row.len), amount);
    }
    return census;
}

static VALUE
module_heap_profile(int argc, VALUE *argv, VALUE self)
{
    (void)self;
    VALUE path = rb_check_arity(argc, 0, 1) && !NIL_P(argv[0]) ? rb_get_path(argv[0]) : Qnil;
    VALUE file = convert(tally_heap_profile(tally_space()), as_bytes);
    if (NIL_P(file)) rb_raise(rb_eRuntimeError, "the heap profile is off; start Ruby with TALLY_PROFILE=on");
    if (NIL_P(path)) return file;

    rb_funcall(rb_cFile, rb_intern("binwrite"), 2, path, file);
    return Qnil;
}

static VALUE
module_census(VALUE self)
{
    (void)self;
    return convert(tally_census(tally_space()), as_census);
}

static VALUE
module_why(VALUE self, VALUE obj)
{
    (void)self;
    return RB_SPECIAL_CONST_P(obj) ? Qnil : convert(tally_why(tally_space(), obj), as_text);
}

void
api_init_leaks(VALUE tally_module)
{
    rb_define_singleton_method(tally_module, "heap_profile", module_heap_profile, -1);
    rb_define_singleton_method(tally_module, "census", module_census, 0);
    rb_define_singleton_method(tally_module, "why", module_why, 1);
}
