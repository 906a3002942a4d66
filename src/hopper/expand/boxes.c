// Every access to a global array comes to name the array itself, a corner and a box, which is the
// form in which it is clipped at the array's edges, and at the ends of the slices in between.

#include "mlir-c/BuiltinAttributes.h"
#include "src/base/integers.h"
#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"
#include "src/ir/factor.h"

typedef struct {
  tes_op_kind_t kind;
  tes_op_kind_t boxed;
  int reference;  // the operand that may be a global array
} access_t;

static const access_t accesses[] = {
    {TES_OP_TES_LOAD, TES_OP_HOPPER_LOAD_BOX, 0},
    {TES_OP_TES_STORE, TES_OP_HOPPER_STORE_BOX, 1},
    {TES_OP_HOPPER_TMA_LOAD, TES_OP_HOPPER_TMA_LOAD, 0},
    {TES_OP_HOPPER_TMA_STORE, TES_OP_HOPPER_TMA_STORE, 0},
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

// One access, and the box that it becomes.
typedef struct {
  tes_builder_t b;
  const char* array;
  bool is_explicit;
  bool is_tma;
  tes_hopper_view_t box;
} boxing_t;

static void check_index(boxing_t* boxing, MlirValue index, int dim, int64_t limit) {
  tes_ir_t* ir = boxing->b.ir;
  int64_t constant;
  if (tes_value_as_int(index, &constant) && constant >= 0 && constant < limit) return;
  MlirOperation check = tes_hopper_build_with(&boxing->b, TES_OP_HOPPER_CHECK_INDEX,
                                              TES_VALUES(index), "limit", TES_MAX(limit, 0));
  tes_hopper_set_int(ir, check, "dimension", dim);
  mlirOperationSetAttributeByName(check, tes_ref("array"), tes_string_attribute(ir, boxing->array));
}

// Of `size` elements from `index`, where only a start inside the `extent` needs to be considered.
static bool may_overhang(MlirValue index, int64_t size, int64_t extent) {
  int64_t constant;
  if (tes_value_as_int(index, &constant)) return constant + size > extent;
  return size > tes_gcd(tes_value_factor(index), extent);
}

static void add_end(boxing_t* boxing, const tes_hopper_view_t* outer, int dim) {
  tes_hopper_offset_t offset = outer->offsets[dim];
  offset.constant += outer->box[dim];
  MlirValue end = tes_hopper_build_offset(&boxing->b, &offset);
  MlirValue* ends = boxing->box.ends;
  ends[dim] = mlirValueIsNull(ends[dim]) ? end : tes_scalar_min(&boxing->b, ends[dim], end);
}

// Keeps dimension `d` of a slice within `outer`, which it is taken from. Clipping would hide a
// wrong index, so as on a TPU a slice must start inside, and in a window lie inside unless it is a
// window itself. An explicit kernel's may leave the array anywhere.
static void confine(boxing_t* boxing, MlirOperation slice, const tes_hopper_view_t* outer, int d) {
  MlirValue index = tes_hopper_operand(slice, 1 + d);
  int dim = outer->dims[d];
  int64_t size = tes_type_of(tes_hopper_result(slice)).shape.dims[d];
  int64_t extent = outer->box[dim];
  const tes_hopper_offset_t* start = &outer->offsets[dim];
  bool is_fixed = start->terms.count == 0;
  bool starts_with_array = is_fixed && start->constant <= 0;
  bool ends_with_array = is_fixed && start->constant + extent >= outer->buffer.shape.dims[dim];
  bool is_in_window = tes_hopper_int(slice, "tes.stages", 0) == 0 &&
                      !mlirOperationIsNull(window_around(tes_hopper_operand(slice, 0)));
  // TMA cannot be stopped at a slice's end.
  bool must_fit = boxing->is_explicit ? boxing->is_tma && !ends_with_array : is_in_window;
  if (must_fit) {
    check_index(boxing, index, d, extent - size + 1);
    return;
  }
  if (!boxing->is_explicit || !starts_with_array) {
    check_index(boxing, index, d, boxing->is_explicit ? INT32_MAX : extent);
  }
  int64_t constant;
  bool may_start_beyond = boxing->is_explicit && !tes_value_as_int(index, &constant);
  if (!ends_with_array && (may_start_beyond || may_overhang(index, size, extent))) {
    add_end(boxing, outer, dim);
  }
}

static tes_status_t confine_all(boxing_t* boxing, MlirValue reference) {
  for (MlirOperation view = tes_value_definition(reference); !mlirOperationIsNull(view);
       view = tes_value_definition(tes_hopper_operand(view, 0))) {
    if (!tes_op_is(view, TES_OP_TES_SLICE)) continue;
    tes_hopper_view_t outer;
    TES_TRY(tes_hopper_view_resolve(boxing->b.ir, view, tes_hopper_operand(view, 0), &outer));
    for (int d = 0; d < outer.rank; d++) confine(boxing, view, &outer, d);
  }
  return TES_OK;
}

static tes_status_t make_box(tes_hopper_expansion_t* expansion, MlirOperation op,
                             const access_t* access) {
  tes_ir_t* ir = expansion->ir;
  MlirValue reference = tes_hopper_operand(op, access->reference);
  bool is_tma = tes_op_has_effect(op, TES_EFFECT_STARTS);
  tes_hopper_view_t view;
  TES_TRY(tes_hopper_view_resolve(ir, op, reference, &view));
  if (view.buffer.space == TES_SPACE_SHARED) {
    if (!is_tma) return TES_OK;
    return tes_op_error(ir, op, "TMA copies between global and shared memory, but '%s' is shared",
                        expansion->kernel->arguments[view.argument].name);
  }
  expansion->written[view.argument] |= tes_op_use(op, access->reference) == TES_USE_WRITTEN;
  if (!mlirAttributeIsNull(tes_op_attribute(op, "box"))) return TES_OK;

  TES_VEC(MlirValue) others = {0};
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    if (i != access->reference) TES_PUSH(ir->arena, &others, tes_hopper_operand(op, i));
  }
  boxing_t boxing = {tes_builder_before(ir, op), expansion->kernel->arguments[view.argument].name,
                     expansion->is_explicit, is_tma, view};
  TES_TRY(confine_all(&boxing, reference));
  MlirOperation boxed = tes_hopper_build_box(&boxing.b, access->boxed, &boxing.box,
                                             (tes_values_t){others.items, others.count},
                                             tes_values_types(ir, tes_op_results(ir, op)));
  tes_hopper_set_flag(ir, boxed, "multicast", tes_hopper_flag(op, "multicast"));
  if (tes_op_is(op, TES_OP_TES_LOAD)) inherit_window(boxed, reference);
  tes_op_replace(op, tes_op_results(ir, boxed));
  return TES_OK;
}

tes_status_t tes_hopper_make_boxes(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  expansion->written =
      TES_NEW_ARRAY(expansion->ir->arena, bool, tes_kernel_buffer_count(expansion->kernel));
  tes_ops_t ops = tes_op_collect_all(expansion->ir, expansion->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (tes_op_is(op, TES_OP_HOPPER_STORE_BOX)) {
      expansion->written[tes_hopper_argument_of(tes_hopper_operand(op, 0))] = true;
    }
    size_t a = 0;
    while (a < TES_COUNT(accesses) && !tes_op_is(op, accesses[a].kind)) a++;
    if (a < TES_COUNT(accesses)) TES_TRY(make_box(expansion, op, &accesses[a]));
  }
  TES_TRY(tes_ir_simplify(expansion->ir, expansion->kernel->module));
  expansion->steps_keep_apart = tes_hopper_steps_keep_apart(expansion);
  return TES_OK;
}
