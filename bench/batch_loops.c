/* The timed loop of the batch suite, and the loop that finds how fast the CPU issues vpmadd52. */
#include <stddef.h>

typedef void batch(void *, const void *, const void *, size_t);

void loop_batch(void *op, void *z, const void *x, const void *y, size_t n, size_t calls) {
    while (calls--) ((batch *)op)(z, x, y, n);
}

#ifdef __AVX512IFMA__
/* 48 a pass, into 24 accumulators: more than enough to hide their latency. The operands are x's 64 bytes. */
void loop_vpmadd52(const void *x, size_t passes) {
    __asm__ volatile(
        "vmovdqu64 (%1), %%zmm0\n"
        "vprolq $17, %%zmm0, %%zmm1\n"
        "1:\n"
        ".irp half, l, h\n"
        ".irp i, 8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "vpmadd52\\half\\()uq %%zmm0, %%zmm1, %%zmm\\i\n"
        ".endr\n"
        ".endr\n"
        "dec %0\n"
        "jnz 1b\n"
        "vzeroupper\n"
        : "+r"(passes)
        : "r"(x)
        : "cc", "memory"); /* the caller keeps no vector across a call */
}
#endif
