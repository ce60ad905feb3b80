/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Looks like a program that has initialized an MPI of another make. */
int PMPI_Initialized(int *flag);

int PMPI_Initialized(int *flag)
{
	*flag = 1;
	return 0;
}

int main(void)
{
	return 0;
}
