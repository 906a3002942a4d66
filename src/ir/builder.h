// Building ops.
//
//   MlirValue sum = tes_build_value(b, TES_OP_ARITH_ADDI, type, TES_VALUES(x, y));
//   tes_build(b, (tes_op_t){.kind = TES_OP_TPU_SEM_WAIT, .operands = TES_VALUES(semaphore, amount),
//                           .attributes = TES_ATTRIBUTES({"level", tes_i32_attribute(ir, 1)})});

#ifndef TESSERA_IR_BUILDER_H_
#define TESSERA_IR_BUILDER_H_

#include <stdbool.h>
#include <stdint.h>

#include "mlir-c/IR.h"
#include "src/ir/context.h"
#include "src/ir/op_table.h"
#include "src/ir/types.h"

// Where ops go and which location they get. Copy it to build elsewhere for a while.
typedef struct {
  tes_ir_t* ir;
  MlirBlock block;
  MlirOperation before;  // null for the end of the block
  MlirLocation loc;
} tes_builder_t;

tes_builder_t tes_builder_at_end(tes_ir_t* ir, MlirBlock block, MlirLocation loc);
tes_builder_t tes_builder_before(tes_ir_t* ir, MlirOperation op);  // with the location of `op`

typedef struct {
  const char* name;
  MlirAttribute value;  // a null value is left out
} tes_attribute_t;

// Borrowed spans. The macros make them from a list, for the length of the enclosing block.
typedef struct {
  const MlirValue* items;
  size_t count;
} tes_values_t;
typedef struct {
  const MlirType* items;
  size_t count;
} tes_types_t;
typedef struct {
  const tes_attribute_t* items;
  size_t count;
} tes_attributes_t;

#define TES_SPAN(span, type, ...) \
  ((span){(const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)})
#define TES_VALUES(...) TES_SPAN(tes_values_t, MlirValue, __VA_ARGS__)
#define TES_TYPES(...) TES_SPAN(tes_types_t, MlirType, __VA_ARGS__)
#define TES_ATTRIBUTES(...) TES_SPAN(tes_attributes_t, tes_attribute_t, __VA_ARGS__)
#define TES_NO_VALUES ((tes_values_t){0})
#define TES_NO_TYPES ((tes_types_t){0})

typedef struct {
  tes_op_kind_t kind;
  tes_values_t operands;
  tes_types_t results;
  tes_attributes_t attributes;
  int regions;  // made empty; tes_builder_enter gives each its block
} tes_op_t;

MlirOperation tes_build(tes_builder_t* b, tes_op_t op);

// For copying an op that the table may not know. `op.kind` is not used.
MlirOperation tes_build_named(tes_builder_t* b, const char* name, tes_op_t op);

MlirValue tes_build_value(tes_builder_t* b, tes_op_kind_t kind, MlirType type,
                          tes_values_t operands);
void tes_build_effect(tes_builder_t* b, tes_op_kind_t kind, tes_values_t operands);  // no result

// Adds a block with these arguments to a region of `op`, and returns a builder at its end.
tes_builder_t tes_builder_enter(const tes_builder_t* b, MlirOperation op, int region,
                                tes_types_t arguments);

// A func.func; `out_body` builds inside it. The caller ends it with func.return.
MlirOperation tes_build_function(tes_builder_t* b, const char* name, tes_types_t arguments,
                                 tes_types_t results, tes_builder_t* out_body);

// An scf.for in steps of 1, whose block's arguments are the counter and the carried values. An
// scf.if with both regions. The caller ends each block with scf.yield.
MlirOperation tes_build_for(tes_builder_t* b, MlirValue begin, MlirValue end, tes_values_t carried,
                            tes_builder_t* out_body);
MlirOperation tes_build_if(tes_builder_t* b, MlirValue condition, tes_types_t results,
                           tes_builder_t* out_then, tes_builder_t* out_else);

// An scf.if with no result and nothing in its else. Returns a builder before the then's yield.
tes_builder_t tes_build_when(tes_builder_t* b, MlirValue condition);

// Constants of a scalar type, or splats of a vector type.
MlirValue tes_build_int(tes_builder_t* b, MlirType type, int64_t value);
MlirValue tes_build_float(tes_builder_t* b, MlirType type, double value);
MlirValue tes_build_i32(tes_builder_t* b, int64_t value);

// An op whose result has the type of `left`, such as TES_OP_ARITH_ADDI.
MlirValue tes_build_binary(tes_builder_t* b, tes_op_kind_t kind, MlirValue left, MlirValue right);
MlirValue tes_build_select(tes_builder_t* b, MlirValue condition, MlirValue yes, MlirValue no);

// The predicates of arith.cmpi, by their numbers.
typedef enum {
  TES_CMP_EQ,
  TES_CMP_NE,
  TES_CMP_SLT,
  TES_CMP_SLE,
  TES_CMP_SGT,
  TES_CMP_SGE,
  TES_CMP_ULT,
  TES_CMP_ULE,
  TES_CMP_UGT,
  TES_CMP_UGE,
} tes_compare_t;
MlirValue tes_build_compare(tes_builder_t* b, tes_compare_t predicate, MlirValue left,
                            MlirValue right);

MlirAttribute tes_i32_attribute(tes_ir_t* ir, int32_t value);
MlirAttribute tes_i64_attribute(tes_ir_t* ir, int64_t value);
MlirAttribute tes_bool_attribute(tes_ir_t* ir, bool value);
MlirAttribute tes_string_attribute(tes_ir_t* ir, const char* value);
MlirAttribute tes_i32_array_attribute(tes_ir_t* ir, const int32_t* values, size_t count);
MlirAttribute tes_i64_array_attribute(tes_ir_t* ir, const int64_t* values, size_t count);
MlirAttribute tes_dictionary_attribute(tes_ir_t* ir, tes_attributes_t entries);
MlirAttribute tes_attribute_parse(tes_ir_t* ir, const char* text);

#endif  // TESSERA_IR_BUILDER_H_
