// Matches a mnemonic to a form. Every dotted word must be one that the form lists, so that no
// modifier is ever silently ignored.

#include <stdlib.h>
#include <string.h>

#include "src/emulator/ptx/parser.h"

enum { MAX_WORD = 48 };

static bool lists(const char* list, const char* word) {
  size_t length = strlen(word);
  while (*list) {
    size_t item = strcspn(list, " ");
    if (item == length && !memcmp(list, word, length)) return true;
    list += item + (list[item] == ' ');
  }
  return false;
}

// m64n256k16
static bool read_shape(const char* word, tes_ptx_words_t* words) {
  uint16_t* const sizes[] = {&words->m, &words->n, &words->k};
  for (int i = 0; i < 3; i++) {
    if (word[0] != "mnk"[i]) return false;
    char* end = NULL;
    *sizes[i] = (uint16_t)TES_MIN(strtoul(word + 1, &end, 10), UINT16_MAX);
    word = end;
  }
  return !*word;
}

static bool read_word(const tes_ptx_form_t* form, const char* word, tes_ptx_words_t* words) {
  tes_ptx_type_t type = TES_PTX_B8;
  if (tes_ptx_find_type(word, &type)) {
    if (words->type_count == form->type_count || !((form->types >> type) & 1)) return false;
    words->types[words->type_count++] = type;
    return true;
  }
  if (!lists(form->modifiers, word)) {
    return lists(form->modifiers, "shape") && read_shape(word, words);
  }
  tes_ptx_add_modifier(words, word);
  return true;
}

// How much of `mnemonic` the form explains.
static size_t match(const tes_ptx_form_t* form, const char* mnemonic, tes_ptx_words_t* out_words) {
  size_t done = strlen(form->name);
  *out_words = (tes_ptx_words_t){.count = 1};
  if (!tes_starts_with(mnemonic, form->name) || (mnemonic[done] && mnemonic[done] != '.')) return 0;
  while (mnemonic[done]) {
    char word[MAX_WORD] = "";
    size_t length = strcspn(mnemonic + done + 1, ".");
    if (length >= MAX_WORD) break;
    memcpy(word, mnemonic + done + 1, length);
    if (!read_word(form, word, out_words)) break;
    done += 1 + length;
  }
  return done;
}

// Whether PTX has an instruction that starts as `mnemonic` does.
static bool is_ptx(tes_arena_t* arena, const char* mnemonic) {
  static const char opcodes[] =
      "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra "
      "brev brkpt brx call clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta "
      "discard div dp2a dp4a elect ex2 exit fence fma fns getctarank griddepcontrol isspacep "
      "istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier membar min mma mov "
      "movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp "
      "red redux rem ret rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st "
      "stackrestore stacksave stmatrix sub subc suld suq sured sust szext tanh tcgen05 tensormap "
      "testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad "
      "vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 wgmma "
      "wmma xor";
  return lists(opcodes, tes_arena_copy(arena, mnemonic, strcspn(mnemonic, ".")));
}

static tes_status_t refuse(tes_diag_t* diag, tes_loc_t loc, const char* mnemonic, size_t known) {
  const char* rest = mnemonic + known;
  if (!known && !is_ptx(diag->arena, mnemonic)) {
    return tes_error(diag, loc,
                     "the emulator does not know '%.200s', which is no instruction of PTX 9",
                     mnemonic);
  }
  if (!known) {
    return tes_fail(diag, TES_INCONCLUSIVE, loc, "the emulator does not know '%.200s'", mnemonic);
  }
  if (!*rest) return tes_error(diag, loc, "'%.200s' lacks a type", mnemonic);
  return tes_fail(diag, TES_INCONCLUSIVE, loc, "the emulator does not know '%.*s' in '%.200s'",
                  (int)TES_MIN(1 + strcspn(rest + 1, "."), MAX_WORD), rest, mnemonic);
}

static tes_status_t find_form(tes_ptx_parser_t* parser, tes_loc_t loc,
                              tes_ptx_instruction_t* instruction) {
  size_t known = 0;
  for (const tes_ptx_form_t* const* table = parser->forms; *table; table++) {
    for (instruction->form = *table; instruction->form->name; instruction->form++) {
      size_t done = match(instruction->form, instruction->mnemonic, &instruction->words);
      if (!instruction->mnemonic[done] &&
          instruction->words.type_count == instruction->form->type_count) {
        return TES_OK;
      }
      known = TES_MAX(known, done);
    }
  }
  return refuse(parser->diag, loc, instruction->mnemonic, known);
}

tes_status_t tes_ptx_decode(tes_ptx_parser_t* parser, const char* mnemonic, tes_loc_t loc,
                            tes_ptx_instruction_t* out_instruction) {
  tes_ptx_instruction_t* decoded = tes_map_get(&parser->mnemonics, mnemonic);
  if (!decoded) {
    decoded = TES_NEW(parser->arena, tes_ptx_instruction_t);
    decoded->mnemonic = mnemonic;
    TES_TRY(find_form(parser, loc, decoded));
    tes_map_put(parser->arena, &parser->mnemonics, mnemonic, decoded);
  }
  out_instruction->form = decoded->form;
  out_instruction->mnemonic = decoded->mnemonic;
  out_instruction->words = decoded->words;
  return TES_OK;
}
