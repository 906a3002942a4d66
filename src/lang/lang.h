// The front end for .tes files. docs/language.md describes the language.
//
//   syntax/    text to a tree, in which every name is tied to its definition
//   emit/      runs that tree once: computes what is constant, and emits IR for the rest
//   builtins/  the functions that every file can call
//
// Invariants
// - No input can crash it or exhaust the host. Every recursion and every amount of work has a limit
//   (syntax/limits.h), and passing one is a located error.
// - It goes on after an error, to find more, and gives a program only if there was none.
// - A source whose verifier controls take effect is compiled a second time without them. Each
// kernel
//   that has controls points to that twin, so that it is proved with the schedule that ships.
//
// Costs: time and memory follow the IR that is emitted, so an inlined call or an unrolled loop
// costs its full length, and the size of an array costs nothing.

#ifndef TESSERA_LANG_LANG_H_
#define TESSERA_LANG_LANG_H_

#include <stdbool.h>
#include <stddef.h>

#include "src/base/file.h"
#include "src/ir/context.h"
#include "src/ir/program.h"
#include "src/target/chip.h"

// Everything here must live as long as the context.
typedef struct {
  const char* path;  // as locations spell it
  tes_bytes_t text;  // the file's contents; if `data` is NULL, `path` is read
  const tes_chip_t* chip;
  tes_defines_t defines;  // -D values; a name that is no parameter is an error
  int devices;            // --devices, or 0
  // Where an import is looked for after the importing file's own directory.
  const char* const* import_roots;
  size_t import_root_count;
  bool for_verifier;  // lets assume, pretend, skip and define_model take effect
} tes_lang_options_t;

// The program lives in `ir`, and its kernels hold verified IR that is not yet expanded. Errors go
// to the context's diagnostics, which also get the text of every source.
tes_status_t tes_lang_compile(tes_ir_t* ir, const tes_lang_options_t* options,
                              tes_program_t* out_program);

#endif  // TESSERA_LANG_LANG_H_
