// Declarations of arguments and scratch, and how a kernel comes to use a buffer.

#include "src/lang/emit/kernel.h"
#include "src/lang/syntax/limits.h"

enum { SPACE, REPLICATED, ALIASES };
enum { SWIZZLE = 1, ARRIVALS };

static const char* const option_names[][4] = {
    [TES_DECLARES_INPUT] = {[SPACE] = "in", [REPLICATED] = "replicated"},
    [TES_DECLARES_OUTPUT] = {[SPACE] = "in", [REPLICATED] = "replicated", [ALIASES] = "aliases"},
    [TES_DECLARES_SCRATCH] = {[SPACE] = "in", [SWIZZLE] = "swizzle", [ARRIVALS] = "arrivals"},
};

// A GPU has one space for arguments and one for scratch, so a TPU's names stand for those: the same
// source then serves both.
tes_space_t tes_argument_space(tes_arguments_t* a, int i, tes_space_t fallback) {
  tes_term_t term = tes_argument_of_kind(a, i, TES_TERM_SPACE, "a memory space");
  tes_space_t space = term.kind == TES_TERM_SPACE ? term.space : fallback;
  if (space == TES_SPACE_VMEM_SHARED) {
    a->e->loc = a->locs[i];
    a->failed = true;
    tes_emit_error(a->e, "VMEM_SHARED is for scratch at the top of a kernel 'on vector_subcore'");
    return fallback;
  }
  if (tes_emit_is_tpu(a->e)) {
    if (space <= TES_SPACE_HOST) return space;
    tes_argument_refuse(a, i, "HBM, VMEM, SMEM, HOST or ANY on a TPU");
    return fallback;
  }
  bool wants_shared = fallback == TES_SPACE_VMEM;
  bool fits = space == TES_SPACE_VMEM || space == TES_SPACE_SMEM ||
              (space != TES_SPACE_HOST && (space == TES_SPACE_SHARED) == wants_shared);
  if (!fits) tes_argument_refuse(a, i, wants_shared ? "SHARED on a GPU" : "GLOBAL on a GPU");
  return wants_shared ? TES_SPACE_SHARED : TES_SPACE_GLOBAL;
}

static tes_space_t default_space(const tes_emitter_t* e, tes_declares_t declares) {
  if (declares != TES_DECLARES_SCRATCH) return TES_SPACE_ANY;
  if (!e->kernel) return TES_SPACE_HBM;
  return e->kernel->kernel->core_kind == TES_CORE_SPARSE_SCALAR ? TES_SPACE_SMEM : TES_SPACE_VMEM;
}

// Subcores would end a scope at different times, so what they share lasts as long as the kernel.
static tes_space_t array_space(tes_arguments_t* options, tes_declares_t declares) {
  tes_emitter_t* e = options->e;
  tes_term_t asked = options->values[SPACE];
  bool may_share = declares == TES_DECLARES_SCRATCH && tes_emit_on_vector_subcore(e) &&
                   !tes_emit_scratch_is_scoped(e);
  if (may_share && asked.kind == TES_TERM_SPACE && asked.space == TES_SPACE_VMEM_SHARED) {
    return asked.space;
  }
  return tes_argument_space(options, SPACE, default_space(e, declares));
}

static tes_space_t sync_space(tes_arguments_t* options, tes_dtype_t dtype) {
  tes_emitter_t* e = options->e;
  const char* name = tes_dtype_name(dtype);
  if (tes_emit_is_tpu(e) == (dtype == TES_BARRIER)) {
    tes_emit_error(e, "%s has no %s; it has %s", e->chip->name, name,
                   tes_emit_is_tpu(e) ? "sem and dma_sem" : "barrier");
    options->failed = true;
  } else if (tes_argument_given(options, SPACE)) {
    tes_emit_error(e, "a %s has its own memory space; leave out 'in'", name);
    options->failed = true;
  }
  return dtype == TES_BARRIER ? TES_SPACE_SHARED : TES_SPACE_SEMAPHORE;
}

// The options that only Hopper reads.
static MlirAttribute scratch_attributes(tes_arguments_t* options, tes_dtype_t dtype) {
  tes_emitter_t* e = options->e;
  int swizzle = (int)tes_argument_int(options, SWIZZLE, 0, 128, -1);
  int arrivals = (int)tes_argument_int(options, ARRIVALS, 1, (1 << 20) - 1, -1);
  if (swizzle > 0 && swizzle != 32 && swizzle != 64 && swizzle != 128) {
    tes_argument_refuse(options, SWIZZLE, "0, 32, 64 or 128");
  }
  if (dtype == TES_BARRIER ? swizzle >= 0 : arrivals >= 0) {
    tes_emit_error(e, "'swizzle' is for arrays, and 'arrivals' for barriers");
  }
  if (tes_emit_is_tpu(e) || (swizzle < 0 && arrivals < 0)) return (MlirAttribute){0};
  tes_attribute_t entry = {swizzle >= 0 ? "hopper.swizzle" : "hopper.arrivals",
                           tes_i32_attribute(e->ir, TES_MAX(swizzle, arrivals))};
  return tes_dictionary_attribute(e->ir, (tes_attributes_t){&entry, 1});
}

bool tes_emit_declaration(tes_emitter_t* e, const tes_definition_t* binding,
                          tes_declares_t declares, tes_declaration_t* out) {
  const char* name = binding->symbol.name;
  tes_term_t type = tes_emit_expression(e, binding->value);
  tes_dtype_t dtype = type.shape.dtype;
  if (type.kind != TES_TERM_TYPE || (type.shape.rank == 0 && !tes_is_sync_type(dtype))) {
    tes_emit_mismatch(e, tes_format(e->arena, "the type of '%s'", name),
                      "an array, such as f32[8, 128] or i32[1]", type);
    return false;
  }
  tes_arguments_t* options = tes_emit_options(e, binding->options, option_names[declares]);
  e->loc = binding->symbol.loc;
  *out = (tes_declaration_t){
      .argument = {.name = name, .loc = tes_emit_loc(e), .shape = type.shape, .alias = -1},
      .states_space = tes_argument_given(options, SPACE),
  };
  out->argument.space =
      tes_is_sync_type(dtype) ? sync_space(options, dtype) : array_space(options, declares);
  if (declares == TES_DECLARES_SCRATCH) {
    out->attributes = scratch_attributes(options, dtype);
  } else {
    out->replicated = tes_argument_bool(options, REPLICATED, false);
    out->alias = tes_argument_of_kind(options, ALIASES, TES_TERM_REF, "an input");
  }
  return !options->failed;
}

tes_buffer_t* tes_buffer_create(tes_emitter_t* e, tes_argument_t argument) {
  tes_emit_spend(e, 4);
  tes_buffer_t* buffer = TES_NEW(e->arena, tes_buffer_t);
  *buffer = (tes_buffer_t){argument, argument, .value = -1};
  return buffer;
}

void tes_buffer_renew(tes_emitter_t* e, tes_buffer_t* buffer, const char* name) {
  tes_value_t value = {name, buffer->as_input.shape, buffer->as_input.space};
  buffer->value = tes_program_add_value(e->arena, e->program, value);
}

tes_buffer_t* tes_buffer_allocate(tes_emitter_t* e, tes_argument_t argument) {
  tes_buffer_t* buffer = tes_buffer_create(e, argument);
  tes_buffer_renew(e, buffer, argument.name);
  tes_step_t step = {.kind = TES_STEP_ALLOCATE, .loc = argument.loc};
  TES_PUSH(e->arena, &step.results, buffer->value);
  TES_PUSH(e->arena, &e->program->steps, step);
  tes_emit_within(e, (int64_t)e->program->steps.count, TES_LIMIT_PROGRAM_STEPS,
                  "the number of a program's launches and buffers");
  return buffer;
}

tes_term_t tes_buffer_term(tes_buffer_t* buffer, const char* name) {
  return (tes_term_t){TES_TERM_REF, buffer->as_input.space, buffer->as_input.shape,
                      .ref = {.buffer = buffer, .name = name}};
}

static void add_argument(tes_emitter_t* e, tes_buffers_t* list, tes_buffer_t* buffer) {
  MlirType type = tes_memref_type(e->ir, &buffer->as_input.shape, buffer->as_input.space);
  buffer->argument = mlirBlockAddArgument(e->kernel->body, type, tes_emit_builder(e)->loc);
  TES_PUSH(e->arena, list, buffer);
  tes_emit_within(e, mlirBlockGetNumArguments(e->kernel->body), TES_LIMIT_BUFFERS,
                  "the number of a kernel's buffers");
}

static void mark_written(tes_emitter_t* e, tes_buffer_t* buffer) {
  if (!buffer->written) TES_PUSH(e->arena, &e->kernel->written, buffer);
  buffer->written = true;
}

MlirValue tes_emit_ref(tes_emitter_t* e, tes_term_t ref) {
  if (!mlirValueIsNull(ref.value)) return ref.value;
  tes_buffer_t* buffer = ref.ref.buffer;
  if (mlirValueIsNull(buffer->argument)) add_argument(e, &e->kernel->used, buffer);
  if (buffer->value < 0 || tes_is_sync_type(ref.shape.dtype)) mark_written(e, buffer);
  return buffer->argument;
}

bool tes_emit_will_write(tes_emitter_t* e, tes_term_t ref) {
  if (ref.ref.read_only) {
    tes_emit_error(e, "'%s' is %s", ref.ref.name, ref.ref.read_only);
    return false;
  }
  tes_emit_ref(e, ref);
  if (ref.ref.buffer) mark_written(e, ref.ref.buffer);
  return true;
}

bool tes_emit_scratch_is_scoped(const tes_emitter_t* e) {
  return e->kernel && tes_emit_is_tpu(e) && e->nesting != e->kernel->body_nesting;
}

static MlirValue allocate_in_scope(tes_emitter_t* e, const tes_argument_t* argument) {
  static const int32_t no_operands[] = {0, 0};
  bool is_semaphore = tes_is_sync_type(argument->shape.dtype);
  MlirAttribute segments =
      is_semaphore ? (MlirAttribute){0} : tes_i32_array_attribute(e->ir, no_operands, 2);
  MlirOperation op = tes_build(
      tes_emit_builder(e),
      (tes_op_t){
          is_semaphore ? TES_OP_TPU_SEM_ALLOC : TES_OP_MEMREF_ALLOCA,
          .results = TES_TYPES(tes_memref_type(e->ir, &argument->shape, argument->space)),
          .attributes = TES_ATTRIBUTES({"tes.name", tes_string_attribute(e->ir, argument->name)},
                                       {"operandSegmentSizes", segments})});
  return mlirOperationGetResult(op, 0);
}

// Scratch is one of three things, by where it is declared: a buffer of the program, outside any
// kernel; an allocation that ends with its scope; or else one more argument of the kernel.
static tes_term_t declare_scratch(tes_emitter_t* e, const tes_definition_t* binding) {
  tes_declaration_t declaration;
  if (!tes_emit_declaration(e, binding, TES_DECLARES_SCRATCH, &declaration)) return TES_ERROR_TERM;
  tes_argument_t argument = declaration.argument;
  if (!e->program) return tes_emit_error(e, "scratch needs a kernel or a program around it");
  if (!e->kernel) return tes_buffer_term(tes_buffer_allocate(e, argument), argument.name);
  tes_term_t ref = {TES_TERM_REF, argument.space, argument.shape, .ref = {.name = argument.name}};
  if (tes_emit_scratch_is_scoped(e)) {
    ref.value = allocate_in_scope(e, &argument);
    return ref;
  }
  if (argument.shape.dtype == TES_BARRIER && e->control_depth > 0) {
    return tes_emit_error(e,
                          "a barrier lasts as long as the kernel; declare it outside loops, "
                          "branches and warpgroups");
  }
  tes_buffer_t* buffer = tes_buffer_create(e, argument);
  buffer->attributes = declaration.attributes;
  add_argument(e, &e->kernel->scratch, buffer);
  ref.value = buffer->argument;
  return ref;
}

void tes_emit_scratch(tes_emitter_t* e, const tes_stmt_t* stmt) {
  for (size_t i = 0; i < stmt->names.count; i++) {
    tes_emit_bind(e, &stmt->names.items[i].symbol, declare_scratch(e, &stmt->names.items[i]));
  }
}
