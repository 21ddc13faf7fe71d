/* OpenSSL's assembly for P-256. It is no public interface, but the static library has its symbols. */
#include <openssl/crypto.h>

#include "../peer.h"

typedef void binary(void *z, const void *x, const void *y);
typedef void unary(void *z, const void *x);

binary ecp_nistz256_mul_mont, ecp_nistz256_add, ecp_nistz256_sub;
unary ecp_nistz256_sqr_mont, ecp_nistz256_to_mont, ecp_nistz256_from_mont;

size_t peer_open(const char *name, const uint8_t *p, size_t n) {
    /* The assembly takes its ADX path only once the library has read the CPU's features. */
    return OPENSSL_init_crypto(0, NULL) && !strcmp(name, "p256-p") ? 32 : 0;
}

void *peer_op(const char *name) {
    OFFER("mul", ecp_nistz256_mul_mont);
    OFFER("sqr", ecp_nistz256_sqr_mont);
    OFFER("add", ecp_nistz256_add);
    OFFER("sub", ecp_nistz256_sub);
    return NULL;
}

void peer_load(void *z, const uint8_t *in, size_t n) { ecp_nistz256_to_mont(z, in); }
void peer_store(uint8_t *out, size_t n, const void *x) { ecp_nistz256_from_mont(out, x); }
