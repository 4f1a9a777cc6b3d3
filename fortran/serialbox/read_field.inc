! The body of fs_read_field, for a `field` of any type.
type(t_serializer), intent(in) :: serializer
type(t_savepoint), intent(in) :: savepoint
character(*), intent(in) :: fieldname
real, intent(in), optional :: rperturb
real(c_double) :: amplitude
amplitude = 0
if (present(rperturb)) amplitude = rperturb
call ss_read(serializer%serializer_ptr, savepoint%savepoint_ptr, c_text(fieldname), array(field), amplitude)
