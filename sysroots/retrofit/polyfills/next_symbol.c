/* The polyfill of dlsym for a file that replaces calloc.

   Such a file asks dlsym(RTLD_NEXT) for the functions that it wraps. Before glibc 2.34, a thread's first dlsym calls
   calloc, so the two call each other without end. This polyfill therefore reads the symbol tables itself. The file may
   wrap any function, even strcmp, and has not found the real ones yet. So this code calls almost nothing. */
#include "polyfill.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>

#ifdef __x86_64__
#define RESOLVER_ARGUMENT 0
#else
#include <sys/auxv.h>
#define RESOLVER_ARGUMENT getauxval(AT_HWCAP)
#endif

/* The last of the objects that were loaded at the start. Later objects may be local, or be unloaded at any time. */
static const struct link_map *last_at_start;

__attribute__((constructor)) static void note_last_object(void) {
  for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) last_at_start = object;
}

/* Returns the rest of `text` after `prefix`, or null if `text` begins differently. */
static const char *after(const char *prefix, const char *text) {
  while (*prefix)
    if (*prefix++ != *text++) return NULL;
  return text;
}

static int dlsym_calls_calloc(void) {
  enum { FIRST_MINOR_WITHOUT_CALLOC = 34 };
  const char *digit = after("2.", gnu_get_libc_version());
  if (!digit) return 0;
  int minor = 0;
  for (; *digit >= '0' && *digit <= '9'; digit++) minor = 10 * minor + *digit - '0';
  return minor < FIRST_MINOR_WITHOUT_CALLOC;
}

static const struct link_map *object_at(const void *address) {
  Dl_info unused;
  void *object;
  return dladdr1(address, &unused, &object, RTLD_DL_LINKMAP) ? object : NULL;
}

/* Only an object that comes before libc can replace calloc, and such an object was loaded at the start. */
static int comes_before_libc(const struct link_map *object) {
  const struct link_map *earlier = object_at(gnu_get_libc_version());
  while (earlier && earlier != object) earlier = earlier->l_prev;
  return earlier != NULL;
}

struct tables {
  const ElfW(Sym) *symbols;
  const char *names;
  const ElfW(Half) *versions;
  const uint32_t *gnu_hash, *old_hash;
};

/* The loader has already turned these entries into addresses. */
static struct tables tables_of(const struct link_map *object) {
  struct tables tables = {0};
  for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++) {
    const void *address = (void *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_SYMTAB) tables.symbols = address;
    if (entry->d_tag == DT_STRTAB) tables.names = address;
    if (entry->d_tag == DT_VERSYM) tables.versions = address;
    if (entry->d_tag == DT_GNU_HASH) tables.gnu_hash = address;
    if (entry->d_tag == DT_HASH) tables.old_hash = address;
  }
  return tables;
}

/* Whether the symbol at `index` defines the default version of a name. */
static int defines(const struct tables *tables, uint32_t index, const char *name) {
  enum { HIDDEN_VERSION = 0x8000 };
  const ElfW(Sym) *symbol = &tables->symbols[index];
  if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL) return 0;
  if (tables->versions && tables->versions[index] & HIDDEN_VERSION) return 0;
  const char *rest = after(name, tables->names + symbol->st_name);
  return rest && !*rest;
}

/* The table has four words of header, a filter, the buckets and the chains. An odd word ends a chain. */
static const ElfW(Sym) *find_by_gnu_hash(const struct tables *tables, const char *name) {
  uint32_t bucket_count = tables->gnu_hash[0], first_hashed = tables->gnu_hash[1], filter_size = tables->gnu_hash[2];
  const uint32_t *buckets = tables->gnu_hash + 4 + filter_size * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
  const uint32_t *chains = buckets + bucket_count;
  uint32_t hash = 5381;
  for (const char *letter = name; *letter; letter++) hash = 33 * hash + (unsigned char)*letter;
  for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
    if (defines(tables, index, name)) return &tables->symbols[index];
    if (chains[index - first_hashed] & 1) break;
  }
  return NULL;
}

static const ElfW(Sym) *find_in(const struct link_map *object, const char *name) {
  /* The kernel's vDSO is in the loader's list, but dlsym does not search it. */
  if (!*object->l_name || after("linux-vdso.", object->l_name)) return NULL;
  struct tables tables = tables_of(object);
  if (tables.gnu_hash) return find_by_gnu_hash(&tables, name);
  uint32_t symbol_count = tables.old_hash ? tables.old_hash[1] : 0;
  for (uint32_t index = 0; index < symbol_count; index++)
    if (defines(&tables, index, name)) return &tables.symbols[index];
  return NULL;
}

struct answer {
  /* False if only glibc's dlsym can tell. */
  int is_known;
  void *address;
};

static struct answer answer_for(const struct link_map *object, const ElfW(Sym) *symbol) {
  int type = ELF64_ST_TYPE(symbol->st_info);
  if (type == STT_TLS || symbol->st_shndx == SHN_ABS || ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE)
    return (struct answer){0};
  void *address = (void *)(object->l_addr + symbol->st_value);
  if (type == STT_GNU_IFUNC) address = ((void *(*)(unsigned long))address)(RESOLVER_ARGUMENT);
  /* A dlsym that succeeds forgets any earlier error. */
  dlerror();
  return (struct answer){1, address};
}

/* This stays a function of its own, because its variables would keep the polyfill from ending in a jump. */
__attribute__((noinline)) static struct answer find_next(const void *caller, const char *name) {
  const struct link_map *object = dlsym_calls_calloc() ? object_at(caller) : NULL;
  if (!object || !comes_before_libc(object)) return (struct answer){0};
  while (object != last_at_start && object->l_next) {
    object = object->l_next;
    const ElfW(Sym) *symbol = find_in(object, name);
    if (symbol) return answer_for(object, symbol);
  }
  /* If dlopen has added objects, it has called calloc too. So the file's calloc is ready, and dlsym is safe. */
  return (struct answer){.is_known = !object->l_next};
}

/* dlsym judges by its return address who has called it. So the last call must be a jump, as -O2 makes it. */
POLYFILL(void *, dlsym)(void *handle, const char *name) {
  if (handle == RTLD_NEXT) {
    struct answer answer = find_next(__builtin_return_address(0), name);
    if (answer.is_known) return answer.address;
  }
  return dlsym(handle, name);
}
