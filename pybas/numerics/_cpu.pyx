"""Which vector instructions the processor has and the operating system saves.

GCC and Clang check both in `__builtin_cpu_supports`. For MSVC the bits are those of Intel's
Software Developer's Manual, volume 1, sections 14.3 and 15.2.
"""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    static int pybas_avx2(void) { __builtin_cpu_init(); return HAS("avx2") && HAS("fma"); }
    static int pybas_avx512(void) { return HAS("avx512f") && HAS("avx512dq") && HAS("avx512vl"); }
    #elif defined(_M_X64)
    #include <intrin.h>
    static int pybas_has(int leaf, int word, unsigned bits) {
        int words[4];
        __cpuid(words, 0);
        if (words[0] < leaf) return 0;
        __cpuidex(words, leaf, 0);
        return (words[word] & bits) == bits;
    }
    /* FMA, OSXSAVE and AVX; the YMM state; AVX2 and BMI, which /arch:AVX2 also uses. */
    static int pybas_avx2(void) {
        return pybas_has(1, 2, 0x18001000) && (_xgetbv(0) & 6) == 6 && pybas_has(7, 1, 0x128);
    }
    /* The ZMM state; F, DQ, CD, BW and VL. */
    static int pybas_avx512(void) {
        return (_xgetbv(0) & 0xE6) == 0xE6 && pybas_has(7, 1, 0xD0030000);
    }
    #else
    static int pybas_avx2(void) { return 0; }
    static int pybas_avx512(void) { return 0; }
    #endif
    """
    bint pybas_avx2()
    bint pybas_avx512()


def instruction_sets():
    """Those that can run here, the fastest last."""
    if not pybas_avx2():
        return ["baseline"]
    return ["baseline", "avx2", "avx512"] if pybas_avx512() else ["baseline", "avx2"]
