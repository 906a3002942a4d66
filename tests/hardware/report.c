#include "tests/hardware/report.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/file.h"

static const char* const outcomes[] = {"not run", "ok", "FAILED", "TIMED OUT"};
static const char* const rivals[] = {NULL, "cuBLAS", "cuDNN"};

static double teraflops(const case_t* c, double seconds) { return 1e-12 * c->flop / seconds; }

void report_print(const result_t* result) {
  const timing_t* timing = &result->timing;
  printf("%s %s", outcomes[result->outcome], result->c->name);
  if (timing->ours > 0) printf(": %.1f TFLOP/s", teraflops(result->c, timing->ours));
  if (timing->ours > 0 && timing->rival > 0) {
    printf(", %s %.1f, %.0f%%", rivals[result->c->rival], teraflops(result->c, timing->rival),
           100 * timing->rival / timing->ours);
  }
  printf("\n%s", result->message);
  fflush(stdout);
}

static json_t* positive(double value) { return value > 0 ? json_real(value) : NULL; }

// Our speed over the rival's; 0 unless both were timed.
static double ratio(const result_t* result) {
  return result->timing.ours > 0 ? result->timing.rival / result->timing.ours : 0;
}

static json_t* describe_case(const result_t* result) {
  static const char* const names[] = {"not_run", "passed", "failed", "timed_out"};
  const case_t* c = result->c;
  double seconds = result->timing.ours;
  const char* kind = c->reference ? "check" : "calibration";
  return json_pack("{ss ss ss so* ss* ss* so* so* so* so* so*}", "name", c->name, "kind",
                   c->problem ? "timing" : kind, "result", names[result->outcome], "tiles",
                   c->tiles ? json_integer(c->tiles) : NULL, "problem", c->problem, "schedule",
                   c->schedule, "seconds", positive(seconds), "tflops",
                   seconds > 0 ? json_real(teraflops(c, seconds)) : NULL, "rival_seconds",
                   positive(result->timing.rival), "ratio", positive(ratio(result)), "message",
                   *result->message ? json_string(result->message) : NULL);
}

// Keeps the problem's best schedule.
static void add_target(json_t* targets, const result_t* result) {
  const case_t* c = result->c;
  if (result->outcome != PASSED || c->rival == RIVAL_NONE) return;
  const json_t* best = json_object_get(json_object_get(targets, c->problem), "ratio");
  if (ratio(result) <= json_real_value(best)) return;
  json_object_set_new(
      targets, c->problem,
      json_pack("{ss ss sf sf sb}", "rival", rivals[c->rival], "schedule", c->schedule, "ratio",
                ratio(result), "target", c->target, "is_met", ratio(result) >= c->target));
}

tes_status_t report_write(tes_diag_t* diag, const report_t* report, const char* path) {
  json_t* cases = json_array();
  json_t* targets = json_object();
  for (const result_t* r = report->results; r < report->results + report->count; r++) {
    json_array_append_new(cases, describe_case(r));
    if (!report->is_emulator) add_target(targets, r);
  }
  json_auto_t* all =
      json_pack("{ss sb si si so so}", "device", report->device, "is_emulator", report->is_emulator,
                "multiprocessors", report->multiprocessors, "driver_version",
                report->driver_version, "targets", targets, "cases", cases);
  char* text = json_dumps(all, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
  tes_status_t status = tes_file_write(diag, path, text, strlen(text));
  free(text);
  return status;
}
