! Rain that forms, falls and evaporates in columns of air. It has no marks.
module weather
  implicit none
  integer, parameter :: dp = kind(1.0d0), nlev = 24, ncol = 16, nblocks = 4

  type :: constants
    real(dp) :: latent = 2500.0_dp, threshold = 5.0e-4_dp, fall_speed = 4.0_dp
  end type constants

  type(constants) :: physics
  real(dp) :: pressure(nlev)
  real(dp), allocatable, dimension(:, :, :) :: t, q, cloud, rain

contains

  elemental function saturation(temperature, p) result(qs)
    real(dp), intent(in) :: temperature, p
    real(dp) :: qs
    qs = 380.0_dp / p * exp(17.27_dp * (temperature - 273.0_dp) / (temperature - 36.0_dp))
  end function saturation

  subroutine set_up()
    integer :: i, k, b
    allocate(t(ncol, nlev, nblocks), q(ncol, nlev, nblocks))
    allocate(cloud(ncol, nlev, nblocks), rain(ncol, nlev, nblocks))
    do k = 1, nlev
      pressure(k) = 30000.0_dp + 2900.0_dp * k
    end do
    do b = 1, nblocks
      do k = 1, nlev
        do i = 1, ncol
          t(i, k, b) = 240.0_dp + 2.1_dp * k + sin(0.37_dp * (i + ncol * b))
          q(i, k, b) = saturation(t(i, k, b), pressure(k)) * (1.0_dp + 0.4_dp * cos(0.3_dp * k + i))
        end do
      end do
    end do
    cloud = 0
    rain = 0
  end subroutine set_up

  subroutine condense(n, t, q, cloud)
    integer, intent(in) :: n
    real(dp), intent(inout) :: t(n, nlev), q(n, nlev), cloud(n, nlev)
    real(dp) :: qs, slope, change
    integer :: i, k
    do k = 1, nlev
      do i = 1, n
        qs = saturation(t(i, k), pressure(k))
        slope = qs * 4093.0_dp / (t(i, k) - 36.0_dp)**2
        change = max((q(i, k) - qs) / (1.0_dp + physics%latent * slope), -cloud(i, k))
        q(i, k) = q(i, k) - change
        cloud(i, k) = cloud(i, k) + change
        t(i, k) = t(i, k) + physics%latent * change
      end do
    end do
  end subroutine condense

  subroutine precipitate(dt, cloud, rain)
    real(dp), intent(in) :: dt
    real(dp), intent(inout) :: cloud(:, :), rain(:, :)
    real(dp) :: flux(size(rain, 1), 0:nlev), formed
    integer :: i, k
    do k = 1, nlev
      do i = 1, size(rain, 1)
        formed = 1.0e-3_dp * dt * max(cloud(i, k) - physics%threshold, 0.0_dp)
        cloud(i, k) = cloud(i, k) - formed
        rain(i, k) = rain(i, k) + formed
      end do
    end do
    do i = 1, size(rain, 1)
      flux(i, 0) = 0
      do k = 1, nlev
        flux(i, k) = physics%fall_speed * sqrt(1.0e5_dp / pressure(k)) * rain(i, k)
      end do
    end do
    do k = 1, nlev
      do i = 1, size(rain, 1)
        rain(i, k) = rain(i, k) + dt * (flux(i, k - 1) - flux(i, k)) / 400.0_dp
      end do
    end do
  end subroutine precipitate

  subroutine step(dt)
    real(dp), intent(in) :: dt
    integer :: b
    !$omp parallel do
    do b = 1, nblocks
      call condense(ncol, t(:, :, b), q(:, :, b), cloud(:, :, b))
      call precipitate(dt, cloud(:, :, b), rain(:, :, b))
    end do
  end subroutine step

  function total(water) result(amount)
    real(dp), intent(in) :: water(:, :, :)
    real(dp) :: amount
    amount = sum(water)
  end function total

end module weather

program showers
  use weather
  implicit none
  integer :: n
  real(dp) :: amount
  call set_up()
  do n = 1, 5
    call step(20.0_dp)
  end do
  amount = total(rain)
  print '(a, es24.16)', 'rain', amount
end program showers
