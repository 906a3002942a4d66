// What the front end refuses, so that no input exhausts time, memory or the stack. Each limit is
// listed in docs/language.md.

#ifndef TESSERA_LANG_SYNTAX_LIMITS_H_
#define TESSERA_LANG_SYNTAX_LIMITS_H_

enum {
  TES_LIMIT_ERRORS = 20,
  TES_LIMIT_FILE_BYTES = 1 << 20,
  TES_LIMIT_TOTAL_BYTES = 4 << 20,
  TES_LIMIT_FILES = 256,
  TES_LIMIT_IMPORT_DEPTH = 32,
  TES_LIMIT_NAME_BYTES = 128,
  TES_LIMIT_NESTING = 200,          // of blocks and expressions in the text
  TES_LIMIT_INLINED_NESTING = 800,  // the same, through calls
  TES_LIMIT_REGION_DEPTH = 64,      // of run-time loops, branches and scopes
  TES_LIMIT_INLINE_DEPTH = 64,
  TES_LIMIT_STEPS = 1000000,  // expressions and statements, after inlining and unrolling
  TES_LIMIT_VARIABLES = 512,
  TES_LIMIT_BUFFERS = 512,  // arguments and scratch of one kernel
  TES_LIMIT_GRID_RANK = 16,
  TES_LIMIT_WINDOWS = 64,
  TES_LIMIT_SLOTS = 64,  // of one window
  TES_LIMIT_PROGRAM_STEPS = 1024,
  TES_LIMIT_TILE_ELEMENTS = 1 << 26,
};

#endif  // TESSERA_LANG_SYNTAX_LIMITS_H_
