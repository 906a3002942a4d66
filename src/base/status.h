// How an operation ended. The message that goes with a failure is in a tes_diag_t.

#ifndef TESSERA_BASE_STATUS_H_
#define TESSERA_BASE_STATUS_H_

// The values are the command line's exit statuses.
typedef enum {
  TES_OK = 0,
  TES_FINDING = 1,       // the kernel is wrong
  TES_INVALID = 2,       // bad input, bad usage, or a failure of the environment
  TES_INCONCLUSIVE = 3,  // something was not modelled, or a budget ran out
} tes_status_t;

#define TES_TRY(expression)                              \
  do {                                                   \
    tes_status_t tes_try_status = (expression);          \
    if (tes_try_status != TES_OK) return tes_try_status; \
  } while (0)

#define TES_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TES_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TES_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TES_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#endif  // TESSERA_BASE_STATUS_H_
