// src/base is what every other folder may use: memory, containers, text, messages, files,
// processes, and arrays with their number formats. It knows nothing of kernels, and needs only
// libc, apart from json.h. Its headers can be included one by one. These conventions hold for all
// of them, and for the code that is built on them:
//
// - Failure. A function that can fail returns a tes_status_t, and leaves the reason in the
//   tes_diag_t that it was given (diag.h). It never prints or exits. Results come through
//   parameters named out_.
// - Ownership. A result lives in the arena that was passed in, or in that of the diagnostics, until
//   that arena is destroyed (arena.h). Nothing in an arena is freed by itself.
// - Starting values. A zeroed vector or map is empty, and so is a zeroed text or tes_diag_t once it
//   is given an arena. None needs to be destroyed.
// - Threads. There is no global state and no lock. An arena, and all in it, belongs to one thread.
// - Costs. Allocation, a push and a look-up take constant time, amortised. What has grown leaves
//   its old copies in the arena, so it takes up to twice its capacity. Work that makes much garbage
//   creates an arena of its own, and destroys it.
//
// This header has the status, and a few macros that everything uses.

#ifndef TESSERA_BASE_STATUS_H_
#define TESSERA_BASE_STATUS_H_

// The values are the command line's exit statuses.
typedef enum {
  TES_OK = 0,
  TES_FINDING = 1,       // the kernel is wrong
  TES_INVALID = 2,       // bad input, bad usage, or a failure of the environment
  TES_INCONCLUSIVE = 3,  // something was not modelled, or a budget ran out
} tes_status_t;

// Returns from the calling function unless `expression` is TES_OK.
#define TES_TRY(expression)                              \
  do {                                                   \
    tes_status_t tes_try_status = (expression);          \
    if (tes_try_status != TES_OK) return tes_try_status; \
  } while (0)

// TES_MIN and TES_MAX evaluate one of their arguments twice.
#define TES_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TES_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TES_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TES_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#endif  // TESSERA_BASE_STATUS_H_
