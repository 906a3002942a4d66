// Seeded damage to each small file format is read, or refused with a message; --config=asan makes
// this a check of memory too. $FUZZ_SECONDS makes each test go on for that long.

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "src/base/json.h"
#include "src/base/npy.h"
#include "src/package/archive.h"
#include "src/package/package.h"
#include "src/pallas/pallas.h"
#include "src/ptx/launch.h"
#include "src/testing/signature.h"
#include "src/verify/verify.h"
#include "tests/harness/test.h"

enum { MAX_BYTES = 1 << 24, LEAST_ROUNDS = 300 };

typedef struct {
  tes_diag_t diag;
  uint64_t random;
} round_t;

static size_t below(round_t* round, size_t limit) {
  round->random = round->random * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(round->random >> 33) % limit;
}

// Replaces a few bytes, somewhere in the first `reach`, with a word, a byte or other bytes.
static tes_bytes_t damage(round_t* round, tes_bytes_t good, size_t reach) {
  static const char* const words[] = {
      "",     "0",   "-1",  "7",    "4294967296", "99999999999999999999",
      "null", "[]",  "{}",  "\"",   "'",          ",",
      ":",    "(",   "\n",  " at ", " because ",  ">",
      "V2",   "../", "\xff"};
  size_t at = below(round, TES_MIN(reach, good.size));
  size_t cut = below(round, 4);
  if (below(round, 2)) {  // a whole number leaves more that still parses
    at += strcspn(good.data + at, "0123456789");
    cut = strspn(good.data + at, "0123456789");
  }
  cut = TES_MIN(cut, good.size - at);
  size_t from = below(round, good.size);
  size_t copied = below(round, 2) ? cut : below(round, 40);
  tes_text_t text = {.arena = round->diag.arena};
  tes_text_append(&text, good.data, at);
  if (below(round, 2)) {
    tes_text_puts(&text, words[below(round, TES_COUNT(words))]);
  } else {
    tes_text_append(&text, good.data + from, TES_MIN(copied, good.size - from));
  }
  tes_text_append(&text, good.data + at + cut, good.size - at - cut);
  return (tes_bytes_t){text.data, text.size};
}

static tes_bytes_t damage_text(round_t* round, const char* text) {
  tes_bytes_t once = damage(round, (tes_bytes_t){text, strlen(text)}, SIZE_MAX);
  return below(round, 2) ? once : damage(round, once, SIZE_MAX);
}

static const char* as_file(round_t* round, tes_bytes_t contents) {
  const char* path = tes_path_join(round->diag.arena, tes_test_tmpdir(), "damaged");
  EXPECT_EQ(tes_file_write(&round->diag, path, contents.data, contents.size), TES_OK);
  return path;
}

static tes_bytes_t fixture(round_t* round, const char* path) {
  tes_bytes_t contents = {0};
  if (tes_file_read(&round->diag, path, MAX_BYTES, &contents) != TES_OK) abort();
  return contents;
}

static void fuzz(tes_status_t (*read_damaged)(round_t* round)) {
  const char* seconds = getenv("FUZZ_SECONDS");
  time_t end = time(NULL) + (seconds ? strtol(seconds, NULL, 10) : 0);
  uint64_t refused = 0;
  uint64_t seed = 0;
  for (; seed < LEAST_ROUNDS || time(NULL) < end; seed++) {
    round_t round = {{.arena = tes_arena_create()}, seed * 0x9e3779b97f4a7c15};
    bool is_read = read_damaged(&round) == TES_OK;
    if (!is_read && !*tes_diag_render(&round.diag)) FAIL("seed %d: no message", (int)seed);
    refused += !is_read;
    tes_arena_destroy(round.diag.arena);
  }
  EXPECT_TRUE(refused > 0 && refused < seed);
}

static tes_status_t read_npy(round_t* round) {
  tes_array_t array = {{TES_BF16, 3, {2, 3, 4}}, (uint16_t[24]){0}};
  tes_bytes_t file = tes_npy_encode(round->diag.arena, &array);
  if (below(round, 2)) memcpy(strstr(file.data + 10, "False"), "True ", 5);
  tes_dtype_t expected = (tes_dtype_t)below(round, TES_DTYPE_COUNT);
  return tes_npy_decode(&round->diag, "x.npy", damage(round, file, 80), expected, &array);
}

static tes_status_t read_waivers(round_t* round) {
  static const char good[] =
      "# a comment\nrace at a/b.py:212 on recv because 1\r\nuninit on x[2] because it is so";
  tes_verify_options_t options = {.waivers_path = as_file(round, damage_text(round, good))};
  tes_verification_t* verification = NULL;
  return tes_verify_begin(&round->diag, &options, &verification);
}

static tes_status_t read_signature(round_t* round) {
  static const char good[] =
      "{\"name\": \"k\", \"target\": \"tpu_v5e\", \"devices\": 4, \"inputs\": [{\"name\": \"x\", "
      "\"dtype\": \"f32\", \"shape\": [8, 128]}], \"outputs\": [{\"name\": \"y\", \"dtype\": "
      "\"i4\", \"shape\": []}]}";
  tes_signature_t signature;
  return tes_signature_read(&round->diag, as_file(round, damage_text(round, good)), &signature);
}

static tes_status_t read_package(round_t* round) {
  tes_bytes_t archive = fixture(round, "tests/package/format1.tar.gz");
  tes_files_t files = {0};
  if (below(round, 4) == 0) {
    archive = damage(round, archive, SIZE_MAX);
  } else if (tes_archive_decode(&round->diag, "p", archive, &files) == TES_OK) {
    tes_file_t* victim = &files.items[below(round, 2) ? 0 : below(round, files.count)];
    victim->contents = damage(round, victim->contents, SIZE_MAX);
    EXPECT_EQ(tes_archive_encode(&round->diag, &files, &archive), TES_OK);
  }
  tes_package_info_t info;
  return tes_package_inspect(&round->diag, "p", archive, &info);
}

static tes_status_t read_program(round_t* round, tes_bytes_t file) {
  tes_ir_t* ir = tes_ir_create(&round->diag);
  tes_program_t program;
  tes_pallas_extras_t extras;
  tes_status_t status = tes_pallas_read(ir, "x.tsx", file, tes_chip_find("tpu_v5e"),
                                        TES_LOAD_TO_VERIFY, &program, &extras);
  tes_ir_destroy(ir);
  return status;
}

static tes_status_t read_exported(round_t* round) {
  return read_program(round, damage(round, fixture(round, "tests/pallas/format1.tsx"), 16384));
}

static tes_status_t read_precondition(round_t* round) {
  tes_bytes_t file = fixture(round, "tests/pallas/format2_requires.tsx");
  return read_program(round, damage(round, file, 4096));
}

// What is read must also give the emulator its parameters.
static tes_status_t read_launch(round_t* round) {
  static const char ptx[] =
      ".version 8.0\n.target sm_90a\n.address_size 64\n.file 1 \"/a/k.cu\"\n"
      ".visible .entry k(.param .u64 a, .param .u32 b, .param .align 64 .b8 c[256]) { ret; }\n"
      ".visible .entry own(.param .u64 a, .param .u64 b, .param .align 64 .b8 c[128]) { ret; }\n";
  const char* path =
      below(round, 4) ? "tests/fuzz/every_field.launch.json" : "tests/fuzz/compiled.launch.json";
  json_auto_t* description = NULL;
  TES_TRY(tes_json_parse(&round->diag, "k.launch.json",
                         damage_text(round, fixture(round, path).data), &description));
  tes_ptx_source_t source = {
      "k.ptx", {ptx, strlen(ptx)}, "k.launch.json", .description = description};
  tes_program_t program;
  TES_TRY(tes_ptx_read_program(&round->diag, &source, &program));
  const tes_ptx_launch_t* launch = program.steps.items[0].ptx;
  uint64_t* addresses = TES_NEW_ARRAY(round->diag.arena, uint64_t, launch->arrays.count);
  for (size_t i = 0; i < launch->arrays.count; i++) addresses[i] = (i + 1) << TES_EMU_HEAP_SHIFT;
  tes_emu_launch_t bound;
  tes_status_t status = tes_ptx_launch_bind(&round->diag, launch, addresses, &bound);
  EXPECT_TRUE(status != TES_INVALID);
  return status;
}

TEST(fuzz, npy) { fuzz(read_npy); }
TEST(fuzz, waivers) { fuzz(read_waivers); }
TEST(fuzz, signature) { fuzz(read_signature); }
TEST(fuzz, package) { fuzz(read_package); }
TEST(fuzz, exported) { fuzz(read_exported); }
TEST(fuzz, precondition) { fuzz(read_precondition); }
TEST(fuzz, launch) { fuzz(read_launch); }
