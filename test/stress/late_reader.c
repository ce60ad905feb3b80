/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "late_reader.h"
#include "random.h"
#include "util/test_points.h"

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_drowsy;

static void doze(void)
{
	if (is_drowsy && one_in(64))
		usleep(100);
}

/* No mark shows it yet. */
void test_point_event_read(void)
{
	doze();
}

void test_point_event_unread(void)
{
	doze();
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
}

void reader_make_drowsy(void)
{
	is_drowsy = true;
}

void reader_hold(void)
{
	pthread_mutex_lock(&gate);
}

void reader_let_go(void)
{
	pthread_mutex_unlock(&gate);
}
