/* Polyfills for C11's <threads.h>. glibc gives the types of that header the same layout as the types of pthreads,
   so each function calls its counterpart in pthreads and translates the result. */
#include "polyfill.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

/* The values of thrd_success, thrd_busy, thrd_error, thrd_nomem and thrd_timedout. */
enum { SUCCESS, BUSY, ERROR, NO_MEMORY, TIMED_OUT };

/* Translates an error number of pthreads. */
static int outcome(int error) {
  return !error              ? SUCCESS
         : error == EBUSY     ? BUSY
         : error == ENOMEM    ? NO_MEMORY
         : error == ETIMEDOUT ? TIMED_OUT
                              : ERROR;
}

/* A C11 thread's function returns an int, where pthreads expects a pointer. Both come back in the same register,
   and thrd_join reads only the int's part of the pointer. */
POLYFILL(int, thrd_create)(pthread_t *thread, void *(*start)(void *), void *argument) {
  return outcome(pthread_create(thread, NULL, start, argument));
}

POLYFILL(int, thrd_join)(pthread_t thread, int *result) {
  void *value;
  int error = pthread_join(thread, &value);
  if (!error && result) *result = (int)(intptr_t)value;
  return outcome(error);
}

/* C11 asks for -1 after a signal, and for another negative number after any other failure. */
POLYFILL(int, thrd_sleep)(const struct timespec *duration, struct timespec *rest) {
  return nanosleep(duration, rest) == 0 ? 0 : errno == EINTR ? -1 : -2;
}

POLYFILL(int, mtx_init)(pthread_mutex_t *mutex, int kind) {
  /* The value of mtx_recursive. */
  enum { RECURSIVE = 1 };
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, kind & RECURSIVE ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_DEFAULT);
  return outcome(pthread_mutex_init(mutex, &attributes));
}

POLYFILL(void, thrd_exit)(int result) { pthread_exit((void *)(intptr_t)result); }
POLYFILL(int, thrd_detach)(pthread_t thread) { return outcome(pthread_detach(thread)); }
POLYFILL(int, mtx_lock)(pthread_mutex_t *mutex) { return outcome(pthread_mutex_lock(mutex)); }
POLYFILL(int, mtx_trylock)(pthread_mutex_t *mutex) { return outcome(pthread_mutex_trylock(mutex)); }
POLYFILL(int, mtx_unlock)(pthread_mutex_t *mutex) { return outcome(pthread_mutex_unlock(mutex)); }
POLYFILL(int, mtx_timedlock)(pthread_mutex_t *mutex, const struct timespec *deadline) {
  return outcome(pthread_mutex_timedlock(mutex, deadline));
}
POLYFILL(int, cnd_init)(pthread_cond_t *condition) { return outcome(pthread_cond_init(condition, NULL)); }
POLYFILL(int, cnd_signal)(pthread_cond_t *condition) { return outcome(pthread_cond_signal(condition)); }
POLYFILL(int, cnd_broadcast)(pthread_cond_t *condition) { return outcome(pthread_cond_broadcast(condition)); }
POLYFILL(int, cnd_wait)(pthread_cond_t *condition, pthread_mutex_t *mutex) {
  return outcome(pthread_cond_wait(condition, mutex));
}
POLYFILL(int, cnd_timedwait)(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
  return outcome(pthread_cond_timedwait(condition, mutex, deadline));
}
POLYFILL(int, tss_create)(pthread_key_t *key, void (*destroy)(void *)) { return outcome(pthread_key_create(key, destroy)); }
POLYFILL(int, tss_set)(pthread_key_t key, void *value) { return outcome(pthread_setspecific(key, value)); }
