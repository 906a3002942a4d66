#include "src/lang/builtins/builtins.h"

#include <math.h>

static const tes_builtin_t* const tables[] = {tes_general_builtins, tes_math_builtins,
                                              tes_tile_builtins, tes_tpu_builtins,
                                              tes_hopper_builtins};

static const tes_dtype_t types[] = {
    TES_F32, TES_BF16, TES_F16,  TES_F8E4M3FN,  TES_F8E5M2,        TES_F4E2M1FN,
    TES_I32, TES_I16,  TES_I8,   TES_I4,        TES_U32,           TES_U16,
    TES_U8,  TES_U4,   TES_BOOL, TES_SEMAPHORE, TES_DMA_SEMAPHORE, TES_BARRIER,
};

static const tes_space_t spaces[] = {TES_SPACE_ANY,    TES_SPACE_HBM,        TES_SPACE_VMEM,
                                     TES_SPACE_SMEM,   TES_SPACE_HOST,       TES_SPACE_GLOBAL,
                                     TES_SPACE_SHARED, TES_SPACE_VMEM_SHARED};

static const tes_builtin_name_t constants[] = {
    {"true", {.kind = TES_TERM_BOOL, .integer = 1}},
    {"false", {.kind = TES_TERM_BOOL, .integer = 0}},
    {"inf", {.kind = TES_TERM_FLOAT, .real = INFINITY}},
    {"target", {.kind = TES_TERM_TARGET}},
};

tes_builtin_names_t tes_builtin_names(tes_arena_t* arena) {
  tes_builtin_names_t names = {0};
  for (size_t i = 0; i < TES_COUNT(constants); i++) TES_PUSH(arena, &names, constants[i]);
  for (size_t i = 0; i < TES_COUNT(types); i++) {
    TES_PUSH(arena, &names, {tes_dtype_name(types[i]), tes_term_dtype(types[i])});
  }
  for (size_t i = 0; i < TES_COUNT(spaces); i++) {
    TES_PUSH(arena, &names, {tes_space_word(spaces[i]), {TES_TERM_SPACE, .space = spaces[i]}});
  }
  for (tes_core_kind_t kind = TES_CORE_TENSOR; kind <= TES_CORE_SPARSE_VECTOR; kind++) {
    TES_PUSH(arena, &names, {tes_core_kind_name(kind), {TES_TERM_CORE_KIND, .integer = kind}});
  }
  for (size_t i = 0; i < TES_COUNT(tables); i++) {
    for (const tes_builtin_t* row = tables[i]; row->name; row++) {
      TES_PUSH(arena, &names, {row->name, {TES_TERM_BUILTIN, .builtin = row}});
    }
  }
  return names;
}
