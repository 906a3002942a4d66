// The decoder turns a kernel's MLIR into a code (code.h), once, whatever the number of cores,
// launches and machines. This is what the opcodes' `decode` and `translate` functions are written
// with.
//
// It is the machine's only look at the IR, and so the place where the unknown is refused: an op
// with no opcode, an attribute that its row does not list, and an operand of the wrong sort.

#ifndef TESSERA_MACHINE_CORE_DECODE_H_
#define TESSERA_MACHINE_CORE_DECODE_H_

#include "src/ir/ops.h"
#include "src/machine/core/code.h"

struct tes_decoder_t {
  tes_ir_t* ir;
  tes_arena_t* arena;
  tes_code_t* code;
  const tes_opcode_t* const* opcodes;  // by kind of op; NULL for one that is not modelled
  tes_map_t values;                    // the operand that each MLIR value is
  tes_map_t types;
  MlirOperation op;  // the one being decoded
  int guard;
  int loop;
  int scope;
  int depth;
};

// tes_code_decode, for a kernel that is known to be for this kind of chip.
tes_status_t tes_decode_kernel(tes_ir_t* ir, const tes_kernel_t* kernel,
                               const tes_chip_rules_t* rules, const tes_opcode_t* const* opcodes,
                               tes_code_t** out_code);

// "cannot check OP: ...", at the op being decoded.
void tes_decode_complain(tes_decoder_t* d, const char* format, ...) TES_PRINTF(2);
#define tes_decode_refuse(d, ...) \
  (tes_decode_complain((d), __VA_ARGS__), tes_diag_status(TES_INCONCLUSIVE))

// Decodes a block's ops, but for its terminator, whose operands are returned.
tes_status_t tes_decode_block(tes_decoder_t* d, MlirBlock block, tes_values_t* out_yielded);

// Decodes the op as one instruction of this opcode: for a `translate` that picks among several.
tes_status_t tes_decode_as(tes_decoder_t* d, const tes_opcode_t* opcode);

tes_status_t tes_decode_use(tes_decoder_t* d, MlirValue value, tes_role_t role,
                            tes_operand_t* out_operand);
tes_status_t tes_decode_define(tes_decoder_t* d, MlirValue value, tes_operand_t* out_operand);

// Makes `value` another name for the register of `same`.
tes_status_t tes_decode_alias(tes_decoder_t* d, MlirValue value, const tes_operand_t* same);

// The `translate` of an op whose result has the same words as its first operand.
tes_status_t tes_decode_as_alias(tes_decoder_t* d);

tes_operand_t tes_decode_temporary(tes_decoder_t* d, const tes_type_t* type);

// Appends an instruction and gives its index. `out` may be NULL.
int tes_decode_emit(tes_decoder_t* d, const tes_opcode_t* opcode, const tes_operand_t* out,
                    const tes_operand_t* args, int arg_count);

// Adds a root to a scope, and gives its index.
int tes_decode_root(tes_decoder_t* d, const char* name, const tes_type_t* type, int scope);

int64_t tes_decode_int(tes_decoder_t* d, const char* attribute, int64_t fallback);
bool tes_decode_flag(tes_decoder_t* d, const char* attribute);         // a unit or a boolean
const char* tes_decode_text(tes_decoder_t* d, const char* attribute);  // as printed; "" if absent

// The scalar type that an attribute names. False if it is absent, or names something else.
bool tes_decode_dtype(tes_decoder_t* d, const char* attribute, tes_dtype_t* out_dtype);

// The length of an array of integers: 0 if it is absent, and -1 if it is something else.
int tes_decode_ints(tes_decoder_t* d, const char* attribute, int64_t out_values[TES_MAX_RANK]);

// Checks the op's operands and result against the row's signature, and fills `in` with them.
tes_status_t tes_decode_signature(tes_decoder_t* d, tes_instr_t* in);

// Refuses an attribute that the op's row does not list.
tes_status_t tes_decode_check_attributes(tes_decoder_t* d);

#endif  // TESSERA_MACHINE_CORE_DECODE_H_
