/* Polyfills for listing folders. */
#include "polyfill.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stddef.h>
#include <sys/stat.h>

static int stat_or_link(const char *path, struct stat *status) { return stat(path, status) ? lstat(path, status) : 0; }
static void *open_folder(const char *path) { return opendir(path); }
static struct dirent *read_folder(void *folder) { return readdir(folder); }
static void close_folder(void *folder) { closedir(folder); }

static int ends_in_slash(const char *text) { return *text && text[strlen(text) - 1] == '/'; }

/* Whether a pattern ends in a part with a wildcard and then a slash. Every glibc ignores a slash after a plain name. */
static int asks_for_folders(const char *pattern) {
  const char *end = pattern + strlen(pattern);
  while (end > pattern && end[-1] == '/') end--;
  if (!*end) return 0;
  for (; end > pattern && end[-1] != '/'; end--)
    if (strchr("*?[", end[-1])) return 1;
  return 0;
}

/* Removes the matches that are no folders, from the index `first` on. glob has put a slash after each folder. */
static void keep_only_folders(glob_t *found, size_t first) {
  char **paths = found->gl_pathv + found->gl_offs;
  size_t kept = first;
  for (size_t at = first; at < found->gl_pathc; at++) {
    if (ends_in_slash(paths[at])) paths[kept++] = paths[at];
    else free(paths[at]);
  }
  paths[kept] = NULL;
  found->gl_pathc = kept;
}

/* Before glibc 2.19, a pattern that asks for folders matches plain files too. */
static int glob_folders(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
  size_t first = flags & GLOB_APPEND ? found->gl_pathc : 0;
  int outcome = glob(pattern, flags & ~GLOB_NOCHECK, on_error, found);
  if (outcome == 0) {
    keep_only_folders(found, first);
    if (found->gl_pathc > first) return 0;
    outcome = GLOB_NOMATCH;
    /* The caller frees nothing after a failure. */
    if (!(flags & GLOB_APPEND)) {
      globfree(found);
      found->gl_pathv = NULL;
    }
  }
  if (outcome != GLOB_NOMATCH || !(flags & GLOB_NOCHECK)) return outcome;
  /* With GLOB_NOCHECK, a pattern that matches nothing is its own result. */
  if (!(flags & GLOB_APPEND)) globfree(found);
  size_t count = found->gl_offs + first;
  char **paths = realloc(flags & GLOB_APPEND ? found->gl_pathv : NULL, (count + 2) * sizeof *paths);
  if (!paths) return GLOB_NOSPACE;
  memset(paths, 0, found->gl_offs * sizeof *paths);
  found->gl_pathv = paths;
  paths[count] = strdup(pattern);
  paths[count + 1] = NULL;
  found->gl_pathc = first + !!paths[count];
  return paths[count] ? 0 : GLOB_NOSPACE;
}

/* From glibc 2.27 a link that leads nowhere matches too. The old glob does the same if it is given a `stat` that
   falls back to the link itself, and it takes that function only together with the functions for folders. */
POLYFILL(int, glob)(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
  if (!pattern || !found) return glob(pattern, flags, on_error, found);
  int has_own_functions = flags & GLOB_ALTDIRFUNC;
  if (!has_own_functions) {
    found->gl_opendir = open_folder;
    found->gl_readdir = read_folder;
    found->gl_closedir = close_folder;
    found->gl_stat = stat_or_link;
    found->gl_lstat = lstat;
  }
  int outcome = (asks_for_folders(pattern) ? glob_folders : glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
  if (!has_own_functions) found->gl_flags &= ~GLOB_ALTDIRFUNC;
  return outcome;
}
ALIAS(glob64, glob);

/* Reads the wanted entries into a list that grows. Returns an error number, or 0. */
static int read_entries(DIR *folder, int (*is_wanted)(const struct dirent *), struct dirent ***list, size_t *count) {
  for (size_t room = 0;;) {
    errno = 0;
    struct dirent *entry = readdir(folder);
    if (!entry) return errno;
    if (is_wanted && !is_wanted(entry)) continue;
    if (*count == room) {
      room = 2 * room + 16;
      struct dirent **longer = realloc(*list, room * sizeof *longer);
      if (!longer) return ENOMEM;
      *list = longer;
    }
    struct dirent *copy = malloc(entry->d_reclen);
    if (!copy) return ENOMEM;
    (*list)[(*count)++] = memcpy(copy, entry, entry->d_reclen);
  }
}

POLYFILL(int, scandirat)(int parent, const char *path, struct dirent ***result, int (*is_wanted)(const struct dirent *),
                         int (*compare)(const void *, const void *)) {
  int callers_errno = errno;
  int file = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (file < 0) return -1;
  DIR *folder = fdopendir(file);
  if (!folder) {
    close(file);
    return -1;
  }
  struct dirent **list = NULL;
  size_t count = 0;
  int error = read_entries(folder, is_wanted, &list, &count);
  closedir(folder);
  if (error) {
    while (count) free(list[--count]);
    free(list);
    return fail_with(error);
  }
  if (compare && count) qsort(list, count, sizeof *list, compare);
  *result = list;
  errno = callers_errno;
  return count;
}
ALIAS(scandirat64, scandirat);
