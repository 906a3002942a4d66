// From the IR of a `requires` clause to a formula. The emitter writes a clause as it would a
// kernel's body, so an expression means the same in both.
//
// Where the language gives no result, as for a division by zero or an index out of range, a formula
// still does. So each value here has a second array, which says where it is defined; and a clause
// holds only if its result is both true and defined.

#ifndef TESSERA_LANG_FORMULA_TRANSLATE_H_
#define TESSERA_LANG_FORMULA_TRANSLATE_H_

#include "src/ir/context.h"
#include "src/ir/program.h"
#include "src/lang/formula/nodes.h"
#include "src/lang/syntax/report.h"

typedef struct {
  const char* name;
  int input;  // of the program; -1 if the argument holds anything else
} tes_clause_argument_t;

typedef struct {
  MlirBlock body;                          // its arguments are references
  const tes_clause_argument_t* arguments;  // one for each of those
  MlirValue result;                        // one boolean
  tes_loc_t loc;
} tes_clause_ir_t;

// Gives a node of one boolean: whether the clause holds on every device, for that device's part of
// the inputs. Gives -1 after an error.
int tes_translate_clause(tes_ir_t* ir, tes_reporter_t* reporter, const tes_program_t* program,
                         const tes_clause_ir_t* clause, const tes_nodes_t* nodes);

#endif  // TESSERA_LANG_FORMULA_TRANSLATE_H_
