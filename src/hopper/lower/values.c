// Which registers of a thread hold each value of the kernel.

#include "src/hopper/lower/lowering.h"

typedef struct {
  const MlirValue* registers;
  bool in_flight;
} binding_t;

MlirValue* tes_codegen_new_values(tes_codegen_t* gen, int count) {
  return TES_NEW_ARRAY(gen->ir->arena, MlirValue, count);
}

static bool is_packed(const tes_hopper_layout_t* layout) {
  return layout->is_fragment && tes_dtype_bytes(layout->shape.dtype) == 2 && layout->count % 2 == 0;
}

tes_types_t tes_codegen_register_types(tes_codegen_t* gen, MlirValue value) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, value);
  bool packed = is_packed(&layout);
  size_t count = (size_t)(packed ? layout.count / 2 : layout.count);
  MlirType type = packed ? gen->ll.i32 : tes_codegen_element_type(gen, layout.shape.dtype);
  MlirType* types = TES_NEW_ARRAY(gen->ir->arena, MlirType, count);
  for (size_t i = 0; i < count; i++) types[i] = type;
  return (tes_types_t){types, count};
}

tes_values_t tes_codegen_registers(tes_codegen_t* gen, MlirValue value) {
  const binding_t* binding = tes_map_get_by_address(&gen->values, value.ptr);
  return (tes_values_t){binding->registers, tes_codegen_register_types(gen, value).count};
}

void tes_codegen_bind_registers(tes_codegen_t* gen, MlirValue value, const MlirValue* registers,
                                bool in_flight) {
  binding_t* binding = TES_NEW(gen->ir->arena, binding_t);
  *binding = (binding_t){registers, in_flight};
  tes_map_put_by_address(gen->ir->arena, &gen->values, value.ptr, binding);
}

// LLVM believes that a wgmma's results are ready at once. Passing them through an empty statement
// that keeps its place stops it from moving their uses above the wait.
static const MlirValue* settled_registers(tes_codegen_t* gen, MlirValue value) {
  const binding_t* binding = tes_map_get_by_address(&gen->values, value.ptr);
  if (!binding->in_flight) return binding->registers;
  return tes_llvm_asm(&gen->ll, (tes_llvm_asm_t){.text = "",
                                                 .results = tes_codegen_register_types(gen, value),
                                                 .operands = tes_codegen_registers(gen, value),
                                                 .tied = true});
}

const MlirValue* tes_codegen_elements(tes_codegen_t* gen, MlirValue value) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, value);
  const MlirValue* registers = settled_registers(gen, value);
  if (!is_packed(&layout)) return registers;
  MlirType type = tes_codegen_element_type(gen, layout.shape.dtype);
  MlirValue* elements = tes_codegen_new_values(gen, layout.count);
  for (int i = 0; i < layout.count; i += 2) {
    tes_llvm_unpack(&gen->ll, registers[i / 2], type, 2, &elements[i]);
  }
  return elements;
}

MlirValue tes_codegen_scalar(tes_codegen_t* gen, MlirValue value) {
  return tes_codegen_elements(gen, value)[0];
}

void tes_codegen_bind(tes_codegen_t* gen, MlirValue value, const MlirValue* elements) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, value);
  int width = is_packed(&layout) ? 2 : 1;
  MlirValue* registers = tes_codegen_new_values(gen, layout.count / width);
  for (int i = 0; i < layout.count; i += width) {
    registers[i / width] =
        width == 1 ? elements[i] : tes_llvm_pack(&gen->ll, &elements[i], width, gen->ll.i32);
  }
  tes_codegen_bind_registers(gen, value, registers, false);
}
