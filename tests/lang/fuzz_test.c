// Mutates real programs and compiles them. Each must give verified IR, or errors with a place.
//
// TESSERA_FUZZ_RUNS and TESSERA_FUZZ_SEED set a longer or another run; use --config=asan for it.

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/test.h"
#include "tests/lang/compile.h"

typedef TES_VEC(const char*) strings_t;

typedef struct {
  uint64_t state;
  TES_VEC(strings_t) seeds;  // each cut into words and single other characters
} fuzzer_t;

// Knuth's 64-bit linear congruential generator; the high bits are the good ones.
static size_t pick(fuzzer_t* fuzzer, size_t count) {
  fuzzer->state = (fuzzer->state * 6364136223846793005ULL) + 1442695040888963407ULL;
  return (size_t)(fuzzer->state >> 33) % count;
}

static size_t word_length(const char* text) {
  return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

static void add_seeds(tes_arena_t* arena, fuzzer_t* fuzzer, const char* text) {
  strings_t pieces = {0};
  while (*text) {
    bool is_comment = tes_starts_with(text, "//");
    size_t length = is_comment ? strcspn(text, "\n") : TES_MAX(word_length(text), 1);
    if (!is_comment) TES_PUSH(arena, &pieces, tes_arena_copy(arena, text, length));
    text += length;
    if (pieces.count > 0 && (!*text || tes_starts_with(text, "// == "))) {
      TES_PUSH(arena, &fuzzer->seeds, pieces);
      pieces = (strings_t){0};
    }
  }
}

static const char* pick_word(fuzzer_t* fuzzer, strings_t pieces) {
  size_t at = pick(fuzzer, pieces.count);
  while (at + 1 < pieces.count && !word_length(pieces.items[at])) at++;
  return pieces.items[at];
}

static void append_line(fuzzer_t* fuzzer, strings_t pieces, tes_text_t* out) {
  size_t at = pick(fuzzer, pieces.count);
  while (at > 0 && *pieces.items[at - 1] != '\n') at--;
  while (at < pieces.count && *pieces.items[at] != '\n') tes_text_puts(out, pieces.items[at++]);
  tes_text_puts(out, "\n");
}

// Most changes keep the syntax, so that they reach the emitter.
static void append_mutated(fuzzer_t* fuzzer, strings_t pieces, const char* piece, tes_text_t* out) {
  static const char* const odd[] = {"0",           "1",
                                    "2",           "-1",
                                    "1.5",         "inf",
                                    "true",        "[]",
                                    "[1, 2]",      "\"s\"",
                                    "f32",         "bool",
                                    "u4",          "bf16",
                                    "f4e2m1fn",    "sem",
                                    "SMEM",        "target",
                                    "2147483647",  "9223372036854775807",
                                    "device_id()", "zeros(i32[8, 128])",
                                    "f32[8, 128]", "assume(1, when_verifying = 2)"};
  strings_t other = fuzzer->seeds.items[pick(fuzzer, fuzzer->seeds.count)];
  size_t choice = pick(fuzzer, 8);
  if (word_length(piece)) {
    tes_text_puts(out, choice < 3 ? odd[pick(fuzzer, TES_COUNT(odd))]
                                  : pick_word(fuzzer, choice < 7 ? pieces : other));
  } else if (*piece == '\n') {
    tes_text_puts(out, piece);
    append_line(fuzzer, choice < 6 ? pieces : other, out);
  } else if (choice == 0) {
    tes_text_append(out, &(char){(char)pick(fuzzer, 256)}, 1);
  } else if (strchr("+-*/%<>&|^", *piece)) {
    tes_text_append(out, &"+-*/%<>&|^"[pick(fuzzer, 10)], 1);
  } else if (choice > 1) {
    tes_text_puts(out, piece);
  }
}

// Whether the input compiled.
static bool check_mutant(fuzzer_t* fuzzer) {
  static const char* const flag_sets[] = {"tpu_v5e", "tpu_v5p", "tpu_v5p --verifier", "gpu_h100"};
  tes_text_t text = {.arena = tes_arena_create()};
  strings_t pieces = fuzzer->seeds.items[pick(fuzzer, fuzzer->seeds.count)];
  size_t changes = 1 + pick(fuzzer, 6);
  for (size_t i = 0; i < pieces.count; i++) {
    if (pick(fuzzer, pieces.count) < changes) {
      append_mutated(fuzzer, pieces, pieces.items[i], &text);
    } else {
      tes_text_puts(&text, pieces.items[i]);
    }
  }
  const char* flags = flag_sets[pick(fuzzer, TES_COUNT(flag_sets))];
  compilation_t* c =
      compile_bytes("case.tes", (tes_bytes_t){tes_text_string(&text), text.size}, flags);
  bool compiled = c->status == TES_OK;
  bool is_sound = compiled == (c->diag.error_count == 0);
  for (size_t i = 0; i < c->diag.messages.count; i++) {
    const tes_message_t* message = &c->diag.messages.items[i];
    if (message->severity != TES_SEVERITY_ERROR) continue;
    is_sound &= message->loc.file && !strstr(message->text, "' op ");  // as MLIR's verifier says
  }
  if (compiled && c->program.precondition) is_sound &= !precondition_fault(c);
  if (!is_sound) FAIL("for %s:\n%s\n%s", flags, tes_text_string(&text), c->messages);
  compilation_destroy(c);
  tes_arena_destroy(text.arena);
  return compiled;
}

static int64_t setting(const char* name, int64_t fallback) {
  const char* text = getenv(name);
  int64_t value = 0;
  return text && tes_parse_int(text, &value) ? value : fallback;
}

TEST(fuzz, mutants_compile_or_get_located_errors) {
  glob_t files;
  ASSERT_EQ(glob("tests/lang/*/*.tes", 0, NULL, &files), 0);
  tes_arena_t* arena = tes_arena_create();
  fuzzer_t fuzzer = {.state = (uint64_t)setting("TESSERA_FUZZ_SEED", 1)};
  for (size_t i = 0; i < files.gl_pathc; i++) {
    add_seeds(arena, &fuzzer, read_data(arena, files.gl_pathv[i]));
  }
  int64_t runs = setting("TESSERA_FUZZ_RUNS", 2000);
  int64_t compiled = 0;
  for (int64_t i = 0; i < runs; i++) compiled += check_mutant(&fuzzer);
  EXPECT_TRUE(compiled > runs / 50);
  EXPECT_TRUE(compiled < runs / 2);
  globfree(&files);
  tes_arena_destroy(arena);
}
