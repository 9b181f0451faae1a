/* Polyfills for the destructors of C++'s thread_local objects.

   A thread's objects are destroyed when the thread ends, and before any static object if it ends the program. An old
   glibc has no hook at the start of `exit`. So the objects are destroyed by the polyfill for `exit`, after `main` has
   returned, or else by a handler that is registered again after each static object, and so runs before it. */
#include "polyfill.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

typedef void Destroy(void *);
extern int __cxa_atexit(Destroy *, void *, void *);
/* A retrofitted file may also run on a newer glibc, whose own list keeps the order among all libraries. */
extern int __cxa_thread_atexit_impl(Destroy *, void *, void *) __attribute__((weak));

/* Each thread has a list of the destructors to run when it ends, with the latest first. */
struct destructor {
  Destroy *destroy;
  void *object;
  struct destructor *earlier;
};

static __thread struct destructor *latest;
/* This key exists only for its destructor, which glibc calls when a thread ends. */
static pthread_key_t thread_end;
/* Whether any thread has had a thread_local object. */
static int is_in_use;

/* A destructor may add more destructors, so each is taken off the list before it runs. */
void destroy_thread_locals(void) {
  while (latest) {
    struct destructor taken = *latest;
    free(latest);
    latest = taken.earlier;
    taken.destroy(taken.object);
  }
}

static void at_end(void *unused) {
  (void)unused;
  destroy_thread_locals();
}

static void create_key(void) {
  if (pthread_key_create(&thread_end, at_end)) abort();
}

/* The destructors of keys run in the order of the keys, and thread_local objects must go before them. So the key is
   made before the code of any file that needs this library can make one. */
__attribute__((constructor)) static void create_key_once(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!__cxa_thread_atexit_impl) pthread_once(&once, create_key);
}

struct search {
  uintptr_t address;
  const char *file;
};

/* A callback for dl_iterate_phdr. If the object holds the address, it notes the object's file and ends the walk. */
static int check_object(struct dl_phdr_info *object, size_t size, void *data) {
  struct search *search = data;
  (void)size;
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    uintptr_t offset = search->address - (object->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_LOAD && offset < segment->p_memsz) search->file = object->dlpi_name;
  }
  return search->file != NULL;
}

/* A destructor's code must outlive any dlclose. dlopen waits for the loader's lock, so the latest libraries that have
   been kept are remembered. */
static void keep_loaded(void *in_library) {
  enum { REMEMBERED = 61 };
  static void *kept[REMEMBERED];
  void **slot = &kept[(uintptr_t)in_library % REMEMBERED];
  if (__atomic_load_n(slot, __ATOMIC_RELAXED) == in_library) return;
  struct search search = {(uintptr_t)in_library, NULL};
  dl_iterate_phdr(check_object, &search);
  /* The program itself has an empty name. A failure must not be left for the program's next call of dlerror. */
  if (search.file && *search.file && !dlopen(search.file, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) dlerror();
  __atomic_store_n(slot, in_library, __ATOMIC_RELAXED);
}

/* The C++ runtime calls this for each thread_local object. `in_library` is an address in the library that has the object. */
POLYFILL(int, __cxa_thread_atexit_impl)(Destroy *destroy, void *object, void *in_library) {
  if (__cxa_thread_atexit_impl) return __cxa_thread_atexit_impl(destroy, object, in_library);
  struct destructor *added = malloc(sizeof *added);
  if (!added) abort();
  create_key_once();
  keep_loaded(in_library);
  /* The destructor of a key does not run for the thread that ends the program, which is mostly the main thread. */
  int is_first = !__atomic_exchange_n(&is_in_use, 1, __ATOMIC_RELAXED);
  if (is_first || syscall(SYS_gettid) == syscall(SYS_getpid)) __cxa_atexit(at_end, NULL, NULL);
  *added = (struct destructor){destroy, object, latest};
  latest = added;
  return pthread_setspecific(thread_end, added);
}
/* The target's own libstdc++ has this function, but keeps a list that has none of the properties above. */
ALIAS(__cxa_thread_atexit, __cxa_thread_atexit_impl);

POLYFILL(int, __cxa_atexit)(Destroy *destroy, void *object, void *in_library) {
  int outcome = __cxa_atexit(destroy, object, in_library);
  if (__atomic_load_n(&is_in_use, __ATOMIC_RELAXED)) __cxa_atexit(at_end, NULL, NULL);
  return outcome;
}

POLYFILL(void, exit)(int status) {
  destroy_thread_locals();
  exit(status);
}
