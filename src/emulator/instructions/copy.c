// Starting asynchronous copies, and waiting for their groups: TMA, and the older cp.async.

#include <string.h>

#include "src/emulator/core/transfer.h"
#include "src/emulator/instructions/forms.h"

enum { MAX_IN_FLIGHT = 1 << 14 };

// Which queue an instruction is about.
enum { PLAIN, BULK };

static tes_emu_copy_queue_t* queue_of(const tes_emu_step_t* step) {
  return step->instruction->form->variant == BULK ? &step->warp->bulk_stores
                                                  : &step->warp->plain_copies;
}

static tes_emu_outcome_t push(const tes_emu_step_t* step, tes_emu_copies_t* copies,
                              const tes_emu_copy_t* copy) {
  if (copies->count == MAX_IN_FLIGHT) {
    return TES_EMU_FAIL(step, "the emulator allows %d copies in flight", MAX_IN_FLIGHT);
  }
  TES_PUSH(step->cluster->diag->arena, copies, *copy);
  step->cluster->steps += copy->bytes / 64;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t enqueue(const tes_emu_step_t* step, tes_emu_copy_t* copy) {
  tes_emu_copy_queue_t* queue = queue_of(step);
  copy->group = queue->committed[copy->thread];
  copy->ticket = ++queue->started;
  return push(step, &queue->pending, copy);
}

// Reads `[map, {coordinates}]` into `copy`.
static tes_emu_outcome_t read_box(const tes_emu_step_t* step, int operand, tes_emu_copy_t* copy) {
  uint64_t address = tes_emu_address(step, operand, copy->thread);
  const uint8_t* bytes =
      tes_emu_touch(step, copy->thread, TES_PTX_GENERIC, address, TES_EMU_MAP_BYTES, TES_EMU_LOAD);
  if (!bytes) return TES_EMU_FAULT;
  memcpy(&copy->map, bytes, sizeof copy->map);
  if (!tes_emu_is_map(&copy->map)) return TES_EMU_FAIL(step, "the address holds no tensor map");
  if (copy->map.rank != step->instruction->words.count) {
    return TES_EMU_FAIL(step, "the copy has %d coordinates, but its tensor map has rank %d",
                        step->instruction->words.count, copy->map.rank);
  }
  for (uint32_t d = 0; d < copy->map.rank; d++) {
    copy->corner[d] = (int32_t)tes_emu_element(step, operand, d + 1)->thread[copy->thread];
  }
  if ((int64_t)copy->corner[0] * copy->map.element_bytes % 16) {
    return TES_EMU_FAIL(step,
                        "misaligned: the box starts at element %d of its rows, which must be a "
                        "multiple of 16 bytes",
                        copy->corner[0]);
  }
  copy->bytes = (uint32_t)tes_emu_box_bytes(&copy->map);
  return TES_EMU_DONE;
}

// Reads a TMA copy's box and its tile in shared memory; operand `tile` names the tile.
static tes_emu_outcome_t describe(tes_emu_step_t* step, uint32_t thread, int tile,
                                  tes_emu_copy_t* out_copy) {
  *out_copy =
      (tes_emu_copy_t){.instruction = step->instruction, .warp = step->warp, .thread = thread};
  TES_EMU_TRY(read_box(step, !tile, out_copy));
  uint32_t alignment = step->cluster->is_strict ? TES_MAX(128, 8 * out_copy->map.swizzle) : 128;
  tes_emu_shared_t place;
  TES_EMU_TRY(tes_emu_find_shared(step, step->instruction->words.spaces[tile],
                                  tes_emu_address(step, tile, thread), out_copy->bytes, alignment,
                                  &place));
  out_copy->block = place.block;
  out_copy->shared = place.offset;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t start_load(const tes_emu_step_t* step, tes_emu_copy_t copy,
                                    uint32_t mbarrier_offset) {
  TES_EMU_TRY(
      tes_emu_find_mbarrier(step, (tes_emu_shared_t){copy.block, mbarrier_offset}, &copy.mbarrier));
  copy.ticket = ++copy.mbarrier->copies_started;
  tes_emu_relay(step, &copy.mbarrier->barrier);
  TES_EMU_TRY(
      tes_emu_track(step, copy.block, copy.shared, copy.bytes,
                    tes_emu_access(step, TES_EMU_TMA_WRITE, copy.mbarrier->agent, copy.ticket)));
  return push(step, &step->cluster->loads, &copy);
}

// A multicast is the same load, at the same offsets, in each block of its mask.
static tes_emu_outcome_t load_for_thread(tes_emu_step_t* step, uint32_t thread) {
  const tes_emu_cluster_t* cluster = step->cluster;
  tes_emu_copy_t copy;
  tes_emu_shared_t mbarrier;
  TES_EMU_TRY(describe(step, thread, 0, &copy));
  TES_EMU_TRY(tes_emu_find_shared(step, step->instruction->words.spaces[0],
                                  tes_emu_address(step, 2, thread), 8, 8, &mbarrier));
  if (!tes_ptx_has(&step->instruction->words, TES_PTX_MULTICAST)) {
    if (mbarrier.block == copy.block) return start_load(step, copy, mbarrier.offset);
    return TES_EMU_FAIL(step, "the tile is in block %u of the cluster, but its mbarrier is in %u",
                        copy.block->rank, mbarrier.block->rank);
  }
  uint32_t targets = (uint16_t)tes_emu_in(step, 3)[thread];
  if (!targets || targets >> cluster->block_count) {
    return TES_EMU_FAIL(step, "the multicast mask is 0x%x, in a cluster of %u blocks", targets,
                        cluster->block_count);
  }
  for (; targets; targets &= targets - 1) {
    copy.block = &cluster->blocks[__builtin_ctz(targets)];
    TES_EMU_TRY(start_load(step, copy, mbarrier.offset));
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t store_for_thread(tes_emu_step_t* step, uint32_t thread) {
  tes_emu_copy_t copy;
  TES_EMU_TRY(describe(step, thread, 1, &copy));
  TES_EMU_TRY(enqueue(step, &copy));
  uint32_t agent = tes_emu_agent(step->warp, TES_EMU_STORES);
  return tes_emu_track(step, copy.block, copy.shared, copy.bytes,
                       tes_emu_access(step, TES_EMU_TMA_READ, agent, copy.ticket));
}

static tes_emu_outcome_t run_tensor_load(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) TES_EMU_TRY(load_for_thread(step, thread));
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_tensor_store(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) TES_EMU_TRY(store_for_thread(step, thread));
  return TES_EMU_DONE;
}

static const char* check_tensor(const tes_ptx_instruction_t* instruction) {
  bool is_load = instruction->form->run == run_tensor_load;
  if (instruction->words.space_count != 2 || instruction->words.spaces[is_load] != TES_PTX_GLOBAL ||
      instruction->words.spaces[!is_load] == TES_PTX_GLOBAL) {
    return "a load is .shared::cluster.global, and a store is .global.shared::cta";
  }
  if (instruction->operands[is_load].count != 1U + instruction->words.count) {
    return "the number of coordinates is not the one that the mnemonic gives";
  }
  bool lacks_mask =
      tes_ptx_has(&instruction->words, TES_PTX_MULTICAST) && instruction->operand_count < 4;
  return lacks_mask ? "a multicast needs a mask of blocks" : NULL;
}

static const char* check_plain(const tes_ptx_instruction_t* instruction) {
  int64_t size = instruction->operands[2].number;
  return size == 4 || size == 8 || size == 16 ? NULL : "the size must be 4, 8 or 16";
}

static tes_emu_outcome_t run_plain(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_copy_t copy = {.instruction = step->instruction, .warp = step->warp, .thread = thread};
    copy.shared = (uint32_t)tes_emu_address(step, 0, thread);
    copy.bytes = (uint32_t)step->instruction->operands[2].number;
    copy.source_bytes =
        (uint32_t)tes_emu_in(step, (int)step->instruction->operand_count - 1)[thread];
    if (copy.source_bytes > copy.bytes) {
      return TES_EMU_FAIL(step, "a copy of %u bytes reads %u", copy.bytes, copy.source_bytes);
    }
    if (copy.source_bytes) {
      copy.source = tes_emu_find_global(step, tes_emu_address(step, 1, thread), copy.source_bytes,
                                        copy.bytes);
      if (!copy.source) return TES_EMU_FAULT;
    }
    TES_EMU_TRY(enqueue(step, &copy));
  }
  return TES_EMU_DONE;
}

// It lands as an ordinary store by the thread that waits for it.
static tes_emu_outcome_t finish_plain(tes_emu_step_t step, const tes_emu_copy_t* copy) {
  step.instruction = copy->instruction;
  uint8_t* target =
      tes_emu_touch(&step, copy->thread, TES_PTX_SHARED, copy->shared, copy->bytes, TES_EMU_STORE);
  if (!target) return TES_EMU_FAULT;
  memset(target, 0, copy->bytes);
  if (copy->source) memcpy(target, copy->source, copy->source_bytes);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_commit(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) queue_of(step)->committed[thread]++;
  return TES_EMU_DONE;
}

// Finishes the active threads' copies, but for their newest groups and what is not yet committed.
static tes_emu_outcome_t run_wait(tes_emu_step_t* step) {
  tes_emu_copy_queue_t* queue = queue_of(step);
  bool is_bulk = step->instruction->form->variant == BULK;
  size_t kept = 0;
  step->cluster->steps += queue->pending.count / 8;
  for (size_t i = 0; i < queue->pending.count; i++) {
    const tes_emu_copy_t* copy = &queue->pending.items[i];
    uint32_t age = queue->committed[copy->thread] - copy->group;
    if (!(step->mask >> copy->thread & 1) || age <= step->instruction->operands[0].number) {
      queue->pending.items[kept++] = *copy;
    } else {
      TES_EMU_TRY(is_bulk ? tes_emu_move_box(step->cluster, copy, false)
                          : finish_plain(*step, copy));
    }
  }
  queue->pending.count = kept;
  if (is_bulk) {
    step->warp->clock[tes_emu_agent(step->warp, TES_EMU_STORES)] =
        kept ? queue->pending.items[0].ticket - 1 : queue->started;
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_wait_all(tes_emu_step_t* step) {
  run_commit(step);
  return run_wait(step);
}

#define TENSOR "1d 2d 3d 4d 5d tile global shared::cta L2::cache_hint "
#define SPACES "shared shared::cta global L2::64B L2::128B L2::256B"

const tes_ptx_form_t tes_emu_copy_forms[] = {
    {"cp.async.bulk.tensor", 0, 0,
     TENSOR "shared::cluster mbarrier::complete_tx::bytes multicast::cluster",
     OPERANDS(ADDRESS, BOX, ADDRESS, MAYBE(SRC), MAYBE(SRC)), .run = run_tensor_load,
     .variant = BULK, .check = check_tensor},
    {"cp.async.bulk.tensor", 0, 0, TENSOR "bulk_group", OPERANDS(BOX, ADDRESS, MAYBE(SRC)),
     .run = run_tensor_store, .variant = BULK, .check = check_tensor},
    {"cp.async.bulk.commit_group", 0, 0, "", NO_OPERANDS, .run = run_commit, .variant = BULK},
    {"cp.async.bulk.wait_group", 0, 0, "read", OPERANDS(LITERAL), .run = run_wait, .variant = BULK},
    {"cp.async.ca", 0, 0, SPACES, OPERANDS(ADDRESS, ADDRESS, LITERAL, MAYBE(SRC)), .run = run_plain,
     .variant = PLAIN, .check = check_plain},
    {"cp.async.cg", 0, 0, SPACES, OPERANDS(ADDRESS, ADDRESS, LITERAL, MAYBE(SRC)), .run = run_plain,
     .variant = PLAIN, .check = check_plain},
    {"cp.async.commit_group", 0, 0, "", NO_OPERANDS, .run = run_commit, .variant = PLAIN},
    {"cp.async.wait_group", 0, 0, "", OPERANDS(LITERAL), .run = run_wait, .variant = PLAIN},
    {"cp.async.wait_all", 0, 0, "", NO_OPERANDS, .run = run_wait_all, .variant = PLAIN},
    {0},
};
