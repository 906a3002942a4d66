// wgmma. Each warp starts to read its own rows of A and all of B. The four of a warpgroup share
// their groups, so one warp's wait ends the reads of all four.
//
// A loop goes round the same few descriptors, so what one reads is worked out once, and so is what
// the wgmmas of a group read together. A swizzle scatters the first, and the second is whole tiles.

#include "src/emulator/core/layout.h"
#include "src/emulator/instructions/product.h"
#include "src/emulator/tracing/tracer.h"

enum { GROUP = 4, ROWS = 16, MAX_COLUMNS = 256, A = TES_EMU_WGMMA_A, B = TES_EMU_WGMMA_B };

struct tes_emu_footprint_t {
  const tes_emu_piece_t* pieces;
  uint32_t count;
  uint32_t start;  // they lie between these offsets
  uint32_t end;
};

typedef struct {
  tes_emu_runs_t keys;
  uint64_t generation;  // of the trace that has the regions
  tes_emu_ids_t regions;
} footprint_set_t;

static tes_emu_outcome_t find_footprint(const tes_emu_step_t* step, int operand,
                                        const tes_emu_footprint_t** out_footprint) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  uint64_t key[] = {
      tes_emu_uniform(step, operand),
      (uint64_t)tes_emu_index(step) << 3 | (operand == A ? step->warp->index % GROUP : GROUP)};
  tes_map_value_t* known = tes_map_insert(tracer->arena, &tracer->footprints, key, sizeof key);
  if (!known->pointer) {
    tes_emu_pieces_t pieces;
    TES_EMU_TRY(tes_emu_wgmma_pieces(step, operand, &pieces));
    tes_emu_footprint_t footprint = {
        tes_arena_copy(tracer->arena, pieces.items, pieces.count * sizeof *pieces.items),
        pieces.count, UINT32_MAX, 0};
    for (uint32_t i = 0; i < pieces.count; i++) {
      footprint.start = TES_MIN(footprint.start, pieces.items[i].address);
      footprint.end = TES_MAX(footprint.end, pieces.items[i].address + 16);
    }
    known->pointer = tes_arena_copy(tracer->arena, &footprint, sizeof footprint);
  }
  *out_footprint = known->pointer;
  return TES_EMU_DONE;
}

// A flaw in A spoils its row of the result, and one in B its column.
typedef struct {
  bool has_flaws;
  tes_emu_mark_t rows[ROWS];
  tes_emu_mark_t columns[MAX_COLUMNS];
} spoilt_t;

static tes_emu_outcome_t read_shared(const tes_emu_step_t* step, int operand, spoilt_t* spoilt) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  const tes_emu_footprint_t* footprint = NULL;
  TES_EMU_TRY(find_footprint(step, operand, &footprint));
  TES_PUSH(tracer->arena, &tes_emu_lane(step)->footprints, footprint);
  tes_emu_block_t* block = step->warp->block;
  tes_emu_extent_t hull =
      tes_emu_shared_extent(tracer, block, footprint->start, footprint->end - footprint->start);
  bool is_computed = tes_emu_plan(step)->is_computed;
  if (!is_computed && !tes_emu_is_flaw(tes_emu_worst(&hull))) return TES_EMU_DONE;
  for (uint32_t i = 0; i < footprint->count; i++) {
    const tes_emu_piece_t* piece = &footprint->pieces[i];
    tes_emu_extent_t extent = tes_emu_shared_extent(tracer, block, piece->address, 16);
    if (is_computed) TES_EMU_TRY(tes_emu_require_values(step, &extent));
    if (!tes_emu_is_flaw(tes_emu_worst(&extent))) continue;
    spoilt->has_flaws = true;
    tes_emu_mark_t* marks = (operand == A ? spoilt->rows : spoilt->columns) + piece->first;
    for (uint32_t b = 0; b < 16; b++) {
      tes_emu_mark_t* mark = &marks[b * piece->count / 16];
      *mark = TES_MAX(*mark, tes_emu_read_mark(step, &extent, b));
    }
  }
  return TES_EMU_DONE;
}

// Whatever the type, a register of A holds elements of one row.
static void read_registers(const tes_emu_step_t* step, spoilt_t* spoilt) {
  const tes_ptx_operand_t* registers = &step->instruction->operands[A];
  for (uint32_t k = 0; k < registers->count; k++) {
    tes_emu_damage_t damage;
    if (!tes_emu_read_damage(step, registers->slots[k], &damage)) continue;
    spoilt->has_flaws = true;
    TES_EMU_EACH_THREAD(t) {
      tes_emu_mark_t* mark = &spoilt->rows[tes_emu_fragment_place(t, 2 * k).row];
      *mark = TES_MAX(*mark, damage.marks[t]);
    }
  }
}

// `addend` is the slot that the product is added to, or the sink for none.
static tes_emu_damage_t spoil_register(const tes_emu_step_t* step, uint32_t k, uint32_t addend,
                                       const spoilt_t* spoilt) {
  uint32_t parts = step->instruction->words.types[0] == TES_PTX_F16 ? 2 : 1;
  tes_emu_damage_t damage = {0};
  if (addend != TES_PTX_SINK) tes_emu_read_damage(step, addend, &damage);
  TES_EMU_EACH_THREAD(t) {
    uint64_t old = damage.bits.thread[t];
    damage.bits.thread[t] = 0;
    for (uint32_t part = 0; part < parts; part++) {
      tes_emu_place_t place = tes_emu_fragment_place(t, parts * k + part);
      tes_emu_mark_t mark = TES_MAX(spoilt->rows[place.row], spoilt->columns[place.column]);
      uint64_t bits = parts == 2 ? (uint64_t)0xffff << 16 * part : UINT64_MAX;
      if (mark || (old & bits)) damage.bits.thread[t] |= bits;
      damage.marks[t] = TES_MAX(damage.marks[t], mark);
    }
  }
  return damage;
}

// Its A and its result lie in registers as a wgmma's do, and a thread holds B of one column.
void tes_emu_follow_mma(const tes_emu_step_t* step) {
  enum { SUMS, ADDENDS = 3, MAX_SUMS = 4 };
  const tes_ptx_operand_t* operands = step->instruction->operands;
  spoilt_t spoilt = {0};
  read_registers(step, &spoilt);
  for (uint32_t k = 0; k < operands[B].count; k++) {
    tes_emu_damage_t damage;
    if (!tes_emu_read_damage(step, operands[B].slots[k], &damage)) continue;
    TES_EMU_EACH_THREAD(t) spoilt.columns[t / 4] = TES_MAX(spoilt.columns[t / 4], damage.marks[t]);
  }
  tes_emu_damage_t sums[MAX_SUMS];
  uint32_t count = TES_MIN(operands[SUMS].count, MAX_SUMS);
  for (uint32_t k = 0; k < count; k++) {
    sums[k] = spoil_register(step, k, operands[ADDENDS].slots[k], &spoilt);
  }
  for (uint32_t k = 0; k < count; k++) {
    tes_emu_write_damage(step, operands[SUMS].slots[k], &sums[k]);
  }
}

// Whether two wgmmas can be reported as one.
static bool is_same_line(const tes_emu_tracer_t* tracer, uint32_t a, uint32_t b) {
  return tracer->kernel->instructions.items[a].source ==
         tracer->kernel->instructions.items[b].source;
}

tes_emu_outcome_t tes_emu_trace_multiply(const tes_emu_step_t* step) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_lane_t* lane = tes_emu_lane(step);
  if ((lane->batch_kinds & ~(1U << TES_EMU_BATCH_LOAD)) ||
      (lane->footprints.count && !is_same_line(tracer, lane->product, tes_emu_index(step)))) {
    tes_emu_flush(tracer, step->warp);
  }
  if (!lane->footprints.count) lane->product = tes_emu_index(step);
  spoilt_t spoilt = {0};
  if (tes_emu_a_in_registers(step->instruction)) {
    read_registers(step, &spoilt);
  } else {
    TES_EMU_TRY(read_shared(step, A, &spoilt));
  }
  TES_EMU_TRY(read_shared(step, B, &spoilt));
  bool keeps = tes_emu_predicate(step, TES_EMU_WGMMA_KEEPS_D, 0);
  const tes_ptx_operand_t* sums = &step->instruction->operands[TES_EMU_WGMMA_D];
  for (uint32_t k = 0; k < sums->count; k++) {
    if (!spoilt.has_flaws && !lane->health[sums->slots[k]].flawed) continue;
    tes_emu_damage_t damage =
        spoil_register(step, k, keeps ? sums->slots[k] : TES_PTX_SINK, &spoilt);
    tes_emu_write_damage(step, sums->slots[k], &damage);
  }
  tes_emu_stamp_apart(step);
  return tes_emu_plan(step)->is_computed ? tes_emu_multiply(step) : TES_EMU_DONE;
}

// The semaphore of a warpgroup's group number `number`.
static tes_id_t find_group(const tes_emu_step_t* step, uint32_t number) {
  tes_trace_t* trace = tes_emu_tracer(step)->trace;
  tes_emu_lane_t* first = tes_emu_lane(step) - step->warp->index % GROUP;
  while (first->product_groups.count <= number) {
    tes_semaphore_t group = {"a group of wgmmas", TES_SEMAPHORE_GROUP, .lane = step->warp->id};
    TES_PUSH(trace->arena, &first->product_groups, tes_trace_semaphore(trace, group));
  }
  return first->product_groups.items[number];
}

static footprint_set_t* find_set(tes_emu_tracer_t* tracer, const tes_emu_warp_t* warp) {
  const tes_emu_lane_t* lane = &tracer->lanes[warp->id];
  tes_map_value_t* known = tes_map_insert(
      tracer->arena, &tracer->rooms[warp->block->rank].footprint_sets,
      (const void*)lane->footprints.items, lane->footprints.count * sizeof *lane->footprints.items);
  if (known->pointer) return known->pointer;
  tes_emu_runs_t* keys = &tracer->scratch_rows;
  keys->count = 0;
  for (size_t i = 0; i < lane->footprints.count; i++) {
    const tes_emu_footprint_t* footprint = lane->footprints.items[i];
    for (uint32_t k = 0; k < footprint->count; k++) {
      tes_emu_runs_add(tracer->arena, keys,
                       tes_emu_shared_key(warp->block, footprint->pieces[k].address), 16);
    }
  }
  tes_emu_runs_tidy(tracer->arena, keys, &tracer->scratch_runs);
  footprint_set_t* set = known->pointer = TES_NEW(tracer->arena, footprint_set_t);
  for (size_t i = 0; i < keys->count; i++) TES_PUSH(tracer->arena, &set->keys, keys->items[i]);
  return set;
}

void tes_emu_flush_products(tes_emu_tracer_t* tracer, tes_emu_warp_t* warp) {
  tes_emu_lane_t* lane = &tracer->lanes[warp->id];
  tes_emu_step_t step = {tracer->cluster, warp,
                         .instruction = &tracer->kernel->instructions.items[lane->product]};
  footprint_set_t* set = find_set(tracer, warp);
  lane->footprints.count = 0;
  if (set->generation != tracer->generation) {
    const tes_emu_ids_t* regions = tes_emu_regions(tracer, set->keys.items, set->keys.count);
    set->generation = tracer->generation;
    set->regions.count = 0;
    for (size_t i = 0; i < regions->count; i++) {
      TES_PUSH(tracer->arena, &set->regions, regions->items[i]);
    }
  }
  for (size_t i = 0; i < set->keys.count; i++) {
    tes_emu_require_fence(&step, set->keys.items[i], "wgmma");
  }
  tes_id_t group = find_group(&step, warp->now.wgmma.commits);
  for (size_t i = 0; i < set->regions.count; i++) {
    tes_emu_emit(&step, (tes_event_t){TES_EVENT_ASYNC_READ, .queue = TES_QUEUE_WGMMA,
                                      .source = set->regions.items[i], .semaphore = group});
  }
}

void tes_emu_trace_await_products(const tes_emu_step_t* step, uint32_t groups) {
  tes_emu_lane_t* lane = tes_emu_lane(step);
  for (; lane->awaited_products < groups; lane->awaited_products++) {
    tes_emu_emit(step, (tes_event_t){TES_EVENT_GROUP_WAIT, .queue = TES_QUEUE_WGMMA,
                                     .semaphore = find_group(step, lane->awaited_products)});
  }
}
