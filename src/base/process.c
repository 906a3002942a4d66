// A child leads its own process group, so that it can be ended together with its descendants.
//
// While it runs, the signals that end a program are held back and watched. If one comes, the group
// is killed and the run fails, which lets the caller clean up; see tes_process_hold_interrupts.

#include "src/base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/file.h"

static sigset_t interrupts(void) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < TES_COUNT(numbers); i++) {
    struct sigaction action;
    sigaction(numbers[i], NULL, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&set, numbers[i]);
  }
  return set;
}

sigset_t tes_process_hold_interrupts(void) {
  sigset_t set = interrupts();
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &set, &before);
  return before;
}

void tes_process_release_interrupts(const sigset_t* before) {
  pthread_sigmask(SIG_SETMASK, before, NULL);
}

static bool is_executable(const char* path) {
  struct stat info;
  return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

const char* tes_process_find(tes_arena_t* arena, const char* name) {
  const char* list = getenv("PATH");
  while (list && *list) {
    size_t length = strcspn(list, ":");
    const char* path = tes_path_join(arena, tes_arena_copy(arena, list, length), name);
    if (is_executable(path)) return path;
    list += length + (list[length] == ':');
  }
  return NULL;
}

static bool is_overridden(const char* variable, const char* const* additions) {
  for (; additions && *additions; additions++) {
    if (strncmp(variable, *additions, strcspn(*additions, "=") + 1) == 0) return true;
  }
  return false;
}

static char* const* child_environment(tes_arena_t* arena, const char* const* additions) {
  TES_VEC(const char*) variables = {0};
  for (char** variable = environ; *variable; variable++) {
    if (!is_overridden(*variable, additions)) TES_PUSH(arena, &variables, *variable);
  }
  for (; additions && *additions; additions++) TES_PUSH(arena, &variables, *additions);
  TES_PUSH(arena, &variables, NULL);
  return (char* const*)variables.items;
}

typedef struct {
  const tes_command_t* command;
  const char* path;
  char* const* environment;
  int output;
  int socket;  // or -1
} start_t;

// Runs in the parent's memory, so it only makes system calls. If it gets no further, `failure`
// receives errno.
static _Noreturn void become(const start_t* start, int failure) {
  const tes_command_t* command = start->command;
  sigset_t none;
  sigemptyset(&none);
  struct rlimit limit = {(rlim_t)command->memory_limit, (rlim_t)command->memory_limit};
  int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
      sigprocmask(SIG_SETMASK, &none, NULL) == 0 && nothing >= 0 &&
      dup2(nothing, STDIN_FILENO) >= 0 && dup2(start->output, STDOUT_FILENO) >= 0 &&
      dup2(start->output, STDERR_FILENO) >= 0 &&
      (start->socket < 0 || (dup2(start->socket, 3) >= 0 && fcntl(3, F_SETFD, 0) == 0)) &&
      (!command->directory || chdir(command->directory) == 0)) {
    if (command->memory_limit) setrlimit(RLIMIT_AS, &limit);  // a lower hard limit also serves
    execve(start->path, (char* const*)command->argv, start->environment);
  }
  int cause = errno;
  _exit(write(failure, &cause, sizeof cause) < 0 ? 126 : 127);
}

// posix_spawn cannot set a limit or a signal for the parent's death, and after fork each page of a
// large parent would fault once more.
static pid_t spawn(const start_t* start, int failure) {
  pid_t child = vfork();                   // NOLINT(*-unsafe-functions,*.vfork)
  if (child == 0) become(start, failure);  // NOLINT(*.Vfork)
  return child;
}

static int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static tes_status_t cannot_run(tes_diag_t* diag, const tes_command_t* command, int cause) {
  return tes_error(diag, TES_NOWHERE, "cannot run %s: %s", command->argv[0], strerror(cause));
}

static tes_status_t start_child(tes_diag_t* diag, const tes_command_t* command, int output,
                                int socket, pid_t* out_child) {
  const char* name = command->argv[0];
  const char* path = strchr(name, '/') ? name : tes_process_find(diag->arena, name);
  if (!path) return tes_error(diag, TES_NOWHERE, "cannot run %s: it is not on PATH", name);
  start_t start = {command, tes_path_absolute(diag->arena, path),
                   child_environment(diag->arena, command->environment), output, socket};
  int failure[2];
  if (pipe2(failure, O_CLOEXEC) != 0) return cannot_run(diag, command, errno);
  pid_t child = *out_child = spawn(&start, failure[1]);
  int cause = child < 0 ? errno : 0;
  close(failure[1]);
  if (child > 0 && read(failure[0], &cause, sizeof cause) > 0) wait_for(child);
  close(failure[0]);
  return cause ? cannot_run(diag, command, cause) : TES_OK;
}

static void report_lines(const tes_command_t* command, tes_text_t* output, size_t* reported) {
  char* end = NULL;
  while ((end = memchr(output->data + *reported, '\n', output->size - *reported))) {
    *end = '\0';
    command->on_line(command->context, output->data + *reported);
    *end = '\n';
    *reported = (size_t)(end + 1 - output->data);
  }
}

// Reads until the pipe closes. False if an interrupt comes first; it is left pending.
static bool collect_output(const tes_command_t* command, int pipe_end, tes_text_t* output) {
  sigset_t set = interrupts();
  struct pollfd watched[] = {{.fd = pipe_end, .events = POLLIN},
                             {.fd = signalfd(-1, &set, SFD_CLOEXEC), .events = POLLIN}};
  size_t reported = 0;
  for (;;) {
    if (poll(watched, TES_COUNT(watched), -1) < 0 && errno == EINTR) continue;
    if (watched[1].revents) break;
    char chunk[16384];
    ssize_t count = read(pipe_end, chunk, sizeof chunk);
    if (count <= 0) break;
    tes_text_append(output, chunk, (size_t)count);
    if (command->on_line) report_lines(command, output, &reported);
  }
  if (watched[1].fd >= 0) close(watched[1].fd);
  return !watched[1].revents;
}

static bool has_reached_size_limit(const char* directory) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return false;
  DIR* listing = opendir(directory);
  if (!listing) return false;
  bool is_reached = false;
  for (const struct dirent* entry; !is_reached && (entry = readdir(listing));) {
    struct stat info;
    is_reached = fstatat(dirfd(listing), entry->d_name, &info, 0) == 0 && S_ISREG(info.st_mode) &&
                 (rlim_t)info.st_size >= limit.rlim_cur;
  }
  closedir(listing);
  return is_reached;
}

// The errno of an attempt to take `size` more bytes in `directory`, or 0.
static int try_writing(tes_arena_t* arena, const char* directory, int64_t size) {
  char* path = tes_format(arena, "%s/probe.XXXXXX", directory);
  int file = mkostemp(path, O_CLOEXEC);
  if (file < 0) return errno;
  int cause = posix_fallocate(file, 0, size);
  close(file);
  unlink(path);
  return cause;
}

// SPIN and pan do not check their writes, and exit with 0 over a file that is cut short. A compiler
// does check, but removes what it wrote, so there only its words tell.
static tes_status_t check_writes(tes_diag_t* diag, const tes_command_t* command,
                                 const tes_process_result_t* result) {
  static const int causes[] = {ENOSPC, EDQUOT, EFBIG, EROFS, EIO};
  int cause = has_reached_size_limit(command->directory)
                  ? EFBIG
                  : try_writing(diag->arena, command->directory, command->scratch_bytes + 1);
  for (size_t i = 0; i < TES_COUNT(causes) && !cause && result->exit_status != 0; i++) {
    if (strstr(result->output, strerror(causes[i]))) cause = causes[i];
  }
  if (!cause) return TES_OK;
  return tes_error(diag, TES_IN_FILE(command->directory), "%s cannot write here: %s",
                   tes_path_base(command->argv[0]), strerror(cause));
}

tes_status_t tes_process_run(tes_diag_t* diag, const tes_command_t* command,
                             tes_process_result_t* out_result) {
  int output[2];
  if (pipe2(output, O_CLOEXEC) != 0) return cannot_run(diag, command, errno);
  sigset_t before = tes_process_hold_interrupts();
  pid_t child = 0;
  tes_status_t status = start_child(diag, command, output[1], -1, &child);
  close(output[1]);
  if (status == TES_OK) {
    tes_text_t text = {.arena = diag->arena};
    if (!collect_output(command, output[0], &text)) {
      kill(-child, SIGKILL);
      status = cannot_run(diag, command, EINTR);
    }
    *out_result = (tes_process_result_t){wait_for(child), tes_text_string(&text)};
    if (status == TES_OK && command->directory) status = check_writes(diag, command, out_result);
  }
  close(output[0]);
  tes_process_release_interrupts(&before);
  return status;
}

tes_status_t tes_server_start(tes_diag_t* diag, const tes_command_t* command,
                              tes_server_t* out_server) {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
    return cannot_run(diag, command, errno);
  }
  *out_server = (tes_server_t){.socket = sockets[0], .log = memfd_create("log", MFD_CLOEXEC)};
  tes_status_t status = start_child(diag, command, out_server->log, sockets[1], &out_server->id);
  close(sockets[1]);
  if (status != TES_OK) close(out_server->socket), close(out_server->log);
  return status;
}

bool tes_server_send(const tes_server_t* server, const void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = send(server->socket, (const char*)data + done, size - done, MSG_NOSIGNAL);
    if (count <= 0) return false;
    done += (size_t)count;
  }
  return true;
}

bool tes_server_receive(const tes_server_t* server, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = recv(server->socket, (char*)data + done, size - done, 0);
    if (count <= 0) return false;
    done += (size_t)count;
  }
  return true;
}

const char* tes_server_stop(tes_arena_t* arena, const tes_server_t* server) {
  kill(-server->id, SIGKILL);
  wait_for(server->id);
  char printed[16384];
  ssize_t size = pread(server->log, printed, sizeof printed, 0);
  close(server->socket), close(server->log);
  return tes_arena_copy(arena, printed, (size_t)TES_MAX(size, 0));
}
