// A stand-in for the CUDA driver: one emulated H100, which runs PTX and refuses cubins.
//
// As in the real driver, the device is shared by the whole process and any thread may call it. A
// launch has finished when it returns, so a fault is the launch's own error. Until the thread's
// next failure, cuGetErrorString gives the whole message, with the PTX line.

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
