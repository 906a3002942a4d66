// Files and paths. Results live in the diagnostics' arena.

#ifndef TESSERA_BASE_FILE_H_
#define TESSERA_BASE_FILE_H_

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "src/base/diag.h"

// Followed by a NUL that `size` does not count, when it comes from tes_file_read.
typedef struct {
  const char* data;
  size_t size;
} tes_bytes_t;

// An output that is held in memory until all of its siblings are ready.
typedef struct {
  const char* name;
  tes_bytes_t contents;
} tes_file_t;

typedef TES_VEC(tes_file_t) tes_files_t;

// Refuses anything but a regular file of at most `max_size` bytes.
tes_status_t tes_file_read(tes_diag_t* diag, const char* path, size_t max_size,
                           tes_bytes_t* out_contents);

// The same for a file of arrays, of which only the parts that are used take memory. See
// tes_arena_map for the price.
tes_status_t tes_file_map(tes_diag_t* diag, const char* path, size_t max_size,
                          tes_bytes_t* out_contents);

// The file appears whole or not at all.
tes_status_t tes_file_write(tes_diag_t* diag, const char* path, const void* data, size_t size);

// Creates `directory` if need be. No file is put in place until all have been written.
tes_status_t tes_file_write_all(tes_diag_t* diag, const char* directory, const tes_files_t* files);

// The same, with each file's contents followed by its entry in `tails`, to spare a copy of it.
// A tail without data is that many zeros, as a hole that takes no room on the disk.
tes_status_t tes_file_write_all_with_tails(tes_diag_t* diag, const char* directory,
                                           const tes_files_t* files, const tes_bytes_t* tails);

// Leaves nothing to read at `path`, where an output is about to go. A device or a pipe stays.
tes_status_t tes_file_discard(tes_diag_t* diag, const char* path);

bool tes_file_exists(const char* path);
bool tes_is_directory(const char* path);
bool tes_file_is_same(const char* path, const char* other);  // false if either is NULL or absent
tes_status_t tes_directory_create(tes_diag_t* diag, const char* path);  // with its parents

// The names of what is in a directory, but for "." and "..", in no order.
tes_status_t tes_directory_list(tes_diag_t* diag, const char* path, tes_words_t* out_names);

// A private directory under $TMPDIR. While it exists, an interrupt only makes tes_process_run fail,
// and takes effect at the removal; so the directory is never left behind.
typedef struct {
  const char* path;  // absolute
  sigset_t signals_before;
} tes_temporary_t;

tes_status_t tes_temporary_create(tes_diag_t* diag, tes_temporary_t* out_temporary);
void tes_temporary_remove(const tes_temporary_t* temporary);  // with its contents

const char* tes_path_join(tes_arena_t* arena, const char* directory, const char* name);
const char* tes_path_directory(tes_arena_t* arena, const char* path);  // "." if it has none
const char* tes_path_base(const char* path);
const char* tes_path_stem(tes_arena_t* arena, const char* path);  // the base up to its last dot
const char* tes_path_absolute(tes_arena_t* arena, const char* path);

// The base of `path`, with as many of its folders as tell it from each different one of `others`.
const char* tes_path_tail(const char* path, tes_words_t others);

#endif  // TESSERA_BASE_FILE_H_
