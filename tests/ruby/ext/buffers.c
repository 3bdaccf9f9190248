/* Random malloc traffic that checks what it is given. */
#include "fixture.h"

#include <ruby/thread.h>
#include <stdlib.h>
#include <string.h>

enum { HELD = 64, LARGEST = 600 };

struct shuffle {
    unsigned int seed;
    long rounds, faults;
    bool mixes_with_libc;
};

struct buffer {
    unsigned char *bytes, stamp;
    size_t size;
};

static bool is_filled(const unsigned char *bytes, size_t size, unsigned char stamp)
{
    while (size > 0 && bytes[size - 1] == stamp) size--;
    return size == 0;
}

static void *run_shuffle(void *argument)
{
    struct shuffle *shuffle = argument;
    struct buffer held[HELD] = {{0}};
    for (long round = 0; round < shuffle->rounds; round++) {
        struct buffer *buffer = &held[rand_r(&shuffle->seed) % HELD];
        size_t size = 1 + rand_r(&shuffle->seed) % LARGEST;
        shuffle->faults += !is_filled(buffer->bytes, buffer->size, buffer->stamp);
        switch (rand_r(&shuffle->seed) % (shuffle->mixes_with_libc ? 4 : 3)) {
        case 0:
            xfree(buffer->bytes);
            buffer->bytes = xmalloc(size);
            break;
        case 1:
            xfree(buffer->bytes);
            buffer->bytes = xcalloc(size, 1);
            shuffle->faults += !is_filled(buffer->bytes, size, 0);
            break;
        case 2:
            buffer->bytes = xrealloc(buffer->bytes, size);
            shuffle->faults += !is_filled(buffer->bytes, size < buffer->size ? size : buffer->size, buffer->stamp);
            break;
        default:
            free(buffer->bytes);
            buffer->bytes = malloc(size);
        }
        buffer->size = size;
        buffer->stamp = 1 + rand_r(&shuffle->seed) % 255;
        memset(buffer->bytes, buffer->stamp, size);
    }
    for (int i = 0; i < HELD; i++) xfree(held[i].bytes);
    return NULL;
}

/* Runs without the GVL, and returns how often a buffer did not hold what it should. */
static VALUE shuffle_buffers(VALUE self, VALUE seed, VALUE rounds, VALUE mixes_with_libc)
{
    struct shuffle shuffle = {NUM2UINT(seed), NUM2LONG(rounds), 0, RTEST(mixes_with_libc)};
    rb_thread_call_without_gvl(run_shuffle, &shuffle, NULL, NULL);
    return LONG2NUM(shuffle.faults);
}

void define_buffers(VALUE module) { rb_define_module_function(module, "shuffle_buffers", shuffle_buffers, 3); }
