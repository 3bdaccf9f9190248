/* Fibers that C code makes and resumes. */
#include "fixture.h"

static VALUE resume(VALUE self, VALUE fiber, VALUE value) { return rb_fiber_resume(fiber, 1, &value); }

static VALUE fill_in(RB_BLOCK_CALL_FUNC_ARGLIST(block, local))
{
    rb_funcall(block, rb_intern("call"), 0);
    *(volatile VALUE *)local = rb_str_new_cstr("filled in");
    return rb_funcall(block, rb_intern("call"), 0);
}

/* Resumes a fiber that stores a string in one of this function's locals, and calls the block before and after. */
static VALUE lend_local(VALUE self)
{
    volatile VALUE local = Qnil;
    VALUE block = rb_block_proc();
    rb_fiber_resume(rb_fiber_new(fill_in, (VALUE)&local), 1, &block);
    return local;
}

void define_fibers(VALUE module)
{
    rb_define_module_function(module, "resume", resume, 2);
    rb_define_module_function(module, "lend_local", lend_local, 0);
}
