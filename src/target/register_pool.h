// Hopper's pool of registers, from which setmaxnreg takes and to which it gives.
//
// A warpgroup that asks for more waits until others of its block have given that many up. Which of
// several gets served first is open, so every order is searched for one that ends in a deadlock.

#ifndef TESSERA_TARGET_REGISTER_POOL_H_
#define TESSERA_TARGET_REGISTER_POOL_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TES_MAX_REGISTER_CHANGES = 64, TES_MAX_POOL_STATES = 1 << 16 };

// One setmaxnreg of one warpgroup.
typedef struct {
  int block;
  int change;       // in registers a thread; a request if it is positive
  uint64_t before;  // the requests that are granted before this can be reached, a bit for each
} tes_register_change_t;

typedef struct {
  bool is_unfinished;  // the search has met its limit of states
  int starved;         // a request that may wait for ever; or -1
  int giver;           // a change that would help it, but comes too late; or -1
  int spare;           // in its block then
  int asked;           // by all that are waiting there
} tes_starvation_t;

tes_starvation_t tes_register_pool_search(const tes_register_change_t* changes, int count);

#endif  // TESSERA_TARGET_REGISTER_POOL_H_
