/* Polyfills for a terminal's speed. From glibc 2.42, B9600 is the number 9600 instead of a code, and any rate serves.
   These polyfills take and give rates. They store the codes too, which are all that an old glibc hands to the kernel. */
#include "polyfill.h"

#include <sys/ioctl.h>
#include <termios.h>

/* OTHER_RATE is the code that leaves the rate to the fields c_ispeed and c_ospeed. The flags hold the output's code,
   and INPUT_SHIFT bits higher the input's, which is 0 if the input is as fast as the output. */
enum { OTHER_RATE = CBAUDEX, INPUT_SHIFT = 16, LOW_CODES = 16, CODES = 2 * LOW_CODES };

/* The rate of each code, first without and then with the bit CBAUDEX. */
static const unsigned RATES[CODES] = {
    0, 50,    75,     110,    134,    150,    200,    300,    600,     1200,    1800,    2400,    4800,    9600,    19200,   38400,
    0, 57600, 115200, 230400, 460800, 500000, 576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};

static tcflag_t code_for(unsigned rate) {
  for (tcflag_t at = 0; at < CODES; at++)
    if (RATES[at] == rate) return at < LOW_CODES ? at : CBAUDEX | (at - LOW_CODES);
  return OTHER_RATE;
}

static unsigned rate_of(tcflag_t code, unsigned other_rate) {
  return code == OTHER_RATE ? other_rate : RATES[code % LOW_CODES + (code & CBAUDEX ? LOW_CODES : 0)];
}

static tcflag_t output_code(const struct termios *settings) { return settings->c_cflag & CBAUD; }
static tcflag_t input_code(const struct termios *settings) { return settings->c_cflag >> INPUT_SHIFT & CBAUD; }

POLYFILL(unsigned, cfgetospeed)(const struct termios *settings) { return rate_of(output_code(settings), settings->c_ospeed); }

POLYFILL(unsigned, cfgetispeed)(const struct termios *settings) {
  if (input_code(settings)) return rate_of(input_code(settings), settings->c_ispeed);
  /* tcgetattr never leaves the field at zero for a terminal that has a speed, so there the caller has set it to zero. */
  return settings->c_ispeed ? retrofit_cfgetospeed(settings) : 0;
}

POLYFILL(int, cfsetospeed)(struct termios *settings, unsigned rate) {
  settings->c_cflag = (settings->c_cflag & ~CBAUD) | code_for(rate);
  settings->c_ospeed = rate;
  return 0;
}

POLYFILL(int, cfsetispeed)(struct termios *settings, unsigned rate) {
  settings->c_cflag = (settings->c_cflag & ~(CBAUD << INPUT_SHIFT)) | code_for(rate) << INPUT_SHIFT;
  settings->c_ispeed = rate;
  return 0;
}

POLYFILL(int, cfsetspeed)(struct termios *settings, unsigned rate) {
  retrofit_cfsetispeed(settings, rate);
  return retrofit_cfsetospeed(settings, rate);
}

ALIAS(cfgetobaud, cfgetospeed);
ALIAS(cfgetibaud, cfgetispeed);
ALIAS(cfsetobaud, cfsetospeed);
ALIAS(cfsetibaud, cfsetispeed);
ALIAS(cfsetbaud, cfsetspeed);

/* The kernel's struct termios2, which has room for rates that have no code. */
struct kernel_settings {
  tcflag_t input, output, control, local;
  cc_t discipline, characters[19];
  unsigned input_rate, output_rate;
};

static int has_other_rate(const struct termios *settings) {
  return output_code(settings) == OTHER_RATE || input_code(settings) == OTHER_RATE;
}

POLYFILL(int, tcgetattr)(int terminal, struct termios *settings) {
  struct kernel_settings kernels;
  if (tcgetattr(terminal, settings)) return -1;
  if (has_other_rate(settings) && ioctl(terminal, _IOR('T', 0x2a, struct kernel_settings), &kernels) == 0) {
    settings->c_ispeed = kernels.input_rate;
    settings->c_ospeed = kernels.output_rate;
  }
  return 0;
}

POLYFILL(int, tcsetattr)(int terminal, int when, const struct termios *settings) {
  if (!has_other_rate(settings) || when < TCSANOW || when > TCSAFLUSH) return tcsetattr(terminal, when, settings);
  struct kernel_settings kernels = {settings->c_iflag, settings->c_oflag, settings->c_cflag, settings->c_lflag, settings->c_line,
                                    {0}, retrofit_cfgetispeed(settings), retrofit_cfgetospeed(settings)};
  memcpy(kernels.characters, settings->c_cc, sizeof kernels.characters);
  /* The three requests follow each other as TCSANOW, TCSADRAIN and TCSAFLUSH do. */
  return ioctl(terminal, _IOW('T', 0x2b + when, struct kernel_settings), &kernels);
}
