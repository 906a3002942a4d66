// Verdicts, and what a writer adds to one beside its events: the faults that it found by itself,
// and the facts that limit what an `ok` covers. All of these go into the report.

#ifndef TESSERA_TRACE_VERDICT_H_
#define TESSERA_TRACE_VERDICT_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/trace/event.h"
#include "src/trace/id.h"

// docs/verification.md says what each means.
typedef enum {
  TES_VERDICT_OK,
  TES_VERDICT_RACE,
  TES_VERDICT_DEADLOCK,
  TES_VERDICT_LEFTOVER,
  TES_VERDICT_BOUNDS,
  TES_VERDICT_UNINIT,
  TES_VERDICT_INCONCLUSIVE,
  TES_VERDICT_COUNT,
} tes_verdict_t;

typedef struct {
  tes_event_t event;
  bool writes;
} tes_loop_access_t;

// Two iterations of a parallel loop that touch the same bits. They are of one lane, so the events
// alone show no race.
typedef struct {
  tes_loop_access_t earlier;
  tes_loop_access_t later;
  tes_id_t region;  // bits that both touch
  tes_id_t loop_site;
} tes_loop_race_t;

// Something wrong that takes no search of schedules to see, such as an index out of bounds. It
// becomes a finding of its `kind`, unless a waiver covers it. A writer does best to go on after
// one, without the part of the access that was at fault, so that one run finds the other faults
// too.
//
// INCONCLUSIVE is for what the writer cannot model. It cannot be waived, and the events of such a
// trace are not searched, since what is missing may be just what makes them right.
typedef struct {
  tes_verdict_t kind;
  const char* text;  // the whole message, with its numbers; the report adds the lane and the step
  tes_id_t lane;
  tes_id_t site;
  tes_id_t step;
  tes_id_t buffer;  // or none
  // For a read of poison: where its value reached an output, an address or a branch. Else none.
  tes_id_t use_site;
  const char* use_text;              // "it reaches the output o_ref here"
  const tes_loop_race_t* loop_race;  // or NULL. The report words it, in place of `text`.
} tes_fault_t;

// Something that the writer took on trust.
typedef struct {
  tes_id_t site;
  // Completes "the verdict relies on this: ". It is a control's name, such as "skip", or a clause.
  const char* name;
} tes_assumption_t;

// One arm of a branch on loaded data, or the body of such a loop. The verdict lists the arms that
// no trace reached, and matches those of different traces by their place, `arm` and `copy`.
typedef struct {
  tes_id_t site;
  const char* arm;  // "then", "else", "body"
  bool reached;
  bool only_computes;  // it holds no access, wait, DMA, signal or launch
  int64_t copy;        // tells apart the branches that unrolling made of one in the source
} tes_branch_t;

// A result of the program. The verdict warns if no event writes some part of it.
typedef struct {
  tes_id_t region;
  tes_id_t site;
  bool has_gap;  // warn whatever the events say: the host has moved unwritten elements into it
} tes_delivery_t;

#endif  // TESSERA_TRACE_VERDICT_H_
