/* Finds the table inside a WeakMap or a WeakKeyMap. Their types are private to Ruby, and do not exist yet at boot. */
#define _GNU_SOURCE 1
#include "shim.h"

#include <dlfcn.h>
#include <string.h>

/* An extension may name a type as it likes. Ruby's own lie between the start of its image and its variables. */
static uintptr_t image_start = UINTPTR_MAX;

void
weak_maps_init(void)
{
    Dl_info image;
    if (dladdr(&rb_cObject, &image)) image_start = (uintptr_t)image.dli_fbase;
}

st_table *
shim_weak_map_table(VALUE obj)
{
    if (!RTYPEDDATA_P(obj)) return NULL;
    const rb_data_type_t *type = RTYPEDDATA_TYPE(obj);
    if ((uintptr_t)type < image_start || (uintptr_t)type >= (uintptr_t)&rb_cObject) return NULL;
    if (strcmp(type->wrap_struct_name, "weakmap") != 0 && strcmp(type->wrap_struct_name, "weakkeymap") != 0) return NULL;

    st_table **data = RTYPEDDATA_GET_DATA(obj);
    return data ? *data : NULL;
}
