// The options of every command that takes a kernel's source.

#ifndef TESSERA_CLI_SOURCE_FLAGS_H_
#define TESSERA_CLI_SOURCE_FLAGS_H_

#include "src/cli/flags.h"
#include "src/driver/unit.h"

typedef struct {
  tes_source_t source;  // without its kind and contents, which tes_cli_load fills in
  tes_words_t inputs;   // --in
} tes_source_flags_t;

// Parses those options and the command's own, which are in `syntax`.
tes_status_t tes_source_flags_parse(tes_diag_t* diag, tes_syntax_t syntax, int argc, char** argv,
                                    tes_source_flags_t* out_flags, bool* out_helped);

// Parses, and returns from the command on a mistake or after the help.
#define TES_PARSE_SOURCE_FLAGS(diag, syntax, argc, argv, out_flags)                    \
  do {                                                                                 \
    bool tes_helped = false;                                                           \
    TES_TRY(tes_source_flags_parse(diag, syntax, argc, argv, out_flags, &tes_helped)); \
    if (tes_helped) return TES_OK;                                                     \
  } while (0)

// Reads a size such as 4096, 512M or 2G; NULL gives 0.
tes_status_t tes_parse_size(tes_diag_t* diag, const char* flag, const char* text,
                            int64_t* out_bytes);

// Refuses to write over the source itself.
tes_status_t tes_check_output_path(tes_diag_t* diag, const tes_source_t* source, const char* path);

// Removes the proof, timeline or record of an earlier run, before anything can fail or be killed.
// `path` may be NULL. A file with the extension of a source or an array stays, since it was more
// likely meant as an input.
tes_status_t tes_discard_evidence(tes_diag_t* diag, const char* path);

#endif  // TESSERA_CLI_SOURCE_FLAGS_H_
