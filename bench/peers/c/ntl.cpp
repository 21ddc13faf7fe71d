// NTL's ZZ_p, whose modulus comes at run time. Zeroed memory is a valid ZZ_p that holds 0.
#include <NTL/ZZ_p.h>

#include "../peer.h"

using NTL::ZZ_p;

static void multiply(ZZ_p *z, const ZZ_p *x, const ZZ_p *y) { NTL::mul(*z, *x, *y); }
static void square(ZZ_p *z, const ZZ_p *x) { NTL::sqr(*z, *x); }

size_t peer_open(const char *, const uint8_t *p, size_t n) {
    ZZ_p::init(NTL::ZZFromBytes(p, n));
    return sizeof(ZZ_p);
}

void *peer_op(const char *name) {
    OFFER("mul", multiply);
    OFFER("sqr", square);
    return nullptr;
}

void peer_load(void *z, const uint8_t *in, size_t n) { conv(*static_cast<ZZ_p *>(z), NTL::ZZFromBytes(in, n)); }
void peer_store(uint8_t *out, size_t n, const void *x) { BytesFromZZ(out, rep(*static_cast<const ZZ_p *>(x)), n); }
