// Preloaded into a confined server, to tell the guard which path the kernel has refused.
//
// Landlock tells nobody, and to stop the server at each open would be tracing. This runs only after a call has
// failed, and enforces nothing: a program that goes round it is refused all the same.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

// The C library's headers are left out, since they rename and wrap the functions that are defined here.
long syscall(long number, ...);

// A mode of faccessat that no program uses, and that the seccomp filter hands to the guard. See filter.rs.
enum { READ = 0x7c04, WRITE = 0x7c02, RUN = 0x7c01, MAKE_FOLDER = WRITE | RUN };

static void tell(int folder, const char *path, int mode) {
    int error = errno;
    syscall(SYS_faccessat, folder, path, mode);
    errno = error;
}

static int mode_of_flags(int flags) { return flags & (O_ACCMODE | O_CREAT | O_TRUNC) ? WRITE : READ; }

static int mode_of_text(const char *text) {
    return text[0] != 'r' || text[1] == '+' || (text[1] && text[2] == '+') ? WRITE : READ;
}

// The rest of a function that calls the one which it hides, and then does `report` if that was `refused`.
#define FORWARD(type, name, arguments, refused, report)      \
    static __typeof__(name) *next;                           \
    if (!next) next = dlsym(RTLD_NEXT, #name);               \
    type result = next arguments;                            \
    if (refused) report;                                     \
    return result;

#define WRAP(name, parameters, arguments, report) \
    int name parameters { FORWARD(int, name, arguments, result < 0 && errno == EACCES, report) }

#define WRAP_POINTER(name, parameters, arguments, report) \
    void *name parameters { FORWARD(void *, name, arguments, !result && errno == EACCES, report) }

// The mode is passed on whether or not the flags call for one.
#define WRAP_OPEN(name, parameters, arguments, folder)                                                       \
    int name parameters {                                                                                    \
        va_list rest;                                                                                        \
        va_start(rest, flags);                                                                               \
        unsigned mode = va_arg(rest, unsigned);                                                              \
        va_end(rest);                                                                                        \
        FORWARD(int, name, arguments, result < 0 && errno == EACCES, tell(folder, path, mode_of_flags(flags))) \
    }

#define WRAP_SPAWN(name)                                                                               \
    int name(void *id, const char *path, void *actions, void *attributes, void *words, void *variables) { \
        FORWARD(int, name, (id, path, actions, attributes, words, variables), result == EACCES, HERE(RUN)) \
    }

#define HERE(mode) tell(AT_FDCWD, path, mode)

WRAP_OPEN(open, (const char *path, int flags, ...), (path, flags, mode), AT_FDCWD)
WRAP_OPEN(open64, (const char *path, int flags, ...), (path, flags, mode), AT_FDCWD)
WRAP_OPEN(openat, (int at, const char *path, int flags, ...), (at, path, flags, mode), at)
WRAP_OPEN(openat64, (int at, const char *path, int flags, ...), (at, path, flags, mode), at)
WRAP(__open_2, (const char *path, int flags), (path, flags), HERE(mode_of_flags(flags)))
WRAP(__open64_2, (const char *path, int flags), (path, flags), HERE(mode_of_flags(flags)))
WRAP_POINTER(fopen, (const char *path, const char *how), (path, how), HERE(mode_of_text(how)))
WRAP_POINTER(fopen64, (const char *path, const char *how), (path, how), HERE(mode_of_text(how)))
WRAP_POINTER(opendir, (const char *path), (path), HERE(READ))
WRAP(scandir, (const char *path, void *list, void *keep, void *order), (path, list, keep, order), HERE(READ))
WRAP(scandir64, (const char *path, void *list, void *keep, void *order), (path, list, keep, order), HERE(READ))

WRAP_POINTER(mkdtemp, (char *path), (path), HERE(WRITE))
WRAP(mkdir, (const char *path, unsigned mode), (path, mode), HERE(MAKE_FOLDER))
WRAP(mkdirat, (int at, const char *path, unsigned mode), (at, path, mode), tell(at, path, MAKE_FOLDER))
WRAP(rmdir, (const char *path), (path), HERE(WRITE))
WRAP(unlink, (const char *path), (path), HERE(WRITE))
WRAP(unlinkat, (int at, const char *path, int flags), (at, path, flags), tell(at, path, WRITE))
WRAP(symlink, (const char *target, const char *path), (target, path), HERE(WRITE))
WRAP(rename, (const char *from, const char *path), (from, path), (tell(AT_FDCWD, from, WRITE), HERE(WRITE)))

WRAP(execv, (const char *path, char *const *words), (path, words), HERE(RUN))
WRAP(execve, (const char *path, char *const *words, char *const *variables), (path, words, variables), HERE(RUN))
WRAP(execvp, (const char *path, char *const *words), (path, words), HERE(RUN))
WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)
