! Writes a file of each kind. Its argument says what to change: nothing, rounding, value or header.
program unformatted
  use iso_fortran_env, only: int32, real32, real64
  implicit none
  character(16) :: change
  real(real64) :: u(6, 4)
  integer(int32) :: step
  integer :: i

  call get_command_argument(1, change)
  u = reshape([(1 + i / 7.0_real64, i = 1, size(u))], shape(u))
  step = 3
  if (change == 'rounding') u = nearest(u, 1.0_real64)
  if (change == 'value') u(3, 2) = u(3, 2) + 0.5_real64
  if (change == 'header') step = 4

  call start('double')
  write (10) u
  call start('single')
  write (10) real(u, real32)
  call start('several')
  write (10) u(:, 1)
  write (10)
  write (10) u(:, 2)
  call start('headed')
  write (10) step, size(u)
  write (10) u
  call start('mixed')
  write (10) step, size(u), u
  call start('negative')
  write (10) -step, real(u, real32)
  close (10)

contains

  subroutine start(name)
    character(*), intent(in) :: name
    close (10)
    open (10, file=trim(change)//'.'//name, form='unformatted', access='sequential')
  end subroutine

end program
