/* SPDX-License-Identifier: BSD-3-Clause */

/* What the models share, and lib/monitor/uffd/delivery.c. */

#define BIT(number) (1 << (number))

/* A fault is a hidden variable that stays 0. It shows its name in the report of a search. */
#define forbid(fault, condition) assert(!(condition) || fault)

hidden byte i; /* means nothing outside a d_step */

byte delivery; /* the sequence: odd while events are being delivered */

#define delivery_is_pending (delivery & 1)

/*
 * Waits for the present delivery alone. The caller has a byte seen_delivery. Never begin an option
 * with it: its else would then yield to the other options.
 */
inline settle()
{
	atomic {
		if
		:: delivery_is_pending ->
			seen_delivery = delivery;
			delivery != seen_delivery;
			seen_delivery = 0
		:: else
		fi
	}
}
