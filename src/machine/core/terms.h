// Terms: what the symbols of src/trace/contents.h are made of, and the rules by which ops make
// them.
//
// A symbol is a term and a position in it. A term is one of these:
//
//   a literal   bits that are known, and that every chip would compute alike
//   a result    of one op on given symbols. The same op on the same symbols gives the same term, on
//               any core and at any line.
//   a fresh one equal to nothing before it: an input, random bits, whatever is not understood
//
// No algebra is applied, so x + x and 2 * x are different terms unless both are literals. Terms are
// told apart by their whole description, never by a hash of it.

#ifndef TESSERA_MACHINE_CORE_TERMS_H_
#define TESSERA_MACHINE_CORE_TERMS_H_

#include "src/machine/core/state.h"
#include "src/trace/contents.h"

#define TES_POSITION_BITS 36

typedef struct {
  tes_symbol_t symbol;  // of the first
  int64_t count;
} tes_stretch_t;

// The symbols of a register's elements, in row-major order.
typedef struct {
  TES_VEC(tes_stretch_t) stretches;
  tes_dtype_t dtype;  // whose raw bits they stand for
} tes_symbols_t;

// Start one with just its arena.
typedef struct {
  tes_arena_t* arena;
  tes_map_t ids;         // by description
  tes_map_t signatures;  // by instruction
  uint64_t count;
  int64_t bytes;  // that it has taken
  TES_VEC(uint64_t) key;
} tes_terms_t;

static inline tes_symbol_t tes_symbol_literal(uint32_t raw) { return TES_SYMBOL_UNIFORM | raw; }

// The first symbol of a new term. None is below 1 << TES_POSITION_BITS.
tes_symbol_t tes_terms_fresh(tes_terms_t* terms);

// Once there is no number left for another term, no symbol can be relied on.
bool tes_terms_are_spent(const tes_terms_t* terms);

void tes_symbols_append(tes_terms_t* terms, tes_symbols_t* symbols, tes_symbol_t symbol,
                        int64_t count);

// Makes `symbols` the `count` elements of one term.
void tes_symbols_set(tes_terms_t* terms, tes_symbols_t* symbols, tes_symbol_t first, int64_t count,
                     tes_dtype_t dtype);

void tes_symbols_copy(tes_terms_t* terms, tes_symbols_t* to, const tes_symbols_t* from);

// The symbol of a scalar constant.
tes_symbol_t tes_terms_constant(tes_terms_t* terms, tes_word_t word, tes_dtype_t dtype);

// A register may be used as another type that has the same words, such as a wider one. Gives the
// symbols for that type's raw bits.
void tes_terms_convert(tes_terms_t* terms, const tes_symbols_t* from, tes_dtype_t dtype,
                       tes_symbols_t* out);

// The term for the elements of `symbols` cut into parts, or joined from parts, as a bitcast view of
// `parts` memory elements does.
tes_symbol_t tes_terms_repack(tes_terms_t* terms, const tes_symbols_t* symbols, int parts,
                              bool joins);

// A bitcast view may split each of a memory's elements into `split` pieces. The first gives one of
// them. The second gives an element as far as this piece, from the element as far as the one
// before.
tes_symbol_t tes_terms_take_piece(tes_terms_t* terms, tes_symbol_t whole, int split, int piece);
tes_symbol_t tes_terms_put_piece(tes_terms_t* terms, tes_symbol_t so_far, tes_symbol_t symbol,
                                 int split, int piece);

// Whether the instruction's result is a function of its operands' values and its core's place.
bool tes_terms_understand(const tes_instr_t* in);

// The result of such an instruction, which has just run. It may change `operands`.
void tes_terms_apply(tes_terms_t* terms, const tes_core_t* core, const tes_instr_t* in,
                     tes_symbols_t* operands, tes_symbols_t* out);

#endif  // TESSERA_MACHINE_CORE_TERMS_H_
