// Searches copies of parts, to tell which may be dropped. Nothing is reported from here: a part
// with a fault stays in its trace, and is searched again with that.

#ifndef TESSERA_VERIFY_PARTS_SCREEN_H_
#define TESSERA_VERIFY_PARTS_SCREEN_H_

#include "src/verify/parts/copy.h"
#include "src/verify/verify.h"

typedef enum {
  // The search did not end; or lanes hand one another something through a buffer that outlives
  // them, which would look like a race without their synchronisation.
  TES_PART_MUST_STAY,
  TES_PART_FAULTY,
  TES_PART_ORDERLY,  // it may still read what is unwritten
} tes_part_verdict_t;

typedef struct {
  const tes_part_copy_t* copy;
  tes_part_verdict_t verdict;
  bool has_fault;         // also if it must stay
  bool* reads_unwritten;  // by site. The caller gives it, all false.
  tes_effort_t effort;
} tes_screening_t;

enum { TES_MAX_SCREENINGS = 2 };

// Each gets a thread, and an equal share of `max_bytes`. What comes of them does not depend on how
// many cores there are.
void tes_parts_screen(const tes_verify_options_t* options, int64_t max_bytes,
                      tes_screening_t* screenings, size_t count);

#endif  // TESSERA_VERIFY_PARTS_SCREEN_H_
