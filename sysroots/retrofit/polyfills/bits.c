/* Polyfills for C23's <stdbit.h>. Each function exists for five unsigned types, and works on 64 bits here. */
#include "polyfill.h"

static unsigned width_of(uint64_t number) { return number ? 64 - __builtin_clzl(number) : 0; }
static unsigned zeros_at_end(uint64_t number, unsigned bits) { return number ? (unsigned)__builtin_ctzl(number) : bits; }

/* The functions named `first` count from 1, and return 0 if there is no such bit. */
#define BIT_FUNCTIONS(type, ending, bits)                                                                            \
  POLYFILL(unsigned, stdc_bit_width_##ending)(type x) { return width_of(x); }                                        \
  POLYFILL(unsigned, stdc_leading_zeros_##ending)(type x) { return bits - width_of(x); }                             \
  POLYFILL(unsigned, stdc_leading_ones_##ending)(type x) { return bits - width_of((type)~x); }                       \
  POLYFILL(unsigned, stdc_trailing_zeros_##ending)(type x) { return zeros_at_end(x, bits); }                         \
  POLYFILL(unsigned, stdc_trailing_ones_##ending)(type x) { return zeros_at_end((type)~x, bits); }                   \
  POLYFILL(unsigned, stdc_first_leading_one_##ending)(type x) { return x ? bits - width_of(x) + 1 : 0; }             \
  POLYFILL(unsigned, stdc_first_leading_zero_##ending)(type x) { return retrofit_stdc_first_leading_one_##ending(~x); } \
  POLYFILL(unsigned, stdc_first_trailing_one_##ending)(type x) { return __builtin_ffsl(x); }                         \
  POLYFILL(unsigned, stdc_first_trailing_zero_##ending)(type x) { return __builtin_ffsl((type)~x); }                 \
  POLYFILL(unsigned, stdc_count_ones_##ending)(type x) { return __builtin_popcountl(x); }                            \
  POLYFILL(unsigned, stdc_count_zeros_##ending)(type x) { return bits - __builtin_popcountl(x); }                    \
  POLYFILL(_Bool, stdc_has_single_bit_##ending)(type x) { return __builtin_popcountl(x) == 1; }                      \
  POLYFILL(type, stdc_bit_floor_##ending)(type x) { return x ? 1ul << (width_of(x) - 1) : 0; }                       \
  POLYFILL(type, stdc_bit_ceil_##ending)(type x) { return x <= 1 ? 1 : 2ul << (width_of(x - 1) - 1); }

BIT_FUNCTIONS(unsigned char, uc, 8)
BIT_FUNCTIONS(unsigned short, us, 16)
BIT_FUNCTIONS(unsigned, ui, 32)
BIT_FUNCTIONS(unsigned long, ul, 64)
BIT_FUNCTIONS(unsigned long long, ull, 64)
