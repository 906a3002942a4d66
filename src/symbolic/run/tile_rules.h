// What each op makes of tiles: where it moves a token, by the machine's rules of poison, and for
// integers that the machine would compute, how an element follows from the operands'.

#ifndef TESSERA_SYMBOLIC_RUN_TILE_RULES_H_
#define TESSERA_SYMBOLIC_RUN_TILE_RULES_H_

#include "src/symbolic/run/run.h"

// An op's result, with its operands as they were.
typedef struct {
  tes_lazy_t lazy;
  const tes_instr_t* in;
  tes_datum_t args[];
} tes_tile_result_t;

typedef struct {
  // The result's token, given that of the operand `arg`, which exists.
  tes_poison_token_t (*move_token)(tes_merged_t* run, const tes_tile_result_t* result, int arg);
  // NULL if its elements are guesses.
  tes_element_t (*find)(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index);
  bool may_drop_poison;
} tes_tile_rule_t;

// For an op that does nothing but compute. One with no rule of its own may take poison anywhere.
tes_tile_rule_t tes_tile_rule_for(const tes_instr_t* in);

// The `find` of the elementwise ops.
tes_element_t tes_tile_find_each(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index);

// What a guess at the instruction's result is called.
const char* tes_tile_noun(tes_merged_t* run, const tes_instr_t* in);

#endif  // TESSERA_SYMBOLIC_RUN_TILE_RULES_H_
