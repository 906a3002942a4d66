// Scalars, tiles and references: conversions, operators, slices. Every function passes an error
// on in silence. `what` names the operand for messages.

#ifndef TESSERA_LANG_EMIT_VALUES_H_
#define TESSERA_LANG_EMIT_VALUES_H_

#include "src/lang/emit/emitter.h"

// convert.c

// Whether registers can be asked to hold a tile of this shape. Reports it if not.
bool tes_emit_check_tile(tes_emitter_t* e, const tes_shape_t* shape);

// A constant number, a scalar or a tile; a reference is loaded.
tes_term_t tes_emit_read(tes_emitter_t* e, tes_term_t term, const char* what);

// The same, but a constant becomes a scalar.
tes_term_t tes_emit_runtime(tes_emitter_t* e, tes_term_t term, const char* what);

// A value of exactly this shape: constants adapt and shapes broadcast, but types must agree.
tes_term_t tes_emit_coerce(tes_emitter_t* e, tes_term_t term, tes_shape_t shape, const char* what);

// The shape that two operands, both read, broadcast to.
bool tes_emit_unify(tes_emitter_t* e, tes_term_t a, tes_term_t b, const char* what,
                    tes_shape_t* out_shape);

// A constant that fits an i32, or an i32 scalar.
tes_term_t tes_emit_index(tes_emitter_t* e, tes_term_t term, const char* what);

// The same as IR. After an error it is some constant, so that the caller can go on.
MlirValue tes_emit_i32(tes_emitter_t* e, tes_term_t term, const char* what);

// A constant or scalar boolean.
tes_term_t tes_emit_condition(tes_emitter_t* e, tes_term_t term, const char* what);

tes_term_t tes_emit_reshape(tes_emitter_t* e, tes_term_t tile, tes_shape_t shape);  // unchecked
tes_term_t tes_emit_cast(tes_emitter_t* e, tes_term_t term, tes_dtype_t dtype);

// operators.c and fold.c

// One operator's op for each kind of element; TES_OP_UNKNOWN where there is none.
typedef struct {
  tes_op_kind_t on_signed;
  tes_op_kind_t on_unsigned;
  tes_op_kind_t on_float;
  tes_op_kind_t on_bool;
} tes_typed_ops_t;

tes_op_kind_t tes_typed_ops_pick(const tes_typed_ops_t* ops, tes_dtype_t dtype);
tes_term_t tes_emit_elementwise(tes_emitter_t* e, const char* what, const tes_typed_ops_t* ops,
                                tes_term_t a, tes_term_t b);
tes_term_t tes_emit_unary(tes_emitter_t* e, tes_token_kind_t op, tes_term_t operand);
tes_term_t tes_emit_binary(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b);
tes_term_t tes_emit_select(tes_emitter_t* e, tes_term_t mask, tes_term_t yes, tes_term_t no);

// Neither operand is a value or a reference.
tes_term_t tes_fold_binary(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b);

// slice.c

// What a list of subscripts selects, with an entry for each dimension of the array.
typedef struct {
  tes_shape_t shape;                 // the sizes, with the array's rank and element type
  tes_term_t offsets[TES_MAX_RANK];  // as from tes_emit_index
  MlirValue sizes[TES_MAX_RANK];     // where the shape is TES_DYNAMIC
  bool dropped[TES_MAX_RANK];
} tes_box_t;

// In the arena; NULL after an error. Constant bounds are checked, but for an end that
// `may_overhang`.
const tes_box_t* tes_emit_box(tes_emitter_t* e, tes_term_t array, tes_exprs_t subscripts,
                              bool may_overhang);

// Removes from a reference of the box's shape the dimensions that the box drops.
tes_term_t tes_emit_squeeze(tes_emitter_t* e, tes_term_t ref, const tes_box_t* box);

// The part of a reference that the subscripts select, as a reference even if it is one element.
tes_term_t tes_emit_view(tes_emitter_t* e, tes_term_t ref, tes_exprs_t subscripts);

// `base[subscripts]`, whatever `base` is.
tes_term_t tes_emit_subscript(tes_emitter_t* e, tes_term_t base, tes_exprs_t subscripts);

tes_term_t tes_emit_only_element(tes_emitter_t* e, tes_term_t tile);  // of a tile that has one

// Adds to a shape the dimension that an integer gives, or those of a list.
bool tes_emit_append_dims(tes_emitter_t* e, tes_shape_t* shape, tes_term_t dims);

#endif  // TESSERA_LANG_EMIT_VALUES_H_
