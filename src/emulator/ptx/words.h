// PTX's vocabulary: types, state spaces, special registers, and the modifiers of a mnemonic.

#ifndef TESSERA_EMULATOR_PTX_WORDS_H_
#define TESSERA_EMULATOR_PTX_WORDS_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// clang-format off
typedef enum {
  TES_PTX_B8, TES_PTX_B16, TES_PTX_B32, TES_PTX_B64,
  TES_PTX_U8, TES_PTX_U16, TES_PTX_U32, TES_PTX_U64,
  TES_PTX_S8, TES_PTX_S16, TES_PTX_S32, TES_PTX_S64,
  TES_PTX_F16, TES_PTX_BF16, TES_PTX_F16X2, TES_PTX_BF16X2, TES_PTX_F32, TES_PTX_F64, TES_PTX_TF32,
  TES_PTX_E4M3, TES_PTX_E5M2, TES_PTX_E4M3X2, TES_PTX_E5M2X2,
  TES_PTX_U4, TES_PTX_S4, TES_PTX_U16X2, TES_PTX_S16X2,
  TES_PTX_PRED,
  TES_PTX_TYPE_COUNT,
} tes_ptx_type_t;

typedef enum {
  TES_PTX_GENERIC, TES_PTX_GLOBAL, TES_PTX_SHARED, TES_PTX_CLUSTER, TES_PTX_PARAM, TES_PTX_LOCAL,
} tes_ptx_space_t;

typedef enum {
  TES_PTX_TID, TES_PTX_NTID, TES_PTX_CTAID, TES_PTX_NCTAID, TES_PTX_CLUSTERID, TES_PTX_NCLUSTERID,
  TES_PTX_CLUSTER_CTAID, TES_PTX_CLUSTER_NCTAID, TES_PTX_CLUSTER_CTARANK, TES_PTX_CLUSTER_NCTARANK,
  TES_PTX_LANEID, TES_PTX_WARPID, TES_PTX_DYNAMIC_SMEM_SIZE,
  TES_PTX_LANEMASK_EQ, TES_PTX_LANEMASK_LE, TES_PTX_LANEMASK_LT, TES_PTX_LANEMASK_GE,
  TES_PTX_LANEMASK_GT,
  // From here on, a launch does not fix the value.
  TES_PTX_SMID, TES_PTX_NSMID, TES_PTX_CLOCK, TES_PTX_CLOCK64, TES_PTX_GLOBALTIMER,
  TES_PTX_GLOBALTIMER_LO, TES_PTX_GLOBALTIMER_HI,
  TES_PTX_SPECIAL_COUNT,
} tes_ptx_special_t;

// The modifiers that change what the emulator computes.
typedef enum {
  TES_PTX_FTZ, TES_PTX_SAT, TES_PTX_RELU, TES_PTX_KEEP_NAN, TES_PTX_HI, TES_PTX_AND,
  TES_PTX_OR, TES_PTX_CLAMP,
  TES_PTX_TRANS, TES_PTX_MULTICAST, TES_PTX_DECREASE,
  TES_PTX_WIDE,      // the scope is the cluster or more
  TES_PTX_RELAXED,   // it orders no global memory
  TES_PTX_INTEGRAL,  // .rni, .rzi, .rmi or .rpi
  TES_PTX_STRONG,    // .volatile, .relaxed, .acquire, .release or .acq_rel
  TES_PTX_ACQUIRE, TES_PTX_RELEASE,  // .acq_rel sets both
  TES_PTX_READ_ONLY,                 // .read
  TES_PTX_PARITY, TES_PTX_NO_COMPLETE, TES_PTX_NO_INCREMENT, TES_PTX_CACHE_HINT,
  TES_PTX_SATFINITE, TES_PTX_XORSIGN, TES_PTX_SHIFT_AMOUNT,
  TES_PTX_NARROW,  // the scope is the cluster or less
  TES_PTX_NOT_COHERENT,  // .nc
} tes_ptx_flag_t;

// What an atomic, or another reduction, does.
typedef enum {
  TES_PTX_DO_NOTHING, TES_PTX_DO_ADD, TES_PTX_DO_MIN, TES_PTX_DO_MAX, TES_PTX_DO_INC,
  TES_PTX_DO_DEC, TES_PTX_DO_AND, TES_PTX_DO_OR, TES_PTX_DO_XOR, TES_PTX_DO_EXCH, TES_PTX_DO_CAS,
  TES_PTX_DO_POPC,
} tes_ptx_operation_t;

typedef enum {
  TES_PTX_NEAREST_EVEN, TES_PTX_TOWARD_ZERO, TES_PTX_DOWN, TES_PTX_UP, TES_PTX_NEAREST_AWAY,
} tes_ptx_rounding_t;
// clang-format on

// A comparison is the set of orderings for which it holds.
enum { TES_PTX_LESS = 1, TES_PTX_EQUAL = 2, TES_PTX_GREATER = 4, TES_PTX_UNORDERED = 8 };

#define TES_PTX_TYPE_BIT(name) (1U << TES_PTX_##name)
#define TES_PTX_TYPE_RANGE(first, last) ((2U << TES_PTX_##last) - (1U << TES_PTX_##first))
#define TES_PTX_INTEGERS TES_PTX_TYPE_RANGE(B8, S64)
#define TES_PTX_FLOATS TES_PTX_TYPE_RANGE(F16, F64)

// What a mnemonic says after its name.
typedef struct {
  uint32_t flags;  // a bit for each tes_ptx_flag_t
  uint8_t type_count;
  uint8_t space_count;
  tes_ptx_type_t types[4];
  tes_ptx_space_t spaces[2];
  tes_ptx_rounding_t rounding;
  tes_ptx_operation_t operation;
  uint8_t comparison;
  uint8_t count;  // of .v4, .x4 or .4d; otherwise 1
  uint16_t m, n, k;
} tes_ptx_words_t;

static inline bool tes_ptx_has(const tes_ptx_words_t* words, tes_ptx_flag_t flag) {
  return (words->flags >> flag) & 1;
}

static inline bool tes_ptx_is_signed(tes_ptx_type_t type) {
  return (type >= TES_PTX_S8 && type <= TES_PTX_S64) || type == TES_PTX_S4 || type == TES_PTX_S16X2;
}

static inline bool tes_ptx_is_float(tes_ptx_type_t type) {
  return type >= TES_PTX_F16 && type <= TES_PTX_E5M2X2;
}

// Whether the special register in a slot with this value differs from run to run: a clock, or the
// multiprocessor that a block happens to get.
static inline bool tes_ptx_special_varies(uint64_t value) { return value / 3 >= TES_PTX_SMID; }

int tes_ptx_bits(tes_ptx_type_t type);
const char* tes_ptx_type_name(tes_ptx_type_t type);
const char* tes_ptx_special_name(uint64_t value);  // without its axis

// Each takes a word with no leading dot.
bool tes_ptx_find_type(const char* word, tes_ptx_type_t* out_type);
bool tes_ptx_find_special(const char* word, uint64_t* out_value);

// Records what `word` means. Words such as cache hints mean nothing to the emulator.
void tes_ptx_add_modifier(tes_ptx_words_t* words, const char* word);

#endif  // TESSERA_EMULATOR_PTX_WORDS_H_
