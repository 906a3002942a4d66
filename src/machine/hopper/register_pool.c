#include "src/machine/hopper/register_pool.h"

#include "src/machine/core/decode.h"
#include "src/machine/core/record.h"
#include "src/target/register_pool.h"

enum { MAX_WARPGROUPS = TES_MAX_REGISTER_CHANGES };  // of a cluster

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

static void report_deadlock(const pool_t* pool, tes_core_t* leader, tes_starvation_t found) {
  tes_machine_t* machine = leader->machine;
  const member_t* member = &pool->members[found.starved];
  if (!tes_fault_is_first(machine, member->in, TES_VERDICT_DEADLOCK, NULL)) return;
  tes_fault_t fault = {.kind = TES_VERDICT_DEADLOCK, .lane = leader[found.starved].lane};
  fault.text =
      tes_format(machine->arena,
                 "%sthis may wait for ever for %d more registers a thread: the block has "
                 "%d to spare, and its waiting warpgroups ask for %d",
                 machine->trace ? "" : "deadlock: ", member->change, found.spare, found.asked);
  fault.use_text = "these registers are given up only after a warpgroup that waits has gone on";
  tes_fault_add(machine, fault, leader[found.starved].name, member->in->loc,
                found.giver < 0 ? NULL : pool->members[found.giver].in->loc);
}

static void search(tes_core_t* core, const tes_instr_t* in) {
  const pool_t* pool = tes_warpgroup(core->leader)->register_pool;
  const tes_cluster_t* cluster = tes_cluster(core->team->code);
  tes_register_change_t changes[MAX_WARPGROUPS];
  int count = cluster->blocks * cluster->warpgroups;
  for (int i = 0; i < count; i++) {
    const member_t* member = &pool->members[i];
    changes[i] =
        (tes_register_change_t){i / cluster->warpgroups, member->change, member->before_setting};
  }
  tes_starvation_t found = tes_register_pool_search(changes, count);
  if (found.starved >= 0) {
    report_deadlock(pool, core->leader, found);
  } else if (found.is_unfinished) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
              "the search of the orders in which the warpgroups get their registers is over the "
              "limit of %d states; give registers up at the top of the kernel",
              TES_MAX_POOL_STATES);
  }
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
  if (setting->change > 0) member->before_now |= only((int)(core - leader));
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
