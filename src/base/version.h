// Tessera's version; MODULE.bazel states the same.

#ifndef TESSERA_BASE_VERSION_H_
#define TESSERA_BASE_VERSION_H_

#define TES_VERSION "0.1.0"

#endif  // TESSERA_BASE_VERSION_H_
