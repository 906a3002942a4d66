// The chips that kernels are compiled for. The table itself is chips.bzl, which the rules read too.

#ifndef TESSERA_TARGET_CHIP_H_
#define TESSERA_TARGET_CHIP_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { TES_FAMILY_TPU, TES_FAMILY_HOPPER } tes_family_t;

typedef struct {
  const char* name;  // "tpu_v5e"
  tes_family_t family;
  const char* device_kind;  // as JAX or the CUDA driver reports it
  int generation;           // a TPU's generation, or a GPU's compute capability (90)
  // The cores that one device runs a kernel on: 2 on megacore chips, else 1.
  int cores;
  int64_t vmem_bytes;  // a core
  int64_t smem_bytes;  // a core
  int sparse_cores;
  int sparse_subcores;   // vector subcores in each SparseCore
  int64_t shared_bytes;  // a GPU block
  int multiprocessors;
} tes_chip_t;

const tes_chip_t* tes_chip_find(const char* name);  // NULL if there is none
size_t tes_chip_count(void);
const tes_chip_t* tes_chip_at(size_t index);

#endif  // TESSERA_TARGET_CHIP_H_
