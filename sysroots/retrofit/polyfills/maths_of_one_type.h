/* The polyfills of maths.c for one floating type. That file defines TYPE, NAMED, DIGITS and SIGN_PLACE first. */

/* The extra step lets NAMED expand before POLYFILL pastes the name. */
#define EXPANDED_POLYFILL(type, name) POLYFILL(type, name)
#define MATHS(type, name) EXPANDED_POLYFILL(type, NAMED(name))
#define STORED_BYTES ((SIGN_PLACE + 1) / 8)
/* A NaN is quiet if the first bit of its fraction is set, and the bits after that one are its payload. */
#define QUIET_BIT BIT(DIGITS - 2)

static wide NAMED(bits_of)(TYPE x) {
  wide bits = 0;
  memcpy(&bits, &x, STORED_BYTES);
  return bits;
}

static TYPE NAMED(from_bits)(wide bits) {
  TYPE x = 0;
  memcpy(&x, &bits, STORED_BYTES);
  return x;
}

/* Only the x87's format stores the bit before the point, which must be set unless the exponent's field is zero. */
static int NAMED(is_canonical)(TYPE x) {
  wide magnitude = NAMED(bits_of)(x) & (BIT(SIGN_PLACE) - 1);
  return DIGITS != 64 || !(magnitude >> 64) == !(magnitude & BIT(63));
}

static int NAMED(is_signaling)(TYPE x) {
  wide bits = NAMED(bits_of)(x);
  return (bits & (BIT(SIGN_PLACE) - 1)) > NAMED(bits_of)(INFINITY) && !(bits & QUIET_BIT);
}
MATHS(int, __issignaling)(TYPE x) { return NAMED(is_signaling)(x); }

MATHS(int, __iseqsig)(TYPE x, TYPE y) {
  if (isunordered(x, y)) domain_error();
  return x == y;
}

MATHS(int, canonicalize)(TYPE *result, const TYPE *x) {
  if (!NAMED(is_canonical)(*x)) return 1;
  *result = NAMED(is_signaling)(*x) ? *x + *x : *x;
  return 0;
}

MATHS(TYPE, getpayload)(const TYPE *x) { return isnan(*x) ? (TYPE)(NAMED(bits_of)(*x) & (QUIET_BIT - 1)) : -1; }

/* A signaling NaN with no payload would be infinity. */
static int NAMED(set_payload)(TYPE *result, TYPE payload, wide quiet) {
  int is_valid = !signbit(payload) && isless(payload, (TYPE)QUIET_BIT) && payload == (TYPE)(wide)payload && (quiet || payload);
  *result = is_valid ? NAMED(from_bits)(NAMED(bits_of)(INFINITY) | quiet | (wide)payload) : 0;
  return !is_valid;
}
MATHS(int, setpayload)(TYPE *result, TYPE payload) { return NAMED(set_payload)(result, payload, QUIET_BIT); }
MATHS(int, setpayloadsig)(TYPE *result, TYPE payload) { return NAMED(set_payload)(result, payload, 0); }

/* The bits of magnitudes, NaNs among them, are in the order of the magnitudes. */
static __int128 NAMED(rank_of_magnitude)(TYPE x) { return NAMED(bits_of)(x) & (BIT(SIGN_PLACE) - 1); }
static __int128 NAMED(rank)(TYPE x) { return signbit(x) ? ~NAMED(rank_of_magnitude)(x) : NAMED(rank_of_magnitude)(x); }

/* totalorder takes values before glibc 2.31, and addresses since. */
MATHS(int, by_value_totalorder)(TYPE x, TYPE y) { return NAMED(rank)(x) <= NAMED(rank)(y); }
MATHS(int, by_value_totalordermag)(TYPE x, TYPE y) { return NAMED(rank_of_magnitude)(x) <= NAMED(rank_of_magnitude)(y); }
MATHS(int, by_address_totalorder)(const TYPE *x, const TYPE *y) { return NAMED(rank)(*x) <= NAMED(rank)(*y); }
MATHS(int, by_address_totalordermag)(const TYPE *x, const TYPE *y) {
  return NAMED(rank_of_magnitude)(*x) <= NAMED(rank_of_magnitude)(*y);
}

/* nextafter would report a range error at the ends of the normal numbers, which these two must not. */
static TYPE NAMED(next_towards)(TYPE x, TYPE direction) {
  if (isnan(x)) return x + x;
  fexcept_t raised;
  int callers_errno = errno;
  fegetexceptflag(&raised, FE_ALL_EXCEPT);
  volatile TYPE next = NAMED(nextafter)(x, direction);
  fesetexceptflag(&raised, FE_ALL_EXCEPT);
  errno = callers_errno;
  return next;
}
MATHS(TYPE, nextup)(TYPE x) { return NAMED(next_towards)(x, INFINITY); }
MATHS(TYPE, nextdown)(TYPE x) { return NAMED(next_towards)(x, -INFINITY); }

MATHS(long, llogb)(TYPE x) {
  if (x != 0 && isfinite(x)) return NAMED(ilogb)(x);
  domain_error();
  /* These are the values of FP_LLOGB0 and FP_LLOGBNAN on each architecture. */
#ifdef __x86_64__
  return isinf(x) ? LONG_MAX : LONG_MIN;
#else
  return x == 0 ? -LONG_MAX : LONG_MAX;
#endif
}

MATHS(TYPE, roundeven)(TYPE x) { return round_towards(x, NEAREST_EVEN); }

#define FROM_FP(name, manner)                                                                                      \
  MATHS(TYPE, floating_##name)(TYPE x, int direction, unsigned width) { return integer_of_width(x, direction, width, manner); } \
  MATHS(uintmax_t, integer_##name)(TYPE x, int direction, unsigned width) { return as_integer_of_width(x, direction, width, manner); }
FROM_FP(fromfp, SIGNED)
FROM_FP(ufromfp, UNSIGNED)
FROM_FP(fromfpx, SIGNED | RAISES_INEXACT)
FROM_FP(ufromfpx, UNSIGNED | RAISES_INEXACT)

/* Of two numbers, the greater if `wants_greater`, and else the lesser. -0 counts as less than +0. */
static TYPE NAMED(pick)(TYPE x, TYPE y, int wants_greater, int by_magnitude) {
  int differ_in_magnitude = NAMED(fabs)(x) != NAMED(fabs)(y);
  int is_x_greater = by_magnitude && differ_in_magnitude ? NAMED(fabs)(x) > NAMED(fabs)(y) : NAMED(rank)(x) > NAMED(rank)(y);
  return is_x_greater == wants_greater ? x : y;
}

/* `skips_nan` says whether a number is preferred to a NaN. */
#define PICKS(name, wants_greater, by_magnitude, skips_nan)                      \
  MATHS(TYPE, name)(TYPE x, TYPE y) {                                            \
    if (!isunordered(x, y)) return NAMED(pick)(x, y, wants_greater, by_magnitude); \
    if (!(skips_nan) || (isnan(x) && isnan(y))) return x + y;                    \
    return isnan(x) ? y : x;                                                     \
  }
PICKS(fmaximum, 1, 0, 0)
PICKS(fminimum, 0, 0, 0)
PICKS(fmaximum_mag, 1, 1, 0)
PICKS(fminimum_mag, 0, 1, 0)
PICKS(fmaximum_num, 1, 0, 1)
PICKS(fminimum_num, 0, 0, 1)
PICKS(fmaximum_mag_num, 1, 1, 1)
PICKS(fminimum_mag_num, 0, 1, 1)
PICKS(fmaxmag, 1, 1, !NAMED(is_signaling)(x) && !NAMED(is_signaling)(y))
PICKS(fminmag, 0, 1, !NAMED(is_signaling)(x) && !NAMED(is_signaling)(y))

/* A result that fits long double may still be out of this type's range. */
static TYPE NAMED(narrowed)(long double exact) {
  TYPE result = exact;
  if ((isinf(result) && !isinf(exact)) || (result == 0 && exact != 0)) errno = ERANGE;
  return result;
}

#define OF_ONE(name) MATHS(TYPE, name)(TYPE x) { return NAMED(narrowed)(wide_##name(x)); }
#define OF_TWO(name, second) MATHS(TYPE, name)(TYPE x, second y) { return NAMED(narrowed)(wide_##name(x, y)); }
OF_ONE(exp2m1)
OF_ONE(exp10m1)
OF_ONE(log2p1)
OF_ONE(log10p1)
OF_ONE(acospi)
OF_ONE(asinpi)
OF_ONE(atanpi)
OF_ONE(cospi)
OF_ONE(sinpi)
OF_ONE(tanpi)
OF_ONE(rsqrt)
OF_TWO(atan2pi, TYPE)
OF_TWO(powr, TYPE)
OF_TWO(pown, long long)
OF_TWO(rootn, long long)
OF_TWO(compoundn, long long)

#undef TYPE
#undef NAMED
#undef DIGITS
#undef SIGN_PLACE
