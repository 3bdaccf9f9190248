/* GC.latest_gc_info, and the part of it that a profiler record shows as GC_FLAGS.
 *
 * Profilers ask for one key from GC events and signal handlers, so that path neither allocates nor locks. */
#include "internal.h"

#if TALLY_RUBY >= 41
#define RETAINED_KEY(X)
#else
#define RETAINED_KEY(X) X(retained_weak_references_count, true, ULL2NUM(info->retained_weak_references))
#endif

/* Each key, whether GC_FLAGS has it, and its value given `info`, a TallyLatest. */
#define INFO_KEYS(X) \
    X(major_by, true, reasons[info->major_by]) \
    X(need_major_by, false, reasons[info->need_major_by]) \
    X(gc_by, true, info->collected ? causes[info->cause] : Qnil) \
    X(have_finalizer, true, API_BOOL(info->have_finalizer)) \
    X(immediate_sweep, true, API_BOOL(info->immediate_sweep)) \
    X(state, false, states[info->state]) \
    X(weak_references_count, true, ULL2NUM(info->weak_references)) \
    RETAINED_KEY(X)

#define ROW(name, in_flags, value) {#name, in_flags},
#define VALUE_OF(name, in_flags, value) (value),

static const struct {
    const char *name;
    bool in_flags;
} keys[] = {INFO_KEYS(ROW)};

static VALUE key_symbols[API_LENGTH(keys)];
static VALUE reasons[TALLY_MAJOR_BY_OLDMALLOC + 1], causes[TALLY_CAUSE_STRESS + 1], states[TALLY_STATE_SWEEPING + 1];

static VALUE
describe(const TallyLatest *info, bool flags_only, VALUE hash_or_key)
{
    const VALUE values[] = {INFO_KEYS(VALUE_OF)};
    bool one_key = SYMBOL_P(hash_or_key);

    for (size_t i = 0; i < API_LENGTH(keys); i++) {
        if (hash_or_key == key_symbols[i]) return values[i];
        if (!one_key && (keys[i].in_flags || !flags_only)) rb_hash_aset(hash_or_key, key_symbols[i], values[i]);
    }
    return one_key ? Qundef : hash_or_key;
}

VALUE
shim_latest_gc_info(void *objspace, VALUE hash_or_key)
{
    TallyLatest info;
    tally_latest(objspace, &info);
    return describe(&info, false, hash_or_key);
}

/* As in the default collector, the counts of weak references are the latest collection's in every record. */
VALUE
api_record_flags(const TallyProfileRecord *record)
{
    TallyLatest info;
    tally_latest(tally_space(), &info);
    info.collected = true;
    info.cause = record->cause;
    info.major_by = record->major_by;
    info.have_finalizer = record->have_finalizer;
    info.immediate_sweep = record->immediate_sweep;
    return describe(&info, true, rb_hash_new());
}

void
api_init_latest(void)
{
    for (size_t i = 0; i < API_LENGTH(keys); i++) key_symbols[i] = API_SYMBOL(keys[i].name);

    reasons[TALLY_MAJOR_BY_NONE] = Qnil;
    reasons[TALLY_MAJOR_BY_NOFREE] = API_SYMBOL("nofree");
    reasons[TALLY_MAJOR_BY_OLDGEN] = API_SYMBOL("oldgen");
    reasons[TALLY_MAJOR_BY_SHADY] = API_SYMBOL("shady");
    reasons[TALLY_MAJOR_BY_FORCE] = API_SYMBOL("force");
    reasons[TALLY_MAJOR_BY_OLDMALLOC] = API_SYMBOL("oldmalloc");

    causes[TALLY_CAUSE_NEWOBJ] = API_SYMBOL("newobj");
    causes[TALLY_CAUSE_MALLOC] = API_SYMBOL("malloc");
    causes[TALLY_CAUSE_METHOD] = API_SYMBOL("method");
    causes[TALLY_CAUSE_CAPI] = API_SYMBOL("capi");
    causes[TALLY_CAUSE_STRESS] = API_SYMBOL("stress");

    states[TALLY_STATE_NONE] = API_SYMBOL("none");
    states[TALLY_STATE_MARKING] = API_SYMBOL("marking");
    states[TALLY_STATE_SWEEPING] = API_SYMBOL("sweeping");
}
