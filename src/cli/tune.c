// `tune`: tries each combination of parameters, and ranks those that are proved and built.

#include <stdio.h>
#include <unistd.h>

#include "src/base/json.h"
#include "src/cli/candidate.h"
#include "src/cli/combinations.h"
#include "src/cli/commands.h"
#include "src/cli/proof_flags.h"
#include "src/driver/simulate.h"

typedef TES_VEC(tes_candidate_t) candidates_t;

static const char* const outcome_names[] = {[TES_CANDIDATE_RANKED] = "ranked",
                                            [TES_CANDIDATE_UNRANKED] = "unranked",
                                            [TES_CANDIDATE_NOT_PROVED] = "not proved",
                                            [TES_CANDIDATE_REFUSED] = "refused"};

static bool is_ahead(const tes_candidate_t* a, const tes_candidate_t* b) {
  if (a->outcome != b->outcome) return a->outcome < b->outcome;
  return a->outcome == TES_CANDIDATE_RANKED && a->seconds < b->seconds;
}

// Equals stay in the order in which they were listed.
static void insert(tes_arena_t* arena, candidates_t* all, tes_candidate_t candidate) {
  TES_PUSH(arena, all, candidate);
  size_t at = all->count - 1;
  for (; at > 0 && is_ahead(&candidate, &all->items[at - 1]); at--) {
    all->items[at] = all->items[at - 1];
  }
  all->items[at] = candidate;
}

static json_t* describe(const tes_source_t* source, candidates_t all) {
  bool is_tpu = source->chip->family == TES_FAMILY_TPU;
  json_t* list = json_array();
  for (const tes_candidate_t* each = all.items; each < all.items + all.count; each++) {
    bool is_ranked = each->outcome == TES_CANDIDATE_RANKED;
    json_array_append_new(
        list, json_pack("{so ss so* so* sO*}", "sweep", tes_defines_to_json(each->settings),
                        "outcome", outcome_names[each->outcome], "reason",
                        json_string(each->reason), is_tpu ? "estimated_seconds" : "seconds",
                        is_ranked ? json_real(each->seconds) : NULL, "cost", each->cost));
  }
  bool has_best = all.items[0].outcome == TES_CANDIDATE_RANKED;
  return json_pack(
      "{so? ss so? so}", "name", json_string(source->name), "target", source->chip->name, "best",
      has_best ? tes_defines_to_json(all.items[0].settings) : NULL, "candidates", list);
}

// "compute, 2.5 MiB of VMEM" for each kernel.
static const char* summarise(tes_arena_t* arena, const json_t* cost) {
  tes_text_t text = {.arena = arena};
  size_t i;
  const json_t* kernel;
  json_array_foreach(json_object_get(cost, "kernels"), i, kernel) {
    tes_text_printf(
        &text, "%sbound by %s, %s of VMEM", i ? "; " : "", tes_json_string(kernel, "bound"),
        tes_format_bytes(arena, json_integer_value(json_object_get(kernel, "vmem_bytes"))));
  }
  return tes_text_string(&text);
}

static const char* format_table(tes_arena_t* arena, bool is_tpu, candidates_t all) {
  tes_defines_t names = all.items[0].settings;
  tes_words_t cells = {0};
  for (size_t i = 0; i < names.count; i++) TES_PUSH(arena, &cells, names.items[i].name);
  TES_PUSH(arena, &cells, is_tpu ? "ESTIMATE" : "TIME");
  TES_PUSH(arena, &cells, "NOTE");
  for (const tes_candidate_t* each = all.items; each < all.items + all.count; each++) {
    for (size_t i = 0; i < names.count; i++) TES_PUSH(arena, &cells, each->settings.items[i].value);
    bool is_ranked = each->outcome == TES_CANDIDATE_RANKED;
    TES_PUSH(arena, &cells,
             is_ranked ? tes_format_seconds(arena, each->seconds) : outcome_names[each->outcome]);
    TES_PUSH(arena, &cells, is_ranked ? summarise(arena, each->cost) : each->reason);
  }
  const char* table = tes_format_table(arena, cells.items, all.count + 1, names.count + 2);
  if (all.items[0].outcome != TES_CANDIDATE_RANKED) return table;
  return tes_format(arena, "%s%sis the fastest %s\n", table,
                    tes_defines_spell(arena, all.items[0].settings),
                    is_tpu ? "by estimate" : "on this card");
}

static tes_status_t try_all(tes_diag_t* diag, const tes_proof_request_t* request, bool has_card,
                            tes_words_t axes, candidates_t* all) {
  tes_combinations_t combinations;
  TES_TRY(tes_combinations_parse(diag, request->source.path, axes, &combinations));
  for (size_t i = 0; i < combinations.count; i++) {
    if (isatty(STDERR_FILENO)) {
      fprintf(stderr, "%zu of %zu: %s\n", i + 1, combinations.count,
              tes_defines_spell(diag->arena, combinations.items[i]));
    }
    tes_candidate_t candidate;
    TES_TRY(tes_candidate_try(diag, request, has_card, combinations.items[i], &candidate));
    insert(diag->arena, all, candidate);
  }
  return TES_OK;
}

static tes_status_t conclude(tes_diag_t* diag, const tes_proof_request_t* request,
                             const char* record, candidates_t all) {
  json_auto_t* report = describe(&request->source, all);
  const char* json = tes_json_format(diag->arena, report).data;
  TES_TRY(tes_cli_write_report(diag, record, json));
  bool is_tpu = request->source.chip->family == TES_FAMILY_TPU;
  fputs(request->prints_json ? json : format_table(diag->arena, is_tpu, all), stdout);
  if (all.items[0].outcome <= TES_CANDIDATE_UNRANKED) return TES_OK;
  bool is_any_loaded = false;
  for (size_t i = 0; i < all.count; i++) is_any_loaded |= all.items[i].is_loaded;
  return tes_fail(diag, is_any_loaded ? TES_FINDING : TES_INVALID,
                  TES_IN_FILE(request->source.path), "no combination is both proved and built");
}

tes_status_t tes_cli_tune(tes_diag_t* diag, int argc, char** argv) {
  tes_proof_request_t request = {0};
  tes_words_t sweeps = {0};
  bool has_card = false;
  const char* record = NULL;
  const tes_flag_t own[] = {
      {"--sweep", "NAME=A,B,...", "the values to try; repeat it to combine them", .list = &sweeps},
      {"--card", NULL, "time them on this machine's GPU, and fail if it has none",
       .present = &has_card},
      {"--json", NULL, "print the ranking as one JSON object", .present = &request.prints_json},
      {"--record", "FILE", "write that object to a file", .string = &record},
  };
  tes_syntax_t syntax = {
      .usage = "tune FILE --target T --sweep NAME=A,B,...",
      .about =
          "Drops the combinations that are refused or not proved, and ranks the rest: by the\n"
          "estimate of `cost` for a TPU, and by timing for a GPU.",
      .flags = own,
      .flag_count = TES_COUNT(own),
  };
  tes_proof_flags_t proof;
  tes_source_flags_t flags;
  TES_PARSE_SOURCE_FLAGS(diag, tes_proof_flags_add(diag->arena, &proof, syntax), argc, argv,
                         &flags);
  TES_TRY(tes_check_output_path(diag, &flags.source, record));
  TES_TRY(tes_discard_evidence(diag, record));
  if (sweeps.count == 0) {
    return tes_error(diag, TES_NOWHERE, "list the values to try with --sweep NAME=A,B,...");
  }
  if (has_card && flags.source.chip->family == TES_FAMILY_TPU) {
    return tes_error(diag, TES_NOWHERE,
                     "--card is for a GPU; a TPU's kernels are ranked by estimate");
  }
  if (has_card) TES_TRY(tes_require_card(diag));
  TES_TRY(tes_model_flags_apply(diag, &proof.model, flags.inputs, &proof.options,
                                &request.input_paths));
  TES_TRY(tes_proof_flags_apply(diag, &proof));
  request.source = flags.source;
  request.options = proof.options;
  candidates_t all = {0};
  tes_status_t status = try_all(diag, &request, has_card, sweeps, &all);
  if (status == TES_OK) status = conclude(diag, &request, record, all);
  for (size_t i = 0; i < all.count; i++) json_decref(all.items[i].cost);
  return status;
}
