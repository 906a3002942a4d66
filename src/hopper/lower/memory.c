// Loads and stores by the threads themselves, as wide as the layouts allow.

#include <inttypes.h>

#include "src/base/integers.h"
#include "src/expand/scalar.h"
#include "src/hopper/lower/lowering.h"
#include "src/ir/factor.h"

typedef struct {
  tes_codegen_t* p;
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

static int widest_access(const access_t* a) {
  int last = a->view.buffer.shape.rank - 1;
  for (int d = 0; d < a->layout.shape.rank; d++) {
    if (a->memory_dims[d] != last || a->layout.dims[d].kind != TES_HOPPER_COLUMN) continue;
    int64_t row = a->is_shared
                      ? a->p->shared.buffers[a->view.argument].panel_bytes / a->element_bytes
                      : a->view.buffer.shape.dims[last];
    int64_t width = TES_MIN(a->layout.dims[d].run, TES_HOPPER_CHUNK_BYTES / a->element_bytes);
    width = tes_gcd(tes_gcd(width, row), a->layout.shape.dims[d]);
    MlirValue end = a->view.ends[last];
    if (!mlirValueIsNull(end)) width = tes_gcd(width, tes_value_factor(end));
    return (int)tes_gcd(width, tes_hopper_offset_divisor(&a->view.offsets[last]));
  }
  return 1;
}

static tes_status_t prepare(tes_codegen_t* p, MlirOperation op, MlirValue value, int reference,
                            access_t* a) {
  *a = (access_t){.p = p, .layout = tes_hopper_layout(&p->registers, value)};
  a->is_shared = tes_op_in_dialect(op, TES_DIALECT_TES);
  if (a->is_shared) {
    TES_TRY(tes_hopper_view_resolve(p->ir, op, tes_hopper_operand(op, reference), &a->view));
  } else {
    a->view = tes_hopper_view_of_box(p->ir, op);
  }
  tes_hopper_match_dims(&a->layout.shape, a->view.box, a->view.buffer.shape.rank, a->memory_dims);
  tes_codegen_view_origin(p, &a->view, a->origin);
  a->element_bytes = tes_dtype_bytes(a->layout.shape.dtype);
  a->width = widest_access(a);
  return TES_OK;
}

static void advance(tes_codegen_t* p, tes_codegen_index_t* index, MlirValue variable,
                    int64_t constant) {
  index->constant += constant;
  if (mlirValueIsNull(variable)) return;
  index->variable = tes_llvm_sum(&p->ll, index->variable, variable);
  index->multiple = 1;
}

// The address of an element. Adds to `guard` that it is neither padding nor clipped.
static tes_codegen_index_t locate(const access_t* a, int element, MlirValue* guard) {
  tes_codegen_t* p = a->p;
  tes_codegen_index_t index[TES_MAX_RANK];
  memcpy(index, a->origin, sizeof index);
  for (int d = 0; d < a->layout.shape.rank; d++) {
    if (a->memory_dims[d] < 0) continue;
    const tes_hopper_spread_t* spread = &a->layout.dims[d];
    advance(p, &index[a->memory_dims[d]], tes_codegen_thread_offset(p, spread),
            tes_hopper_slot_offset(spread, tes_hopper_slot(&a->layout, element, d)));
    *guard = tes_llvm_both(&p->ll, *guard, tes_codegen_is_real(p, &a->layout, element, d));
  }
  for (int d = 0; d < a->view.buffer.shape.rank && !a->is_shared; d++) {
    if (!mlirValueIsNull(a->view.ends[d])) {
      MlirValue end = tes_codegen_scalar(p, a->view.ends[d]);
      MlirValue before_end =
          tes_llvm_compare(&p->ll, TES_CMP_SLT, tes_codegen_value(p, index[d]), end);
      *guard = tes_llvm_both(&p->ll, *guard, before_end);
    }
    const tes_hopper_offset_t* start = &a->view.offsets[d];
    int64_t size = a->view.buffer.shape.dims[d];
    if (!start->terms.count && start->constant >= 0 && start->constant + a->view.box[d] <= size) {
      continue;
    }
    MlirValue inside =
        tes_llvm_compare_to(&p->ll, TES_CMP_ULT, tes_codegen_value(p, index[d]), size);
    *guard = tes_llvm_both(&p->ll, *guard, inside);
  }
  return tes_codegen_element_address(p, &a->view, index);
}

static words_t words_of(const access_t* a) {
  const tes_llvm_t* ll = &a->p->ll;
  int bytes = a->width * a->element_bytes;
  if (bytes == 1) return (words_t){1, 1, ll->i16, ll->i8, "u8"};
  if (bytes == 2) return (words_t){1, a->width, ll->i16, ll->i16, "b16"};
  static const char* const suffixes[] = {[1] = "b32", [2] = "v2.b32", [4] = "v4.b32"};
  return (words_t){bytes / 4, 4 / a->element_bytes, ll->i32, ll->i32, suffixes[bytes / 4]};
}

static const char* word_operands(tes_llvm_t* ll, int first, int count) {
  return count > 1 ? tes_llvm_operand_list(ll, first, count)
                   : tes_format(ll->b.ir->arena, "$%d", first);
}

// A load that its guard skips leaves zeros.
static void load_elements(const access_t* a, int first, MlirValue* elements) {
  tes_codegen_t* p = a->p;
  tes_llvm_t* ll = &p->ll;
  words_t words = words_of(a);
  tes_llvm_asm_t load = {0};
  tes_codegen_index_t address = locate(a, first, &load.guard);
  load.tied = !mlirValueIsNull(load.guard);
  MlirValue zero = tes_llvm_int(ll, words.type, 0);
  MlirValue operands[] = {zero, zero, zero, zero, zero};
  int zeros = load.tied ? words.count : 0;
  operands[zeros] = address.variable;
  load.operands = (tes_values_t){operands, (size_t)zeros + 1};
  MlirType types[] = {words.type, words.type, words.type, words.type};
  load.results = (tes_types_t){types, (size_t)words.count};
  load.text = tes_format(p->ir->arena, "ld.%s.%s %s, [$%d+%" PRId64 "];",
                         a->is_shared ? "shared" : "global", words.suffix,
                         word_operands(ll, 0, words.count), words.count + zeros, address.constant);
  const MlirValue* loaded = tes_llvm_asm(ll, load);
  bool is_bool = a->layout.shape.dtype == TES_BOOL;
  MlirType type = is_bool ? ll->i8 : tes_scalar_type(p->ir, a->layout.shape.dtype);
  for (int i = 0; i < words.count; i++) {
    tes_llvm_unpack(ll, tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, words.data_type, loaded[i]), type,
                    words.elements_each, &elements[first + (i * words.elements_each)]);
  }
  for (int e = first; is_bool && e < first + a->width; e++) {
    elements[e] = tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, ll->i1, elements[e]);
  }
}

tes_status_t tes_codegen_lower_load(tes_codegen_t* p, MlirOperation op) {
  access_t a;
  TES_TRY(prepare(p, op, tes_hopper_result(op), 0, &a));
  MlirValue* elements = tes_codegen_new_values(p, a.layout.count);
  for (int e = 0; e < a.layout.count; e += a.width) load_elements(&a, e, elements);
  tes_codegen_bind(p, tes_hopper_result(op), elements);
  p->converged = false;
  return TES_OK;
}

static void store_elements(const access_t* a, int first, const MlirValue* elements) {
  tes_llvm_t* ll = &a->p->ll;
  words_t words = words_of(a);
  MlirValue guard = tes_codegen_is_first_copy(a->p, &a->layout);
  tes_codegen_index_t address = locate(a, first, &guard);
  MlirValue operands[5] = {address.variable};
  for (int i = 0; i < words.count; i++) {
    MlirValue scalars[4];
    for (int j = 0; j < words.elements_each; j++) {
      scalars[j] = elements[first + (i * words.elements_each) + j];
      if (a->layout.shape.dtype == TES_BOOL) {
        scalars[j] = tes_llvm_cast(ll, TES_OP_LLVM_ZEXT, ll->i8, scalars[j]);
      }
    }
    MlirValue data = tes_llvm_pack(ll, scalars, words.elements_each, words.data_type);
    operands[1 + i] = tes_llvm_cast(ll, TES_OP_LLVM_ZEXT, words.type, data);
  }
  const char* text = tes_format(a->p->ir->arena, "st.%s.%s [$0+%" PRId64 "], %s;",
                                a->is_shared ? "shared" : "global", words.suffix, address.constant,
                                word_operands(ll, 1, words.count));
  tes_llvm_effect(ll, guard, text, (tes_values_t){operands, (size_t)words.count + 1});
}

// stmatrix takes a warp's 16 x 16 block of a 16-bit fragment, to rows of 16 aligned bytes.
static bool suits_stmatrix(const access_t* a) {
  const tes_hopper_layout_t* layout = &a->layout;
  if (!a->is_shared || !layout->is_fragment || a->element_bytes != 2 || layout->shape.rank != 2) {
    return false;
  }
  int last = a->view.buffer.shape.rank - 1;
  return layout->dims[0].kind == TES_HOPPER_ROW && layout->dims[1].kind == TES_HOPPER_COLUMN &&
         a->memory_dims[1] == last && layout->shape.dims[0] % layout->dims[0].period == 0 &&
         layout->shape.dims[1] % 16 == 0 &&
         tes_hopper_offset_divisor(&a->view.offsets[last]) % 8 == 0 &&
         a->p->shared.buffers[a->view.argument].panel_bytes % TES_HOPPER_CHUNK_BYTES == 0;
}

// Lane l gives the address of row l % 16 of its warp's block, from column 8 * (l / 16).
static void store_matrices(const access_t* a, const MlirValue* elements) {
  tes_codegen_t* p = a->p;
  tes_llvm_t* ll = &p->ll;
  MlirValue half = tes_llvm_binary_by(ll, TES_OP_LLVM_LSHR, p->thread, 1);
  MlirValue row = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, half, 0x30);
  row = tes_llvm_sum(ll, row, tes_llvm_binary_by(ll, TES_OP_LLVM_AND, p->thread, 15));
  MlirValue column = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, half, 8);
  int columns = a->layout.dims[1].slots;
  for (int r = 0; r < a->layout.dims[0].slots; r += 2) {
    for (int c = 0; c < columns; c += 4) {
      tes_codegen_index_t index[TES_MAX_RANK];
      memcpy(index, a->origin, sizeof index);
      advance(p, &index[a->memory_dims[0]], row, tes_hopper_slot_offset(&a->layout.dims[0], r));
      advance(p, &index[a->memory_dims[1]], column, tes_hopper_slot_offset(&a->layout.dims[1], c));
      tes_codegen_index_t address = tes_codegen_element_address(p, &a->view, index);
      MlirValue operands[5] = {address.variable};
      for (int i = 0; i < 4; i++) {
        int element = ((r + (i % 2)) * columns) + c + (i / 2 * 2);
        operands[1 + i] = tes_llvm_pack(ll, &elements[element], 2, ll->i32);
      }
      const char* text =
          tes_format(p->ir->arena, "stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0+%" PRId64 "], %s;",
                     address.constant, tes_llvm_operand_list(ll, 1, 4));
      tes_llvm_effect(ll, TES_LLVM_NONE, text, (tes_values_t){operands, TES_COUNT(operands)});
    }
  }
}

tes_status_t tes_codegen_lower_store(tes_codegen_t* p, MlirOperation op) {
  MlirValue value = tes_hopper_operand(op, tes_op_is(op, TES_OP_TES_STORE) ? 0 : 1);
  access_t a;
  TES_TRY(prepare(p, op, value, 1, &a));
  const MlirValue* elements = tes_codegen_elements(p, value);
  tes_codegen_converge(p);
  if (suits_stmatrix(&a)) {
    store_matrices(&a, elements);
  } else {
    for (int e = 0; e < a.layout.count; e += a.width) store_elements(&a, e, elements);
  }
  p->converged = false;
  const tes_codegen_usage_t* usage = &p->usages[a.view.argument];
  if (usage->asynchronous) {
    tes_llvm_effect(&p->ll, TES_LLVM_NONE,
                    a.is_shared ? "fence.proxy.async.shared::cta;" : "fence.proxy.async;",
                    TES_NO_VALUES);
  }
  if (usage->asynchronous || usage->loaded) tes_codegen_converge(p);
  return TES_OK;
}
