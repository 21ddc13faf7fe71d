/* OpenSSL's BIGNUM arithmetic in Montgomery form. An element is a pointer to a BIGNUM. */
#include <openssl/bn.h>

#include "../peer.h"

typedef BIGNUM *element;

static BN_CTX *scratch;
static BN_MONT_CTX *mont;
static BIGNUM *p, *p_minus_2, *plain;

static BIGNUM *result(element *z) { return *z ? *z : (*z = BN_new()); }

static void mul(element *z, element *x, element *y) { BN_mod_mul_montgomery(result(z), *x, *y, mont, scratch); }
static void sqr(element *z, element *x) { BN_mod_mul_montgomery(result(z), *x, *x, mont, scratch); }
static void add(element *z, element *x, element *y) { BN_mod_add_quick(result(z), *x, *y, p); }
static void sub(element *z, element *x, element *y) { BN_mod_sub_quick(result(z), *x, *y, p); }

/* Fermat's inverse is the one that OpenSSL can do in constant time. */
static void inv(element *z, element *x) {
    BN_from_montgomery(plain, *x, mont, scratch);
    BN_mod_exp_mont_consttime(result(z), plain, p_minus_2, p, scratch, mont);
    BN_to_montgomery(*z, *z, mont, scratch);
}

size_t peer_open(const char *name, const uint8_t *modulus, size_t n) {
    if (!scratch) scratch = BN_CTX_new(), mont = BN_MONT_CTX_new(), plain = BN_new();
    p = BN_lebin2bn(modulus, n, p);
    p_minus_2 = BN_lebin2bn(modulus, n, p_minus_2);
    return BN_sub_word(p_minus_2, 2) && BN_MONT_CTX_set(mont, p, scratch) ? sizeof(element) : 0;
}

void *peer_op(const char *name) {
    OFFER("mul", mul);
    OFFER("sqr", sqr);
    OFFER("add", add);
    OFFER("sub", sub);
    OFFER("inv", inv);
    return NULL;
}

void peer_load(void *z, const uint8_t *in, size_t n) {
    BN_to_montgomery(result(z), BN_lebin2bn(in, n, plain), mont, scratch);
}

void peer_store(uint8_t *out, size_t n, const void *x) {
    BN_from_montgomery(plain, *(const element *)x, mont, scratch);
    BN_bn2lebinpad(plain, out, n);
}
