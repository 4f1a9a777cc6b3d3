! The procedures of m_serialize that no directive expands to. An argument picks a mistake.
program serializer
  use m_serialize
  implicit none
  type(t_serializer) :: archive
  type(t_savepoint) :: savepoint
  real(8) :: u(4, 3), wrong(3, 4), none(0), dt
  integer :: id
  logical :: flag
  character(8) :: unit, mistake

  call get_command_argument(1, mistake)
  u = 1
  unit = "m"
  call fs_init(.true.)
  call fs_create_serializer("data", "p", "w", archive)
  call fs_add_serializer_metainfo(archive, "dt", 0.5d0)
  call fs_create_savepoint("a", savepoint)
  call fs_add_savepoint_metainfo(savepoint, "last", .true.)
  call fs_write_field(archive, savepoint, "u", u, minushalos=[1, 0], plushalos=[2, 1])
  call fs_add_field_metainfo(archive, "u", "unit", trim(unit)//"/s ")
  if (mistake == "twice") call fs_write_field(archive, savepoint, "u", u)
  call fs_destroy_serializer(archive)

  call fs_create_serializer("data", "p", "a", archive)
  call fs_write_field(archive, savepoint, "none", none)
  if (mistake == "unclosed") stop
  call fs_destroy_serializer(archive)

  call fs_create_serializer("data", "p", "r", archive)
  call fs_get_serializer_metainfo(archive, "dt", dt)
  call fs_get_savepoint_metainfo(savepoint, "ID", id)
  call fs_get_savepoint_metainfo(savepoint, "last", flag)
  call fs_get_field_metainfo(archive, "u", "unit", unit)
  call fs_read_field(archive, savepoint, "none", none)
  print '(f3.1, *(1x, g0))', dt, id, flag, trim(unit), fs_serializer_openmode(archive), fs_field_exists(archive, "v"), &
    fs_get_rank(archive, "u"), fs_get_size(archive, "u"), fs_get_total_size(archive, "u"), fs_get_halos(archive, "u")
  if (mistake == "shape") call fs_read_field(archive, savepoint, "u", wrong)
  call fs_create_savepoint("b", savepoint)
  if (mistake == "missing") call fs_read_field(archive, savepoint, "u", u)
end program
