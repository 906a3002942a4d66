// Mutates sound PTX and runs whatever still parses. Every mutant must finish or get an error that
// says where; --config=asan makes this a check of memory too. $TESSERA_FUZZ_ROUNDS runs longer.

#include <stdlib.h>
#include <string.h>

#include "src/base/text.h"
#include "src/emulator/instructions/forms.h"
#include "tessera_cuda.h"
#include "tests/emulator/medley.h"
#include "tests/emulator/rig.h"
#include "tests/harness/test.h"

static uint64_t below(uint64_t* state, uint64_t limit) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (*state >> 33) % limit;
}

#define PICK(state, table) (table)[below((state), TES_COUNT(table))]

static long rounds(void) {
  const char* text = getenv("TESSERA_FUZZ_ROUNDS");
  return text ? strtol(text, NULL, 10) : 3000;
}

static const char* const values[] = {"0",
                                     "1",
                                     "-1",
                                     "3",
                                     "16",
                                     "32",
                                     "64",
                                     "255",
                                     "1024",
                                     "4096",
                                     "0x7fffffff",
                                     "0x80000000",
                                     "0x8000000000000000",
                                     "0f7FC00000",
                                     "1.0e300",
                                     "%r0",
                                     "%r1",
                                     "%t",
                                     "%s",
                                     "%o",
                                     "%p0",
                                     "smem"};

// Replaces a short span with nothing, a byte, a value, or a span from elsewhere.
static const char* mutate(tes_arena_t* arena, uint64_t* state, const char* text) {
  size_t size = strlen(text);
  const char* at = text + below(state, size);
  const char byte[] = {(char)(1 + below(state, 255)), 0};
  const char* other = text + below(state, size);
  const char* insertions[] = {"", byte, PICK(state, values),
                              tes_format(arena, "%.*s", (int)below(state, 80), other)};
  const char* insertion = PICK(state, insertions);
  size_t cut = strnlen(at, below(state, 6));
  if (below(state, 2)) {  // whole numbers and whole lines leave more that still parses
    bool is_line = below(state, 2);
    at += strcspn(at, is_line ? "\n" : "0123456789");
    cut = is_line ? strnlen(at, 1 + strcspn(at + !!*at, "\n")) : strspn(at, "0123456789");
    insertion = is_line ? "" : values[below(state, 13)];
  }
  return tes_format(arena, "%.*s%s%s", (int)(at - text), text, insertion, at + cut);
}

// In the PTX, or in a source that a .loc names.
static bool is_located(const char* message) {
  const char* end = strstr(message, ": error: ");
  return strstr(message, "ptx:") || (end && end > message && end[-1] >= '0' && end[-1] <= '9');
}

static void expect_located(const rig_result_t* result, const char* ptx) {
  if (result->status && !is_located(result->error.message) &&
      !strstr(result->error.message, "has no entry")) {
    FAIL("no place in \"%s\" for:\n%s", result->error.message, ptx);
  }
}

// A driver takes the sizes of parameters from the PTX, so it would read past the rig's, as the real
// one does.
static bool outgrows_the_rig(tes_arena_t* arena, const char* ptx) {
  tes_diag_t diag = {.arena = arena};
  tes_ptx_module_t module;
  if (tes_ptx_parse(&diag, "ptx", ptx, tes_emu_forms, &module) != TES_OK) return false;
  for (size_t i = 0; i < module.kernels.count; i++) {
    const tes_ptx_kernel_t* kernel = module.kernels.items[i];
    for (size_t j = 0; j < kernel->params.count; j++) {
      if (kernel->params.items[j].size > sizeof(tessera_cu_tensor_map_t)) return true;
    }
  }
  return false;
}

static const char* make_mutant(tes_arena_t* arena, uint64_t* state, const char* sound) {
  const char* ptx = sound;
  for (uint64_t n = 1 + below(state, 2); n; n--) ptx = mutate(arena, state, ptx);
  return outgrows_the_rig(arena, ptx) ? sound : ptx;
}

TEST(fuzz, mutated_pipeline) {
  uint64_t state = 1;
  long faults = 0;
  for (long round = 0; round < rounds(); round++) {
    tes_arena_t* arena = tes_arena_create();
    const char* ptx = make_mutant(arena, &state, rig_pipeline());
    rig_result_t result =
        rig_run(ptx, (rig_options_t){RIG_PIPELINE_THREADS, 1 + round % 2, round % 3 == 0});
    expect_located(&result, ptx);
    faults += result.status == TESSERA_KERNEL_FAULT;
    tes_arena_destroy(arena);
  }
  EXPECT_TRUE(faults > rounds() / 50);
}

TEST(fuzz, mutated_medley) {
  const char* medley = (const char*)tes_medley[0].data;
  rig_result_t sound = rig_run(medley, (rig_options_t){0});
  ASSERT_STREQ(sound.error.message, "");
  uint64_t state = 3;
  long finished = 0;
  for (long round = 0; round < rounds(); round++) {
    tes_arena_t* arena = tes_arena_create();
    const char* ptx = make_mutant(arena, &state, medley);
    rig_result_t result = rig_run(ptx, (rig_options_t){.is_lenient = round % 3 == 0});
    expect_located(&result, ptx);
    finished += result.status == TESSERA_OK;
    tes_arena_destroy(arena);
  }
  EXPECT_TRUE(finished > rounds() / 50);
}

static void put_operand(tes_text_t* text, uint64_t* state, tes_ptx_operand_kind_t kind) {
  static const char* const destinations[] = {"%r0", "%r1|%p0", "{%r0, %r1}", "{%r0, %r1, %r2, _}"};
  static const char* const vectors[] = {"%t", "{%s, 1}", "{%r0, %r1, %r2, %r3}"};
  static const char* const addresses[] = {"[%s]", "[%s+8]", "[%o]", "[input]", "[%s+8190]", "[-1]"};
  const char* const choices[] = {
      [TES_PTX_OPERAND_DST] = "%r1",
      [TES_PTX_OPERAND_DST_LIST] = PICK(state, destinations),
      [TES_PTX_OPERAND_SRC_LIST] = PICK(state, vectors),
      [TES_PTX_OPERAND_ADDRESS] = PICK(state, addresses),
      [TES_PTX_OPERAND_BOX] = "[%d0, {%r1, %t}]",
      [TES_PTX_OPERAND_LABEL] = "end",
      [TES_PTX_OPERAND_LITERAL] = values[below(state, 6)],
      [TES_PTX_OPERAND_SRC] = PICK(state, values),
  };
  tes_text_puts(text, choices[kind]);
}

static void put_instruction(tes_text_t* text, uint64_t* state, const tes_ptx_form_t* form) {
  static const char* const shapes[] = {"m64n8k16", "m64n8k32", "m16n8k8.row.col",
                                       "m16n8k16.row.col", "m8n8k4.row.col"};
  tes_text_puts(text, form->name);
  for (const char* word = form->modifiers; *word; word += strspn(word, " ")) {
    int length = (int)strcspn(word, " ");
    if (tes_starts_with(word, "shape")) {
      tes_text_printf(text, ".%s", PICK(state, shapes));
    } else if (!below(state, 4)) {
      tes_text_printf(text, ".%.*s", length, word);
    }
    word += length;
  }
  for (int count = 0; count < form->type_count;) {
    uint64_t type = below(state, TES_PTX_TYPE_COUNT);
    if (!(form->types >> type & 1)) continue;
    tes_text_printf(text, ".%s", tes_ptx_type_name((tes_ptx_type_t)type));
    count++;
  }
  for (int i = 0; i < tes_ptx_max_operands(form); i++) {
    if (form->operands[i].is_optional && below(state, 2)) break;
    tes_text_puts(text, i ? ", " : " ");
    put_operand(text, state, form->operands[i].kind);
  }
}

// Every form, with modifiers, types and operands that it allows one by one but perhaps not
// together.
TEST(fuzz, every_form) {
  uint64_t state = 2;
  long finished = 0;
  for (const tes_ptx_form_t* const* table = tes_emu_forms; *table; table++) {
    for (const tes_ptx_form_t* form = *table; form->name; form++) {
      for (long round = 0; round < rounds() / 100; round++) {
        tes_text_t text = {.arena = tes_arena_create()};
        tes_text_puts(&text, "cvta.param.u64 %d0, input; mbarrier.init.shared.b64 [%s+8], 1;");
        put_instruction(&text, &state, form);
        tes_text_puts(&text, "; end:");
        rig_result_t result = rig_run_body(text.data, (rig_options_t){0});
        expect_located(&result, text.data);
        finished += result.status == TESSERA_OK;
        tes_arena_destroy(text.arena);
      }
    }
  }
  EXPECT_TRUE(finished > rounds() / 3);
}
