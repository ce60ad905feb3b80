/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives gcov's counters pages of their own, for counters.c. It needs -fdata-sections. */
SECTIONS
{
	.counters :
	{
		/* Padded from within, so that the program's data stays one segment. */
		. = ALIGN(64K);
		counters_start = .;
		*(.bss.__gcov0.*)
		. = ALIGN(64K);
		counters_end = .;
	}
}
INSERT AFTER .bss;
