! Three steps through the mpi_f08 module, and one call through the older bindings.
subroutine old_style()
  use mpi
  integer :: error
  call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine

program ring
  use mpi_f08
  integer :: rank, step
  double precision :: out(4), in(4)
  type(MPI_Request) :: requests(2)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  out = rank
  do step = 1, 3
    call MPI_Irecv(in, 4, MPI_DOUBLE_PRECISION, 1 - rank, step, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(out, 4, MPI_DOUBLE_PRECISION, 1 - rank, step, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call MPI_Allreduce(MPI_IN_PLACE, out, 4, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  end do
  call old_style()
  if (rank == 0) print '(i0)', int(out(1))
  call MPI_Finalize()
end program
