/* Reading part of a ring of numbered records: the profiler's or the ledger's. */
#include "internal.h"

/* Making room can itself start a collection, which adds records. */
#define SPARE_RECORDS 8

static bool
scan_count(VALUE value, const char *name, size_t *count)
{
    if (value == Qundef || NIL_P(value)) return false;

    long number = NUM2LONG(value);
    if (number < 0) rb_raise(rb_eArgError, "%s must be non-negative", name);
    *count = (size_t)number;
    return true;
}

struct api_window
api_scan_window(int argc, const VALUE *argv)
{
    const ID names[] = {rb_intern("limit"), rb_intern("since")};
    VALUE options, values[API_LENGTH(names)];
    rb_scan_args(argc, argv, ":", &options);
    rb_get_kwargs(options, names, 0, API_LENGTH(names), values);

    struct api_window window = {.first = 0, .limit = SIZE_MAX};
    size_t since;
    scan_count(values[0], "limit", &window.limit);
    if (scan_count(values[1], "since", &since)) window.first = since + 1;
    return window;
}

void *
api_snapshot(api_reader *read, struct api_window window, size_t record_size, volatile VALUE *store, size_t *count)
{
    void *records = NULL;
    size_t room = 0;

    while ((*count = read(window, records, room)) > room) {
        rb_free_tmp_buffer(store);
        room = *count + SPARE_RECORDS;
        records = rb_alloc_tmp_buffer2(store, (long)room, record_size);
    }
    return records;
}
