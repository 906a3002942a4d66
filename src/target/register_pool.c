// A state of the search is the set of requests that have been granted.

#include "src/target/register_pool.h"

#include "src/base/map.h"

typedef uint64_t requests_t;

typedef struct {
  const tes_register_change_t* changes;
  int count;
  int blocks;
  requests_t all;
  tes_arena_t* arena;
  tes_map_t seen;
} search_t;

// One block, once some requests have been granted.
typedef struct {
  requests_t waiting;
  int spare;
  int asked;        // by those that are waiting
  int to_be_asked;  // by those and all that come later
} balance_t;

static requests_t only(int request) { return (requests_t)1 << request; }

static balance_t balance_of(const search_t* s, int block, requests_t granted) {
  balance_t balance = {0};
  for (int i = 0; i < s->count; i++) {
    const tes_register_change_t* each = &s->changes[i];
    bool is_reached = !(each->before & ~granted);
    if (each->block != block) continue;
    if (each->change <= 0 || (granted & only(i))) {
      balance.spare -= is_reached ? each->change : 0;
      continue;
    }
    balance.to_be_asked += each->change;
    balance.asked += is_reached ? each->change : 0;
    balance.waiting |= is_reached ? only(i) : 0;
  }
  return balance;
}

// Where there is enough for every request, the order cannot matter.
static requests_t grant_uncontested(const search_t* s, requests_t granted) {
  for (requests_t before = ~granted; before != granted;) {
    before = granted;
    for (int block = 0; block < s->blocks; block++) {
      balance_t balance = balance_of(s, block, granted);
      if (balance.to_be_asked <= balance.spare) granted |= balance.waiting;
    }
  }
  return granted;
}

// Warps take their registers one by one, so requests that do not all fit can starve each other.
static bool find_deadlock(search_t* s, requests_t granted, requests_t* out_granted) {
  *out_granted = granted = grant_uncontested(s, granted);
  if (granted == s->all || s->seen.count == TES_MAX_POOL_STATES ||
      tes_map_insert(s->arena, &s->seen, &granted, sizeof granted)->integer++) {
    return false;
  }
  bool can_go_on = false;
  requests_t choices = 0;
  for (int block = 0; block < s->blocks; block++) {
    balance_t balance = balance_of(s, block, granted);
    can_go_on |= balance.waiting && balance.asked <= balance.spare;
    for (requests_t rest = balance.waiting; rest; rest &= rest - 1) {
      int i = __builtin_ctzll(rest);
      if (s->changes[i].change <= balance.spare) choices |= only(i);
    }
  }
  if (!can_go_on) return true;
  for (; choices; choices &= choices - 1) {
    if (find_deadlock(s, granted | only(__builtin_ctzll(choices)), out_granted)) return true;
  }
  return false;
}

static tes_starvation_t describe(const search_t* s, requests_t granted) {
  int block = 0;
  while (!balance_of(s, block, granted).waiting) block++;
  balance_t balance = balance_of(s, block, granted);
  tes_starvation_t found = {false, __builtin_ctzll(balance.waiting), -1, balance.spare,
                            balance.asked};
  for (int i = 0; i < s->count; i++) {
    const tes_register_change_t* other = &s->changes[i];
    if (other->block == block && other->change < 0 && (other->before & ~granted)) found.giver = i;
  }
  return found;
}

tes_starvation_t tes_register_pool_search(const tes_register_change_t* changes, int count) {
  search_t s = {changes, count, .arena = tes_arena_create()};
  for (int i = 0; i < count; i++) {
    s.blocks = TES_MAX(s.blocks, changes[i].block + 1);
    s.all |= changes[i].change > 0 ? only(i) : 0;
  }
  requests_t granted;
  tes_starvation_t found = {.starved = -1, .giver = -1};
  if (find_deadlock(&s, 0, &granted)) {
    found = describe(&s, granted);
  } else {
    found.is_unfinished = s.seen.count == TES_MAX_POOL_STATES;
  }
  tes_arena_destroy(s.arena);
  return found;
}
