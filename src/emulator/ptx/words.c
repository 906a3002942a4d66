// The tables of PTX's words.

#include "src/emulator/ptx/words.h"

#include <string.h>

#include "src/base/status.h"
#include "src/base/text.h"

// clang-format off
static const struct {
  const char* name;
  int bits;
} types[TES_PTX_TYPE_COUNT] = {
    {"b8", 8}, {"b16", 16}, {"b32", 32}, {"b64", 64},
    {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64},
    {"s8", 8}, {"s16", 16}, {"s32", 32}, {"s64", 64},
    {"f16", 16}, {"bf16", 16}, {"f16x2", 32}, {"bf16x2", 32}, {"f32", 32}, {"f64", 64},
    {"tf32", 32}, {"e4m3", 8}, {"e5m2", 8}, {"e4m3x2", 16}, {"e5m2x2", 16},
    {"u4", 4}, {"s4", 4}, {"u16x2", 32}, {"s16x2", 32}, {"pred", 1},
};

// In the order of tes_ptx_special_t.
static const char* const specials[TES_PTX_SPECIAL_COUNT] = {
    "%tid", "%ntid", "%ctaid", "%nctaid", "%clusterid", "%nclusterid", "%cluster_ctaid",
    "%cluster_nctaid", "%cluster_ctarank", "%cluster_nctarank", "%laneid", "%warpid",
    "%dynamic_smem_size", "%lanemask_eq", "%lanemask_le", "%lanemask_lt", "%lanemask_ge",
    "%lanemask_gt", "%smid", "%nsmid", "%clock", "%clock64", "%globaltimer", "%globaltimer_lo",
    "%globaltimer_hi",
};

typedef enum { FLAG, SPACE, ROUND, ROUND_TO_INTEGER, COMPARE, COUNT, OPERATE } role_t;
enum { LT = TES_PTX_LESS, EQ = TES_PTX_EQUAL, GT = TES_PTX_GREATER, UN = TES_PTX_UNORDERED };

static const struct {
  const char* name;
  role_t role;
  int value;
} modifiers[] = {
    {"ftz", FLAG, TES_PTX_FTZ}, {"sat", FLAG, TES_PTX_SAT}, {"relu", FLAG, TES_PTX_RELU},
    {"NaN", FLAG, TES_PTX_KEEP_NAN}, {"hi", FLAG, TES_PTX_HI},
    {"and", FLAG, TES_PTX_AND}, {"or", FLAG, TES_PTX_OR},
    {"clamp", FLAG, TES_PTX_CLAMP}, {"trans", FLAG, TES_PTX_TRANS},
    {"multicast::cluster", FLAG, TES_PTX_MULTICAST}, {"dec", FLAG, TES_PTX_DECREASE},
    {"cluster", FLAG, TES_PTX_WIDE}, {"gpu", FLAG, TES_PTX_WIDE}, {"gl", FLAG, TES_PTX_WIDE},
    {"sys", FLAG, TES_PTX_WIDE}, {"cta", FLAG, TES_PTX_NARROW}, {"cluster", FLAG, TES_PTX_NARROW},
    {"nc", FLAG, TES_PTX_NOT_COHERENT},
    {"relaxed", FLAG, TES_PTX_RELAXED}, {"mbarrier_init", FLAG, TES_PTX_RELAXED},
    {"volatile", FLAG, TES_PTX_STRONG}, {"relaxed", FLAG, TES_PTX_STRONG},
    {"acquire", FLAG, TES_PTX_STRONG}, {"acquire", FLAG, TES_PTX_ACQUIRE},
    {"release", FLAG, TES_PTX_STRONG}, {"release", FLAG, TES_PTX_RELEASE},
    {"acq_rel", FLAG, TES_PTX_STRONG}, {"acq_rel", FLAG, TES_PTX_ACQUIRE},
    {"acq_rel", FLAG, TES_PTX_RELEASE},
    {"read", FLAG, TES_PTX_READ_ONLY}, {"parity", FLAG, TES_PTX_PARITY},
    {"noComplete", FLAG, TES_PTX_NO_COMPLETE}, {"noinc", FLAG, TES_PTX_NO_INCREMENT},
    {"L2::cache_hint", FLAG, TES_PTX_CACHE_HINT}, {"satfinite", FLAG, TES_PTX_SATFINITE},
    {"xorsign", FLAG, TES_PTX_XORSIGN}, {"shiftamt", FLAG, TES_PTX_SHIFT_AMOUNT},
    {"add", OPERATE, TES_PTX_DO_ADD}, {"min", OPERATE, TES_PTX_DO_MIN},
    {"max", OPERATE, TES_PTX_DO_MAX}, {"inc", OPERATE, TES_PTX_DO_INC},
    {"dec", OPERATE, TES_PTX_DO_DEC}, {"and", OPERATE, TES_PTX_DO_AND},
    {"or", OPERATE, TES_PTX_DO_OR}, {"xor", OPERATE, TES_PTX_DO_XOR},
    {"exch", OPERATE, TES_PTX_DO_EXCH}, {"cas", OPERATE, TES_PTX_DO_CAS},
    {"popc", OPERATE, TES_PTX_DO_POPC},
    {"global", SPACE, TES_PTX_GLOBAL}, {"shared", SPACE, TES_PTX_SHARED},
    {"shared::cta", SPACE, TES_PTX_SHARED}, {"shared::cluster", SPACE, TES_PTX_CLUSTER},
    {"param", SPACE, TES_PTX_PARAM}, {"param::entry", SPACE, TES_PTX_PARAM},
    {"local", SPACE, TES_PTX_LOCAL}, {"const", SPACE, TES_PTX_PARAM},
    {"rn", ROUND, TES_PTX_NEAREST_EVEN}, {"rz", ROUND, TES_PTX_TOWARD_ZERO},
    {"rm", ROUND, TES_PTX_DOWN}, {"rp", ROUND, TES_PTX_UP}, {"rna", ROUND, TES_PTX_NEAREST_AWAY},
    {"rni", ROUND_TO_INTEGER, TES_PTX_NEAREST_EVEN}, {"rzi", ROUND_TO_INTEGER, TES_PTX_TOWARD_ZERO},
    {"rmi", ROUND_TO_INTEGER, TES_PTX_DOWN}, {"rpi", ROUND_TO_INTEGER, TES_PTX_UP},
    {"eq", COMPARE, EQ}, {"ne", COMPARE, LT | GT}, {"lt", COMPARE, LT}, {"le", COMPARE, LT | EQ},
    {"gt", COMPARE, GT}, {"ge", COMPARE, GT | EQ},
    {"lo", COMPARE, LT}, {"ls", COMPARE, LT | EQ}, {"hi", COMPARE, GT}, {"hs", COMPARE, GT | EQ},
    {"equ", COMPARE, EQ | UN}, {"neu", COMPARE, LT | GT | UN}, {"ltu", COMPARE, LT | UN},
    {"leu", COMPARE, LT | EQ | UN}, {"gtu", COMPARE, GT | UN}, {"geu", COMPARE, GT | EQ | UN},
    {"num", COMPARE, LT | EQ | GT}, {"nan", COMPARE, UN},
    {"v2", COUNT, 2}, {"v4", COUNT, 4}, {"v8", COUNT, 8}, {"x2", COUNT, 2}, {"x4", COUNT, 4},
    {"2d", COUNT, 2}, {"3d", COUNT, 3}, {"4d", COUNT, 4}, {"5d", COUNT, 5},
};
// clang-format on

int tes_ptx_bits(tes_ptx_type_t type) { return types[type].bits; }

const char* tes_ptx_type_name(tes_ptx_type_t type) { return types[type].name; }

const char* tes_ptx_special_name(uint64_t value) { return specials[value / 3]; }

bool tes_ptx_find_type(const char* word, tes_ptx_type_t* out_type) {
  for (int type = 0; type < TES_PTX_TYPE_COUNT; type++) {
    if (tes_streq(word, types[type].name)) {
      *out_type = (tes_ptx_type_t)type;
      return true;
    }
  }
  return false;
}

bool tes_ptx_find_special(const char* word, uint64_t* out_value) {
  static const char* const axes[] = {".x", ".y", ".z"};
  for (size_t special = 0; special < TES_COUNT(specials); special++) {
    if (!tes_starts_with(word, specials[special])) continue;
    const char* rest = word + strlen(specials[special]);
    for (size_t axis = 0; axis < 3; axis++) {
      if (tes_streq(rest, special < TES_PTX_CLUSTER_CTARANK ? axes[axis] : "")) {
        *out_value = 3 * special + axis;
        return true;
      }
    }
  }
  return false;
}

// A word may have two rows: `hi` is both a half of a product and a comparison.
void tes_ptx_add_modifier(tes_ptx_words_t* words, const char* word) {
  for (size_t i = 0; i < TES_COUNT(modifiers); i++) {
    if (!tes_streq(word, modifiers[i].name)) continue;
    int value = modifiers[i].value;
    switch (modifiers[i].role) {
      case FLAG:
        words->flags |= 1U << value;
        break;
      case SPACE:
        if (words->space_count < 2) words->spaces[words->space_count++] = (tes_ptx_space_t)value;
        break;
      case ROUND_TO_INTEGER:
        words->flags |= 1U << TES_PTX_INTEGRAL;
        words->rounding = (tes_ptx_rounding_t)value;
        break;
      case ROUND:
        words->rounding = (tes_ptx_rounding_t)value;
        break;
      case COMPARE:
        words->comparison = (uint8_t)value;
        break;
      case OPERATE:
        words->operation = (tes_ptx_operation_t)value;
        break;
      case COUNT:
        words->count = (uint8_t)value;
        break;
    }
  }
}
