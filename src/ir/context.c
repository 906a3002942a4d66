// Creating a context, and the few things that are done to a whole module: parsing, verifying,
// simplifying and printing.

#include "src/ir/context.h"

#include <string.h>

#include "mlir-c/Diagnostics.h"
#include "mlir-c/Dialect/Arith.h"
#include "mlir-c/Dialect/Func.h"
#include "mlir-c/Dialect/Math.h"
#include "mlir-c/Dialect/MemRef.h"
#include "mlir-c/Dialect/SCF.h"
#include "mlir-c/Dialect/Vector.h"
#include "mlir-c/Pass.h"
#include "mlir-c/Transforms.h"
#include "src/ir/dialects.h"
#include "src/ir/ops.h"

static bool is_pure(MlirStringRef name) { return tes_op_kind_is_pure(tes_op_kind_named(name)); }

static void append_to_text(MlirStringRef part, void* text) {
  tes_text_append(text, part.data, part.length);
}

static MlirLogicalResult record_diagnostic(MlirDiagnostic diagnostic, void* context) {
  tes_ir_t* ir = context;
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError) {
    tes_text_t text = {.arena = ir->arena};
    mlirDiagnosticPrint(diagnostic, append_to_text, &text);
    const tes_loc_t* loc = tes_ir_loc(ir, mlirDiagnosticGetLocation(diagnostic));
    tes_diag_printf(ir->diag, TES_SEVERITY_ERROR, *loc, "%s", tes_text_string(&text));
  }
  return mlirLogicalResultSuccess();
}

tes_ir_t* tes_ir_create(tes_diag_t* diag) {
  tes_ir_t* ir = TES_NEW(diag->arena, tes_ir_t);
  ir->arena = diag->arena;
  ir->diag = diag;
  ir->context = mlirContextCreateWithThreading(false);
  mlirContextSetAllowUnregisteredDialects(ir->context, true);
  mlirContextAttachDiagnosticHandler(ir->context, record_diagnostic, ir, NULL);
  const MlirDialectHandle dialects[] = {
      mlirGetDialectHandle__func__(),   mlirGetDialectHandle__arith__(),
      mlirGetDialectHandle__math__(),   mlirGetDialectHandle__scf__(),
      mlirGetDialectHandle__vector__(), mlirGetDialectHandle__memref__(),
  };
  for (size_t i = 0; i < TES_COUNT(dialects); i++) {
    mlirDialectHandleLoadDialect(dialects[i], ir->context);
  }
  tes_dialects_load(ir->context, is_pure);
  return ir;
}

void tes_ir_destroy(tes_ir_t* ir) {
  if (!ir) return;
  for (size_t i = 0; i < ir->modules.count; i++) mlirModuleDestroy(ir->modules.items[i]);
  mlirContextDestroy(ir->context);
}

static MlirModule adopt(tes_ir_t* ir, MlirModule module) {
  TES_PUSH(ir->arena, &ir->modules, module);
  return module;
}

MlirModule tes_ir_module_create(tes_ir_t* ir, MlirLocation loc) {
  return adopt(ir, mlirModuleCreateEmpty(loc));
}

MlirModule tes_ir_module_clone(tes_ir_t* ir, MlirModule module) {
  return adopt(ir, mlirModuleFromOperation(mlirOperationClone(mlirModuleGetOperation(module))));
}

static bool is_dense_array_element(const char* text) {
  text += strspn(text, " \t\r\n");
  if (strspn(text, "0123456789") > 0) return true;  // a type of LLVM's, such as array<8 x i8>
  size_t digits = text[0] == 'i' || text[0] == 'f' ? strspn(text + 1, "0123456789") : 0;
  return digits > 0 && digits <= 2 && strchr(":> ", text[1 + digits]);
}

// Refuses what would crash MLIR's parser: it recurses at every bracket, and takes it on trust that
// an array's elements are numbers.
static tes_status_t screen(tes_ir_t* ir, const char* name, const char* text) {
  enum { MAX_NESTING = 1000 };
  int depth = 0;
  int line = 1;
  for (const char* at = text; *at; at++) {
    if (*at == '"') {
      while (at[1] && at[1] != '"' && at[1] != '\n') at += at[1] == '\\' && at[2] ? 2 : 1;
      at += at[1] == '"';
    } else if (*at == '/' && at[1] == '/') {
      at += strcspn(at, "\n") - 1;
    } else if (*at == '-' && at[1] == '>') {
      at++;
    } else if (*at == 'a' && tes_starts_with(at, "array<") && !is_dense_array_element(at + 6)) {
      return tes_error(ir->diag, ((tes_loc_t){.file = name, .line = line}),
                       "an array's elements must be of a type such as i32");
    } else if (strchr(")]}>", *at)) {
      depth -= depth > 0;
    } else if (strchr("([{<", *at) && ++depth > MAX_NESTING) {
      return tes_error(ir->diag, ((tes_loc_t){.file = name, .line = line}),
                       "brackets go beyond the nesting limit of %d", MAX_NESTING);
    }
    line += *at == '\n';
  }
  return TES_OK;
}

tes_status_t tes_ir_parse(tes_ir_t* ir, const char* name, tes_bytes_t source,
                          MlirModule* out_module) {
  // MLIR's lexer needs a NUL after the text, and its bytecode reader an aligned start.
  const char* copy = tes_arena_copy(ir->arena, source.data, source.size);
  TES_TRY(screen(ir, name, copy));
  int errors = ir->diag->error_count;
  MlirModule module =
      tes_dialects_parse(ir->context, tes_ref(name), mlirStringRefCreate(copy, source.size));
  if (mlirModuleIsNull(module)) {
    if (ir->diag->error_count > errors) return TES_INVALID;
    return tes_error(ir->diag, TES_IN_FILE(name), "not an MLIR module");
  }
  ir->has_parsed = true;
  *out_module = adopt(ir, module);
  return TES_OK;
}

tes_status_t tes_ir_verify(tes_ir_t* ir, MlirOperation op) {
  int errors = ir->diag->error_count;
  if (mlirOperationVerify(op)) return TES_OK;
  return ir->diag->error_count > errors ? TES_INVALID : tes_op_error(ir, op, "invalid IR");
}

// MLIR keeps an unregistered op even if it is pure and unused, as it might be a terminator.
static bool erase_unused_pure_ops(tes_ir_t* ir, MlirModule module) {
  bool erased = false;
  tes_ops_t ops = tes_op_collect_all(ir, mlirModuleGetOperation(module));
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    if (mlirOperationGetNumResults(op) == 1 && !tes_value_is_used(mlirOperationGetResult(op, 0)) &&
        tes_op_kind_is_pure(tes_op_kind(op))) {
      mlirOperationDestroy(op);
      erased = true;
    }
  }
  return erased;
}

// MLIR takes it that a loop without effects ends, and drops it. An op that it does not know stops
// that.
static void pin_while_loops(tes_ir_t* ir, MlirModule module) {
  tes_ops_t loops = tes_op_collect(ir, mlirModuleGetOperation(module), TES_OP_SCF_WHILE);
  for (size_t i = 0; i < loops.count; i++) {
    tes_builder_t b = tes_builder_before(ir, tes_block_last_op(tes_op_block(loops.items[i], 1)));
    tes_build_effect(&b, TES_OP_TES_PIN, TES_NO_VALUES);
  }
}

static void unpin_while_loops(tes_ir_t* ir, MlirModule module) {
  tes_ops_t pins = tes_op_collect(ir, mlirModuleGetOperation(module), TES_OP_TES_PIN);
  for (size_t i = 0; i < pins.count; i++) mlirOperationDestroy(pins.items[i]);
}

static bool may_be_at_fault(MlirOperation op) {
  int64_t constant;
  switch (tes_op_kind(op)) {
    case TES_OP_MEMREF_LOAD:
    case TES_OP_VECTOR_LOAD:
      return true;
    case TES_OP_ARITH_DIVSI:
    case TES_OP_ARITH_DIVUI:
    case TES_OP_ARITH_FLOORDIVSI:
    case TES_OP_ARITH_CEILDIVSI:
    case TES_OP_ARITH_REMSI:
    case TES_OP_ARITH_REMUI:
    case TES_OP_ARITH_SHLI:
    case TES_OP_ARITH_SHRSI:
    case TES_OP_ARITH_SHRUI:
      return !tes_value_as_int(mlirOperationGetOperand(op, 1), &constant);
    default:
      return false;
  }
}

// Two equal ops that are merged keep the place of one, and a waiver for that place would then hide
// the other's fault. While an op has its place as an attribute, it equals none from elsewhere.
static void mark_places(tes_ir_t* ir, MlirModule module, bool marks) {
  tes_ops_t ops = tes_op_collect_all(ir, mlirModuleGetOperation(module));
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!marks) {
      mlirOperationRemoveDiscardableAttributeByName(op, tes_ref("tes.place"));
    } else if (may_be_at_fault(op)) {
      mlirOperationSetDiscardableAttributeByName(
          op, tes_ref("tes.place"), mlirLocationGetAttribute(mlirOperationGetLocation(op)));
    }
  }
}

tes_status_t tes_ir_simplify(tes_ir_t* ir, MlirModule module) {
  pin_while_loops(ir, module);
  mark_places(ir, module, true);
  MlirPassManager passes = mlirPassManagerCreate(ir->context);
  mlirPassManagerAddOwnedPass(passes, mlirCreateTransformsCanonicalizer());
  mlirPassManagerAddOwnedPass(passes, mlirCreateTransformsCSE());
  erase_unused_pure_ops(ir, module);
  MlirLogicalResult result;
  do {
    result = mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module));
  } while (mlirLogicalResultIsSuccess(result) && erase_unused_pure_ops(ir, module));
  mlirPassManagerDestroy(passes);
  mark_places(ir, module, false);
  unpin_while_loops(ir, module);
  return mlirLogicalResultIsSuccess(result) ? TES_OK : TES_INVALID;
}

const char* tes_ir_print(tes_ir_t* ir, MlirOperation op, int flags) {
  MlirOpPrintingFlags printing = mlirOpPrintingFlagsCreate();
  if (flags & TES_PRINT_GENERIC) mlirOpPrintingFlagsPrintGenericOpForm(printing);
  if (flags & TES_PRINT_LOCATIONS) mlirOpPrintingFlagsEnableDebugInfo(printing, true, false);
  tes_text_t text = {.arena = ir->arena};
  mlirOperationPrintWithFlags(op, printing, append_to_text, &text);
  mlirOpPrintingFlagsDestroy(printing);
  return tes_text_string(&text);
}

const char* tes_ir_print_type(tes_ir_t* ir, MlirType type) {
  tes_text_t text = {.arena = ir->arena};
  mlirTypePrint(type, append_to_text, &text);
  return tes_text_string(&text);
}

const char* tes_ir_print_attribute(tes_ir_t* ir, MlirAttribute attribute) {
  tes_text_t text = {.arena = ir->arena};
  mlirAttributePrint(attribute, append_to_text, &text);
  return tes_text_string(&text);
}

const char* tes_ir_string(tes_ir_t* ir, MlirStringRef ref) {
  return tes_arena_copy(ir->arena, ref.data, ref.length);
}
