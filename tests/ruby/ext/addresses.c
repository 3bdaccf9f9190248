/* Pages at chosen addresses, and calls made at a chosen depth of the machine stack. */
#include "fixture.h"

#include <alloca.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char signature[] = "another library's page";

/* Maps and signs a page, unless something is there already. */
static VALUE map_page(VALUE self, VALUE address)
{
    void *page = mmap((void *)NUM2SIZET(address), sizeof(signature), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (page == MAP_FAILED && errno == EEXIST) return Qfalse;
    if (page == MAP_FAILED) rb_sys_fail("mmap");
    memcpy(page, signature, sizeof(signature));
    return Qtrue;
}

static VALUE page_is_intact(VALUE self, VALUE address)
{
    return memcmp((void *)NUM2SIZET(address), signature, sizeof(signature)) == 0 ? Qtrue : Qfalse;
}

static VALUE stack_address(VALUE self) { return SIZET2NUM((size_t)__builtin_frame_address(0)); }

/* Yields with a guard page this far above the stack's `floor`, and returns whether nothing was written beyond it. */
#define FENCED_BYTES (32 * 1024)
static VALUE fence_holds(VALUE self, VALUE floor)
{
    char *beyond = (char *)NUM2SIZET(floor);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    memset(beyond, 'x', FENCED_BYTES);
    if (mprotect(beyond + FENCED_BYTES, page, PROT_NONE)) rb_sys_fail("mprotect");
    rb_yield(Qnil);
    if (mprotect(beyond + FENCED_BYTES, page, PROT_READ | PROT_WRITE)) rb_sys_fail("mprotect");
    return beyond[0] == 'x' && memcmp(beyond, beyond + 1, FENCED_BYTES - 1) == 0 ? Qtrue : Qfalse;
}

struct call {
    char *address;
    VALUE receiver;
    ID name;
};

/* rb_funcallv, unlike a yield, does not look at the stack first. So the method runs until it meets the guard page. */
static VALUE descend_and_call(VALUE argument)
{
    const struct call *call = (struct call *)argument;
    char *skipped = alloca((size_t)((char *)__builtin_frame_address(0) - call->address));
    VALUE result = rb_funcallv(call->receiver, call->name, 0, NULL);
    __asm__ volatile("" : : "r"(skipped) : "memory");
    return result;
}

/* Calls a method with the stack pointer at `address`, and returns what that raised, or nil. */
static VALUE call_at(VALUE self, VALUE address, VALUE receiver, VALUE name)
{
    struct call call = {(char *)NUM2SIZET(address), receiver, SYM2ID(name)};
    int state;
    rb_protect(descend_and_call, (VALUE)&call, &state);
    VALUE error = state ? rb_errinfo() : Qnil;
    rb_set_errinfo(Qnil);
    return error;
}

void define_addresses(VALUE module)
{
    rb_define_module_function(module, "map_page", map_page, 1);
    rb_define_module_function(module, "page_intact?", page_is_intact, 1);
    rb_define_module_function(module, "stack_address", stack_address, 0);
    rb_define_module_function(module, "fence_holds?", fence_holds, 1);
    rb_define_module_function(module, "call_at", call_at, 3);
}
