/* Polyfills for system calls that glibc wrapped only later, and for the functions that give random bytes.
   If the running kernel lacks a call, its polyfill fails with ENOSYS, as a new glibc's function does. */
#include "polyfill.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

/* A polyfill that only makes the call. It hands on six registers, and the kernel ignores those that the call does
   not use. A call with a single number has that number on both architectures. */
#define SYSTEM_CALL(name, number) \
  POLYFILL(long, name)(long a, long b, long c, long d, long e, long f) { return syscall(number, a, b, c, d, e, f); }

SYSTEM_CALL(prlimit, CALL_NUMBER(302, 261))
ALIAS(prlimit64, prlimit);
SYSTEM_CALL(syncfs, CALL_NUMBER(306, 267))
SYSTEM_CALL(sendmmsg, CALL_NUMBER(307, 269))
SYSTEM_CALL(setns, CALL_NUMBER(308, 268))
SYSTEM_CALL(getcpu, CALL_NUMBER(309, 168))
SYSTEM_CALL(process_vm_readv, CALL_NUMBER(310, 270))
SYSTEM_CALL(process_vm_writev, CALL_NUMBER(311, 271))
SYSTEM_CALL(memfd_create, CALL_NUMBER(319, 279))
SYSTEM_CALL(copy_file_range, CALL_NUMBER(326, 285))
SYSTEM_CALL(pidfd_send_signal, 424)
SYSTEM_CALL(pidfd_open, 434)
SYSTEM_CALL(close_range, 436)
SYSTEM_CALL(gettid, SYS_gettid)
SYSTEM_CALL(tgkill, SYS_tgkill)
SYSTEM_CALL(getdents64, SYS_getdents64)

/* The call's last argument is the size of the kernel's set of signals. */
POLYFILL(int, epoll_pwait2)(int poller, void *events, int room, const struct timespec *timeout, const void *blocked) {
  return syscall(441, poller, events, room, timeout, blocked, 8L);
}

/* Like glibc, this reports flags that the kernel cannot serve as invalid. */
POLYFILL(int, mlock2)(const void *start, size_t size, unsigned flags) {
  if (!flags) return mlock(start, size);
  int outcome = syscall(CALL_NUMBER(325, 284), start, size, flags);
  return outcome && errno == ENOSYS ? fail_with(EINVAL) : outcome;
}

/* Many callers give up if getrandom fails, so on a kernel that lacks the call this reads /dev/urandom. */
POLYFILL(ssize_t, getrandom)(void *buffer, size_t size, unsigned flags) {
  ssize_t count = syscall(CALL_NUMBER(318, 278), buffer, size, flags);
  if (count >= 0 || errno != ENOSYS) return count;
  int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
  if (device < 0) return fail_with(ENOSYS);
  count = read(device, buffer, size);
  close(device);
  return count;
}

/* Fills the whole buffer, although one read may give fewer bytes or be interrupted. Returns 0 or -1. */
static int fill_randomly(char *buffer, size_t size) {
  while (size) {
    ssize_t count = retrofit_getrandom(buffer, size, 0);
    if (count == 0) return fail_with(EIO);
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) {
      buffer += count;
      size -= count;
    }
  }
  return 0;
}

POLYFILL(int, getentropy)(void *buffer, size_t size) { return size > 256 ? fail_with(EIO) : fill_randomly(buffer, size); }

POLYFILL(void, arc4random_buf)(void *buffer, size_t size) {
  if (fill_randomly(buffer, size)) abort();
}

POLYFILL(uint32_t, arc4random)(void) {
  uint32_t number;
  retrofit_arc4random_buf(&number, sizeof number);
  return number;
}

POLYFILL(uint32_t, arc4random_uniform)(uint32_t bound) {
  if (bound < 2) return 0;
  /* `lowest` is 2^32 modulo the bound. Without the numbers below it, every remainder is equally likely. */
  uint32_t number, lowest = -bound % bound;
  while ((number = retrofit_arc4random()) < lowest) {}
  return number % bound;
}

/* The only base is TIME_UTC, which is 1. The function returns the base, or 0 for a failure. */
POLYFILL(int, timespec_get)(struct timespec *now, int base) {
  return base == 1 && clock_gettime(CLOCK_REALTIME, now) == 0;
}
