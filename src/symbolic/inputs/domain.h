// A domain: the inputs that meet a precondition, as variables and one truth value over them.
//
// Each element of an integer or boolean input of up to 32 bits is a variable, which is made when it
// is first asked for. Its interval is as narrow as the precondition's outer conjunction shows it to
// be. Other inputs have no variables.

#ifndef TESSERA_SYMBOLIC_INPUTS_DOMAIN_H_
#define TESSERA_SYMBOLIC_INPUTS_DOMAIN_H_

#include "src/symbolic/inputs/patterns.h"
#include "src/symbolic/terms/solver.h"

typedef struct tes_domain_t tes_domain_t;

// One element of an input, and a value for it.
typedef struct {
  int input;
  int64_t element;
  int64_t value;
} tes_setting_t;

typedef TES_VEC(tes_setting_t) tes_settings_t;

typedef struct {
  const tes_precondition_t* precondition;
  const tes_shape_t* inputs;  // the program's, as global arrays
  size_t input_count;
  tes_settings_t fixed;  // these elements are constants, for one case of a proof
  size_t max_terms;
  // A conjunct that cannot be said is left out, so that invalid inputs may pass for valid.
  bool may_leave_out;
} tes_domain_options_t;

// It owns a table of terms. What the options point to must outlive it.
tes_domain_t* tes_domain_create(const tes_domain_options_t* options);
void tes_domain_destroy(tes_domain_t* domain);  // accepts NULL

tes_sym_table_t* tes_domain_table(const tes_domain_t* domain);

// Whether the variables make a valid input. NULL if that cannot be said in terms, or in so few;
// tes_domain_obstacle then says why.
tes_sym_t tes_domain_is_valid(const tes_domain_t* domain);
const char* tes_domain_obstacle(const tes_domain_t* domain);

// The precondition's outer conjunction, and whether one of its conjuncts was left out.
const tes_conjunction_t* tes_domain_conjunction(const tes_domain_t* domain);
bool tes_domain_leaves_out(const tes_domain_t* domain, size_t conjunct);

// The interval that an element's variable has, or will have.
tes_limits_t tes_domain_interval(const tes_domain_t* domain, int input, int64_t element);

// A variable or a constant; NULL for an input that has no variables.
tes_sym_t tes_domain_element(tes_domain_t* domain, int input, int64_t element);

typedef struct {
  int input;
  int64_t element;
  tes_sym_t term;
} tes_domain_entry_t;

// The elements that have been asked for so far, by anyone, in that order.
size_t tes_domain_entry_count(const tes_domain_t* domain);
tes_domain_entry_t tes_domain_entry(const tes_domain_t* domain, size_t index);

// Their values in the solver's last answer; one that it has not met is as near 0 as it may be. So
// is each other element that may not be 0.
tes_settings_t tes_domain_read_answer(const tes_domain_t* domain, const tes_solver_t* solver,
                                      tes_arena_t* arena);

// `base`, with new arrays for the inputs that `settings` name. One that was a bare shape is 0 where
// nothing is set.
tes_arrays_t tes_settings_apply(tes_arena_t* arena, tes_settings_t settings, tes_arrays_t base);

#endif  // TESSERA_SYMBOLIC_INPUTS_DOMAIN_H_
