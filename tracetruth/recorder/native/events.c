/* Each thread's file of records. One window of it is mapped at a time, so memory is bounded and a kill loses nothing. */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define WINDOW_RECORDS 8192 /* a whole number of pages, for pages of up to 64 kB */
#define WINDOW_BYTES (WINDOW_RECORDS * sizeof(struct record))
#define NOTE_BYTES (sizeof(struct record) - offsetof(struct record, a))
#define MOST_THREADS 65536
/* The CPU clock costs a system call. Within this time of a reading, the thread is taken to have kept its core. */
#define CPU_READING_LASTS_NS 100000

const char *folder;
static char host[256];
static struct moment loaded;
static int64_t records_left;
static bool is_off;
static pthread_key_t thread_key;
static __thread struct thread *self __attribute__((tls_model("initial-exec")));

int64_t clock_ns(int clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

void *checked(void *memory) {
    if (memory) return memory;
    fputs("tracetruth: out of memory while recording\n", stderr);
    abort();
}

void stamp(struct thread *t) {
    t->now.wall_ns = clock_ns(CLOCK_MONOTONIC);
    if (t->now.wall_ns - t->last_reading.wall_ns >= CPU_READING_LASTS_NS)
        t->last_reading = (struct moment){t->now.wall_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID)};
    t->now.cpu_ns = t->last_reading.cpu_ns + t->now.wall_ns - t->last_reading.wall_ns;
}

/* Returns 0, an errno, or -1 at the limit on records. */
static int map_window(struct thread *t) {
    if (__atomic_fetch_sub(&records_left, WINDOW_RECORDS, __ATOMIC_RELAXED) <= 0 && t->windows) return -1;
    off_t start = t->windows * WINDOW_BYTES;
    struct rlimit largest;
    if (!getrlimit(RLIMIT_FSIZE, &largest) && start + WINDOW_BYTES > largest.rlim_cur) return EFBIG;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-%d-%lld.%d.events", folder, host, getpid(), (long long)loaded.wall_ns, t->number);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return errno;
    /* With the space reserved, a full disk is an error here and not a SIGBUS later. */
    int error = posix_fallocate(file, start, WINDOW_BYTES);
    /* Pages that are written and mapped all at once cost a third of what they would fault by fault. */
    static char zeros[WINDOW_BYTES];
    if (!error && pwrite(file, zeros, WINDOW_BYTES, start) < 0) error = errno;
    void *window = error ? MAP_FAILED : mmap(NULL, WINDOW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
    if (!error && window == MAP_FAILED) error = errno;
    /* NFS sends a file's pages when it is closed. One descriptor stays open, so that even a kill closes it. */
    if (!error && !t->window) t->held_file = file;
    else close(file);
    if (error) return error;
#ifdef MADV_POPULATE_WRITE
    madvise(window, WINDOW_BYTES, MADV_POPULATE_WRITE);
#endif
    if (t->window) munmap(t->window, WINDOW_BYTES);
    t->window = t->next = window;
    t->end = t->window + WINDOW_RECORDS - 1; /* the last place is kept for STOPPED */
    t->after_idle_poll = NULL;
    t->windows++;
    return 0;
}

static bool make_room(struct thread *t) {
    if (t->stopped) return false;
    int programs_errno = errno, error = map_window(t);
    if (error && t->window) *t->end = (struct record){t->now.wall_ns, STOPPED, .a = error};
    else if (error) fprintf(stderr, "tracetruth: cannot record into %s: %s\n", folder, strerror(error));
    t->stopped = error;
    errno = programs_errno;
    return !error;
}

static void put(struct thread *t, struct record record) {
    if (t->next == t->end && !make_room(t)) return;
    int64_t time_ns = record.time_ns;
    record.time_ns = 0;
    *t->next = record;
    /* A place without a time is empty, so a kill leaves no half record. */
    __atomic_store_n(&t->next++->time_ns, time_ns, __ATOMIC_RELEASE);
}

void emit(struct thread *t, enum kind kind, int32_t ref, int32_t a, int32_t b, int64_t c, int64_t d) {
    put(t, (struct record){t->now.wall_ns, kind, ref, a, b, c, d});
}

void bracket(struct thread *t, enum kind kind, const struct site *site, struct moment when) {
    put(t, (struct record){when.wall_ns, kind, site->id, .d = when.cpu_ns});
}

/* Definitions travel among the events, as lines of text with tabs between their fields. */
void note(struct thread *t, const char *format, ...) {
    char *text;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    if (length < 0) checked(NULL);
    for (int done = 0; done < length; done += NOTE_BYTES) {
        struct record record = {t->now.wall_ns, NOTE};
        memcpy((char *)&record + offsetof(struct record, a), text + done, strnlen(text + done, NOTE_BYTES));
        put(t, record);
    }
    free(text);
}

void share_limit(int ranks) { records_left /= ranks; }

static void release_thread(void *thread) {
    struct thread *t = thread;
    if (t->window && !is_off) {
        munmap(t->window, WINDOW_BYTES);
        close(t->held_file);
    }
    t->window = t->next = t->end = t->after_idle_poll = NULL;
    t->stopped = true;
}

/* A forked child shares its parent's windows, and must not write to them. */
static void switch_off(void) { is_off = true; }

static void start_process(void) {
    const char *where = getenv("TRACETRUTH_RECORD_INTO"), *most = getenv("TRACETRUTH_RECORD_AT_MOST");
    is_off = !where || !most;
    if (is_off) return;
    folder = checked(strdup(where));
    records_left = atoll(most);
    loaded = (struct moment){clock_ns(CLOCK_MONOTONIC), clock_ns(CLOCK_THREAD_CPUTIME_ID)};
    gethostname(host, sizeof host - 1);
    pthread_key_create(&thread_key, release_thread);
    pthread_atfork(NULL, NULL, switch_off);
}

/* Launchers and shells load the library too. A process leaves no file until it has something to record. */
__attribute__((constructor)) static void start_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_process);
}

struct thread *numbered_thread(int wanted) {
    static bool taken[MOST_THREADS];
    if (is_off) return NULL;
    if (self) return self;
    start_once();
    if (is_off) return NULL;
    while (wanted < MOST_THREADS && __atomic_test_and_set(&taken[wanted], __ATOMIC_RELAXED)) wanted++;
    if (wanted >= MOST_THREADS) return NULL;
    struct thread *t = self = checked(calloc(1, sizeof *t));
    pthread_setspecific(thread_key, t);
    t->number = wanted;
    t->top = t->frames = checked(calloc(t->room = 64, sizeof *t->frames));
    stamp(t);
    t->since = t->now;
    if (t->number == 0) {
        t->since = loaded;
        int64_t epoch_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
        note(t, "process\t%s\t%lld\t%lld\t%s\n", host, (long long)epoch_ns, (long long)loaded.wall_ns,
             program_invocation_short_name);
        load_plan(t, "serial");
    }
    return t;
}

__attribute__((destructor)) static void end_process(void) {
    struct thread *t = is_off ? NULL : self;
    if (!t || t->in_mpi) return;
    close_work(t, NULL, "work");
    finish_plan(t);
    emit(t, EXITED, 0, 0, 0, 0, 0);
}
