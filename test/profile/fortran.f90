! SPDX-License-Identifier: BSD-3-Clause
! Sends through Fortran's bindings, which the profiler cannot see.
program fortran
  use mpi
  implicit none
  integer :: numbers(65536) = 7, err

  call MPI_Init(err)
  call MPI_Sendrecv_replace(numbers, size(numbers), MPI_INTEGER, 0, 0, 0, 0, MPI_COMM_SELF, &
                            MPI_STATUS_IGNORE, err)
  call MPI_Finalize(err)
end program fortran
