! For Serialbox's pp_ser.py. Its arguments are the mode, and the prefix to write.
module model
  implicit none
  integer, parameter :: wp = 8
contains
  subroutine step(mode, prefix)
    integer, intent(in) :: mode
    character(*), intent(in) :: prefix
    integer, parameter :: ie = 6, je = 5, ke = 3, nboundlines = 1
    real(8) :: u(ie, je, ke), plane(ie, je), dt
    real(4) :: v(8)
    integer(8) :: big
    logical :: wet(3)
    character(5) :: label
    integer :: i, k, n
    !$ser verbatim if (mode == 0) then
    !$ser init directory='data' prefix=prefix mpi_rank=3 realtype=8
    !$ser verbatim else
    !$ser init directory='data' prefix=prefix prefix_ref='ref' mpi_rank=3 realtype=8 rprecision=1d-16 rperturb=1d-3
    !$ser verbatim end if
    !$ser mode mode
    !$ser metainfo ie title='test'
    !$ser register u real IJK
    do n = 1, 2
      u = reshape([(real(i*n, 8), i=1, size(u))], shape(u))
      v = [(real(i), i=1, 8)]
      dt = 0.25d0*n
      big = 2_8**40 + n
      wet = [.true., .false., n == 2]
      label = "upper"
      if (mode /= 0) then
        !$ser zero u v dt
        big = 0
        wet = .not. wet
        label = ""
      end if
      !$ser savepoint dyn-in step=n
      !$ser data u=u odd=v(1:8:2) dt=dt big=big wet=wet label=label
      print *, u(2, 1, 1), u(ie, je, ke), v(3), v(4), dt, big, wet, " ", label
      if (mode /= 0) cycle
      do k = ke, 1, -1
        plane = u(:, :, k) + 1
        !$ser savepoint levels step=n
        !$ser data_kbuff k=k k_size=ke w=plane
      end do
      !$ser off
      !$ser data hidden=dt
      !$ser on
    end do
    !$ser cleanup
  end subroutine
end module

program directives
  use model
  implicit none
  character(8) :: mode, prefix
  call get_command_argument(1, mode)
  call get_command_argument(2, prefix)
  call step(iachar(mode(1:1)) - iachar("0"), trim(prefix))
end program
