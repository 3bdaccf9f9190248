/* Loading: the version check, and the constants and methods that Ruby expects its collector to define. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/api.h"

RUBY_EXPORTS int rb_bug_reporter_add(void (*report)(FILE *, void *), void *data);

/* `tally doctor` reads this from the file. */
static const char build_stamp[] = "tally-build: version=" TALLY_VERSION " ruby=" TALLY_RUBY_VERSION;

/* Runs inside dlopen, before Ruby looks for entry points that another series' library would lack. */
__attribute__((constructor)) static void
refuse_other_rubies(void)
{
    bool same = ruby_api_version[0] == RUBY_API_VERSION_MAJOR && ruby_api_version[1] == RUBY_API_VERSION_MINOR;
    const char *built_for = "Ruby " TALLY_RUBY_VERSION, *prefix = "Ruby ", *running = ruby_version;
#if TALLY_RUBY >= 41
    /* This series has no stable interface yet. */
    if (same && strncmp(ruby_description, TALLY_RUBY_IDENTITY, strlen(TALLY_RUBY_IDENTITY)) != 0) {
        same = false;
        built_for = TALLY_RUBY_IDENTITY;
        prefix = "";
        running = ruby_description;
    }
#endif
    if (same) return;

    fprintf(stderr, "tally: this library was built for %s, but is being loaded into %s%s; "
            "install tally for this Ruby, or unset RUBY_GC_LIBRARY\n", built_for, prefix, running);
    _exit(EXIT_FAILURE);
}

void *
shim_objspace_alloc(void)
{
    if (tally_space()) return tally_space_for_ractor(tally_space());

    TallySpace *space = space_create();
    if (!space) {
        fputs("tally: there is no address space for a heap; raise `ulimit -v`, or unset RUBY_GC_LIBRARY\n", stderr);
        _exit(EXIT_FAILURE);
    }
    allocation_init();
    return space;
}

static void
report_crash(FILE *out, void *unused)
{
    (void)unused;
    char text[4096];
    fprintf(out, "-- tally garbage collector ----------------------------------------------\n\n%s\n", build_stamp);
    fwrite(text, 1, tally_crash_report(tally_space(), (uint8_t *)text, sizeof(text)), out);
}

void
shim_objspace_init(void *objspace)
{
    if (objspace != tally_space()) return;

    finalizers_init();
    waking_init();
    data_types_init();
    rb_bug_reporter_add(report_crash, NULL);
}

static void
set_constant(VALUE constants, const char *name, size_t value)
{
    rb_hash_aset(constants, ID2SYM(rb_intern(name)), SIZET2NUM(value));
}

static VALUE
internal_constants(void)
{
    TallyGeometry heap = tally_geometry();
    VALUE constants = rb_hash_new();

    rb_hash_aset(constants, ID2SYM(rb_intern("DEBUG")), Qfalse);
    set_constant(constants, TALLY_RUBY >= 41 ? "RVALUE_SIZE" : "BASE_SLOT_SIZE", sizeof(struct RString));
    if (TALLY_RUBY >= 40) set_constant(constants, "RBASIC_SIZE", sizeof(struct RBasic));
    set_constant(constants, "RVALUE_OVERHEAD", 0);
    if (TALLY_RUBY < 41) set_constant(constants, "HEAP_PAGE_OBJ_LIMIT", heap.page_bytes / heap.slot_sizes[0]);
    set_constant(constants, "HEAP_PAGE_BITMAP_SIZE", heap.bitmap_bytes);
    set_constant(constants, "HEAP_PAGE_SIZE", heap.page_bytes);
    set_constant(constants, "HEAP_COUNT", heap.classes);
    set_constant(constants, "RVARGC_MAX_ALLOCATE_SIZE", heap.slot_sizes[heap.classes - 1]);
    /* Whatever has survived three collections is old, though most of it was after two. */
    set_constant(constants, "RVALUE_OLD_AGE", 3);
    return rb_obj_freeze(constants);
}

/* Those of the default collector's build options that are true of this one. */
static VALUE
options(void)
{
    static const char *const names[] = {"USE_RGENGC", "RGENGC_ESTIMATE_OLDMALLOC", "GC_ENABLE_LAZY_SWEEP",
                                        "GC_COMPACTION_SUPPORTED"};
    VALUE list = rb_ary_new();
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) rb_ary_push(list, rb_interned_str_cstr(names[i]));
    return rb_obj_freeze(list);
}

static VALUE
verify_internal_consistency(VALUE self)
{
    (void)self;
    tally_verify(tally_space());
    return Qnil;
}

void
shim_init(void)
{
    rb_define_const(rb_mGC, "INTERNAL_CONSTANTS", internal_constants());
    rb_define_const(rb_mGC, "OPTS", options());
    rb_define_singleton_method(rb_mGC, "verify_internal_consistency", verify_internal_consistency, 0);
    compaction_init();
    metadata_init();
    tally_api_init();
    layouts_probe(tally_space());
    tally_space_ready(tally_space());
}
