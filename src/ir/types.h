// Between Tessera's shapes and memory spaces and MLIR's types.

#ifndef TESSERA_IR_TYPES_H_
#define TESSERA_IR_TYPES_H_

#include <stdbool.h>

#include "mlir-c/IR.h"
#include "src/base/array.h"
#include "src/ir/context.h"

typedef enum {
  TES_SPACE_ANY,  // the compiler's choice, in practice HBM
  TES_SPACE_HBM,
  TES_SPACE_VMEM,
  TES_SPACE_SMEM,
  TES_SPACE_HOST,
  TES_SPACE_SEMAPHORE,
  TES_SPACE_GLOBAL,       // Hopper
  TES_SPACE_SHARED,       // Hopper
  TES_SPACE_VMEM_SHARED,  // a SparseCore's, for all its subcores
  TES_SPACE_COUNT,
} tes_space_t;

const char* tes_space_name(tes_space_t space);  // "VMEM", as messages spell it

// Whether each core has such a memory to itself.
bool tes_space_is_per_core(tes_space_t space);

// False for a memory space that Tessera does not know, and for a null attribute.
bool tes_space_decode(MlirAttribute attribute, tes_space_t* out_space);

// Integers are signless in the IR: u32 becomes i32, and the ops say how to read it.
MlirType tes_scalar_type(tes_ir_t* ir, tes_dtype_t dtype);
MlirType tes_vector_type(tes_ir_t* ir, const tes_shape_t* shape);
MlirType tes_memref_type(tes_ir_t* ir, const tes_shape_t* shape, tes_space_t space);
MlirType tes_type_parse(tes_ir_t* ir, const char* text);

typedef enum { TES_TYPE_SCALAR, TES_TYPE_VECTOR, TES_TYPE_MEMREF } tes_type_kind_t;

typedef struct {
  tes_type_kind_t kind;
  tes_shape_t shape;  // rank 0 for a scalar; a memref's dimensions may be TES_DYNAMIC
  tes_space_t space;  // memrefs only
} tes_type_t;

// False for a type, element, rank, layout or memory space that Tessera does not know.
bool tes_type_decode(MlirType type, tes_type_t* out_type);

// For values whose types are known to decode: those of a front end's output.
tes_type_t tes_type_of(MlirValue value);

#endif  // TESSERA_IR_TYPES_H_
