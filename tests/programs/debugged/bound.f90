! A stage in Fortran, through the C interface. The tests find lines by their comments.
program bound
  use iso_c_binding
  implicit none
  type, bind(c) :: stage
    integer(c_size_t) :: struct_size
    type(c_ptr) :: name
    integer(c_int64_t) :: unset(7) = 0
  end type
  interface
    integer(c_int64_t) function stagescope_begin(given) bind(c)
      import
      type(stage) :: given
    end function
    subroutine stagescope_end(handle) bind(c)
      import
      integer(c_int64_t), value :: handle
    end subroutine
  end interface
  character(6, c_char), target :: name = "solve" // c_null_char
  type(stage) :: solve
  integer(c_int64_t) :: handle
  integer :: step
  real(c_double) :: ratio

  solve = stage(c_sizeof(solve), c_loc(name))
  do step = 0, 2
    handle = stagescope_begin(solve) ! entry
    ratio = real(step - 2, c_double) / (step - 2) ! divides
    call stagescope_end(handle)
  end do
end program
