// Copies and semaphores, as Mosaic's ops.

#include "src/lang/builtins/builtins.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"

struct tes_copy_t {
  MlirValue source;
  MlirValue target;
  MlirValue receive;
  MlirValue indices;  // null unless it is a gather or a scatter
  bool adds;
  // These three are null for a local copy; a remote one may lack the device or the core.
  MlirValue send;
  MlirValue device;
  MlirValue core;
};

// Builds an op whose null operands are optional ones that were left out.
static tes_term_t build_segmented(tes_emitter_t* e, tes_op_kind_t kind, tes_values_t optional,
                                  tes_attributes_t attributes) {
  enum { MOST = 6 };
  MlirValue operands[MOST];
  int32_t segments[MOST];
  size_t count = 0;
  for (size_t i = 0; i < optional.count; i++) {
    segments[i] = !mlirValueIsNull(optional.items[i]);
    if (segments[i]) operands[count++] = optional.items[i];
  }
  MlirOperation op = tes_build(tes_emit_builder(e), (tes_op_t){kind, .operands = {operands, count},
                                                               .attributes = attributes});
  mlirOperationSetAttributeByName(op, tes_ref("operandSegmentSizes"),
                                  tes_i32_array_attribute(e->ir, segments, optional.count));
  return TES_NO_TERM;
}

static tes_term_t check_id(tes_emitter_t* e, tes_term_t id, const char* what, int count) {
  id = tes_emit_index(e, id, what);
  if (id.kind != TES_TERM_INT || (id.integer >= 0 && id.integer < count)) return id;
  return tes_emit_error(e, "%s must be from 0 to %d, not %lld", what, count - 1,
                        (long long)id.integer);
}

static MlirValue read_device(tes_arguments_t* a, int i) {
  tes_emitter_t* e = a->e;
  const tes_mesh_t* mesh = &e->program->mesh;
  tes_term_t device = a->values[i];
  if (!tes_argument_given(a, i)) return (MlirValue){0};
  if (device.kind == TES_TERM_LIST && device.list.count == (size_t)mesh->rank) {
    const tes_term_t* coordinates = device.list.items;
    device = tes_term_int(0);
    for (int axis = 0; axis < mesh->rank; axis++) {
      device = tes_emit_binary(e, TES_TOKEN_STAR, device, tes_term_int(mesh->dims[axis]));
      device = tes_emit_binary(e, TES_TOKEN_PLUS, device,
                               check_id(e, coordinates[axis], "a coordinate", mesh->dims[axis]));
    }
  } else if (device.kind == TES_TERM_LIST) {
    device = tes_argument_refuse(a, i, tes_format(e->arena, "%d coordinates", mesh->rank));
  }
  return tes_emit_i32(e, check_id(e, device, "a device", tes_mesh_devices(mesh)), "a device");
}

// Reads a core at `i` and a subcore after it. The version of Mosaic that ships has one id for both,
// which counts all the vector subcores of a device.
static MlirValue read_core(tes_arguments_t* a, int i) {
  tes_emitter_t* e = a->e;
  const tes_kernel_t* kernel = e->kernel->kernel;
  bool has_core = tes_argument_given(a, i);
  bool has_subcore = tes_argument_given(a, i + 1);
  if (!has_core && !has_subcore) return (MlirValue){0};
  tes_term_t id =
      has_core ? check_id(e, a->values[i], "a core", kernel->cores) : tes_builtin_core_id(e);
  if (tes_emit_on_vector_subcore(e)) {
    tes_term_t subcore = has_subcore ? check_id(e, a->values[i + 1], "a subcore", kernel->subcores)
                                     : tes_builtin_subcore_id(e);
    id = tes_emit_binary(e, TES_TOKEN_STAR, id, tes_term_int(e->chip->sparse_subcores));
    id = tes_emit_binary(e, TES_TOKEN_PLUS, id, subcore);
  } else if (has_subcore) {
    tes_emit_error(e, "'subcore' is for a kernel 'on vector_subcore'");
  }
  return tes_emit_i32(e, id, "a core");
}

static MlirValue read_semaphore(tes_arguments_t* a, int i, tes_dtype_t dtype) {
  tes_term_t semaphore = tes_argument_semaphore(a, i, dtype);
  return tes_term_failed(semaphore) ? (MlirValue){0} : tes_emit_ref(a->e, semaphore);
}

// Takes the indices of `rows`, whose other end is `other`, and gives the array that they index.
static tes_term_t take_indices(tes_emitter_t* e, tes_term_t rows, tes_term_t other,
                               tes_copy_t* copy) {
  if (other.space != TES_SPACE_VMEM) {
    return tes_emit_error(e, "the other end of a gather or a scatter must be in VMEM, not in %s",
                          tes_space_word(other.space));
  }
  tes_term_t indices = *rows.indexed.indices;
  copy->indices = indices.kind == TES_TERM_REF ? tes_emit_ref(e, indices) : indices.value;
  return *rows.indexed.array;
}

static tes_term_t describe_copy(tes_emitter_t* e, tes_arguments_t* a, tes_copy_t* copy) {
  bool gathers = a->values[0].kind == TES_TERM_INDEXED;
  bool scatters = a->values[1].kind == TES_TERM_INDEXED;
  tes_term_t source = gathers ? a->values[0] : tes_argument_array(a, 0);
  tes_term_t target = scatters ? a->values[1] : tes_argument_array(a, 1);
  if (a->failed) return TES_ERROR_TERM;
  if (!tes_shape_equal(&source.shape, &target.shape)) {
    return tes_emit_error(e, "a copy needs one type and shape, but goes from %s to %s",
                          tes_shape_format(e->arena, &source.shape),
                          tes_shape_format(e->arena, &target.shape));
  }
  if (gathers) {
    source = take_indices(e, source, target, copy);
  } else if (scatters) {
    target = take_indices(e, target, source, copy);
  }
  if (tes_term_failed(source) || tes_term_failed(target)) return TES_ERROR_TERM;
  copy->source = tes_emit_ref(e, source);
  if (!tes_emit_will_write(e, target)) return TES_ERROR_TERM;
  copy->target = tes_emit_ref(e, target);
  return (tes_term_t){.kind = TES_TERM_COPY, .copy = copy};
}

static tes_term_t emit_copy(tes_emitter_t* e, tes_arguments_t* a) {
  tes_copy_t* copy = TES_NEW(e->arena, tes_copy_t);
  tes_term_t term = describe_copy(e, a, copy);
  copy->receive = read_semaphore(a, 2, TES_DMA_SEMAPHORE);
  copy->adds = tes_argument_bool(a, 3, false);
  if (a->failed || tes_term_failed(term)) return TES_ERROR_TERM;
  if (!copy->adds || !mlirValueIsNull(copy->indices)) return term;
  return tes_emit_error(e, "only a gather or a scatter can add; index one end by an array");
}

static tes_term_t emit_remote_copy(tes_emitter_t* e, tes_arguments_t* a) {
  if (!tes_argument_given(a, 4) && !tes_argument_given(a, 5) && !tes_argument_given(a, 6)) {
    return tes_emit_error(e, "remote_copy needs 'device', 'core' or both");
  }
  if (a->values[0].kind == TES_TERM_INDEXED || a->values[1].kind == TES_TERM_INDEXED) {
    return tes_emit_error(e, "a gather or a scatter cannot be remote; use copy");
  }
  tes_copy_t* copy = TES_NEW(e->arena, tes_copy_t);
  tes_term_t term = describe_copy(e, a, copy);
  copy->send = read_semaphore(a, 2, TES_DMA_SEMAPHORE);
  copy->receive = read_semaphore(a, 3, TES_DMA_SEMAPHORE);
  copy->device = read_device(a, 4);
  copy->core = read_core(a, 5);
  return a->failed ? TES_ERROR_TERM : term;
}

static tes_term_t emit_start(tes_emitter_t* e, tes_arguments_t* a) {
  const tes_copy_t* c = tes_argument_of_kind(a, 0, TES_TERM_COPY, "a copy").copy;
  int32_t priority = (int32_t)tes_argument_int(a, 1, 0, 1, 0);
  if (a->failed) return TES_ERROR_TERM;
  if (priority > 0 && !mlirValueIsNull(c->send)) {
    return tes_argument_refuse(a, 1, "0 for a remote copy");
  }
  if (!mlirValueIsNull(c->indices)) {
    if (priority > 0) return tes_argument_refuse(a, 1, "0 for a gather or a scatter");
    tes_build(
        tes_emit_builder(e),
        (tes_op_t){TES_OP_TPU_ENQUEUE_INDIRECT_DMA,
                   .operands = TES_VALUES(c->source, c->target, c->indices, c->receive),
                   .attributes = TES_ATTRIBUTES({"add", tes_bool_attribute(e->ir, c->adds)})});
    return TES_NO_TERM;
  }
  return build_segmented(e, TES_OP_TPU_ENQUEUE_DMA,
                         TES_VALUES(c->source, c->send, c->target, c->receive, c->device, c->core),
                         TES_ATTRIBUTES({"priority", tes_i32_attribute(e->ir, priority)},
                                        {"strict_ordering", tes_bool_attribute(e->ir, false)}));
}

static tes_term_t build_wait(tes_emitter_t* e, tes_values_t operands) {
  return build_segmented(e, TES_OP_TPU_WAIT_DMA2, operands,
                         TES_ATTRIBUTES({"strict_ordering", tes_bool_attribute(e->ir, false)}));
}

// As in Pallas: the references change places, and the device and core are placeholders.
static tes_term_t wait_send(tes_emitter_t* e, const tes_copy_t* c) {
  MlirValue zero = tes_build_i32(tes_emit_builder(e), 0);
  return build_wait(e, TES_VALUES(c->send, c->target, c->source, zero, zero));
}

static tes_term_t wait_receive(tes_emitter_t* e, const tes_copy_t* c) {
  if (!mlirValueIsNull(c->indices)) {
    tes_build_effect(tes_emit_builder(e), TES_OP_TPU_WAIT_INDIRECT_DMA,
                     TES_VALUES(c->receive, c->source, c->target));
    return TES_NO_TERM;
  }
  // As in Pallas, a vector subcore's wait names no core.
  MlirValue core = tes_emit_on_vector_subcore(e) ? (MlirValue){0} : c->core;
  return build_wait(e, TES_VALUES(c->receive, c->source, c->target, c->device, core));
}

static tes_term_t emit_wait_send(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t copy = a->values[0];
  if (copy.kind == TES_TERM_COPY && !mlirValueIsNull(copy.copy->send)) {
    return wait_send(e, copy.copy);
  }
  return tes_argument_refuse(a, 0, "a remote_copy");
}

static tes_term_t emit_wait_recv(tes_emitter_t* e, tes_arguments_t* a) {
  const tes_copy_t* copy = tes_argument_of_kind(a, 0, TES_TERM_COPY, "a copy").copy;
  return a->failed ? TES_ERROR_TERM : wait_receive(e, copy);
}

static MlirValue read_amount(tes_arguments_t* a, int i) {
  if (!tes_argument_given(a, i)) a->values[i] = tes_term_int(1);
  return tes_argument_i32(a, i);
}

static tes_term_t emit_wait(tes_emitter_t* e, tes_arguments_t* a) {
  if (!tes_emit_is_tpu(e)) return tes_builtin_hopper_wait(e, a);
  tes_term_t on = a->values[0];
  if (tes_argument_given(a, 2)) return tes_emit_error(e, "'parity' is for Hopper's barriers");
  if (on.kind == TES_TERM_COPY) {
    if (tes_argument_given(a, 1)) return tes_emit_error(e, "a wait for a copy takes no amount");
    if (!mlirValueIsNull(on.copy->send)) wait_send(e, on.copy);
    return wait_receive(e, on.copy);
  }
  if (on.kind != TES_TERM_REF || on.shape.dtype != TES_SEMAPHORE) {
    return tes_argument_refuse(a, 0, "a copy or a sem");
  }
  MlirValue semaphore = read_semaphore(a, 0, TES_SEMAPHORE);
  MlirValue amount = read_amount(a, 1);
  if (a->failed) return TES_ERROR_TERM;
  tes_build_effect(tes_emit_builder(e), TES_OP_TPU_SEM_WAIT, TES_VALUES(semaphore, amount));
  return TES_NO_TERM;
}

static tes_term_t emit_signal(tes_emitter_t* e, tes_arguments_t* a) {
  MlirValue semaphore = read_semaphore(a, 0, TES_SEMAPHORE);
  MlirValue amount = read_amount(a, 1);
  MlirValue device = read_device(a, 2);
  MlirValue core = read_core(a, 3);
  if (a->failed) return TES_ERROR_TERM;
  return build_segmented(e, TES_OP_TPU_SEM_SIGNAL, TES_VALUES(semaphore, amount, device, core),
                         (tes_attributes_t){0});
}

static tes_term_t emit_sem_value(tes_emitter_t* e, tes_arguments_t* a) {
  bool is_dma = a->values[0].shape.dtype == TES_DMA_SEMAPHORE;
  MlirValue semaphore = read_semaphore(a, 0, is_dma ? TES_DMA_SEMAPHORE : TES_SEMAPHORE);
  if (a->failed) return TES_ERROR_TERM;
  return tes_emit_op(e, (tes_shape_t){.dtype = TES_I32},
                     (tes_op_t){TES_OP_TPU_SEM_READ, .operands = TES_VALUES(semaphore)});
}

static tes_term_t emit_barrier_sem(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  if (e->kernel->kernel->collective_id < 0) {
    return tes_emit_error(e, "barrier_sem needs a collective id; add 'collective 0' to the kernel");
  }
  tes_term_t ref = {TES_TERM_REF,
                    TES_SPACE_SEMAPHORE,
                    {.dtype = TES_SEMAPHORE},
                    .ref = {.name = "barrier_sem()"}};
  ref.value = tes_build_value(tes_emit_builder(e), TES_OP_TPU_SEM_BARRIER,
                              tes_memref_type(e->ir, &ref.shape, ref.space), TES_NO_VALUES);
  return ref;
}

static tes_term_t emit_subcore_barrier(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  if (!tes_emit_on_vector_subcore(e)) {
    return tes_emit_error(e, "subcore_barrier is for a kernel 'on vector_subcore'");
  }
  tes_builder_t* b = tes_emit_builder(e);
  MlirValue id = tes_build_int(b, tes_scalar_type(e->ir, TES_INDEX), 0);
  tes_build_effect(b, TES_OP_TPU_BARRIER, TES_VALUES(id));
  return TES_NO_TERM;
}

static tes_term_t emit_annotate(tes_emitter_t* e, tes_arguments_t* a) {
  enum { PROMISES = 4 };
  tes_term_t ref = tes_argument_array(a, 0);
  tes_attribute_t promises[PROMISES];
  for (int i = 0; i < PROMISES; i++) {
    promises[i] = (tes_attribute_t){tes_parameter_name(e->arena, a->names[i + 1]),
                                    tes_bool_attribute(e->ir, tes_argument_bool(a, i + 1, false))};
  }
  if (a->failed || !tes_emit_is_tpu(e)) return ref;
  MlirValue plain = tes_emit_ref(e, ref);
  MlirOperation op =
      tes_build(tes_emit_builder(e), (tes_op_t){TES_OP_TPU_ANNOTATE, .operands = TES_VALUES(plain),
                                                .results = TES_TYPES(mlirValueGetType(plain)),
                                                .attributes = {promises, PROMISES}});
  ref.value = mlirOperationGetResult(op, 0);
  return ref;
}

const tes_builtin_t tes_tpu_builtins[] = {
    {"copy", emit_copy, {"from", "to", "sem", "add?"}, TES_BUILTIN_TPU, NULL},
    {"remote_copy",
     emit_remote_copy,
     {"from", "to", "send_sem", "recv_sem", "device?", "core?", "subcore?"},
     TES_BUILTIN_TPU,
     NULL},
    {"start", emit_start, {"copy", "priority?"}, TES_BUILTIN_TPU, NULL},
    {"wait", emit_wait, {"on", "n?", "parity?"}, TES_BUILTIN_KERNEL, NULL},
    {"wait_send", emit_wait_send, {"copy"}, TES_BUILTIN_TPU, NULL},
    {"wait_recv", emit_wait_recv, {"copy"}, TES_BUILTIN_TPU, NULL},
    {"signal", emit_signal, {"sem", "n?", "device?", "core?", "subcore?"}, TES_BUILTIN_TPU, NULL},
    {"sem_value", emit_sem_value, {"sem"}, TES_BUILTIN_TPU, NULL},
    {"barrier_sem", emit_barrier_sem, {0}, TES_BUILTIN_TPU, NULL},
    {"subcore_barrier", emit_subcore_barrier, {0}, TES_BUILTIN_TPU, NULL},
    {"annotate",
     emit_annotate,
     {"ref", "no_store?", "no_bank_conflict?", "no_hazard?", "no_hazard_no_deps?"},
     TES_BUILTIN_KERNEL,
     NULL},
    {0},
};
