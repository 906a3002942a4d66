// Integer ops that have no one result for some operands: a division or remainder by zero, the
// lowest integer divided by -1, and a shift by the width or more. Nothing traps on the chips, and
// each gives something else, so such an element is poison: a `bounds` finding if it is used.
//
// Only a right operand that the machine has can be judged. A proof computes one that depends on no
// memory, but does not ask for the inputs on account of one that does.

#ifndef TESSERA_MACHINE_OPS_UNDEFINED_H_
#define TESSERA_MACHINE_OPS_UNDEFINED_H_

#include "src/machine/core/decode.h"

typedef enum { TES_UNSIGNED_DIVISION, TES_SIGNED_DIVISION, TES_SHIFT } tes_partial_op_t;

// The `decode` of a binary elementwise op whose variant is a tes_partial_op_t.
tes_status_t tes_decode_partial(tes_decoder_t* d, tes_instr_t* in);

#endif  // TESSERA_MACHINE_OPS_UNDEFINED_H_
