// A command's options, as a table that both parses them and prints their help.

#ifndef TESSERA_CLI_FLAGS_H_
#define TESSERA_CLI_FLAGS_H_

#include "src/base/diag.h"
#include "src/base/words.h"

// Exactly one of the last five says where the value goes. It may be given as `--name VALUE`,
// `--name=VALUE` or, for a one-letter name, `-nVALUE`.
typedef struct {
  const char* name;   // with its dashes
  const char* value;  // as the help shows it; NULL if it takes none
  const char* help;
  bool required;     // only with `string`
  int64_t min, max;  // only with `integer`

  bool* present;
  const char** string;
  int64_t* integer;
  tes_words_t* list;  // repeatable
  tes_status_t (*call)(tes_diag_t* diag, void* context, const char* value);
} tes_flag_t;

typedef struct {
  const char* usage;  // "inspect PACKAGE [--json]"
  const char* about;
  const tes_flag_t* flags;
  size_t flag_count;
  const char** file;  // receives the one positional argument; NULL if there is none
  tes_words_t* rest;  // receives what follows `--`; if NULL, that is positional
  void* context;      // for `call`
} tes_syntax_t;

// `argv[0]` is the command's name. On `--help` this prints the help and sets `out_helped`.
tes_status_t tes_flags_parse(tes_diag_t* diag, const tes_syntax_t* syntax, int argc, char** argv,
                             bool* out_helped);

// Parses, and returns from the command on a mistake or after the help.
#define TES_PARSE_FLAGS(diag, syntax, argc, argv)                    \
  do {                                                               \
    bool tes_helped = false;                                         \
    TES_TRY(tes_flags_parse(diag, syntax, argc, argv, &tes_helped)); \
    if (tes_helped) return TES_OK;                                   \
  } while (0)

#endif  // TESSERA_CLI_FLAGS_H_
