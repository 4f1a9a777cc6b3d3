! The module `stagescope` with no marks left: compile this file with a program, in place of linking
! the recorder. Its interface is that of stagescope.f90.
module stagescope
  use, intrinsic :: iso_c_binding, only: c_int64_t
  implicit none
  private
  public :: stagescope_stage, stagescope_meta, stagescope_is_recording, stagescope_start, stagescope_finish

  integer, parameter, public :: stagescope_compute = 1, stagescope_upload = 2, stagescope_download = 3, &
                                stagescope_exchange = 4, stagescope_wait = 5, stagescope_io = 6

  type :: stagescope_meta
  end type

  interface stagescope_meta
    module procedure make_meta
  end interface

  type :: stagescope_stage
  contains
    procedure, non_overridable, nopass :: begin => begin_stage
    procedure, non_overridable, nopass :: input => capture
    procedure, non_overridable, nopass :: output => capture
    procedure, non_overridable, nopass :: declare
    procedure, non_overridable, nopass :: end => end_stage
  end type

contains

  logical function stagescope_is_recording()
    stagescope_is_recording = .false.
  end function

  function stagescope_start(trace, options) result(failure)
    character(*), intent(in) :: trace
    character(*), intent(in), optional :: options(:)
    character(:), allocatable :: failure
    failure = stagescope_finish()
  end function

  function stagescope_finish() result(failure)
    character(:), allocatable :: failure
    failure = "nothing is recorded, since this program was compiled with disabled.f90"
  end function

  type(stagescope_meta) function make_meta(key, value)
    character(*), intent(in) :: key
    class(*), intent(in) :: value
    make_meta = stagescope_meta()
  end function

  subroutine begin_stage(name, meta, parent, file, line)
    character(*), intent(in) :: name
    type(stagescope_meta), intent(in), optional :: meta(:)
    type(stagescope_stage), intent(in), optional :: parent
    character(*), intent(in), optional :: file
    integer, intent(in), optional :: line
  end subroutine

  subroutine end_stage()
  end subroutine

  subroutine declare(kind, bytes, operations)
    integer, intent(in) :: kind
    integer(c_int64_t), intent(in), optional :: bytes, operations
  end subroutine

  subroutine capture(name, array, lower_bounds, halo, upper_halo, fill, axes, global_shape, global_start, blocked)
    character(*), intent(in) :: name
    type(*), dimension(..), intent(in) :: array
    integer, dimension(:), intent(in), optional :: lower_bounds, halo, upper_halo, global_shape, global_start, blocked
    class(*), intent(in), optional :: fill
    character(*), intent(in), optional :: axes(:)
  end subroutine
end module
