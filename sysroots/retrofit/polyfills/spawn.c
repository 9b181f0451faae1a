/* Polyfills for posix_spawn and its family. An old posix_spawn reports success for a program that cannot be started,
   knows fewer actions and flags, and on el6 hands a file with no #! line to the shell.

   glibc's list of actions is private, so these polyfills keep a list of their own, in the padding of glibc's object.
   They keep glibc's list too, because a file that has not been retrofitted may add to the same object or spawn with it. */
#include "polyfill.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

enum { SETSID_FLAG = 0x80, SETCGROUP_FLAG = 0x100, ALL_FLAGS = 0x1ff };
enum { PIDFD_OPEN_CALL = 434, KERNEL_SIGNALS = 64, KERNEL_SET_BYTES = KERNEL_SIGNALS / 8, CANNOT_START = 127 };

struct action {
  enum { CLOSE, DUPLICATE, OPEN, CHDIR, FCHDIR, CLOSE_FROM, SET_FOREGROUND } kind;
  int file, new_file, flags;
  mode_t mode;
  struct action *next;
  char path[];
};

struct __attribute__((may_alias)) own_list {
  struct action *first, *last;
  int count;
};

static struct own_list *list_in(const posix_spawn_file_actions_t *actions) { return (struct own_list *)actions->__pad; }

/* An action that glibc does not know is entered as the opening of an empty path, so that glibc's own posix_spawn
   fails instead of leaving it out. Opening is also glibc's check of the file descriptor. */
static int add_to_glibcs_list(posix_spawn_file_actions_t *actions, const struct action *action) {
  switch (action->kind) {
    case CLOSE: return posix_spawn_file_actions_addclose(actions, action->file);
    case DUPLICATE: return posix_spawn_file_actions_adddup2(actions, action->file, action->new_file);
    case OPEN: return posix_spawn_file_actions_addopen(actions, action->file, action->path, action->flags, action->mode);
    case FCHDIR: return posix_spawn_file_actions_addopen(actions, 0, "", O_RDONLY, 0);
    default: return posix_spawn_file_actions_addopen(actions, action->file, "", O_RDONLY, 0);
  }
}

static int add(posix_spawn_file_actions_t *actions, struct action action, const char *path) {
  struct action *added = malloc(sizeof *added + strlen(path) + 1);
  if (!added) return ENOMEM;
  *added = action;
  strcpy(added->path, path);
  int error = add_to_glibcs_list(actions, added);
  if (error) {
    free(added);
    return error;
  }
  struct own_list *list = list_in(actions);
  *(list->last ? &list->last->next : &list->first) = added;
  list->last = added;
  list->count++;
  return 0;
}

POLYFILL(int, posix_spawn_file_actions_addclose)(posix_spawn_file_actions_t *actions, int file) {
  return add(actions, (struct action){.kind = CLOSE, .file = file}, "");
}
POLYFILL(int, posix_spawn_file_actions_adddup2)(posix_spawn_file_actions_t *actions, int file, int new_file) {
  return add(actions, (struct action){.kind = DUPLICATE, .file = file, .new_file = new_file}, "");
}
POLYFILL(int, posix_spawn_file_actions_addopen)(posix_spawn_file_actions_t *actions, int file, const char *path, int flags,
                                                mode_t mode) {
  return add(actions, (struct action){.kind = OPEN, .file = file, .flags = flags, .mode = mode}, path);
}
POLYFILL(int, posix_spawn_file_actions_addchdir_np)(posix_spawn_file_actions_t *actions, const char *path) {
  return add(actions, (struct action){.kind = CHDIR}, path);
}
POLYFILL(int, posix_spawn_file_actions_addfchdir_np)(posix_spawn_file_actions_t *actions, int folder) {
  return add(actions, (struct action){.kind = FCHDIR, .file = folder}, "");
}
POLYFILL(int, posix_spawn_file_actions_addclosefrom_np)(posix_spawn_file_actions_t *actions, int lowest) {
  return add(actions, (struct action){.kind = CLOSE_FROM, .file = lowest}, "");
}
POLYFILL(int, posix_spawn_file_actions_addtcsetpgrp_np)(posix_spawn_file_actions_t *actions, int terminal) {
  return add(actions, (struct action){.kind = SET_FOREGROUND, .file = terminal}, "");
}

POLYFILL(int, posix_spawn_file_actions_destroy)(posix_spawn_file_actions_t *actions) {
  struct own_list *list = list_in(actions);
  for (struct action *action = list->first, *next; action; action = next) {
    next = action->next;
    free(action);
  }
  *list = (struct own_list){0};
  return posix_spawn_file_actions_destroy(actions);
}

POLYFILL(int, posix_spawnattr_setflags)(posix_spawnattr_t *attributes, short flags) {
  if (flags & ~ALL_FLAGS) return EINVAL;
  attributes->__flags = flags;
  return 0;
}

/* glibc 2.39 keeps the control group in what was the padding, directly after the policy. */
static int *cgroup_in(const posix_spawnattr_t *attributes) { return (int *)((char *)&attributes->__policy + sizeof(int)); }

POLYFILL(int, posix_spawnattr_setcgroup_np)(posix_spawnattr_t *attributes, int cgroup) {
  *cgroup_in(attributes) = cgroup;
  return 0;
}
POLYFILL(int, posix_spawnattr_getcgroup_np)(const posix_spawnattr_t *attributes, int *cgroup) {
  *cgroup = *cgroup_in(attributes);
  return 0;
}

/* All that the child needs. The child shares the parent's memory until it has started the program. */
struct launch {
  const char *program;
  /* The folders in which to look for the program, or null if `program` is its path. */
  const char *search_path;
  const struct action *actions;
  const posix_spawnattr_t *attributes;
  char *const *arguments, *const *environment;
  sigset_t callers_blocked;
  /* The child's reason for giving up. */
  volatile int error;
};

/* The functions from here to `run_child` run in the child. They call the kernel directly, because glibc's functions
   may act on the parent's other threads, or on a request to cancel the parent's thread. Each returns -1 for a failure. */

/* A handler of the parent's must never run in the child, where it would change the parent's memory. */
static void reset_signals(const posix_spawnattr_t *attributes) {
  struct kernel_action { void (*handler)(int); unsigned long rest[3]; } present, by_default = {SIG_DFL, {0}};
  for (int signal = 1; signal <= KERNEL_SIGNALS; signal++) {
    int is_asked_for = attributes->__flags & POSIX_SPAWN_SETSIGDEF && sigismember(&attributes->__sd, signal) == 1;
    if (syscall(SYS_rt_sigaction, signal, NULL, &present, KERNEL_SET_BYTES) || present.handler == SIG_DFL) continue;
    if (is_asked_for || present.handler != SIG_IGN) syscall(SYS_rt_sigaction, signal, &by_default, NULL, KERNEL_SET_BYTES);
  }
}

/* In a control group's list of processes, 0 stands for the writer. */
static int join_cgroup(int cgroup) {
  int list = syscall(SYS_openat, cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC);
  if (list < 0) return errno == ENOENT || errno == ENOTDIR ? fail_with(EBADF) : -1;
  return syscall(SYS_write, list, "0", 1) == 1 ? syscall(SYS_close, list) : -1;
}

static int apply_attributes(const posix_spawnattr_t *attributes) {
  short flags = attributes->__flags;
  if (flags & SETCGROUP_FLAG && join_cgroup(*cgroup_in(attributes))) return -1;
  if (flags & POSIX_SPAWN_SETSCHEDULER) {
    if (syscall(SYS_sched_setscheduler, 0, attributes->__policy, &attributes->__sp)) return -1;
  } else if (flags & POSIX_SPAWN_SETSCHEDPARAM) {
    if (syscall(SYS_sched_setparam, 0, &attributes->__sp)) return -1;
  }
  if (flags & SETSID_FLAG && syscall(SYS_setsid) < 0) return -1;
  if (flags & POSIX_SPAWN_SETPGROUP && syscall(SYS_setpgid, 0, attributes->__pgrp)) return -1;
  if (flags & POSIX_SPAWN_RESETIDS) {
    if (syscall(SYS_setresuid, -1, getuid(), -1) || syscall(SYS_setresgid, -1, getgid(), -1)) return -1;
  }
  return 0;
}

static int open_as(const struct action *action) {
  syscall(SYS_close, action->file);
  int opened = syscall(SYS_openat, AT_FDCWD, action->path, action->flags, action->mode);
  if (opened < 0) return -1;
  if (opened == action->file) return 0;
  return syscall(SYS_dup3, opened, action->file, 0) < 0 ? -1 : syscall(SYS_close, opened);
}

static int apply_action(const struct action *action) {
  pid_t group;
  switch (action->kind) {
    case CLOSE:
      /* It is no error to close a file that is not open. */
      syscall(SYS_close, action->file);
      return 0;
    case DUPLICATE:
      /* Duplicating a file onto itself asks to keep it open in the new program. */
      if (action->file == action->new_file) return syscall(SYS_fcntl, action->file, F_SETFD, 0);
      return syscall(SYS_dup3, action->file, action->new_file, 0) < 0 ? -1 : 0;
    case OPEN: return open_as(action);
    case CHDIR: return syscall(SYS_chdir, action->path);
    case FCHDIR: return syscall(SYS_fchdir, action->file);
    case CLOSE_FROM:
      close_all_from(action->file);
      return 0;
    case SET_FOREGROUND:
      group = syscall(SYS_getpgid, 0);
      return syscall(SYS_ioctl, action->file, TIOCSPGRP, &group);
  }
  return fail_with(EINVAL);
}

static int start_from_search_path(const struct launch *launch) {
  char path[PATH_MAX + NAME_MAX + 2];
  size_t name_length = strlen(launch->program);
  int was_denied = 0;
  if (name_length > NAME_MAX) return fail_with(ENAMETOOLONG);
  errno = ENOENT;
  for (const char *folder = launch->search_path, *end;; folder = end + 1) {
    end = strchrnul(folder, ':');
    if (end - folder < PATH_MAX) {
      char *name = mempcpy(path, folder, end - folder);
      /* An empty entry stands for the working folder. */
      if (end > folder) *name++ = '/';
      memcpy(name, launch->program, name_length + 1);
      syscall(SYS_execve, path, launch->arguments, launch->environment);
      was_denied |= errno == EACCES;
      int is_not_here = errno == ENOENT || errno == ENOTDIR || errno == ESTALE || errno == ENODEV || errno == ETIMEDOUT;
      if (!is_not_here && errno != EACCES) return -1;
    }
    if (!*end) return was_denied ? fail_with(EACCES) : -1;
  }
}

/* Returns only if it fails. It is not inlined, so that its variables lie beyond the frame that the parent returns to. */
__attribute__((noinline)) static int run_child(const struct launch *launch) {
  const posix_spawnattr_t *attributes = launch->attributes;
  reset_signals(attributes);
  if (apply_attributes(attributes)) return -1;
  for (const struct action *action = launch->actions; action; action = action->next)
    if (apply_action(action)) return -1;
  const sigset_t *blocked = attributes->__flags & POSIX_SPAWN_SETSIGMASK ? &attributes->__ss : &launch->callers_blocked;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, blocked, NULL, KERNEL_SET_BYTES);
  if (launch->search_path) return start_from_search_path(launch);
  return syscall(SYS_execve, launch->program, launch->arguments, launch->environment);
}

/* An old glibc's `clone` overwrites the thread's cached ids in the shared memory, so vfork has to serve. */
__attribute__((noinline)) static pid_t start_child(struct launch *launch) {
  pid_t child = vfork();
  if (child == 0) {
    run_child(launch);
    launch->error = errno;
    syscall(SYS_exit_group, CANNOT_START);
  }
  return child;
}

/* With `as_pidfd`, the result is a file descriptor for the child instead of its id. Returns an error number, or 0. */
static int launch_and_report(struct launch *launch, int *result, int as_pidfd) {
  /* sigfillset would leave out the two signals that glibc uses itself. */
  const uint64_t all_signals = UINT64_MAX;
  int callers_errno = errno;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &launch->callers_blocked, KERNEL_SET_BYTES);
  pid_t child = start_child(launch);
  int error = child < 0 ? errno : launch->error;
  int handle = child;
  if (!error && as_pidfd && (handle = syscall(PIDFD_OPEN_CALL, child, 0)) < 0) {
    error = errno;
    if (error != ESRCH) kill(child, SIGKILL);
  }
  if (error && child > 0) syscall(SYS_wait4, child, NULL, 0, NULL);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &launch->callers_blocked, NULL, KERNEL_SET_BYTES);
  if (!error && result) *result = handle;
  errno = error ? error : callers_errno;
  return error;
}

static int kernel_has_pidfd(void) { return syscall(PIDFD_OPEN_CALL, -1, 0) < 0 && errno == EINVAL; }

enum { SEARCHES = 1, GIVES_PIDFD = 2 };

static int spawn(int manner, int *result, const char *program, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) {
  static const posix_spawnattr_t no_attributes;
  /* If another file has added an action directly, only glibc can read the whole list. */
  int has_foreign_action = actions && list_in(actions)->count != actions->__used;
  if (manner & GIVES_PIDFD && (has_foreign_action || !kernel_has_pidfd())) return ENOSYS;
  if (has_foreign_action)
    return (manner & SEARCHES ? posix_spawnp : posix_spawn)(result, program, actions, attributes, arguments, environment);
  struct launch launch = {.program = program, .actions = actions ? list_in(actions)->first : NULL,
                          .attributes = attributes ? attributes : &no_attributes, .arguments = arguments,
                          .environment = environment};
  if (manner & SEARCHES && *program && !strchr(program, '/')) launch.search_path = getenv("PATH") ?: "/bin:/usr/bin";
  return launch_and_report(&launch, result, manner & GIVES_PIDFD);
}

#define SPAWN(name, manner)                                                                                   \
  POLYFILL(int, name)(int *result, const char *program, const posix_spawn_file_actions_t *actions,            \
                      const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) { \
    return spawn(manner, result, program, actions, attributes, arguments, environment);                       \
  }

SPAWN(posix_spawn, 0)
SPAWN(posix_spawnp, SEARCHES)
SPAWN(pidfd_spawn, GIVES_PIDFD)
SPAWN(pidfd_spawnp, SEARCHES | GIVES_PIDFD)
