// Starting asynchronous copies, and waiting for their groups: TMA with and without a tensor map,
// and the older cp.async.

#include <string.h>

#include "src/emulator/core/observer.h"
#include "src/emulator/core/transfer.h"
#include "src/emulator/instructions/atomic.h"
#include "src/emulator/instructions/forms.h"

enum { MAX_IN_FLIGHT = 1 << 14, TILE_ALIGNMENT = 128, BULK_ALIGNMENT = 16 };

// Which queue an instruction is about.
enum { PLAIN, BULK };

static tes_emu_copy_queue_t* queue_of(const tes_emu_step_t* step) {
  return step->instruction->form->variant == BULK ? &step->warp->bulk_stores
                                                  : &step->warp->plain_copies;
}

static tes_emu_outcome_t push(const tes_emu_step_t* step, tes_emu_copies_t* copies,
                              const tes_emu_copy_t* copy) {
  if (copies->count == MAX_IN_FLIGHT) {
    return TES_EMU_FAIL_AS(step, INCONCLUSIVE, "the emulator allows %d copies in flight",
                           MAX_IN_FLIGHT);
  }
  TES_PUSH(step->cluster->diag->arena, copies, *copy);
  if (!step->cluster->observer) step->cluster->steps += copy->bytes / 64;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t enqueue(const tes_emu_step_t* step, tes_emu_copy_t* copy) {
  tes_emu_copy_queue_t* queue = queue_of(step);
  copy->group = queue->committed[copy->thread];
  copy->ticket = ++queue->started;
  if (step->cluster->observer) return step->cluster->observer->copy(step, copy);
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
  uint32_t count = step->instruction->words.count;
  bool has_spare_zeros = count > copy->map.rank;
  for (uint32_t d = copy->map.rank; d < count; d++) {
    has_spare_zeros &= (uint32_t)tes_emu_element(step, operand, d + 1)->thread[copy->thread] == 0;
  }
  if (has_spare_zeros) {
    TES_EMU_OBSERVE(step, assume,
                    "a copy may give zeros for coordinates that its tensor map lacks");
  } else if (copy->map.rank != count) {
    return TES_EMU_FAIL(step, "the copy has %u coordinates, but its tensor map has rank %d", count,
                        copy->map.rank);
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

static tes_emu_copy_t begin_copy(const tes_emu_step_t* step, tes_emu_copy_kind_t kind,
                                 uint32_t thread) {
  return (tes_emu_copy_t){kind, step->instruction, step->warp, .combine = tes_emu_combine,
                          .thread = thread};
}

static tes_emu_outcome_t find_shared(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                     int operand, uint32_t alignment, tes_emu_shared_t* out_place) {
  return tes_emu_find_shared(step, step->instruction->words.spaces[operand],
                             tes_emu_address(step, operand, copy->thread), copy->bytes, alignment,
                             out_place);
}

static bool has_map(const tes_ptx_instruction_t* instruction) {
  return instruction->form->operands[0].kind == TES_PTX_OPERAND_BOX ||
         instruction->form->operands[1].kind == TES_PTX_OPERAND_BOX;
}

// Reads the far end of a copy that has no tensor map, and its size.
static tes_emu_outcome_t read_stretch(const tes_emu_step_t* step, int operand,
                                      tes_emu_copy_t* copy) {
  copy->bytes = (uint32_t)tes_emu_in(step, 2)[copy->thread];
  if (copy->bytes % BULK_ALIGNMENT) {
    return TES_EMU_FAIL(step, "misaligned: a bulk copy of %u bytes; it must be a multiple of 16",
                        copy->bytes);
  }
  uint32_t pieces = copy->bytes / BULK_ALIGNMENT;
  copy->map = (tes_emu_tensor_map_t){.base = tes_emu_address(step, operand, copy->thread),
                                     .sizes = {pieces},
                                     .box = {(uint16_t)pieces},
                                     .rank = 1,
                                     .element_bytes = BULK_ALIGNMENT,
                                     .type = (uint8_t)step->instruction->words.types[0]};
  if (step->instruction->words.spaces[operand] == TES_PTX_GLOBAL) {
    return tes_emu_check_alignment(step, copy->map.base, BULK_ALIGNMENT);
  }
  tes_emu_shared_t source;
  TES_EMU_TRY(find_shared(step, copy, operand, BULK_ALIGNMENT, &source));
  copy->kind = TES_EMU_COPY_ACROSS;
  copy->source = source.offset;
  return TES_EMU_DONE;
}

// Reads both ends of a TMA copy. A swizzle goes by the address, so a tile may start at any row of
// its pattern.
static tes_emu_outcome_t describe(tes_emu_step_t* step, tes_emu_copy_t* copy) {
  int tile = copy->kind == TES_EMU_COPY_OUT;
  bool is_box = has_map(step->instruction);
  TES_EMU_TRY(is_box ? read_box(step, !tile, copy) : read_stretch(step, !tile, copy));
  tes_ptx_operation_t operation = step->instruction->words.operation;
  if (operation && !tes_emu_can_combine(operation, copy->map.type)) {
    return TES_EMU_FAIL(step, "this reduction does not take %s", tes_ptx_type_name(copy->map.type));
  }
  tes_emu_shared_t place;
  TES_EMU_TRY(find_shared(step, copy, tile, is_box ? TILE_ALIGNMENT : BULK_ALIGNMENT, &place));
  copy->block = place.block;
  copy->shared = place.offset;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t start_load(const tes_emu_step_t* step, tes_emu_copy_t copy,
                                    uint32_t mbarrier_offset) {
  TES_EMU_TRY(
      tes_emu_find_mbarrier(step, (tes_emu_shared_t){copy.block, mbarrier_offset}, &copy.mbarrier));
  copy.ticket = ++copy.mbarrier->copies_started;
  tes_emu_relay(step, &copy.mbarrier->barrier);
  if (step->cluster->observer) TES_EMU_TRY(step->cluster->observer->copy(step, &copy));
  tes_emu_access_t access =
      tes_emu_access(step, TES_EMU_TMA_READ, copy.mbarrier->agent, copy.ticket);
  if (copy.kind == TES_EMU_COPY_ACROSS) {
    TES_EMU_TRY(tes_emu_track(step, step->warp->block, (uint32_t)copy.source, copy.bytes, access));
  }
  // Like other atomics, one that reduces counts as a read. red.async is no TMA, and needs no fence.
  if (!step->instruction->words.operation) {
    access.kind = TES_EMU_TMA_WRITE;
  } else if (copy.kind == TES_EMU_COPY_STORE) {
    access.kind = TES_EMU_READ;
  }
  TES_EMU_TRY(tes_emu_track(step, copy.block, copy.shared, copy.bytes, access));
  return push(step, &step->cluster->loads, &copy);
}

// Starts a copy that signals the mbarrier in operand `at`. A multicast is the same load, at the
// same offsets, in each block of the mask that follows.
static tes_emu_outcome_t start_loads(const tes_emu_step_t* step, tes_emu_copy_t copy, int at) {
  const tes_emu_cluster_t* cluster = step->cluster;
  tes_emu_shared_t mbarrier;
  TES_EMU_TRY(tes_emu_find_shared(step, step->instruction->words.spaces[0],
                                  tes_emu_address(step, at, copy.thread), 8, 8, &mbarrier));
  if (!tes_ptx_has(&step->instruction->words, TES_PTX_MULTICAST)) {
    if (mbarrier.block == copy.block) return start_load(step, copy, mbarrier.offset);
    return TES_EMU_FAIL(step, "the tile is in block %u of the cluster, but its mbarrier is in %u",
                        copy.block->rank, mbarrier.block->rank);
  }
  uint32_t targets = (uint16_t)tes_emu_in(step, at + 1)[copy.thread];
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

static tes_emu_outcome_t run_tensor_load(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_copy_t copy = begin_copy(step, TES_EMU_COPY_IN, thread);
    TES_EMU_TRY(describe(step, &copy));
    if (copy.bytes) TES_EMU_TRY(start_loads(step, copy, has_map(step->instruction) ? 2 : 3));
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_tensor_store(tes_emu_step_t* step) {
  uint32_t agent = tes_emu_agent(step->warp, TES_EMU_STORES);
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_copy_t copy = begin_copy(step, TES_EMU_COPY_OUT, thread);
    TES_EMU_TRY(describe(step, &copy));
    if (!copy.bytes) continue;
    TES_EMU_TRY(enqueue(step, &copy));
    TES_EMU_TRY(tes_emu_track(step, copy.block, copy.shared, copy.bytes,
                              tes_emu_access(step, TES_EMU_TMA_READ, agent, copy.ticket)));
  }
  return TES_EMU_DONE;
}

// st.async and red.async write at once, and signal later.
static tes_emu_outcome_t run_remote_store(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  uint32_t size = (uint32_t)tes_ptx_bits(words->types[0]) / 8;
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_copy_t copy = begin_copy(step, TES_EMU_COPY_STORE, thread);
    copy.bytes = size * words->count;
    copy.map.type = (uint8_t)words->types[0];
    tes_emu_shared_t place;
    TES_EMU_TRY(find_shared(step, &copy, 0, copy.bytes, &place));
    copy.block = place.block;
    copy.shared = place.offset;
    for (uint32_t i = 0; i < words->count; i++) {
      tes_emu_deliver(&copy, place.block->shared + place.offset + (size_t)i * size,
                      (const uint8_t*)&tes_emu_element(step, 1, i)->thread[thread], size);
    }
    TES_EMU_TRY(start_loads(step, copy, 2));
  }
  return TES_EMU_DONE;
}

static const char* check_remote_store(const tes_ptx_instruction_t* instruction) {
  if (instruction->operands[1].count != instruction->words.count) {
    return "the number of registers is not the one that the mnemonic gives";
  }
  return instruction->words.count * tes_ptx_bits(instruction->words.types[0]) > 128
             ? "that is over 16 bytes"
             : NULL;
}

static const char* check_bulk(const tes_ptx_instruction_t* instruction) {
  const tes_ptx_words_t* words = &instruction->words;
  bool is_load = instruction->form->run == run_tensor_load;
  bool is_out = words->spaces[0] == TES_PTX_GLOBAL;
  if (words->space_count != 2 || is_load == is_out ||
      (is_out && words->spaces[1] == TES_PTX_GLOBAL)) {
    return "a copy to shared memory signals an mbarrier, and one to global memory joins a group";
  }
  bool lacks_mask = tes_ptx_has(words, TES_PTX_MULTICAST) && instruction->operand_count < 5;
  return lacks_mask ? "a multicast needs a mask of blocks" : NULL;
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

// A fourth operand is how many bytes to read, unless it is a cache policy.
static uint32_t count_source_bytes(const tes_emu_step_t* step, uint32_t thread) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  bool has_policy = tes_ptx_has(&instruction->words, TES_PTX_CACHE_HINT);
  return (uint32_t)tes_emu_in(step, instruction->operand_count > 3U + has_policy ? 3 : 2)[thread];
}

static tes_emu_outcome_t run_plain(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_copy_t copy = begin_copy(step, TES_EMU_COPY_PLAIN, thread);
    copy.bytes = (uint32_t)step->instruction->operands[2].number;
    copy.source = tes_emu_address(step, 1, thread);
    copy.source_bytes = count_source_bytes(step, thread);
    if (copy.source_bytes > copy.bytes) {
      return TES_EMU_FAIL(step, "a copy of %u bytes reads %u", copy.bytes, copy.source_bytes);
    }
    tes_emu_shared_t place;
    TES_EMU_TRY(find_shared(step, &copy, 0, copy.bytes, &place));
    copy.block = place.block;
    copy.shared = place.offset;
    if (copy.source_bytes && !step->cluster->observer &&
        !tes_emu_find_global(step, copy.source, copy.source_bytes, copy.bytes)) {
      return TES_EMU_FAULT;
    }
    TES_EMU_TRY(enqueue(step, &copy));
  }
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
  TES_EMU_OBSERVE(step, await_copies, queue, (uint32_t)step->instruction->operands[0].number);
  step->cluster->steps += queue->pending.count / 8;
  for (size_t i = 0; i < queue->pending.count; i++) {
    const tes_emu_copy_t* copy = &queue->pending.items[i];
    uint32_t age = queue->committed[copy->thread] - copy->group;
    if (!(step->mask >> copy->thread & 1) || age <= step->instruction->operands[0].number) {
      queue->pending.items[kept++] = *copy;
    } else {
      TES_EMU_TRY(tes_emu_move(step->cluster, copy));
    }
  }
  queue->pending.count = kept;
  if (is_bulk) {
    step->warp->clock[tes_emu_agent(step->warp, TES_EMU_STORES)] =
        kept ? queue->pending.items[0].ticket - 1 : queue->started;
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t find_own_mbarrier(const tes_emu_step_t* step, uint32_t thread,
                                           tes_emu_mbarrier_t** out_mbarrier) {
  tes_emu_shared_t place;
  TES_EMU_TRY(tes_emu_find_shared(step, step->instruction->words.spaces[0],
                                  tes_emu_address(step, 0, thread), 8, 8, &place));
  return tes_emu_find_mbarrier(step, place, out_mbarrier);
}

// cp.async.mbarrier.arrive. The threads' copies finish here and now, so the arrival that .noinc
// asks for can come at once, and without that the one that it adds and makes can be left out.
static tes_emu_outcome_t run_bind(tes_emu_step_t* step) {
  tes_emu_mbarrier_t* mbarrier = NULL;
  TES_EMU_EACH_ACTIVE(step, thread) {
    const tes_emu_mbarrier_t* before = mbarrier;
    TES_EMU_TRY(find_own_mbarrier(step, thread, &mbarrier));
    if (!before || before == mbarrier) continue;
    return TES_EMU_FAIL_AS(step, INCONCLUSIVE,
                           "the emulator needs one mbarrier here for a whole warp");
  }
  if (!mbarrier) return TES_EMU_DONE;
  tes_emu_copies_t* pending = &step->warp->plain_copies.pending;
  size_t kept = 0;
  for (size_t i = 0; i < pending->count; i++) {
    if (step->mask >> pending->items[i].thread & 1) {
      TES_EMU_TRY(tes_emu_move(step->cluster, &pending->items[i]));
    } else {
      pending->items[kept++] = pending->items[i];
    }
  }
  pending->count = kept;
  if (step->cluster->observer) TES_EMU_TRY(step->cluster->observer->bind_copies(step, mbarrier));
  tes_emu_release(step, &mbarrier->barrier, true, false);
  mbarrier->last_uses[step->warp->id] = step->warp->now.met_at;
  if (!tes_ptx_has(&step->instruction->words, TES_PTX_NO_INCREMENT)) return TES_EMU_DONE;
  for (int i = 0; i < __builtin_popcount(step->mask); i++) {
    TES_EMU_OBSERVE(step, signal, mbarrier, 0, 1);
    TES_EMU_TRY(tes_emu_signal(step, mbarrier, 0, 1));
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_wait_all(tes_emu_step_t* step) {
  run_commit(step);
  return run_wait(step);
}

#define TENSOR "1d 2d 3d 4d 5d tile global shared::cta L2::cache_hint "
#define SPACES "shared shared::cta global L2::64B L2::128B L2::256B L2::cache_hint"
#define STRETCH "global shared::cta L2::cache_hint "
#define SIGNALS "shared::cluster mbarrier::complete_tx::bytes "
#define REDUCES "add min max inc dec and or xor noftz "
#define NUMBERS (TES_PTX_INTEGERS | TES_PTX_FLOATS)
#define REMOTE SIGNALS "weak relaxed cluster "

const tes_ptx_form_t tes_emu_copy_forms[] = {
    {"cp.async.bulk.tensor", 0, 0,
     TENSOR "shared::cluster mbarrier::complete_tx::bytes multicast::cluster",
     OPERANDS(ADDRESS, BOX, ADDRESS, MAYBE(SRC), MAYBE(SRC)), .run = run_tensor_load,
     .variant = BULK, .check = check_tensor},
    {"cp.async.bulk.tensor", 0, 0, TENSOR "bulk_group", OPERANDS(BOX, ADDRESS, MAYBE(SRC)),
     .run = run_tensor_store, .variant = BULK, .check = check_tensor},
    {"cp.reduce.async.bulk.tensor", 0, 0, TENSOR REDUCES "bulk_group",
     OPERANDS(BOX, ADDRESS, MAYBE(SRC)), .run = run_tensor_store, .variant = BULK,
     .check = check_tensor},
    {"cp.async.bulk", 0, 0, STRETCH SIGNALS "multicast::cluster",
     OPERANDS(ADDRESS, ADDRESS, SRC, ADDRESS, MAYBE(SRC), MAYBE(SRC)), .run = run_tensor_load,
     .variant = BULK, .check = check_bulk},
    {"cp.async.bulk", 0, 0, STRETCH "bulk_group", OPERANDS(ADDRESS, ADDRESS, SRC, MAYBE(SRC)),
     .run = run_tensor_store, .variant = BULK, .check = check_bulk},
    {"cp.reduce.async.bulk", 1, NUMBERS, "shared::cta " SIGNALS REDUCES,
     OPERANDS(ADDRESS, ADDRESS, SRC, ADDRESS), .run = run_tensor_load, .variant = BULK,
     .check = check_bulk},
    {"cp.reduce.async.bulk", 1, NUMBERS, STRETCH REDUCES "bulk_group",
     OPERANDS(ADDRESS, ADDRESS, SRC, MAYBE(SRC)), .run = run_tensor_store, .variant = BULK,
     .check = check_bulk},
    {"cp.async.bulk.prefetch.tensor", 0, 0, TENSOR "L2", OPERANDS(BOX, MAYBE(SRC)),
     .run = tes_emu_do_nothing},
    {"cp.async.bulk.prefetch", 0, 0, STRETCH "L2", OPERANDS(ADDRESS, SRC, MAYBE(SRC)),
     .run = tes_emu_do_nothing},
    {"st.async", 1, NUMBERS, REMOTE "v2 v4", OPERANDS(ADDRESS, SRC_LIST, ADDRESS),
     .run = run_remote_store, .check = check_remote_store},
    {"red.async", 1, TES_PTX_INTEGERS, REMOTE REDUCES, OPERANDS(ADDRESS, SRC_LIST, ADDRESS),
     .run = run_remote_store, .check = check_remote_store},
    {"cp.async.bulk.commit_group", 0, 0, "", NO_OPERANDS, .run = run_commit, .variant = BULK},
    {"cp.async.bulk.wait_group", 0, 0, "read", OPERANDS(LITERAL), .run = run_wait, .variant = BULK},
    {"cp.async.ca", 0, 0, SPACES, OPERANDS(ADDRESS, ADDRESS, LITERAL, MAYBE(SRC), MAYBE(SRC)),
     .run = run_plain, .variant = PLAIN, .check = check_plain},
    {"cp.async.cg", 0, 0, SPACES, OPERANDS(ADDRESS, ADDRESS, LITERAL, MAYBE(SRC), MAYBE(SRC)),
     .run = run_plain, .variant = PLAIN, .check = check_plain},
    {"cp.async.mbarrier.arrive", 1, TES_PTX_TYPE_BIT(B64), "noinc shared shared::cta",
     OPERANDS(ADDRESS), .run = run_bind, .variant = PLAIN},
    {"cp.async.commit_group", 0, 0, "", NO_OPERANDS, .run = run_commit, .variant = PLAIN},
    {"cp.async.wait_group", 0, 0, "", OPERANDS(LITERAL), .run = run_wait, .variant = PLAIN},
    {"cp.async.wait_all", 0, 0, "", NO_OPERANDS, .run = run_wait_all, .variant = PLAIN},
    {0},
};
