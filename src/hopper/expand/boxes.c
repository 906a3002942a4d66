// Every access to a global array comes to name the array itself, a corner and a box, which is the
// form in which it is clipped at the array's edges.

#include "mlir-c/BuiltinAttributes.h"
#include "src/hopper/expand/expansion.h"

typedef struct {
  const char* name;
  const char* boxed;
  int reference;  // which operand
  bool writes;
} access_t;

static const access_t accesses[] = {
    {"tes.load", "hopper.load_box", 0, false},
    {"tes.store", "hopper.store_box", 1, true},
    {"hopper.tma_load", "hopper.tma_load", 0, false},
    {"hopper.tma_store", "hopper.tma_store", 0, true},
};

// The nearest slice that was a pipeline's window, or a null op.
static MlirOperation window_around(MlirValue reference) {
  MlirOperation view = tes_value_definition(reference);
  while (!mlirOperationIsNull(view) && tes_hopper_int(view, "tes.stages", 0) == 0) {
    view = tes_value_definition(tes_hopper_operand(view, 0));
  }
  return view;
}

// A load keeps what its window says, for fetch.c.
static void inherit_window(MlirOperation load, MlirValue reference) {
  static const char* const inherited[] = {"tes.stages", "tes.name"};
  MlirOperation view = window_around(reference);
  for (size_t i = 0; i < TES_COUNT(inherited) && !mlirOperationIsNull(view); i++) {
    mlirOperationSetAttributeByName(load, tes_ref(inherited[i]),
                                    tes_op_attribute(view, inherited[i]));
  }
}

// Clipping would hide a wrong index. As on a TPU, a slice of an array must start inside it, and a
// slice of a window must lie inside the window.
static void check_indices(tes_builder_t* b, MlirValue reference, const char* array) {
  for (MlirOperation view = tes_value_definition(reference); !mlirOperationIsNull(view);
       view = tes_value_definition(tes_hopper_operand(view, 0))) {
    if (!tes_op_is(view, "tes.slice")) continue;
    MlirValue whole = tes_hopper_operand(view, 0);
    tes_shape_t outer = tes_type_of(whole).shape;
    tes_shape_t inner = tes_type_of(tes_hopper_result(view)).shape;
    bool may_overhang = mlirOperationIsNull(window_around(whole));
    for (int d = 0; d < outer.rank; d++) {
      MlirValue index = tes_hopper_operand(view, 1 + d);
      int64_t limit = may_overhang ? outer.dims[d] : outer.dims[d] - inner.dims[d] + 1;
      int64_t constant;
      if (tes_value_as_int(index, &constant) && constant >= 0 && constant < limit) continue;
      MlirOperation check =
          tes_hopper_build_with(b, "hopper.check_index", TES_VALUES(index), "limit", limit);
      tes_hopper_set_int(b->ir, check, "dimension", d);
      mlirOperationSetAttributeByName(check, tes_ref("array"), tes_string_attribute(b->ir, array));
    }
  }
}

static tes_status_t make_box(tes_hopper_expansion_t* x, MlirOperation op, const access_t* access) {
  tes_ir_t* ir = x->ir;
  MlirValue reference = tes_hopper_operand(op, access->reference);
  tes_hopper_view_t view;
  TES_TRY(tes_hopper_view_resolve(ir, op, reference, &view));
  if (view.buffer.space == TES_SPACE_SHARED) {
    if (tes_starts_with(access->name, "tes.")) return TES_OK;
    return tes_op_error(ir, op, "TMA copies between global and shared memory, but '%s' is shared",
                        x->kernel->arguments[view.argument].name);
  }
  x->written[view.argument] |= access->writes;
  if (!mlirAttributeIsNull(tes_op_attribute(op, "box"))) return TES_OK;

  TES_VEC(MlirValue) others = {0};
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    if (i != access->reference) TES_PUSH(ir->arena, &others, tes_hopper_operand(op, i));
  }
  tes_builder_t b = tes_builder_before(ir, op);
  if (!x->is_explicit) check_indices(&b, reference, x->kernel->arguments[view.argument].name);
  MlirOperation boxed =
      tes_hopper_build_box(&b, access->boxed, &view, (tes_values_t){others.items, others.count},
                           tes_values_types(ir, tes_op_results(ir, op)));
  tes_hopper_set_flag(ir, boxed, "multicast", tes_hopper_flag(op, "multicast"));
  if (tes_op_is(op, "tes.load")) inherit_window(boxed, reference);
  tes_op_replace(op, tes_op_results(ir, boxed));
  return TES_OK;
}

tes_status_t tes_hopper_make_boxes(tes_hopper_expansion_t* x) {
  x->written = TES_NEW_ARRAY(x->ir->arena, bool, x->kernel->input_count + x->kernel->output_count);
  tes_ops_t ops = tes_op_collect(x->ir, x->kernel->function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (tes_op_is(op, "hopper.store_box")) {
      x->written[tes_hopper_argument_of(tes_hopper_operand(op, 0))] = true;
    }
    size_t a = 0;
    while (a < TES_COUNT(accesses) && !tes_op_is(op, accesses[a].name)) a++;
    if (a < TES_COUNT(accesses)) TES_TRY(make_box(x, op, &accesses[a]));
  }
  return tes_ir_simplify(x->ir, x->kernel->module);
}
