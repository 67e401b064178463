! Writes 8,008 bytes unformatted and 11 formatted, and reads the first.
program units
  use caliper_mod
  implicit none
  real(8) :: values(1000) = 1

  call cali_begin_region("unformatted")
  open(10, file="values", form="unformatted", status="replace")
  write(10) values
  close(10)
  call cali_end_region("unformatted")

  call cali_begin_region("formatted")
  open(10, file="text", status="replace")
  write(10, "(I10)") 42
  close(10)
  call cali_end_region("formatted")

  call cali_begin_region("input")
  open(10, file="values", form="unformatted", status="old")
  read(10) values
  close(10)
  call cali_end_region("input")
end program
