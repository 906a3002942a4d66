// A reference written in C, for tessera_test. Define tessera_reference; the test supplies main.

#ifndef TESSERA_TESTING_TESSERA_REFERENCE_H_
#define TESSERA_TESTING_TESSERA_REFERENCE_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A global array in row-major order. Whatever its type in the kernel, it is made of doubles here.
typedef struct {
  int64_t rank;
  int64_t dims[8];
  int64_t size;  // in elements
  double* data;
} tessera_array_t;

// Fills the outputs, which start as zeros. Both lists are in the kernel's order.
void tessera_reference(const tessera_array_t* inputs, tessera_array_t* outputs);

#ifdef __cplusplus
}
#endif

#endif  // TESSERA_TESTING_TESSERA_REFERENCE_H_
