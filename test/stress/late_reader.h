/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Holds up the uffd monitor's reader after an event has woken it, as a busy scheduler may. That
 * makes the unmap race as likely on an idle machine with many processors as on any other.
 */
#ifndef STRESS_LATE_READER_H
#define STRESS_LATE_READER_H

/* From now on it oversleeps once in a while. */
void reader_make_drowsy(void);

/* It reads no event between these two. */
void reader_hold(void);
void reader_let_go(void);

#endif
