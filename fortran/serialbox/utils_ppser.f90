! The state that code expanded from !$ser directives uses. As in Serialbox, it passes on all of m_serialize.
module utils_ppser
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env
  use m_serialize
  use stagescope_serialbox_bridge, only: c_text, ss_fail, ss_is_at, ss_require_no_planes
  implicit none
  private :: c_text, ss_fail, ss_is_at, ss_require_no_planes

  integer, parameter :: ppser_mode_write = 0

  type(t_serializer) :: ppser_serializer, ppser_serializer_ref
  type(t_savepoint) :: ppser_savepoint
  logical :: ppser_initialized = .false., ppser_hasref = .false.
  integer :: ppser_mode = ppser_mode_write, ppser_intlength = storage_size(0)/8, ppser_reallength = 4
  character(6) :: ppser_realtype = "float"
  real :: ppser_zrperturb = 0

contains

  subroutine ppser_initialize(directory, prefix, mode, directory_ref, prefix_ref, mpi_rank, rprecision, rperturb, &
                              realtype, archive, unique_id)
    character(*), intent(in) :: directory, prefix
    integer, intent(in), optional :: mode, mpi_rank, realtype
    character(*), intent(in), optional :: directory_ref, prefix_ref, archive
    real(real64), intent(in), optional :: rprecision, rperturb
    logical, intent(in), optional :: unique_id

    if (present(rprecision) .neqv. present(rperturb)) then
      call ss_fail("ppser_initialize takes rprecision and rperturb together, or neither"//c_null_char)
    end if
    if (.not. ppser_initialized) call open_archives()
    ppser_initialized = .true.
    ppser_reallength = 4
    if (present(realtype)) ppser_reallength = realtype
    ppser_realtype = merge("float ", "double", ppser_reallength == 4)
    ppser_zrperturb = 0
    if (present(rperturb)) ppser_zrperturb = real(merge(rperturb, -rperturb*rprecision, rperturb > 0))

  contains

    subroutine open_archives()
      character(:), allocatable :: source
      character(16) :: rank
      logical :: is_its_own_source
      rank = ""
      if (present(mpi_rank)) write (rank, '("_rank", i0)') mpi_rank
      ppser_mode = ppser_mode_write
      if (present(mode)) ppser_mode = mode
      ppser_hasref = present(prefix_ref)
      is_its_own_source = .false.
      call fs_init(unique_id)
      if (ppser_hasref) then
        source = directory
        if (present(directory_ref)) source = directory_ref
        call fs_create_serializer(source, trim(prefix_ref)//rank, "r", ppser_serializer_ref, archive)
        is_its_own_source = ss_is_at(ppser_serializer_ref%serializer_ptr, c_text(directory), c_text(trim(prefix)//rank))
      end if
      ! Opening the reference for writing would wipe it.
      call fs_create_serializer(directory, trim(prefix)//rank, merge("r", "w", is_its_own_source), ppser_serializer, archive)
      call fs_create_savepoint("", ppser_savepoint)
    end subroutine
  end subroutine

  subroutine ppser_finalize()
    if (.not. ppser_initialized) return
    call fs_destroy_savepoint(ppser_savepoint)
    call fs_destroy_serializer(ppser_serializer)
    call fs_destroy_serializer(ppser_serializer_ref)
    ppser_initialized = .false.
    call ss_require_no_planes()
  end subroutine

  subroutine ppser_set_mode(mode)
    integer, intent(in) :: mode
    ppser_mode = mode
  end subroutine

  integer function ppser_get_mode()
    ppser_get_mode = ppser_mode
  end function
end module
