// The slow, general way to move elements between threads: through an area of shared memory that
// each warpgroup has to itself, after the kernel's own buffers.

#include "src/hopper/lower/lowering.h"

MlirValue tes_codegen_exchange_area(tes_codegen_t* p, int64_t bytes) {
  if (bytes > p->exchange_bytes) {
    p->exchange_bytes = (bytes + 3) / 4 * 4;
    p->exchange_offset = p->launch->shared_bytes;
    p->launch->shared_bytes += p->block.warpgroups * p->exchange_bytes;
  }
  MlirValue own = tes_llvm_binary_by(&p->ll, TES_OP_LLVM_MUL, p->warpgroup, p->exchange_bytes);
  tes_codegen_converge(p);
  p->converged = false;
  return tes_codegen_value(
      p, (tes_codegen_index_t){tes_llvm_sum(&p->ll, p->shared_base, own), p->exchange_offset, 1});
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

static placement_t row_major(const tes_shape_t* shape) {
  placement_t place = {0};
  int64_t stride = word_bytes(shape);
  for (int d = shape->rank - 1; d >= 0; d--) {
    place.strides[d] = stride;
    stride *= shape->dims[d];
  }
  return place;
}

static MlirValue locate(tes_codegen_t* p, const tes_hopper_layout_t* layout,
                        const placement_t* place, int element, MlirValue area, MlirValue* guard) {
  tes_codegen_index_t address = {area, place->start, 1};
  for (int d = 0; d < layout->shape.rank; d++) {
    const tes_hopper_spread_t* spread = &layout->dims[d];
    tes_codegen_index_t index = {
        tes_codegen_thread_offset(p, spread),
        tes_hopper_slot_offset(spread, tes_hopper_slot(layout, element, d)), 1};
    tes_codegen_add_scaled(p, &address, index, place->strides[d]);
    *guard = tes_llvm_both(&p->ll, *guard, tes_codegen_is_real(p, layout, element, d));
  }
  return tes_codegen_value(p, address);
}

static void write_vector(tes_codegen_t* p, MlirValue vector, const placement_t* place,
                         MlirValue area) {
  tes_hopper_layout_t layout = tes_hopper_layout(&p->registers, vector);
  const MlirValue* elements = tes_codegen_elements(p, vector);
  int bytes = word_bytes(&layout.shape);
  tes_op_kind_t convert =
      tes_dtype_is_float(layout.shape.dtype) ? TES_OP_LLVM_BITCAST : TES_OP_LLVM_ZEXT;
  const char* text = tes_format(p->ir->arena, "st.shared.b%d [$0], $1;", 8 * bytes);
  for (int e = 0; e < layout.count; e++) {
    MlirValue guard = tes_codegen_is_first_copy(p, &layout);
    MlirValue address = locate(p, &layout, place, e, area, &guard);
    MlirValue word =
        tes_llvm_cast(&p->ll, convert, bytes == 2 ? p->ll.i16 : p->ll.i32, elements[e]);
    tes_llvm_effect(&p->ll, guard, text, TES_VALUES(address, word));
  }
}

static void read_vector(tes_codegen_t* p, MlirValue vector, const placement_t* place,
                        MlirValue area) {
  tes_hopper_layout_t layout = tes_hopper_layout(&p->registers, vector);
  int bytes = word_bytes(&layout.shape);
  MlirType word = bytes == 2 ? p->ll.i16 : p->ll.i32;
  tes_op_kind_t convert =
      tes_dtype_is_float(layout.shape.dtype) ? TES_OP_LLVM_BITCAST : TES_OP_LLVM_TRUNC;
  tes_llvm_asm_t load = {.text = tes_format(p->ir->arena, "ld.shared.b%d $0, [$2];", 8 * bytes),
                         .results = {&word, 1},
                         .tied = true};
  MlirValue* elements = tes_codegen_new_values(p, layout.count);
  for (int e = 0; e < layout.count; e++) {
    load.guard = TES_LLVM_NONE;
    MlirValue address = locate(p, &layout, place, e, area, &load.guard);
    load.operands = TES_VALUES(tes_llvm_int(&p->ll, word, 0), address);
    elements[e] = tes_llvm_cast(&p->ll, convert, tes_scalar_type(p->ir, layout.shape.dtype),
                                tes_llvm_asm(&p->ll, load)[0]);
  }
  tes_codegen_bind(p, vector, elements);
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

void tes_codegen_exchange(tes_codegen_t* p, MlirOperation op, const int64_t* offsets) {
  bool joins = tes_op_is(op, TES_OP_TPU_CONCATENATE);
  tes_shape_t whole = tes_type_of(joins ? tes_hopper_result(op) : tes_hopper_operand(op, 0)).shape;
  MlirValue area = tes_codegen_exchange_area(p, tes_shape_elements(&whole) * word_bytes(&whole));
  placement_t part = row_major(&whole);
  int dim = (int)tes_hopper_int(op, "dimension", 0);
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    write_vector(p, tes_hopper_operand(op, i), &part, area);
    part.start += tes_type_of(tes_hopper_operand(op, i)).shape.dims[dim] * part.strides[dim];
  }
  tes_codegen_converge(p);
  placement_t result = joins ? row_major(&whole) : view_of_source(op, offsets);
  read_vector(p, tes_hopper_result(op), &result, area);
  p->converged = false;
}
