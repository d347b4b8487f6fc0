/* On three ranks, one of each sort of MPI call. A message's tag says which, and it has as many ints as its tag. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, data[64] = {0}, into[64], flag = 0, index, done, indices[2];
    MPI_Request r[3];
    MPI_Message message;
    MPI_Comm world = MPI_COMM_WORLD, reversed, copy, half, between;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);
    int next = (rank + 1) % 3, previous = (rank + 2) % 3;

    MPI_Irecv(into, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &r[0]);
    MPI_Isend(data, 1, MPI_INT, next, 1, world, &r[1]);
    r[2] = MPI_REQUEST_NULL;
    MPI_Waitall(3, r, MPI_STATUSES_IGNORE);

    MPI_Recv_init(into, 64, MPI_INT, previous, 2, world, &r[0]);
    MPI_Send_init(data, 2, MPI_INT, next, 2, world, &r[1]);
    for (int twice = 0; twice < 2; twice++) {
        MPI_Startall(2, r);
        MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE);
        MPI_Waitsome(2, r, &done, indices, MPI_STATUSES_IGNORE);
    }
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&r[0]);
    MPI_Request_free(&r[1]);

    if (rank == 0) {
        MPI_Irecv(into, 64, MPI_INT, 1, 3, world, &r[0]);
        while (!flag) MPI_Test(&r[0], &flag, MPI_STATUS_IGNORE);
        MPI_Mprobe(2, 4, world, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(into, 64, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else {
        usleep(20000);
        MPI_Ssend(data, 2 + rank, MPI_INT, 0, 2 + rank, world);
    }

    MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, world);
    MPI_Recv(into, 1, MPI_INT, MPI_PROC_NULL, 0, world, MPI_STATUS_IGNORE);
    MPI_Irecv(into, 1, MPI_INT, next, 99, world, &r[0]);
    MPI_Cancel(&r[0]);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);

    MPI_Comm_split(world, 0, -rank, &reversed);
    MPI_Comm_dup(reversed, &copy);
    if (rank == 2) MPI_Send(data, 5, MPI_INT, 2, 5, copy);
    if (rank == 0) MPI_Recv(into, 64, MPI_INT, 0, 5, copy, MPI_STATUS_IGNORE);
    MPI_Bcast(data, 2, MPI_INT, 0, reversed);
    MPI_Comm_free(&copy);

    MPI_Comm_split(world, rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, world, rank ? 0 : 1, 50, &between);
    if (rank == 0) MPI_Send(data, 6, MPI_INT, 1, 6, between);
    if (rank == 2) MPI_Recv(into, 64, MPI_INT, 0, 6, between, MPI_STATUS_IGNORE);
    MPI_Gather(rank ? data : MPI_IN_PLACE, rank ? 1 : 0, rank ? MPI_INT : MPI_DATATYPE_NULL, into, 1, MPI_INT, 0, world);

    MPI_Ibarrier(world, &r[0]);
    MPI_Iscatter(data, 2, MPI_INT, into, 2, MPI_INT, 1, world, &r[1]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    int *shared;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, world, &shared, &window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
