! The functions of bridge.cpp and planes.cpp. It is no public interface.
module stagescope_serialbox_bridge
  use, intrinsic :: iso_c_binding
  use stagescope_descriptor
  implicit none

  interface
    subroutine ss_fail(message) bind(c)
      import
      character(kind=c_char), intent(in) :: message(*)
    end subroutine
    subroutine ss_enable(enabled) bind(c)
      import
      logical(c_bool), value :: enabled
    end subroutine
    logical(c_bool) function ss_is_enabled() bind(c)
      import
    end function
    type(c_ptr) function ss_open(directory, prefix, mode, back_end) bind(c)
      import
      character(kind=c_char), intent(in) :: directory(*), prefix(*), back_end(*)
      integer(c_int), value :: mode
    end function
    subroutine ss_close(archive) bind(c)
      import
      type(c_ptr), value :: archive
    end subroutine
    integer(c_int) function ss_mode(archive) bind(c)
      import
      type(c_ptr), value :: archive
    end function
    logical(c_bool) function ss_is_at(archive, directory, prefix) bind(c)
      import
      type(c_ptr), value :: archive
      character(kind=c_char), intent(in) :: directory(*), prefix(*)
    end function
    subroutine ss_print(archive) bind(c)
      import
      type(c_ptr), value :: archive
    end subroutine
    type(c_ptr) function ss_new_savepoint(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    subroutine ss_delete_savepoint(savepoint) bind(c)
      import
      type(c_ptr), value :: savepoint
    end subroutine
    subroutine ss_add_meta(archive, savepoint, field, key, value) bind(c)
      import
      type(c_ptr), value :: archive, savepoint
      character(kind=c_char), intent(in) :: field(*), key(*)
      type(fortran_array), intent(in) :: value
    end subroutine
    subroutine ss_get_meta(archive, savepoint, field, key, value) bind(c)
      import
      type(c_ptr), value :: archive, savepoint
      character(kind=c_char), intent(in) :: field(*), key(*)
      type(fortran_array) :: value
    end subroutine
    subroutine ss_register(archive, name, type_id, sizes, halo) bind(c)
      import
      type(c_ptr), value :: archive
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: type_id
      integer(c_int), intent(in) :: sizes(4), halo(8)
    end subroutine
    logical(c_bool) function ss_has_field(archive, name) bind(c)
      import
      type(c_ptr), value :: archive
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function ss_layout(archive, name, sizes, halo) bind(c)
      import
      type(c_ptr), value :: archive
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), intent(out) :: sizes(4), halo(8)
    end function
    subroutine ss_write(archive, savepoint, name, array, halo) bind(c)
      import
      type(c_ptr), value :: archive, savepoint
      character(kind=c_char), intent(in) :: name(*)
      type(fortran_array), intent(in) :: array
      integer(c_int), intent(in) :: halo(8)
    end subroutine
    subroutine ss_read(archive, savepoint, name, array, perturbation) bind(c)
      import
      type(c_ptr), value :: archive, savepoint
      character(kind=c_char), intent(in) :: name(*)
      type(fortran_array) :: array
      real(c_double), value :: perturbation
    end subroutine
    subroutine ss_write_plane(archive, savepoint, name, plane, k, k_size, halo) bind(c)
      import
      type(c_ptr), value :: archive, savepoint
      character(kind=c_char), intent(in) :: name(*)
      type(fortran_array), intent(in) :: plane
      integer(c_int), value :: k, k_size
      integer(c_int), intent(in) :: halo(8)
    end subroutine
    subroutine ss_require_no_planes() bind(c)
    end subroutine
  end interface

contains

  function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: c_text
    c_text = trim(text)//c_null_char
  end function

  type(fortran_array) function array(given)
    type(*), dimension(..), target :: given
    call describe(given, array)
  end function

  type(fortran_array) function scalar(given)
    class(*), target :: given
    scalar%type = 0
    scalar%dimensions = 0
    select type (given)
    type is (logical); scalar = array(given)
    type is (logical(c_bool)); scalar = array(given)
    type is (integer(c_int32_t)); scalar = array(given)
    type is (integer(c_int64_t)); scalar = array(given)
    type is (real(c_float)); scalar = array(given)
    type is (real(c_double)); scalar = array(given)
    type is (character(*)); scalar = fortran_array(c_loc(given), len(given), text_type, 0, 0, 0)
    end select
  end function

  ! As a function with an array for its result, it would make gfortran 12 read an absent argument.
  subroutine interleave(minus, plus, halo)
    integer, intent(in), optional :: minus(:), plus(:)
    integer(c_int), intent(out) :: halo(8)
    halo = 0
    if (present(minus)) halo(1:2*min(size(minus), 4):2) = minus(:min(size(minus), 4))
    if (present(plus)) halo(2:2*min(size(plus), 4):2) = plus(:min(size(plus), 4))
  end subroutine
end module
