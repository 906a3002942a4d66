// The build writes json_rows.inc from chips.bzl, in the order of the table.

#include "src/target/json_row.h"

static const char* const rows[] = {
#include "src/target/json_rows.inc"
};

const char* tes_chip_json_row(const tes_chip_t* chip) { return rows[chip - tes_chip_at(0)]; }
