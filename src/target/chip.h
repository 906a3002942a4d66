// The chips that kernels are compiled for, and the figures that tell them apart.
//
// The table is written once, in chips.bzl. The rules read it there, and the build turns it into the
// C array behind this header, so the two cannot disagree. To add a chip, add a row to it.
//
// A chip is constant and lasts as long as the program, so there is one address for each and any
// thread may use it. A figure that does not apply to its family is zero. A look-up by name walks
// the table's few rows.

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
  int64_t vmem_bytes;     // for each core of a TPU
  int64_t smem_bytes;     // likewise
  int clock_mhz;          // of a TensorCore, which issues about one bundle a cycle
  int hbm_gb_per_second;  // for one device of a TPU
  int sparse_cores;
  int sparse_subcores;        // vector subcores in each SparseCore
  int sparse_lanes;           // 32-bit elements in a vector subcore's register
  int64_t sparse_vmem_bytes;  // for each vector subcore
  int64_t shared_bytes;       // the most shared memory that one block of a GPU may have
  int multiprocessors;
} tes_chip_t;

const tes_chip_t* tes_chip_find(const char* name);  // NULL if there is none
size_t tes_chip_count(void);
const tes_chip_t* tes_chip_at(size_t index);  // `index` is below the count

#endif  // TESSERA_TARGET_CHIP_H_
