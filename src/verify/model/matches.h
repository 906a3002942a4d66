// The inside of forced.h: matches.c finds the matches, and paths.c walks along them.

#ifndef TESSERA_VERIFY_MODEL_MATCHES_H_
#define TESSERA_VERIFY_MODEL_MATCHES_H_

#include "src/verify/model/buckets.h"
#include "src/verify/model/forced.h"

// Actions are stored as one more than their number where 0 must stand for none.
typedef union {
  struct {
    uint32_t first;  // in `gifts`; its batch is empty unless its match is taken to be forced
    uint32_t end;
  };
  uint32_t taker[2];  // of a giver's two points: the WAIT whose batch holds that gift, or none
} tes_batch_t;

enum { TES_MAX_VISITS = 512 };  // of one walk

struct tes_forced_t {
  const tes_model_t* model;
  const tes_run_t* run;
  // By counter. A gift is the point at which it is whole. They come batch after batch, and within a
  // batch they rise.
  tes_buckets_t gifts;
  tes_buckets_t waits;     // by counter: those of both kinds that pass, rising
  bool* is_awaited_whole;  // by counter: each of its waits is an AWAIT for all its gifts
  tes_batch_t* matches;    // by action
  uint32_t* last_link;     // by action: its thread's last wait so far that has a gift of another's

  uint32_t* seen_in;  // by action: the last walk that came to it
  uint32_t walks;
  uint32_t most_visits;  // of a walk backwards; tests lower it, to reach the walk forwards
  int64_t steps_left;
};

#endif  // TESSERA_VERIFY_MODEL_MATCHES_H_
