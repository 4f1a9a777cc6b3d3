! A wave that runs up a beach, by the shallow-water equations. It has no marks, and one bug.
module water
  implicit none
  integer, parameter :: dp = kind(1.0d0), n = 100
  real(dp), parameter :: gravity = 9.81_dp, dx = 1.0_dp, dt = 0.05_dp, roughness = 0.003_dp

contains

  subroutine set_up(bed, level, u)
    real(dp), intent(out) :: bed(n), level(n), u(0:n)
    integer :: i
    do i = 1, n
      bed(i) = -2.0_dp + 1.9_dp * i / n
      level(i) = -0.5_dp * exp(-((i - 60) / 8.0_dp)**2)
    end do
    u = 0
  end subroutine set_up

  subroutine accelerate(level, u)
    real(dp), intent(in) :: level(n)
    real(dp), intent(inout) :: u(0:n)
    integer :: i
    do i = 1, n - 1
      u(i) = u(i) - dt * gravity * (level(i + 1) - level(i)) / dx
    end do
  end subroutine accelerate

  subroutine apply_friction(bed, level, u)
    real(dp), intent(in) :: bed(n), level(n)
    real(dp), intent(inout) :: u(0:n)
    real(dp) :: depth
    integer :: i
    do i = 1, n - 1
      depth = level(i) - bed(i)
      u(i) = u(i) / (1 + dt * roughness * abs(u(i)) / sqrt(depth))
    end do
  end subroutine apply_friction

  subroutine move_water(bed, u, level)
    real(dp), intent(in) :: bed(n), u(0:n)
    real(dp), intent(inout) :: level(n)
    integer :: i
    do i = 1, n
      level(i) = level(i) + dt * (bed(i) * u(i) - bed(max(i - 1, 1)) * u(i - 1)) / dx
    end do
  end subroutine move_water

end module water

program beach
  use water
  implicit none
  real(dp) :: bed(n), level(n), u(0:n)
  integer :: step
  call set_up(bed, level, u)
  do step = 1, 400
    call accelerate(level, u)
    call apply_friction(bed, level, u)
    call move_water(bed, u, level)
  end do
  print '(a, f8.4)', 'mean level', sum(level) / n
end program beach
