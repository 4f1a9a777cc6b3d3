! A stage in Fortran. The tests find lines by their comments.
program bound
  use stagescope
  implicit none
  type(stagescope_stage) :: stage
  integer :: step, i
  real :: ratio, u(-1:2, 3)

  u = 0
  do step = 0, 2
    call stage%begin("solve") ! entry
    call stage%input("u", u, lbound(u))
    ratio = real(step - 2)/(step - 2) ! divides
    do i = -1, 2
      u(i, 3) = step + i ! writes
    end do
    if (command_argument_count() > 0) u(-1, 2) = 1
    call stage%output("u", u, lbound(u))
    call stage%end()
  end do
end program
