/* Preloaded by overflow_test.rb. An overflow inside glibc's malloc leaves its lock held, under any collector. These
 * wrappers make such an overflow happen just before. */
#include <stddef.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);
void __libc_free(void *block);

__attribute__((noinline)) static void probe(void)
{
    volatile char depth[768];
    depth[0] = 0;
    (void)depth[0];
}

void *malloc(size_t bytes) { return probe(), __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return probe(), __libc_calloc(count, bytes); }
void *realloc(void *block, size_t bytes) { return probe(), __libc_realloc(block, bytes); }
void free(void *block) { probe(), __libc_free(block); }
