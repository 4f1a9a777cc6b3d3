! Serialbox's Fortran interface, on Stagescope's archive library. docs/serialbox.md says what differs.
module m_serialize
  use, intrinsic :: iso_c_binding
  use stagescope_descriptor
  use stagescope_serialbox_bridge
  implicit none
  private
  public :: t_serializer, t_savepoint, fs_init, fs_print_debuginfo
  public :: fs_create_serializer, fs_destroy_serializer, fs_serializer_openmode
  public :: fs_create_savepoint, fs_destroy_savepoint
  public :: fs_add_serializer_metainfo, fs_add_savepoint_metainfo, fs_add_field_metainfo
  public :: fs_get_serializer_metainfo, fs_get_savepoint_metainfo, fs_get_field_metainfo
  public :: fs_register_field, fs_write_field, fs_read_field
  public :: fs_field_exists, fs_get_rank, fs_get_size, fs_get_total_size, fs_get_halos
  public :: fs_enable_serialization, fs_disable_serialization, fs_is_serialization_on
  public :: fs_boolsize, fs_intsize, fs_longsize, fs_floatsize, fs_doublesize

  character(*), parameter :: modes = "rwa"

  type :: t_serializer
    type(c_ptr) :: serializer_ptr = c_null_ptr
  end type

  type :: t_savepoint
    type(c_ptr) :: savepoint_ptr = c_null_ptr
    character(256) :: savepoint_name = ""
  end type

  ! One procedure of assumed type would do, but gfortran 12 loses the type of a string on the way.
  interface fs_write_field
    module procedure write_logical, write_bool, write_int, write_long, write_float, write_double, write_string
  end interface

  interface fs_read_field
    module procedure read_logical, read_bool, read_int, read_long, read_float, read_double, read_string
  end interface

  logical :: numbers_savepoints = .false.
  integer :: next_id = 0

contains

  subroutine fs_init(enable_unique_savepoint_id)
    logical, intent(in), optional :: enable_unique_savepoint_id
    if (present(enable_unique_savepoint_id)) numbers_savepoints = enable_unique_savepoint_id
  end subroutine

  subroutine fs_create_serializer(directory, prefix, mode, serializer, opt_archive)
    character(*), intent(in) :: directory, prefix
    character, intent(in) :: mode
    type(t_serializer), intent(out) :: serializer
    character(*), intent(in), optional :: opt_archive
    character(:), allocatable :: back_end
    back_end = "Binary"
    if (present(opt_archive)) back_end = opt_archive
    if (index(modes, mode) == 0) call ss_fail(c_text("the mode is '"//mode//"'; it takes 'r', 'w' or 'a'"))
    serializer%serializer_ptr = ss_open(c_text(directory), c_text(prefix), index(modes, mode) - 1, c_text(back_end))
  end subroutine

  subroutine fs_destroy_serializer(serializer)
    type(t_serializer), intent(inout) :: serializer
    call ss_close(serializer%serializer_ptr)
    serializer%serializer_ptr = c_null_ptr
  end subroutine

  character function fs_serializer_openmode(serializer)
    type(t_serializer), intent(in) :: serializer
    integer :: position
    position = ss_mode(serializer%serializer_ptr) + 1
    fs_serializer_openmode = modes(position:position)
  end function

  subroutine fs_print_debuginfo(serializer)
    type(t_serializer), intent(in) :: serializer
    call ss_print(serializer%serializer_ptr)
  end subroutine

  ! The earlier savepoint is not freed, since the program may hold a copy of it.
  subroutine fs_create_savepoint(savepointname, savepoint)
    character(*), intent(in) :: savepointname
    type(t_savepoint), intent(out) :: savepoint
    savepoint = t_savepoint(ss_new_savepoint(c_text(savepointname)), savepointname)
    if (.not. numbers_savepoints) return
    call fs_add_savepoint_metainfo(savepoint, "ID", next_id)
    next_id = next_id + 1
  end subroutine

  subroutine fs_destroy_savepoint(savepoint)
    type(t_savepoint), intent(inout) :: savepoint
    call ss_delete_savepoint(savepoint%savepoint_ptr)
    savepoint = t_savepoint()
  end subroutine

  type(c_ptr) function created(savepoint)
    type(t_savepoint), intent(in) :: savepoint
    created = savepoint%savepoint_ptr
    if (.not. c_associated(created)) call ss_fail(c_text("a savepoint has not been created. Call fs_create_savepoint"))
  end function

  subroutine fs_add_serializer_metainfo(serializer, key, val)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: key
    class(*), intent(in), target :: val
    call ss_add_meta(serializer%serializer_ptr, c_null_ptr, c_null_char, c_text(key), scalar(val))
  end subroutine

  subroutine fs_add_savepoint_metainfo(savepoint, key, val)
    type(t_savepoint), intent(in) :: savepoint
    character(*), intent(in) :: key
    class(*), intent(in), target :: val
    call ss_add_meta(c_null_ptr, created(savepoint), c_null_char, c_text(key), scalar(val))
  end subroutine

  subroutine fs_add_field_metainfo(serializer, fieldname, key, val)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname, key
    class(*), intent(in), target :: val
    call ss_add_meta(serializer%serializer_ptr, c_null_ptr, c_text(fieldname), c_text(key), scalar(val))
  end subroutine

  subroutine fs_get_serializer_metainfo(serializer, key, val)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: key
    class(*), target :: val
    call ss_get_meta(serializer%serializer_ptr, c_null_ptr, c_null_char, c_text(key), scalar(val))
  end subroutine

  subroutine fs_get_savepoint_metainfo(savepoint, key, val)
    type(t_savepoint), intent(in) :: savepoint
    character(*), intent(in) :: key
    class(*), target :: val
    call ss_get_meta(c_null_ptr, created(savepoint), c_null_char, c_text(key), scalar(val))
  end subroutine

  subroutine fs_get_field_metainfo(serializer, fieldname, key, val)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname, key
    class(*), target :: val
    call ss_get_meta(serializer%serializer_ptr, c_null_ptr, c_text(fieldname), c_text(key), scalar(val))
  end subroutine

  subroutine fs_register_field(serializer, fieldname, data_type, bytes_per_element, isize, jsize, ksize, lsize, &
                               iminushalo, iplushalo, jminushalo, jplushalo, kminushalo, kplushalo, lminushalo, lplushalo)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname, data_type
    integer, intent(in) :: bytes_per_element, isize, jsize, ksize, lsize
    integer, intent(in) :: iminushalo, iplushalo, jminushalo, jplushalo, kminushalo, kplushalo, lminushalo, lplushalo
    character(6), parameter :: names(5) = [character(6) :: "bool", "int", "long", "float", "double"]
    integer, parameter :: bytes(5) = [1, 4, 8, 4, 8]
    integer :: type_id
    type_id = findloc(names == data_type .and. bytes == bytes_per_element, .true., 1)
    if (type_id == 0) call ss_fail(c_text("field '"//trim(fieldname)//"': the type must be bool (1 byte), int (4), "// &
                                          "long (8), float (4) or double (8)"))
    call ss_register(serializer%serializer_ptr, c_text(fieldname), type_id, [isize, jsize, ksize, lsize], &
                     [iminushalo, iplushalo, jminushalo, jplushalo, kminushalo, kplushalo, lminushalo, lplushalo])
  end subroutine

  subroutine write_logical(serializer, savepoint, fieldname, field, minushalos, plushalos)
    logical, dimension(..), intent(in), target :: field
    include "write_field.inc"
  end subroutine

  subroutine read_logical(serializer, savepoint, fieldname, field, rperturb)
    logical, dimension(..), intent(inout), target :: field
    include "read_field.inc"
  end subroutine

  subroutine write_bool(serializer, savepoint, fieldname, field, minushalos, plushalos)
    logical(c_bool), dimension(..), intent(in), target :: field
    include "write_field.inc"
  end subroutine

  subroutine read_bool(serializer, savepoint, fieldname, field, rperturb)
    logical(c_bool), dimension(..), intent(inout), target :: field
    include "read_field.inc"
  end subroutine

  subroutine write_int(serializer, savepoint, fieldname, field, minushalos, plushalos)
    integer(c_int32_t), dimension(..), intent(in), target :: field
    include "write_field.inc"
  end subroutine

  subroutine read_int(serializer, savepoint, fieldname, field, rperturb)
    integer(c_int32_t), dimension(..), intent(inout), target :: field
    include "read_field.inc"
  end subroutine

  subroutine write_long(serializer, savepoint, fieldname, field, minushalos, plushalos)
    integer(c_int64_t), dimension(..), intent(in), target :: field
    include "write_field.inc"
  end subroutine

  subroutine read_long(serializer, savepoint, fieldname, field, rperturb)
    integer(c_int64_t), dimension(..), intent(inout), target :: field
    include "read_field.inc"
  end subroutine

  subroutine write_float(serializer, savepoint, fieldname, field, minushalos, plushalos)
    real(c_float), dimension(..), intent(in), target :: field
    include "write_field.inc"
  end subroutine

  subroutine read_float(serializer, savepoint, fieldname, field, rperturb)
    real(c_float), dimension(..), intent(inout), target :: field
    include "read_field.inc"
  end subroutine

  subroutine write_double(serializer, savepoint, fieldname, field, minushalos, plushalos)
    real(c_double), dimension(..), intent(in), target :: field
    include "write_field.inc"
  end subroutine

  subroutine read_double(serializer, savepoint, fieldname, field, rperturb)
    real(c_double), dimension(..), intent(inout), target :: field
    include "read_field.inc"
  end subroutine

  subroutine write_string(serializer, savepoint, fieldname, field, minushalos, plushalos)
    use stagescope_serialbox_bridge, only: array => scalar
    character(*), intent(in), target :: field
    include "write_field.inc"
  end subroutine

  subroutine read_string(serializer, savepoint, fieldname, field, rperturb)
    use stagescope_serialbox_bridge, only: array => scalar
    character(*), intent(inout), target :: field
    include "read_field.inc"
  end subroutine

  logical function fs_field_exists(serializer, fieldname)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname
    fs_field_exists = ss_has_field(serializer%serializer_ptr, c_text(fieldname))
  end function

  integer function fs_get_rank(serializer, fieldname)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname
    integer(c_int) :: sizes(4), halos(8)
    fs_get_rank = ss_layout(serializer%serializer_ptr, c_text(fieldname), sizes, halos)
  end function

  function fs_get_size(serializer, fieldname) result(sizes)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname
    integer(c_int) :: sizes(4), halos(8), count
    count = ss_layout(serializer%serializer_ptr, c_text(fieldname), sizes, halos)
  end function

  function fs_get_halos(serializer, fieldname) result(halos)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname
    integer(c_int) :: sizes(4), halos(8), count
    count = ss_layout(serializer%serializer_ptr, c_text(fieldname), sizes, halos)
  end function

  integer function fs_get_total_size(serializer, fieldname)
    type(t_serializer), intent(in) :: serializer
    character(*), intent(in) :: fieldname
    integer(c_int) :: sizes(4), halos(8), count
    count = ss_layout(serializer%serializer_ptr, c_text(fieldname), sizes, halos)
    fs_get_total_size = product(sizes(:min(count, 4)))
  end function

  subroutine fs_enable_serialization()
    call ss_enable(.true._c_bool)
  end subroutine

  subroutine fs_disable_serialization()
    call ss_enable(.false._c_bool)
  end subroutine

  logical function fs_is_serialization_on()
    fs_is_serialization_on = ss_is_enabled()
  end function

  integer function fs_boolsize()
    fs_boolsize = 1
  end function

  integer function fs_intsize()
    fs_intsize = 4
  end function

  integer function fs_longsize()
    fs_longsize = 8
  end function

  integer function fs_floatsize()
    fs_floatsize = 4
  end function

  integer function fs_doublesize()
    fs_doublesize = 8
  end function
end module
