! The body of fs_write_field, for a `field` of any type.
type(t_serializer), intent(in) :: serializer
type(t_savepoint), intent(in) :: savepoint
character(*), intent(in) :: fieldname
integer, intent(in), optional :: minushalos(:), plushalos(:)
integer(c_int) :: halo(8)
call interleave(minushalos, plushalos, halo)
call ss_write(serializer%serializer_ptr, savepoint%savepoint_ptr, c_text(fieldname), array(field), halo)
