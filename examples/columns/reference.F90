! Column physics as a weather model has it: one call for each block of columns, on several threads.
! Its argument is the length of a block; with 0 it makes one call, and declares no blocks.
#include <stagescope/stagescope.fh>
program columns
  use, intrinsic :: iso_fortran_env, only: real64
  use stagescope
  implicit none
  integer, parameter :: ncol = 200, nlev = 12, steps = 3
  real(real64) :: t(ncol, nlev), q(ncol, nlev), rain(ncol, nlev)
  integer :: length, step, first, last, i, k
  character(16) :: word

  call get_command_argument(1, word)
  length = 32
  if (word /= "") read (word, *) length
  do concurrent(i=1:ncol, k=1:nlev)
    t(i, k) = 295 - 5*k + 3*sin(0.1_real64*i)
    q(i, k) = 0.02_real64*exp(-0.35_real64*k)*(1 + 0.3_real64*cos(0.07_real64*i))
  end do

  do step = 0, steps - 1
    if (length == 0) then
      call whole_step()
      cycle
    end if
    !$omp parallel do private(last) schedule(dynamic)
    do first = 1, ncol, length
      last = min(first + length - 1, ncol)
      call block_step(first, t(first:last, :), q(first:last, :), rain(first:last, :))
    end do
  end do
  print '(a, f0.9)', "reference: mean temperature ", sum(t)/size(t)

contains

  subroutine whole_step()
    type(stagescope_stage) :: stage
    call stage%begin("condense", [stagescope_meta("step", step)], &
                     STAGESCOPE_HERE)
    STAGESCOPE_INPUT(stage, t)
    STAGESCOPE_INPUT(stage, q)
    call condense(t, q, rain)
    STAGESCOPE_OUTPUT(stage, t)
    STAGESCOPE_OUTPUT(stage, q)
    STAGESCOPE_OUTPUT(stage, rain)
    call stage%end()
  end subroutine

  subroutine block_step(first, t, q, rain)
    integer, intent(in) :: first
    real(real64), intent(inout) :: t(:, :), q(:, :), rain(:, :)
    type(stagescope_stage) :: stage
    call stage%begin("condense", [stagescope_meta("step", step), stagescope_meta("block", first/length)], &
                     STAGESCOPE_HERE)
    call stage%input("t", t, global_shape=[ncol, nlev], global_start=[first, 1])
    call stage%input("q", q, global_shape=[ncol, nlev], global_start=[first, 1])
    call condense(t, q, rain)
    call stage%output("t", t, global_shape=[ncol, nlev], global_start=[first, 1])
    call stage%output("q", q, global_shape=[ncol, nlev], global_start=[first, 1])
    call stage%output("rain", rain, global_shape=[ncol, nlev], global_start=[first, 1])
    call stage%end()
  end subroutine

  ! Half of the vapour above saturation rains out, and warms the air.
  elemental subroutine condense(t, q, rain)
    real(real64), intent(inout) :: t, q
    real(real64), intent(out) :: rain
    rain = 0.5_real64*max(q - 0.0038_real64*exp(17.3_real64*(t - 273)/(t - 36)), 0.0_real64)
    q = q - rain
    t = t + 2500*rain
  end subroutine
end program
