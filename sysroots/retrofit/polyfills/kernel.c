/* System calls that glibc wrapped later. Where the kernel lacks one it fails with ENOSYS, as glibc's own does. */
#include "polyfill.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#define PLAIN(name, number) \
  POLYFILL(long, name)(long a, long b, long c, long d, long e, long f) { return syscall(number, a, b, c, d, e, f); }

PLAIN(prlimit, CALL(302, 261))
ALSO(prlimit64, prlimit);
PLAIN(syncfs, CALL(306, 267))
PLAIN(sendmmsg, CALL(307, 269))
PLAIN(setns, CALL(308, 268))
PLAIN(getcpu, CALL(309, 168))
PLAIN(process_vm_readv, CALL(310, 270))
PLAIN(process_vm_writev, CALL(311, 271))
PLAIN(memfd_create, CALL(319, 279))
PLAIN(copy_file_range, CALL(326, 285))
PLAIN(pidfd_send_signal, 424)
PLAIN(pidfd_open, 434)
PLAIN(close_range, 436)
PLAIN(gettid, SYS_gettid)
PLAIN(tgkill, SYS_tgkill)
PLAIN(getdents64, SYS_getdents64)

POLYFILL(int, epoll_pwait2)(int poller, void *events, int room, const struct timespec *timeout, const void *blocked) {
  return syscall(441, poller, events, room, timeout, blocked, 8L);
}

POLYFILL(int, mlock2)(const void *start, size_t size, unsigned flags) {
  if (!flags) return mlock(start, size);
  int outcome = syscall(CALL(325, 284), start, size, flags);
  return outcome && errno == ENOSYS ? fail_with(EINVAL) : outcome;
}

/* Many callers give up if this fails, so on an old kernel it reads the device. */
POLYFILL(ssize_t, getrandom)(void *buffer, size_t size, unsigned flags) {
  ssize_t count = syscall(CALL(318, 278), buffer, size, flags);
  if (count >= 0 || errno != ENOSYS) return count;
  int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
  if (device < 0) return fail_with(ENOSYS);
  count = read(device, buffer, size);
  close(device);
  return count;
}

static int fill_randomly(char *buffer, size_t size) {
  while (size) {
    ssize_t count = retrofit_getrandom(buffer, size, 0);
    if (count == 0) return fail_with(EIO);
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) buffer += count, size -= count;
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
  /* Below this, some remainders would come once more often than others. */
  uint32_t number, lowest = -bound % bound;
  while ((number = retrofit_arc4random()) < lowest) {}
  return number % bound;
}

POLYFILL(int, timespec_get)(struct timespec *now, int base) {
  return base == 1 && clock_gettime(CLOCK_REALTIME, now) == 0;
}
