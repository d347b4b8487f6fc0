/* What the parts of the preloaded library share. `raw.py` reads what they write. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define MOST_CAUSES 32

/* Below 64 these are the numbers of `tracetruth.data.events.Kind`. The others never reach the trace. */
enum kind {
    ENTER = 0, LEAVE, COLLECTIVE_BEGIN, FORK, JOIN, TEAM_BEGIN, TEAM_END,
    SEND = 16, ISEND, ISEND_COMPLETE, IRECV_REQUEST, RECV, IRECV, REQUEST_CANCELLED, COLLECTIVE_END,
    ACQUIRE_LOCK, RELEASE_LOCK, TASK_CREATE, TASK_DEPENDS, TASK_SWITCH, TASK_COMPLETE,
    ICOLLECTIVE_REQUEST = 31, ICOLLECTIVE_COMPLETE,
    NOTE = 64, STOPPED, BEGAN, FINISHED, TICK, PLANTED, EXITED,
};

/* `a` to `d` are an event's four details. An ENTER or LEAVE has the thread's CPU time in `d`. */
struct record {
    int64_t time_ns;
    int32_t kind, ref, a, b;
    int64_t c, d;
};

struct moment {
    int64_t wall_ns, cpu_ns;
};

/* A region, as one thread knows it: a place in the code, and what sort of thing happens there. */
struct site {
    const void *address;
    const char *sort, *module;
    uintptr_t offset;
    int32_t id;
    bool in_runtime;          /* code of MPI, OpenMP or the C library, or ours */
    bool throttled, planned, known_brief;
    uint32_t targets, clocks; /* one bit for each cause that is planted here, or that counts the visits */
    int64_t calls, total_ns;
    struct site *next;
};

struct frame {
    struct site *region; /* entered with the frame, and left with it */
    struct site *owner;  /* whose work is done in it; without one, work is named by the call that ends it */
    bool waits;          /* in the OpenMP runtime, so nothing is work */
    int64_t entered_ns;
    void *task, *team;
};

#define SITE_BUCKETS 4096

struct thread {
    int number, held_file;
    struct record *window, *next, *end;
    int64_t windows;
    bool stopped, in_mpi;
    struct moment now, last_reading;
    struct moment since; /* when the present stretch of work began */
    struct frame *frames, *top;
    size_t room;
    int32_t site_count;
    struct site *sites[SITE_BUCKETS];
    struct record *after_idle_poll;
    int64_t visit[MOST_CAUSES];
    double owed_ns[MOST_CAUSES];
};

/* events.c */
extern const char *folder;
int64_t clock_ns(int clock);
void *checked(void *memory);
struct thread *numbered_thread(int wanted); /* NULL where nothing is recorded */
static inline struct thread *this_thread(void) { return numbered_thread(0); }
void share_limit(int ranks);
void stamp(struct thread *t);
void emit(struct thread *t, enum kind kind, int32_t ref, int32_t a, int32_t b, int64_t c, int64_t d);
void bracket(struct thread *t, enum kind kind, const struct site *site, struct moment when);
void note(struct thread *t, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* work.c */
struct site *site_at(struct thread *t, const void *address, const char *sort);
const void *program_address(struct thread *t, const void *address);
void push(struct thread *t, struct frame frame);
void pop(struct thread *t);
struct site *end_work(struct thread *t, const void *address, const char *sort);
void close_work(struct thread *t, const void *address, const char *sort);

/* planting.c */
void load_plan(struct thread *t, const char *name);
bool is_in_plan(struct site *site);
void count_work(int64_t ns);
void count_visit(struct thread *t, struct site *site);
void plant(struct thread *t, struct site *site);
void finish_plan(struct thread *t);

/* calls.c: the brackets of one MPI call */
struct call {
    struct thread *t;
    struct site *work, *function;
    struct record *first;
    int64_t work_ns;
};
void *real_function(const char *name);
bool begin_call(struct call *call, const char *name, const void *caller);
void end_call(struct call *call, bool idle_poll);

/* Both names are taken, because Open MPI's Fortran bindings call PMPI_ directly. */
#define ALSO_AS_MPI(name, parameters) EXPORTED int MPI_##name parameters __attribute__((alias("PMPI_" #name)))
