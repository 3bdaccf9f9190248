/* The names of frames and modules, for the heap profile. It asks in the middle of allocations, so nothing here
 * allocates or raises. */
#include <string.h>

#include "shim.h"

/* Which imemo a method entry is, and the word that holds the class that it was found in. */
#define IMEMO_KIND(obj) (RBASIC(obj)->flags >> RUBY_FL_USHIFT & 15)
#define METHOD_ENTRY 6
#define DEFINED_CLASS 1

const char *
shim_string_bytes(VALUE string, size_t *len)
{
    *len = (size_t)RSTRING_LEN(string);
    return RSTRING_PTR(string);
}

/* A module inside an anonymous one has a name with an address in it, which would make every such name new. */
bool
shim_is_named(VALUE module)
{
    VALUE name = rb_mod_name(module);
    return RB_TYPE_P(name, T_STRING) && RSTRING_LEN(name) > 0 && RSTRING_PTR(name)[0] != '#';
}

VALUE
shim_nearest_name(VALUE module, bool *is_own)
{
    if (!RB_TYPE_P(module, T_MODULE)) module = rb_class_real(module);
    for (*is_own = true; RTEST(module); *is_own = false) {
        if (shim_is_named(module)) return rb_mod_name(module);
        module = RB_TYPE_P(module, T_CLASS) ? rb_class_real(rb_class_get_superclass(module)) : Qfalse;
    }
    *is_own = false;
    return Qnil;
}

struct shim_frame
shim_frame_parts(VALUE frame)
{
    struct shim_frame parts = {.label = rb_profile_frame_label(frame), .path = rb_profile_frame_path(frame)};
    if (NIL_P(parts.label)) parts.label = rb_profile_frame_method_name(frame);

    VALUE owner = IMEMO_KIND(frame) == METHOD_ENTRY ? ((const VALUE *)frame)[DEFINED_CLASS] : Qfalse;
    if (!RTEST(owner)) return parts;
    if (RB_TYPE_P(owner, T_ICLASS)) owner = RBASIC(owner)->klass;
    if (RB_TYPE_P(owner, T_CLASS) && RB_FL_TEST_RAW(owner, RUBY_FL_SINGLETON)) {
        VALUE attached = rb_class_attached_object(owner);
        parts.is_singleton = RB_TYPE_P(attached, T_CLASS) || RB_TYPE_P(attached, T_MODULE);
        if (parts.is_singleton) owner = attached;
    }
    if (RB_TYPE_P(owner, T_CLASS) || RB_TYPE_P(owner, T_MODULE)) parts.owner = owner;
    return parts;
}

bool
shim_has_stack(VALUE data)
{
    if (!RTYPEDDATA_P(data)) return false;
    const char *type = RTYPEDDATA_TYPE(data)->wrap_struct_name;
    return type && (strcmp(type, "VM/thread") == 0 || strcmp(type, "fiber") == 0 || strcmp(type, "ractor") == 0);
}
