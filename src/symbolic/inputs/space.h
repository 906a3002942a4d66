// The inputs that a sampler draws, laid end to end, so that one value for each is a point.
//
// A point is built an element at a time. Each element that is placed narrows what the others may
// be, through the conjuncts that are small enough to be terms. That steers, but proves nothing: a
// point is valid only once the precondition has been computed on it.

#ifndef TESSERA_SYMBOLIC_INPUTS_SPACE_H_
#define TESSERA_SYMBOLIC_INPUTS_SPACE_H_

#include "src/symbolic/inputs/domain.h"
#include "src/symbolic/inputs/narrowing.h"

// One input that is drawn.
typedef struct {
  int input;
  const tes_shape_t* shape;
  int64_t first;  // its place in a point
  int64_t count;
  tes_limits_t range;  // holds each element's interval
  bool is_read;        // by the precondition
  bool is_blind;       // it is read by a conjunct that does not steer
  bool is_costly;      // it is read by one that takes long to compute
} tes_point_field_t;

// A conjunct that is computed on points.
typedef struct {
  tes_conjunct_t conjunct;
  bool* reads;   // by input
  int64_t cost;  // roughly in nanoseconds
} tes_space_check_t;

typedef struct {
  tes_arena_t* arena;
  const tes_precondition_t* precondition;
  tes_arrays_t base;
  tes_shape_t* shapes;                // by input
  TES_VEC(tes_point_field_t) fields;  // the smallest first
  int64_t size;                       // of a point
  tes_limits_t* intervals;            // by place
  tes_sym_t* terms;                   // by place; NULL for an element that nothing steers
  tes_domain_t* domain;
  tes_narrowing_t* narrowing;         // NULL if no input is valid
  TES_VEC(tes_space_check_t) checks;  // the smallest first
  int64_t costly_work;                // the cost of the costly checks made so far
} tes_point_space_t;

tes_point_space_t* tes_space_create(const tes_precondition_t* precondition, tes_arrays_t base,
                                    const bool* is_wanted);
void tes_space_destroy(tes_point_space_t* space);  // accepts NULL

// A bare shape is read as near 0 as it may be.
void tes_space_read(const tes_point_space_t* space, tes_arrays_t inputs, int64_t* out_point);
tes_arrays_t tes_space_write(const tes_point_space_t* space, const int64_t* point,
                             tes_arena_t* arena);

// Forgets what was placed.
void tes_space_clear(tes_point_space_t* space);

// What an element may still be.
tes_limits_t tes_space_room(const tes_point_space_t* space, int64_t place);

// Gives an element a value near `wish`. False if none was found that fits those placed before.
bool tes_space_place(tes_point_space_t* space, int64_t place, int64_t wish, int64_t* point);

uint64_t tes_space_hash(const tes_point_space_t* space, const int64_t* point);

// `valid` is NULL, or a valid point: what reads only arrays that are the same there is skipped.
bool tes_space_is_valid(tes_point_space_t* space, const int64_t* point, const int64_t* valid);

#endif  // TESSERA_SYMBOLIC_INPUTS_SPACE_H_
