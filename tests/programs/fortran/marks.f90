! Every kind of field that the Fortran module takes. With an argument, it makes mistakes.
program marks
  use, intrinsic :: iso_fortran_env
  use stagescope
  implicit none
  type :: particle
    integer :: id
    real(real64) :: mass
  end type
  type(stagescope_stage) :: outer, stage, unused
  real(real64) :: u(-1:4, 0:3, 2)
  real(real32), allocatable :: none(:, :)
  integer(int8) :: many(2, 1, 2, 1, 2, 1, 2)
  type(particle) :: particles(3)
  integer :: i
  character(8) :: scheme = "up"

  u = reshape([(real(i, real64), i=1, size(u))], shape(u))
  many = reshape([(int(i, int8), i=1, size(many))], shape(many))
  particles = [(particle(i, 0.5_real64*i), i=1, 3)]
  allocate (none(3, 0))

  call outer%begin("outer  ", [stagescope_meta("step", 7_int64), stagescope_meta("dt", 0.5), &
                               stagescope_meta("last", .true.), stagescope_meta("scheme", trim(scheme)//"wind  ")], &
                   file="marks.f90", line=24)
  call stage%begin("inner", parent=outer)
  call stage%declare(stagescope_compute, operations=10_int64)
  call stage%input("u", u, lbound(u), halo=[1, 1, 0], upper_halo=[2, 1, 0], fill=-999, axes=["x  ", "y  ", "lev"])
  call stage%input("section", u(4:-1:-2, 1:2, 2))
  call stage%input("none", none)
  call stage%input("backwards", u(3:1, 0, 1))
  call stage%input("far backwards", u(:, 2:-1 - command_argument_count(), 1))
  call stage%input("many", many)
  call stage%input("masses", particles%mass)
  call stage%input("flags", [.true., .false., .true.])
  call stage%input("short", [1_int16, -2_int16], fill=-2)
  call stage%input("long", 2_int64**60 + 1)
  call stage%input("wave", [(1.0, 2.0), (3.0, -4.0)])
  call stage%input("wide", (1.0_real64, 2.0_real64))
  call stage%output("twice", real(2*u(:, 0, 1), real32))
  if (command_argument_count() > 0) then
    call stage%input("bounds", u, [1, 1])
    call stage%input("derived", particles)
    call stage%input("filled", many, fill=300)
    call pass_assumed_size(u)
  end if
  call stage%end()
  if (command_argument_count() > 0) call stage%output("late", u)
  if (command_argument_count() > 0) call unused%output("early", u)
  call outer%end()
  print *, stagescope_is_recording()
  if (stagescope_is_recording()) stop

  print '(a)', "["//stagescope_start("own.trace", ["level=summary"])//"]"
  call stage%begin("own")
  call stage%output("u", u)
  call stage%end()
  print '(a)', "["//stagescope_finish()//"]", stagescope_start("own.trace")

contains

  subroutine pass_assumed_size(v)
    real(real64), intent(in) :: v(6, *)
    call stage%input("assumed", v)
  end subroutine
end program
