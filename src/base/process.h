// Child processes. No shell is involved, and a child dies with its parent.

#ifndef TESSERA_BASE_PROCESS_H_
#define TESSERA_BASE_PROCESS_H_

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "src/base/diag.h"

typedef struct {
  const char* const* argv;         // ends with NULL; argv[0] is a path, or a name to find on PATH
  const char* const* environment;  // "NAME=value" additions, ending with NULL; or NULL
  const char* directory;           // where it runs and writes, or NULL for here
  int64_t scratch_bytes;           // that it writes there and removes again, so they must be free
  int64_t memory_limit;            // bytes of address space, or 0
  // Sees each line of output as it arrives, without its line end; may be NULL.
  void (*on_line)(void* context, const char* line);
  void* context;
} tes_command_t;

typedef struct {
  int exit_status;     // 128 + N if signal N ended it
  const char* output;  // stdout and stderr together, in the diagnostics' arena
} tes_process_result_t;

// Fails only if the child could not be started, or was given a directory and could not write there.
// Otherwise its exit status is the caller's to judge.
tes_status_t tes_process_run(tes_diag_t* diag, const tes_command_t* command,
                             tes_process_result_t* out_result);

// A child that stays, and is spoken to over a socket, which is its file descriptor 3.
typedef struct {
  int id;
  int socket;
  int log;  // collects its stdout and stderr
} tes_server_t;

tes_status_t tes_server_start(tes_diag_t* diag, const tes_command_t* command,
                              tes_server_t* out_server);

// Both move exactly `size` bytes, and are false if the child has gone.
bool tes_server_send(const tes_server_t* server, const void* data, size_t size);
bool tes_server_receive(const tes_server_t* server, void* data, size_t size);

// Ends the child, and returns what it printed.
const char* tes_server_stop(tes_arena_t* arena, const tes_server_t* server);

// Between these two, an interrupt only makes tes_process_run fail; it takes effect at the release.
sigset_t tes_process_hold_interrupts(void);
void tes_process_release_interrupts(const sigset_t* before);

// The first executable called `name` on PATH, or NULL.
const char* tes_process_find(tes_arena_t* arena, const char* name);

#endif  // TESSERA_BASE_PROCESS_H_
