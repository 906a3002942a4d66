#include "src/ir/types.h"

#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"

static const struct {
  const char* name;
  const char* attribute;
} spaces[TES_SPACE_COUNT] = {
    [TES_SPACE_ANY] = {"ANY", "#tpu.memory_space<any>"},
    [TES_SPACE_HBM] = {"HBM", "#tpu.memory_space<hbm>"},
    [TES_SPACE_VMEM] = {"VMEM", "#tpu.memory_space<vmem>"},
    [TES_SPACE_SMEM] = {"SMEM", "#tpu.memory_space<smem>"},
    [TES_SPACE_HOST] = {"HOST", "#tpu.memory_space<host>"},
    [TES_SPACE_SEMAPHORE] = {"semaphore memory", "#tpu.memory_space<semaphore_mem>"},
    [TES_SPACE_GLOBAL] = {"global memory", "1 : i64"},
    [TES_SPACE_SHARED] = {"shared memory", "3 : i64"},
    [TES_SPACE_VMEM_SHARED] = {"VMEM_SHARED", "#tpu.memory_space<vmem_shared>"},
};

const char* tes_space_name(tes_space_t space) { return spaces[space].name; }

bool tes_space_is_per_core(tes_space_t space) {
  return space == TES_SPACE_VMEM || space == TES_SPACE_SMEM || space == TES_SPACE_SEMAPHORE;
}

MlirType tes_type_parse(tes_ir_t* ir, const char* text) {
  return mlirTypeParseGet(ir->context, tes_ref(text));
}

MlirType tes_scalar_type(tes_ir_t* ir, tes_dtype_t dtype) {
  if (dtype == TES_I32) return mlirIntegerTypeGet(ir->context, 32);  // by far the commonest
  return tes_type_parse(ir, tes_dtype_info(dtype)->mlir);
}

MlirType tes_vector_type(tes_ir_t* ir, const tes_shape_t* shape) {
  return mlirVectorTypeGet(shape->rank, shape->dims, tes_scalar_type(ir, shape->dtype));
}

MlirType tes_memref_type(tes_ir_t* ir, const tes_shape_t* shape, tes_space_t space) {
  MlirAttribute attribute = mlirAttributeParseGet(ir->context, tes_ref(spaces[space].attribute));
  return mlirMemRefTypeContiguousGet(tes_scalar_type(ir, shape->dtype), shape->rank, shape->dims,
                                     attribute);
}

// Enough of a type or attribute's text to tell it from those in the tables.
typedef struct {
  char text[64];
  size_t size;
} spelling_t;

static void spell(MlirStringRef part, void* context) {
  spelling_t* spelling = context;
  size_t size = TES_MIN(part.length, sizeof spelling->text - 1 - spelling->size);
  memcpy(spelling->text + spelling->size, part.data, size);
  spelling->size += size;
}

static bool decode_element(MlirType type, tes_dtype_t* out_dtype) {
  if (mlirTypeIsAF32(type)) {
    *out_dtype = TES_F32;
    return true;
  }
  spelling_t spelling = {0};
  bool is_integer = mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type);
  if (!is_integer) mlirTypePrint(type, spell, &spelling);
  for (int i = 0; i < TES_DTYPE_COUNT; i++) {
    const tes_dtype_info_t* info = tes_dtype_info((tes_dtype_t)i);
    if (is_integer ? info->kind < TES_KIND_FLOAT && info->bits == (int)mlirIntegerTypeGetWidth(type)
                   : tes_streq(spelling.text, info->mlir)) {
      *out_dtype = (tes_dtype_t)i;
      return true;
    }
  }
  return false;
}

bool tes_space_decode(MlirAttribute attribute, tes_space_t* out_space) {
  if (mlirAttributeIsNull(attribute)) return false;
  spelling_t spelling = {0};
  mlirAttributePrint(attribute, spell, &spelling);
  for (int i = 0; i < TES_SPACE_COUNT; i++) {
    if (tes_streq(spelling.text, spaces[i].attribute)) {
      *out_space = (tes_space_t)i;
      return true;
    }
  }
  return false;
}

static bool has_identity_layout(MlirType memref) {
  MlirAttribute layout = mlirMemRefTypeGetLayout(memref);
  return mlirAttributeIsAAffineMap(layout) &&
         mlirAffineMapIsIdentity(mlirAffineMapAttrGetValue(layout));
}

bool tes_type_decode(MlirType type, tes_type_t* out_type) {
  *out_type = (tes_type_t){.kind = TES_TYPE_SCALAR};
  if (mlirTypeIsAMemRef(type)) {
    out_type->kind = TES_TYPE_MEMREF;
    if (!has_identity_layout(type) ||
        !tes_space_decode(mlirMemRefTypeGetMemorySpace(type), &out_type->space)) {
      return false;
    }
  } else if (mlirTypeIsAVector(type)) {
    out_type->kind = TES_TYPE_VECTOR;
    if (mlirVectorTypeIsScalable(type)) return false;
  } else {
    return decode_element(type, &out_type->shape.dtype);
  }
  if (mlirShapedTypeGetRank(type) > TES_MAX_RANK) return false;
  tes_shape_t* shape = &out_type->shape;
  shape->rank = (int)mlirShapedTypeGetRank(type);
  tes_shape_t known = *shape;
  for (int i = 0; i < shape->rank; i++) {
    shape->dims[i] = mlirShapedTypeGetDimSize(type, i);
    known.dims[i] = shape->dims[i] == TES_DYNAMIC ? 1 : shape->dims[i];
  }
  return tes_shape_is_valid(&known) &&
         decode_element(mlirShapedTypeGetElementType(type), &shape->dtype);
}

tes_type_t tes_type_of(MlirValue value) {
  tes_type_t type;
  tes_type_decode(mlirValueGetType(value), &type);
  return type;
}
