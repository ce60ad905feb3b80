/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The program's environment. */
#ifndef PINDOWN_RUN_EXPORT_H
#define PINDOWN_RUN_EXPORT_H

/* Sets a variable, or fails. */
__attribute__((format(printf, 2, 3))) void export(const char *variable, const char *format, ...);

#endif
