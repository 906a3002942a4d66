// Gives what a Pallas program holds the user's names.
//
// Each buffer and semaphore has a *raw* name, which is all that JAX's own records give: "refs[0]",
// "allocations[8].window_ref", "array18". Where the source or the program tells a better one,
// reports use that, and a waiver may use either. So that a raw name covers no more than what has
// it, things share a name only if they share the raw one. The others get "#2", "#3" and so on.
//
// No name changes a verdict. Nothing in a signature is trusted, and one that is damaged fits
// nothing.

#ifndef TESSERA_PALLAS_NAMES_H_
#define TESSERA_PALLAS_NAMES_H_

#include "src/pallas/mosaic.h"
#include "src/pallas/pallas.h"

typedef struct {
  tes_ir_t* ir;
  const json_t* signatures;     // or NULL
  tes_pallas_extras_t* extras;  // hears of each name that is not raw; or NULL
  tes_map_t raw_names;          // by name
  tes_map_t given;              // by the name that was wanted and the raw one
  tes_map_t counts;             // by the name that was wanted: how many things had to number it
} tes_namer_t;

// --- names.c -------------------------------------------------------------------------------------

tes_namer_t tes_namer_create(tes_ir_t* ir, const json_t* signatures, tes_pallas_extras_t* extras);

// The name for one buffer or semaphore. `wanted` is the user's, or NULL to keep the raw one.
const char* tes_namer_give(tes_namer_t* namer, const char* wanted, const char* raw);

// `y`, if `loc` is where the value begins in a line `y = ...`; else NULL.
const char* tes_namer_variable(const tes_namer_t* namer, const tes_loc_t* loc);

// What a kernel calls an operand. That is given only if the array has no name yet.
typedef struct {
  const char* wanted;  // or NULL
  const char* raw;
  bool is_positional;  // neither is the user's
} tes_operand_name_t;

// Does what tes_mosaic_name does, and gives an item for each of the kernel's arguments.
const tes_operand_name_t* tes_namer_name_kernel(tes_namer_t* namer, tes_mosaic_t* mosaic,
                                                tes_kernel_t* kernel);

// --- signatures.c --------------------------------------------------------------------------------

// The signatures, or the loops in them, that fit something equally well.
typedef TES_VEC(const json_t*) tes_match_t;

typedef struct {
  const char* key;  // of the sizes: "sizes" go with the raw names, "spelt_sizes" with the user's
  tes_values_t references;
  MlirOperation body;    // a function, or else a scope
  const char* function;  // for preference, those of this name or called on this line
  int line;
} tes_match_query_t;

tes_match_t tes_match_signatures(const tes_namer_t* namer, tes_match_query_t query);

// Keeps those whose last line is in `body`, if there are any.
tes_match_t tes_match_narrow(tes_ir_t* ir, tes_match_t match, MlirOperation body);

enum { TES_WHOLE_FIELD = -1 };

// A field, or an item of it, if it is the same in all that match; else NULL. The second also gives
// NULL for an empty text.
const json_t* tes_match_agreed(tes_match_t match, const char* key, int index);
const char* tes_match_text(tes_ir_t* ir, tes_match_t match, const char* key, int index);

// Whether a place in a signature is the line of `loc`.
bool tes_match_is_at(const json_t* place, const tes_loc_t* loc);

// --- indices.c -----------------------------------------------------------------------------------

// Names the indices of the grid, and of each loop, after the signatures of `kernel`.
void tes_namer_name_indices(const tes_namer_t* namer, tes_match_t kernel, tes_mosaic_t* mosaic);

// --- callers.c -----------------------------------------------------------------------------------

// Makes the call stack of each op on a reference lead to `kernel`, which has a file and a function.
void tes_mosaic_continue_stacks(tes_ir_t* ir, const tes_mosaic_t* mosaic, tes_loc_t kernel);

// --- array_names.c -------------------------------------------------------------------------------

// Names the arrays that no kernel takes or gives. `json` is the exported program, which has been
// read without damage.
void tes_namer_name_arrays(tes_namer_t* namer, const json_t* json, tes_program_t* program);

#endif  // TESSERA_PALLAS_NAMES_H_
