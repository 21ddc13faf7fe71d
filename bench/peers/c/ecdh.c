/* OpenSSL's ECDH on P-384, as `openssl speed ecdhp384` times it: the keys are parsed and checked beforehand. */
#include <openssl/evp.h>
#include <string.h>

enum { BYTES = 48 };

static EVP_PKEY_CTX *sides[2];
static unsigned char shared[2][BYTES];

static int derive(int side) {
    size_t n = BYTES;
    return EVP_PKEY_derive(sides[side], shared[side], &n) == 1 && n == BYTES;
}

/* Makes two key pairs, and returns whether their owners get the same secret. */
int p384_agrees(void) {
    EVP_PKEY *keys[2];
    for (int i = 0; i < 2; i++) keys[i] = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-384");
    int ok = keys[0] && keys[1];
    for (int i = 0; ok && i < 2; i++) {
        EVP_PKEY_CTX_free(sides[i]);
        sides[i] = EVP_PKEY_CTX_new(keys[i], NULL);
        ok = sides[i] && EVP_PKEY_derive_init(sides[i]) == 1 &&
             EVP_PKEY_derive_set_peer(sides[i], keys[1 - i]) == 1 && derive(i);
    }
    for (int i = 0; i < 2; i++) EVP_PKEY_free(keys[i]);
    return ok && memcmp(shared[0], shared[1], BYTES) == 0;
}

void p384_loop(size_t n) {
    while (n--) derive(0);
}
