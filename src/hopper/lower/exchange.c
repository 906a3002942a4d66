// The slow, general way to move elements between threads: through an area of shared memory that
// each warpgroup has to itself, after the kernel's own buffers.

#include "src/hopper/lower/lowering.h"

MlirValue tes_codegen_exchange_area(tes_codegen_t* gen, int64_t bytes) {
  if (bytes > gen->exchange_bytes) {
    gen->exchange_bytes = (bytes + 3) / 4 * 4;
    gen->exchange_offset = gen->launch->shared_bytes;
    gen->launch->shared_bytes += gen->block.warpgroups * gen->exchange_bytes;
  }
  MlirValue own =
      tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_MUL, gen->warpgroup, gen->exchange_bytes);
  tes_codegen_converge(gen);
  gen->converged = false;
  return tes_codegen_index_value(
      gen, (tes_codegen_index_t){tes_llvm_sum(&gen->ll, gen->shared_base, own),
                                 gen->exchange_offset, 1});
}

// Where a vector's elements are in the area, in bytes.
typedef struct {
  int64_t start;
  int64_t strides[TES_MAX_RANK];
} placement_t;

// Booleans and bytes travel in 16 bits, the narrowest register.
static int word_bytes(const tes_shape_t* shape) {
  return TES_MAX(tes_dtype_bytes(shape->dtype), 2);
}

static bool fills_word(const tes_shape_t* shape) { return tes_dtype_bytes(shape->dtype) >= 2; }

static placement_t row_major(const tes_shape_t* shape) {
  placement_t place = {0};
  int64_t stride = word_bytes(shape);
  for (int d = shape->rank - 1; d >= 0; d--) {
    place.strides[d] = stride;
    stride *= shape->dims[d];
  }
  return place;
}

static MlirValue locate(tes_codegen_t* gen, const tes_hopper_layout_t* layout,
                        const placement_t* place, int element, MlirValue area, MlirValue* guard) {
  tes_codegen_index_t address = {area, place->start, 1};
  for (int d = 0; d < layout->shape.rank; d++) {
    const tes_hopper_spread_t* spread = &layout->dims[d];
    tes_codegen_index_t index = {
        tes_codegen_thread_offset(gen, spread),
        tes_hopper_slot_offset(spread, tes_hopper_slot(layout, element, d)), 1};
    tes_codegen_add_scaled(gen, &address, index, place->strides[d]);
    *guard = tes_llvm_both(&gen->ll, *guard, tes_codegen_is_real(gen, layout, element, d));
  }
  return tes_codegen_index_value(gen, address);
}

static void write_vector(tes_codegen_t* gen, MlirValue vector, const placement_t* place,
                         MlirValue area) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, vector);
  const MlirValue* elements = tes_codegen_elements(gen, vector);
  int bytes = word_bytes(&layout.shape);
  tes_op_kind_t convert = fills_word(&layout.shape) ? TES_OP_LLVM_BITCAST : TES_OP_LLVM_ZEXT;
  const char* text = tes_format(gen->ir->arena, "st.shared.b%d [$0], $1;", 8 * bytes);
  for (int e = 0; e < layout.count; e++) {
    MlirValue guard = tes_codegen_is_first_copy(gen, &layout);
    MlirValue address = locate(gen, &layout, place, e, area, &guard);
    MlirValue word =
        tes_llvm_cast(&gen->ll, convert, bytes == 2 ? gen->ll.i16 : gen->ll.i32, elements[e]);
    tes_llvm_effect(&gen->ll, guard, text, TES_VALUES(address, word));
  }
}

static void read_vector(tes_codegen_t* gen, MlirValue vector, const placement_t* place,
                        MlirValue area) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, vector);
  int bytes = word_bytes(&layout.shape);
  MlirType word = bytes == 2 ? gen->ll.i16 : gen->ll.i32;
  tes_op_kind_t convert = fills_word(&layout.shape) ? TES_OP_LLVM_BITCAST : TES_OP_LLVM_TRUNC;
  tes_llvm_asm_t load = {.text = tes_format(gen->ir->arena, "ld.shared.b%d $0, [$2];", 8 * bytes),
                         .results = {&word, 1},
                         .tied = true};
  MlirValue* elements = tes_codegen_new_values(gen, layout.count);
  for (int e = 0; e < layout.count; e++) {
    load.guard = TES_LLVM_NONE;
    MlirValue address = locate(gen, &layout, place, e, area, &load.guard);
    load.operands = TES_VALUES(tes_llvm_int(&gen->ll, word, 0), address);
    elements[e] =
        tes_llvm_cast(&gen->ll, convert, tes_codegen_element_type(gen, layout.shape.dtype),
                      tes_llvm_asm(&gen->ll, load)[0]);
  }
  tes_codegen_bind(gen, vector, elements);
}

// The result of an op with one source, as a view of the source laid out in rows.
static placement_t view_of_source(MlirOperation op, const int64_t* offsets) {
  tes_shape_t source = tes_type_of(tes_hopper_operand(op, 0)).shape;
  tes_shape_t result = tes_type_of(tes_hopper_result(op)).shape;
  if (tes_op_is(op, TES_OP_VECTOR_SHAPE_CAST)) return row_major(&result);
  placement_t whole = row_major(&source);
  placement_t view = {0};
  int dims[TES_MAX_RANK];
  tes_hopper_source_dims(op, dims);
  for (int d = 0; d < source.rank; d++) view.start += offsets[d] * whole.strides[d];
  for (int d = 0; d < result.rank; d++) view.strides[d] = dims[d] < 0 ? 0 : whole.strides[dims[d]];
  return view;
}

void tes_codegen_exchange(tes_codegen_t* gen, MlirOperation op, const int64_t* offsets) {
  bool joins = tes_op_is(op, TES_OP_TPU_CONCATENATE);
  tes_shape_t whole = tes_type_of(joins ? tes_hopper_result(op) : tes_hopper_operand(op, 0)).shape;
  MlirValue area = tes_codegen_exchange_area(gen, tes_shape_elements(&whole) * word_bytes(&whole));
  placement_t part = row_major(&whole);
  int dim = (int)tes_hopper_int(op, "dimension", 0);
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    write_vector(gen, tes_hopper_operand(op, i), &part, area);
    part.start += tes_type_of(tes_hopper_operand(op, i)).shape.dims[dim] * part.strides[dim];
  }
  tes_codegen_converge(gen);
  placement_t result = joins ? row_major(&whole) : view_of_source(op, offsets);
  read_vector(gen, tes_hopper_result(op), &result, area);
  gen->converged = false;
}
