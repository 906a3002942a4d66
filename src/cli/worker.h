// The command line's host callback: one JAX process, which computes a program's host ops and
// follows poison through them. It starts at the first request, so a program that makes none needs
// no Python, and stays for the later ones. Each request's arrays are copied to it over a socket.
//
// A caller that has JAX loaded may be that process: it passes a socket, and gives the number of its
// descriptor in $TESSERA_WORKER_SOCKET.

#ifndef TESSERA_CLI_WORKER_H_
#define TESSERA_CLI_WORKER_H_

#include "src/base/process.h"
#include "src/driver/host.h"

// Start one zeroed. It serves one program: JAX gets as many devices as the first request names.
typedef struct {
  bool running;
  bool is_caller;  // then only the server's socket is set
  tes_server_t server;
} tes_worker_t;

// The callback is good until the worker is stopped.
tes_host_callback_t tes_worker_callback(tes_worker_t* worker);

// Ends the process, if there is one.
void tes_worker_stop(tes_worker_t* worker);

#endif  // TESSERA_CLI_WORKER_H_
