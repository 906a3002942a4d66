// The config of the custom call that hands one kernel to the TPU compiler.

#ifndef TESSERA_TPU_CONFIG_H_
#define TESSERA_TPU_CONFIG_H_

#include "src/tpu/passes.h"

// The `backend_config` as JSON text in the context's arena. The job has been through tes_tpu_ship,
// and its module becomes the body.
const char* tes_tpu_config(const tes_job_t* job);

#endif  // TESSERA_TPU_CONFIG_H_
