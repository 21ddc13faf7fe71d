/* The timed loops of the suite kem. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "kem.h"

typedef void rng(void *, size_t, uint8_t *);

static void draw(void *context, size_t n, uint8_t *out) {
    struct kem *kem = context;
    if (n > sizeof kem->pool - kem->drawn) abort();
    memcpy(out, kem->pool + kem->drawn, n);
    kem->drawn += n;
}

void loop_keypair(struct kem *kem, size_t n) {
    void (*keypair)(uint8_t *, uint8_t *, rng *, void *) = kem->keypair;
    for (; n--; kem->drawn = 0) keypair(kem->pk, kem->sk, draw, kem);
}

void loop_enc(struct kem *kem, size_t n) {
    void (*enc)(uint8_t *, uint8_t *, const uint8_t *, rng *, void *) = kem->enc;
    for (; n--; kem->drawn = 0) enc(kem->ct, kem->key, kem->pk, draw, kem);
}

void loop_dec(struct kem *kem, size_t n) {
    void (*dec)(uint8_t *, const uint8_t *, const uint8_t *) = kem->dec;
    while (n--) dec(kem->key, kem->ct, kem->sk);
}

void loop_mul_small(struct kem *kem, size_t n) {
    void (*mul_small)(int16_t *, const int16_t *, const int8_t *) = kem->mul_small;
    while (n--) mul_small(kem->h, kem->f, kem->g);
}
