/*
 * Diffie-Hellman on Curve41417.
 *
 *     mcldsl build gen/curve41417.py -o out && cc -Iout examples/curve41417_dh.c out/libcurve41417.a && ./a.out
 */
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "curve41417.h"

enum { SIZE = CURVE41417_BYTES };

struct party {
    uint8_t secret_key[SIZE], public_key[SIZE], shared[SIZE];
};

static int make_keys(struct party *party) {
    if (getrandom(party->secret_key, SIZE, 0) != SIZE) return 0;
    curve41417_scalarmult_base(party->public_key, party->secret_key);
    return 1;
}

/* Returns 0 for a key that is no point, or has small order and so gives the neutral point to everyone. */
static int agree(struct party *party, const uint8_t their_key[SIZE]) {
    int is_point = curve41417_scalarmult(party->shared, party->secret_key, their_key);
    unsigned difference = party->shared[0] ^ 1u;
    for (int i = 1; i < SIZE; i++) difference |= party->shared[i];
    return is_point & (difference != 0);
}

/* A real protocol prints nothing: it hashes the shared point with both public keys, and authenticates them. */
static void show(const char *name, const struct party *party) {
    printf("%5s shares ", name);
    for (int i = 0; i < SIZE; i++) printf("%02x", party->shared[i]);
    putchar('\n');
}

int main(void) {
    struct party alice, bob;
    if (!make_keys(&alice) || !make_keys(&bob)) {
        perror("getrandom");
        return 1;
    }
    if (!agree(&alice, bob.public_key) || !agree(&bob, alice.public_key)) return 1;
    show("Alice", &alice);
    show("Bob", &bob);
    if (memcmp(alice.shared, bob.shared, SIZE) != 0) return 1;

    const uint8_t order_four[SIZE] = {0};
    if (agree(&alice, order_four)) return 1;
    puts("a key of small order is refused");
    return 0;
}
