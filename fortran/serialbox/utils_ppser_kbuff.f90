! Writes a field of three axes that the program holds only one plane at a time.
module utils_ppser_kbuff
  use, intrinsic :: iso_c_binding, only: c_int
  use m_serialize, only: t_savepoint, t_serializer
  use stagescope_serialbox_bridge
  use utils_ppser, only: ppser_mode_write
  implicit none
  private
  public :: fs_write_kbuff, finalize_kbuff

contains

  subroutine fs_write_kbuff(serializer, savepoint, fieldname, field, k, k_size, mode, minushalos, plushalos)
    type(t_serializer), intent(in) :: serializer
    type(t_savepoint), intent(in) :: savepoint
    character(*), intent(in) :: fieldname
    type(*), dimension(..), intent(in), target :: field
    integer, intent(in) :: k, k_size, mode
    integer, intent(in), optional :: minushalos(:), plushalos(:)
    integer(c_int) :: halo(8)
    if (.not. ss_is_enabled()) return
    if (mode /= ppser_mode_write) call ss_fail(c_text("fs_write_kbuff only writes; '"//trim(fieldname)//"' is not read"))
    call interleave(minushalos, plushalos, halo)
    call ss_write_plane(serializer%serializer_ptr, savepoint%savepoint_ptr, c_text(fieldname), array(field), k, k_size, halo)
  end subroutine

  subroutine finalize_kbuff()
    call ss_require_no_planes()
  end subroutine
end module
