/* A disk with faults, for LD_PRELOAD. A file in the folder $DISK_FAULTS turns each one on.
 *
 * hang            Writes to the AOF's increments wait until it is removed. They create `hanging`.
 * fail-sync       The next sync of an increment removes it and fails, as Linux reports a failure once.
 * no-folder-sync  Folders cannot be synced.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *switch_path(const char *name) {
    static __thread char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("DISK_FAULTS"), name);
    return path;
}

static int is_on(const char *name) { return access(switch_path(name), F_OK) == 0; }

static int names_increment(int descriptor) {
    char entry[64], target[4096];
    snprintf(entry, sizeof entry, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(entry, target, sizeof target);
    return length > 0 && memmem(target, length, ".incr.aof", 9) != NULL;
}

ssize_t write(int descriptor, const void *data, size_t size) {
    while (is_on("hang") && names_increment(descriptor)) {
        close(creat(switch_path("hanging"), 0600));
        usleep(5000);
    }
    return syscall(SYS_write, descriptor, data, size);
}

static int checked_sync(long number, int descriptor) {
    struct stat about;
    if (is_on("no-folder-sync") && fstat(descriptor, &about) == 0 && S_ISDIR(about.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    if (names_increment(descriptor) && unlink(switch_path("fail-sync")) == 0) {
        errno = EIO;
        return -1;
    }
    return syscall(number, descriptor);
}

int fsync(int descriptor) { return checked_sync(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return checked_sync(SYS_fdatasync, descriptor); }
