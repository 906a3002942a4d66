#include "src/lang/emit/term.h"

#include <stdlib.h>
#include <string.h>

tes_term_t tes_term_int(int64_t value) {
  return (tes_term_t){.kind = TES_TERM_INT, .integer = value};
}

tes_term_t tes_term_float(double value) {
  return (tes_term_t){.kind = TES_TERM_FLOAT, .real = value};
}

tes_term_t tes_term_bool(bool value) {
  return (tes_term_t){.kind = TES_TERM_BOOL, .integer = value};
}

tes_term_t tes_term_string(const char* value) {
  return (tes_term_t){.kind = TES_TERM_STRING, .string = value};
}

tes_term_t tes_term_dtype(tes_dtype_t dtype) {
  return (tes_term_t){.kind = TES_TERM_TYPE, .shape = {.dtype = dtype}};
}

tes_term_t tes_term_value(MlirValue value, tes_shape_t shape) {
  return (tes_term_t){.kind = TES_TERM_VALUE, .shape = shape, .value = value};
}

tes_term_t tes_term_scalar(MlirValue value, tes_dtype_t dtype) {
  return tes_term_value(value, (tes_shape_t){.dtype = dtype});
}

bool tes_term_is_constant_number(tes_term_t term) {
  return term.kind == TES_TERM_INT || term.kind == TES_TERM_FLOAT || term.kind == TES_TERM_BOOL;
}

double tes_term_real(tes_term_t term) {
  return term.kind == TES_TERM_FLOAT ? term.real : (double)term.integer;
}

tes_shape_t tes_term_shape(tes_term_t term) {
  if (term.kind == TES_TERM_INT) return (tes_shape_t){.dtype = TES_I32};
  if (term.kind == TES_TERM_FLOAT) return (tes_shape_t){.dtype = TES_F32};
  if (term.kind == TES_TERM_BOOL) return (tes_shape_t){.dtype = TES_BOOL};
  return term.shape;
}

const char* tes_term_type_name(tes_arena_t* arena, const tes_shape_t* shape) {
  return shape->rank == 0 ? tes_dtype_name(shape->dtype) : tes_shape_format(arena, shape);
}

static const char* format_float(tes_arena_t* arena, double value) {
  const char* text = tes_format(arena, "%.15g", value);
  if (strtod(text, NULL) != value) text = tes_format(arena, "%.17g", value);
  return strpbrk(text, ".en") ? text : tes_format(arena, "%s.0", text);
}

static const char* format_list(tes_arena_t* arena, tes_term_t list) {
  const size_t longest = 4096;
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; i < list.list.count; i++) {
    const char* item = text.size < longest ? tes_term_format(arena, list.list.items[i]) : NULL;
    tes_text_printf(&text, "%s%s", i == 0 ? "" : ", ", item ? item : "...");
    if (!item) break;
  }
  return tes_format(arena, "[%s]", tes_text_string(&text));
}

const char* tes_space_word(tes_space_t space) {
  if (space == TES_SPACE_GLOBAL) return "GLOBAL";
  return space == TES_SPACE_SHARED ? "SHARED" : tes_space_name(space);
}

const char* tes_core_kind_name(tes_core_kind_t kind) {
  static const char* const names[] = {
      [TES_CORE_TENSOR] = "tensor_core",
      [TES_CORE_SPARSE_SCALAR] = "scalar_subcore",
      [TES_CORE_SPARSE_VECTOR] = "vector_subcore",
  };
  return names[kind];
}

const char* tes_term_format(tes_arena_t* arena, tes_term_t term) {
  switch (term.kind) {
    case TES_TERM_INT:
      return tes_format(arena, "%lld", (long long)term.integer);
    case TES_TERM_FLOAT:
      return format_float(arena, term.real);
    case TES_TERM_BOOL:
      return term.integer ? "true" : "false";
    case TES_TERM_STRING:
      return term.string;
    case TES_TERM_TYPE:
      return tes_term_type_name(arena, &term.shape);
    case TES_TERM_SPACE:
      return tes_space_word(term.space);
    case TES_TERM_CORE_KIND:
      return tes_core_kind_name((tes_core_kind_t)term.integer);
    case TES_TERM_LIST:
      return format_list(arena, term);
    default:
      return tes_term_describe(arena, term);
  }
}

const char* tes_term_describe(tes_arena_t* arena, tes_term_t term) {
  static const struct {
    const char* words;
    bool is_spelled;
  } kinds[TES_TERM_KIND_COUNT] = {
      [TES_TERM_NONE] = {"nothing", false},
      [TES_TERM_ERROR] = {"an error", false},
      [TES_TERM_INT] = {"the integer", true},
      [TES_TERM_FLOAT] = {"the float", true},
      [TES_TERM_BOOL] = {"the boolean", true},
      [TES_TERM_STRING] = {"a string", false},
      [TES_TERM_TYPE] = {"the type", true},
      [TES_TERM_SPACE] = {"the memory space", true},
      [TES_TERM_CORE_KIND] = {"the core kind", true},
      [TES_TERM_TARGET] = {"the target", false},
      [TES_TERM_INDEXED] = {"indexed rows, which only a copy can move", false},
      [TES_TERM_COPY] = {"a copy", false},
      [TES_TERM_ROUTINE] = {"a function or kernel", false},
      [TES_TERM_BUILTIN] = {"a function", false},
      [TES_TERM_BLOCK] = {"a block", false},
      [TES_TERM_PREFETCH] = {"a prefetched kernel", false},
  };
  if (term.kind == TES_TERM_LIST) return tes_format(arena, "a list of %zu", term.list.count);
  if (term.kind == TES_TERM_VALUE || term.kind == TES_TERM_REF) {
    const char* words = term.kind == TES_TERM_REF ? "a reference to"
                        : term.shape.rank > 0     ? "a tile"
                                                  : "a run-time";
    return tes_format(arena, "%s %s", words, tes_term_type_name(arena, &term.shape));
  }
  if (!kinds[term.kind].is_spelled) return kinds[term.kind].words;
  return tes_format(arena, "%s %s", kinds[term.kind].words, tes_term_format(arena, term));
}

bool tes_is_sync_type(tes_dtype_t dtype) { return tes_dtype_info(dtype)->kind == TES_KIND_SYNC; }

bool tes_is_integer_type(tes_dtype_t dtype) {
  return dtype != TES_BOOL && !tes_dtype_is_float(dtype) && !tes_is_sync_type(dtype);
}

// The language has no integer type wider than 32 bits.
int64_t tes_integer_min(tes_dtype_t dtype) {
  bool is_signed = tes_dtype_info(dtype)->kind == TES_KIND_SIGNED;
  return is_signed ? -(INT64_C(1) << (tes_dtype_bits(dtype) - 1)) : 0;
}

int64_t tes_integer_max(tes_dtype_t dtype) {
  return tes_integer_min(dtype) + (INT64_C(1) << tes_dtype_bits(dtype)) - 1;
}
