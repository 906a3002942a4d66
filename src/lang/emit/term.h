// What an expression evaluates to: a constant, or a handle on IR that has been emitted. Terms are
// passed by value; what they point to lives in the arena and does not change.

#ifndef TESSERA_LANG_EMIT_TERM_H_
#define TESSERA_LANG_EMIT_TERM_H_

#include <stdbool.h>
#include <stdint.h>

#include "mlir-c/IR.h"
#include "src/ir/kernel.h"
#include "src/lang/syntax/ast.h"

typedef struct tes_buffer_t tes_buffer_t;
typedef struct tes_builtin_t tes_builtin_t;
typedef struct tes_copy_t tes_copy_t;
typedef struct tes_frame_t tes_frame_t;
typedef struct tes_prefetch_t tes_prefetch_t;

typedef enum {
  TES_TERM_NONE,   // an argument that was left out, or the result of a call that has none
  TES_TERM_ERROR,  // already reported: whatever uses it fails in silence
  TES_TERM_INT,
  TES_TERM_FLOAT,
  TES_TERM_BOOL,
  TES_TERM_STRING,
  TES_TERM_TYPE,  // of rank 0 if it is an element type
  TES_TERM_SPACE,
  TES_TERM_CORE_KIND,
  TES_TERM_TARGET,
  TES_TERM_LIST,
  TES_TERM_VALUE,  // a scalar or a tile
  TES_TERM_REF,
  TES_TERM_INDEXED,  // the rows of a reference that an array of indices picks, for a copy
  TES_TERM_COPY,
  TES_TERM_ROUTINE,
  TES_TERM_BUILTIN,
  TES_TERM_BLOCK,
  TES_TERM_PREFETCH,
  TES_TERM_KIND_COUNT,
} tes_term_kind_t;

typedef struct tes_term_t {
  tes_term_kind_t kind;
  tes_space_t space;  // of a reference, or the space itself
  tes_shape_t shape;  // of a type, a value, a reference or indexed rows
  // Null for a whole buffer, which a kernel only takes as an argument once it is used.
  MlirValue value;
  union {
    int64_t integer;  // also a boolean or a core kind
    double real;
    const char* string;
    bool is_fresh_product;  // a value straight from `dot`, which nothing else holds
    struct {
      const struct tes_term_t* items;
      size_t count;
      int depth;
      int weight;  // how many terms it holds, at all depths
    } list;
    struct {
      tes_buffer_t* buffer;    // NULL for a window or a scoped allocation
      const MlirValue* sizes;  // by dimension, where the shape is TES_DYNAMIC
      const char* name;
      const char* read_only;  // NULL if it may be written; else what it is, such as "an input"
    } ref;
    struct {
      const struct tes_term_t* array;    // a reference
      const struct tes_term_t* indices;  // a reference or a tile
    } indexed;
    struct {
      const tes_expr_t* expr;
      tes_frame_t* frame;
    } block;
    const tes_copy_t* copy;
    const tes_routine_t* routine;
    const tes_builtin_t* builtin;
    tes_prefetch_t* prefetch;
  };
} tes_term_t;

#define TES_NO_TERM ((tes_term_t){.kind = TES_TERM_NONE})
#define TES_ERROR_TERM ((tes_term_t){.kind = TES_TERM_ERROR})

tes_term_t tes_term_int(int64_t value);
tes_term_t tes_term_float(double value);
tes_term_t tes_term_bool(bool value);
tes_term_t tes_term_string(const char* value);
tes_term_t tes_term_dtype(tes_dtype_t dtype);
tes_term_t tes_term_value(MlirValue value, tes_shape_t shape);
tes_term_t tes_term_scalar(MlirValue value, tes_dtype_t dtype);

static inline bool tes_term_failed(tes_term_t term) { return term.kind == TES_TERM_ERROR; }
bool tes_term_is_constant_number(tes_term_t term);  // booleans too
double tes_term_real(tes_term_t term);              // of a constant number

// A constant number's is the type that it has on its own.
tes_shape_t tes_term_shape(tes_term_t term);

// For messages: "the integer 3", "a tile f32[8, 128]".
const char* tes_term_describe(tes_arena_t* arena, tes_term_t term);

// A constant as the language spells it, strings without their quotes; anything else described.
const char* tes_term_format(tes_arena_t* arena, tes_term_t term);

// Like tes_shape_format, but a scalar's is its element type alone.
const char* tes_term_type_name(tes_arena_t* arena, const tes_shape_t* shape);

// As the language spells them.
const char* tes_space_word(tes_space_t space);
const char* tes_core_kind_name(tes_core_kind_t kind);

bool tes_is_sync_type(tes_dtype_t dtype);
bool tes_is_integer_type(tes_dtype_t dtype);  // not bool
int64_t tes_integer_min(tes_dtype_t dtype);
int64_t tes_integer_max(tes_dtype_t dtype);

#endif  // TESSERA_LANG_EMIT_TERM_H_
