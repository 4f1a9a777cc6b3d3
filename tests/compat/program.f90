! Scales an array twice.
program scale
  use stagescope
  implicit none
  type(stagescope_stage) :: outer, stage
  double precision :: u(2, 3), factor = 0.5d0
  integer :: step

  u = transpose(reshape([1, 2, 3, 4, 5, 6], [3, 2]))
  do step = 0, 1
    call outer%begin("step", [stagescope_meta("step", step)])
    call stage%begin("scale", parent=outer, file="program.f90", line=12)
    call stage%declare(stagescope_compute, bytes=48_8, operations=6_8)
    call stage%input("factor", factor)
    call stage%input("u", u, lbound(u))
    u = factor*u
    call stage%output("u", u)
    call stage%output("v", -u, halo=[0, 1], axes=["y", "x"])
    call stage%end()
    call outer%end()
  end do
  if (abs(u(2, 3) - 1.5d0) > 0) error stop
end program
