// Waivers: findings that the user accepts. A file has one on each line,
//
//   KIND [in FUNCTION] [at FILE[:LINE]] [on NAME] because REASON
//
// This only reads and matches them. proof.c sees to it that one hides nothing else.

#ifndef TESSERA_VERIFY_WAIVERS_H_
#define TESSERA_VERIFY_WAIVERS_H_

#include "src/verify/explain/finding.h"

typedef struct {
  tes_loc_t loc;  // in the waiver file
  tes_verdict_t kind;
  const char* file;        // or NULL
  const char* short_name;  // what the program calls that file, if it has fewer folders; or NULL
  int line;                // or 0, if there is a function
  const char* function;    // plain or qualified, or NULL
  const char* name;        // of a buffer or a semaphore, or NULL
  tes_words_t synonyms;    // what reports call the things for which `name` is the other name
  const char* reason;
  bool is_used;
} tes_waiver_t;

typedef TES_VEC(tes_waiver_t) tes_waivers_t;

// Reports every bad line. The waivers live in the diagnostics' arena.
tes_status_t tes_waivers_parse(tes_diag_t* diag, const char* path, const char* text,
                               tes_waivers_t* out_waivers);

// An exported program may name a source by less of its path than a waiver does. The two are taken
// for one file if the waiver's path leads to the same text, and names no other source.
void tes_waivers_find_sources(const tes_diag_t* diag, tes_waivers_t* waivers);

// Lets the waivers that name `other_name` cover `name`.
void tes_waivers_add_other_name(tes_arena_t* arena, tes_waivers_t* waivers, const char* name,
                                const char* other_name);

// Whether it covers a finding of `kind` about `name` with a place at `loc`, or called from there.
bool tes_waiver_covers(const tes_waiver_t* waiver, tes_verdict_t kind, const tes_loc_t* loc,
                       const char* name);

// Marks the first waiver that covers `finding` as used, and returns it; or returns NULL.
tes_waiver_t* tes_waivers_apply(tes_waivers_t* waivers, const tes_finding_t* finding);

#endif  // TESSERA_VERIFY_WAIVERS_H_
