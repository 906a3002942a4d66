// Lists, assertions, ids, and the verifier's controls.

#include "src/lang/builtins/builtins.h"
#include "src/lang/emit/flow.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"

typedef TES_VEC(tes_term_t) terms_t;

static tes_term_t emit_static_assert(tes_emitter_t* e, tes_arguments_t* a) {
  if (tes_argument_bool(a, 0, true)) return TES_NO_TERM;
  const size_t longest = 4096;
  tes_text_t message = {.arena = e->arena};
  for (size_t i = 0; i < a->values[1].list.count && message.size < longest; i++) {
    tes_text_puts(&message, tes_term_format(e->arena, a->values[1].list.items[i]));
  }
  bool in_library = e->frame->routine && e->frame->routine->in_library;
  const char* lead = in_library     ? ""
                     : message.size ? "static_assert failed: "
                                    : "static_assert failed";
  // What follows relies on the assertion, so its errors would only mislead.
  e->frame->result = tes_emit_error(e, "%s%s", lead, tes_text_string(&message));
  e->frame->has_returned = true;
  return TES_ERROR_TERM;
}

static tes_term_t emit_in_requires(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  return tes_term_bool(tes_emit_in_clause(e));
}

static tes_term_t emit_len(tes_emitter_t* e, tes_arguments_t* a) {
  (void)e;
  if (a->values[0].kind != TES_TERM_LIST) return tes_argument_refuse(a, 0, "a list");
  return tes_term_int((int64_t)a->values[0].list.count);
}

static void add_leaves(tes_emitter_t* e, tes_term_t term, terms_t* leaves) {
  if (term.kind != TES_TERM_LIST) {
    TES_PUSH(e->arena, leaves, term);
    return;
  }
  tes_emit_spend(e, (int64_t)term.list.count);
  for (size_t i = 0; i < term.list.count; i++) add_leaves(e, term.list.items[i], leaves);
}

static tes_term_t emit_flatten(tes_emitter_t* e, tes_arguments_t* a) {
  terms_t leaves = {0};
  add_leaves(e, a->values[0], &leaves);
  return tes_emit_list(e, leaves.items, leaves.count);
}

static tes_term_t emit_num_cores(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  return tes_term_int(e->kernel->kernel->cores);
}

static tes_term_t place_among(tes_emitter_t* e, int count, tes_op_kind_t kind) {
  if (count <= 1) return tes_term_int(0);
  return tes_emit_op(e, (tes_shape_t){.dtype = TES_I32}, (tes_op_t){.kind = kind});
}

tes_term_t tes_builtin_core_id(tes_emitter_t* e) {
  tes_op_kind_t kind = tes_emit_on_vector_subcore(e) ? TES_OP_TPU_CORE_ID : TES_OP_TES_CORE_ID;
  return place_among(e, e->kernel->kernel->cores, kind);
}

tes_term_t tes_builtin_subcore_id(tes_emitter_t* e) {
  return place_among(e, e->kernel->kernel->subcores, TES_OP_TPU_SUBCORE_ID);
}

static tes_term_t emit_core_id(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  return tes_builtin_core_id(e);
}

static tes_term_t emit_num_subcores(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  return tes_term_int(TES_MAX(e->kernel->kernel->subcores, 1));
}

static tes_term_t emit_subcore_id(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  return tes_builtin_subcore_id(e);
}

static tes_term_t emit_num_devices(tes_emitter_t* e, tes_arguments_t* a) {
  if (!e->program) return tes_emit_error(e, "num_devices needs a kernel or a program around it");
  const tes_mesh_t* mesh = &e->program->mesh;
  int axis = tes_argument_axis(a, 0, TES_MAX(mesh->rank, 1));
  if (a->failed) return TES_ERROR_TERM;
  return tes_term_int(tes_argument_given(a, 0) && mesh->rank > 0 ? mesh->dims[axis]
                                                                 : tes_mesh_devices(mesh));
}

static tes_term_t emit_device_id(tes_emitter_t* e, tes_arguments_t* a) {
  const tes_mesh_t* mesh = &e->program->mesh;
  int axis = tes_argument_axis(a, 0, TES_MAX(mesh->rank, 1));
  if (a->failed) return TES_ERROR_TERM;
  if (tes_mesh_devices(mesh) == 1) return tes_term_int(0);
  tes_term_t id =
      tes_emit_op(e, (tes_shape_t){.dtype = TES_I32}, (tes_op_t){.kind = TES_OP_TPU_DEVICE_ID});
  if (!tes_argument_given(a, 0)) return id;
  int64_t stride = 1;
  for (int i = axis + 1; i < mesh->rank; i++) stride *= mesh->dims[i];
  id = tes_emit_binary(e, TES_TOKEN_SLASH, id, tes_term_int(stride));
  return axis == 0 ? id : tes_emit_binary(e, TES_TOKEN_PERCENT, id, tes_term_int(mesh->dims[axis]));
}

static tes_term_t emit_multiple_of(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t value = tes_emit_index(e, a->values[0], "'value' of multiple_of");
  int32_t factor = (int32_t)tes_argument_int(a, 1, 1, INT32_MAX, 1);
  if (value.kind == TES_TERM_INT && value.integer % factor != 0) {
    return tes_emit_error(e, "%lld is not a multiple of %d", (long long)value.integer, factor);
  }
  if (value.kind != TES_TERM_VALUE) return value;
  return tes_emit_op(
      e, value.shape,
      (tes_op_t){TES_OP_TPU_ASSUME_MULTIPLE, .operands = TES_VALUES(value.value),
                 .attributes = TES_ATTRIBUTES({"multiple", tes_i32_attribute(e->ir, factor)})});
}

static tes_term_t emit_trace(tes_emitter_t* e, tes_arguments_t* a) {
  enum { LEVEL = 10 };  // the one that Pallas's named scopes have
  tes_term_t name = tes_argument_of_kind(a, 0, TES_TERM_STRING, "a string");
  tes_term_t body = tes_argument_of_kind(a, 1, TES_TERM_BLOCK, "a block");
  if (a->failed) return TES_ERROR_TERM;
  if (!tes_emit_is_tpu(e)) return tes_emit_run_block(e, body);
  tes_build(
      tes_emit_builder(e),
      (tes_op_t){TES_OP_TPU_TRACE_START,
                 .attributes = TES_ATTRIBUTES({"message", tes_string_attribute(e->ir, name.string)},
                                              {"level", tes_i32_attribute(e->ir, LEVEL)})});
  tes_emit_run_block(e, body);
  tes_build_effect(tes_emit_builder(e), TES_OP_TPU_TRACE_STOP, TES_NO_VALUES);
  return TES_NO_TERM;
}

static tes_term_t emit_prefetch(tes_emitter_t* e, tes_arguments_t* a) {
  if (a->values[0].kind != TES_TERM_ROUTINE) return tes_argument_refuse(a, 0, "a kernel");
  return tes_emit_start_prefetch(e, a->values[0].routine, a->values[1]);
}

static tes_term_t emit_assume(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t shipped = tes_emit_read(e, a->values[0], "'value' of assume");
  if (!e->for_verifier || tes_term_failed(shipped)) return shipped;
  // The marker uses the value that ships, so that its loads are still checked.
  tes_build(
      tes_emit_builder(e),
      (tes_op_t){TES_OP_TES_CONTROL, .operands = {&shipped.value, shipped.kind == TES_TERM_VALUE},
                 .attributes = TES_ATTRIBUTES({"kind", tes_string_attribute(e->ir, "assume")})});
  if (shipped.kind != TES_TERM_VALUE && a->values[1].kind == shipped.kind) return a->values[1];
  return tes_emit_coerce(e, a->values[1], tes_term_shape(shipped), "'when_verifying' of assume");
}

static void add_pretended(tes_arguments_t* a, int i, bool writes, tes_value_list_t* refs) {
  terms_t leaves = {0};
  if (tes_argument_given(a, i)) add_leaves(a->e, a->values[i], &leaves);
  for (size_t j = 0; j < leaves.count; j++) {
    a->values[i] = leaves.items[j];
    tes_term_t ref = tes_argument_array(a, i);
    if (tes_term_failed(ref) || (writes && !tes_emit_will_write(a->e, ref))) return;
    TES_PUSH(a->e->arena, refs, tes_emit_ref(a->e, ref));
  }
}

static tes_term_t emit_pretend(tes_emitter_t* e, tes_arguments_t* a) {
  if (!e->for_verifier) return TES_NO_TERM;
  tes_value_list_t refs = {0};
  add_pretended(a, 0, false, &refs);
  MlirAttribute reads = tes_i32_attribute(e->ir, (int32_t)refs.count);
  add_pretended(a, 1, true, &refs);
  tes_build(tes_emit_builder(e),
            (tes_op_t){TES_OP_TES_PRETEND, .operands = {refs.items, refs.count},
                       .attributes = TES_ATTRIBUTES({"reads", reads})});
  return TES_NO_TERM;
}

static tes_term_t emit_assume_unwritten(tes_emitter_t* e, tes_arguments_t* a) {
  if (!e->for_verifier) return TES_NO_TERM;
  tes_value_list_t refs = {0};
  add_pretended(a, 0, false, &refs);
  tes_attributes_t attributes =
      TES_ATTRIBUTES({"reads", tes_i32_attribute(e->ir, (int32_t)refs.count)},
                     {"unwritten", tes_bool_attribute(e->ir, true)});
  tes_build(tes_emit_builder(e),
            (tes_op_t){TES_OP_TES_PRETEND, .operands = {refs.items, refs.count},
                       .attributes = attributes});
  return TES_NO_TERM;
}

static tes_term_t emit_skip(tes_emitter_t* e, tes_arguments_t* a) {
  if (a->values[0].kind != TES_TERM_BLOCK) return tes_argument_refuse(a, 0, "a block");
  if (!e->for_verifier) return tes_emit_run_block(e, a->values[0]);
  tes_emit_control(e, "skip");
  return TES_NO_TERM;
}

const tes_builtin_t tes_general_builtins[] = {
    {"static_assert", emit_static_assert, {"condition", "message*"}, 0, NULL},
    {"in_requires", emit_in_requires, {0}, 0, NULL},
    {"len", emit_len, {"list"}, 0, NULL},
    {"flatten", emit_flatten, {"x"}, 0, NULL},
    {"num_cores", emit_num_cores, {0}, TES_BUILTIN_KERNEL, NULL},
    {"core_id", emit_core_id, {0}, TES_BUILTIN_KERNEL, NULL},
    {"num_subcores", emit_num_subcores, {0}, TES_BUILTIN_KERNEL, NULL},
    {"subcore_id", emit_subcore_id, {0}, TES_BUILTIN_KERNEL, NULL},
    {"num_devices", emit_num_devices, {"axis?"}, 0, NULL},
    {"device_id", emit_device_id, {"axis?"}, TES_BUILTIN_VALUE, NULL},
    {"multiple_of", emit_multiple_of, {"value", "factor"}, 0, NULL},
    {"trace", emit_trace, {"name", "body"}, TES_BUILTIN_KERNEL, NULL},
    {"prefetch", emit_prefetch, {"kernel", "arguments*"}, 0, NULL},
    {"assume", emit_assume, {"value", "when_verifying!"}, TES_BUILTIN_KERNEL, NULL},
    {"assume_unwritten", emit_assume_unwritten, {"refs*!"}, TES_BUILTIN_KERNEL, NULL},
    {"pretend", emit_pretend, {"reads*!", "writes?!"}, TES_BUILTIN_KERNEL, NULL},
    {"skip", emit_skip, {"body"}, TES_BUILTIN_KERNEL, NULL},
    {0},
};
