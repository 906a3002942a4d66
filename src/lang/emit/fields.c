// What stands after a dot.

#include <math.h>

#include "src/lang/emit/emitter.h"

typedef struct {
  const char* name;
  tes_term_t value;
} field_t;

static tes_term_t pick(tes_emitter_t* e, tes_term_t owner, const char* name, const field_t* fields,
                       size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (fields[i].value.kind != TES_TERM_NONE && tes_streq(fields[i].name, name)) {
      return fields[i].value;
    }
  }
  TES_VEC(const char*) known = {0};
  for (size_t i = 0; i < count; i++) {
    if (fields[i].value.kind != TES_TERM_NONE) TES_PUSH(e->arena, &known, fields[i].name);
  }
  return tes_emit_error(e, "%s has no field '%s'%s", tes_term_describe(e->arena, owner), name,
                        tes_suggest_or_list(e->arena, name, known.items, known.count));
}

static tes_term_t target_field(tes_emitter_t* e, tes_term_t target, const char* name) {
  const tes_chip_t* chip = e->chip;
  const field_t fields[] = {
      {"name", tes_term_string(chip->name)},
      {"is_tpu", tes_term_bool(tes_emit_is_tpu(e))},
      {"is_gpu", tes_term_bool(!tes_emit_is_tpu(e))},
      {"generation", tes_term_int(chip->generation)},
      {"cores", tes_term_int(chip->cores)},
      {"is_megacore", tes_term_bool(chip->cores > 1)},
      {"has_sparse_core", tes_term_bool(chip->sparse_cores > 0)},
      {"sparse_cores", tes_term_int(chip->sparse_cores)},
      {"subcores", tes_term_int(chip->sparse_subcores)},
      {"subcore_lanes", tes_term_int(chip->sparse_lanes)},
      {"subcore_vmem_bytes", tes_term_int(chip->sparse_vmem_bytes)},
      {"vmem_bytes", tes_term_int(chip->vmem_bytes)},
      {"smem_bytes", tes_term_int(chip->smem_bytes)},
      {"shared_bytes", tes_term_int(chip->shared_bytes)},
      {"multiprocessors", tes_term_int(chip->multiprocessors)},
      {"devices", tes_term_int(TES_MAX(e->requested_devices, 1))},
  };
  return pick(e, target, name, fields, TES_COUNT(fields));
}

// The largest finite value lies just under the codes for infinity and NaN.
static double largest_float(tes_dtype_t dtype) {
  uint64_t bits = tes_float_encode(dtype, INFINITY);
  while (!isfinite(tes_float_decode(dtype, bits))) bits--;
  return tes_float_decode(dtype, bits);
}

static tes_term_t extreme(tes_dtype_t dtype, bool largest) {
  if (tes_dtype_is_float(dtype)) return tes_term_float((largest ? 1 : -1) * largest_float(dtype));
  if (!tes_is_integer_type(dtype)) return TES_NO_TERM;
  return tes_term_int(largest ? tes_integer_max(dtype) : tes_integer_min(dtype));
}

// The fields of a type, a value or a reference. One that this array does not have is TES_NO_TERM.
static tes_term_t array_field(tes_emitter_t* e, tes_term_t array, const char* name) {
  tes_shape_t shape = tes_term_shape(array);
  tes_term_t* dims = TES_NEW_ARRAY(e->arena, tes_term_t, shape.rank);
  for (int i = 0; i < shape.rank; i++) {
    dims[i] = shape.dims[i] == TES_DYNAMIC ? tes_term_scalar(array.ref.sizes[i], TES_I32)
                                           : tes_term_int(shape.dims[i]);
  }
  bool is_sized = tes_shape_is_valid(&shape);
  int64_t size = is_sized ? tes_shape_elements(&shape) : 0;
  int bits = tes_dtype_bits(shape.dtype);
  tes_term_t space = {.kind = TES_TERM_SPACE, .space = array.space};
  const field_t fields[] = {
      {"shape", tes_emit_list(e, dims, (size_t)shape.rank)},
      {"dtype", tes_term_dtype(shape.dtype)},
      {"rank", tes_term_int(shape.rank)},
      {"size", is_sized ? tes_term_int(size) : TES_NO_TERM},
      {"bytes", is_sized ? tes_term_int((size * bits + 7) / 8) : TES_NO_TERM},
      {"space", array.kind == TES_TERM_REF ? space : TES_NO_TERM},
      {"bits", tes_term_int(bits)},
      {"is_float", tes_term_bool(tes_dtype_is_float(shape.dtype))},
      {"min", array.kind == TES_TERM_TYPE ? extreme(shape.dtype, false) : TES_NO_TERM},
      {"max", array.kind == TES_TERM_TYPE ? extreme(shape.dtype, true) : TES_NO_TERM},
  };
  return pick(e, array, name, fields, TES_COUNT(fields));
}

tes_term_t tes_emit_field(tes_emitter_t* e, tes_term_t term, const char* name) {
  if (tes_term_failed(term)) return term;
  if (term.kind == TES_TERM_TARGET) return target_field(e, term, name);
  if (term.kind == TES_TERM_TYPE || term.kind == TES_TERM_VALUE || term.kind == TES_TERM_REF ||
      tes_term_is_constant_number(term)) {
    return array_field(e, term, name);
  }
  return pick(e, term, name, NULL, 0);
}
