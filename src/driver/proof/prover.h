// The loops of a proof, for the files of this folder. prove.c has them.

#ifndef TESSERA_DRIVER_PROOF_PROVER_H_
#define TESSERA_DRIVER_PROOF_PROVER_H_

#include "src/driver/execution/execution.h"
#include "src/driver/prove.h"

typedef struct tes_prover_t {
  const tes_proof_options_t* options;
  tes_verification_t* verification;  // NULL if only a trace is wanted
  tes_input_sets_t sets;
  tes_map_t* traced_launches;  // of PTX
  int64_t* steps;              // of the machine, in all runs so far

  // What is done in each other order and split; tes_prover_check_sets unless it is changed.
  tes_status_t (*check)(const struct tes_prover_t* prover);
  void* check_context;

  // What the next trace is of.
  tes_analysis_t analysis;  // of the order and the split at hand
  const tes_input_set_t* set;
  tes_course_t course;
  const char* variant;  // a finding's note on the order, split or course; NULL for the first
  bool ends_quietly;
  bool is_counted;  // some trace of this input set has been checked
  int left_out;
  int costly_left_out;

  tes_part_checker_t* parts;  // for the runs of one trace; or NULL
  bool has_dropped_parts;
  tes_stop_t stop;          // of the last run
  tes_status_t second_run;  // how following the poison ended
} tes_prover_t;

// Checks each of `sets`, in the order and the split at hand.
tes_status_t tes_prover_check_sets(const tes_prover_t* prover);

// Calls `check` for each other order and split, until there is a finding.
tes_status_t tes_prover_check_variants(const tes_prover_t* prover, tes_unit_t* unit);

#endif  // TESSERA_DRIVER_PROOF_PROVER_H_
