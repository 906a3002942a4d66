// A launch on several kinds of core becomes a kernel for each kind.
//
// A kernel may also send to a kind of core that its module has no function for, as a SparseCore
// does that fills a TensorCore's VMEM for a later launch. That kind gets a kernel which does
// nothing, so that every memory has an owner in the launch.

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static tes_kernel_t* append_copy(tes_ir_t* ir, tes_kernel_t* last, const tes_kernel_t* model) {
  tes_kernel_t* copy = tes_arena_copy(ir->arena, model, sizeof *model);
  size_t count = (size_t)tes_kernel_argument_count(model);
  copy->arguments = TES_NEW_ARRAY(ir->arena, tes_argument_t, count);
  for (size_t i = 0; i < count; i++) copy->arguments[i] = model->arguments[i];
  copy->next_part = NULL;
  return last->next_part = copy;
}

static const tes_kernel_t* part_for(const tes_kernel_t* part, tes_core_kind_t kind) {
  while (part && part->core_kind != kind) part = part->next_part;
  return part;
}

// Whether any part refers to the memory of this kind of core.
static bool is_addressed(tes_ir_t* ir, const tes_kernel_t* first, tes_core_kind_t kind) {
  for (const tes_kernel_t* part = first; part; part = part->next_part) {
    for (int i = 0; i < tes_kernel_argument_count(part); i++) {
      if (part->arguments[i].is_foreign && part->arguments[i].owner == kind) return true;
    }
    tes_ops_t barriers = tes_op_collect(ir, part->function, TES_OP_TPU_SEM_BARRIER);
    for (size_t i = 0; i < barriers.count; i++) {
      if (tes_attribute_int(tes_op_attribute(barriers.items[i], TES_OWNER_ATTRIBUTE), -1) == kind) {
        return true;
      }
    }
  }
  return false;
}

// The module does not say how many cores of this kind there are, so it is all that the chip has.
static void make_idle(tes_ir_t* ir, const tes_chip_t* chip, tes_core_kind_t kind,
                      tes_kernel_t* part) {
  part->core_kind = kind;
  part->cores = kind == TES_CORE_TENSOR ? chip->cores : chip->sparse_cores;
  part->subcores = kind == TES_CORE_SPARSE_VECTOR ? chip->sparse_subcores : 0;
  for (int i = 0; i < tes_kernel_argument_count(part); i++) {
    tes_argument_t* argument = &part->arguments[i];
    argument->is_foreign = tes_space_is_per_core(argument->space) && argument->owner != kind;
  }
  tes_types_t types =
      tes_values_types(ir, tes_block_arguments(ir, tes_op_block(part->function, 0)));
  MlirLocation loc = tes_ir_location(ir, part->loc);
  part->module = tes_ir_module_create(ir, loc);
  tes_builder_t outer = tes_builder_at_end(ir, mlirModuleGetBody(part->module), loc);
  tes_builder_t b;
  part->function = tes_build_function(&outer, part->name, types, TES_NO_TYPES, &b);
  tes_build_effect(&b, TES_OP_FUNC_RETURN, TES_NO_VALUES);
}

// Of memory that no core owns, only VMEM_SHARED is told apart: ANY may stand for HBM.
static bool is_one_memory(const tes_argument_t* a, const tes_argument_t* b) {
  if (tes_space_is_per_core(a->space) || tes_space_is_per_core(b->space)) {
    return a->space == b->space && a->owner == b->owner;
  }
  return (a->space == TES_SPACE_VMEM_SHARED) == (b->space == TES_SPACE_VMEM_SHARED);
}

// The machine takes argument i of each part for one thing, in the memory of one kind of core.
static tes_status_t check_agreement(tes_ir_t* ir, const tes_kernel_t* first,
                                    const tes_kernel_t* part) {
  for (int i = 0; i < tes_kernel_argument_count(first); i++) {
    const tes_argument_t* a = &first->arguments[i];
    const tes_argument_t* b = &part->arguments[i];
    if (tes_shape_equal(&a->shape, &b->shape) && is_one_memory(a, b)) continue;
    return tes_fail(ir->diag, TES_INCONCLUSIVE, first->loc,
                    "the %s and the %s of %s differ on what %s is, or whose; that is not modelled",
                    tes_core_kind_noun(first->core_kind), tes_core_kind_noun(part->core_kind),
                    first->name, a->name);
  }
  return TES_OK;
}

tes_status_t tes_mosaic_build_launch(tes_ir_t* ir, const tes_chip_t* chip,
                                     const tes_mosaic_t* mosaic, tes_kernel_t* kernel) {
  tes_kernel_t* last = kernel;
  for (const tes_mosaic_t* part = mosaic->next_part; part; part = part->next_part) {
    last = append_copy(ir, last, kernel);
  }
  for (tes_kernel_t* part = kernel; part; part = part->next_part, mosaic = mosaic->next_part) {
    TES_TRY(tes_mosaic_build_kernel(ir, chip, mosaic, part));
    TES_TRY(check_agreement(ir, kernel, part));
  }
  for (tes_core_kind_t kind = 0; kind < TES_CORE_KIND_COUNT; kind++) {
    if (part_for(kernel, kind) || !is_addressed(ir, kernel, kind)) continue;
    last = append_copy(ir, last, kernel);
    make_idle(ir, chip, kind, last);
  }
  return TES_OK;
}
