// Walks a kernel's function, looks each op up in the table, and keeps track of registers.

#include "src/machine/core/decode.h"

#include <stdarg.h>

#include "src/machine/core/chip_rules.h"
#include "src/machine/core/view.h"
#include "src/machine/ops/ops.h"

#define MAX_NESTING 256
#define MAX_TILE_ELEMENTS (1 << 26)

void tes_decode_complain(tes_decoder_t* d, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char* reason = tes_vformat(d->arena, format, arguments);
  va_end(arguments);
  tes_diag_printf(d->ir->diag, TES_SEVERITY_ERROR, *tes_op_loc(d->ir, d->op),
                  "cannot check or simulate %s: %s", tes_op_name(d->op), reason);
}

static bool is_modelled(const tes_type_t* type) {
  bool is_sync = tes_dtype_info(type->shape.dtype)->kind == TES_KIND_SYNC;
  if (!is_sync && tes_number_bits(type->shape.dtype) > 32) return false;
  if (type->kind == TES_TYPE_MEMREF) return true;
  return !is_sync && tes_shape_is_valid(&type->shape) && tes_shape_elements(&type->shape) > 0 &&
         tes_shape_elements(&type->shape) <= MAX_TILE_ELEMENTS;
}

static tes_status_t type_of(tes_decoder_t* d, MlirValue value, const tes_type_t** out_type) {
  MlirType mlir_type = mlirValueGetType(value);
  tes_type_t* type = tes_map_get_by_address(&d->types, mlir_type.ptr);
  if (!type) {
    type = TES_NEW(d->arena, tes_type_t);
    if (!tes_type_decode(mlir_type, type) || !is_modelled(type)) {
      return tes_decode_refuse(
          d, "the type %s is not modelled; elements have at most 32 bits, and tiles 2^26 of them",
          tes_ir_print_type(d->ir, mlir_type));
    }
    tes_map_put_by_address(d->arena, &d->types, mlir_type.ptr, type);
  }
  *out_type = type;
  return TES_OK;
}

static int count_of(const tes_type_t* type) {
  return type->kind == TES_TYPE_MEMREF ? 0 : (int)tes_shape_elements(&type->shape);
}

tes_operand_t tes_decode_temporary(tes_decoder_t* d, const tes_type_t* type) {
  int count = count_of(type);
  int words = count ? count : (int)(sizeof(tes_view_t) / sizeof(tes_word_t));
  TES_PUSH(d->arena, &d->code->registers, (tes_register_t){.words = words, .root = TES_NONE});
  return (tes_operand_t){.type = type, .count = count, .reg = (int)d->code->registers.count - 1};
}

static void bind(tes_decoder_t* d, MlirValue value, tes_operand_t operand) {
  tes_map_put_by_address(d->arena, &d->values, value.ptr,
                         tes_arena_copy(d->arena, &operand, sizeof operand));
}

tes_status_t tes_decode_define(tes_decoder_t* d, MlirValue value, tes_operand_t* out_operand) {
  const tes_type_t* type = NULL;
  TES_TRY(type_of(d, value, &type));
  *out_operand = tes_decode_temporary(d, type);
  bind(d, value, *out_operand);
  return TES_OK;
}

tes_status_t tes_decode_use(tes_decoder_t* d, MlirValue value, tes_role_t role,
                            tes_operand_t* out_operand) {
  const tes_operand_t* operand = tes_map_get_by_address(&d->values, value.ptr);
  if (!operand) return tes_decode_refuse(d, "an operand is used before it is defined");
  *out_operand = *operand;
  out_operand->role = role;
  return TES_OK;
}

tes_status_t tes_decode_alias(tes_decoder_t* d, MlirValue value, const tes_operand_t* same) {
  tes_operand_t operand = *same;
  TES_TRY(type_of(d, value, &operand.type));
  if (count_of(operand.type) != same->count) {
    return tes_decode_refuse(d, "it turns %d elements into %d", same->count,
                             count_of(operand.type));
  }
  bind(d, value, operand);
  return TES_OK;
}

tes_status_t tes_decode_as_alias(tes_decoder_t* d) {
  if (mlirOperationGetNumOperands(d->op) != 1 || mlirOperationGetNumResults(d->op) != 1) {
    return tes_decode_refuse(d, "it must have one operand and one result");
  }
  tes_operand_t source;
  TES_TRY(tes_decode_use(d, mlirOperationGetOperand(d->op, 0), TES_ROLE_DATA, &source));
  // Where work in flight may own the register, it matters when the value is used.
  if (d->code->rules->watch && !tes_operand_is_view(&source)) {
    tes_operand_t copy = tes_decode_temporary(d, source.type);
    tes_decode_emit(d, &tes_opcode_copy, &copy, &source, 1);
    source = copy;
  }
  return tes_decode_alias(d, mlirOperationGetResult(d->op, 0), &source);
}

static void join_roots(tes_code_t* code, int a, int b) {
  int from = code->roots.items[a].group;
  int to = code->roots.items[b].group;
  for (size_t i = 0; from != to && i < code->roots.count; i++) {
    if (code->roots.items[i].group == from) code->roots.items[i].group = to;
  }
}

// Passes on to the result what is known of an operand: its root, and where its value came from.
static void inherit(tes_code_t* code, const tes_operand_t* out, const tes_operand_t* arg) {
  tes_register_t* to = &code->registers.items[out->reg];
  const tes_register_t* from = &code->registers.items[arg->reg];
  bool reads = arg->role == TES_ROLE_READ;
  to->from_memory |= from->from_memory || reads;
  to->from_floats |=
      from->from_floats || (reads && tes_dtype_is_float(code->roots.items[from->root].shape.dtype));
  if (!tes_operand_is_view(out) || !tes_operand_is_view(arg)) return;
  if (to->root == TES_NONE) to->root = from->root;
  join_roots(code, to->root, from->root);
}

static const tes_loc_t* locate(const tes_decoder_t* d) {
  const char* purpose = tes_attribute_string(d->ir, tes_op_attribute(d->op, "tes.purpose"), NULL);
  if (!purpose) return tes_op_loc(d->ir, d->op);
  tes_loc_t* loc = TES_NEW(d->arena, tes_loc_t);
  *loc = *tes_op_loc(d->ir, d->op);
  loc->purpose = purpose;
  return loc;
}

// A promise or an observation matters only if its result does, and an allocation likewise.
static bool has_effect(const tes_instr_t* in) {
  const unsigned of_result = TES_EFFECT_PROMISES | TES_EFFECT_OBSERVES | TES_EFFECT_ALLOCATES;
  if (tes_instr_has_role(in, TES_ROLE_WRITE)) return true;
  if (in->opcode->own_name) return in->opcode->always_runs;
  return tes_op_info(in->opcode->kind)->effects & ~of_result;
}

static int append(tes_decoder_t* d, tes_instr_t in) {
  tes_code_t* code = d->code;
  in.index = (int)code->instrs.count;
  in.op = d->op;
  in.loc = locate(d);
  in.target = TES_NONE;
  in.guard = d->guard;
  in.loop = d->loop;
  in.has_effect = has_effect(&in);
  for (int i = 0; i < in.arg_count; i++) {
    const tes_operand_t* arg = &in.args[i];
    if (arg->reg == TES_NONE) continue;
    if (in.out.reg != TES_NONE) inherit(code, &in.out, arg);
    if (arg->role == TES_ROLE_WRITE) {
      code->roots.items[code->registers.items[arg->reg].root].is_written = true;
    }
  }
  TES_PUSH(d->arena, &code->instrs, in);
  return in.index;
}

int tes_decode_emit(tes_decoder_t* d, const tes_opcode_t* opcode, const tes_operand_t* out,
                    const tes_operand_t* args, int arg_count) {
  tes_instr_t in = {.opcode = opcode, .run = opcode->run, .arg_count = arg_count};
  in.out = out ? *out : (tes_operand_t){.reg = TES_NONE};
  if (arg_count) in.args = tes_arena_copy(d->arena, args, sizeof *args * (size_t)arg_count);
  return append(d, in);
}

int tes_decode_root(tes_decoder_t* d, const char* name, const tes_type_t* type, int scope) {
  tes_code_t* code = d->code;
  int index = (int)code->roots.count;
  if (type->space == TES_SPACE_VMEM_SHARED && scope >= TES_SCOPE_KERNEL) scope = TES_SCOPE_LAUNCH;
  tes_root_t root = {.name = name,
                     .shape = type->shape,
                     .space = type->space,
                     .scope = scope,
                     .next_in_scope = TES_NONE,
                     .group = index,
                     .reg = TES_NONE,
                     .arrivals = 1};
  if (scope >= TES_SCOPE_KERNEL) {
    root.next_in_scope = code->scopes.items[scope].first_root;
    code->scopes.items[scope].first_root = index;
    code->scopes.items[scope].spaces |= 1U << root.space;
  }
  TES_PUSH(d->arena, &code->roots, root);
  return index;
}

tes_status_t tes_decode_as(tes_decoder_t* d, const tes_opcode_t* opcode) {
  if (opcode->translate) return opcode->translate(d);
  tes_instr_t in = {.opcode = opcode, .run = opcode->run};
  TES_TRY(tes_decode_signature(d, &in));
  if (opcode->decode) TES_TRY(opcode->decode(d, &in));
  if (in.run) append(d, in);
  return TES_OK;
}

static tes_status_t decode_op(tes_decoder_t* d, MlirOperation op) {
  d->op = op;
  const tes_opcode_t* opcode = d->opcodes[tes_op_kind(op)];
  if (!opcode) return tes_decode_refuse(d, "the op is not modelled");
  if (opcode->only_on && opcode->only_on != d->code->rules) {
    return tes_decode_refuse(d, "the op is for another kind of chip than this kernel");
  }
  TES_TRY(tes_decode_check_attributes(d));
  return tes_decode_as(d, opcode);
}

static bool is_terminator(MlirOperation op) {
  return tes_op_info(tes_op_kind(op))->effects == TES_EFFECT_ENDS_BLOCK;
}

tes_status_t tes_decode_block(tes_decoder_t* d, MlirBlock block, tes_values_t* out_yielded) {
  *out_yielded = (tes_values_t){0};
  if (mlirBlockIsNull(block)) return TES_OK;
  if (!mlirBlockIsNull(mlirBlockGetNextInRegion(block))) {
    return tes_decode_refuse(d, "a region of several blocks is not modelled");
  }
  if (d->depth == MAX_NESTING) {
    return tes_decode_refuse(d, "regions are nested more than %d deep", MAX_NESTING);
  }
  MlirOperation parent = d->op;
  d->depth++;
  TES_FOR_EACH_OP(op, block) {
    if (mlirOperationIsNull(tes_op_next(op)) && is_terminator(op)) {
      *out_yielded = tes_op_operands(d->ir, op);
    } else {
      TES_TRY(decode_op(d, op));
    }
  }
  d->depth--;
  d->op = parent;
  return TES_OK;
}

static tes_status_t decode_argument(tes_decoder_t* d, MlirValue value, int index) {
  const tes_argument_t* argument = &d->code->kernel->arguments[index];
  tes_operand_t view;
  TES_TRY(tes_decode_define(d, value, &view));
  if (!tes_operand_is_view(&view) || !tes_shape_is_valid(&view.type->shape)) {
    return tes_decode_refuse(d, "argument %d is not a reference of a static shape", index);
  }
  int scope = index < tes_code_buffer_count(d->code) ? TES_SCOPE_PROGRAM : TES_SCOPE_KERNEL;
  d->code->registers.items[view.reg].root = tes_decode_root(d, argument->name, view.type, scope);
  tes_root_t* root = &d->code->roots.items[index];
  root->reg = view.reg;
  root->no_store = argument->no_store;
  root->is_foreign = argument->is_foreign;
  root->owner = argument->owner;
  if (d->code->rules->describe_argument) d->code->rules->describe_argument(d, index, root);
  return TES_OK;
}

// A write through a register may go to any root of its group. A group is named by one of its roots.
static void share_writes_in_groups(tes_code_t* code) {
  tes_root_t* roots = code->roots.items;
  for (size_t i = 0; i < code->roots.count; i++) {
    roots[roots[i].group].is_written |= roots[i].is_written;
  }
  for (size_t i = 0; i < code->roots.count; i++) {
    roots[i].is_written = roots[roots[i].group].is_written;
  }
}

static tes_status_t decode_function(tes_decoder_t* d) {
  const tes_kernel_t* kernel = d->code->kernel;
  TES_TRY(d->code->rules->begin_code(d));
  MlirBlock body = tes_op_block(kernel->function, 0);
  int count = tes_kernel_argument_count(kernel);
  if (mlirBlockIsNull(body) || mlirBlockGetNumArguments(body) != count) {
    return tes_decode_refuse(d, "it must take the kernel's %d references", count);
  }
  for (int i = 0; i < count; i++) TES_TRY(decode_argument(d, mlirBlockGetArgument(body, i), i));
  tes_values_t returned;
  TES_TRY(tes_decode_block(d, body, &returned));
  tes_decode_emit(d, &tes_opcode_return, NULL, NULL, 0);
  share_writes_in_groups(d->code);
  return TES_OK;
}

// The parts have their arguments in common, so what one of them writes is written for all.
static void join_parts(tes_decoder_t* parts, size_t count) {
  for (size_t i = 0; i < count; i++) parts[i].code->next_part = parts[(i + 1) % count].code;
  for (int root = 0; root < tes_kernel_argument_count(parts[0].code->kernel); root++) {
    bool is_written = false;
    for (size_t i = 0; i < count; i++) is_written |= parts[i].code->roots.items[root].is_written;
    for (size_t i = 0; i < count; i++) parts[i].code->roots.items[root].is_written = is_written;
  }
}

tes_status_t tes_decode_kernel(tes_ir_t* ir, const tes_kernel_t* kernel,
                               const tes_chip_rules_t* rules, const tes_opcode_t* const* opcodes,
                               tes_code_t** out_code) {
  TES_VEC(tes_decoder_t) parts = {0};
  do {
    tes_code_t* code = TES_NEW(ir->arena, tes_code_t);
    *code = (tes_code_t){.arena = ir->arena, .kernel = kernel, .rules = rules};
    TES_PUSH(ir->arena, &code->scopes, (tes_code_scope_t){.first_root = TES_NONE});
    tes_decoder_t d = {.ir = ir,
                       .arena = ir->arena,
                       .code = code,
                       .opcodes = opcodes,
                       .op = kernel->function,
                       .guard = TES_NONE,
                       .loop = TES_NONE};
    TES_TRY(decode_function(&d));
    TES_PUSH(ir->arena, &parts, d);
  } while ((kernel = kernel->next_part));
  join_parts(parts.items, parts.count);
  for (size_t i = 0; rules->check_code && i < parts.count; i++) {
    TES_TRY(rules->check_code(&parts.items[i]));
  }
  *out_code = parts.items[0].code;
  return TES_OK;
}

int tes_code_cores(const tes_code_t* code) { return code->cores; }

const char* tes_code_control(const tes_code_t* code, size_t index, tes_loc_t* out_loc) {
  if (index >= code->controls.count) return NULL;
  *out_loc = *code->controls.items[index].loc;
  return code->controls.items[index].name;
}

size_t tes_code_parts(tes_code_t* code, tes_machine_buffer_t* const* buffers,
                      tes_launch_part_t out_parts[TES_MAX_LAUNCH_PARTS]) {
  size_t count = 0;
  for (tes_code_t* part = code; count == 0 || part != code; part = part->next_part) {
    out_parts[count++] = (tes_launch_part_t){part, part->cores, buffers};
  }
  return count;
}
