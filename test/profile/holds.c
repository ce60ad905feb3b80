/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * When the profiler holds a buffer, for every call that it wraps. One rank talks to itself; the
 * other side of each message goes through PMPI, unseen.
 */
#include <check.h>
#include <mpi.h>
#include <pindown.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "spy.h"

#define SIZE 65536
#define MIN_SIZE (12 << 10)
#define THREADS 4
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MESSAGE(buf, tag) buf, SIZE, MPI_BYTE, 0, tag, MPI_COMM_SELF
#define OK(call) ck_assert_int_eq(call, MPI_SUCCESS)

/* The analyzer knows only some of the calls that start and complete a request. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

static char out[SIZE], in[SIZE], other[SIZE];

static bool is_in_test;

static void fill_buffers(void)
{
	memset(out, 'x', SIZE);
	memset(in, 0, SIZE);
	spy_witness = in;
}

/* A test that fails leaves messages behind, for which the next one could wait for ever. */
static void setup(void)
{
	if (is_in_test)
		MPI_Abort(MPI_COMM_WORLD, 1);
	is_in_test = true;
	fill_buffers();
}

static void teardown(void)
{
	ck_assert_msg(spy_reset(), "a buffer is still held");
	is_in_test = false;
}

static void assert_held_around_message(const void *buf, unsigned int right)
{
	struct spied spied = spy_on(buf);

	ck_assert_mem_eq(in, out, SIZE);
	ck_assert_uint_eq(spied.length, SIZE);
	ck_assert(spied.access & right);
	ck_assert_int_eq(spied.at_acquire, 0);
	ck_assert_int_eq(spied.at_release, 'x');
	ck_assert_int_eq(spied.holds, 0);
}

static __typeof__(MPI_Send) *const sends[] = { MPI_Send, MPI_Bsend, MPI_Rsend, MPI_Ssend };
static __typeof__(MPI_Isend) *const isends[] = { MPI_Isend, MPI_Ibsend, MPI_Irsend, MPI_Issend };
static __typeof__(MPI_Isend) *const inits[] = { MPI_Send_init, MPI_Bsend_init, MPI_Rsend_init,
						MPI_Ssend_init };

START_TEST(each_send_mode_in_each_form)
{
	int mode = _i / 3, form = _i % 3;
	MPI_Request peer, request;

	OK(PMPI_Irecv(MESSAGE(in, 0), &peer));
	if (form == 0) {
		OK(sends[mode](MESSAGE(out, 0)));
	} else {
		OK((form == 1 ? isends : inits)[mode](MESSAGE(out, 0), &request));
		if (form == 2) {
			ck_assert(spy_saw_nothing());
			OK(MPI_Start(&request));
		}
		ck_assert(spy_holds(out));
		OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	}
	OK(PMPI_Wait(&peer, MPI_STATUS_IGNORE));
	assert_held_around_message(out, PINDOWN_REMOTE_READ);
	if (form == 2)
		OK(MPI_Request_free(&request));
}

START_TEST(each_receive)
{
	MPI_Request peer, request = MPI_REQUEST_NULL;
	MPI_Message message;

	OK(PMPI_Issend(MESSAGE(out, 0), &peer));
	if (_i >= 2)
		OK(MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE));
	if (_i == 0)
		OK(MPI_Recv(MESSAGE(in, 0), MPI_STATUS_IGNORE));
	else if (_i == 1)
		OK(MPI_Irecv(MESSAGE(in, 0), &request));
	else if (_i == 2)
		OK(MPI_Mrecv(in, SIZE, MPI_BYTE, &message, MPI_STATUS_IGNORE));
	else
		OK(MPI_Imrecv(in, SIZE, MPI_BYTE, &message, &request));
	ck_assert_int_eq(spy_holds(in), _i % 2);
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	OK(PMPI_Wait(&peer, MPI_STATUS_IGNORE));
	assert_held_around_message(in, PINDOWN_REMOTE_WRITE);
}

START_TEST(sendrecv_holds_both)
{
	OK(MPI_Sendrecv(out, SIZE, MPI_BYTE, 0, 0, MESSAGE(in, 0), MPI_STATUS_IGNORE));
	assert_held_around_message(out, PINDOWN_REMOTE_READ);
	assert_held_around_message(in, PINDOWN_REMOTE_WRITE);
	OK(MPI_Sendrecv_replace(other, SIZE, MPI_BYTE, 0, 0, 0, 0, MPI_COMM_SELF,
				MPI_STATUS_IGNORE));
	ck_assert_int_eq(spy_on(other).acquires, spy_on(in).acquires + spy_on(out).acquires);

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
	MPI_Request requests[2];

	OK(MPI_Isendrecv(out, SIZE, MPI_BYTE, 0, 0, MESSAGE(in, 0), &requests[0]));
	OK(MPI_Isendrecv_replace(other, SIZE, MPI_BYTE, 0, 1, 0, 1, MPI_COMM_SELF, &requests[1]));
	ck_assert(spy_holds(out) && spy_holds(in) && spy_holds(other));
	OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
#endif
}

enum { TEST, TESTALL, TESTANY, TESTSOME, GET_STATUS, WAIT, WAITALL, WAITANY, WAITSOME, WAYS };

/* Tries to complete requests[2]. The calls that need not wait for requests[0] see it too. */
static bool complete(int way, MPI_Request requests[3])
{
	int done = 1, indices[3];

	switch (way) {
	case TEST:
		OK(MPI_Test(&requests[2], &done, MPI_STATUS_IGNORE));
		break;
	case TESTALL:
		OK(MPI_Testall(2, &requests[1], &done, MPI_STATUSES_IGNORE));
		break;
	case TESTANY:
		OK(MPI_Testany(3, requests, indices, &done, MPI_STATUS_IGNORE));
		break;
	case TESTSOME:
		OK(MPI_Testsome(3, requests, &done, indices, MPI_STATUSES_IGNORE));
		break;
	case GET_STATUS:
		OK(MPI_Request_get_status(requests[2], &done, MPI_STATUS_IGNORE));
		break;
	case WAIT:
		OK(MPI_Wait(&requests[2], MPI_STATUS_IGNORE));
		break;
	case WAITALL:
		OK(MPI_Waitall(2, &requests[1], MPI_STATUSES_IGNORE));
		break;
	case WAITANY:
		OK(MPI_Waitany(3, requests, indices, MPI_STATUS_IGNORE));
		break;
	default:
		OK(MPI_Waitsome(3, requests, &done, indices, MPI_STATUSES_IGNORE));
	}
	return done;
}

START_TEST(held_until_complete)
{
	MPI_Request requests[3] = { MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL };
	int way = _i / 2, persistent = _i % 2;

	OK(MPI_Recv_init(MESSAGE(other, 1), &requests[0]));
	OK(MPI_Start(&requests[0]));
	if (persistent)
		OK(MPI_Recv_init(MESSAGE(in, 0), &requests[2]));

	for (int round = 0; round < 2; round++) {
		fill_buffers();
		OK(persistent ? MPI_Startall(1, &requests[2]) :
				MPI_Irecv(MESSAGE(in, 0), &requests[2]));
		if (way < WAIT)
			ck_assert(!complete(way, requests));
		ck_assert(spy_holds(in));
		OK(PMPI_Send(MESSAGE(out, 0)));
		while (!complete(way, requests))
			continue;
		assert_held_around_message(in, PINDOWN_REMOTE_WRITE);
		ck_assert(spy_holds(other));
		OK(MPI_Wait(&requests[2], MPI_STATUS_IGNORE));
	}

	OK(PMPI_Send(MESSAGE(out, 1)));
	OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
	OK(MPI_Request_free(&requests[0]));
	if (persistent)
		OK(MPI_Request_free(&requests[2]));
}

START_TEST(a_cancelled_request_is_released)
{
	MPI_Request request;
	MPI_Status status;
	int cancelled;

	OK((_i ? MPI_Recv_init : MPI_Irecv)(MESSAGE(in, 0), &request));
	if (_i)
		OK(MPI_Start(&request));
	OK(MPI_Cancel(&request));
	ck_assert(spy_holds(in));
	OK(MPI_Wait(&request, &status));
	OK(MPI_Test_cancelled(&status, &cancelled));
	ck_assert(cancelled);
	ck_assert(!spy_holds(in));
	if (_i)
		OK(MPI_Request_free(&request));
}

START_TEST(a_request_freed_in_flight_is_released)
{
	MPI_Request request;

	OK(MPI_Issend(MESSAGE(out, 0), &request));
	ck_assert(spy_holds(out));
	OK(MPI_Request_free(&request));
	OK(PMPI_Recv(MESSAGE(in, 0), MPI_STATUS_IGNORE));
	ck_assert_mem_eq(in, out, SIZE);
}

START_TEST(a_request_completed_unseen_is_released_when_its_handle_returns)
{
	MPI_Request first, request;

	OK(MPI_Irecv(MESSAGE(other, 0), &request));
	first = request;
	OK(PMPI_Cancel(&request));
	OK(PMPI_Wait(&request, MPI_STATUS_IGNORE));
	OK(MPI_Irecv(MESSAGE(in, 0), &request));
	ck_assert_ptr_eq(request, first);
	ck_assert(!spy_holds(other));
	ck_assert(spy_holds(in));
	OK(MPI_Cancel(&request));
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static MPI_Request intruder;

static void intrude(void)
{
	OK(MPI_Irecv(MESSAGE(other, 0), &intruder));
}

/* As another thread may, between MPI's freeing of a request and the profiler's turn. */
START_TEST(a_handle_reused_at_once_keeps_its_new_hold)
{
	MPI_Request first, request;

	OK(MPI_Irecv(MESSAGE(in, 0), &request));
	first = request;
	OK(MPI_Cancel(&request));
	spy_after_next_wait = intrude;
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	ck_assert_ptr_eq(intruder, first);
	ck_assert(!spy_holds(in));
	ck_assert(spy_holds(other));
	OK(MPI_Cancel(&intruder));
	OK(MPI_Wait(&intruder, MPI_STATUS_IGNORE));
}

START_TEST(no_peer_means_no_hold)
{
	MPI_Message message = MPI_MESSAGE_NO_PROC;
	MPI_Request requests[3];

	OK(MPI_Send(out, SIZE, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF));
	OK(MPI_Mrecv(in, SIZE, MPI_BYTE, &message, MPI_STATUS_IGNORE));
	OK(MPI_Isend(out, SIZE, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &requests[0]));
	OK(MPI_Irecv(in, SIZE, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &requests[1]));
	OK(MPI_Send_init(out, SIZE, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &requests[2]));
	OK(MPI_Start(&requests[2]));
	OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
	OK(MPI_Request_free(&requests[2]));
	ck_assert(spy_saw_nothing());
}

/* Sends to ourselves, and frees the type. */
static void send_typed(const void *buf, int count, MPI_Datatype type)
{
	MPI_Request peer;

	OK(MPI_Type_commit(&type));
	OK(PMPI_Irecv(MESSAGE(in, 0), &peer));
	OK(MPI_Send(buf, count, type, 0, 0, MPI_COMM_SELF));
	OK(PMPI_Wait(&peer, MPI_STATUS_IGNORE));
	OK(MPI_Type_free(&type));
}

START_TEST(only_contiguous_messages_from_the_minimum_count)
{
	MPI_Datatype type;
	MPI_Aint address;

	OK(MPI_Type_contiguous(MIN_SIZE - 1, MPI_BYTE, &type));
	send_typed(out, 1, type);
	OK(MPI_Type_vector(SIZE / 2, 1, 2, MPI_BYTE, &type));
	send_typed(out, 1, type);
	OK(MPI_Type_create_resized(MPI_INT, 0, 8, &type));
	send_typed(out, SIZE / 8, type);
	ck_assert(spy_saw_nothing());

	OK(MPI_Type_vector(MIN_SIZE / 8, 2, 2, MPI_INT, &type));
	send_typed(out, 1, type);
	ck_assert_uint_eq(spy_on(out).length, MIN_SIZE);

	OK(MPI_Get_address(&out[100], &address));
	OK(MPI_Type_create_hindexed_block(1, MIN_SIZE, &address, MPI_BYTE, &type));
	send_typed(MPI_BOTTOM, 2, type);
	ck_assert_uint_eq(spy_on(&out[100]).length, 2UL * MIN_SIZE);
}

/* MPI_COMM_WORLD's errors stay fatal, so none may be raised there. */
START_TEST(errors_reach_the_caller_and_hold_nothing)
{
	MPI_Request request, peer;

	ck_assert_int_eq(MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
	ck_assert_int_eq(MPI_Send(out, -1, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_ERR_COUNT);
	ck_assert_int_eq(MPI_Isend(MESSAGE(out, -5), &request), MPI_ERR_TAG);

	OK(MPI_Irecv(in, SIZE / 2, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request));
	OK(PMPI_Isend(MESSAGE(out, 0), &peer));
	ck_assert_int_eq(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
	OK(PMPI_Wait(&peer, MPI_STATUS_IGNORE));
}

/* Counts the rounds in which its buffer was held too briefly or too long. */
static void *churn(void *result)
{
	static _Atomic int tags;
	int tag = tags++, *wrong = result;
	const char *full = getenv("FULL");
	char *buf = malloc(SIZE);

	for (int round = 0; round < (full && *full ? 500000 : 30000); round++) {
		MPI_Request request;

		MPI_Irecv(MESSAGE(buf, tag), &request);
		MPI_Cancel(&request);
		*wrong += !spy_holds(buf);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		*wrong += spy_holds(buf);
	}
	free(buf);
	return NULL;
}

START_TEST(threads_that_reuse_each_others_handles)
{
	pthread_t threads[THREADS];
	int wrong[THREADS] = { 0 };

	for (int i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, &wrong[i]), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < THREADS; i++)
		ck_assert_int_eq(wrong[i], 0);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static Suite *make_suite(void)
{
	Suite *suite = suite_create("profile");
	TCase *holds = tcase_create("holds");

	tcase_add_checked_fixture(holds, setup, teardown);
	tcase_add_loop_test(holds, each_send_mode_in_each_form, 0, 3 * COUNT(sends));
	tcase_add_loop_test(holds, each_receive, 0, 4);
	tcase_add_test(holds, sendrecv_holds_both);
	tcase_add_loop_test(holds, held_until_complete, 0, 2 * WAYS);
	tcase_add_loop_test(holds, a_cancelled_request_is_released, 0, 2);
	tcase_add_test(holds, a_request_freed_in_flight_is_released);
	tcase_add_test(holds, a_request_completed_unseen_is_released_when_its_handle_returns);
	tcase_add_test(holds, a_handle_reused_at_once_keeps_its_new_hold);
	tcase_add_test(holds, no_peer_means_no_hold);
	tcase_add_test(holds, only_contiguous_messages_from_the_minimum_count);
	tcase_add_test(holds, errors_reach_the_caller_and_hold_nothing);
	tcase_add_test(holds, threads_that_reuse_each_others_handles);
	suite_add_tcase(suite, holds);
	return suite;
}

int main(int argc, char **argv)
{
	static char attached[2 * (SIZE + MPI_BSEND_OVERHEAD)];
	SRunner *runner = srunner_create(make_suite());
	int level, failed;

	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	MPI_Buffer_attach(attached, sizeof(attached));
	srunner_set_fork_status(runner, CK_NOFORK);
	srunner_set_tap(runner, "-");
	srunner_run_all(runner, CK_SILENT);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	MPI_Finalize();
	return failed || level != MPI_THREAD_MULTIPLE;
}
