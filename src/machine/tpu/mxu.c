// The ops with which a kernel drives an MXU itself. A right-hand side is pushed to a staging
// register, and loaded from there as the weights. Each left-hand side is multiplied by the weights,
// into accumulators from 7x on and into a FIFO before, and the results are popped from there.
//
// Two things are kept. Which places are filled is known in every run, and misuse is a fault at the
// op. What they are filled with lies in a root that no op of the IR names, one for each MXU. The
// ops take it as hidden operands, so a plan keeps its values only if the results are needed.
//
// The rules are those that Pallas documents: a staging register is loaded once for each push, and
// a kernel leaves nothing behind. So every launch starts with empty MXUs.

#include "src/machine/tpu/mxu.h"

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/ops/matmul.h"
#include "src/machine/tpu/tpu.h"
#include "src/target/tiles.h"

enum {
  MAX_MXUS = 4,
  MAX_COLUMNS = 256,
  STAGING_REGISTERS = 2,
  WEIGHTS = STAGING_REGISTERS,  // the place of a right-hand side that has been loaded
  ENTRIES = 128,                // of results, each as high as a tile and as wide as the MXU
  // The words of an MXU's root: three right-hand sides, and then the entries. A right-hand side of
  // a type under 8 bits has twice the rows.
  RHS_WORDS = 2 * MAX_COLUMNS * MAX_COLUMNS,
  FIRST_RESULT = (WEIGHTS + 1) * RHS_WORDS,
  ROOT_WORDS = FIRST_RESULT + ENTRIES * TES_TILE_ROWS * MAX_COLUMNS,
};

// The MXUs of a chip.
typedef struct {
  int count;
  int columns;
  bool accumulates;  // else it has a FIFO
} design_t;

static design_t design_of(const tes_core_t* core) {
  int generation = core->machine->options.chip->generation;
  return generation < 6 ? (design_t){4, 128, false} : (design_t){2, 256, generation >= 7};
}

// A staging register, the weights, or an entry.
typedef struct {
  const tes_instr_t* filler;  // NULL while it is empty
  bool has_floats;
  int64_t rows;  // of a right-hand side
} place_t;

typedef struct {
  bool is_in_use;  // in this launch
  place_t sides[WEIGHTS + 1];
  place_t entries[ENTRIES];
  int64_t pushed;  // entries that the FIFO has taken, and given back. It is a ring.
  int64_t popped;
} mxu_t;

struct tes_mxus_t {
  mxu_t items[MAX_MXUS];
};

// An instruction's `detail`.
typedef struct {
  int64_t mxu;
  int64_t staging;  // the register that it pushes to or loads from, or TES_NONE
  int64_t address;  // of its first accumulator, in vector registers; TES_NONE for the FIFO
  bool transposes;
} request_t;

enum { PUSHES, USES_ACCUMULATORS, USES_FIFO };  // the opcodes' variants

// --- The contents --------------------------------------------------------------------------------

// Words of an MXU's root.
typedef struct {
  tes_view_t view;
  tes_word_t* values;  // NULL if the plan keeps none
} stretch_t;

static stretch_t stretch_of(const tes_core_t* core, const tes_instr_t* in, int64_t at,
                            int64_t count) {
  stretch_t stretch;
  tes_view_assign(&stretch.view, tes_view(core, &in->args[in->arg_count - 1]));
  tes_view_narrow(&stretch.view, 0, at, count);
  tes_word_t* all = (tes_word_t*)stretch.view.memory->data;
  stretch.values = all ? all + at : NULL;
  return stretch;
}

static stretch_t entries_of(const tes_core_t* core, const tes_instr_t* in, int64_t first,
                            int64_t count) {
  int64_t words = (int64_t)TES_TILE_ROWS * design_of(core).columns;
  return stretch_of(core, in, FIRST_RESULT + first * words, count * words);
}

static void transpose(const tes_word_t* from, int64_t rows, int64_t columns, tes_word_t* to) {
  for (int64_t i = 0; i < rows * columns; i++) to[i % columns * rows + i / columns] = from[i];
}

static void write_rhs(tes_core_t* core, const tes_instr_t* in) {
  const request_t* request = in->detail;
  const tes_operand_t* rhs = &in->args[0];
  stretch_t target = stretch_of(core, in, request->staging * RHS_WORDS, rhs->count);
  const tes_word_t* values = tes_words(core, rhs);
  const tes_word_t* poison = tes_poison_words(core, rhs);
  if (request->transposes && target.view.memory->is_tracked) {
    const int64_t* dims = rhs->type->shape.dims;
    tes_word_t* room = tes_machine_workspace(core->machine, in, rhs->count);
    if (!room) return;
    if (target.values) transpose(values, dims[0], dims[1], target.values);
    if (poison) transpose(poison, dims[0], dims[1], room);
    values = target.values;
    poison = poison ? room : NULL;
  }
  tes_transfer_write(core, in, &target.view, values, poison);
}

// Adds the product of some of the left-hand side's rows to entries that lie together.
static void add_product(tes_core_t* core, const tes_instr_t* in, int64_t first_row,
                        int64_t first_entry, int64_t entries) {
  const tes_operand_t* lhs = &in->args[0];
  tes_product_t p = {.batches = 1,
                     .m = entries * TES_TILE_ROWS,
                     .n = design_of(core).columns,
                     .k = lhs->type->shape.dims[1],
                     .dtype = tes_dtype_is_float(tes_operand_dtype(lhs)) ? TES_F32 : TES_I32};
  stretch_t weights = stretch_of(core, in, (int64_t)WEIGHTS * RHS_WORDS, p.k * p.n);
  stretch_t sum = entries_of(core, in, first_entry, entries);
  if (sum.values) {
    tes_product_add(&p, tes_words(core, lhs) + first_row * p.k, weights.values, sum.values);
    core->machine->steps += p.m * p.n * p.k / TES_MULTIPLIES_PER_STEP;
  }
  const tes_word_t* lhs_poison = tes_poison_words(core, lhs);
  if (!sum.view.memory->is_tracked || (!lhs_poison && tes_transfer_is_sound(&sum.view, false))) {
    return;
  }
  tes_word_t* sum_poison = tes_machine_workspace(core->machine, in, (p.m + p.k) * p.n + p.m * p.k);
  if (!sum_poison) return;
  tes_word_t* weights_poison = sum_poison + p.m * p.n;
  tes_word_t* no_poison = weights_poison + p.k * p.n;
  tes_numbers_fill(no_poison, p.m * p.k, 0);
  tes_transfer_read(core, in, &sum.view, NULL, sum_poison);
  tes_transfer_read(core, in, &weights.view, NULL, weights_poison);
  tes_product_spread(&p, lhs_poison ? lhs_poison + first_row * p.k : no_poison, weights_poison,
                     sum_poison);
  tes_transfer_write(core, in, &sum.view, sum.values, sum_poison);
}

// --- The rules -----------------------------------------------------------------------------------

// The instruction's MXU, or NULL after a fault if the chip has none such.
static mxu_t* find_mxu(tes_core_t* core, const tes_instr_t* in) {
  const request_t* request = in->detail;
  const char* chip = core->machine->options.chip->name;
  design_t design = design_of(core);
  if (request->mxu >= design.count) {
    tes_fault(core, in, TES_VERDICT_BOUNDS, NULL, "this uses MXU %d, but %s has MXUs 0 to %d",
              (int)request->mxu, chip, design.count - 1);
    return NULL;
  }
  if (in->opcode->variant == (design.accumulates ? USES_FIFO : USES_ACCUMULATORS)) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL, "%s is not modelled on %s, whose MXUs %s",
              tes_opcode_name(in->opcode), chip,
              design.accumulates ? "have no FIFO" : "have no accumulators");
    return NULL;
  }
  tes_pod_core_t* own = tes_pod_core(core);
  if (!own->mxus) own->mxus = TES_NEW(core->machine->arena, tes_mxus_t);
  mxu_t* mxu = &own->mxus->items[request->mxu];
  if (!mxu->is_in_use) {
    stretch_t all = stretch_of(core, in, 0, ROOT_WORDS);
    tes_memory_mark_written(all.view.memory);
    if (all.values) tes_numbers_fill(all.values, ROOT_WORDS, 0);
    mxu->is_in_use = true;
  }
  return mxu;
}

static tes_progress_t refuse_shape(tes_core_t* core, const tes_instr_t* in,
                                   const tes_operand_t* tile) {
  return tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
                   "%s of %s is not modelled on %s, whose MXUs have %d columns",
                   tes_opcode_name(in->opcode),
                   tes_shape_format(core->machine->arena, &tile->type->shape),
                   core->machine->options.chip->name, design_of(core).columns);
}

static tes_progress_t refuse_mixture(tes_core_t* core, const tes_instr_t* in) {
  return tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
                   "mixing floats and integers in an MXU is not modelled");
}

static place_t filled_by(const tes_instr_t* in, int64_t rows) {
  return (place_t){in, tes_dtype_is_float(tes_operand_dtype(&in->args[0])), rows};
}

static tes_progress_t run_push(tes_core_t* core, const tes_instr_t* in) {
  const request_t* request = in->detail;
  mxu_t* mxu = find_mxu(core, in);
  if (!mxu) return TES_PROGRESS_STOP;
  const int64_t* dims = in->args[0].type->shape.dims;
  int64_t rows = dims[request->transposes];
  int64_t columns = design_of(core).columns;
  if (dims[!request->transposes] != columns || (rows != columns && rows != 2 * columns)) {
    return refuse_shape(core, in, &in->args[0]);
  }
  place_t* staging = &mxu->sides[request->staging];
  if (staging->filler) {
    TES_GO(tes_fault(core, in, TES_VERDICT_LEFTOVER, NULL,
                     "this pushes to staging register %d of MXU %d, which still holds what line %d "
                     "pushed; load that first, with load_staged_rhs=%d",
                     (int)request->staging, (int)request->mxu, staging->filler->loc->line,
                     (int)request->staging));
  }
  *staging = filled_by(in, rows);
  write_rhs(core, in);
  return tes_go_on(core);
}

// Sees to it that the MXU has weights. After a fault they are poison that is known already.
static void load_weights(tes_core_t* core, const tes_instr_t* in, mxu_t* mxu) {
  const request_t* request = in->detail;
  place_t* source = &mxu->sides[request->staging == TES_NONE ? WEIGHTS : request->staging];
  if (source->filler && request->staging == TES_NONE) return;
  stretch_t weights = stretch_of(core, in, (int64_t)WEIGHTS * RHS_WORDS, RHS_WORDS);
  if (source->filler) {
    stretch_t staged = stretch_of(core, in, request->staging * RHS_WORDS, RHS_WORDS);
    tes_view_narrow(&staged.view, 0, 0, source->rows * design_of(core).columns);
    tes_view_narrow(&weights.view, 0, 0, source->rows * design_of(core).columns);
    tes_transfer_copy(core, in, &staged.view, &weights.view);
    mxu->sides[WEIGHTS] = *source;
    source->filler = NULL;
    return;
  }
  if (request->staging == TES_NONE) {
    tes_fault(core, in, TES_VERDICT_UNINIT, NULL,
              "this multiplies in MXU %d, which has loaded no right-hand side; push one, and load "
              "it with load_staged_rhs",
              (int)request->mxu);
  } else {
    tes_fault(core, in, TES_VERDICT_UNINIT, NULL,
              "this loads staging register %d of MXU %d, which is empty; each load takes a push",
              (int)request->staging, (int)request->mxu);
  }
  tes_transfer_fill(core, in, &weights.view, TES_POISON_REPORTED);
  mxu->sides[WEIGHTS] = filled_by(in, in->args[0].type->shape.dims[1]);
}

// The first of `count` accumulators that the instruction names, or TES_NONE after a fault.
static int64_t find_accumulators(tes_core_t* core, const tes_instr_t* in, int64_t count) {
  const request_t* request = in->detail;
  int64_t width = design_of(core).columns / TES_TILE_COLUMNS;
  if (request->address % width != 0) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
              "an accumulator's address that is no multiple of %d is not modelled", (int)width);
  } else if (request->address / width + count > ENTRIES) {
    tes_fault(core, in, TES_VERDICT_BOUNDS, NULL,
              "this uses the accumulators at %lld to %lld, but MXU %d has 0 to %d",
              (long long)request->address, (long long)(request->address + count * width - 1),
              (int)request->mxu, (int)(ENTRIES * width - 1));
  } else {
    return request->address / width;
  }
  return TES_NONE;
}

// The place of `count` more entries in the FIFO, or TES_NONE after a fault.
static int64_t extend_fifo(tes_core_t* core, const tes_instr_t* in, mxu_t* mxu, int64_t count) {
  tes_machine_t* machine = core->machine;
  if (mxu->pushed - mxu->popped + count > ENTRIES) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
              "more than %d rows in an MXU's FIFO are not modelled", ENTRIES * TES_TILE_ROWS);
    return TES_NONE;
  }
  if (machine->trace && tes_fault_is_first(machine, in, TES_VERDICT_OK, NULL)) {
    tes_assumption_t assumption = {tes_record_site(machine, in->loc),
                                   "the MXU's FIFO has room for this. Its depth is not published"};
    TES_PUSH(machine->trace->arena, &machine->trace->assumptions, assumption);
  }
  mxu->pushed += count;
  return (mxu->pushed - count) % ENTRIES;
}

static tes_progress_t run_multiply(tes_core_t* core, const tes_instr_t* in) {
  mxu_t* mxu = find_mxu(core, in);
  if (!mxu) return TES_PROGRESS_STOP;
  const int64_t* dims = in->args[0].type->shape.dims;
  int64_t count = dims[0] / TES_TILE_ROWS;
  int64_t columns = design_of(core).columns;
  if (dims[0] % TES_TILE_ROWS != 0 || (dims[1] != columns && dims[1] != 2 * columns)) {
    return refuse_shape(core, in, &in->args[0]);
  }
  load_weights(core, in, mxu);
  place_t result = filled_by(in, TES_TILE_ROWS);
  if (mxu->sides[WEIGHTS].has_floats != result.has_floats) return refuse_mixture(core, in);
  if (mxu->sides[WEIGHTS].rows != dims[1]) return refuse_shape(core, in, &in->args[0]);
  int64_t first = in->opcode->variant == USES_FIFO ? extend_fifo(core, in, mxu, count)
                                                   : find_accumulators(core, in, count);
  if (first == TES_NONE) return TES_PROGRESS_STOP;
  for (int64_t i = 0; i < count; i++) {
    place_t* entry = &mxu->entries[(first + i) % ENTRIES];
    if (entry->filler && entry->has_floats != result.has_floats) return refuse_mixture(core, in);
    *entry = result;
  }
  int64_t before_wrap = TES_MIN(count, ENTRIES - first);
  add_product(core, in, 0, first, before_wrap);
  if (before_wrap < count) {
    add_product(core, in, before_wrap * TES_TILE_ROWS, 0, count - before_wrap);
  }
  return tes_go_on(core);
}

// The place of the FIFO's `count` oldest entries, or TES_NONE after a fault.
static int64_t shorten_fifo(tes_core_t* core, const tes_instr_t* in, mxu_t* mxu, int64_t count) {
  const request_t* request = in->detail;
  if (count > mxu->pushed - mxu->popped) {
    tes_fault(core, in, TES_VERDICT_UNINIT, NULL,
              "this pops %d rows from the FIFO of MXU %d, which holds %d",
              (int)count * TES_TILE_ROWS, (int)request->mxu,
              (int)(mxu->pushed - mxu->popped) * TES_TILE_ROWS);
    return TES_NONE;
  }
  mxu->popped += count;
  return (mxu->popped - count) % ENTRIES;
}

// A pipelined loop pops once before anything has been multiplied, and throws that away. So an empty
// accumulator gives poison, and no fault yet.
static tes_poison_t poison_of_empty(tes_core_t* core, const tes_instr_t* in) {
  core->machine->saw_poison = true;
  if (!in->tracked) return 0;
  return tes_poison_create(core, in, TES_ORIGIN_UNWRITTEN, NULL,
                           "this pops accumulators that no product has been added to");
}

// Moves an entry to the result's `index`th rows, and leaves zeros in its place.
static void pop_entry(tes_core_t* core, const tes_instr_t* in, int64_t entry, tes_poison_t fill,
                      int64_t index, tes_word_t* poison) {
  stretch_t source = entries_of(core, in, entry, 1);
  int64_t words = tes_view_elements(&source.view);
  tes_word_t* values = in->out.computed ? tes_words(core, &in->out) + index * words : NULL;
  tes_transfer_read(core, in, &source.view, values, poison ? poison + index * words : NULL);
  if (poison && fill) tes_numbers_fill(poison + index * words, words, fill);
  tes_transfer_fill(core, in, &source.view, 0);
}

static tes_progress_t run_pop(tes_core_t* core, const tes_instr_t* in) {
  mxu_t* mxu = find_mxu(core, in);
  if (!mxu) return TES_PROGRESS_STOP;
  const int64_t* dims = in->out.type->shape.dims;
  int64_t count = dims[0] / TES_TILE_ROWS;
  if (dims[0] % TES_TILE_ROWS != 0 || dims[1] != design_of(core).columns ||
      tes_number_bits(tes_operand_dtype(&in->out)) != 32) {
    return refuse_shape(core, in, &in->out);
  }
  int64_t first = in->opcode->variant == USES_FIFO ? shorten_fifo(core, in, mxu, count)
                                                   : find_accumulators(core, in, count);
  if (first == TES_NONE) return TES_PROGRESS_STOP;
  bool has_floats = tes_dtype_is_float(tes_operand_dtype(&in->out));
  bool is_sound = tes_transfer_is_sound(tes_view(core, &in->args[0]), false);
  for (int64_t i = 0; i < count; i++) {
    const place_t* entry = &mxu->entries[(first + i) % ENTRIES];
    if (entry->filler && entry->has_floats != has_floats) return refuse_mixture(core, in);
    is_sound &= entry->filler != NULL;
  }
  tes_poison_set(core, in, 0);
  tes_word_t* poison = in->tracked && !is_sound ? tes_poison_begin(core, in) : NULL;
  for (int64_t i = 0; i < count; i++) {
    place_t* entry = &mxu->entries[(first + i) % ENTRIES];
    tes_poison_t fill = entry->filler ? 0 : poison_of_empty(core, in);
    pop_entry(core, in, (first + i) % ENTRIES, fill, i, poison);
    entry->filler = NULL;
  }
  if (poison) tes_poison_end(core, in);
  return tes_go_on(core);
}

static void report_leftovers(tes_core_t* core, const mxu_t* mxu, int index) {
  for (int i = 0; i < STAGING_REGISTERS; i++) {
    if (!mxu->sides[i].filler) continue;
    tes_fault(core, mxu->sides[i].filler, TES_VERDICT_LEFTOVER, NULL,
              "this push is still in staging register %d of MXU %d when the kernel ends", i, index);
  }
  for (int i = 0; i < ENTRIES; i++) {
    if (!mxu->entries[i].filler) continue;
    tes_fault(core, mxu->entries[i].filler, TES_VERDICT_LEFTOVER, NULL,
              "this product is still in MXU %d when the kernel ends; pop all of its rows", index);
  }
}

void tes_mxus_end_launch(tes_core_t* core) {
  tes_mxus_t* mxus = tes_pod_core(core)->mxus;
  for (int i = 0; mxus && i < MAX_MXUS; i++) {
    if (core->state == TES_PROGRESS_END) report_leftovers(core, &mxus->items[i], i);
    mxus->items[i] = (mxu_t){0};
  }
}

// --- Decoding ------------------------------------------------------------------------------------

// The view of an MXU's root, which is made on first use. A code's `chip_state` holds these views.
static tes_operand_t view_of_mxu(tes_decoder_t* d, int64_t mxu) {
  static const tes_type_t type = {TES_TYPE_MEMREF, {TES_F32, 1, {ROOT_WORDS}}, TES_SPACE_ANY};
  tes_code_t* code = d->code;
  if (!code->chip_state) code->chip_state = TES_NEW_ARRAY(d->arena, tes_operand_t, MAX_MXUS);
  tes_operand_t* view = (tes_operand_t*)code->chip_state + mxu;
  if (view->type) return *view;
  *view = tes_decode_temporary(d, &type);
  int root = tes_decode_root(d, tes_format(d->arena, "MXU %d", (int)mxu), &type, TES_SCOPE_KERNEL);
  code->registers.items[view->reg].root = root;
  code->roots.items[root].reg = view->reg;
  return *view;
}

static tes_status_t decode_request(tes_decoder_t* d, tes_instr_t* in) {
  bool pushes = in->opcode->variant == PUSHES;
  request_t request = {
      .mxu = tes_decode_int(d, "mxu_index", TES_NONE),
      .staging = pushes ? tes_decode_int(d, "staging_register", 0)
                        : tes_decode_int(d, "load_staged_rhs", TES_NONE),
      .address = tes_decode_int(d, "acc", TES_NONE),
      .transposes = tes_decode_flag(d, "transpose"),
  };
  if (d->code->kernel->core_kind != TES_CORE_TENSOR) {
    return tes_decode_refuse(d, "only a TensorCore has MXUs");
  }
  if ((in->arg_count ? in->args[0].type : in->out.type)->shape.rank != 2) {
    return tes_decode_refuse(d, "its tile must have rank 2");
  }
  bool is_staged = pushes || *tes_decode_text(d, "load_staged_rhs");
  if (request.mxu < 0 || request.mxu >= MAX_MXUS || request.staging >= STAGING_REGISTERS ||
      (is_staged && request.staging < 0)) {
    return tes_decode_refuse(d, "only MXUs 0 to %d, with staging registers 0 to %d, are modelled",
                             MAX_MXUS - 1, STAGING_REGISTERS - 1);
  }
  if (in->opcode->variant == USES_ACCUMULATORS &&
      (request.address < 0 || request.address > INT32_MAX)) {
    return tes_decode_refuse(d, "it must have the address of an accumulator");
  }
  tes_operand_t view = view_of_mxu(d, request.mxu);
  view.role = TES_ROLE_READ;
  in->args[in->arg_count++] = view;
  view.role = TES_ROLE_WRITE;
  in->args[in->arg_count++] = view;
  in->detail = tes_arena_copy(d->arena, &request, sizeof request);
  return TES_OK;
}

#define MXU_OPCODE(op, function, sort) \
  TES_TPU_OPCODE(op, .run = (function), .decode = decode_request, .variant = (sort))

MXU_OPCODE(TPU_MATMUL_PUSH_RHS, run_push, PUSHES);
MXU_OPCODE(TPU_MATMUL_ACC_LHS, run_multiply, USES_ACCUMULATORS);
MXU_OPCODE(TPU_MATMUL_POP, run_pop, USES_ACCUMULATORS);
MXU_OPCODE(TPU_MATMUL_LHS_FIFO, run_multiply, USES_FIFO);
MXU_OPCODE(TPU_MATMUL_POP_FIFO, run_pop, USES_FIFO);
