// Ops that compute nothing: promises that the machine checks, markers for reports, and hints.

#include "mlir-c/BuiltinAttributes.h"
#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/ops/ops.h"

static tes_progress_t run_assume_multiple(tes_core_t* core, const tes_instr_t* in) {
  int32_t value = tes_scalar(core, &in->args[0]);
  tes_words(core, &in->out)->i = value;
  if (value % in->immediate == 0 || tes_poison_has(core, &in->args[0])) return TES_PROGRESS_GO;
  return tes_fault(core, in, TES_VERDICT_BOUNDS, NULL,
                   "%d is promised to be a multiple of %d, and is not", value, (int)in->immediate);
}

static tes_status_t decode_assume_multiple(tes_decoder_t* d, tes_instr_t* in) {
  in->immediate = tes_decode_int(d, "multiple", 0);
  if (in->immediate < 1 || in->immediate > INT32_MAX) {
    return tes_decode_refuse(d, "its multiple must be positive");
  }
  d->code->registers.items[in->out.reg].multiple = (int)in->immediate;
  return TES_OK;
}

static tes_progress_t run_assert(tes_core_t* core, const tes_instr_t* in) {
  if (!tes_poison_check_control(core, in, "a check")) return tes_go_on(core);
  if (tes_scalar(core, &in->args[0])) return TES_PROGRESS_GO;
  return tes_fault(core, in, TES_VERDICT_BOUNDS, NULL, "the kernel's own check fails: %s",
                   (const char*)in->detail);
}

static tes_status_t decode_assert(tes_decoder_t* d, tes_instr_t* in) {
  in->detail = tes_attribute_string(d->ir, tes_op_attribute(d->op, "msg"), "");
  return TES_OK;
}

static void add_control(tes_decoder_t* d, const char* name) {
  TES_PUSH(d->arena, &d->code->controls, (tes_control_t){tes_op_loc(d->ir, d->op), name});
}

// The operands are what `assume` replaces. The chip still loads them, so that is still checked.
static tes_progress_t run_control(tes_core_t* core, const tes_instr_t* in) {
  (void)core, (void)in;
  return TES_PROGRESS_GO;
}

static tes_status_t decode_control(tes_decoder_t* d, tes_instr_t* in) {
  add_control(d, tes_attribute_string(d->ir, tes_op_attribute(d->op, "kind"), "a control"));
  if (!in->arg_count) in->run = NULL;
  return TES_OK;
}

static tes_progress_t run_annotate(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t* view = tes_view(core, &in->out);
  tes_view_assign(view, tes_view(core, &in->args[0]));
  view->no_store |= in->immediate != 0;
  return TES_PROGRESS_GO;
}

// A promise about a whole argument also binds the views that were not annotated.
static tes_status_t decode_annotate(tes_decoder_t* d, tes_instr_t* in) {
  in->immediate = tes_decode_flag(d, "no_store");
  tes_root_t* root = &d->code->roots.items[d->code->registers.items[in->args[0].reg].root];
  root->no_store |= in->immediate && root->reg == in->args[0].reg;
  if (tes_decode_flag(d, "no_hazard_no_deps")) add_control(d, "no_hazard_no_deps");
  return tes_shape_equal(&in->out.type->shape, &in->args[0].type->shape)
             ? TES_OK
             : tes_decode_refuse(d, "it must keep its operand's type");
}

enum { CONFINE_BUFFER, CONFINE_OFFSET, CONFINE_SIZE };

// The same view, of which only some indices of one dimension are in range. Any poison in the offset
// is also in the index of the access that follows.
static tes_progress_t run_confine(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t* view = tes_view(core, &in->out);
  tes_view_assign(view, tes_view(core, &in->args[CONFINE_BUFFER]));
  tes_view_dim_t* dim = &view->dims[in->immediate];
  int64_t offset = tes_scalar(core, &in->args[CONFINE_OFFSET]);
  int64_t low = TES_MAX(-dim->start, offset);
  int64_t high =
      TES_MIN(dim->extent - dim->start, offset + tes_scalar(core, &in->args[CONFINE_SIZE]));
  dim->start = -low;
  dim->extent = TES_MAX(high - low, 0);
  return TES_PROGRESS_GO;
}

static tes_status_t decode_confine(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* shape = &in->args[CONFINE_BUFFER].type->shape;
  in->immediate = tes_decode_int(d, "dimension", -1);
  bool fits = in->immediate >= 0 && in->immediate < shape->rank &&
              tes_shape_equal(&in->out.type->shape, shape);
  return fits ? TES_OK : tes_decode_refuse(d, "it must keep its type, and name a dimension");
}

// Names the iteration of the loop around it by a grid's indices. One that has a name takes the
// place of the loop's own counter; if the last has only a variable, the counter stays beside it.
static tes_progress_t run_step(tes_core_t* core, const tes_instr_t* in) {
  tes_trace_t* trace = core->machine->trace;
  if (!trace || in->loop == TES_NONE) return TES_PROGRESS_GO;
  const tes_loop_step_t* axes = in->detail;
  tes_id_t step = tes_record_step(core, core->team->code->loops.items[in->loop].outer);
  for (int i = 0; i < in->arg_count; i++) {
    tes_loop_step_t axis = axes[i];
    axis.outer = step;
    axis.index = axis.value = tes_scalar(core, &in->args[i]);
    if (axis.has_no_counter && i == in->arg_count - 1) {
      axis.has_no_counter = false;
      axis.index = core->iterations[in->loop].index;
    }
    step = tes_trace_step_with_variable(trace, axis);
  }
  core->iterations[in->loop].step = step;
  return TES_PROGRESS_GO;
}

static tes_status_t decode_step(tes_decoder_t* d, tes_instr_t* in) {
  MlirAttribute array = tes_op_attribute(d->op, "names");
  tes_loop_step_t* axes = TES_NEW_ARRAY(d->arena, tes_loop_step_t, in->arg_count);
  bool is_array = !mlirAttributeIsNull(array) && mlirAttributeIsAArray(array);
  for (int i = 0; is_array && i < TES_MIN(in->arg_count, mlirArrayAttrGetNumElements(array)); i++) {
    MlirAttribute name = mlirArrayAttrGetElement(array, i);
    if (mlirAttributeIsADictionary(name)) {
      axes[i].variable = tes_attribute_string(d->ir, tes_dictionary_get(name, "variable"), NULL);
      name = tes_dictionary_get(name, "name");
    }
    axes[i].name = tes_attribute_string(d->ir, name, NULL);
    axes[i].has_no_counter = axes[i].variable && !axes[i].name;
  }
  in->detail = axes;
  return TES_OK;
}

static tes_status_t ignore(tes_decoder_t* d) {
  (void)d;
  return TES_OK;
}

TES_OPCODE(TPU_ASSUME_MULTIPLE, .run = run_assume_multiple, .spread = tes_spread_elementwise,
           .decode = decode_assume_multiple);
TES_OPCODE(CF_ASSERT, .run = run_assert, .decode = decode_assert);
TES_OPCODE(TPU_ANNOTATE, .run = run_annotate, .decode = decode_annotate);
TES_OPCODE(TES_CONFINE, .run = run_confine, .decode = decode_confine);
TES_OPCODE(TES_CONTROL, .run = run_control, .decode = decode_control);
TES_OPCODE(TES_STEP, .run = run_step, .decode = decode_step, .is_private = true);
TES_OPCODE(TPU_TRACE_START, .translate = ignore);
TES_OPCODE(TPU_TRACE_STOP, .translate = ignore);
TES_OPCODE(TPU_TRACE_VALUE, .translate = ignore);
TES_OPCODE(TPU_DELAY, .translate = ignore);
