/* Polyfills for system calls that glibc wrapped only later, and for the functions that give random bytes.
   If the running kernel lacks a call, its polyfill fails with ENOSYS, as a new glibc's function does. */
#include "polyfill.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

/* A polyfill that only makes the call. It hands on six registers, and the kernel ignores those that the call does
   not use. A call with a single number has that number on both architectures. */
#define SYSTEM_CALL(name, number) \
  POLYFILL(long, name)(long a, long b, long c, long d, long e, long f) { return syscall(number, a, b, c, d, e, f); }

SYSTEM_CALL(fanotify_init, CALL_NUMBER(300, 262))
SYSTEM_CALL(fanotify_mark, CALL_NUMBER(301, 263))
SYSTEM_CALL(prlimit, CALL_NUMBER(302, 261))
ALIAS(prlimit64, prlimit);
SYSTEM_CALL(name_to_handle_at, CALL_NUMBER(303, 264))
SYSTEM_CALL(open_by_handle_at, CALL_NUMBER(304, 265))
SYSTEM_CALL(clock_adjtime, CALL_NUMBER(305, 266))
SYSTEM_CALL(syncfs, CALL_NUMBER(306, 267))
SYSTEM_CALL(sendmmsg, CALL_NUMBER(307, 269))
SYSTEM_CALL(setns, CALL_NUMBER(308, 268))
SYSTEM_CALL(getcpu, CALL_NUMBER(309, 168))
SYSTEM_CALL(process_vm_readv, CALL_NUMBER(310, 270))
SYSTEM_CALL(process_vm_writev, CALL_NUMBER(311, 271))
SYSTEM_CALL(sched_setattr, CALL_NUMBER(314, 274))
SYSTEM_CALL(sched_getattr, CALL_NUMBER(315, 275))
SYSTEM_CALL(memfd_create, CALL_NUMBER(319, 279))
SYSTEM_CALL(execveat, CALL_NUMBER(322, 281))
SYSTEM_CALL(copy_file_range, CALL_NUMBER(326, 285))
SYSTEM_CALL(pidfd_send_signal, 424)
SYSTEM_CALL(open_tree, 428)
SYSTEM_CALL(move_mount, 429)
SYSTEM_CALL(fsopen, 430)
SYSTEM_CALL(fsconfig, 431)
SYSTEM_CALL(fsmount, 432)
SYSTEM_CALL(fspick, 433)
SYSTEM_CALL(pidfd_open, 434)
SYSTEM_CALL(close_range, 436)
SYSTEM_CALL(openat2, 437)
SYSTEM_CALL(pidfd_getfd, 438)
SYSTEM_CALL(process_madvise, 440)
SYSTEM_CALL(mount_setattr, 442)
SYSTEM_CALL(process_mrelease, 448)
SYSTEM_CALL(mseal, 462)
SYSTEM_CALL(gettid, SYS_gettid)
SYSTEM_CALL(tgkill, SYS_tgkill)
SYSTEM_CALL(getdents64, SYS_getdents64)

/* Before glibc 2.25 the process's id is cached, and the cache is wrong in a child that the clone call has made. */
POLYFILL(pid_t, getpid)(void) { return syscall(SYS_getpid); }

/* The kernel shows the id in /proc: -1 once the process has ended, and 0 for a process of another namespace. */
POLYFILL(pid_t, pidfd_getpid)(int process) {
  static const char field[] = "\nPid:";
  char path[48], text[512];
  snprintf(path, sizeof path, "/proc/self/fdinfo/%d", process);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return fail_with(EBADF);
  ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  text[size < 0 ? 0 : size] = 0;
  const char *found = strstr(text, field);
  if (!found) return fail_with(EBADF);
  pid_t id = atoi(found + strlen(field));
  return id > 0 ? id : fail_with(id == 0 ? EREMOTE : ESRCH);
}

/* The key -1 stands for no key, which needs no new kernel. */
POLYFILL(int, pkey_mprotect)(void *start, size_t size, int protection, int key) {
  return key == -1 ? mprotect(start, size, protection) : syscall(CALL_NUMBER(329, 288), start, size, protection, key);
}

#ifdef __x86_64__
SYSTEM_CALL(pkey_alloc, 330)
SYSTEM_CALL(pkey_free, 331)

/* One register holds two bits of rights for each key. Old assemblers lack the instructions RDPKRU and WRPKRU. */
enum { KEYS = 16, RIGHTS = 3 };

static unsigned rights_of_all_keys(void) {
  unsigned rights;
  __asm__ volatile(".byte 0x0f, 0x01, 0xee" : "=a"(rights) : "c"(0) : "rdx");
  return rights;
}

POLYFILL(int, pkey_get)(unsigned key) { return key < KEYS ? (int)(rights_of_all_keys() >> 2 * key & RIGHTS) : fail_with(EINVAL); }

POLYFILL(int, pkey_set)(unsigned key, unsigned rights) {
  if (key >= KEYS || rights > RIGHTS) return fail_with(EINVAL);
  unsigned others = rights_of_all_keys() & ~((unsigned)RIGHTS << 2 * key);
  __asm__ volatile(".byte 0x0f, 0x01, 0xef" : : "a"(others | rights << 2 * key), "c"(0), "d"(0) : "memory");
  return 0;
}
#else
/* aarch64 has keys only from Linux 6.12, and a program that gets no key goes without. */
POLYFILL(int, pkey_alloc)(void) { return fail_with(ENOSYS); }
ALIAS(pkey_free, pkey_alloc);
ALIAS(pkey_get, pkey_alloc);
ALIAS(pkey_set, pkey_alloc);
#endif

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
