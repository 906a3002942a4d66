// The inside of a verification: what it has gathered from all traces so far. Only the files of
// src/verify and src/verify/report include this.
//
// Everything here is in the verification's arena, and none of it points into a trace. The reports
// only read it.

#ifndef TESSERA_VERIFY_VERIFICATION_H_
#define TESSERA_VERIFY_VERIFICATION_H_

#include "src/verify/engines/engine.h"
#include "src/verify/explain/finding.h"
#include "src/verify/input_scope.h"
#include "src/verify/waivers.h"

#define TES_MAX_FINDINGS 10

// A sentence about what the verdict covers, with its place.
typedef struct {
  tes_loc_t loc;
  const char* text;
  bool is_warning;
  tes_warning_kind_t warning;  // if it is one
  bool is_partly_reached;      // for an unreached arm: some of its unrolled copies were reached
} tes_remark_t;

typedef TES_VEC(tes_remark_t) tes_remarks_t;

static inline tes_message_t tes_remark_message(const tes_remark_t* remark) {
  return (tes_message_t){remark->is_warning ? TES_SEVERITY_WARNING : TES_SEVERITY_NOTE, remark->loc,
                         remark->text, NULL};
}

// An arm of a branch in the source. Unrolling makes several copies of one.
typedef struct {
  tes_loc_t loc;
  const char* name;
  tes_map_t copies;        // from a tes_branch_t's `copy` to what is known of it
  int unreached;           // how many of those no trace has reached
  int unreached_accesses;  // how many of these do more than compute
} tes_arm_t;

typedef struct {
  const char* name;
  const char* value;
} tes_param_t;

typedef TES_VEC(tes_param_t) tes_params_t;

struct tes_verification_t {
  tes_diag_t* diag;
  tes_arena_t* arena;
  tes_verify_options_t options;
  tes_waivers_t waivers;
  tes_findings_t findings;   // the gravest first
  tes_findings_t omissions;  // inconclusive; they join the findings at the finish
  tes_findings_t set_aside;
  bool has_more_findings;
  bool has_failed_strictly;  // the only findings are warnings, which `strict` refuses
  tes_verdict_t verdict;

  int input_count;
  TES_VEC(const char*) input_names;
  tes_params_t params;
  bool is_hashed;  // tes_verify_code was called, if only with NULL
  const char* code_hash;
  tes_params_t source_hashes;
  bool depends_on_inputs;
  tes_loc_t dependence;               // the first place that made it so
  const char* dependence_text;        // what happens there
  TES_VEC(const char*) inputs_taken;  // the inputs, by name, whose values any trace took
  tes_remark_t precondition;          // no text if there is none
  tes_solver_work_t solver_work;      // no solver unless the verdict is for all valid inputs
  tes_remark_t no_proof;              // why it is not
  int64_t samples;

  int devices;
  int lanes;
  int64_t events;
  tes_effort_t effort;
  tes_meter_t meter;
  bool is_checking;  // so a trace that is written now is a second run, for the one being checked
  bool ran_reduced;
  bool ran_full;
  const char* spin_version;
  tes_remarks_t assumptions;
  tes_remarks_t equal_writes;  // the races that were accepted as such
  TES_VEC(tes_arm_t) arms;
  tes_map_t arm_ids;
  tes_remarks_t branches;  // those that no input set reached, once finished
  tes_remarks_t remarks;
  tes_map_t remark_ids;
};

// verify.c. Adds `finding` unless one of its kind at the same places is there already. `input`
// is what showed it, or NULL.
void tes_verification_add(tes_verification_t* verification, const tes_verify_input_t* input,
                          tes_finding_t finding);

// verify.c. If `trace` depends on the inputs, the verdict covers only those that were given.
void tes_verification_narrow(tes_verification_t* verification, const tes_trace_t* trace);

// verify.c. Lists a race of equal writes. If it `took_values` to show them equal, the verdict
// covers only the inputs that were given.
void tes_verification_accept(tes_verification_t* verification, tes_loc_t loc, const char* text,
                             bool took_values);

// proof.c. Searches one trace, and adds what it finds.
tes_status_t tes_verification_prove(tes_verification_t* verification,
                                    const tes_verify_input_t* input);

// verify.c. A string that is the same for equal texts at equal call stacks.
tes_text_t tes_verification_key(tes_arena_t* arena, tes_loc_t loc, const char* text);

// verify.c. Why a search that has run out of memory is inconclusive.
const char* tes_verification_lacks_memory(const tes_verification_t* verification,
                                          const tes_trace_t* trace);

// branches.c. Notes the arms that one trace reached; and, after the last, lists the others.
void tes_verification_note_branches(tes_verification_t* verification, const tes_trace_t* trace);
void tes_verification_list_unreached(tes_verification_t* verification);

// gaps.c. Warns of each delivered buffer of which some part is never written.
void tes_verification_note_gaps(tes_verification_t* verification, const tes_trace_t* trace);

#endif  // TESSERA_VERIFY_VERIFICATION_H_
