! The Fortran interface of the Stagescope recorder. docs/recording.md describes it.
!
!   type(stagescope_stage) :: stage
!   call stage%begin("flux", [stagescope_meta("step", step)])
!   call stage%input("u", u, lbound(u))
!   call compute_flux(u, flx)
!   call stage%output("flx", flx, lbound(flx))
!   call stage%end()
module stagescope
  use, intrinsic :: iso_c_binding
  use stagescope_descriptor
  implicit none
  private
  public :: stagescope_stage, stagescope_meta, stagescope_is_recording, stagescope_start, stagescope_finish

  integer, parameter, public :: stagescope_compute = 1, stagescope_upload = 2, stagescope_download = 3, &
                                stagescope_exchange = 4, stagescope_wait = 5, stagescope_io = 6

  ! Of a fixed size, since gfortran leaks what the items of an array constructor allocate.
  integer, parameter :: longest_meta = 255
  integer(c_int32_t), parameter :: as_input = 1, as_output_now = 4
  integer(c_int32_t), parameter :: meta_bool = 0, meta_integer = 1, meta_real = 2, meta_text = 3, meta_unknown = -1
  integer(c_int64_t), parameter :: column_major = 1
  ! The recorder reports a field for this handle, as it does for that of a call that has ended.
  integer(c_int64_t), parameter :: never_begun = -1

  type :: stagescope_meta
    private
    character(longest_meta + 1, c_char) :: key, text
    integer(c_int32_t) :: kind
    integer(c_int64_t) :: integer
    real(c_double) :: real
  end type

  interface stagescope_meta
    module procedure make_meta
  end interface

  type :: stagescope_stage
    private
    integer(c_int64_t) :: call = never_begun
    logical :: is_open = .false.
  contains
    procedure, non_overridable :: begin => begin_stage
    procedure, non_overridable :: input
    procedure, non_overridable :: output
    procedure, non_overridable :: declare
    procedure, non_overridable :: end => end_stage
  end type

  ! The structs of stagescope.h.
  type, bind(c) :: c_meta
    type(c_ptr) :: key
    integer(c_int32_t) :: kind
    integer(c_int64_t) :: integer
    real(c_double) :: real
    type(c_ptr) :: text
  end type

  type, bind(c) :: c_stage
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: name = c_null_ptr, meta = c_null_ptr
    integer(c_size_t) :: meta_count = 0
    type(c_ptr) :: file = c_null_ptr, function = c_null_ptr
    integer(c_int64_t) :: line = 0, parent = 0, flags = 0
  end type

  type, bind(c) :: c_blocks
    integer(c_int32_t) :: axis, block_axis
    integer(c_int64_t) :: length
  end type

  type, bind(c) :: c_field
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: name = c_null_ptr, data = c_null_ptr
    integer(c_int32_t) :: type = 0, dimensions = 0
    type(c_ptr) :: shape = c_null_ptr, byte_strides = c_null_ptr, axes = c_null_ptr
    type(c_ptr) :: lower_bounds = c_null_ptr, halo = c_null_ptr, fill = c_null_ptr
    integer(c_int64_t) :: flags = column_major
    type(c_ptr) :: buffer = c_null_ptr
    integer(c_int64_t) :: byte_offset = 0
    integer(c_int32_t) :: stream_api = 0
    type(c_ptr) :: stream = c_null_ptr
    type(c_ptr) :: global_shape = c_null_ptr, global_start = c_null_ptr, blocks = c_null_ptr
  end type

  interface
    integer(c_int64_t) function c_begin(stage) bind(c, name="stagescope_begin")
      import
      type(c_stage), intent(in) :: stage
    end function
    subroutine c_capture(call, role, field) bind(c, name="stagescope_capture")
      import
      integer(c_int64_t), value :: call
      integer(c_int32_t), value :: role
      type(c_field), intent(in) :: field
    end subroutine
    subroutine c_end(call) bind(c, name="stagescope_end")
      import
      integer(c_int64_t), value :: call
    end subroutine
    subroutine c_declare(call, kind, bytes, operations) bind(c, name="stagescope_declare")
      import
      integer(c_int64_t), value :: call, bytes, operations
      integer(c_int32_t), value :: kind
    end subroutine
    subroutine c_misuse(call, field, fault) bind(c, name="stagescope_misuse_")
      import
      integer(c_int64_t), value :: call
      character(kind=c_char), intent(in) :: field(*), fault(*)
    end subroutine
    type(c_ptr) function c_start(trace, options) bind(c, name="stagescope_start")
      import
      character(kind=c_char), intent(in) :: trace(*)
      type(c_ptr), intent(in) :: options(*)
    end function
    type(c_ptr) function c_finish() bind(c, name="stagescope_finish")
      import
    end function
    integer(c_int) function c_is_recording() bind(c, name="stagescope_is_recording_")
      import
    end function
    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! Whether marks do anything now: for work that is needed only to record something.
  logical function stagescope_is_recording()
    stagescope_is_recording = c_is_recording() /= 0
  end function

  ! Records into `trace` until stagescope_finish. `options` are such as "level=summary". Both
  ! functions return an empty text, or why they failed.
  function stagescope_start(trace, options) result(failure)
    character(*), intent(in) :: trace
    character(*), intent(in), optional :: options(:)
    character(:), allocatable :: failure
    character(:, c_char), allocatable, target :: joined
    type(c_ptr), allocatable :: list(:)
    if (present(options)) then
      call list_texts(options, joined, list)
    else
      list = [c_null_ptr]
    end if
    failure = from_c(c_start(trim(trace)//c_null_char, list))
  end function

  function stagescope_finish() result(failure)
    character(:), allocatable :: failure
    failure = from_c(c_finish())
  end function

  function from_c(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    text = ""
    if (.not. c_associated(pointer)) return
    call c_f_pointer(pointer, letters, [strlen(pointer)])
    text = transfer(letters, repeat(" ", size(letters)))
  end function

  ! A null-terminated list of pointers into `joined`.
  subroutine list_texts(texts, joined, list)
    character(*), intent(in) :: texts(:)
    character(:, c_char), allocatable, target, intent(out) :: joined
    type(c_ptr), allocatable, intent(out) :: list(:)
    integer :: i, start
    allocate (character(size(texts)*(len(texts) + 1)) :: joined)
    allocate (list(size(texts) + 1))
    list(size(list)) = c_null_ptr
    do i = 1, size(texts)
      start = (i - 1)*(len(texts) + 1) + 1
      joined(start:start + len(texts)) = trim(texts(i))//c_null_char
      list(i) = c_loc(joined(start:start))
    end do
  end subroutine

  function make_meta(key, value) result(meta)
    character(*), intent(in) :: key
    class(*), intent(in) :: value
    type(stagescope_meta) :: meta
    meta%kind = meta_unknown
    if (c_is_recording() == 0) return
    meta%key = key(:min(len_trim(key), longest_meta))//c_null_char
    meta%integer = 0
    meta%real = 0
    if (len_trim(key) > longest_meta) return
    select type (value)
    type is (logical)
      meta%kind = meta_bool
      meta%integer = merge(1, 0, value)
    type is (character(*))
      if (len_trim(value) <= longest_meta) meta%kind = meta_text
      meta%text = trim(value)//c_null_char
    class default
      call read_number(value, meta%kind, meta%integer, meta%real)
    end select
  end function

  subroutine read_number(value, kind, whole, number)
    class(*), intent(in) :: value
    integer(c_int32_t), intent(out) :: kind
    integer(c_int64_t), intent(out) :: whole
    real(c_double), intent(out) :: number
    kind = meta_integer
    whole = 0
    number = 0
    select type (value)
    type is (integer(c_int8_t)); whole = value
    type is (integer(c_int16_t)); whole = value
    type is (integer(c_int32_t)); whole = value
    type is (integer(c_int64_t)); whole = value
    type is (real(c_float)); kind = meta_real; number = value
    type is (real(c_double)); kind = meta_real; number = value
    class default; kind = meta_unknown
    end select
  end subroutine

  ! `parent` is for a worker thread, which does not otherwise know the stage that it works for.
  subroutine begin_stage(stage, name, meta, parent, file, line)
    class(stagescope_stage), intent(inout) :: stage
    character(*), intent(in) :: name
    type(stagescope_meta), intent(in), optional, target :: meta(:)
    type(stagescope_stage), intent(in), optional :: parent
    character(*), intent(in), optional :: file
    integer, intent(in), optional :: line
    character(:, c_char), allocatable, target :: c_name, c_file
    type(c_meta), allocatable, target :: items(:)
    type(c_stage) :: mark
    integer :: i
    stage%call = 0
    if (c_is_recording() == 0) return
    mark%struct_size = c_sizeof(mark)
    c_name = trim(name)//c_null_char
    mark%name = c_loc(c_name)
    if (present(meta)) then
      allocate (items(size(meta)))
      do i = 1, size(meta)
        items(i) = c_meta(c_loc(meta(i)%key), meta(i)%kind, meta(i)%integer, meta(i)%real, c_loc(meta(i)%text))
      end do
      mark%meta_count = size(items)
      if (size(items) > 0) mark%meta = c_loc(items)
    end if
    if (present(parent)) mark%parent = parent%call
    if (present(file)) then
      c_file = trim(file)//c_null_char
      mark%file = c_loc(c_file)
    end if
    if (present(line)) mark%line = line
    stage%call = c_begin(mark)
    stage%is_open = .true.
  end subroutine

  subroutine end_stage(stage)
    class(stagescope_stage), intent(inout) :: stage
    if (stage%is_open) call c_end(stage%call)
    stage%is_open = .false.
  end subroutine

  ! For the profile: the stage's kind, and bytes or operations to add to those that it handles.
  subroutine declare(stage, kind, bytes, operations)
    class(stagescope_stage), intent(in) :: stage
    integer, intent(in) :: kind
    integer(c_int64_t), intent(in), optional :: bytes, operations
    integer(c_int64_t) :: counts(2)
    counts = 0
    if (present(bytes)) counts(1) = bytes
    if (present(operations)) counts(2) = operations
    if (stage%is_open) call c_declare(stage%call, int(kind, c_int32_t), counts(1), counts(2))
  end subroutine

  subroutine input(stage, name, array, lower_bounds, halo, upper_halo, fill, axes, global_shape, global_start, blocked)
    class(stagescope_stage), intent(in) :: stage
    character(*), intent(in) :: name
    type(*), dimension(..), intent(in), target :: array
    integer, dimension(:), intent(in), optional :: lower_bounds, halo, upper_halo, global_shape, global_start, blocked
    class(*), intent(in), optional :: fill
    character(*), intent(in), optional :: axes(:)
    type(fortran_array) :: described
    if (stage%call == 0) return
    if (c_is_recording() == 0) return
    call describe(array, described)
    call capture(stage%call, as_input, name, described, lower_bounds, halo, upper_halo, fill, axes, &
                 global_shape, global_start, blocked)
  end subroutine

  ! The array has no intent: it may be an expression, and --isolate and --jitter write to it.
  subroutine output(stage, name, array, lower_bounds, halo, upper_halo, fill, axes, global_shape, global_start, blocked)
    class(stagescope_stage), intent(in) :: stage
    character(*), intent(in) :: name
    type(*), dimension(..), target :: array
    integer, dimension(:), intent(in), optional :: lower_bounds, halo, upper_halo, global_shape, global_start, blocked
    class(*), intent(in), optional :: fill
    character(*), intent(in), optional :: axes(:)
    type(fortran_array) :: described
    if (stage%call == 0) return
    if (c_is_recording() == 0) return
    call describe(array, described)
    call capture(stage%call, as_output_now, name, described, lower_bounds, halo, upper_halo, fill, axes, &
                 global_shape, global_start, blocked)
  end subroutine

  subroutine capture(call, role, name, array, lower_bounds, halo, upper_halo, fill, axes, global_shape, global_start, blocked)
    integer(c_int64_t), intent(in) :: call
    integer(c_int32_t), intent(in) :: role
    character(*), intent(in) :: name
    type(fortran_array), intent(in), target :: array
    integer, dimension(:), intent(in), optional :: lower_bounds, halo, upper_halo, global_shape, global_start, blocked
    class(*), intent(in), optional :: fill
    character(*), intent(in), optional :: axes(:)
    character(:, c_char), allocatable, target :: c_name, joined_axes
    type(c_ptr), allocatable, target :: axis_list(:)
    integer(c_int64_t), target :: bounds(most_axes), widths(2, most_axes), whole(most_axes), start(most_axes), cell(2)
    type(c_blocks), target :: blocks
    type(c_field) :: field
    integer :: count, global_count
    logical :: refused

    refused = .false.
    c_name = trim(adjustl(name))//c_null_char
    count = array%dimensions
    global_count = count
    field = c_field(c_sizeof(field), c_loc(c_name), array%data, array%type, count, c_loc(array%shape), &
                    c_loc(array%strides), lower_bounds=c_loc(bounds), halo=c_loc(widths))
    if (array%type <= 0) call refuse("it is not a logical, an integer, or a real or complex of 4 or 8 bytes")
    if (any(array%shape(:count) < 0)) call refuse("it is of assumed size, or is a section such as u(n + 2:n), which gfortran "// &
                                                  "describes alike; pass a section such as u(:, lo:max(hi, lo - 1))")
    bounds = 1
    widths = 0
    call take(lower_bounds, count, bounds, "lower_bounds")
    call take(halo, count, widths(1, :), "halo")
    if (present(halo)) widths(2, :) = widths(1, :)
    call take(upper_halo, count, widths(2, :), "upper_halo")
    if (present(fill)) then
      if (.not. made_cell(fill, array%type, cell)) call refuse("its type cannot hold the fill value")
      field%fill = c_loc(cell)
    end if
    if (present(axes)) then
      if (size(axes) /= count) call refuse("axes needs one entry for each axis")
      call list_texts(axes, joined_axes, axis_list)
      field%axes = c_loc(axis_list)
    end if
    if (present(blocked)) then
      if (size(blocked) == 2) then
        blocks = c_blocks(blocked(1) - 1, -1, blocked(2))
      else if (size(blocked) == 3) then
        blocks = c_blocks(blocked(1) - 1, merge(blocked(3) - 1, -2, blocked(3) > 0), blocked(2))
        global_count = count - 1
      else
        call refuse("blocked is [axis, length] or [axis, length, block_axis]")
      end if
      field%blocks = c_loc(blocks)
    end if
    start = 1
    call take(global_shape, global_count, whole, "global_shape")
    call take(global_start, global_count, start, "global_start")
    start = start - 1
    if (present(global_shape)) field%global_shape = c_loc(whole)
    if (present(global_start)) field%global_start = c_loc(start)
    if (.not. refused) call c_capture(call, role, field)

  contains

    subroutine refuse(fault)
      character(*), intent(in) :: fault
      if (.not. refused) call c_misuse(call, c_name, fault//c_null_char)
      refused = .true.
    end subroutine

    subroutine take(given, wanted, into, what)
      integer, intent(in), optional :: given(:)
      integer, intent(in) :: wanted
      integer(c_int64_t), intent(inout) :: into(:)
      character(*), intent(in) :: what
      if (.not. present(given)) return
      if (size(given) == wanted) then
        into(:wanted) = given
      else
        call refuse(what//" needs one entry for each axis")
      end if
    end subroutine
  end subroutine

  ! The bytes of `value` as a cell of a stagescope_type.
  logical function made_cell(value, type, cell)
    class(*), intent(in) :: value
    integer(c_int32_t), intent(in) :: type
    integer(c_int64_t), intent(out) :: cell(2)
    integer, parameter :: int8 = 2, int64 = 5, float32 = 12, float64 = 13, complex64 = 14, complex128 = 15
    integer(c_int32_t) :: kind
    integer(c_int64_t) :: whole
    real(c_double) :: number
    call read_number(value, kind, whole, number)
    if (kind == meta_integer) number = real(whole, c_double)
    made_cell = kind /= meta_unknown
    cell = 0
    select case (type)
    case (int8:int64)
      made_cell = kind == meta_integer .and. shifta(merge(whole, not(whole), whole >= 0), 8*2**(type - int8) - 1) == 0
      cell(1) = whole
    case (float32, complex64)
      cell(1) = transfer([real(number, c_float), 0.0_c_float], whole)
    case (float64, complex128)
      cell(1) = transfer(number, whole)
    case default
      made_cell = .false.
    end select
  end function
end module
