// judge_inputs FILE.tes IN0.npy IN1.npy ...
//
// Each array stacks many values of one input. For each, this prints 1 if it meets the file's
// precondition, and else 0.

#include <stdio.h>

#include "src/base/npy.h"
#include "src/symbolic/inputs/formula_values.h"
#include "tests/lang/compile.h"

static tes_status_t judge(compilation_t* c, char** paths, size_t count) {
  TES_TRY(c->status);
  const char* fault = precondition_fault(c);
  if (fault) return tes_error(&c->diag, TES_NOWHERE, "%s", fault);
  tes_array_t* stacks = TES_NEW_ARRAY(c->diag.arena, tes_array_t, count);
  const void** operands = TES_NEW_ARRAY(c->diag.arena, const void*, count);
  for (size_t i = 0; i < count; i++) TES_TRY(tes_npy_read(&c->diag, paths[i], TES_I4, &stacks[i]));
  for (int64_t row = 0; row < stacks[0].shape.dims[0]; row++) {
    for (size_t i = 0; i < count; i++) {
      int64_t bytes = tes_shape_bytes(&c->program.inputs.items[i].global);
      operands[i] = (const char*)stacks[i].data + (row * bytes);
    }
    uint8_t holds = 0;
    if (!tes_formula_compute(&c->program.precondition->formula, operands, (void*[]){&holds})) {
      return tes_error(&c->diag, TES_NOWHERE, "the formula has no value");
    }
    putchar('0' + holds);
  }
  return TES_OK;
}

int main(int argc, char** argv) {
  compilation_t* c = compile_bytes(argv[1], (tes_bytes_t){0}, "");
  tes_status_t status = judge(c, argv + 2, (size_t)argc - 2);
  fputs(tes_diag_render(&c->diag), stderr);
  compilation_destroy(c);
  return (int)status;
}
