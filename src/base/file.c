// A file is written beside its place under another name, and renamed when it is whole. So a reader
// sees the old file or the new one, and a failure leaves no part of one behind.

#include "src/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/process.h"

#define MAPPED_BYTES (1 << 20)  // a smaller file is quicker to read than to map

static tes_status_t system_error(tes_diag_t* diag, const char* path, const char* action) {
  return tes_error(diag, TES_IN_FILE(path), "cannot %s: %s", action, strerror(errno));
}

static tes_status_t read_open_file(tes_diag_t* diag, const char* path, int descriptor,
                                   size_t max_size, bool may_map, tes_bytes_t* out_contents) {
  struct stat info;
  if (fstat(descriptor, &info) != 0) return system_error(diag, path, "read it");
  if (!S_ISREG(info.st_mode)) return tes_error(diag, TES_IN_FILE(path), "not a regular file");
  size_t size = (size_t)info.st_size;
  if (size > max_size) {
    return tes_error(diag, TES_IN_FILE(path), "the file has %s, over the file size limit of %s",
                     tes_format_bytes(diag->arena, info.st_size),
                     tes_format_bytes(diag->arena, (int64_t)max_size));
  }
  char* data =
      may_map && size >= MAPPED_BYTES ? tes_arena_map(diag->arena, descriptor, size) : NULL;
  size_t done = data ? size : 0;
  if (!data) data = tes_arena_try_alloc(diag->arena, size + 1);
  if (!data) return system_error(diag, path, "hold it in memory");
  while (done < size) {
    ssize_t count = read(descriptor, data + done, size - done);
    if (count < 0) return system_error(diag, path, "read it");
    if (count == 0) break;
    done += (size_t)count;
  }
  *out_contents = (tes_bytes_t){data, done};
  return TES_OK;
}

static tes_status_t read_file(tes_diag_t* diag, const char* path, size_t max_size, bool may_map,
                              tes_bytes_t* out_contents) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_error(diag, path, "open it");
  tes_status_t status = read_open_file(diag, path, descriptor, max_size, may_map, out_contents);
  close(descriptor);
  return status;
}

tes_status_t tes_file_read(tes_diag_t* diag, const char* path, size_t max_size,
                           tes_bytes_t* out_contents) {
  return read_file(diag, path, max_size, false, out_contents);
}

tes_status_t tes_file_map(tes_diag_t* diag, const char* path, size_t max_size,
                          tes_bytes_t* out_contents) {
  return read_file(diag, path, max_size, true, out_contents);
}

static bool put(FILE* file, const tes_bytes_t* bytes) {
  if (!bytes || !bytes->size) return true;
  if (bytes->data) return fwrite(bytes->data, 1, bytes->size, file) == bytes->size;
  return fflush(file) == 0 && ftruncate(fileno(file), ftello(file) + (off_t)bytes->size) == 0;
}

static bool write_directly(const char* path, const tes_bytes_t* contents, const tes_bytes_t* tail) {
  FILE* file = fopen(path, "wbe");
  if (!file) return false;
  bool written = put(file, contents) && put(file, tail);
  return fclose(file) == 0 && written;
}

static const char* partial_path(tes_arena_t* arena, const char* path) {
  return tes_format(arena, "%s/.%.200s.%d.partial", tes_path_directory(arena, path),
                    tes_path_base(path), (int)getpid());
}

bool tes_is_directory(const char* path) {
  struct stat info;
  return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

// Each file's name is its path. Signals wait meanwhile, so an interrupt leaves no partial file.
static tes_status_t write_then_rename(tes_diag_t* diag, const tes_file_t* files,
                                      const tes_bytes_t* tails, size_t count) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  tes_status_t status = TES_OK;
  for (size_t i = 0; i < count && status == TES_OK; i++) {
    const char* path = files[i].name;
    if (tes_is_directory(path)) {
      status = tes_error(diag, TES_IN_FILE(path), "cannot write it: it is a directory");
    } else if (!write_directly(partial_path(diag->arena, path), &files[i].contents,
                               tails ? &tails[i] : NULL)) {
      status = system_error(diag, path, "write it");
    }
  }
  for (size_t i = 0; i < count; i++) {
    const char* partial = partial_path(diag->arena, files[i].name);
    if (status == TES_OK && rename(partial, files[i].name) != 0) {
      status = system_error(diag, files[i].name, "write it");
    }
    if (status != TES_OK) unlink(partial);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status;
}

// What is written to where it is, since a rename would replace it: a device, a pipe, or one of the
// system's links to an open file, such as /dev/stdout.
static bool is_stream(const char* path) {
  struct stat info;
  if (lstat(path, &info) != 0) return false;
  bool is_systems = tes_starts_with(path, "/dev/") || tes_starts_with(path, "/proc/");
  if (S_ISLNK(info.st_mode) && is_systems) return true;
  return stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
}

tes_status_t tes_file_write(tes_diag_t* diag, const char* path, const void* data, size_t size) {
  tes_file_t file = {path, {data, size}};
  if (!is_stream(path)) return write_then_rename(diag, &file, NULL, 1);
  return write_directly(path, &file.contents, NULL) ? TES_OK : system_error(diag, path, "write it");
}

tes_status_t tes_file_discard(tes_diag_t* diag, const char* path) {
  if (!tes_file_exists(path) || is_stream(path) || tes_is_directory(path)) return TES_OK;
  // A file in a folder that cannot be changed may still be emptied.
  if (unlink(path) == 0 || truncate(path, 0) == 0) return TES_OK;
  return system_error(diag, path, "remove what an earlier run wrote");
}

tes_status_t tes_file_write_all(tes_diag_t* diag, const char* directory, const tes_files_t* files) {
  return tes_file_write_all_with_tails(diag, directory, files, NULL);
}

tes_status_t tes_file_write_all_with_tails(tes_diag_t* diag, const char* directory,
                                           const tes_files_t* files, const tes_bytes_t* tails) {
  TES_TRY(tes_directory_create(diag, directory));
  tes_file_t* placed = TES_NEW_ARRAY(diag->arena, tes_file_t, files->count);
  for (size_t i = 0; i < files->count; i++) {
    placed[i] = files->items[i];
    placed[i].name = tes_path_join(diag->arena, directory, placed[i].name);
    TES_TRY(tes_directory_create(diag, tes_path_directory(diag->arena, placed[i].name)));
  }
  return write_then_rename(diag, placed, tails, files->count);
}

bool tes_file_exists(const char* path) { return access(path, F_OK) == 0; }

bool tes_file_is_same(const char* path, const char* other) {
  struct stat a;
  struct stat b;
  return path && other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

tes_status_t tes_directory_create(tes_diag_t* diag, const char* path) {
  if (tes_is_directory(path)) return TES_OK;
  const char* parent = tes_path_directory(diag->arena, path);
  if (!tes_streq(parent, path)) TES_TRY(tes_directory_create(diag, parent));
  if (mkdir(path, 0777) == 0 || (errno == EEXIST && tes_is_directory(path))) return TES_OK;
  return system_error(diag, path, "create the directory");
}

tes_status_t tes_directory_list(tes_diag_t* diag, const char* path, tes_words_t* out_names) {
  *out_names = (tes_words_t){0};
  DIR* directory = opendir(path);
  if (!directory) return system_error(diag, path, "list it");
  for (const struct dirent* entry = readdir(directory); entry; entry = readdir(directory)) {
    if (tes_streq(entry->d_name, ".") || tes_streq(entry->d_name, "..")) continue;
    TES_PUSH(diag->arena, out_names, tes_arena_strdup(diag->arena, entry->d_name));
  }
  closedir(directory);
  return TES_OK;
}

tes_status_t tes_temporary_create(tes_diag_t* diag, tes_temporary_t* out_temporary) {
  const char* root = getenv("TMPDIR");
  root = tes_path_absolute(diag->arena, root && *root ? root : "/tmp");
  char* path = tes_format(diag->arena, "%s/tessera.XXXXXX", root);
  *out_temporary = (tes_temporary_t){path, tes_process_hold_interrupts()};
  if (mkdtemp(path)) return TES_OK;
  tes_status_t status = system_error(diag, root, "create a temporary directory here");
  tes_process_release_interrupts(&out_temporary->signals_before);
  return status;
}

static int remove_entry(const char* path, const struct stat* info, int type, struct FTW* walk) {
  (void)info, (void)type, (void)walk;
  (void)remove(path);
  return 0;
}

void tes_temporary_remove(const tes_temporary_t* temporary) {
  nftw(temporary->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
  tes_process_release_interrupts(&temporary->signals_before);
}

const char* tes_path_join(tes_arena_t* arena, const char* directory, const char* name) {
  if (name[0] == '/' || !*directory || tes_streq(directory, ".")) {
    return tes_arena_strdup(arena, name);
  }
  return tes_format(arena, "%s%s%s", directory, tes_ends_with(directory, "/") ? "" : "/", name);
}

const char* tes_path_directory(tes_arena_t* arena, const char* path) {
  const char* slash = strrchr(path, '/');
  if (!slash) return ".";
  return slash == path ? "/" : tes_arena_copy(arena, path, (size_t)(slash - path));
}

const char* tes_path_base(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char* tes_path_tail(const char* path, tes_words_t others) {
  const char* tail = tes_path_base(path);
  for (size_t i = 0; i < others.count; i++) {
    const char* other = others.items[i];
    while (tail > path && !tes_streq(other, path) &&
           (tes_streq(other, tail) || tes_ends_with(other, tail - 1))) {
      tail--;
      while (tail > path && tail[-1] != '/') tail--;
    }
  }
  return tail;
}

const char* tes_path_stem(tes_arena_t* arena, const char* path) {
  const char* base = tes_path_base(path);
  const char* dot = strrchr(base, '.');
  return tes_arena_copy(arena, base, dot && dot != base ? (size_t)(dot - base) : strlen(base));
}

const char* tes_path_absolute(tes_arena_t* arena, const char* path) {
  char* here = getcwd(NULL, 0);
  const char* absolute = tes_path_join(arena, here ? here : ".", path);
  free(here);
  return absolute;
}
