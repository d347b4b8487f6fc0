/* OpenMP, through its tool interface OMPT. GCC's runtime has none, so LLVM's is preloaded in its place. */
#include "recorder.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The few types and numbers that we need. The OpenMP standard fixes them, and few systems have omp-tools.h. */
typedef union { uint64_t value; void *ptr; } ompt_data_t;
typedef struct { ompt_data_t variable; int type; } ompt_dependence_t;
typedef void (*callback)(void);
typedef struct {
    int (*initialize)(callback (*look_up)(const char *), int device, ompt_data_t *);
    void (*finalize)(ompt_data_t *);
    ompt_data_t data;
} ompt_start_tool_result_t;
enum { ON_PARALLEL_BEGIN = 3, ON_PARALLEL_END, ON_TASK_CREATE, ON_TASK_SCHEDULE, ON_IMPLICIT_TASK,
       ON_SYNC_WAIT = 16, ON_MUTEX_RELEASED, ON_DEPENDENCES, ON_WORK = 20, ON_MUTEX_ACQUIRE = 26, ON_MUTEX_ACQUIRED };
enum { SCOPE_BEGIN = 1 };
enum { TASK_INITIAL = 1, TASK_EXPLICIT = 4, TASK_TASKWAIT = 0x10, TASK_UNTIED = 0x10000000 };
enum { COMPLETE = 1, CANCEL = 3, DETACH, EARLY_FULFILL, LATE_FULFILL, TASKWAIT_COMPLETE = 8 };
enum { BARRIER_IMPLICIT = 2, TASKWAIT = 5, TASKGROUP, REDUCTION, BARRIER_WORKSHARE, BARRIER_PARALLEL };
enum { WORK_LOOP = 1, WORK_SECTIONS, WORK_LOOP_STATIC = 10, WORK_LOOP_OTHER = 13 };
enum { MUTEX_CRITICAL = 5, MUTEX_ATOMIC, MUTEX_ORDERED };
enum { DEPEND_IN = 1, DEPEND_SOURCE = 5, DEPEND_SINK };

static const char FOR[] = "omp for", CRITICAL_BODY[] = "omp critical sblock";

struct team {
    int64_t id, end_ns;
    const void *address;
    struct site *owner; /* the forking thread's own function, if it reports one */
    int users;
};

struct task {
    int64_t team, serial;
    int32_t thread, generation; /* its name in the trace; generation 0 is an implicit task */
    const void *address;
    bool is_untied, has_started;
};

static int64_t last_team;
static __thread int32_t last_generation;
static __thread int64_t last_serial;
static __thread struct site *open_creation;

static struct thread *outside_mpi(void) {
    struct thread *t = this_thread();
    return t && !t->in_mpi ? t : NULL;
}

/* The frame of the running task, or with `implicit` that of the implicit task. NULL outside parallel regions. */
static struct frame *task_frame(struct thread *t, bool implicit) {
    for (struct frame *frame = t->top; frame > t->frames; frame--)
        if (implicit ? frame->team : frame->task) return frame;
    return NULL;
}

static struct task *new_task(struct thread *t, struct task task) {
    struct task *copy = checked(malloc(sizeof task));
    task.serial = (int64_t)t->number << 40 | ++last_serial;
    *copy = task;
    return copy;
}

static void name_task(struct thread *t, enum kind kind, const struct task *task) {
    emit(t, kind, 0, task->thread, task->generation, task->team, 0);
}

/* Parallel regions */

static void release(struct team *team) {
    if (!__atomic_sub_fetch(&team->users, 1, __ATOMIC_ACQ_REL)) free(team);
}

static void parallel_begin(ompt_data_t *task, const void *frame, ompt_data_t *parallel, unsigned wanted, int flags, const void *address) {
    struct thread *t = outside_mpi();
    parallel->ptr = NULL;
    if (!t) return;
    struct team *team = parallel->ptr = checked(malloc(sizeof *team));
    *team = (struct team){__atomic_add_fetch(&last_team, 1, __ATOMIC_RELAXED), 0, program_address(t, address), t->top->owner, 1};
    close_work(t, team->address, "work");
    emit(t, FORK, wanted, 0, 0, 0, 0);
}

static void parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags, const void *address) {
    struct thread *t = outside_mpi();
    if (!t || !parallel->ptr) return;
    stamp(t);
    emit(t, JOIN, 0, 0, 0, 0, 0);
    t->since = t->now;
    release(parallel->ptr);
}

/* A worker hears that its region has ended only when the next one begins. Its events get the master's time. */
static void stamp_in_team(struct thread *t, struct team *team) {
    struct moment last = t->now;
    stamp(t);
    int64_t end_ns = __atomic_load_n(&team->end_ns, __ATOMIC_ACQUIRE);
    if (!end_ns || end_ns >= t->now.wall_ns) return;
    t->now.wall_ns = end_ns > last.wall_ns ? end_ns : last.wall_ns;
    int64_t most_cpu_ns = last.cpu_ns + t->now.wall_ns - last.wall_ns;
    if (t->now.cpu_ns > most_cpu_ns) t->now.cpu_ns = most_cpu_ns;
}

static __thread bool met_closing_barrier;

static void implicit_task(int scope, ompt_data_t *parallel, ompt_data_t *task, unsigned size, unsigned index, int flags) {
    if (flags & TASK_INITIAL || (scope == SCOPE_BEGIN && !parallel->ptr)) return;
    struct thread *t = numbered_thread(index);
    if (!t || t->in_mpi) return;
    if (scope == SCOPE_BEGIN) {
        struct team *team = parallel->ptr;
        __atomic_add_fetch(&team->users, 1, __ATOMIC_RELAXED);
        struct site *region = site_at(t, team->address, "omp parallel");
        struct site *owner = team->owner ? site_at(t, team->owner->address, team->owner->sort) : NULL;
        task->ptr = NULL;
        stamp(t);
        emit(t, TEAM_BEGIN, 0, index, 0, team->id, 0);
        push(t, (struct frame){region, owner, .task = new_task(t, (struct task){team->id, .thread = index}), .team = team});
        return;
    }
    struct frame *frame = task_frame(t, true);
    if (!frame) return;
    struct team *team = frame->team;
    struct task *own = frame->task;
    if (!met_closing_barrier) close_work(t, team->address, "parallel");
    met_closing_barrier = false;
    while (t->top >= frame) pop(t);
    emit(t, TEAM_END, 0, own->thread, 0, team->id, 0);
    free(own);
    release(team);
}

/* Loops, barriers and waits */

static void end_loop(struct thread *t) {
    if (!t->top->region || t->top->region->sort != FOR) return;
    close_work(t, t->top->region->address, "loop");
    pop(t);
}

/* GCC reports no end of a `single`, and nothing of a static loop. Their work is named by the barrier after them. */
static void work(int sort, int scope, ompt_data_t *parallel, ompt_data_t *task, uint64_t count, const void *address) {
    struct thread *t = outside_mpi();
    if (!t || !(sort == WORK_LOOP || sort == WORK_SECTIONS || (sort >= WORK_LOOP_STATIC && sort <= WORK_LOOP_OTHER))) return;
    end_loop(t);
    struct frame *frame = task_frame(t, true);
    if (scope != SCOPE_BEGIN || !frame) return;
    /* Of a combined `parallel for`, only the master has the program on its stack. */
    if (!address || site_at(t, address, FOR)->in_runtime) address = ((struct team *)frame->team)->address;
    close_work(t, address == ((struct team *)frame->team)->address ? NULL : address, "work");
    push(t, (struct frame){site_at(t, address, FOR), t->top->owner});
}

/* A call that is the last thing in a parallel region may have no return address, and goes by the region's. */
static void begin_wait(struct thread *t, const struct team *team, const void *address, const char *construct) {
    if (!address) address = team->address;
    close_work(t, address, address == team->address ? "parallel" : "work");
    push(t, (struct frame){site_at(t, address, construct), .waits = true});
}

static void sync_wait(int sort, int scope, ompt_data_t *parallel, ompt_data_t *task, const void *address) {
    struct thread *t = outside_mpi();
    struct frame *frame = t ? task_frame(t, true) : NULL;
    if (!frame || sort == REDUCTION) return;
    struct team *team = frame->team;
    if (scope != SCOPE_BEGIN) {
        if (!t->top->waits) return;
        stamp_in_team(t, team);
        /* The runtime names no region at the end of the barrier that closes it. */
        met_closing_barrier = !parallel;
        if (!parallel && !((struct task *)frame->task)->thread) __atomic_store_n(&team->end_ns, t->now.wall_ns, __ATOMIC_RELEASE);
        pop(t);
    } else if (sort == TASKWAIT || sort == TASKGROUP) {
        begin_wait(t, team, program_address(t, address), sort == TASKWAIT ? "omp taskwait" : "omp taskgroup wait");
    } else {
        end_loop(t);
        if (sort == BARRIER_PARALLEL || (sort == BARRIER_IMPLICIT && (!address || address == team->address)))
            begin_wait(t, team, NULL, "omp implicit barrier");
        else
            begin_wait(t, team, program_address(t, address),
                       sort == BARRIER_IMPLICIT || sort == BARRIER_WORKSHARE ? "omp implicit barrier" : "omp barrier");
    }
}

/* Tasks */

static __thread const char *task_body;

/* GCC gives the call that creates a task the line of some statement near it. The task's own function has the right one. */
EXPORTED void GOMP_task(void *body, void *data, void *copy, long size, long alignment, bool deferred, unsigned flags,
                        void *depend, int priority, void *detach) {
    static __typeof__(GOMP_task) *real;
    if (!real) real = (__typeof__(real))dlsym(RTLD_NEXT, "GOMP_task");
    task_body = body;
    real(body, data, copy, size, alignment, deferred, flags, depend, priority, detach);
}

static void task_create(ompt_data_t *parent, const void *frame, ompt_data_t *made, int flags, int has_dependences, const void *address) {
    struct thread *t = outside_mpi();
    struct frame *implicit = t ? task_frame(t, true) : NULL;
    const char *body = task_body;
    made->ptr = NULL;
    if (implicit && flags & TASK_TASKWAIT) begin_wait(t, implicit->team, program_address(t, address), "omp taskwait");
    if (flags & TASK_TASKWAIT) return;
    task_body = NULL;
    if (!implicit || !(flags & TASK_EXPLICIT)) return;
    struct task *own = implicit->task;
    address = body ? body + 1 : program_address(t, address); /* like a return address, just past its instruction */
    close_work(t, address, "work");
    made->ptr = new_task(t, (struct task){own->team, 0, own->thread, ++last_generation, address, flags & TASK_UNTIED});
    struct site *creation = site_at(t, address, "omp create task");
    bracket(t, ENTER, creation, t->now);
    name_task(t, TASK_CREATE, made->ptr);
    if (has_dependences) open_creation = creation;
    else bracket(t, LEAVE, creation, t->now);
}

/* The clauses are recorded, and not the runtime's edges, which leave out tasks that have already finished. */
static void dependences(ompt_data_t *task, const ompt_dependence_t *clauses, int count) {
    struct thread *t = outside_mpi();
    if (!t || !open_creation) return;
    int64_t parent = ((struct task *)task_frame(t, false)->task)->serial;
    for (int i = 0; i < count; i++)
        if (clauses[i].type != DEPEND_SOURCE && clauses[i].type != DEPEND_SINK)
            emit(t, TASK_DEPENDS, 0, clauses[i].type, 0, clauses[i].variable.value, parent);
    bracket(t, LEAVE, open_creation, t->now);
    open_creation = NULL;
}

static const char *construct_of(const struct task *task) { return task->is_untied ? "omp untied task" : "omp task"; }

static void switch_to(struct thread *t, struct frame *implicit, struct task *task) {
    name_task(t, TASK_SWITCH, task);
    struct frame *frame = t->top;
    while (frame > implicit && frame->task != task) frame--;
    if (frame->task == task) {
        /* Back in a task that this thread had begun. Untied tasks above it have been put aside. */
        for (struct frame *above = t->top; above > frame; above--)
            if (above->task) t->top = above - 1;
        return;
    }
    struct site *owner = site_at(t, task->address, "task");
    push(t, (struct frame){NULL, owner, .task = task});
    if (task->has_started) return;
    task->has_started = true;
    bracket(t, ENTER, site_at(t, task->address, construct_of(task)), t->now);
    bracket(t, ENTER, owner, t->now);
    count_visit(t, owner);
}

static void task_schedule(ompt_data_t *prior, int status, ompt_data_t *next) {
    struct thread *t = outside_mpi();
    struct frame *implicit = t ? task_frame(t, true) : NULL;
    if (!implicit || status == EARLY_FULFILL || status == LATE_FULFILL) return;
    end_work(t, NULL, NULL);
    if (status == TASKWAIT_COMPLETE) {
        if (t->top->waits) pop(t);
        return;
    }
    struct task *task = prior->ptr;
    if (task && (status == COMPLETE || status == CANCEL || status == DETACH)) {
        struct frame *frame = task_frame(t, false);
        if (frame->task == task) {
            while (t->top >= frame) pop(t);
            bracket(t, LEAVE, site_at(t, task->address, "task"), t->now);
            bracket(t, LEAVE, site_at(t, task->address, construct_of(task)), t->now);
            name_task(t, TASK_COMPLETE, task);
        }
        prior->ptr = NULL;
        free(task);
    }
    if (next) switch_to(t, implicit, next->ptr ? next->ptr : implicit->task);
}

/* Locks. A test that fails has no second callback, so the wait is written only once the lock is held. */

static void mutex_acquire(int sort, unsigned hint, unsigned how, uint64_t lock, const void *address) {
    struct thread *t = outside_mpi();
    if (t && sort != MUTEX_ATOMIC) close_work(t, program_address(t, address), "work");
}

static void mutex_acquired(int sort, uint64_t lock, const void *address) {
    struct thread *t = outside_mpi();
    if (!t || sort == MUTEX_ATOMIC) return;
    bool has_body = sort == MUTEX_CRITICAL || sort == MUTEX_ORDERED;
    address = has_body ? program_address(t, address) : NULL;
    struct site *wait = site_at(t, address, has_body ? "omp critical" : "omp_set_lock");
    if (has_body) push(t, (struct frame){wait, t->top->owner});
    else bracket(t, ENTER, wait, t->now);
    stamp(t);
    emit(t, ACQUIRE_LOCK, 0, 0, 0, lock, 0);
    if (has_body) push(t, (struct frame){site_at(t, address, CRITICAL_BODY), t->top->owner});
    else bracket(t, LEAVE, wait, t->now);
    t->since = t->now;
}

static void mutex_released(int sort, uint64_t lock, const void *address) {
    struct thread *t = outside_mpi();
    if (!t || sort == MUTEX_ATOMIC) return;
    if (sort == MUTEX_CRITICAL || sort == MUTEX_ORDERED) {
        if (!t->top->region || t->top->region->sort != CRITICAL_BODY) return;
        close_work(t, t->top->region->address, "locked");
        pop(t);
    } else {
        close_work(t, program_address(t, address), "locked");
        push(t, (struct frame){site_at(t, NULL, "omp_unset_lock")});
    }
    emit(t, RELEASE_LOCK, 0, 0, 0, lock, 0);
    pop(t);
}

static int initialize(callback (*look_up)(const char *), int device, ompt_data_t *data) {
    int (*set)(int, callback) = (int (*)(int, callback))look_up("ompt_set_callback");
    set(ON_PARALLEL_BEGIN, (callback)parallel_begin);
    set(ON_PARALLEL_END, (callback)parallel_end);
    set(ON_IMPLICIT_TASK, (callback)implicit_task);
    set(ON_WORK, (callback)work);
    set(ON_SYNC_WAIT, (callback)sync_wait);
    set(ON_TASK_CREATE, (callback)task_create);
    set(ON_DEPENDENCES, (callback)dependences);
    set(ON_TASK_SCHEDULE, (callback)task_schedule);
    set(ON_MUTEX_ACQUIRE, (callback)mutex_acquire);
    set(ON_MUTEX_ACQUIRED, (callback)mutex_acquired);
    set(ON_MUTEX_RELEASED, (callback)mutex_released);
    return 1;
}

static void finalize(ompt_data_t *data) {}

EXPORTED ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {initialize, finalize};
    return &tool;
}
