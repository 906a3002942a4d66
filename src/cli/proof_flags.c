#include "src/cli/proof_flags.h"

tes_syntax_t tes_proof_flags_add(tes_arena_t* arena, tes_proof_flags_t* proof,
                                 tes_syntax_t syntax) {
  *proof = (tes_proof_flags_t){.engine = "auto", .samples = -1, .max_conflicts = -1};
  tes_proof_options_t* options = &proof->options;
  tes_verify_options_t* verifier = &options->verifier;
  const tes_flag_t common[] = {
      TES_MODEL_FLAGS(&proof->model),
      {"--engine", "E", "auto, reduced or full", .string = &proof->engine},
      {"--no-shortcut", NULL, "have SPIN search even the orderings that are plainly forced",
       .present = &verifier->sweeps_all},
      {"--waivers", "FILE", "findings that are accepted", .string = &verifier->waivers_path},
      {"--allow-unused-waivers", NULL, "a waiver that covers nothing is no error",
       .present = &verifier->allows_unused_waivers},
      {"--strict", NULL, "a warning makes the verdict inconclusive", .present = &verifier->strict},
      {"--allow-equal-writes", NULL, "accept racing writes that are shown to be equal",
       .present = &verifier->allows_equal_writes},
      {"--show-unreached", NULL, "list each branch that no input set reached",
       .present = &verifier->shows_unreached},
      {"--max-steps", "N", "the step budget", .min = 1, .max = INT64_MAX,
       .integer = &verifier->max_steps},
      {"--max-memory", "SIZE", "the memory budget, such as 2G", .string = &proof->max_memory},
      {"--max-orders", "N", "the most orders of launches that XLA may choose among", .min = 1,
       .max = INT32_MAX, .integer = &options->max_orders},
      {"--max-courses", "N", "the most ways through the host's unknown conditions", .min = 1,
       .max = INT32_MAX, .integer = &options->max_courses},
      {"--max-conflicts", "N", "the budget of a proof for all valid inputs; 0 tries none",
       .max = INT64_MAX, .integer = &proof->max_conflicts},
      {"--samples", "N", "how many valid inputs to draw if there is no such proof",
       .max = INT32_MAX, .integer = &proof->samples},
      {"--seed", "N", "of those draws", .max = INT64_MAX, .integer = &proof->seed},
  };
  TES_VEC(tes_flag_t) all = {0};
  for (size_t i = 0; i < syntax.flag_count; i++) TES_PUSH(arena, &all, syntax.flags[i]);
  for (size_t i = 0; i < TES_COUNT(common); i++) TES_PUSH(arena, &all, common[i]);
  syntax.flags = all.items;
  syntax.flag_count = all.count;
  return syntax;
}

// From a flag, which is -1 if left out, to an option, in which 0 is the default and -1 is none.
static int64_t as_option(int64_t flag) { return flag > 0 ? flag : -1 - flag; }

tes_status_t tes_proof_flags_apply(tes_diag_t* diag, tes_proof_flags_t* proof) {
  tes_proof_options_t* options = &proof->options;
  options->samples = as_option(proof->samples);
  options->seed = (uint64_t)proof->seed;
  options->max_conflicts = as_option(proof->max_conflicts);
  TES_TRY(tes_parse_size(diag, "--max-memory", proof->max_memory, &options->verifier.max_memory));
  if (tes_engine_from_name(proof->engine, &options->verifier.engine)) return TES_OK;
  return tes_error(diag, TES_NOWHERE, "--engine is auto, reduced or full, not '%s'", proof->engine);
}
