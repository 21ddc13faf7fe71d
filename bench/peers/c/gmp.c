/* Montgomery arithmetic from GMP's mpn layer, as its own mpn_powm composes it.
 *
 * GMP_PATH is the build that gmpy2 ships, which has kernels for many CPUs and chooses by model number.
 * On a model that it does not know it falls back to plain C, so we load a private instance and point
 * its table at the mulx kernels. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "../peer.h"

enum { MAX_LIMBS = 128, TABLE_ENTRIES = 37 };

typedef uint64_t limb;

static void (*mul_n)(limb *, const limb *, const limb *, long), (*sqr_n)(limb *, const limb *, long);
static limb (*add_n)(limb *, const limb *, const limb *, long), (*sub_n)(limb *, const limb *, const limb *, long);
static limb (*cnd_add_n)(limb, limb *, const limb *, const limb *, long);
static limb (*redc_1)(limb *, limb *, const limb *, long, limb);
static int (*sec_invert)(limb *, limb *, const limb *, long, unsigned long, limb *);
static void (*tdiv_qr)(limb *, limb *, long, const limb *, long, const limb *, long);

static long limbs, bits;
static limb p[MAX_LIMBS], ip, r_cubed[MAX_LIMBS], wide[4 * MAX_LIMBS + 1];

static void *gmp;

static void *symbol(const char *name, const char *suffix) {
    char full[64];
    snprintf(full, sizeof full, "__gmpn_%s%s", name, suffix);
    return dlsym(gmp, full);
}

/* Replaces the table's entry for `name`, which is known by the name of the kernel that it points at. */
static void *use_kernel(const char *name, const char *cpu) {
    void **table = symbol("cpuvec", ""), *kernel = symbol(name, cpu);
    char prefix[64];
    size_t length = snprintf(prefix, sizeof prefix, "__gmpn_%s_", name);
    for (int i = 0; kernel && i < TABLE_ENTRIES; i++) {
        Dl_info found;
        if (dladdr(table[i], &found) && found.dli_sname && !strncmp(found.dli_sname, prefix, length))
            return table[i] = kernel;
    }
    return NULL;
}

/* Returns 1 if every mulx kernel is in place. */
int gmp_start(void) {
    if (!gmp) gmp = dlmopen(LM_ID_NEWLM, GMP_PATH, RTLD_NOW);
    void (*choose_kernels)(void) = gmp ? symbol("cpuvec_init", "") : NULL;
    if (!choose_kernels) return 0;
    choose_kernels();
    mul_n = symbol("mul_n", "");
    sqr_n = symbol("sqr", "");
    cnd_add_n = symbol("cnd_add_n", "");
    sec_invert = symbol("sec_invert", "");
    tdiv_qr = symbol("tdiv_qr", "");
    add_n = use_kernel("add_n", "_coreihwl");
    sub_n = use_kernel("sub_n", "_coreihwl");
    redc_1 = use_kernel("redc_1", "_coreihwl");
    return add_n && sub_n && redc_1 && use_kernel("mul_basecase", "_coreibwl") &&
           use_kernel("sqr_basecase", "_coreibwl") && use_kernel("addmul_1", "_coreibwl");
}

/* mpn_mul_n itself, once gmp_start has chosen its kernels. */
void *gmp_mul_n(void) { return mul_n; }

/* The result is below 2^(64 limbs), and not always below p. */
static void reduce(limb *z) {
    if (redc_1(z, wide, p, limbs, ip)) sub_n(z, z, p, limbs);
}

static void mul(limb *z, const limb *x, const limb *y) { mul_n(wide, x, y, limbs), reduce(z); }
static void sqr(limb *z, const limb *x) { sqr_n(wide, x, limbs), reduce(z); }
static void sub(limb *z, const limb *x, const limb *y) { cnd_add_n(sub_n(z, x, y, limbs), z, z, p, limbs); }

static void add(limb *z, const limb *x, const limb *y) {
    limb carry = add_n(z, x, y, limbs);
    cnd_add_n(sub_n(z, z, p, limbs) - carry, z, z, p, limbs);
}

static void inv(limb *z, const limb *x) {
    limb consumed[MAX_LIMBS];
    memcpy(consumed, x, 8 * limbs);
    sec_invert(z, consumed, p, limbs, 2 * bits + 1, wide);
    mul(z, z, r_cubed);
}

/* z = x R^power mod p, for x of n bytes. */
static void scale(limb *z, const void *x, size_t n, int power) {
    limb quotient[4 * MAX_LIMBS];
    memset(wide, 0, sizeof wide);
    memcpy(wide + power * limbs, x, n);
    tdiv_qr(quotient, z, 0, wide, (power + 1) * limbs, p, limbs);
}

size_t peer_open(const char *name, const uint8_t *modulus, size_t n) {
    limbs = (n + 7) / 8;
    memset(p, 0, sizeof p);
    memcpy(p, modulus, n);
    bits = 64 * limbs - __builtin_clzll(p[limbs - 1]);
    ip = 1;
    for (int correct = 1; correct < 64; correct *= 2) ip *= 2 + ip * p[0];
    scale(r_cubed, "\1", 1, 3);
    return 8 * limbs;
}

void *peer_op(const char *name) {
    OFFER("mul", mul);
    OFFER("sqr", sqr);
    OFFER("add", add);
    OFFER("sub", sub);
    OFFER("inv", inv);
    return NULL;
}

void peer_load(void *z, const uint8_t *in, size_t n) { scale(z, in, n, 1); }

void peer_store(uint8_t *out, size_t n, const void *x) {
    limb one[MAX_LIMBS] = {1}, plain[MAX_LIMBS];
    mul(plain, x, one);
    memcpy(out, plain, n);
}
