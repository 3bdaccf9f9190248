/* Fibers that C code makes and resumes. */
#include "fixture.h"

static VALUE resume(VALUE self, VALUE fiber, VALUE value) { return rb_fiber_resume(fiber, 1, &value); }

/* As a block's argument, the pointer would be seen, and keep the fiber from being skipped for another reason. */
static volatile VALUE *lent;

static VALUE fill_in(RB_BLOCK_CALL_FUNC_ARGLIST(block, unused))
{
    rb_funcall(block, rb_intern("call"), 0);
    *lent = rb_str_new_cstr("filled in");
    return rb_funcall(block, rb_intern("call"), 0);
}

/* Resumes a fiber that stores a string in one of this function's locals, and calls the block before and after. */
static VALUE lend_local(VALUE self)
{
    volatile VALUE local = Qnil;
    VALUE block = rb_block_proc();
    lent = &local;
    rb_fiber_resume(rb_fiber_new(fill_in, Qnil), 1, &block);
    lent = NULL;
    return local;
}

void define_fibers(VALUE module)
{
    rb_define_module_function(module, "resume", resume, 2);
    rb_define_module_function(module, "lend_local", lend_local, 0);
}
