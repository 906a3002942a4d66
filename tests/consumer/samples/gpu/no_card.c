// Links a kernel as a deployed program does. With no card, loading it says so.

#include <stdio.h>

#include "add.h"

int main(void) {
  tessera_module_t* module;
  tessera_error_t error;
  if (add_load(&module, &error) != TESSERA_NO_DRIVER) return 1;
  puts(error.message);
  return add_kernel()->buffer_count == 3 ? 0 : 1;
}
