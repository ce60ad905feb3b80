/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The scenarios as a program, to link statically or to run under another allocator. */

#include "verdict.h"

int main(int argc, char **argv)
{
	return wrong_data_main(argc, argv);
}
