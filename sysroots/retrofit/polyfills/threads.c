/* Polyfills for threads: waiting by a clock that the caller names, and a thread's attributes.
   An old glibc waits only by a clock of its own choice, so each deadline is converted to that clock. */
#include "polyfill.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

enum { NANOSECONDS_PER_SECOND = 1000000000, ABOUT_A_YEAR = 1 << 25 };

static int is_valid(clockid_t clock, const struct timespec *deadline) {
  return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) &&
         deadline->tv_nsec >= 0 && deadline->tv_nsec < NANOSECONDS_PER_SECOND;
}

static int has_passed(clockid_t clock, const struct timespec *deadline) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec > deadline->tv_sec || (now.tv_sec == deadline->tv_sec && now.tv_nsec >= deadline->tv_nsec);
}

/* The same moment by another clock, but at most about a year ahead, so that nothing overflows.
   `now` is the present by the first clock, and `then` starts as the present by the second. */
static struct timespec convert(const struct timespec *deadline, clockid_t from, clockid_t to) {
  struct timespec now, then;
  if (from == to) return *deadline;
  clock_gettime(from, &now);
  clock_gettime(to, &then);
  if (deadline->tv_sec < now.tv_sec) return then;
  time_t seconds = deadline->tv_sec - now.tv_sec;
  /* One second is added here and taken off below, so that the sum is never negative. */
  long nanoseconds = then.tv_nsec + deadline->tv_nsec - now.tv_nsec + NANOSECONDS_PER_SECOND;
  then.tv_sec += (seconds < ABOUT_A_YEAR ? seconds : ABOUT_A_YEAR) + nanoseconds / NANOSECONDS_PER_SECOND - 1;
  then.tv_nsec = nanoseconds % NANOSECONDS_PER_SECOND;
  return then;
}

/* The clock by which a condition variable waits. No function tells it, and the bit that holds it differs between
   releases of glibc. But that bit is the only one that is set in a new condition variable with the monotonic clock. */
static clockid_t clock_of(const pthread_cond_t *condition) {
  pthread_condattr_t attributes;
  pthread_cond_t monotonic;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  memset(&monotonic, 0, sizeof monotonic);
  pthread_cond_init(&monotonic, &attributes);
  for (size_t at = 0; at < sizeof monotonic; at++) {
    char mark = monotonic.__size[at];
    if (mark && __atomic_load_n(&condition->__size[at], __ATOMIC_RELAXED) & mark) return CLOCK_MONOTONIC;
  }
  return CLOCK_REALTIME;
}

POLYFILL(int, pthread_cond_clockwait)(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                      const struct timespec *deadline) {
  if (!is_valid(clock, deadline)) return EINVAL;
  struct timespec converted = convert(deadline, clock, clock_of(condition));
  int outcome = pthread_cond_timedwait(condition, mutex, &converted);
  /* If the condition's clock has jumped ahead, the wait ends early. That counts as a spurious wake-up, which every
     caller must expect. */
  return outcome == ETIMEDOUT && !has_passed(clock, deadline) ? 0 : outcome;
}

/* Defines a polyfill that takes a lock through the old function `by_real_time`. If the real-time clock jumps ahead
   and ends the wait early, the polyfill waits again. */
#define BY_CLOCK(name, type, by_real_time)                                            \
  POLYFILL(int, name)(type *lock, clockid_t clock, const struct timespec *deadline) { \
    if (!is_valid(clock, deadline)) return EINVAL;                                    \
    for (;;) {                                                                        \
      struct timespec converted = convert(deadline, clock, CLOCK_REALTIME);           \
      int outcome = by_real_time(lock, &converted);                                   \
      if (outcome != ETIMEDOUT || has_passed(clock, deadline)) return outcome;        \
    }                                                                                 \
  }

BY_CLOCK(pthread_mutex_clocklock, pthread_mutex_t, pthread_mutex_timedlock)
BY_CLOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t, pthread_rwlock_timedrdlock)
BY_CLOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t, pthread_rwlock_timedwrlock)

POLYFILL(int, sem_clockwait)(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
  if (!is_valid(clock, deadline)) return fail_with(EINVAL);
  for (;;) {
    struct timespec converted = convert(deadline, clock, CLOCK_REALTIME);
    int outcome = sem_timedwait(semaphore, &converted);
    if (outcome == 0 || errno != ETIMEDOUT || has_passed(clock, deadline)) return outcome;
  }
}

/* With no deadline, this waits for as long as the thread runs. */
POLYFILL(int, pthread_clockjoin_np)(pthread_t thread, void **result, clockid_t clock, const struct timespec *deadline) {
  if (!deadline) return pthread_join(thread, result);
  if (!is_valid(clock, deadline)) return EINVAL;
  for (;;) {
    struct timespec converted = convert(deadline, clock, CLOCK_REALTIME);
    int outcome = pthread_timedjoin_np(thread, result, &converted);
    if (outcome != ETIMEDOUT || has_passed(clock, deadline)) return outcome;
  }
}

/* The kernel numbers a thread's clock after the thread: the complement of its id, and then three bits for the kind. */
POLYFILL(pid_t, pthread_gettid_np)(pthread_t thread) {
  clockid_t clock;
  return pthread_getcpuclockid(thread, &clock) ? -1 : ~(clock >> 3);
}

/* Before glibc 2.23, a set that names more processors than the kernel can have is refused. The kernel itself ignores
   the excess, so these two polyfills do too. */
POLYFILL(int, sched_setaffinity)(pid_t process, size_t size, const cpu_set_t *processors) {
  return syscall(SYS_sched_setaffinity, process, size, processors);
}

POLYFILL(int, pthread_setaffinity_np)(pthread_t thread, size_t size, const cpu_set_t *processors) {
  int callers_errno = errno;
  pid_t id = retrofit_pthread_gettid_np(thread);
  if (id < 0) return ESRCH;
  int error = retrofit_sched_setaffinity(id, size, processors) ? errno : 0;
  errno = callers_errno;
  return error;
}

/* From glibc 2.34 it is no error to signal a thread that has ended and has not been joined. */
POLYFILL(int, pthread_kill)(pthread_t thread, int signal) {
  int outcome = pthread_kill(thread, signal);
  return outcome == ESRCH ? 0 : outcome;
}

/* An old glibc's default attributes cannot be changed. So this succeeds only if `wanted` equals those defaults,
   and otherwise fails with ENOMEM, the one error that the manual page allows for valid attributes. */
POLYFILL(int, pthread_setattr_default_np)(const pthread_attr_t *wanted) {
  pthread_attr_t usual;
  /* In each pair, the first value is the default and the second is the wanted value. */
  size_t stack[2], guard[2];
  int detached[2], inherited[2];
  pthread_attr_init(&usual);
  for (int which = 0; which < 2; which++) {
    const pthread_attr_t *attributes = which ? wanted : &usual;
    pthread_attr_getstacksize(attributes, &stack[which]);
    pthread_attr_getguardsize(attributes, &guard[which]);
    pthread_attr_getdetachstate(attributes, &detached[which]);
    pthread_attr_getinheritsched(attributes, &inherited[which]);
  }
  pthread_attr_destroy(&usual);
  return stack[0] == stack[1] && guard[0] == guard[1] && detached[0] == detached[1] && inherited[0] == inherited[1]
             ? 0
             : ENOMEM;
}

/* New attributes hold zero for "the default size", which only the getter turns into a number. */
POLYFILL(int, pthread_getattr_default_np)(pthread_attr_t *defaults) {
  size_t stack;
  pthread_attr_init(defaults);
  pthread_attr_getstacksize(defaults, &stack);
  return pthread_attr_setstacksize(defaults, stack);
}
