// Loads and stores by the threads themselves, as wide as the layouts allow.

#include <inttypes.h>

#include "src/base/integers.h"
#include "src/expand/scalar.h"
#include "src/hopper/lower/lowering.h"
#include "src/ir/factor.h"

typedef struct {
  tes_codegen_t* gen;
  tes_hopper_view_t view;
  tes_hopper_layout_t layout;
  int memory_dims[TES_MAX_RANK];             // for each of the vector's; -1 for a size of 1
  tes_codegen_index_t origin[TES_MAX_RANK];  // of the view
  bool is_shared;
  int element_bytes;
  int width;  // elements in one access
} access_t;

// The registers of one access. PTX has none of 8 bits.
typedef struct {
  int count;
  int elements_each;
  MlirType type;
  MlirType data_type;
  const char* suffix;
} words_t;

static int widest_access(const access_t* access) {
  int last = access->view.buffer.shape.rank - 1;
  for (int d = 0; d < access->layout.shape.rank; d++) {
    if (access->memory_dims[d] != last || access->layout.dims[d].kind != TES_HOPPER_COLUMN) {
      continue;
    }
    int64_t row =
        access->is_shared
            ? access->gen->shared.buffers[access->view.argument].panel_bytes / access->element_bytes
            : access->view.buffer.shape.dims[last];
    int64_t width =
        TES_MIN(access->layout.dims[d].run, TES_HOPPER_CHUNK_BYTES / access->element_bytes);
    width = tes_gcd(tes_gcd(width, row), access->layout.shape.dims[d]);
    MlirValue end = access->view.ends[last];
    if (!mlirValueIsNull(end)) width = tes_gcd(width, tes_value_factor(end));
    return (int)tes_gcd(width, tes_hopper_offset_divisor(&access->view.offsets[last]));
  }
  return 1;
}

static tes_status_t prepare(tes_codegen_t* gen, MlirOperation op, MlirValue value, int reference,
                            access_t* access) {
  *access = (access_t){.gen = gen, .layout = tes_hopper_layout(&gen->registers, value)};
  access->is_shared = tes_op_in_dialect(op, TES_DIALECT_TES);
  if (access->is_shared) {
    TES_TRY(tes_hopper_view_resolve(gen->ir, op, tes_hopper_operand(op, reference), &access->view));
  } else {
    access->view = tes_hopper_view_of_box(gen->ir, op);
  }
  tes_hopper_match_dims(&access->layout.shape, access->view.box, access->view.buffer.shape.rank,
                        access->memory_dims);
  tes_codegen_view_origin(gen, &access->view, access->origin);
  access->element_bytes = tes_dtype_bytes(access->layout.shape.dtype);
  access->width = widest_access(access);
  return TES_OK;
}

static void advance(tes_codegen_t* gen, tes_codegen_index_t* index, MlirValue variable,
                    int64_t constant) {
  index->constant += constant;
  if (mlirValueIsNull(variable)) return;
  index->variable = tes_llvm_sum(&gen->ll, index->variable, variable);
  index->multiple = 1;
}

// The address of an element. Adds to `guard` that it is neither padding nor clipped.
static tes_codegen_index_t locate(const access_t* access, int element, MlirValue* guard) {
  tes_codegen_t* gen = access->gen;
  tes_codegen_index_t index[TES_MAX_RANK];
  memcpy(index, access->origin, sizeof index);
  for (int d = 0; d < access->layout.shape.rank; d++) {
    if (access->memory_dims[d] < 0) continue;
    const tes_hopper_spread_t* spread = &access->layout.dims[d];
    advance(gen, &index[access->memory_dims[d]], tes_codegen_thread_offset(gen, spread),
            tes_hopper_slot_offset(spread, tes_hopper_slot(&access->layout, element, d)));
    *guard = tes_llvm_both(&gen->ll, *guard, tes_codegen_is_real(gen, &access->layout, element, d));
  }
  for (int d = 0; d < access->view.buffer.shape.rank && !access->is_shared; d++) {
    if (!mlirValueIsNull(access->view.ends[d])) {
      MlirValue end = tes_codegen_scalar(gen, access->view.ends[d]);
      MlirValue before_end =
          tes_llvm_compare(&gen->ll, TES_CMP_SLT, tes_codegen_index_value(gen, index[d]), end);
      *guard = tes_llvm_both(&gen->ll, *guard, before_end);
    }
    const tes_hopper_offset_t* start = &access->view.offsets[d];
    int64_t size = access->view.buffer.shape.dims[d];
    if (!start->terms.count && start->constant >= 0 &&
        start->constant + access->view.box[d] <= size) {
      continue;
    }
    MlirValue inside =
        tes_llvm_compare_to(&gen->ll, TES_CMP_ULT, tes_codegen_index_value(gen, index[d]), size);
    *guard = tes_llvm_both(&gen->ll, *guard, inside);
  }
  return tes_codegen_element_address(gen, &access->view, index);
}

static words_t words_of(const access_t* access) {
  const tes_llvm_t* ll = &access->gen->ll;
  int bytes = access->width * access->element_bytes;
  if (bytes == 1) return (words_t){1, 1, ll->i16, ll->i8, "u8"};
  if (bytes == 2) return (words_t){1, access->width, ll->i16, ll->i16, "b16"};
  static const char* const suffixes[] = {[1] = "b32", [2] = "v2.b32", [4] = "v4.b32"};
  return (words_t){bytes / 4, 4 / access->element_bytes, ll->i32, ll->i32, suffixes[bytes / 4]};
}

static const char* word_operands(tes_llvm_t* ll, int first, int count) {
  return count > 1 ? tes_llvm_operand_list(ll, first, count)
                   : tes_format(ll->b.ir->arena, "$%d", first);
}

// A load that its guard skips leaves zeros.
static void load_elements(const access_t* access, int first, MlirValue* elements) {
  tes_codegen_t* gen = access->gen;
  tes_llvm_t* ll = &gen->ll;
  words_t words = words_of(access);
  tes_llvm_asm_t load = {0};
  tes_codegen_index_t address = locate(access, first, &load.guard);
  load.tied = !mlirValueIsNull(load.guard);
  MlirValue zero = tes_llvm_int(ll, words.type, 0);
  MlirValue operands[] = {zero, zero, zero, zero, zero};
  int zeros = load.tied ? words.count : 0;
  operands[zeros] = address.variable;
  load.operands = (tes_values_t){operands, (size_t)zeros + 1};
  MlirType types[] = {words.type, words.type, words.type, words.type};
  load.results = (tes_types_t){types, (size_t)words.count};
  load.text = tes_format(gen->ir->arena, "ld.%s.%s %s, [$%d+%" PRId64 "];",
                         access->is_shared ? "shared" : "global", words.suffix,
                         word_operands(ll, 0, words.count), words.count + zeros, address.constant);
  const MlirValue* loaded = tes_llvm_asm(ll, load);
  bool is_bool = access->layout.shape.dtype == TES_BOOL;
  MlirType type = is_bool ? ll->i8 : tes_codegen_element_type(gen, access->layout.shape.dtype);
  for (int i = 0; i < words.count; i++) {
    tes_llvm_unpack(ll, tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, words.data_type, loaded[i]), type,
                    words.elements_each, &elements[first + (i * words.elements_each)]);
  }
  for (int e = first; is_bool && e < first + access->width; e++) {
    elements[e] = tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, ll->i1, elements[e]);
  }
}

tes_status_t tes_codegen_load(tes_codegen_t* gen, MlirOperation op) {
  access_t access;
  TES_TRY(prepare(gen, op, tes_hopper_result(op), 0, &access));
  MlirValue* elements = tes_codegen_new_values(gen, access.layout.count);
  for (int e = 0; e < access.layout.count; e += access.width) load_elements(&access, e, elements);
  tes_codegen_bind(gen, tes_hopper_result(op), elements);
  gen->converged = false;
  return TES_OK;
}

static void store_elements(const access_t* access, int first, const MlirValue* elements) {
  tes_llvm_t* ll = &access->gen->ll;
  words_t words = words_of(access);
  MlirValue guard = tes_codegen_is_first_copy(access->gen, &access->layout);
  tes_codegen_index_t address = locate(access, first, &guard);
  MlirValue operands[5] = {address.variable};
  for (int i = 0; i < words.count; i++) {
    MlirValue scalars[4];
    for (int j = 0; j < words.elements_each; j++) {
      scalars[j] = elements[first + (i * words.elements_each) + j];
      if (access->layout.shape.dtype == TES_BOOL) {
        scalars[j] = tes_llvm_cast(ll, TES_OP_LLVM_ZEXT, ll->i8, scalars[j]);
      }
    }
    MlirValue data = tes_llvm_pack(ll, scalars, words.elements_each, words.data_type);
    operands[1 + i] = tes_llvm_cast(ll, TES_OP_LLVM_ZEXT, words.type, data);
  }
  const char* text = tes_format(access->gen->ir->arena, "st.%s.%s [$0+%" PRId64 "], %s;",
                                access->is_shared ? "shared" : "global", words.suffix,
                                address.constant, word_operands(ll, 1, words.count));
  tes_llvm_effect(ll, guard, text, (tes_values_t){operands, (size_t)words.count + 1});
}

// stmatrix takes a warp's 16 x 16 block of a 16-bit fragment, to rows of 16 aligned bytes.
static bool suits_stmatrix(const access_t* access) {
  const tes_hopper_layout_t* layout = &access->layout;
  if (!access->is_shared || !layout->is_fragment || access->element_bytes != 2 ||
      layout->shape.rank != 2) {
    return false;
  }
  int last = access->view.buffer.shape.rank - 1;
  return layout->dims[0].kind == TES_HOPPER_ROW && layout->dims[1].kind == TES_HOPPER_COLUMN &&
         access->memory_dims[1] == last && layout->shape.dims[0] % layout->dims[0].period == 0 &&
         layout->shape.dims[1] % 16 == 0 &&
         tes_hopper_offset_divisor(&access->view.offsets[last]) % 8 == 0 &&
         access->gen->shared.buffers[access->view.argument].panel_bytes % TES_HOPPER_CHUNK_BYTES ==
             0;
}

// A warp's thread t gives the address of row t % 16 of the warp's block, from column 8 * (t / 16).
static void store_matrices(const access_t* access, const MlirValue* elements) {
  tes_codegen_t* gen = access->gen;
  tes_llvm_t* ll = &gen->ll;
  MlirValue half = tes_llvm_binary_by(ll, TES_OP_LLVM_LSHR, gen->thread, 1);
  MlirValue row = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, half, 0x30);
  row = tes_llvm_sum(ll, row, tes_llvm_binary_by(ll, TES_OP_LLVM_AND, gen->thread, 15));
  MlirValue column = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, half, 8);
  int columns = access->layout.dims[1].slots;
  for (int r = 0; r < access->layout.dims[0].slots; r += 2) {
    for (int c = 0; c < columns; c += 4) {
      tes_codegen_index_t index[TES_MAX_RANK];
      memcpy(index, access->origin, sizeof index);
      advance(gen, &index[access->memory_dims[0]], row,
              tes_hopper_slot_offset(&access->layout.dims[0], r));
      advance(gen, &index[access->memory_dims[1]], column,
              tes_hopper_slot_offset(&access->layout.dims[1], c));
      tes_codegen_index_t address = tes_codegen_element_address(gen, &access->view, index);
      MlirValue operands[5] = {address.variable};
      for (int i = 0; i < 4; i++) {
        int element = ((r + (i % 2)) * columns) + c + (i / 2 * 2);
        operands[1 + i] = tes_llvm_pack(ll, &elements[element], 2, ll->i32);
      }
      const char* text = tes_format(
          gen->ir->arena, "stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0+%" PRId64 "], %s;",
          address.constant, tes_llvm_operand_list(ll, 1, 4));
      tes_llvm_effect(ll, TES_LLVM_NONE, text, (tes_values_t){operands, TES_COUNT(operands)});
    }
  }
}

tes_status_t tes_codegen_store(tes_codegen_t* gen, MlirOperation op) {
  MlirValue value = tes_hopper_operand(op, tes_op_is(op, TES_OP_TES_STORE) ? 0 : 1);
  access_t access;
  TES_TRY(prepare(gen, op, value, 1, &access));
  const MlirValue* elements = tes_codegen_elements(gen, value);
  tes_codegen_converge(gen);
  if (suits_stmatrix(&access)) {
    store_matrices(&access, elements);
  } else {
    for (int e = 0; e < access.layout.count; e += access.width) {
      store_elements(&access, e, elements);
    }
  }
  gen->converged = false;
  const tes_codegen_usage_t* usage = &gen->usages[access.view.argument];
  if (usage->asynchronous) {
    tes_llvm_effect(&gen->ll, TES_LLVM_NONE,
                    access.is_shared ? "fence.proxy.async.shared::cta;" : "fence.proxy.async;",
                    TES_NO_VALUES);
  }
  if (usage->asynchronous || usage->loaded) tes_codegen_converge(gen);
  return TES_OK;
}
