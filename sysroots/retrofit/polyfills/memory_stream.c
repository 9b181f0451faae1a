/* The polyfill for fmemopen as it is from glibc 2.22. The old function takes the mode "b" for something of its own,
   appends at the wrong place, seeks backwards from the end, and refuses an empty buffer. */
#include "polyfill.h"

#include <stdio.h>

struct stream {
  char *buffer;
  /* The buffer's room, how much of it the contents fill, and where the next read or write begins. */
  size_t room, length, position;
  int appends;
  /* The buffer, if the caller gave none. */
  char own_buffer[];
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static ssize_t read_stream(void *cookie, char *bytes, size_t count) {
  struct stream *stream = cookie;
  if (stream->position >= stream->length) return 0;
  count = smaller(count, stream->length - stream->position);
  memcpy(bytes, stream->buffer + stream->position, count);
  stream->position += count;
  return count;
}

/* Contents that grow get a zero after them, unless they end in one. In a full buffer that zero takes the last byte. */
static ssize_t write_stream(void *cookie, const char *bytes, size_t count) {
  struct stream *stream = cookie;
  size_t start = stream->appends ? stream->length : stream->position;
  int needs_zero = count == 0 || bytes[count - 1] != 0;
  if (count > stream->room - start && stream->position + needs_zero >= stream->room) {
    errno = ENOSPC;
    return 0;
  }
  count = smaller(count, stream->room - start);
  memcpy(stream->buffer + start, bytes, count);
  stream->position = start + count;
  if (stream->position <= stream->length) return count;
  stream->length = stream->position;
  if (needs_zero && stream->length < stream->room) stream->buffer[stream->length] = 0;
  else if (needs_zero && !stream->appends) stream->buffer[stream->room - 1] = 0;
  return count;
}

static int seek_stream(void *cookie, off64_t *offset, int whence) {
  struct stream *stream = cookie;
  size_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? stream->position : stream->length;
  /* A position before the start wraps round to one beyond the end. */
  size_t position = base + *offset;
  if (position > stream->room) return fail_with(EINVAL);
  *offset = stream->position = position;
  return 0;
}

static int close_stream(void *cookie) {
  free(cookie);
  return 0;
}

POLYFILL(FILE *, fmemopen)(void *buffer, size_t room, const char *mode) {
  size_t start = buffer ? (uintptr_t)buffer : sizeof(struct stream) + 1;
  if (room > SIZE_MAX - start) {
    errno = buffer ? EINVAL : ENOMEM;
    return NULL;
  }
  struct stream *stream = calloc(1, sizeof *stream + (buffer ? 0 : room + 1));
  if (!stream) return NULL;
  stream->buffer = buffer ? buffer : stream->own_buffer;
  stream->room = room;
  stream->appends = mode[0] == 'a';
  if (mode[0] == 'r') stream->length = room;
  if (mode[0] == 'w' && mode[1] == '+' && room) stream->buffer[0] = 0;
  if (stream->appends) stream->position = stream->length = strnlen(stream->buffer, room);
  FILE *file = fopencookie(stream, mode, (cookie_io_functions_t){read_stream, write_stream, seek_stream, close_stream});
  if (!file) free(stream);
  return file;
}
