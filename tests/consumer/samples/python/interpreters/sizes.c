// An extension module, written to Python's stable ABI because the pinned Python has no headers.

typedef struct {
  long references;
  void* rest_of_base[4];
  const char* name;
  const char* doc;
  long state_bytes;
  void* methods_and_hooks[5];
} module_definition_t;

void* PyModule_Create2(module_definition_t* definition, int abi_version);
int PyModule_AddIntConstant(void* module, const char* name, long value);

void* PyInit_sizes(void) {
  static module_definition_t definition = {.references = 1, .name = "sizes", .state_bytes = -1};
  void* module = PyModule_Create2(&definition, 3);
  if (module) PyModule_AddIntConstant(module, "ROWS", 24);
  return module;
}
