// Mosaic keeps no names, so the exporter lists the signatures of the traced functions. One fits a
// list of references if it has as many, of the same sizes. Names only ever appear in messages.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static bool fits(const json_t* signature, tes_values_t references, bool scoped) {
  const json_t* sizes = json_object_get(signature, "sizes");
  if (json_is_true(json_object_get(signature, "scoped")) != scoped ||
      json_array_size(sizes) != references.count) {
    return false;
  }
  for (size_t i = 0; i < references.count; i++) {
    tes_shape_t shape = tes_type_of(references.items[i]).shape;
    if (!tes_shape_is_valid(&shape) ||
        json_integer_value(json_array_get(sizes, i)) != tes_shape_elements(&shape)) {
      return false;
    }
  }
  return true;
}

// The names of a signature that fits; for preference, one of this function or called on this line.
static const json_t* find_names(const json_t* signatures, tes_values_t references, bool scoped,
                                const char* function, int line) {
  const json_t* found = NULL;
  int best = -1;
  for (size_t i = 0; i < json_array_size(signatures); i++) {
    const json_t* signature = json_array_get(signatures, i);
    const char* own = json_string_value(json_object_get(signature, "function"));
    int score = (own && tes_streq(own, function)) +
                (json_integer_value(json_object_get(signature, "line")) == line);
    if (score > best && fits(signature, references, scoped)) found = signature, best = score;
  }
  return json_object_get(found, "names");
}

static const char* name_at(tes_ir_t* ir, const json_t* names, size_t index) {
  const char* name = json_string_value(json_array_get(names, index));
  return name && *name ? tes_arena_strdup(ir->arena, name) : NULL;
}

static void name_allocations(tes_ir_t* ir, MlirOperation region, const json_t* signatures) {
  TES_VEC(MlirValue) allocations = {0};
  if (mlirBlockIsNull(tes_op_block(region, 0))) return;
  TES_FOR_EACH_OP(op, tes_op_block(region, 0)) {
    bool allocates = tes_op_is(op, "memref.alloca") || tes_op_is(op, "tpu.sem_alloc");
    if (allocates && mlirOperationGetNumResults(op) == 1) {
      TES_PUSH(ir->arena, &allocations, mlirOperationGetResult(op, 0));
    }
  }
  const json_t* names = find_names(signatures, (tes_values_t){allocations.items, allocations.count},
                                   true, "", tes_op_loc(ir, region)->line);
  for (size_t i = 0; i < allocations.count; i++) {
    const char* name = name_at(ir, names, i);
    if (!name) continue;
    mlirOperationSetAttributeByName(tes_value_definition(allocations.items[i]), tes_ref("tes.name"),
                                    tes_string_attribute(ir, name));
  }
}

static const char* positional_name(tes_ir_t* ir, const tes_kernel_t* kernel, int index) {
  int outputs = kernel->input_count;
  int scratch = outputs + kernel->output_count;
  return index < outputs   ? tes_format(ir->arena, "input%d", index)
         : index < scratch ? tes_format(ir->arena, "output%d", index - outputs)
                           : tes_format(ir->arena, "scratch%d", index - scratch);
}

void tes_mosaic_name(tes_ir_t* ir, const tes_mosaic_t* mosaic, const json_t* signatures,
                     tes_kernel_t* kernel) {
  tes_values_t references = tes_block_arguments(ir, tes_op_block(mosaic->function, 0));
  references.items += mosaic->grid_rank;
  references.count -= (size_t)mosaic->grid_rank;
  const json_t* names = find_names(signatures, references, false, kernel->name, kernel->loc.line);
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    int operand = i - mosaic->dynamic_extents;
    const char* name = operand < 0 ? "grid" : name_at(ir, names, (size_t)operand);
    kernel->arguments[i].name = name ? name : positional_name(ir, kernel, i);
    kernel->arguments[i].loc = kernel->loc;
  }
  tes_ops_t regions = tes_op_collect(ir, mosaic->function, "tpu.region");
  for (size_t i = 0; i < regions.count; i++) name_allocations(ir, regions.items[i], signatures);
}
