from trace_helpers import Sketch

from tracetruth.data.events import Kind

MS = 1_000_000


def sent_and_received_ms(trace):
    return list(zip((trace.messages.send_ns // MS).tolist(), (trace.messages.receive_ns // MS).tolist(), strict=True))


def test_messages_do_not_overtake_within_a_tag_but_do_across_tags():
    run = Sketch(ranks=2)
    run[0].send(1, 1, 1).send(1, 2, 2).send(1, 3, 3, tag=7)
    run[1].recv(0, 0, 4, tag=7).recv(0, 4, 5).recv(0, 5, 6)
    assert sent_and_received_ms(run.trace()) == [(1, 5), (2, 6), (3, 4)]


def test_receives_match_in_the_order_of_posting_not_of_completion():
    run = Sketch(ranks=2)
    run[0].send(1, 2, 2).send(1, 3, 3)
    run[1].irecv(0, request=5).irecv(1, request=6).wait(4, 5, received={6: 0}).wait(6, 7, received={5: 0})
    trace = run.trace()
    assert sent_and_received_ms(trace) == [(2, 7), (3, 5)]
    assert trace.visits.enter_ns[trace.messages.post_visit].tolist() == [0, MS]


def test_a_request_id_may_be_used_again():
    run = Sketch(ranks=2)
    run[0].isend(1, 0, request=1).wait(1, 2, sent=[1]).isend(1, 3, request=1).wait(4, 5, sent=[1])
    run[1].recv(0, 0, 2).recv(0, 2, 5)
    trace = run.trace()
    assert trace.visits.enter_ns[trace.messages.send_done_visit].tolist() == [MS, 4 * MS]


def test_cancelled_requests_take_no_part():
    run = Sketch(ranks=2)
    run[0].isend(1, 0, request=1).event(Kind.REQUEST_CANCELLED, 1, 0, 0, 0, 0, 1).send(1, 2, 2)
    run[1].irecv(0, request=1).event(Kind.REQUEST_CANCELLED, 1, 0, 0, 0, 0, 1).recv(0, 1, 3)
    trace = run.trace()
    assert sent_and_received_ms(trace) == [(2, 3)]
    assert trace.skipped == {}


def test_one_thread_may_complete_what_another_posted():
    run = Sketch(ranks=2, threads=2)
    run[0, 1].send(1, 1, 1)
    run[0, 0].send(1, 2, 2)
    run[1, 1].irecv(0, request=1).recv(0, 1, 3)
    run[1, 0].wait(4, 5, received={1: 0})
    trace = run.trace()
    assert sent_and_received_ms(trace) == [(2, 3), (1, 5)]
    assert trace.visits.location[trace.messages.post_visit].tolist() == [3, 3]


def test_threads_may_each_number_their_own_requests():
    run = Sketch(ranks=2, threads=2)
    run[0].send(1, 2, 2).send(1, 3, 3)
    run[1, 0].irecv(0, request=1).wait(4, 6, received={1: 0})
    run[1, 1].irecv(1, request=1).wait(4, 7, received={1: 0})
    assert sent_and_received_ms(run.trace()) == [(2, 6), (3, 7)]


def test_records_without_a_partner_are_counted():
    run = Sketch(ranks=2)
    run[0].send(1, 0, 1, tag=1).irecv(2, request=1)
    run[1].recv(0, 0, 1, tag=2)
    expected = {"sends without a receive": 1, "receives without a send": 1, "receives that never complete": 1}
    assert run.trace().skipped == expected


def test_collectives_are_counted_for_each_communicator():
    run = Sketch(ranks=3)
    pair = run.communicator([2, 0])
    run.collective("MPI_Bcast", 0, 1, root=2, communicator=pair).collective("MPI_Barrier", [1, 0, 1], 2)
    calls = run.trace().collectives
    assert calls.instance.tolist() == [0, 0, 1, 1, 1]
    assert calls.location.tolist() == [0, 2, 0, 1, 2]
    assert calls.root.tolist() == [2, 2, -1, -1, -1]


def test_each_rank_has_its_own_self_communicator():
    run = Sketch(ranks=2)
    alone = run.communicator([])
    for rank in range(2):
        run[rank].event(Kind.COLLECTIVE_END, 1, alone, 0, -1)
    assert run.trace().collectives.instance.tolist() == [0, 1]


def test_locks_are_sorted_by_acquisition_and_a_nested_lock_is_held_once():
    run = Sketch(ranks=2, threads=2)
    run[0, 0].event(Kind.ACQUIRE_LOCK, 5, 9, 2).event(Kind.RELEASE_LOCK, 6, 9, 2)
    run[0, 1].event(Kind.ACQUIRE_LOCK, 1, 9, 1).event(Kind.ACQUIRE_LOCK, 2, 9, 1)
    run[0, 1].event(Kind.RELEASE_LOCK, 3, 9, 1).event(Kind.RELEASE_LOCK, 4, 9, 1)
    run[1, 0].event(Kind.ACQUIRE_LOCK, 0, 9, 1).event(Kind.RELEASE_LOCK, 9, 9, 1)
    locks = run.trace().locks
    assert locks.lock.tolist() == [0, 0, 1]
    assert ((locks.release_ns - locks.acquire_ns) // MS).tolist() == [3, 1, 9]
