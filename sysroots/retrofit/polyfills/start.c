/* Polyfills for starting a program, and for finding what the kernel and the loader have put into the process. */
#include "polyfill.h"

#include <link.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

typedef int Main(int, char **, char **);
typedef void Constructor(int, char **, char **);
extern int __libc_start_main(Main *, int, char **, Constructor *, void (*)(void), void (*)(void), void *);
extern uintptr_t *__libc_stack_end;

/* A new glibc sets this variable while the process has one thread. Zero is always safe: it says that there may be more. */
EXPORTED char retrofit___libc_single_threaded = 0;

/* A size of zero says that glibc has registered no restartable sequences, and the other two then mean nothing. */
EXPORTED const unsigned retrofit___rseq_size = 0, retrofit___rseq_flags = 0;
EXPORTED const long retrofit___rseq_offset = 0;

/* A callback for dl_iterate_phdr that copies the first object, which is the program, and ends the walk. */
static int take_first(struct dl_phdr_info *object, size_t size, void *first) {
  memcpy(first, object, size < sizeof *object ? size : sizeof *object);
  return 1;
}

/* Runs the constructors that the program's dynamic section names, in the order in which a new glibc runs them. */
static void run_constructors(int count, char **arguments, char **environment) {
  struct dl_phdr_info program;
  dl_iterate_phdr(take_first, &program);
  ElfW(Addr) init = 0, init_array = 0, init_array_bytes = 0;
  for (const ElfW(Phdr) *segment = program.dlpi_phdr; segment < program.dlpi_phdr + program.dlpi_phnum; segment++) {
    if (segment->p_type != PT_DYNAMIC) continue;
    for (const ElfW(Dyn) *entry = (void *)(program.dlpi_addr + segment->p_vaddr); entry->d_tag != DT_NULL; entry++) {
      if (entry->d_tag == DT_INIT) init = entry->d_un.d_ptr;
      if (entry->d_tag == DT_INIT_ARRAY) init_array = entry->d_un.d_ptr;
      if (entry->d_tag == DT_INIT_ARRAYSZ) init_array_bytes = entry->d_un.d_val;
    }
  }
  if (init) ((Constructor *)(program.dlpi_addr + init))(count, arguments, environment);
  Constructor **constructors = (void *)(program.dlpi_addr + init_array);
  for (size_t at = 0; at < init_array_bytes / sizeof *constructors; at++) constructors[at](count, arguments, environment);
}

static Main *programs_main;

/* Returning from main ends the program as `exit` does, so the main thread's thread_local objects go first. */
static int run_main(int count, char **arguments, char **environment) {
  int status = programs_main(count, arguments, environment);
  destroy_thread_locals();
  return status;
}

/* A program for glibc 2.34 or later passes no `init`, and leaves its constructors to glibc. An old glibc runs only `init`. */
POLYFILL(int, __libc_start_main)(Main *main, int count, char **arguments, Constructor *init, void (*fini)(void),
                                 void (*loader_fini)(void), void *stack_end) {
  programs_main = main;
  return __libc_start_main(run_main, count, arguments, init ? init : run_constructors, fini, loader_fini, stack_end);
}

/* Reads the kernel's auxiliary vector from the first stack. That stack holds the number of arguments, the arguments,
   a null, the environment, a null, and then the vector's pairs. unsetenv may have left several nulls before the vector. */
POLYFILL(unsigned long, getauxval)(unsigned long type) {
  uintptr_t *word = __libc_stack_end + __libc_stack_end[0] + 2;
  while (*word) word++;
  while (!*word) word++;
  for (; word[0] != AT_NULL; word += 2)
    if (word[0] == type) return word[1];
  errno = ENOENT;
  return 0;
}
ALIAS(__getauxval, getauxval);

/* glibc's own function still works after a program has written its title over the first stack. el6 lacks it. */
extern unsigned long getauxval(unsigned long) __attribute__((weak));

/* The room that the kernel needs to deliver a signal, which grows with the processor's registers. */
static long smallest_signal_stack(void) {
  enum { MINSIGSTKSZ_ENTRY = 51 };
  long size = (getauxval ? getauxval : retrofit_getauxval)(MINSIGSTKSZ_ENTRY);
#ifdef __x86_64__
  /* An old kernel does not tell. It saves the registers as XSAVE does, and needs less than REST_OF_FRAME besides. */
  enum { XSAVE_LEAF = 13, REST_OF_FRAME = 1024, FLOOR = 2048 };
  if (!size && __get_cpuid_max(0, NULL) >= XSAVE_LEAF) {
    unsigned features, saved_bytes, most_bytes, more_features;
    __cpuid_count(XSAVE_LEAF, 0, features, saved_bytes, most_bytes, more_features);
    size = saved_bytes + REST_OF_FRAME;
  }
#else
  enum { FLOOR = 5120 };
#endif
  return size > FLOOR ? size : FLOOR;
}

/* From glibc 2.34, the macros MINSIGSTKSZ and SIGSTKSZ are calls of sysconf, with names that an old glibc refuses. */
POLYFILL(long, sysconf)(int name) {
  enum { MINSIGSTKSZ_NAME = 249, SIGSTKSZ_NAME = 250, FRAMES_IN_USUAL_STACK = 4 };
  if (name != MINSIGSTKSZ_NAME && name != SIGSTKSZ_NAME) return sysconf(name);
  int callers_errno = errno;
  long smallest = smallest_signal_stack();
  errno = callers_errno;
  return name == MINSIGSTKSZ_NAME ? smallest : FRAMES_IN_USUAL_STACK * smallest;
}
ALIAS(__sysconf, sysconf);

/* The start of struct dl_find_object. */
struct found_object {
  unsigned long long flags;
  char *start, *end;
  struct link_map *map;
  void *unwind_table;
};

struct search {
  char *address;
  struct found_object *result;
};

/* A callback for dl_iterate_phdr. If the object holds the address, it fills in the result and ends the walk. */
static int check_object(struct dl_phdr_info *object, size_t size, void *data) {
  struct search *search = data;
  struct found_object found = {.start = (char *)UINTPTR_MAX};
  char *dynamic = NULL;
  (void)size;
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    char *start = (char *)(object->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_GNU_EH_FRAME) found.unwind_table = start;
    if (segment->p_type == PT_DYNAMIC) dynamic = start;
    if (segment->p_type != PT_LOAD) continue;
    if (start < found.start) found.start = start;
    if (start + segment->p_memsz > found.end) found.end = start + segment->p_memsz;
  }
  if (search->address < found.start || search->address >= found.end) return 0;
  /* The loader's record of the object is the one that has the same dynamic section. */
  for (found.map = _r_debug.r_map; found.map && (char *)found.map->l_ld != dynamic;) found.map = found.map->l_next;
  *search->result = found;
  return 1;
}

/* Finds the loaded object that holds an address. A new libgcc calls this to unwind an exception. */
POLYFILL(int, _dl_find_object)(void *address, struct found_object *result) {
  return dl_iterate_phdr(check_object, &(struct search){address, result}) ? 0 : -1;
}
