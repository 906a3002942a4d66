// The emulator: one H100 that runs PTX on a CPU, behind the functions of the CUDA driver.
//
// It runs the very PTX that ships, under the launcher that ships, and so checks what happens after
// the proof: the lowering, the layouts and the fences. It uses nothing of src/hopper, so that the
// two cannot share a mistake. docs/emulator.md lists what it finds and what it misses.
//
//   driver.c        the driver's functions: memory, modules, tensor maps and launches
//   ptx/            reads PTX into instructions over slots
//   instructions/   how each instruction may be written, and what it does
//   core/           a running cluster: its state, its scheduler, and the checks
//   tracing/        follows a launch through the core, and writes traces for the verifier
//
// LIFE CYCLE
//
// As in the real driver, the device is global to the process and any thread may call it. A lock
// makes launches and copies take turns. A module lasts until it is unloaded, and device memory
// until it is freed. A launch has finished when it returns, so a fault is the launch's own error.
// Until the thread's next failure, cuGetErrorString gives the whole message, with the PTX line.
//
// INVARIANTS
//
// - What it does not know, it refuses: a cubin, an instruction or a modifier when the module is
//   loaded, and an attribute or a kind of tensor map when that is asked for.
// - A kernel cannot reach the host's memory. Device addresses are the emulator's own, and every
//   access is checked.
// - A launch takes one schedule, and always the same one. Its budget counts steps, and not seconds.
//
// COSTS
//
// A launch runs on the calling thread and computes every value, so its time grows with the kernel's
// whole work. Beside device memory it holds one cluster at a time; see core/state.h.

#ifndef TESSERA_EMULATOR_DRIVER_H_
#define TESSERA_EMULATOR_DRIVER_H_

#include <stdbool.h>
#include <stdint.h>

#include "tessera_cuda.h"

const tessera_driver_t* tes_emu_driver(void);

// Whether a driver is this one, linked in or loaded as libcuda.so.1. Hardware tests refuse it.
bool tes_emu_is_emulator(const tessera_driver_t* driver);

// Applies to the calling thread's later launches. By default they are strict, with 2^26 steps for
// a cluster, which a `step_limit` of 0 also means.
void tes_emu_configure(bool is_lenient, uint64_t step_limit);

#endif  // TESSERA_EMULATOR_DRIVER_H_
