/* The timed loops. Every contender with a C entry point is called from these, through one pointer. */
#include <stddef.h>
#include <stdint.h>

#include "loops.h"

typedef uint8_t operation(void *, const void *, const void *);

#define WALK(call)                                                         \
    operation *op = (operation *)job->op;                                  \
    size_t slot = job->slot;                                               \
    char *first = job->records, *end = first + 3 * slot * job->count;      \
    char *x = first + 3 * slot * job->next;                                \
    job->next = (job->next + n) % job->count;                              \
    while (n--) {                                                          \
        call;                                                              \
        x += 3 * slot;                                                     \
        if (x == end) x = first;                                           \
    }

void loop_throughput(struct job *job, size_t n) { WALK(op(x + 2 * slot, x, x + slot)) }

void loop_predicate(struct job *job, size_t n) { WALK(x[2 * slot] = op(x, x, x)) }

void loop_latency(struct job *job, size_t n) {
    char *chain = job->chain;
    WALK(op(chain, chain, x + slot))
}

void loop_shuffled(struct job *job, size_t n) {
    operation *op = (operation *)job->op;
    char *first = job->records;
    size_t slot = job->slot, count = job->count;
    uint64_t state = job->next;
    while (n--) {
        state = state * 6364136223846793005u + 1; /* Knuth's MMIX multiplier */
        char *x = first + 3 * slot * ((state >> 32) * count >> 32);
        op(x + 2 * slot, x, x + slot);
    }
    job->next = state;
}
