/* One side of a race: the four functions of sntrup761.h, and the memory that they work on. */
struct kem {
    int16_t h[768], f[768];
    int8_t g[768];
    uint8_t pk[1216], sk[1792], ct[1088], key[64];
    uint8_t pool[8192]; /* each call draws its random bytes from the start of this */
    size_t drawn;
    void *keypair, *enc, *dec, *mul_small;
};

void loop_keypair(struct kem *kem, size_t n);
void loop_enc(struct kem *kem, size_t n);
void loop_dec(struct kem *kem, size_t n);
void loop_mul_small(struct kem *kem, size_t n);
