/* Polyfills for <uchar.h>. A wide character is a whole code point, so each function splits or joins the units of UTF-8
   or UTF-16 around mbrtowc or wcrtomb. Between calls, the units of an unfinished character wait in the caller's state. */
#include "polyfill.h"

#include <wchar.h>

/* glibc's conversions never set this bit of a state's count. It says that the state's value holds waiting units. */
#define HAS_WAITING_UNITS INT32_MIN
/* What the functions that read return for a unit that took no input. */
#define WAITING_UNIT ((size_t)-3)
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, FIRST_PAIR = 0x10000, LAST_CODE_POINT = 0x10ffff };
/* In UTF-8 each byte after the first is FOLLOWER plus six bits. */
enum { FOLLOWER = 0x80, FOLLOWER_BITS = 6, FOLLOWER_MASK = 0x3f };

static uint32_t take_waiting(mbstate_t *state) {
  if (!(state->__count & HAS_WAITING_UNITS)) return 0;
  uint32_t units = state->__value.__wch;
  state->__count &= ~HAS_WAITING_UNITS;
  state->__value.__wch = 0;
  return units;
}

static void keep_waiting(mbstate_t *state, uint32_t units) {
  if (!units) return;
  state->__count |= HAS_WAITING_UNITS;
  state->__value.__wch = units;
}

static int is_failure(size_t outcome) { return outcome >= (size_t)-2; }
static int is_surrogate(uint32_t unit, uint32_t kind) { return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS; }

POLYFILL(size_t, mbrtoc16)(uint16_t *unit, const char *text, size_t size, mbstate_t *state) {
  static mbstate_t own_state;
  if (!state) state = &own_state;
  wchar_t character = take_waiting(state);
  size_t outcome = character ? WAITING_UNIT : mbrtowc(&character, text, size, state);
  if (is_failure(outcome)) return outcome;
  if (character >= FIRST_PAIR) {
    keep_waiting(state, LOW_SURROGATE + character % (1 << SURROGATE_BITS));
    character = HIGH_SURROGATE + ((character - FIRST_PAIR) >> SURROGATE_BITS);
  }
  if (unit && text) *unit = character;
  return outcome;
}

POLYFILL(size_t, c16rtomb)(char *text, uint16_t unit, mbstate_t *state) {
  static mbstate_t own_state;
  if (!state) state = &own_state;
  uint32_t high = take_waiting(state);
  if (!text) return wcrtomb(NULL, 0, state);
  if (!high && is_surrogate(unit, HIGH_SURROGATE)) {
    keep_waiting(state, unit);
    return 0;
  }
  if (!high != !is_surrogate(unit, LOW_SURROGATE)) return fail_with(EILSEQ);
  return wcrtomb(text, high ? FIRST_PAIR + ((high - HIGH_SURROGATE) << SURROGATE_BITS) + (unit - LOW_SURROGATE) : unit, state);
}

/* A character's bytes in UTF-8, with the first in the lowest place. */
static uint32_t in_utf8(uint32_t character) {
  if (character < 0x80) return character;
  int followers = character < 0x800 ? 1 : character < FIRST_PAIR ? 2 : 3;
  uint32_t bytes = 0;
  for (int count = 0; count < followers; count++, character >>= FOLLOWER_BITS)
    bytes = bytes << 8 | FOLLOWER | (character & FOLLOWER_MASK);
  /* The first byte begins with as many ones as the character has bytes. */
  return bytes << 8 | (uint8_t)(0xff80 >> followers) | character;
}

POLYFILL(size_t, mbrtoc8)(uint8_t *unit, const char *text, size_t size, mbstate_t *state) {
  static mbstate_t own_state;
  if (!state) state = &own_state;
  uint32_t bytes = take_waiting(state);
  size_t outcome = WAITING_UNIT;
  if (!bytes) {
    wchar_t character = 0;
    outcome = mbrtowc(&character, text, size, state);
    if (is_failure(outcome)) return outcome;
    if (character > LAST_CODE_POINT) return fail_with(EILSEQ);
    bytes = in_utf8(character);
  }
  keep_waiting(state, bytes >> 8);
  if (unit && text) *unit = bytes;
  return outcome;
}

POLYFILL(size_t, c8rtomb)(char *text, uint8_t unit, mbstate_t *state) {
  static mbstate_t own_state;
  if (!state) state = &own_state;
  uint32_t bytes = take_waiting(state);
  if (!text) return wcrtomb(NULL, 0, state);
  if (!bytes && unit < FOLLOWER) return wcrtomb(text, unit, state);
  int count = 0;
  while (count < 3 && bytes >> 8 * count) count++;
  bytes |= (uint32_t)unit << 8 * count++;
  uint8_t first = bytes;
  if (first < 0xc2 || first > 0xf4 || (count > 1 && (unit & ~FOLLOWER_MASK) != FOLLOWER)) return fail_with(EILSEQ);
  int length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  /* The bytes that are still to come count as zeros, which is enough to tell a bad character from its second byte on. */
  uint32_t character = first & 0x7f >> length;
  for (int at = 1; at < length; at++) character = character << FOLLOWER_BITS | (bytes >> 8 * at & FOLLOWER_MASK);
  int is_overlong = (uint8_t)in_utf8(character) != first;
  int is_no_character = character > LAST_CODE_POINT || is_surrogate(character, HIGH_SURROGATE) || is_surrogate(character, LOW_SURROGATE);
  if (count > 1 && (is_overlong || is_no_character)) return fail_with(EILSEQ);
  if (count == length) return wcrtomb(text, character, state);
  keep_waiting(state, bytes);
  return 0;
}
