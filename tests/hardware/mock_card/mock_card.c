// A libcuda.so.1 that is the emulator under a card's name, for testing what refuses the emulator:
// the timing of `tessera tune`, and the bundle's handling of a card that misbehaves.
//
//   MOCK_CARD_IDLES=1            a launch does nothing
//   MOCK_CARD_HANGS_IN=TEXT      a launch of an entry with that in its name never ends
//   MOCK_CARD_BLOCK_NANOSECONDS  a launch takes so long for each of its blocks, and does nothing

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "src/emulator/driver.h"

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): the driver's calls have no
// context.
static void* hanging_function;

static int name_device(char* out_name, int size, int device) {
  (void)device;
  snprintf(out_name, (size_t)size, "Mock H100");
  return 0;
}

static int find_function(void** out_function, void* module, const char* name) {
  int result = tes_emu_driver()->module_function(out_function, module, name);
  const char* text = getenv("MOCK_CARD_HANGS_IN");
  if (text && strstr(name, text)) hanging_function = *out_function;
  return result;
}

static int start(const tessera_cu_launch_t* config, void* function, void** params, void** extra) {
  while (function == hanging_function) pause();
  const char* each = getenv("MOCK_CARD_BLOCK_NANOSECONDS");
  if (each) return nanosleep(&(struct timespec){0, config->grid[0] * strtol(each, NULL, 10)}, NULL);
  return getenv("MOCK_CARD_IDLES") ? 0 : tes_emu_driver()->launch(config, function, params, extra);
}

static tessera_driver_t mock(void) {
  tessera_driver_t driver = *tes_emu_driver();
  driver.device_name = name_device;
  driver.module_function = find_function;
  driver.launch = start;
  return driver;
}

// Each symbol is resolved, when it is looked up, to the table's function.
#define EXPORT(member, symbol, parameters)                                          \
  static __typeof__(mock().member) resolve_##member(void) { return mock().member; } \
  int symbol parameters __attribute__((ifunc("resolve_" #member)));
TESSERA_CU_FUNCTIONS(EXPORT)
