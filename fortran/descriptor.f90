! The Fortran side of descriptor.h. It is no public interface.
module stagescope_descriptor
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: fortran_array, describe, most_axes, text_type

  integer, parameter :: most_axes = 16, text_type = -1

  type, bind(c) :: fortran_array
    type(c_ptr) :: data
    integer(c_int64_t) :: cell_bytes
    integer(c_int32_t) :: type, dimensions
    integer(c_int64_t) :: shape(most_axes), strides(most_axes)
  end type

  interface
    subroutine describe(given, array) bind(c, name="stagescope_describe_")
      import
      type(*), dimension(..), target :: given
      type(fortran_array), intent(out) :: array
    end subroutine
  end interface
end module
