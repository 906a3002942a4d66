// DMAs and semaphores, by the rules of src/machine/tpu.
//
// A DMA that has not ended leaves its semaphore at least 1 short. So a wait can pass without it
// unless the wait takes all that there will be, and then every DMA on that semaphore has ended.

#include "src/machine/ops/details.h"
#include "src/machine/tpu/dma_size.h"
#include "src/symbolic/run/memory.h"
#include "src/target/tiles.h"

// DMAs less waits, of one inferred size on one semaphore; see src/machine/tpu/dma_size.h.
typedef struct tes_size_balance_t {
  tes_state_slot_t count;
} balance_t;

// The semaphores that a view may be.
typedef struct {
  tes_sym_semaphore_t* semaphore;
  tes_sym_t is_chosen;
} candidate_t;

typedef TES_VEC(candidate_t) candidates_t;

static const tes_sym_view_t* view_of(const tes_merged_t* run, const tes_operand_t* operand) {
  return tes_merged_operand(run, operand)->view;
}

static tes_sym_t is_faulty(tes_merged_t* run, const tes_sym_view_t* view, bool may_take_padding) {
  tes_sym_table_t* t = run->table;
  return tes_sym_or(t, tes_sym_or(t, view->offset_doubt, view->size_doubt),
                    tes_sym_not(t, tes_sym_view_fits(run, view, may_take_padding)));
}

// It may point anywhere unless it `is_used`.
static candidates_t find_semaphores(tes_merged_t* run, const tes_operand_t* operand,
                                    tes_sym_t is_used) {
  const tes_sym_view_t* view = view_of(run, operand);
  tes_sym_t first[TES_MAX_RANK];
  for (int d = 0; d < view->rank; d++) {
    if (!tes_sym_is(view->dims[d].size, 1)) tes_merged_refuse(run, "this takes several semaphores");
    first[d] = run->no;
  }
  tes_merged_fault(run, TES_VERDICT_BOUNDS,
                   tes_sym_and(run->table, is_used, is_faulty(run, view, false)));
  tes_sym_t at = tes_sym_view_place(run, view, first);
  candidates_t candidates = {0};
  for (int64_t i = at->low; i <= at->high && tes_merged_spend(run, 1); i++) {
    tes_sym_t is_chosen =
        tes_merged_in_context(run, tes_sym_equal(run->table, at, tes_merged_int(run, i)));
    if (tes_sym_is_false(is_chosen)) continue;
    TES_PUSH(run->arena, &candidates,
             (candidate_t){tes_sym_memory_semaphore(run, view->memory, i), is_chosen});
  }
  return candidates;
}

static void add_to(tes_merged_t* run, tes_state_slot_t* count, tes_sym_t is_chosen,
                   tes_sym_t amount) {
  tes_sym_t added = tes_sym_choose(run->table, is_chosen, amount, run->no);
  tes_merged_set_scalar(run, count, tes_sym_add(run->table, count->datum.scalar, added));
}

static void add_to_each(tes_merged_t* run, candidates_t candidates, tes_sym_t amount) {
  for (size_t i = 0; i < candidates.count; i++) {
    add_to(run, &candidates.items[i].semaphore->count, candidates.items[i].is_chosen, amount);
  }
}

// With one device, a kernel that names a device can only mean its own.
static void check_peer(tes_merged_t* run, const tes_operand_t* ids) {
  enum { DEVICE, CORE, SUBCORE };
  for (int id = DEVICE; id <= SUBCORE; id++) {
    if (ids[id].reg == TES_NONE) continue;
    tes_sym_t own = tes_merged_int(run, id == CORE ? run->core->index : 0);
    tes_sym_t is_other =
        tes_sym_not(run->table, tes_sym_equal(run->table, tes_merged_control(run, &ids[id]), own));
    if (id != CORE || run->core->code->cores == 1) {
      tes_merged_fault(run, TES_VERDICT_BOUNDS, is_other);
    } else if (!tes_sym_is_false(is_other)) {
      tes_merged_refuse(run, "this reaches another core");
    }
  }
}

// --- Sizes ---------------------------------------------------------------------------------------

static tes_sym_t padded_bytes(tes_merged_t* run, const tes_operand_t* operand, int64_t columns,
                              bool* out_is_inferred) {
  tes_sym_table_t* t = run->table;
  const tes_shape_t* declared = &operand->type->shape;
  const tes_sym_view_t* view = view_of(run, operand);
  int64_t sizes[TES_MAX_RANK];
  for (int d = 0; d < view->rank; d++) {
    sizes[d] = declared->dims[d] == TES_DYNAMIC ? columns : view->dims[d].size->number;
  }
  *out_is_inferred |= tes_dma_size_pad(declared, sizes);
  tes_sym_t bits = tes_merged_int(run, tes_dtype_bits(view->dtype));
  for (int d = 0; d < view->rank; d++) {
    bits = declared->dims[d] == TES_DYNAMIC ? tes_sym_multiply(t, bits, view->dims[d].size)
                                            : tes_sym_times(t, bits, sizes[d]);
  }
  return tes_sym_quotient(t, tes_sym_plus(t, bits, 7), tes_merged_int(run, 8));
}

// Rows are padded otherwise if they are wider than a tile. The sizes have been checked.
static tes_sym_t dma_size(tes_merged_t* run, const tes_operand_t* operand, bool* out_is_inferred) {
  const tes_sym_view_t* view = view_of(run, operand);
  *out_is_inferred = false;
  tes_sym_t narrow = padded_bytes(run, operand, 1, out_is_inferred);
  if (view->rank < 2) return narrow;
  tes_sym_t is_narrow = tes_sym_at_most(run->table, view->dims[view->rank - 1].size,
                                        tes_merged_int(run, TES_TILE_COLUMNS));
  return tes_sym_choose(run->table, is_narrow, narrow,
                        padded_bytes(run, operand, TES_TILE_COLUMNS + 1, out_is_inferred));
}

static void check_sizes(tes_merged_t* run, const tes_sym_view_t* view) {
  tes_merged_fault(
      run, TES_VERDICT_BOUNDS,
      tes_sym_or(run->table, view->size_doubt, tes_sym_view_has_negative_size(run, view)));
}

static void tally(tes_merged_t* run, candidates_t candidates, tes_sym_t bytes, int change) {
  for (size_t i = 0; i < candidates.count; i++) {
    uintptr_t key[] = {(uintptr_t)candidates.items[i].semaphore, bytes->id};
    tes_map_value_t* known = tes_map_insert(run->arena, &run->tallies, key, sizeof key);
    if (!known->pointer) {
      balance_t* balance = known->pointer = TES_NEW(run->arena, balance_t);
      balance->count.datum.scalar = run->no;
      TES_PUSH(run->arena, &run->balances, balance);
    }
    add_to(run, &((balance_t*)known->pointer)->count, candidates.items[i].is_chosen,
           tes_merged_int(run, change));
  }
}

void tes_merged_note_inferred_sizes(tes_merged_t* run) {
  for (size_t i = 0; i < run->balances.count; i++) {
    tes_sym_t pairs_off = tes_sym_is_zero(run->table, run->balances.items[i]->count.datum.scalar);
    tes_merged_witness(run, tes_sym_not(run->table, pairs_off));
  }
}

// --- Signals and waits ---------------------------------------------------------------------------

static void run_signal(tes_merged_t* run, const tes_instr_t* in) {
  tes_sym_t amount = tes_merged_control(run, &in->args[TES_SIGNAL_AMOUNT]);
  if (!tes_merged_is_never(run, TES_TOPIC_REMAINDER, tes_sym_less(run->table, amount, run->no))) {
    tes_merged_refuse(run, "this may signal a negative amount");
  }
  check_peer(run, &in->args[TES_SIGNAL_PEER]);
  tes_sym_t is_used = tes_sym_less(run->table, run->no, amount);
  candidates_t candidates = find_semaphores(run, &in->args[TES_SIGNAL_SEMAPHORE], is_used);
  add_to_each(run, candidates, amount);
  for (size_t i = 0; i < candidates.count; i++) {
    tes_sym_t count = candidates.items[i].semaphore->count.datum.scalar;
    tes_sym_t overflows = tes_sym_less(run->table, tes_merged_int(run, INT32_MAX), count);
    if (!tes_merged_is_never(run, TES_TOPIC_REMAINDER, overflows)) {
      tes_merged_refuse(run, "this may take its semaphore beyond 2^31");
    }
  }
}

static tes_sym_t what_is_left(tes_merged_t* run, candidate_t candidate, tes_sym_t amount) {
  tes_sym_t count = tes_merged_in_context(run, candidate.semaphore->count.datum.scalar);
  return tes_sym_subtract(run->table, count, amount);
}

static void take(tes_merged_t* run, candidate_t candidate, tes_sym_t left) {
  tes_sym_table_t* t = run->table;
  tes_sym_semaphore_t* semaphore = candidate.semaphore;
  tes_merged_fault(run, TES_VERDICT_DEADLOCK,
                   tes_sym_and(t, candidate.is_chosen, tes_sym_less(t, left, run->no)));
  tes_merged_set_scalar(
      run, &semaphore->count,
      tes_sym_choose(t, candidate.is_chosen, left, semaphore->count.datum.scalar));
  tes_sym_t stays = tes_sym_not(t, tes_sym_and(t, candidate.is_chosen, tes_sym_is_zero(t, left)));
  for (size_t i = 0; i < semaphore->flights.count; i++) {
    tes_state_slot_t* is_open = &semaphore->flights.items[i]->is_open;
    tes_merged_set_scalar(run, is_open, tes_sym_and(t, is_open->datum.scalar, stays));
  }
}

// Most waits leave nothing for any input. Knowing that cuts the semaphore's past off its future.
static candidates_t wait_for(tes_merged_t* run, const tes_instr_t* in, tes_sym_t amount) {
  tes_sym_table_t* t = run->table;
  candidates_t candidates = find_semaphores(run, &in->args[TES_WAIT_SEMAPHORE],
                                            tes_sym_not(t, tes_sym_is_zero(t, amount)));
  tes_sym_t leaves_some = run->no;
  for (size_t i = 0; i < candidates.count; i++) {
    tes_sym_t is_drained = tes_sym_is_zero(t, what_is_left(run, candidates.items[i], amount));
    leaves_some = tes_sym_or(
        t, leaves_some, tes_sym_and(t, candidates.items[i].is_chosen, tes_sym_not(t, is_drained)));
  }
  bool drains = tes_merged_is_never(run, TES_TOPIC_REMAINDER, leaves_some);
  for (size_t i = 0; i < candidates.count; i++) {
    take(run, candidates.items[i],
         drains ? run->no : what_is_left(run, candidates.items[i], amount));
  }
  return candidates;
}

static void run_wait(tes_merged_t* run, const tes_instr_t* in) {
  tes_sym_t amount = tes_merged_control(run, &in->args[TES_WAIT_AMOUNT]);
  if (!tes_merged_is_never(run, TES_TOPIC_ARM, tes_sym_less(run->table, amount, run->no))) {
    tes_merged_refuse(run, "this may wait for a negative amount");
  }
  wait_for(run, in, amount);
}

static void run_wait_dma(tes_merged_t* run, const tes_instr_t* in) {
  check_sizes(run, view_of(run, &in->args[TES_WAIT_TARGET]));
  bool is_inferred;
  tes_sym_t bytes = dma_size(run, &in->args[TES_WAIT_TARGET], &is_inferred);
  candidates_t candidates = wait_for(run, in, bytes);
  if (is_inferred) tally(run, candidates, bytes, -1);
}

static void run_read(tes_merged_t* run, const tes_instr_t* in) {
  find_semaphores(run, &in->args[0], run->yes);
  tes_merged_give_tile(run, in, NULL, (tes_poison_token_t){0});
}

// --- DMAs ----------------------------------------------------------------------------------------

typedef struct {
  tes_sym_access_t source;
  tes_sym_access_t target;
} copy_t;

// Pairs the dimensions off from the last, and gives both sides one imagined tile. Tells whether
// their shapes differ, leaving out sizes of 1. A wrong pairing can only make them seem to.
static tes_sym_t match_shapes(tes_merged_t* run, copy_t* copy) {
  tes_sym_table_t* t = run->table;
  const tes_sym_view_t* a = copy->source.view;
  const tes_sym_view_t* b = copy->target.view;
  tes_sym_t differ = tes_merged_int(run, tes_dtype_bits(a->dtype) != tes_dtype_bits(b->dtype));
  for (int i = a->rank - 1, j = b->rank - 1; i >= 0 || j >= 0;) {
    tes_sym_t own = i >= 0 ? a->dims[i].size : run->yes;
    tes_sym_t other = j >= 0 ? b->dims[j].size : run->yes;
    // With as many dimensions left on each side, a 1 is paired with any size that may be 1 too.
    bool may_match = i == j && own->low <= other->high && other->low <= own->high;
    bool passes_a_one =
        i >= 0 && j >= 0 && tes_sym_is(own, 1) != tes_sym_is(other, 1) && !may_match;
    bool takes_own = passes_a_one ? tes_sym_is(own, 1) : i >= 0;
    bool takes_other = passes_a_one ? tes_sym_is(other, 1) : j >= 0;
    differ = tes_sym_or(t, differ,
                        tes_sym_not(t, tes_sym_equal(t, takes_own ? own : run->yes,
                                                     takes_other ? other : run->yes)));
    int64_t size =
        takes_own && takes_other ? TES_MIN(copy->source.dims[i], copy->target.dims[j]) : 1;
    if (takes_own && takes_other && !tes_sym_is(a->dims[i].padding, 0)) size = copy->target.dims[j];
    if (takes_own) copy->source.dims[i--] = size;
    if (takes_other) copy->target.dims[j--] = size;
  }
  return differ;
}

static bool has_padding(const tes_sym_view_t* view) {
  bool has = false;
  for (int d = 0; d < view->rank; d++) has |= !tes_sym_is(view->dims[d].padding, 0);
  return has;
}

static tes_sym_t is_in_range_at(tes_merged_t* run, const tes_sym_access_t* access,
                                tes_sym_t index) {
  tes_sym_t indices[TES_MAX_RANK];
  tes_index_split(run, index, access->view->rank, access->dims, indices);
  return tes_sym_view_is_in_range(run, access->view, indices);
}

// Padding is unwritten in scratch. In a program's buffer it is poison, or it would leave unnoticed.
static void move(tes_merged_t* run, const copy_t* copy) {
  tes_sym_memory_t* target = copy->target.view->memory;
  bool takes_padding = has_padding(copy->source.view);
  tes_datum_t tile = tes_sym_access_read(run, &copy->source);
  bool are_elements_guessed = !tile.elements && target->contents.datum.elements;
  if (takes_padding && (target->is_programs || are_elements_guessed)) {
    tile.token = tes_token_either(run, tile.token, tes_sym_access_overrun(run, &copy->source));
  }
  tile.token = tes_token_settle(run, tile.token);
  tes_sym_access_write(run, &copy->target, &tile);
  if (!takes_padding || target->is_programs) return;
  tes_sym_t index;
  tes_sym_t covers = tes_sym_access_covers(run, &copy->target, target->watched, &index);
  tes_sym_t is_padding = tes_sym_not(run->table, is_in_range_at(run, &copy->source, index));
  tes_merged_set_scalar(run, &target->is_unwritten,
                        tes_sym_or(run->table, target->is_unwritten.datum.scalar,
                                   tes_sym_and(run->table, covers, is_padding)));
}

static void start_side(tes_merged_t* run, const tes_sym_view_t* view, tes_sym_t covers, bool writes,
                       candidates_t candidates) {
  tes_sym_memory_touch(run, view, covers, writes);
  for (size_t i = 0; i < candidates.count; i++) {
    tes_sym_memory_open(run, view, candidates.items[i].semaphore,
                        tes_sym_and(run->table, covers, candidates.items[i].is_chosen), writes);
  }
}

// What goes into padding does not count as read. Nor need a read be followed if nothing can write.
static void start(tes_merged_t* run, const copy_t* copy, candidates_t candidates,
                  bool may_outlast) {
  tes_sym_memory_t* source = copy->source.view->memory;
  tes_sym_memory_t* target = copy->target.view->memory;
  if (source->is_written || !source->is_programs || may_outlast || source->flights.count) {
    tes_sym_t index;
    bool is_cut_short = has_padding(copy->target.view);
    tes_sym_t reads =
        tes_sym_access_covers(run, &copy->source, source->watched, is_cut_short ? &index : NULL);
    if (is_cut_short) {
      reads = tes_sym_and(run->table, reads, is_in_range_at(run, &copy->target, index));
    }
    start_side(run, copy->source.view, reads, false, candidates);
  }
  start_side(run, copy->target.view,
             tes_sym_access_covers(run, &copy->target, target->watched, NULL), true, candidates);
}

static void run_dma(tes_merged_t* run, const tes_instr_t* in) {
  tes_sym_table_t* t = run->table;
  const tes_sym_view_t* source = view_of(run, &in->args[TES_DMA_SOURCE]);
  const tes_sym_view_t* target = view_of(run, &in->args[TES_DMA_TARGET]);
  copy_t copy = {tes_sym_access_of(source), tes_sym_access_of(target)};
  tes_sym_t differ = match_shapes(run, &copy);
  if (run->mode == TES_MERGED_AIM) {
    move(run, &copy);
    return;
  }
  if (in->args[TES_DMA_SEND_SEMAPHORE].reg != TES_NONE) {
    tes_merged_refuse(run, "this DMA is remote");
  }
  check_peer(run, &in->args[TES_DMA_PEER]);
  check_sizes(run, source);
  check_sizes(run, target);
  tes_sym_t is_used = tes_sym_not(
      t, tes_sym_and(t, tes_sym_view_is_empty(run, source), tes_sym_view_is_empty(run, target)));
  tes_merged_fault(run, TES_VERDICT_BOUNDS, tes_sym_and(t, is_used, differ));
  tes_merged_fault(run, TES_VERDICT_BOUNDS, tes_sym_and(t, is_used, is_faulty(run, source, true)));
  tes_merged_fault(run, TES_VERDICT_BOUNDS, tes_sym_and(t, is_used, is_faulty(run, target, true)));

  const tes_operand_t* semaphore = &in->args[TES_DMA_OWN_SEMAPHORE];
  candidates_t candidates = find_semaphores(run, semaphore, is_used);
  bool is_inferred = false;
  tes_sym_t amount = run->yes;
  if (tes_operand_dtype(semaphore) == TES_DMA_SEMAPHORE) {
    amount = dma_size(run, &in->args[TES_DMA_TARGET], &is_inferred);
  } else if (run->problem->chip->generation < TES_FIRST_GENERATION_TO_COUNT_DMAS ||
             !tes_merged_is_never(run, TES_TOPIC_REMAINDER, tes_sym_not(t, is_used))) {
    tes_merged_refuse(run, "what this DMA adds to a regular semaphore is not known");
  }
  start(run, &copy, candidates, view_of(run, semaphore)->memory->is_programs);
  move(run, &copy);
  add_to_each(run, candidates, amount);
  if (is_inferred) tally(run, candidates, amount, 1);
}

static void run_repeat(tes_merged_t* run, const tes_instr_t* in) {
  tes_sym_t is_first = tes_merged_scalar(run, &in->args[0]).value;
  tes_merged_set_scalar(run, &run->core->runs_first,
                        tes_sym_not(run->table, tes_sym_is_zero(run->table, is_first)));
}

bool tes_merged_run_sync(tes_merged_t* run, const tes_instr_t* in) {
  static void (*const ops[TES_OP_KIND_COUNT])(tes_merged_t*, const tes_instr_t*) = {
      [TES_OP_TPU_ENQUEUE_DMA] = run_dma,   [TES_OP_TPU_WAIT_DMA2] = run_wait_dma,
      [TES_OP_TPU_SEM_SIGNAL] = run_signal, [TES_OP_TPU_SEM_WAIT] = run_wait,
      [TES_OP_TPU_SEM_READ] = run_read,     [TES_OP_TES_REPEAT] = run_repeat,
  };
  tes_op_kind_t kind = in->opcode->kind;
  if (!ops[kind] || (run->mode == TES_MERGED_AIM && kind != TES_OP_TPU_ENQUEUE_DMA)) return false;
  ops[kind](run, in);
  return true;
}
