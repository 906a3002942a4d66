// One program to copy to a machine with an H100. It checks every example and every form of wgmma
// against plain loops, compares the card with the emulator, and times the schedules beside cuBLAS
// and cuDNN. docs/emulator.md is its manual.
//
// A worker process runs case after case, each under an alarm. A kernel that hangs or faults spoils
// the CUDA context, so that ends the worker, and another goes on from the next case.

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/emulator/driver.h"
#include "tests/hardware/report.h"

static const char usage[] =
    "usage: hopper_bundle [FLAGS]\n"
    "  --out FILE        where the results go; hopper_bundle.json by default\n"
    "  --timeout SECONDS for each kernel; 60 by default\n"
    "  --only TEXT       run only the cases that have this in their names\n"
    "  --check-only      leave out the timing, and so the need for cuBLAS and PyTorch\n"
    "  --python PROGRAM  the Python that has PyTorch; python3 by default\n"
    "  --allow-emulator  accept the emulator's libcuda.so.1 in place of a card\n";

typedef struct {
  const char* out;
  const char* only;
  const char* python;
  unsigned timeout;
  bool checks_only;
  bool allows_emulator;
} options_t;

static bool parse(int argc, char** argv, options_t* options) {
  static const struct option flags[] = {{"out", required_argument, NULL, 'o'},
                                        {"timeout", required_argument, NULL, 't'},
                                        {"only", required_argument, NULL, 'n'},
                                        {"check-only", no_argument, NULL, 'c'},
                                        {"python", required_argument, NULL, 'p'},
                                        {"allow-emulator", no_argument, NULL, 'e'},
                                        {0}};
  for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
    if (flag == '?') return false;
    if (flag == 'o') options->out = optarg;
    if (flag == 't') options->timeout = (unsigned)strtoul(optarg, NULL, 10);
    if (flag == 'n') options->only = optarg;
    if (flag == 'p') options->python = optarg;
    options->checks_only |= flag == 'c';
    options->allows_emulator |= flag == 'e';
  }
  return optind == argc && options->timeout > 0;
}

// Fills `results`, unless that is NULL, and counts them.
static int select_cases(const options_t* options, result_t* results) {
  const case_t* const tables[] = {checked_cases, calibration_cases, timed_cases};
  int count = 0;
  for (size_t i = 0; i < TES_COUNT(tables) - options->checks_only; i++) {
    for (const case_t* c = tables[i]; c->name; c++) {
      if (!strstr(c->name, options->only)) continue;
      if (results) results[count] = (result_t){.c = c, .timing = {.python = options->python}};
      count++;
    }
  }
  return count;
}

// Loading a kernel checks the card. Its module is never unloaded, and so keeps the context alive.
static bool open_device(const options_t* options, report_t* report, tessera_driver_t* cu) {
  tessera_module_t* module = NULL;
  tessera_error_t error = {"libcuda.so.1 is the emulator"};
  if (tessera_driver_open(NULL, cu, &error) ||
      (!options->allows_emulator && tes_emu_is_emulator(cu)) ||
      tessera_load(checked_cases[0].kernel(), cu, &module, &error)) {
    fprintf(stderr, "error: this needs an H100 or H200: %s\n", error.message);
    return false;
  }
  report->is_emulator = tes_emu_is_emulator(cu);
  cu->device_attribute(&report->multiprocessors, TESSERA_CU_DEVICE_MULTIPROCESSORS, 0);
  cu->driver_version(&report->driver_version);
  cu->device_name(report->device, sizeof report->device, 0);
  return true;
}

// The file is kept up to date, in case the whole run is cut short.
static bool conclude(const options_t* options, report_t* report, outcome_t outcome,
                     const char* message) {
  result_t* result = &report->results[report->next++];
  result->outcome = outcome;
  snprintf(result->message, sizeof result->message, "%s", message);
  report_print(result);
  tes_diag_t diag = {.arena = tes_arena_create()};
  bool is_written = report_write(&diag, report, options->out) == TES_OK;
  fputs(tes_diag_render(&diag), stderr);
  tes_arena_destroy(diag.arena);
  return is_written;
}

// Starting PyTorch takes long, so a problem's schedules share one timing of cuDNN.
static void reuse_rival(result_t* result, const result_t* before) {
  if (result->c->rival == RIVAL_CUDNN && before->c->rival == RIVAL_CUDNN &&
      tes_streq(result->c->problem, before->c->problem)) {
    result->timing.rival = before->timing.rival;
  }
}

// Gives TES_INVALID if the run cannot go on.
static tes_status_t work(const options_t* options, report_t* report) {
  tessera_driver_t cu;
  alarm(options->timeout);
  if (!open_device(options, report, &cu)) return TES_INVALID;
  for (bool passed = true; passed && report->next < report->count;) {
    result_t* result = &report->results[report->next];
    if (report->next > 0) reuse_rival(result, result - 1);
    tes_diag_t diag = {.arena = tes_arena_create()};
    alarm(options->timeout);
    passed = trial_run(&diag, &cu, result->c, result->c->problem ? time_case : check_case,
                       &result->timing) == TES_OK;
    alarm(0);
    if (!conclude(options, report, passed ? PASSED : FAILED, tes_diag_render(&diag))) {
      return TES_INVALID;
    }
    tes_arena_destroy(diag.arena);
  }
  return TES_OK;
}

static tes_status_t supervise(const options_t* options, report_t* report) {
  while (report->next < report->count) {
    pid_t worker = fork();
    if (worker == 0) _exit((int)work(options, report));
    int status = 0;
    if (worker < 0 || waitpid(worker, &status, 0) < 0) {
      perror("error: cannot run a worker");
      return TES_INVALID;
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) != TES_OK) return TES_INVALID;
    if (WIFEXITED(status) || report->next == report->count) continue;
    char message[128];
    snprintf(message, sizeof message, "its process ended: %s\n", strsignal(WTERMSIG(status)));
    if (!conclude(options, report, WTERMSIG(status) == SIGALRM ? TIMED_OUT : FAILED, message)) {
      return TES_INVALID;
    }
  }
  return TES_OK;
}

int main(int argc, char** argv) {
  options_t options = {.out = "hopper_bundle.json", .only = "", .python = "python3", .timeout = 60};
  int count = parse(argc, argv, &options) ? select_cases(&options, NULL) : 0;
  if (count == 0) {
    fputs(usage, stderr);
    return TES_INVALID;
  }
  report_t* report = mmap(NULL, sizeof *report + ((size_t)count * sizeof(result_t)),
                          PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (report == MAP_FAILED) abort();
  report->count = select_cases(&options, report->results);
  if (supervise(&options, report) != TES_OK) return TES_INVALID;
  int passed = 0;
  for (int i = 0; i < count; i++) passed += report->results[i].outcome == PASSED;
  printf("%s: %d passed, %d failed; see %s\n", report->device, passed, count - passed, options.out);
  return passed == count ? TES_OK : TES_FINDING;
}
