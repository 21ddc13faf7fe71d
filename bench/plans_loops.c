/* The timed loops of the plans suite, and the loops that find how fast the CPU issues fused multiply-adds. */
#include <stddef.h>
#include <stdint.h>

typedef void product(void *, const void *, const void *, size_t);

/* A function of fewer arguments ignores n. */
void loop_product(void *op, void *z, const void *x, const void *y, size_t n, size_t calls) {
    while (calls--) ((product *)op)(z, x, y, n);
}

/* GMP's mpn_mul_n, on each of `count` pairs of operands. */
void loop_each(void *op, uint64_t *z, const uint64_t *x, const uint64_t *y, size_t words, size_t count, size_t calls) {
    while (calls--)
        for (size_t i = 0; i < count; i++) ((product *)op)(z + 2 * words * i, x + words * i, y + words * i, words);
}

#ifdef __FMA__
/* 48 a pass, into 12 accumulators: enough to hide their latency. The operands are the doubles at x. */
#define PEAK(name, r)                                                  \
    void name(const double *x, size_t passes) {                        \
        __asm__ volatile(                                              \
            ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13\n"                \
            "vmovupd (%1), %%" r "\\i\n"                               \
            ".endr\n"                                                  \
            "1:\n"                                                     \
            ".rept 4\n"                                                \
            ".irp i, 2,3,4,5,6,7,8,9,10,11,12,13\n"                    \
            "vfmadd231pd %%" r "0, %%" r "1, %%" r "\\i\n"             \
            ".endr\n"                                                  \
            ".endr\n"                                                  \
            "dec %0\n"                                                 \
            "jnz 1b\n"                                                 \
            "vzeroupper\n"                                             \
            : "+r"(passes)                                             \
            : "r"(x)                                                   \
            : "cc", "memory"); /* the caller keeps no vector across a call */ \
    }
PEAK(loop_fma4, "ymm")
PEAK(loop_fma8, "zmm")
#endif
