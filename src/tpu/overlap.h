// Which pipelines in the body of a tes.parallel may run across its iterations.

#ifndef TESSERA_TPU_OVERLAP_H_
#define TESSERA_TPU_OVERLAP_H_

#include "src/expand/pipeline.h"
#include "src/tpu/passes.h"

// Whether the inputs of `pipeline`, an op of `body`, can be fetched before their iteration begins,
// and its outputs be written after it ends. Iterations are independent, so only its own counts.
bool tes_tpu_can_overlap(const tes_job_t* job, MlirBlock body, const tes_pipeline_t* pipeline);

// The part of that without which it cannot be expanded so: its windows' places at any iteration can
// be computed ahead.
bool tes_tpu_can_look_ahead(const tes_job_t* job, MlirBlock body, const tes_pipeline_t* pipeline);

#endif  // TESSERA_TPU_OVERLAP_H_
