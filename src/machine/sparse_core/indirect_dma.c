// Indirect DMAs. A gather copies the rows of a table that a list of indices names into a block of
// VMEM, and a scatter copies a block's rows to those of a table. Either may add, and may skip the
// rows that have one index. Like any DMA, it moves its data and raises its semaphore as it starts.
//
// In a trace it is one event for each stretch of rows that are neighbours on both sides, and a last
// one that reads the indices; see tes_indirect_t. tpu/sync.c has the wait.

#include <inttypes.h>
#include <stdlib.h>

#include "src/machine/core/decode.h"
#include "src/machine/core/fault.h"
#include "src/machine/core/follower.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/tpu/dma.h"
#include "src/machine/tpu/dma_size.h"
#include "src/machine/tpu/tpu.h"

enum { SOURCE, TARGET, INDICES, SEMAPHORE, FILTER };  // operands

typedef struct {
  tes_core_t* core;
  const tes_instr_t* in;
  bool is_gather;
  const tes_view_t* table;
  const tes_view_t* block;
  int dim;  // of both, that counts rows
  int64_t count;
  const tes_word_t* indices;
  const tes_word_t* poison;  // of the indices; or NULL
  const tes_word_t* sorted;  // the indices again, if one that occurs twice is a race; or NULL
  bool are_views_sound;      // in range, and of whole elements
  bool is_table_constant;    // nothing can write it meanwhile, so that any rows are neighbours
  tes_event_t rows;          // what the events of its rows have in common
  int64_t amount_left;
} stream_t;

// Rows of the block from `first` up to `end`, whose indices are from `low` to `high`.
typedef struct {
  int64_t first, end;
  int64_t low, high;
  bool is_one_copy;  // each index is the one after the last
} stretch_t;

// --- Stretches of rows ---------------------------------------------------------------------------

static bool is_poisoned(const stream_t* s, int64_t at) { return s->poison && s->poison[at].u; }

static bool is_skipped(const stream_t* s, int64_t at) {
  const tes_operand_t* filter = &s->in->args[FILTER];
  return filter->reg != TES_NONE && !is_poisoned(s, at) &&
         s->indices[at].i == tes_scalar(s->core, filter);
}

static bool is_in_range(const stream_t* s, int64_t at) {
  return s->indices[at].i >= 0 && s->indices[at].i < s->table->dims[s->dim].size;
}

static bool is_sound(const stream_t* s, int64_t at) {
  return s->are_views_sound && !is_poisoned(s, at) && is_in_range(s, at);
}

static int compare_indices(const void* a, const void* b) {
  int32_t left = ((const tes_word_t*)a)->i, right = ((const tes_word_t*)b)->i;
  return (left > right) - (left < right);
}

// Such a row gets an event of its own, so that a report can name it.
static bool occurs_twice(const stream_t* s, int64_t at) {
  if (!s->sorted) return false;
  const tes_word_t* found =
      bsearch(&s->indices[at], s->sorted, (size_t)s->count, sizeof *found, compare_indices);
  return (found > s->sorted && found[-1].i == found->i) ||
         (found + 1 < s->sorted + s->count && found[1].i == found->i);
}

static stretch_t find_stretch(const stream_t* s, int64_t first) {
  stretch_t stretch = {first, first + 1, s->indices[first].i, s->indices[first].i, true};
  if (occurs_twice(s, first)) return stretch;
  for (; stretch.end < s->count; stretch.end++) {
    int64_t at = stretch.end, index = s->indices[at].i;
    bool touches = index == stretch.high + 1 || index == stretch.low - 1;
    if (!touches && !s->is_table_constant) break;
    if (is_skipped(s, at) || !is_sound(s, at) || occurs_twice(s, at)) break;
    stretch.is_one_copy &= index == stretch.high + 1;
    stretch.low = TES_MIN(stretch.low, index);
    stretch.high = TES_MAX(stretch.high, index);
  }
  return stretch;
}

// --- Moving them ---------------------------------------------------------------------------------

typedef struct {
  tes_view_t source, target;
} ends_t;

static void take_rows(const stream_t* s, stretch_t stretch, ends_t* out) {
  tes_view_t* table = s->is_gather ? &out->source : &out->target;
  tes_view_t* block = s->is_gather ? &out->target : &out->source;
  tes_view_assign(table, s->table);
  tes_view_assign(block, s->block);
  tes_view_slice(table, s->dim, stretch.low, stretch.high + 1 - stretch.low, 1);
  tes_view_slice(block, s->dim, stretch.first, stretch.end - stretch.first, 1);
}

static void take_row(const stream_t* s, int64_t at, ends_t* out) {
  take_rows(s, (stretch_t){at, at + 1, s->indices[at].i, s->indices[at].i, true}, out);
}

static void record_rows(stream_t* s, tes_event_t event) {
  if (!s->core->machine->trace) return;
  if ((event.indirect & TES_INDIRECT_SUMS) && !event.adds) {
    tes_event_t load = {TES_EVENT_LOAD, .indirect = event.indirect, .source = event.target};
    tes_record_event(s->core, s->in, load);
  }
  tes_record_event(s->core, s->in, event);
  tes_follower_end_write(s->core);
  s->amount_left -= event.amount;
}

static void move_stretch(stream_t* s, stretch_t stretch) {
  tes_machine_t* machine = s->core->machine;
  tes_event_t event = s->rows;
  ends_t ends;
  take_rows(s, stretch, &ends);
  if (machine->trace) {
    tes_record_region(machine, s->core, &ends.source, &event.source);
    tes_record_region(machine, s->core, &ends.target, &event.target);
  }
  if (stretch.is_one_copy) tes_dma_transfer(s->core, s->in, &ends.source, &ends.target, &event);
  for (int64_t at = stretch.first; !stretch.is_one_copy && at < stretch.end; at++) {
    take_row(s, at, &ends);
    tes_dma_transfer(s->core, s->in, &ends.source, &ends.target, &event);
  }
  record_rows(s, event);
}

static void report_index(const stream_t* s, int64_t at) {
  const tes_operand_t* list = &s->in->args[INDICES];
  tes_fault(s->core, s->in, TES_VERDICT_BOUNDS, s->table->memory,
            "this %s is out of bounds: the index at position %" PRId64 " of %s is %" PRId32
            ", but there are %" PRId64 " rows to choose from in %s",
            s->is_gather ? "gather" : "scatter", at,
            tes_operand_is_view(list) ? tes_view(s->core, list)->memory->name : "its list",
            s->indices[at].i, s->table->dims[s->dim].size, s->table->memory->name);
}

// The row goes as a plain DMA would, which reports what else is wrong and moves what it can.
static void move_faulty_row(stream_t* s, int64_t at) {
  ends_t ends;
  take_row(s, at, &ends);
  if (is_poisoned(s, at)) {
    tes_view_t* table = s->is_gather ? &ends.source : &ends.target;
    table->offset_poison = TES_MAX(table->offset_poison, (tes_poison_t)s->poison[at].u);
  } else if (!is_in_range(s, at) && !s->table->offset_poison) {
    report_index(s, at);
  }
  tes_event_t event = s->rows;
  tes_dma_move(s->core, s->in, &ends.source, &ends.target, &event);
  record_rows(s, event);
}

static tes_progress_t move_rows(stream_t* s) {
  s->core->machine->steps += s->count;
  for (int64_t at = 0; at < s->count;) {
    if (is_skipped(s, at)) {
      at++;
    } else if (is_sound(s, at)) {
      stretch_t stretch = find_stretch(s, at);
      move_stretch(s, stretch);
      at = stretch.end;
    } else {
      move_faulty_row(s, at++);
    }
    TES_GO(tes_go_on(s->core));
  }
  return TES_PROGRESS_GO;
}

// --- The op --------------------------------------------------------------------------------------

// Whether nothing can write the table while this gather runs: no argument of the launch that is
// written has its memory, and no DMA outlives a kernel. Then one event may claim to read rows that
// it does not. That can hide nothing, and whether an unwritten row matters is for poison to tell.
static bool is_table_constant(const stream_t* s) {
  const tes_code_t* code = s->core->team->code;
  if (!s->is_gather || s->table->memory->owner) return false;
  for (int i = 0; i < tes_code_buffer_count(code); i++) {
    if (code->roots.items[i].is_written && s->core->memories[i] == s->table->memory) return false;
  }
  return !tes_pod(s->core->machine)->has_lasting_dmas;
}

static bool is_view_sound(const tes_view_t* view) {
  return !view->offset_poison && !tes_view_overrun(view) && view->split == 1;
}

// Sizes that are given at run time may not fit each other.
static bool check_shapes(const stream_t* s) {
  bool fits = s->block->dims[s->dim].size == s->count;
  for (int d = 0; d < s->block->rank; d++) {
    fits &= d == s->dim || s->block->dims[d].size == s->table->dims[d].size;
  }
  if (fits) return true;
  tes_arena_t* arena = s->core->machine->arena;
  tes_shape_t table = tes_view_shape(s->table), block = tes_view_shape(s->block);
  tes_fault(s->core, s->in, TES_VERDICT_BOUNDS, s->block->memory,
            "this %s has %" PRId64 " indices into %s, but its %s is %s",
            s->is_gather ? "gather" : "scatter", s->count, tes_shape_format(arena, &table),
            s->is_gather ? "target" : "source", tes_shape_format(arena, &block));
  return false;
}

// Takes a copy, since a gather may overwrite its own list. False after a fault.
static bool read_indices(stream_t* s, tes_id_t* out_region) {
  tes_core_t* core = s->core;
  const tes_operand_t* list = &s->in->args[INDICES];
  const tes_view_t* view = tes_operand_is_view(list) ? tes_view(core, list) : NULL;
  if (view && !tes_check_view(core, s->in, view, "the list of indices")) return false;
  tes_word_t* room = tes_machine_workspace(core->machine, s->in, 3 * s->count);
  if (!room) return false;
  s->indices = view ? room : tes_words(core, list);
  s->poison = view ? room + s->count : tes_poison_words(core, list);
  if (view) {
    tes_numbers_fill(room, s->count, 0);
    tes_transfer_read(core, s->in, view, room, room + s->count);
  }
  if (core->machine->options.follows_nans) s->poison = NULL;  // it marks bits that were a NaN
  if (!core->machine->trace) return true;
  if (view) tes_record_region(core->machine, core, view, out_region);
  if (!s->is_gather && !s->rows.adds) {
    tes_word_t* sorted = memcpy(room + 2 * s->count, s->indices, sizeof *room * (size_t)s->count);
    qsort(sorted, (size_t)s->count, sizeof *sorted, compare_indices);
    s->sorted = sorted;
  }
  return true;
}

static bool check_filter(tes_core_t* core, const tes_instr_t* in) {
  if (in->args[FILTER].reg == TES_NONE) return true;
  tes_poison_t poison = tes_poison_of_scalar(core, &in->args[FILTER]);
  if (poison) tes_poison_decides(core, in, poison, "which rows are skipped");
  return !poison;
}

// JAX's tests rely on this, but its source doubts it; see docs/sparse-core.md.
static void note_scatter(tes_machine_t* machine, const tes_instr_t* in) {
  if (!machine->trace || !tes_fault_is_first(machine, in, TES_VERDICT_OK, NULL)) return;
  tes_assumption_t assumption = {
      tes_record_site(machine, in->loc),
      "this scatter's rows have been written once it is awaited, and not only read"};
  TES_PUSH(machine->trace->arena, &machine->trace->assumptions, assumption);
}

static tes_progress_t run_indirect_dma(tes_core_t* core, const tes_instr_t* in) {
  tes_event_t whole = *(const tes_event_t*)in->detail;
  bool is_gather = whole.indirect & TES_INDIRECT_GATHER;
  const tes_operand_t* list = &in->args[INDICES];
  const tes_operand_t* block = &in->args[is_gather ? TARGET : SOURCE];
  stream_t s = {core,
                in,
                is_gather,
                .table = tes_view(core, &in->args[is_gather ? SOURCE : TARGET]),
                .block = tes_view(core, block),
                .dim = list->type->shape.rank - 1};
  bool is_list_view = tes_operand_is_view(list);
  if (!tes_dma_size_is_sound(core, in, s.table) || !tes_dma_size_is_sound(core, in, s.block) ||
      (is_list_view && !tes_dma_size_is_sound(core, in, tes_view(core, list)))) {
    return TES_PROGRESS_STOP;
  }
  s.count = is_list_view ? tes_view_elements(tes_view(core, list)) : list->count;
  if (!check_shapes(&s)) return TES_PROGRESS_STOP;

  // Rows that are skipped count too.
  s.amount_left = tes_dma_size(core, block);
  if (s.amount_left == 0) return TES_PROGRESS_GO;
  if (!check_filter(core, in) ||
      !tes_dma_raise(core, in, &in->args[SEMAPHORE], core, s.amount_left, &whole.semaphore)) {
    return TES_PROGRESS_STOP;
  }

  // How the events share the amount makes no difference, if each has some. Half a row leaves enough
  // for the last, and keeps the unit in which the verifier counts large.
  int64_t row_bytes = s.amount_left / s.count;
  if (row_bytes < 2) {
    return tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
                     "an indirect DMA of rows of less than 2 bytes is not modelled");
  }
  if (!is_gather) note_scatter(core->machine, in);
  s.rows = whole;
  s.rows.indirect |= TES_INDIRECT_ROWS;
  s.rows.amount = row_bytes % 2 ? 1 : row_bytes / 2;
  s.are_views_sound = is_view_sound(s.table) && is_view_sound(s.block);
  s.is_table_constant = is_table_constant(&s);
  if (!read_indices(&s, &whole.source)) return TES_PROGRESS_STOP;
  tes_progress_t progress = move_rows(&s);
  whole.amount = s.amount_left;
  whole.adds = false;
  if (core->machine->trace) tes_record_event(core, in, whole);
  return progress;
}

// The list is [n] or [1, n]. The table and the block have as many dimensions before their rows.
static bool have_fitting_types(const tes_instr_t* in) {
  const tes_shape_t* source = &in->args[SOURCE].type->shape;
  const tes_shape_t* target = &in->args[TARGET].type->shape;
  const tes_shape_t* list = &in->args[INDICES].type->shape;
  return tes_number_bits(list->dtype) == 32 && !tes_dtype_is_float(list->dtype) &&
         source->dtype == target->dtype && source->rank == target->rank &&
         source->rank >= list->rank &&
         (list->rank == 1 || (list->rank == 2 && list->dims[0] == 1 && source->dims[0] == 1)) &&
         tes_operand_dtype(&in->args[SEMAPHORE]) == TES_DMA_SEMAPHORE;
}

// docs/sparse-core.md has the source of the rule for which adds are atomic.
static tes_status_t decode_indirect_dma(tes_decoder_t* d, tes_instr_t* in) {
  const tes_operand_t* target = &in->args[TARGET];
  const tes_operand_t* list = &in->args[INDICES];
  bool is_gather;
  TES_TRY(tes_dma_decode_direction(d, &in->args[SOURCE], target, &is_gather));
  if (!have_fitting_types(in) ||
      (tes_operand_is_view(list) && list->type->space != TES_SPACE_VMEM)) {
    return tes_decode_refuse(d,
                             "it takes two references of one type and rank, a row of i32 indices "
                             "in VMEM or in a register, and a DMA semaphore");
  }
  tes_event_t* event = TES_NEW(d->arena, tes_event_t);
  event->kind = TES_EVENT_DMA;
  event->indirect = is_gather ? TES_INDIRECT_GATHER : TES_INDIRECT_SCATTER;
  if (tes_decode_flag(d, "add")) {
    event->indirect |= TES_INDIRECT_SUMS;
    event->adds = target->type->space == TES_SPACE_VMEM_SHARED &&
                  tes_dtype_bits(tes_operand_dtype(target)) == 32;
  }
  in->detail = event;
  return TES_OK;
}

TES_TPU_OPCODE(TPU_ENQUEUE_INDIRECT_DMA, .run = run_indirect_dma, .decode = decode_indirect_dma,
               .index_lists = 1U << INDICES);
