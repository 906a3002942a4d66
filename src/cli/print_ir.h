// --print-ir-after, which writes the IR to stderr between passes, and $TESSERA_VERIFY_IR, which has
// it validated there. docs/ir.md describes both.

#ifndef TESSERA_CLI_PRINT_IR_H_
#define TESSERA_CLI_PRINT_IR_H_

#include <stdbool.h>

#include "src/base/words.h"
#include "src/cli/flags.h"
#include "src/ir/passes.h"

// Whether the command of this name takes the flag.
bool tes_print_ir_is_offered(const char* command);

// The flag, which appends its values to `requests`.
tes_flag_t tes_print_ir_flag(tes_words_t* requests);

// Makes, in the diagnostics' arena, the watch for what was asked of `command`. There is always one,
// which may do nothing. Refuses a request that names none of `passes`, those of `chip`.
tes_status_t tes_print_ir_watch(tes_diag_t* diag, const char* command, tes_words_t requests,
                                const tes_chip_t* chip, tes_passes_t passes,
                                tes_watch_t** out_watch);

#endif  // TESSERA_CLI_PRINT_IR_H_
