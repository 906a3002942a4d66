// The other programs that a kernel's test calls on: references, input generators and the TPU
// loader. Each runs in a child process, and writes .npy files into a folder that the caller owns.
// If one fails, what it printed becomes the error. A function is named FILE.py or FILE.py:FUNCTION.

#ifndef TESSERA_TESTING_EXTERNAL_H_
#define TESSERA_TESTING_EXTERNAL_H_

#include "src/base/words.h"
#include "src/testing/signature.h"

typedef struct {
  const char* python;
  tes_words_t import_roots;
  const tes_signature_t* signature;
} tes_external_t;

// Writes tes_external_input_path for each of `count` seeds from `first`, and each input that the
// generator does not leave as None.
tes_status_t tes_external_generate(tes_diag_t* diag, const tes_external_t* external,
                                   const char* generator, int first, int count, const char* folder);
const char* tes_external_input_path(tes_arena_t* arena, const char* folder, int seed, size_t input);

// `reference` is a Python function, or a program built on tessera_reference.h. It writes
// expectedK.npy.
tes_status_t tes_external_reference(tes_diag_t* diag, const tes_external_t* external,
                                    const char* reference, const tes_words_t* inputs,
                                    const char* folder);

// Runs the compiled kernel on this machine's TPUs, and writes outK.npy. Fails if they are absent,
// too few or of another kind.
tes_status_t tes_external_run_on_tpu(tes_diag_t* diag, const tes_external_t* external,
                                     const tes_words_t* inputs, const char* folder);

#endif  // TESSERA_TESTING_EXTERNAL_H_
