// Finds the arms of branches on loaded data that no trace reached.

#include "src/verify/model/describe.h"
#include "src/verify/verification.h"

// What is known of one copy of an arm. It only moves rightwards, as more traces come.
enum { UNSEEN, UNREACHED, UNREACHED_ACCESS, REACHED };

static tes_arm_t* intern_arm(tes_verification_t* verification, tes_loc_t loc, const char* name) {
  tes_arena_t* arena = verification->arena;
  tes_text_t key = tes_verification_key(arena, loc, name);
  tes_map_value_t* id = tes_map_insert(arena, &verification->arm_ids, key.data, key.size);
  if (!id->integer) {
    TES_PUSH(arena, &verification->arms,
             (tes_arm_t){.loc = loc, .name = tes_arena_strdup(arena, name)});
    id->integer = (int64_t)verification->arms.count;
  }
  return &verification->arms.items[id->integer - 1];
}

void tes_verification_note_branches(tes_verification_t* verification, const tes_trace_t* trace) {
  tes_describer_t words = {verification->arena, trace};
  for (size_t i = 0; i < trace->branches.count; i++) {
    const tes_branch_t* branch = &trace->branches.items[i];
    tes_arm_t* arm = intern_arm(verification, tes_describe_site(words, branch->site), branch->arm);
    int64_t* state =
        &tes_map_insert(words.arena, &arm->copies, &branch->copy, sizeof branch->copy)->integer;
    int64_t before = *state;
    int64_t unreached = branch->only_computes ? UNREACHED : UNREACHED_ACCESS;
    *state = branch->reached ? REACHED : TES_MAX(before, unreached);
    arm->unreached += (*state != REACHED) - (before == UNREACHED || before == UNREACHED_ACCESS);
    arm->unreached_accesses += (*state == UNREACHED_ACCESS) - (before == UNREACHED_ACCESS);
  }
}

void tes_verification_list_unreached(tes_verification_t* verification) {
  for (size_t i = 0; i < verification->arms.count; i++) {
    const tes_arm_t* arm = &verification->arms.items[i];
    bool is_partly_reached = (size_t)arm->unreached < arm->copies.count;
    if (is_partly_reached && arm->unreached_accesses == 0) continue;
    // If control reads no input, no other input could reach the arm.
    TES_PUSH(
        verification->arena, &verification->branches,
        (tes_remark_t){.loc = arm->loc,
                       .text = arm->name,
                       .is_warning = arm->unreached_accesses > 0 && verification->depends_on_inputs,
                       .warning = TES_WARNING_UNREACHED_BRANCH,
                       .is_partly_reached = is_partly_reached});
  }
}
