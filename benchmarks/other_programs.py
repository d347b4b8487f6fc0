"""Programs as a user would write them, which the simulator's speed was not tuned for."""


def stencil(mpi, *, iterations: int = 40):
    """Three dimensions, one after another, with blocking exchanges and an open boundary."""
    shape = (8, 8, mpi.size // 64)
    strides = (mpi.size // 8, mpi.size // 64, 1)
    for step in mpi.iterations(iterations):
        with mpi.region("step"):
            for side, stride in zip(shape, strides, strict=True):
                place = mpi.rank // stride % side
                lower, upper = mpi.rank - stride if place else None, mpi.rank + stride if place < side - 1 else None
                before = [mpi.irecv(peer, tag=stride) for peer in (lower, upper) if peer is not None]
                for peer in (lower, upper):
                    if peer is not None:
                        yield from mpi.send(peer, 2048, tag=stride)
                yield from mpi.waitall(before)
            yield from mpi.compute("first", 0.012)
            yield from mpi.compute("second", 0.008)
            if step % 5 == 0:
                yield from mpi.allreduce(16)


def multigrid(mpi, *, iterations: int = 40):
    """A V-cycle in a ring, whose coarser levels have fewer ranks."""
    for _ in mpi.iterations(iterations):
        for level in (0, 1, 2, 3, 2, 1, 0):
            stride = 2**level
            if mpi.rank % stride == 0:
                with mpi.region(f"level_{level}"):
                    left, right = (mpi.rank - stride) % mpi.size, (mpi.rank + stride) % mpi.size
                    yield from mpi.sendrecv(right, left, 16384 >> level, tag=level)
                    yield from mpi.sendrecv(left, right, 16384 >> level, tag=level)
                    yield from mpi.compute("first", 0.006 / 4**level)
        yield from mpi.compute("second", 0.008)
        yield from mpi.allreduce(8)


def summa(mpi, *, iterations: int = 40):
    """A matrix product, with broadcasts along the rows and the columns."""
    rows, columns = mpi.grid
    row = yield from mpi.split(mpi.rank // columns)
    column = yield from mpi.split(mpi.rank % columns)
    for step in mpi.iterations(iterations):
        yield from mpi.compute("second", 0.008)
        yield from mpi.bcast(8192, root=step % columns, comm=row)
        yield from mpi.bcast(8192, root=step % rows, comm=column)
        yield from mpi.compute("first", 0.012)
