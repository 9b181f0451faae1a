/* Polyfills for files and file descriptors. */
#include "polyfill.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

/* Before glibc 2.33 these functions are not exported. The target's headers turn each call below into a call of
   __xstat or the like. On 64-bit systems, stat64 is the same as stat. */
POLYFILL(int, stat)(const char *path, struct stat *status) { return stat(path, status); }
POLYFILL(int, lstat)(const char *path, struct stat *status) { return lstat(path, status); }
POLYFILL(int, fstat)(int file, struct stat *status) { return fstat(file, status); }
POLYFILL(int, fstatat)(int folder, const char *path, struct stat *status, int flags) {
  return fstatat(folder, path, status, flags);
}
POLYFILL(int, mknod)(const char *path, mode_t mode, dev_t device) { return mknod(path, mode, device); }
POLYFILL(int, mknodat)(int folder, const char *path, mode_t mode, dev_t device) {
  return mknodat(folder, path, mode, device);
}
ALIAS(stat64, stat);
ALIAS(lstat64, lstat);
ALIAS(fstat64, fstat);
ALIAS(fstatat64, fstatat);

/* From glibc 2.39, the spare field after f_namemax is f_type, which holds the type that statfs gives. */
static int add_type(struct statvfs *result, const struct statfs *from_kernel) {
  unsigned type = from_kernel->f_type;
  memcpy((char *)result + offsetof(struct statvfs, f_namemax) + sizeof result->f_namemax, &type, sizeof type);
  return 0;
}

POLYFILL(int, statvfs)(const char *path, struct statvfs *result) {
  struct statfs from_kernel;
  return statvfs(path, result) || statfs(path, &from_kernel) ? -1 : add_type(result, &from_kernel);
}
POLYFILL(int, fstatvfs)(int file, struct statvfs *result) {
  struct statfs from_kernel;
  return fstatvfs(file, result) || fstatfs(file, &from_kernel) ? -1 : add_type(result, &from_kernel);
}
ALIAS(statvfs64, statvfs);
ALIAS(fstatvfs64, fstatvfs);

/* The layout of struct statx. */
struct extended_status {
  uint32_t mask, block_size;
  uint64_t attributes;
  uint32_t links, user, group;
  uint16_t mode;
  uint64_t inode, size, blocks, attributes_mask;
  struct { int64_t seconds; uint32_t nanoseconds; } accessed, born, changed, modified;
  uint32_t special_major, special_minor, major, minor;
  uint64_t spare[14];
};

/* On a kernel that lacks the call, this gives the basic fields from stat, as glibc does. */
POLYFILL(int, statx)(int folder, const char *path, int flags, unsigned mask, struct extended_status *result) {
  enum { BASIC_STATS = 0x7ff, NO_AUTOMOUNT_OR_SYNC_TYPE = 0x6800, EMPTY_PATH = 0x1000 };
  struct stat status;
  int outcome = syscall(CALL_NUMBER(332, 291), folder, path, flags, mask, result);
  if (outcome == 0 || errno != ENOSYS) return outcome;
  /* With an empty path, `folder` is the file itself. An old kernel refuses the flags that only statx knows. */
  if (flags & EMPTY_PATH && !*path && folder >= 0 ? fstat(folder, &status)
                                                  : fstatat(folder, path, &status, flags & ~NO_AUTOMOUNT_OR_SYNC_TYPE))
    return -1;
  *result = (struct extended_status){
      .mask = BASIC_STATS, .block_size = status.st_blksize, .links = status.st_nlink, .user = status.st_uid,
      .group = status.st_gid, .mode = status.st_mode, .inode = status.st_ino, .size = status.st_size,
      .blocks = status.st_blocks, .accessed = {status.st_atim.tv_sec, status.st_atim.tv_nsec},
      .changed = {status.st_ctim.tv_sec, status.st_ctim.tv_nsec},
      .modified = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, .special_major = major(status.st_rdev),
      .special_minor = minor(status.st_rdev), .major = major(status.st_dev), .minor = minor(status.st_dev)};
  return 0;
}

/* In the next three functions, a call with no flags needs no new kernel. Flags that the kernel cannot serve give the
   error that glibc gives. */
POLYFILL(int, renameat2)(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
  if (!flags) return renameat(from_folder, from, to_folder, to);
  int outcome = syscall(CALL_NUMBER(316, 276), from_folder, from, to_folder, to, flags);
  return outcome && errno == ENOSYS ? fail_with(EINVAL) : outcome;
}

POLYFILL(ssize_t, preadv2)(int file, const struct iovec *parts, int count, off_t offset, int flags) {
  if (!flags) return offset == -1 ? readv(file, parts, count) : preadv(file, parts, count, offset);
  ssize_t outcome = syscall(CALL_NUMBER(327, 286), file, parts, count, offset, 0L, flags);
  return outcome < 0 && errno == ENOSYS ? fail_with(ENOTSUP) : outcome;
}
POLYFILL(ssize_t, pwritev2)(int file, const struct iovec *parts, int count, off_t offset, int flags) {
  if (!flags) return offset == -1 ? writev(file, parts, count) : pwritev(file, parts, count, offset);
  ssize_t outcome = syscall(CALL_NUMBER(328, 287), file, parts, count, offset, 0L, flags);
  return outcome < 0 && errno == ENOSYS ? fail_with(ENOTSUP) : outcome;
}
ALIAS(preadv64v2, preadv2);
ALIAS(pwritev64v2, pwritev2);

void close_all_from(int lowest) {
  enum { CLOSE_RANGE_CALL = 436 };
  if (lowest < 0) lowest = 0;
  if (syscall(CLOSE_RANGE_CALL, lowest, ~0U, 0) == 0) return;
  /* Without close_range, /proc lists the open files. closefrom must be safe after fork, so nothing is allocated. */
  int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
  if (listing < 0) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    for (rlim_t file = lowest; file < limit.rlim_max; file++) close(file);
    return;
  }
  _Alignas(8) char entries[1024];
  for (long size; (size = syscall(SYS_getdents64, listing, entries, sizeof entries)) > 0;)
    for (struct dirent64 *entry = (void *)entries; (char *)entry < entries + size;
         entry = (void *)((char *)entry + entry->d_reclen)) {
      int file = atoi(entry->d_name);
      if (entry->d_name[0] != '.' && file >= lowest && file != listing) close(file);
    }
  close(listing);
}

POLYFILL(void, closefrom)(int lowest) { close_all_from(lowest); }

/* O_TMPFILE takes a mode, as O_CREAT does, but before glibc 2.22 that mode is not handed to the kernel. */
POLYFILL(int, openat)(int folder, const char *path, int flags, ...) {
  enum { TMPFILE_BIT = 020000000 };
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & (O_CREAT | TMPFILE_BIT) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return flags & TMPFILE_BIT ? syscall(SYS_openat, folder, path, flags, mode) : openat(folder, path, flags, mode);
}
ALIAS(openat64, openat);

/* Before glibc 2.32, AT_SYMLINK_NOFOLLOW always fails. Now it fails only for a link, which has no mode on Linux.
   The file is opened first and changed through /proc, so that nobody can put a link in its place meanwhile. */
POLYFILL(int, fchmodat)(int folder, const char *path, mode_t mode, int flags) {
  enum { PATH_ONLY = 010000000 };
  if (flags != AT_SYMLINK_NOFOLLOW) return fchmodat(folder, path, mode, flags);
  struct stat status;
  if (fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW)) return -1;
  if (S_ISLNK(status.st_mode)) return fail_with(EOPNOTSUPP);
  /* A kernel before 2.6.39 ignores O_PATH and opens the file for reading, which must not wait for a pipe's writer. */
  int file = openat(folder, path, PATH_ONLY | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0) return -1;
  char through_proc[32];
  snprintf(through_proc, sizeof through_proc, "/proc/self/fd/%d", file);
  int error = 0;
  if (stat(through_proc, &status) || S_ISLNK(status.st_mode)) error = EOPNOTSUPP;
  else if (chmod(through_proc, mode)) error = errno;
  close(file);
  return error ? fail_with(error) : 0;
}

POLYFILL(int, lchmod)(const char *path, mode_t mode) { return retrofit_fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW); }

/* FD_SET and its kin call this under _FORTIFY_SOURCE. It returns which word of an fd_set holds the descriptor. */
POLYFILL(long, __fdelt_chk)(long file) {
  if (file < 0 || file >= FD_SETSIZE) __chk_fail();
  return file / NFDBITS;
}
ALIAS(__fdelt_warn, __fdelt_chk);

/* poll under _FORTIFY_SOURCE. `room` is the real size of the array in bytes. */
POLYFILL(int, __poll_chk)(struct pollfd *files, nfds_t count, int timeout, size_t room) {
  if (room / sizeof *files < count) __chk_fail();
  return poll(files, count, timeout);
}

POLYFILL(int, __ppoll_chk)(struct pollfd *files, nfds_t count, const struct timespec *timeout, const sigset_t *blocked,
                           size_t room) {
  if (room / sizeof *files < count) __chk_fail();
  return ppoll(files, count, timeout, blocked);
}
