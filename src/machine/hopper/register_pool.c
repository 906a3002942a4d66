// A state of the search is the set of requests that have been granted, as a bit for each warpgroup.

#include "src/machine/hopper/register_pool.h"

#include "src/machine/core/decode.h"
#include "src/machine/core/record.h"

enum { MAX_WARPGROUPS = 64, MAX_STATES = 1 << 16 };  // of a cluster; of the search

// A set of the warpgroups of a cluster, whose requests are meant.
typedef uint64_t requests_t;

typedef struct {
  int change;      // in registers a thread; negative if it gives them up
  int warpgroups;  // of a block that set their registers
} setting_t;

typedef struct {
  const tes_instr_t* in;  // its hopper.set_registers, once it has come to that
  int change;
  requests_t before_setting;
  requests_t before_now;
} member_t;

// The requests that a barrier's open phase, and those that have ended, had to wait for.
typedef struct {
  const tes_semaphore_state_t* barrier;
  requests_t open;
  requests_t ended;
} phases_t;

typedef struct tes_register_pool_t {
  member_t members[MAX_WARPGROUPS];
  requests_t all;
  int missing;  // warpgroups that have yet to set their registers; 0 also before the first does
  TES_VEC(phases_t) barriers;
} pool_t;

static requests_t only(int member) { return (requests_t)1 << member; }

// --- What waits for which request ----------------------------------------------------------------

static pool_t* active_pool(const tes_core_t* core) {
  pool_t* pool = tes_warpgroup(core->leader)->register_pool;
  return pool && pool->missing > 0 ? pool : NULL;
}

static phases_t* phases_of(const tes_core_t* core, pool_t* pool,
                           const tes_semaphore_state_t* barrier) {
  for (size_t i = 0; i < pool->barriers.count; i++) {
    if (pool->barriers.items[i].barrier == barrier) return &pool->barriers.items[i];
  }
  TES_PUSH(core->machine->arena, &pool->barriers, (phases_t){.barrier = barrier});
  return &pool->barriers.items[pool->barriers.count - 1];
}

void tes_register_pool_signal(tes_core_t* core, const tes_semaphore_state_t* barrier,
                              bool ends_phase) {
  pool_t* pool = active_pool(core);
  if (!pool) return;
  phases_t* phases = phases_of(core, pool, barrier);
  phases->open |= pool->members[core - core->leader].before_now;
  if (ends_phase) phases->ended = phases->open;
}

void tes_register_pool_pass(tes_core_t* core, const tes_semaphore_state_t* barrier) {
  pool_t* pool = active_pool(core);
  if (pool) pool->members[core - core->leader].before_now |= phases_of(core, pool, barrier)->ended;
}

void tes_register_pool_reset(tes_core_t* core) {
  pool_t* pool = tes_warpgroup(core)->register_pool;
  if (!pool) return;
  *pool = (pool_t){.barriers = pool->barriers};
  pool->barriers.count = 0;
}

// --- The search ----------------------------------------------------------------------------------

typedef struct {
  const pool_t* pool;
  const tes_cluster_t* cluster;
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

static balance_t balance_of(const search_t* s, int block, requests_t granted) {
  balance_t balance = {0};
  for (int i = block * s->cluster->warpgroups; i < (block + 1) * s->cluster->warpgroups; i++) {
    const member_t* member = &s->pool->members[i];
    bool is_reached = !(member->before_setting & ~granted);
    if (member->change <= 0 || (granted & only(i))) {
      balance.spare -= is_reached ? member->change : 0;
      continue;
    }
    balance.to_be_asked += member->change;
    balance.asked += is_reached ? member->change : 0;
    balance.waiting |= is_reached ? only(i) : 0;
  }
  return balance;
}

// Where there is enough for every request, the order cannot matter.
static requests_t grant_uncontested(const search_t* s, requests_t granted) {
  for (requests_t before = ~granted; before != granted;) {
    before = granted;
    for (int block = 0; block < s->cluster->blocks; block++) {
      balance_t balance = balance_of(s, block, granted);
      if (balance.to_be_asked <= balance.spare) granted |= balance.waiting;
    }
  }
  return granted;
}

// Warps take their registers one by one, so requests that do not all fit can starve each other.
static bool find_deadlock(search_t* s, requests_t granted, requests_t* out_granted) {
  *out_granted = granted = grant_uncontested(s, granted);
  if (granted == s->pool->all || s->seen.count == MAX_STATES ||
      tes_map_insert(s->arena, &s->seen, &granted, sizeof granted)->integer++) {
    return false;
  }
  bool can_go_on = false;
  requests_t choices = 0;
  for (int block = 0; block < s->cluster->blocks; block++) {
    balance_t balance = balance_of(s, block, granted);
    can_go_on |= balance.waiting && balance.asked <= balance.spare;
    for (requests_t rest = balance.waiting; rest; rest &= rest - 1) {
      int i = __builtin_ctzll(rest);
      if (s->pool->members[i].change <= balance.spare) choices |= only(i);
    }
  }
  if (!can_go_on) return true;
  for (; choices; choices &= choices - 1) {
    if (find_deadlock(s, granted | only(__builtin_ctzll(choices)), out_granted)) return true;
  }
  return false;
}

static void report_deadlock(const search_t* s, tes_core_t* leader, requests_t granted) {
  tes_machine_t* machine = leader->machine;
  int block = 0;
  while (!balance_of(s, block, granted).waiting) block++;
  balance_t balance = balance_of(s, block, granted);
  int starved = __builtin_ctzll(balance.waiting);
  const member_t* member = &s->pool->members[starved];
  if (!tes_fault_is_first(machine, member->in, TES_VERDICT_DEADLOCK, NULL)) return;
  tes_fault_t fault = {.kind = TES_VERDICT_DEADLOCK, .lane = leader[starved].lane};
  fault.text =
      tes_format(machine->arena,
                 "%sthis may wait for ever for %d more registers a thread: the block has "
                 "%d to spare, and its waiting warpgroups ask for %d",
                 machine->trace ? "" : "deadlock: ", member->change, balance.spare, balance.asked);
  fault.use_text = "these registers are given up only after a warpgroup that waits has gone on";
  const tes_loc_t* giver = NULL;
  for (int i = block * s->cluster->warpgroups; i < (block + 1) * s->cluster->warpgroups; i++) {
    const member_t* other = &s->pool->members[i];
    if (other->change < 0 && (other->before_setting & ~granted)) giver = other->in->loc;
  }
  tes_fault_add(machine, fault, leader[starved].name, member->in->loc, giver);
}

static void search(tes_core_t* core, const tes_instr_t* in) {
  search_t s = {.pool = tes_warpgroup(core->leader)->register_pool,
                .cluster = tes_cluster(core->team->code)};
  if (grant_uncontested(&s, 0) == s.pool->all) return;
  s.arena = tes_arena_create();
  requests_t granted;
  if (find_deadlock(&s, 0, &granted)) {
    report_deadlock(&s, core->leader, granted);
  } else if (s.seen.count == MAX_STATES) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
              "the search of the orders in which the warpgroups get their registers is over the "
              "limit of %d states; give registers up at the top of the kernel",
              MAX_STATES);
  }
  tes_arena_destroy(s.arena);
}

// --- The op --------------------------------------------------------------------------------------

static tes_progress_t run_set_registers(tes_core_t* core, const tes_instr_t* in) {
  const setting_t* setting = in->detail;
  tes_core_t* leader = core->leader;
  if (!tes_warpgroup(leader)->register_pool) {
    tes_warpgroup(leader)->register_pool = TES_NEW(core->machine->arena, pool_t);
  }
  pool_t* pool = tes_warpgroup(leader)->register_pool;
  member_t* member = &pool->members[core - leader];
  if (member->in) {
    return tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
                     "a warpgroup that sets its registers twice is not modelled");
  }
  if (pool->missing == 0) {
    pool->missing = setting->warpgroups * tes_cluster(core->team->code)->blocks;
  }
  *member = (member_t){in, setting->change, member->before_now, member->before_now};
  if (setting->change > 0) {
    member->before_now |= only((int)(core - leader));
    pool->all |= only((int)(core - leader));
  }
  if (--pool->missing == 0) search(core, in);
  return tes_go_on(core);
}

static tes_status_t decode_set_registers(tes_decoder_t* d, tes_instr_t* in) {
  int64_t change = tes_decode_int(d, "change", 0);
  int64_t warpgroups = tes_decode_int(d, "warpgroups", 0);
  if (change < INT16_MIN || change > INT16_MAX || warpgroups < 1 ||
      warpgroups > tes_cluster(d->code)->warpgroups || d->code->cores > MAX_WARPGROUPS) {
    return tes_decode_refuse(d, "its change or its number of warpgroups is out of range");
  }
  setting_t setting = {(int)change, (int)warpgroups};
  in->detail = tes_arena_copy(d->arena, &setting, sizeof setting);
  return TES_OK;
}

TES_HOPPER_OPCODE(HOPPER_SET_REGISTERS, .run = run_set_registers, .decode = decode_set_registers);
