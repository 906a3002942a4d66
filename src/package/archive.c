// libarchive does the tar and zlib the gzip, as libarchive's own gzip reader skips the checksum.

#include "src/package/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW = MAX_WBITS + 16, ZLIB_MEMORY_LEVEL = 8, CHUNK_BYTES = 1 << 16 };

// A plain name is printable ASCII, and stays inside the folder that it is unpacked in.
static bool is_plain(const char* name) {
  for (const char* c = name; *c; ++c) {
    if (*c < ' ' || *c > '~' || *c == '\\') return false;
  }
  for (const char* part = name;; part += strcspn(part, "/") + 1) {
    size_t size = strcspn(part, "/");
    if (size <= 2 && strspn(part, ".") == size) return false;
    if (!part[size]) return true;
  }
}

static int compare_names(const void* a, const void* b) {
  return strcmp(((const tes_file_t*)a)->name, ((const tes_file_t*)b)->name);
}

static tes_status_t check_names(tes_diag_t* diag, tes_loc_t loc, const tes_files_t* files) {
  if (files->count == 0) return TES_OK;
  tes_file_t* sorted = tes_arena_copy(diag->arena, files->items, files->count * sizeof *sorted);
  qsort(sorted, files->count, sizeof *sorted, compare_names);
  for (size_t i = 0; i < files->count; ++i) {
    const char* name = sorted[i].name;
    if (!is_plain(name)) {
      return tes_error(diag, loc, "the archive's file '%s' must have a relative ASCII name", name);
    }
    if (i > 0 && tes_streq(name, sorted[i - 1].name)) {
      return tes_error(diag, loc, "the archive has two files named '%s'", name);
    }
  }
  return TES_OK;
}

static bool is_program(tes_bytes_t file) {
  // A cubin is an ELF file too, for another machine.
  enum { MACHINE_OFFSET = 18, X86_64 = 62 };
  if (file.size <= MACHINE_OFFSET) return false;
  return memcmp(file.data, "#!", 2) == 0 ||
         (memcmp(file.data, "\177ELF", 4) == 0 && file.data[MACHINE_OFFSET] == X86_64);
}

static la_ssize_t collect(struct archive* writer, void* text, const void* bytes, size_t size) {
  (void)writer;
  tes_text_append(text, bytes, size);
  return (la_ssize_t)size;
}

static bool write_entry(struct archive* writer, const tes_file_t* file) {
  tes_bytes_t contents = file->contents;
  struct archive_entry* entry = archive_entry_new();
  archive_entry_set_pathname(entry, file->name);
  archive_entry_set_filetype(entry, AE_IFREG);
  archive_entry_set_perm(entry, is_program(contents) ? 0755 : 0644);
  archive_entry_set_size(entry, (la_int64_t)contents.size);
  bool written = archive_write_header(writer, entry) == ARCHIVE_OK &&
                 archive_write_data(writer, contents.data, contents.size) == (ssize_t)contents.size;
  archive_entry_free(entry);
  return written;
}

static tes_status_t write_tar(tes_diag_t* diag, const tes_files_t* files, tes_text_t* tar) {
  struct archive* writer = archive_write_new();
  archive_write_set_format_pax_restricted(writer);
  bool written = archive_write_open2(writer, tar, NULL, collect, NULL, NULL) == ARCHIVE_OK;
  for (size_t i = 0; written && i < files->count; ++i) {
    written = write_entry(writer, &files->items[i]);
  }
  tes_status_t status = TES_OK;
  if (!written || archive_write_close(writer) != ARCHIVE_OK) {
    status =
        tes_error(diag, TES_NOWHERE, "cannot make the archive: %s", archive_error_string(writer));
  }
  archive_write_free(writer);
  return status;
}

// Runs `step`, zlib's inflate or deflate, to the end of the stream or of the size limit.
static int pump(z_stream* stream, int (*step)(z_stream*, int), int flush, tes_text_t* out) {
  int result = Z_OK;
  while (result == Z_OK && out->size <= TES_MAX_ARCHIVE_BYTES) {
    unsigned char chunk[CHUNK_BYTES];
    stream->next_out = chunk;
    stream->avail_out = sizeof chunk;
    result = step(stream, flush);
    tes_text_append(out, chunk, sizeof chunk - stream->avail_out);
  }
  return result;
}

static tes_status_t too_large(tes_diag_t* diag, tes_loc_t loc) {
  return tes_error(diag, loc, "the archive unpacks to more than the limit of %s",
                   tes_format_bytes(diag->arena, TES_MAX_ARCHIVE_BYTES));
}

tes_status_t tes_archive_encode(tes_diag_t* diag, const tes_files_t* files,
                                tes_bytes_t* out_archive) {
  TES_TRY(check_names(diag, TES_NOWHERE, files));
  tes_text_t tar = {.arena = diag->arena};
  TES_TRY(write_tar(diag, files, &tar));
  if (tar.size > TES_MAX_ARCHIVE_BYTES) return too_large(diag, TES_NOWHERE);

  tes_text_t packed = {.arena = diag->arena};
  z_stream stream = {.next_in = (const Bytef*)tar.data, .avail_in = (uInt)tar.size};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, ZLIB_MEMORY_LEVEL,
               Z_DEFAULT_STRATEGY);
  int result = pump(&stream, deflate, Z_FINISH, &packed);
  deflateEnd(&stream);
  if (result != Z_STREAM_END) return tes_error(diag, TES_NOWHERE, "cannot compress the archive");
  *out_archive = (tes_bytes_t){packed.data, packed.size};
  return TES_OK;
}

static tes_status_t unzip(tes_diag_t* diag, tes_loc_t loc, tes_bytes_t archive, tes_text_t* tar) {
  if (archive.size < 2 || memcmp(archive.data, "\037\213", 2) != 0) {
    return tes_error(diag, loc, "not a package: it is no .tar.gz archive");
  }
  z_stream stream = {.next_in = (const Bytef*)archive.data, .avail_in = (uInt)archive.size};
  inflateInit2(&stream, GZIP_WINDOW);
  int result = pump(&stream, inflate, Z_NO_FLUSH, tar);
  const char* fault = stream.msg ? stream.msg : "it ends too early";
  inflateEnd(&stream);
  if (tar->size > TES_MAX_ARCHIVE_BYTES) return too_large(diag, loc);
  if (result != Z_STREAM_END) return tes_error(diag, loc, "the package is damaged: %s", fault);
  if (stream.avail_in) {
    return tes_error(diag, loc, "the package is damaged: %u bytes follow its end", stream.avail_in);
  }
  return TES_OK;
}

static tes_status_t damaged(tes_diag_t* diag, tes_loc_t loc, struct archive* reader) {
  const char* reason = archive_error_string(reader);
  return tes_error(diag, loc, "the package is damaged: %s", reason ? reason : "a bad tar entry");
}

// `room` is what the remaining files may hold: a sparse file is far larger than its record.
static tes_status_t read_entries(tes_diag_t* diag, tes_loc_t loc, struct archive* reader,
                                 size_t room, tes_files_t* files) {
  struct archive_entry* entry;
  int result;
  while ((result = archive_read_next_header(reader, &entry)) == ARCHIVE_OK) {
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    const char* name = archive_entry_pathname(entry);
    size_t size = (size_t)archive_entry_size(entry);
    if (!name || size > room) return damaged(diag, loc, reader);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry)) {
      return tes_error(diag, loc, "the archive's '%s' is not a regular file", name);
    }
    room -= size;
    name = tes_arena_strdup(diag->arena, tes_starts_with(name, "./") ? name + 2 : name);
    char* data = tes_arena_alloc(diag->arena, size + 1);
    if (archive_read_data(reader, data, size) != (ssize_t)size) return damaged(diag, loc, reader);
    TES_PUSH(diag->arena, files, (tes_file_t){name, {data, size}});
  }
  return result == ARCHIVE_EOF ? TES_OK : damaged(diag, loc, reader);
}

tes_status_t tes_archive_decode(tes_diag_t* diag, const char* path, tes_bytes_t archive,
                                tes_files_t* out_files) {
  tes_loc_t loc = TES_IN_FILE(path);
  tes_text_t tar = {.arena = diag->arena};
  TES_TRY(unzip(diag, loc, archive, &tar));

  *out_files = (tes_files_t){0};
  struct archive* reader = archive_read_new();
  archive_read_support_format_tar(reader);
  tes_status_t status = archive_read_open_memory(reader, tar.data, tar.size) == ARCHIVE_OK
                            ? read_entries(diag, loc, reader, tar.size, out_files)
                            : damaged(diag, loc, reader);
  archive_read_free(reader);
  TES_TRY(status);
  return check_names(diag, loc, out_files);
}
