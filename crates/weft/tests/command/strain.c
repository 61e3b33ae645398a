/* A library to preload, which makes the system seem other than it is. If the working directory has
 * a file `cgroup` or `mountinfo`, it stands for the process's own; if it has `full`, so is the disk. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

int open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (strcmp(path, "/proc/self/cgroup") == 0 || strcmp(path, "/proc/self/mountinfo") == 0) {
        const char *name = strrchr(path, '/') + 1;
        path = access(name, F_OK) == 0 ? name : path;
    }
    int file = openat(AT_FDCWD, path, flags, mode);
    if (file >= 0 && flags & O_CREAT && strstr(path, "/kernels/") && access("full", F_OK) == 0) {
        close(file);
        return openat(AT_FDCWD, "/dev/full", O_WRONLY | O_CLOEXEC);
    }
    return file;
}
