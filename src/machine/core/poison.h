// Poison is a value that a kernel may hold but must not rely on: what it read from unwritten memory
// or out of range. It passes through arithmetic (zero times poison is poison), is dropped by a
// select or a mask that does not choose it, and is a fault once it decides something or reaches an
// output. Each element's poison names its origin, so the report is about the read.
//
// A sound value that the machine does not have, such as an element of an input that is only a
// shape, is followed the same way. It may reach an output, but control that meets it is
// inconclusive. Such origins have the lower numbers, so that of two poisons the greater counts.
//
// One origin can thus hide another. That is no loss while it is a finding. If it is waived, the
// verifier has the program traced again with that origin set aside.

#ifndef TESSERA_MACHINE_CORE_POISON_H_
#define TESSERA_MACHINE_CORE_POISON_H_

#include "src/machine/core/state.h"

#define TES_POISON_REPORTED 1  // its fault is known already, or its origin is set aside
#define TES_FIRST_POISON 4096  // the origins below are of sound values

static inline bool tes_poison_is_fault(tes_poison_t poison) { return poison >= TES_FIRST_POISON; }

// For any poison above TES_POISON_REPORTED.
tes_origin_t* tes_poison_origin(tes_machine_t* machine, tes_poison_t poison);

// The poison for what `in` is about to yield. `view` is what it reads, or NULL. `what` describes
// the fault, or the unknown value, if the view alone does not.
tes_poison_t tes_poison_create(tes_core_t* core, const tes_instr_t* in, tes_origin_kind_t kind,
                               const tes_view_t* view, const char* what);

static inline bool tes_poison_has(const tes_core_t* core, const tes_operand_t* operand) {
  return core->tainted && core->tainted[operand->reg];
}

static inline tes_poison_t tes_poison_of_scalar(const tes_core_t* core,
                                                const tes_operand_t* operand) {
  return tes_poison_has(core, operand) ? (tes_poison_t)core->poison[operand->at].u : 0;
}

// An operand's poison, element by element, or NULL if it has none.
static inline const tes_word_t* tes_poison_words(const tes_core_t* core,
                                                 const tes_operand_t* operand) {
  return tes_poison_has(core, operand) ? core->poison + operand->at : NULL;
}

// To give a result poison: fill the words that `begin` returns, unless it is NULL after an error,
// and call `end`. Or set all its elements alike.
tes_word_t* tes_poison_begin(tes_core_t* core, const tes_instr_t* in);
void tes_poison_end(tes_core_t* core, const tes_instr_t* in);
void tes_poison_set(tes_core_t* core, const tes_instr_t* in, tes_poison_t poison);

// The greatest poison in any of the operands that have this role.
tes_poison_t tes_poison_of_role(const tes_core_t* core, const tes_instr_t* in, tes_role_t role);

// Reports that `poison`, if it is a fault, decides `what`.
void tes_poison_report(tes_core_t* core, const tes_instr_t* in, tes_poison_t poison,
                       const char* what);

// The same for control, such as "a branch", which the machine then cannot follow.
void tes_poison_decides(tes_core_t* core, const tes_instr_t* in, tes_poison_t poison,
                        const char* what);

// Whether all the instruction's control operands are sound. If not, that is reported.
bool tes_poison_check_control(tes_core_t* core, const tes_instr_t* in, const char* what);

// Reports the poison in a view of whole elements that leave the kernels.
void tes_poison_check_result(tes_machine_t* machine, const tes_view_t* view, tes_loc_t loc);

// Gives the result of a tracked instruction its poison, by the op's `spread`.
void tes_poison_spread(tes_core_t* core, const tes_instr_t* in);

// The rules that most ops use. Within a rule, every operand's poison words are valid.
void tes_spread_elementwise(tes_core_t* core, const tes_instr_t* in);
void tes_spread_everywhere(tes_core_t* core, const tes_instr_t* in);  // from any element to all
void tes_spread_with_data(tes_core_t* core, const tes_instr_t* in);   // for ops that only move it

#endif  // TESSERA_MACHINE_CORE_POISON_H_
