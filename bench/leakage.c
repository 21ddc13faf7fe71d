/* Times single calls, for the suite `timing`. Each record is x and then y, and is copied to one place first. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#ifdef __x86_64__
#include <x86intrin.h>
#endif

static inline uint64_t now(void) {
#ifdef __x86_64__
    _mm_mfence();
    _mm_lfence();
    uint64_t ticks = __rdtsc();
    _mm_lfence();
    return ticks;
#else
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
#endif
}

void time_calls(void *function, const char *records, size_t size, size_t count, char *room, uint64_t *ticks) {
    void (*call)(void *, const void *, const void *) = (void (*)(void *, const void *, const void *))function;
    for (size_t i = 0; i < count; i++) {
        memcpy(room, records + 2 * size * i, 2 * size);
        uint64_t start = now();
        call(room + 2 * size, room, room + size);
        ticks[i] = now() - start;
    }
}
