// Why a kernel cannot be checked, taken from the messages of the stage that refused it.

#include "src/pallas/pallas.h"

tes_refusal_t tes_refusal_since(const tes_diag_t* diag, size_t first, const tes_kernel_t* kernel) {
  tes_refusal_t refusal = {kernel, kernel->loc, "the kernel is not modelled"};
  for (size_t i = first; i < diag->messages.count; i++) {
    const tes_message_t* message = &diag->messages.items[i];
    if (message->severity != TES_SEVERITY_ERROR) continue;
    refusal.text = message->text;
    if (message->loc.line > 0 || kernel->loc.line == 0) refusal.loc = message->loc;
    break;
  }
  return refusal;
}
