// The build writes chips.inc from chips.bzl.

#include "src/target/chip.h"

#include <string.h>

static const tes_chip_t chips[] = {
#include "src/target/chips.inc"
};

size_t tes_chip_count(void) { return sizeof chips / sizeof chips[0]; }

const tes_chip_t* tes_chip_at(size_t index) { return &chips[index]; }

const tes_chip_t* tes_chip_find(const char* name) {
  for (size_t i = 0; i < tes_chip_count(); i++) {
    if (strcmp(chips[i].name, name) == 0) return &chips[i];
  }
  return NULL;
}
