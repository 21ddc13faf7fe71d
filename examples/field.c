/*
 * Check that BLS12-381's generator lies on y^2 = x^3 + 4.
 *
 *     mcldsl gen bls12-381-p -o out && cc -Iout examples/field.c out/libfp.a && ./a.out
 */
#include <stdio.h>

#include "fp.h"

static int from_hex(fp_t *z, const char *hex) {
    uint8_t bytes[FP_BYTES];
    for (int i = 0; i < FP_BYTES; i++)
        if (sscanf(hex + 2 * i, "%2hhx", &bytes[i]) != 1) return 0;
    return fp_from_bytes(z, bytes); /* 0 if the number is not below p */
}

int main(void) {
    fp_t x, y, left, right, four;
    if (!from_hex(&x, "17f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905"
                      "a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb") ||
        !from_hex(&y, "08b3f481e3aaa0f1a09e30ed741d8ae4fcf5e095d5d00af6"
                      "00db18cb2c04b3edd03cc744a2888ae40caa232946c5e7e1"))
        return 1;

    fp_sqr(&left, &y);
    fp_sqr(&right, &x);
    fp_mul(&right, &right, &x); /* an output may be one of the inputs */
    fp_set_u64(&four, 4);
    fp_add(&right, &right, &four);

    int on_curve = fp_equal(&left, &right);
    printf("%d bits, %s path: the generator is %s the curve\n", FP_BITS, fp_backend(), on_curve ? "on" : "NOT on");
    return !on_curve;
}
