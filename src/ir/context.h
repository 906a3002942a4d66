// The ir module: what every front end, back end and the machine use to build and read MLIR, through
// its C API. docs/ir.md describes the IR itself. This file has the context of one compilation, with
// locations, parsing and printing.
//
// Invariants
// - Only upstream dialects are registered. Ops of tes, tpu and hopper are not, so MLIR knows
//   nothing of them but whether they are pure. The table of ops (op_table.h) knows the rest.
// - MLIR's own errors become messages in the diagnostics. Nothing is printed.
//
// Life cycle: create a context, make modules through it, and destroy it, which frees them all.
// Lists and strings come from the diagnostics' arena, and so outlive the context; ops, values and
// types do not. A context is for one thread.
//
// Costs: nothing that the arena holds is freed early, so each list of ops and each printed text
// stays until the compilation ends.

#ifndef TESSERA_IR_CONTEXT_H_
#define TESSERA_IR_CONTEXT_H_

#include <stdbool.h>

#include "mlir-c/IR.h"
#include "src/base/diag.h"
#include "src/base/file.h"

// Owns the context and every module made through it. MLIR's own errors go to `diag`.
typedef struct {
  MlirContext context;
  tes_arena_t* arena;  // the diagnostics' arena, which must outlive this
  tes_diag_t* diag;
  TES_VEC(MlirModule) modules;
  tes_map_t locations;
  bool has_parsed;            // some of its IR was read from text or bytecode, and not built here
  struct tes_watch_t* watch;  // the caller's, which sees the IR between passes (passes.h); or NULL
} tes_ir_t;

// Loads func, arith, math, scf, vector and memref. Other ops stay unregistered.
tes_ir_t* tes_ir_create(tes_diag_t* diag);
void tes_ir_destroy(tes_ir_t* ir);  // accepts NULL

MlirModule tes_ir_module_create(tes_ir_t* ir, MlirLocation loc);
MlirModule tes_ir_module_clone(tes_ir_t* ir, MlirModule module);

// Text or bytecode; does not verify. `name` is the file that locations in text refer to.
tes_status_t tes_ir_parse(tes_ir_t* ir, const char* name, tes_bytes_t source,
                          MlirModule* out_module);
tes_status_t tes_ir_verify(tes_ir_t* ir, MlirOperation op);

// Folds constants, merges equal values and removes dead code. Unregistered ops are kept, in order,
// unless the table of ops has them as pure.
tes_status_t tes_ir_simplify(tes_ir_t* ir, MlirModule module);

typedef enum { TES_PRINT_GENERIC = 1, TES_PRINT_LOCATIONS = 2 } tes_print_flags_t;
const char* tes_ir_print(tes_ir_t* ir, MlirOperation op, int flags);
const char* tes_ir_print_type(tes_ir_t* ir, MlirType type);
const char* tes_ir_print_attribute(tes_ir_t* ir, MlirAttribute attribute);

MlirLocation tes_ir_location(tes_ir_t* ir, tes_loc_t loc);
const tes_loc_t* tes_ir_loc(tes_ir_t* ir, MlirLocation location);  // never NULL

// The user's call stack at `op`, innermost first, without the frames of JAX's internals. An op
// that has none takes its enclosing op's. Equal MLIR locations give the same pointer.
const tes_loc_t* tes_op_loc(tes_ir_t* ir, MlirOperation op);

// `return tes_op_error(ir, op, "...", ...);`
#define tes_op_error(ir, op, ...) tes_error((ir)->diag, *tes_op_loc((ir), (op)), __VA_ARGS__)

static inline MlirStringRef tes_ref(const char* string) {
  return mlirStringRefCreateFromCString(string);
}
const char* tes_ir_string(tes_ir_t* ir, MlirStringRef ref);  // a terminated copy

#endif  // TESSERA_IR_CONTEXT_H_
