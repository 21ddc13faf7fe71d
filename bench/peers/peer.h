/* What a peer's shared object exports, whichever language it is written in.
 * A peer has one field open at a time. Integers cross as n little-endian bytes, n being p's length. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A line of peer_op, for a peer in C or C++. */
#define OFFER(operation, function) if (!strcmp(name, operation)) return (void *)function

#ifdef __cplusplus
extern "C" {
#endif

/* Opens the field of p. `name` is its canonical name, after the variant if the peer has several.
 * Returns the size of an element, or 0 if p is not offered. */
size_t peer_open(const char *name, const uint8_t *p, size_t n);

/* The open field's operation, callable as f(z, x, y) where z may be x but is never y, or null. */
void *peer_op(const char *name);

/* z is zeroed memory or an earlier element. */
void peer_load(void *z, const uint8_t *in, size_t n);
void peer_store(uint8_t *out, size_t n, const void *x);

#ifdef __cplusplus
}
#endif
