// Element types and their number formats.
//
// In memory an element takes whole bytes, as in NumPy: one of under 8 bits sits in the low
// bits of one byte. `bits` is its packed width on a chip.

#ifndef TESSERA_BASE_DTYPE_H_
#define TESSERA_BASE_DTYPE_H_

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum {
  TES_BOOL,
  TES_I2,
  TES_I4,
  TES_I8,
  TES_I16,
  TES_I32,
  TES_I64,
  TES_U2,
  TES_U4,
  TES_U8,
  TES_U16,
  TES_U32,
  TES_U64,
  TES_F4E2M1FN,
  TES_F8E4M3FN,
  TES_F8E4M3B11FNUZ,
  TES_F8E5M2,
  TES_F8E8M0FNU,
  TES_F16,
  TES_BF16,
  TES_TF32,  // stored as f32
  TES_F32,
  TES_F64,
  TES_INDEX,
  TES_SEMAPHORE,
  TES_DMA_SEMAPHORE,
  TES_BARRIER,  // Hopper's mbarrier
  TES_DTYPE_COUNT,
} tes_dtype_t;

typedef enum { TES_KIND_SIGNED, TES_KIND_UNSIGNED, TES_KIND_FLOAT, TES_KIND_SYNC } tes_kind_t;

typedef struct {
  const char* name;   // in the language, in messages and in manifests: "bf16", "u32"
  const char* numpy;  // "bfloat16", "uint32"; NULL if NumPy and ml_dtypes have none
  const char* mlir;   // signless, as inside a kernel: "bf16", "i32"
  tes_kind_t kind;    // a boolean is unsigned
  int bits;
  int bytes;
} tes_dtype_info_t;

const tes_dtype_info_t* tes_dtype_info(tes_dtype_t dtype);
bool tes_dtype_from_name(const char* name, tes_dtype_t* out_dtype);  // `name` or `numpy`

static inline const char* tes_dtype_name(tes_dtype_t dtype) { return tes_dtype_info(dtype)->name; }
static inline int tes_dtype_bits(tes_dtype_t dtype) { return tes_dtype_info(dtype)->bits; }
static inline int tes_dtype_bytes(tes_dtype_t dtype) { return tes_dtype_info(dtype)->bytes; }
static inline bool tes_dtype_is_float(tes_dtype_t dtype) {
  return tes_dtype_info(dtype)->kind == TES_KIND_FLOAT;
}

// Between a float type's bits and its value. Encoding rounds to nearest even; overflow gives
// infinity, else NaN, else the largest value, whichever the type has first, as in ml_dtypes.
double tes_float_decode(tes_dtype_t dtype, uint64_t bits);
uint64_t tes_float_encode(tes_dtype_t dtype, double value);

// One element of any numeric type. Storing to an integer type truncates and wraps.
double tes_element_load(tes_dtype_t dtype, const void* element);
void tes_element_store(tes_dtype_t dtype, void* element, double value);

// The same conversions for bf16, in a form that vectorises.
static inline float tes_bf16_to_float(uint16_t bits) {
  uint32_t wide = (uint32_t)bits << 16;
  float value;
  memcpy(&value, &wide, sizeof value);
  return value;
}

static inline uint16_t tes_bf16_from_float(float value) {
  uint32_t wide;
  memcpy(&wide, &value, sizeof wide);
  uint32_t rounded = wide + 0x7fff + ((wide >> 16) & 1);
  bool is_nan = (wide & 0x7fffffff) > 0x7f800000;
  return (uint16_t)((is_nan ? (wide & 0x80000000) | 0x7fc00000 : rounded) >> 16);
}

#endif  // TESSERA_BASE_DTYPE_H_
