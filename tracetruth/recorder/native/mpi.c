/* The MPI calls whose messages and collectives are recorded. Peers and roots are ranks in their communicator. */
#include "recorder.h"

#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `before` and `after` may use the thread `t`, and `after` may set `idle` for a poll that found nothing. */
#define WRAP(name, parameters, arguments, before, after)                                          \
    EXPORTED int PMPI_##name parameters {                                                         \
        static int(*real) parameters;                                                             \
        if (!real) real = (int(*) parameters)real_function("MPI_" #name);                         \
        struct call call;                                                                         \
        if (!begin_call(&call, "MPI_" #name, __builtin_return_address(0))) return real arguments; \
        struct thread *t = call.t;                                                                \
        bool idle = false;                                                                        \
        before;                                                                                   \
        int error = real arguments;                                                               \
        stamp(t);                                                                                 \
        if (!error) { after; }                                                                    \
        end_call(&call, idle);                                                                    \
        return error;                                                                             \
    }                                                                                             \
    ALSO_AS_MPI(name, parameters);
#define UNPACKED(...) __VA_ARGS__

/* Handles: what we know of each live communicator, request and matched message. */

enum sort { COMMUNICATOR, REQUEST, MESSAGE };

struct communicator {
    int id, size, rank, is_inter;
};

struct handle {
    enum sort sort;
    uintptr_t key;
    struct communicator comm;
    bool is_send, is_persistent;
    int peer, tag;
    int64_t bytes, request; /* `request` is 0 while a persistent one is inactive */
    bool is_collective;
    int operation, root;
    int64_t received_bytes;
    struct handle *next;
};

#define BUCKETS 16384
static struct handle *handles[BUCKETS];
static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t last_request;
static int last_communicator;

static struct handle **bucket_of(uintptr_t key) { return &handles[(key * UINT64_C(0x9E3779B97F4A7C15) >> 32) % BUCKETS]; }

/* Sends that complete at once all get the same handle from MPI, so equal keys queue up, the oldest first. */
static void remember(struct handle handle) {
    struct handle *copy = memcpy(checked(malloc(sizeof handle)), &handle, sizeof handle);
    copy->next = NULL;
    pthread_mutex_lock(&handles_lock);
    struct handle **link = bucket_of(handle.key);
    while (*link) link = &(*link)->next;
    *link = copy;
    pthread_mutex_unlock(&handles_lock);
}

enum use { READ, START, COMPLETE, FORGET };

static bool look_up(enum sort sort, uintptr_t key, enum use use, struct handle *found) {
    pthread_mutex_lock(&handles_lock);
    struct handle **link = bucket_of(key);
    while (*link && ((*link)->key != key || (*link)->sort != sort)) link = &(*link)->next;
    struct handle *handle = *link;
    bool is_known = handle;
    if (is_known) {
        if (use == START) handle->request = __atomic_add_fetch(&last_request, 1, __ATOMIC_RELAXED);
        *found = *handle;
        if (use == COMPLETE) handle->request = 0;
        if (use == FORGET || (use == COMPLETE && !handle->is_persistent)) {
            *link = handle->next;
            free(handle);
        }
    }
    pthread_mutex_unlock(&handles_lock);
    return is_known;
}

/* Communicators. No message is sent to agree on them: members create those of one group in the same order. */

static void note_members(struct thread *t, MPI_Group group) {
    MPI_Group world;
    int size;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_size(group, &size);
    int *inner = checked(malloc(2 * size * sizeof(int))), *outer = inner + size;
    for (int i = 0; i < size; i++) inner[i] = i;
    PMPI_Group_translate_ranks(group, size, inner, world, outer);
    note(t, "\t");
    for (int first = 0, end = 1; first < size; first = end++) {
        while (end < size && outer[end] == outer[end - 1] + 1) end++;
        note(t, "%d:%d ", outer[first] == MPI_UNDEFINED ? -1 : outer[first], end - first);
    }
    free(inner);
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
}

/* `like` has the members of `comm`, which may not be usable yet. */
static struct communicator define(struct thread *t, MPI_Comm comm, MPI_Comm like) {
    struct communicator own = {__atomic_add_fetch(&last_communicator, 1, __ATOMIC_RELAXED)};
    MPI_Group group;
    PMPI_Comm_size(like, &own.size);
    PMPI_Comm_rank(like, &own.rank);
    PMPI_Comm_test_inter(like, &own.is_inter);
    note(t, "communicator\t%d", own.id);
    if (!PMPI_Comm_group(like, &group)) note_members(t, group);
    if (own.is_inter && !PMPI_Comm_remote_group(like, &group)) note_members(t, group);
    note(t, "\n");
    remember((struct handle){COMMUNICATOR, (uintptr_t)comm, own});
    return own;
}

static struct communicator known(struct thread *t, MPI_Comm comm) {
    struct handle found;
    if (comm == MPI_COMM_NULL) return (struct communicator){.is_inter = true};
    return look_up(COMMUNICATOR, (uintptr_t)comm, READ, &found) ? found.comm : define(t, comm, comm);
}

/* Start and end */

/* Handles and constants differ between MPI libraries, so going on with another than ours would crash. */
static void check_library(struct thread *t) {
    Dl_info own, used;
    void *self = dladdr((void *)check_library, &own) ? dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *ours = self ? dlsym(self, "PMPI_Get_version") : NULL, *theirs = dlsym(RTLD_DEFAULT, "PMPI_Get_version");
    if (!ours || ours == theirs || !dladdr(ours, &own) || !dladdr(theirs, &used)) return;
    note(t, "other library\t%s\t%s\n", used.dli_fname, own.dli_fname);
    _exit(2);
}

static void started(struct thread *t) {
    struct communicator world = define(t, MPI_COMM_WORLD, MPI_COMM_WORLD);
    char rank[16];
    note(t, "rank\t%d\t%d\n", world.rank, world.size);
    share_limit(world.size);
    snprintf(rank, sizeof rank, "%d", world.rank);
    load_plan(t, rank);
}

WRAP(Init, (int *argc, char ***argv), (argc, argv), check_library(t), started(t))
WRAP(Init_thread, (int *argc, char ***argv, int wanted, int *given), (argc, argv, wanted, given), check_library(t), started(t))
WRAP(Finalize, (void), (), finish_plan(t), )

/* Point to point */

static int64_t bytes_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0 && type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return count * size;
}

static void sent(struct thread *t, MPI_Comm comm, int peer, int tag, int count, MPI_Datatype type) {
    if (peer != MPI_PROC_NULL) emit(t, SEND, known(t, comm).id, peer, tag, bytes_of(count, type), 0);
}

static void received(struct thread *t, int comm, const MPI_Status *status, int64_t request) {
    MPI_Count bytes = 0;
    if (status->MPI_SOURCE == MPI_PROC_NULL) return;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    emit(t, request ? IRECV : RECV, comm, status->MPI_SOURCE, status->MPI_TAG, bytes < 0 ? 0 : bytes, request);
}

static void emit_start(struct thread *t, struct handle r) {
    if (r.is_send) emit(t, ISEND, r.comm.id, r.peer, r.tag, r.bytes, r.request);
    else emit(t, IRECV_REQUEST, 0, 0, 0, 0, r.request);
}

/* A request's record is written before the call, since the message may arrive before the call returns. */
static struct handle new_request(struct thread *t, struct handle r) {
    r.sort = REQUEST;
    if (r.peer != MPI_PROC_NULL && !r.is_persistent) {
        r.request = __atomic_add_fetch(&last_request, 1, __ATOMIC_RELAXED);
        emit_start(t, r);
    }
    return r;
}

static void keep_request(struct handle r, MPI_Request request) {
    r.key = (uintptr_t)request;
    if (r.peer != MPI_PROC_NULL) remember(r);
}

static void start(struct thread *t, int count, const MPI_Request *requests) {
    struct handle r;
    for (int i = 0; i < count; i++)
        if (look_up(REQUEST, (uintptr_t)requests[i], START, &r)) emit_start(t, r);
}

static void completed(struct thread *t, MPI_Request request, const MPI_Status *status) {
    struct handle r;
    int cancelled = 0;
    if (request == MPI_REQUEST_NULL || !look_up(REQUEST, (uintptr_t)request, COMPLETE, &r) || !r.request) return;
    if (r.is_collective) {
        emit(t, ICOLLECTIVE_COMPLETE, 0, 0, 0, 0, r.request);
        emit(t, COLLECTIVE_END, r.comm.id, r.operation, r.root, r.bytes, r.received_bytes);
        return;
    }
    PMPI_Test_cancelled(status, &cancelled);
    if (cancelled || r.is_send) emit(t, cancelled ? REQUEST_CANCELLED : ISEND_COMPLETE, 0, 0, 0, 0, r.request);
    else received(t, r.comm.id, status, r.request);
}

#define OWN_STATUS MPI_Status own_status; if (status == MPI_STATUS_IGNORE) status = &own_status
#define MESSAGE_PARAMETERS int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm

#define BLOCKING_SEND(name) \
    WRAP(name, (const void *data, MESSAGE_PARAMETERS), (data, count, type, peer, tag, comm), sent(t, comm, peer, tag, count, type), )
#define WITH_REQUEST(name, buffer, sends, persists)                                                                    \
    WRAP(name, (buffer data, MESSAGE_PARAMETERS, MPI_Request *request), (data, count, type, peer, tag, comm, request), \
         struct handle r = new_request(t, (struct handle){.comm = known(t, comm), sends, persists, peer, tag,          \
                                                          sends ? bytes_of(count, type) : 0}),                         \
         keep_request(r, *request))
#define SENDS(blocking, immediate)                      \
    BLOCKING_SEND(blocking)                             \
    WITH_REQUEST(immediate, const void *, true, false)  \
    WITH_REQUEST(blocking##_init, const void *, true, true)

SENDS(Send, Isend)
SENDS(Ssend, Issend)
SENDS(Bsend, Ibsend)
SENDS(Rsend, Irsend)
WITH_REQUEST(Irecv, void *, false, false)
WITH_REQUEST(Recv_init, void *, false, true)
WRAP(Recv, (void *data, MESSAGE_PARAMETERS, MPI_Status *status), (data, count, type, peer, tag, comm, status),
     OWN_STATUS, received(t, known(t, comm).id, status, 0))
WRAP(Sendrecv,
     (const void *data, int count, MPI_Datatype type, int peer, int tag, void *into, int room, MPI_Datatype into_type,
      int source, int source_tag, MPI_Comm comm, MPI_Status *status),
     (data, count, type, peer, tag, into, room, into_type, source, source_tag, comm, status),
     OWN_STATUS; sent(t, comm, peer, tag, count, type), received(t, known(t, comm).id, status, 0))
WRAP(Sendrecv_replace,
     (void *data, int count, MPI_Datatype type, int peer, int tag, int source, int source_tag, MPI_Comm comm, MPI_Status *status),
     (data, count, type, peer, tag, source, source_tag, comm, status),
     OWN_STATUS; sent(t, comm, peer, tag, count, type), received(t, known(t, comm).id, status, 0))
WRAP(Start, (MPI_Request *request), (request), start(t, 1, request), )
WRAP(Startall, (int count, MPI_Request requests[]), (count, requests), start(t, count, requests), )
WRAP(Request_free, (MPI_Request *request), (request), struct handle r; look_up(REQUEST, (uintptr_t)*request, FORGET, &r), )

static void matched(struct thread *t, MPI_Comm comm, MPI_Message message) {
    if (message != MPI_MESSAGE_NO_PROC) remember((struct handle){MESSAGE, (uintptr_t)message, known(t, comm)});
}

static struct handle taken(MPI_Message message) {
    struct handle found = {.peer = MPI_PROC_NULL};
    look_up(MESSAGE, (uintptr_t)message, FORGET, &found);
    return found;
}

WRAP(Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status), (peer, tag, comm, flag, status), , idle = !*flag)
WRAP(Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
     (peer, tag, comm, message, status), , matched(t, comm, *message))
WRAP(Improbe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
     (peer, tag, comm, flag, message, status), , if (!(idle = !*flag)) matched(t, comm, *message))
WRAP(Mrecv, (void *data, int count, MPI_Datatype type, MPI_Message *message, MPI_Status *status),
     (data, count, type, message, status), OWN_STATUS; struct handle m = taken(*message), received(t, m.comm.id, status, 0))
WRAP(Imrecv, (void *data, int count, MPI_Datatype type, MPI_Message *message, MPI_Request *request),
     (data, count, type, message, request), struct handle r = new_request(t, taken(*message)), keep_request(r, *request))

/* Completion. MPI overwrites a completed request, so the handles are copied first. */

static __thread MPI_Request *before;
static __thread MPI_Status *own_statuses;
static __thread int room;

static MPI_Status *copy_requests(int count, const MPI_Request *requests, MPI_Status *statuses) {
    if (count > room) {
        before = checked(realloc(before, (room = count) * sizeof *before));
        own_statuses = checked(realloc(own_statuses, room * sizeof *own_statuses));
    }
    if (count > 0) memcpy(before, requests, count * sizeof *before);
    return statuses == MPI_STATUSES_IGNORE && count > 0 ? own_statuses : statuses;
}

static void some_completed(struct thread *t, int count, const int *indices, const MPI_Status *statuses) {
    for (int i = 0; count != MPI_UNDEFINED && i < count; i++)
        if (!indices || indices[i] != MPI_UNDEFINED) completed(t, before[indices ? indices[i] : i], &statuses[i]);
}

#define ONE_STATUS(count, requests) OWN_STATUS; copy_requests(count, requests, NULL)
#define ALL_STATUSES statuses = copy_requests(count, requests, statuses)

WRAP(Wait, (MPI_Request *request, MPI_Status *status), (request, status), ONE_STATUS(1, request), some_completed(t, 1, NULL, status))
WRAP(Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status),
     ONE_STATUS(1, request), if (!(idle = !*flag)) some_completed(t, 1, NULL, status))
WRAP(Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status), (count, requests, index, status),
     ONE_STATUS(count, requests), some_completed(t, 1, index, status))
WRAP(Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status), (count, requests, index, flag, status),
     ONE_STATUS(count, requests), if (!(idle = !*flag || *index == MPI_UNDEFINED)) some_completed(t, 1, index, status))
WRAP(Waitall, (int count, MPI_Request requests[], MPI_Status *statuses), (count, requests, statuses),
     ALL_STATUSES, some_completed(t, count, NULL, statuses))
WRAP(Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses), (count, requests, flag, statuses),
     ALL_STATUSES, if (!(idle = !*flag)) some_completed(t, count, NULL, statuses))
WRAP(Waitsome, (int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses),
     (count, requests, done, indices, statuses), ALL_STATUSES, some_completed(t, *done, indices, statuses))
WRAP(Testsome, (int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses),
     (count, requests, done, indices, statuses), ALL_STATUSES, if (!(idle = !*done)) some_completed(t, *done, indices, statuses))

/* Collectives. As in Score-P, a rank's bytes count once for each rank that they go to or come from. */

enum operation { /* as OTF2 numbers them */
    BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW,
    ALLREDUCE, REDUCE, REDUCE_SCATTER, SCAN, EXSCAN, REDUCE_SCATTER_BLOCK, CREATE_HANDLE,
};

static int64_t total(int size, const int *counts, MPI_Datatype type) {
    int64_t sum = 0;
    for (int i = 0; i < size; i++) sum += counts[i];
    return bytes_of(sum, type);
}

static int64_t mixed_total(int size, const int *counts, const MPI_Datatype *types) {
    int64_t sum = 0;
    for (int i = 0; i < size; i++) sum += bytes_of(counts[i], types[i]);
    return sum;
}

static int64_t begin_collective(struct thread *t) {
    int64_t request = __atomic_add_fetch(&last_request, 1, __ATOMIC_RELAXED);
    emit(t, ICOLLECTIVE_REQUEST, 0, 0, 0, 0, request);
    return request;
}

/* `out` and `in` are bytes, and may use the communicator `c`. Between two groups, the call alone is recorded. */
#define COLLECTIVE_THEN(name, parameters, arguments, operation, root, out, in, then)             \
    WRAP(name, parameters, arguments,                                                            \
         struct communicator c = known(t, comm); if (!c.is_inter) emit(t, COLLECTIVE_BEGIN, 0, 0, 0, 0, 0), \
         if (!c.is_inter) emit(t, COLLECTIVE_END, c.id, operation, root, out, in); then)
#define IMMEDIATE(name, parameters, arguments, its_operation, its_root, out, in)                                  \
    WRAP(name, (UNPACKED parameters, MPI_Request *pending), (UNPACKED arguments, pending),                        \
         struct communicator c = known(t, comm); int64_t id = c.is_inter ? 0 : begin_collective(t),               \
         if (id) remember((struct handle){REQUEST, (uintptr_t)*pending, c, .bytes = out, id, true, its_operation, \
                                          its_root, in}))
#define COLLECTIVE(blocking, immediate, parameters, arguments, operation, root, out, in)                                    \
    COLLECTIVE_THEN(blocking, (UNPACKED parameters, MPI_Comm comm), (UNPACKED arguments, comm), operation, root, out, in, ) \
    IMMEDIATE(immediate, (UNPACKED parameters, MPI_Comm comm), (UNPACKED arguments, comm), operation, root, out, in)

#define NO_ROOT -1
#define AT_ROOT(bytes) (c.rank == root ? (bytes) : 0)
#define OUT bytes_of(count, type)
#define IN bytes_of(into_count, into_type)
#define OUT_OR(in_place) (data == MPI_IN_PLACE ? (in_place) : OUT)
#define IN_OR(in_place) (into == MPI_IN_PLACE ? (in_place) : IN)
#define FROM const void *data, int count, MPI_Datatype type
#define FROM_EACH const void *data, const int counts[], const int places[], MPI_Datatype type
#define INTO void *into, int into_count, MPI_Datatype into_type
#define INTO_EACH void *into, const int into_counts[], const int into_places[], MPI_Datatype into_type
#define REDUCING const void *data, void *into, int count, MPI_Datatype type, MPI_Op op
#define ALL_IN total(c.size, into_counts, into_type)
#define OWN_IN bytes_of(into_counts[c.rank], into_type)

COLLECTIVE_THEN(Barrier, (MPI_Comm comm), (comm), BARRIER, NO_ROOT, 0, 0, )
IMMEDIATE(Ibarrier, (MPI_Comm comm), (comm), BARRIER, NO_ROOT, 0, 0)
COLLECTIVE(Bcast, Ibcast, (void *data, int count, MPI_Datatype type, int root), (data, count, type, root),
           BCAST, root, AT_ROOT(c.size * OUT), OUT)
COLLECTIVE(Gather, Igather, (FROM, INTO, int root), (data, count, type, into, into_count, into_type, root),
           GATHER, root, OUT_OR(IN), AT_ROOT(c.size * IN))
COLLECTIVE(Gatherv, Igatherv, (FROM, INTO_EACH, int root), (data, count, type, into, into_counts, into_places, into_type, root),
           GATHERV, root, OUT_OR(OWN_IN), AT_ROOT(ALL_IN))
COLLECTIVE(Scatter, Iscatter, (FROM, INTO, int root), (data, count, type, into, into_count, into_type, root),
           SCATTER, root, AT_ROOT(c.size * OUT), IN_OR(OUT))
COLLECTIVE(Scatterv, Iscatterv, (FROM_EACH, INTO, int root), (data, counts, places, type, into, into_count, into_type, root),
           SCATTERV, root, AT_ROOT(total(c.size, counts, type)), IN_OR(bytes_of(counts[c.rank], type)))
COLLECTIVE(Allgather, Iallgather, (FROM, INTO), (data, count, type, into, into_count, into_type), ALLGATHER, NO_ROOT, c.size * IN, c.size * IN)
COLLECTIVE(Allgatherv, Iallgatherv, (FROM, INTO_EACH), (data, count, type, into, into_counts, into_places, into_type),
           ALLGATHERV, NO_ROOT, c.size * OWN_IN, ALL_IN)
COLLECTIVE(Alltoall, Ialltoall, (FROM, INTO), (data, count, type, into, into_count, into_type), ALLTOALL, NO_ROOT, c.size * IN, c.size * IN)
COLLECTIVE(Alltoallv, Ialltoallv, (FROM_EACH, INTO_EACH), (data, counts, places, type, into, into_counts, into_places, into_type),
           ALLTOALLV, NO_ROOT, data == MPI_IN_PLACE ? ALL_IN : total(c.size, counts, type), ALL_IN)
COLLECTIVE(Alltoallw, Ialltoallw,
           (const void *data, const int counts[], const int places[], const MPI_Datatype types[], void *into,
            const int into_counts[], const int into_places[], const MPI_Datatype into_types[]),
           (data, counts, places, types, into, into_counts, into_places, into_types), ALLTOALLW, NO_ROOT,
           data == MPI_IN_PLACE ? mixed_total(c.size, into_counts, into_types) : mixed_total(c.size, counts, types),
           mixed_total(c.size, into_counts, into_types))
COLLECTIVE(Allreduce, Iallreduce, (REDUCING), (data, into, count, type, op), ALLREDUCE, NO_ROOT, c.size * OUT, c.size * OUT)
COLLECTIVE(Reduce, Ireduce, (REDUCING, int root), (data, into, count, type, op, root), REDUCE, root, OUT, AT_ROOT(c.size * OUT))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, (const void *data, void *into, const int into_counts[], MPI_Datatype into_type, MPI_Op op),
           (data, into, into_counts, into_type, op), REDUCE_SCATTER, NO_ROOT, ALL_IN, c.size * OWN_IN)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, (REDUCING), (data, into, count, type, op), REDUCE_SCATTER_BLOCK, NO_ROOT, c.size * OUT, c.size * OUT)
COLLECTIVE(Scan, Iscan, (REDUCING), (data, into, count, type, op), SCAN, NO_ROOT, (c.size - c.rank) * OUT, (c.rank + 1) * OUT)
COLLECTIVE(Exscan, Iexscan, (REDUCING), (data, into, count, type, op), EXSCAN, NO_ROOT, (c.size - c.rank - 1) * OUT, c.rank * OUT)

/* Making and freeing communicators. One that is made in another way is defined when it is first used. */

#define DEFINE_MADE if (*made != MPI_COMM_NULL) define(t, *made, *made)
#define CREATES(name, parameters, arguments) \
    COLLECTIVE_THEN(name, (UNPACKED parameters, MPI_Comm *made), (UNPACKED arguments, made), CREATE_HANDLE, NO_ROOT, 0, 0, DEFINE_MADE)
#define FREES(name) \
    WRAP(name, (MPI_Comm *comm), (comm), struct handle old; look_up(COMMUNICATOR, (uintptr_t)*comm, FORGET, &old), )

CREATES(Comm_dup, (MPI_Comm comm), (comm))
CREATES(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info))
CREATES(Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group))
CREATES(Comm_split, (MPI_Comm comm, int colour, int key), (comm, colour, key))
CREATES(Comm_split_type, (MPI_Comm comm, int sort, int key, MPI_Info info), (comm, sort, key, info))
CREATES(Cart_create, (MPI_Comm comm, int count, const int sizes[], const int wraps[], int reorder), (comm, count, sizes, wraps, reorder))
CREATES(Cart_sub, (MPI_Comm comm, const int kept[]), (comm, kept))
CREATES(Graph_create, (MPI_Comm comm, int count, const int index[], const int edges[], int reorder), (comm, count, index, edges, reorder))
CREATES(Dist_graph_create,
        (MPI_Comm comm, int count, const int nodes[], const int degrees[], const int targets[], const int weights[], MPI_Info info, int reorder),
        (comm, count, nodes, degrees, targets, weights, info, reorder))
CREATES(Dist_graph_create_adjacent,
        (MPI_Comm comm, int ins, const int sources[], const int in_weights[], int outs, const int targets[], const int out_weights[],
         MPI_Info info, int reorder),
        (comm, ins, sources, in_weights, outs, targets, out_weights, info, reorder))
CREATES(Intercomm_merge, (MPI_Comm comm, int high), (comm, high))
WRAP(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), (comm, group, tag, made), , DEFINE_MADE)
WRAP(Intercomm_create, (MPI_Comm comm, int leader, MPI_Comm bridge, int other, int tag, MPI_Comm *made),
     (comm, leader, bridge, other, tag, made), , DEFINE_MADE)
WRAP(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request), , define(t, *made, comm))
FREES(Comm_free)
FREES(Comm_disconnect)
