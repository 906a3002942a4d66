// Runs the front end in a test.

#ifndef TESSERA_TESTS_LANG_COMPILE_H_
#define TESSERA_TESTS_LANG_COMPILE_H_

#include "src/lang/lang.h"

typedef struct {
  tes_diag_t diag;
  tes_ir_t* ir;
  tes_status_t status;
  tes_program_t program;
  const char* messages;  // as a user would see them
} compilation_t;

// `flags` are words: a target (else tpu_v5e), NAME=VALUE, "--devices=N", "-IROOT", "--verifier".
// With no `text.data`, the file is read.
compilation_t* compile_bytes(const char* path, tes_bytes_t text, const char* flags);
compilation_t* compile_text(const char* text, const char* flags);  // as "case.tes"
void compilation_destroy(compilation_t* compilation);

// All kernels in generic form.
const char* compilation_ir(compilation_t* compilation);

// What is wrong with the formula of the program's precondition, or NULL.
const char* precondition_fault(compilation_t* compilation);

// The contents of a test's data file. Aborts if there is none.
char* read_data(tes_arena_t* arena, const char* path);

#endif  // TESSERA_TESTS_LANG_COMPILE_H_
