// Building one function in MLIR's LLVM dialect: scalars, branches and inline PTX.

#ifndef TESSERA_HOPPER_LOWER_LLVM_H_
#define TESSERA_HOPPER_LOWER_LLVM_H_

#include "src/ir/ops.h"

typedef struct {
  tes_builder_t b;
  tes_builder_t entry;  // for what dominates everything; its block is ended last
  tes_map_t constants;
  MlirType i1;
  MlirType i8;
  MlirType i16;
  MlirType i32;
  MlirType i64;
  MlirType f32;
  MlirAttribute contract;  // the fast-math flag
} tes_llvm_t;

void tes_llvm_init(tes_llvm_t* ll, tes_builder_t entry);

MlirValue tes_llvm_constant(tes_llvm_t* ll, MlirAttribute value);
MlirValue tes_llvm_int(tes_llvm_t* ll, MlirType type, int64_t value);
MlirValue tes_llvm_i32(tes_llvm_t* ll, int64_t value);
MlirValue tes_llvm_f32(tes_llvm_t* ll, double value);

// `kind` is one of LLVM's ops. The `_by` form takes a constant on the right.
MlirValue tes_llvm_binary(tes_llvm_t* ll, tes_op_kind_t kind, MlirValue left, MlirValue right);
MlirValue tes_llvm_binary_by(tes_llvm_t* ll, tes_op_kind_t kind, MlirValue left, int64_t right);
MlirValue tes_llvm_cast(tes_llvm_t* ll, tes_op_kind_t kind, MlirType type, MlirValue value);
MlirValue tes_llvm_select(tes_llvm_t* ll, MlirValue condition, MlirValue yes, MlirValue no);

// Of integers or floats, with arith's numbers for the predicates, which LLVM shares.
MlirValue tes_llvm_compare(tes_llvm_t* ll, int predicate, MlirValue left, MlirValue right);
MlirValue tes_llvm_compare_to(tes_llvm_t* ll, tes_compare_t predicate, MlirValue left,
                              int64_t right);

// In these two a null value stands for zero and for true, as an operand and as the result.
MlirValue tes_llvm_sum(tes_llvm_t* ll, MlirValue left, MlirValue right);
MlirValue tes_llvm_both(tes_llvm_t* ll, MlirValue left, MlirValue right);

// Between `count` scalars of one type and an integer of their total width; the first is lowest.
MlirValue tes_llvm_pack(tes_llvm_t* ll, const MlirValue* scalars, int count, MlirType word);
void tes_llvm_unpack(tes_llvm_t* ll, MlirValue word, MlirType scalar, int count,
                     MlirValue* out_scalars);

// Inline PTX. In `text`, $0 and up are the results and then the operands.
typedef struct {
  const char* text;
  tes_types_t results;
  tes_values_t operands;
  bool tied;        // the first operands are in the results' registers
  bool pure;        // may be moved, merged or dropped; otherwise it keeps its place
  MlirValue guard;  // if not null, `text` is one instruction, which runs where this is true
} tes_llvm_asm_t;

const MlirValue* tes_llvm_asm(tes_llvm_t* ll, tes_llvm_asm_t code);
void tes_llvm_effect(tes_llvm_t* ll, MlirValue guard, const char* text, tes_values_t operands);
MlirValue tes_llvm_compute(tes_llvm_t* ll, const char* text, MlirType type, tes_values_t operands);

// "{$first, ...}", for `count` operands.
const char* tes_llvm_operand_list(tes_llvm_t* ll, int first, int count);

MlirBlock tes_llvm_block(tes_llvm_t* ll, tes_types_t arguments);
void tes_llvm_jump(tes_llvm_t* ll, MlirBlock target, tes_values_t arguments);
void tes_llvm_branch(tes_llvm_t* ll, MlirValue condition, MlirBlock yes, MlirBlock no);

#define TES_LLVM_NONE ((MlirValue){0})

#endif  // TESSERA_HOPPER_LOWER_LLVM_H_
